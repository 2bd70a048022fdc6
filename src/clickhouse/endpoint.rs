//! Where a server is, and who we are to it.

use std::borrow::Cow;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::{Position, Url, form_urlencoded};

/// It has no `Debug`, so that no password can be printed by accident.
#[derive(Clone)]
pub struct Endpoint {
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: Option<String>,
    /// Without a login or a query.
    url: Url,
    /// The rest of the URL's query, which ClickHouse reads as settings.
    settings: Vec<(String, String)>,
}

impl Endpoint {
    /// The part of the URL that is safe to print.
    pub fn origin(&self) -> &str {
        &self.url[..Position::BeforePath]
    }

    pub(super) fn url(&self) -> &Url {
        &self.url
    }

    pub(super) fn has_path(&self) -> bool {
        self.url.path() != "/"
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
        // People paste passwords unescaped, so everything up to the last `@` is taken for one.
        let before = ["?user=", "&user=", "?password=", "&password="].map(|key| rest.find(key));
        let before = before.into_iter().flatten().min().unwrap_or(rest.len());
        let (login, rest) =
            rest[..before].rfind('@').map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let url = Url::parse(&format!("{scheme}://{location}")).map_err(|_| EXPECTED)?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(EXPECTED);
        }
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let given = |text: Cow<str>| Some(text.into_owned()).filter(|text| !text.is_empty());
        let [user, password] =
            [user, password].map(|part| given(percent_decode_str(part).decode_utf8_lossy()));
        let mut endpoint = Self { user, password, database: None, url, settings: Vec::new() };
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            match &*name {
                "user" => endpoint.user = given(value),
                "password" => endpoint.password = given(value),
                "database" => endpoint.database = given(value),
                _ => endpoint.settings.push((name.into(), value.into())),
            }
        }
        Ok(endpoint)
    }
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
            assert_eq!(endpoint.url().as_str(), "https://host:8443/");
            assert_eq!((endpoint.user(), endpoint.password.as_deref()), ("me", Some(password)));
        }
        for url in ["host:8123", "tcp://host:9000", "http://", "http://me:secret", "http://a b"] {
            assert!(url.parse::<Endpoint>().is_err(), "{url}");
        }
    }
}
