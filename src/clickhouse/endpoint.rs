//! Where a server is, and who we are to it.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::http::Uri;

/// It has no `Debug`, so that no password can be printed by accident.
#[derive(Clone)]
pub struct Endpoint {
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: Option<String>,
    /// The scheme, host and port.
    origin: String,
    path: String,
    /// The rest of the URL's query, which ClickHouse reads as settings.
    settings: Vec<(String, String)>,
}

impl Endpoint {
    /// The part of the URL that is safe to print.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub(super) fn url(&self) -> String {
        format!("{}{}", self.origin, self.path)
    }

    pub(super) fn has_path(&self) -> bool {
        self.path != "/"
    }

    pub(super) fn user(&self) -> &str {
        self.user.as_deref().unwrap_or("default")
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        let settings = self.settings.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        settings.chain(self.database.as_deref().map(|database| ("database", database)))
    }

    pub(super) fn authorization(&self) -> Option<String> {
        self.user.as_ref().or(self.password.as_ref())?;
        let pair = format!("{}:{}", self.user(), self.password.as_deref().unwrap_or(""));
        Some(format!("Basic {}", BASE64_STANDARD.encode(pair)))
    }
}

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str =
            "ClickHouse's URL must look like http://HOST:8123 or https://HOST:8443";
        let (scheme, rest) = text.trim().split_once("://").ok_or(EXPECTED)?;
        let scheme = scheme.to_ascii_lowercase();
        // People paste passwords unescaped, so everything up to the last `@` is taken for one.
        let before = ["?user=", "&user=", "?password=", "&password="].map(|key| rest.find(key));
        let before = before.into_iter().flatten().min().unwrap_or(rest.len());
        let (login, rest) =
            rest[..before].rfind('@').map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let uri: Uri = format!("{scheme}://{location}").parse().map_err(|_| EXPECTED)?;
        let authority = uri.authority().ok_or(EXPECTED)?;
        let has_bad_port = authority.port().is_none() && authority.as_str() != authority.host();
        if !matches!(&*scheme, "http" | "https") || authority.host().is_empty() || has_bad_port {
            return Err(EXPECTED);
        }
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let given = |text: &str| Some(decoded(text)).filter(|text| !text.is_empty());
        let mut endpoint = Self {
            user: given(user),
            password: given(password),
            database: None,
            origin: format!("{scheme}://{authority}"),
            path: uri.path().into(),
            settings: Vec::new(),
        };
        for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            let value = value.replace('+', " ");
            match name {
                "user" => endpoint.user = given(&value),
                "password" => endpoint.password = given(&value),
                "database" => endpoint.database = given(&value),
                _ => endpoint.settings.push((decoded(name), decoded(&value))),
            }
        }
        Ok(endpoint)
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_never_becomes_part_of_the_origin() {
        for (url, password) in [
            ("https://me:p%40ss@host:8443", "p@ss"),
            ("https://me:12/a@b#c?d@host:8443/", "12/a@b#c?d"),
            (" HTTPS://host:8443?user=me&password=a@b+c\n", "a@b c"),
        ] {
            let endpoint: Endpoint = url.parse().unwrap();
            assert_eq!(endpoint.url(), "https://host:8443/");
            assert_eq!((endpoint.user(), endpoint.password.as_deref()), ("me", Some(password)));
        }
        for url in ["host:8123", "tcp://host:9000", "http://", "http://me:secret", "http://a b"] {
            assert!(url.parse::<Endpoint>().is_err(), "{url}");
        }
    }
}
