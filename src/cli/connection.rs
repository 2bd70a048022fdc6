//! The flags that say how to reach ClickHouse.

use anyhow::{Context, Result, anyhow};

use crate::clickhouse::{Client, Endpoint};
use crate::http::Authorities;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// ClickHouse's HTTP interface, such as http://localhost:8123 or https://USER:PASSWORD@HOST:8443
    // Plain text, because clap would repeat a value that it cannot parse, password and all.
    #[arg(long, env = "CLICKHOUSE_URL", hide_env_values = true)]
    url: Option<String>,
    /// The user, if the URL names none
    #[arg(long, value_name = "NAME", env = "CLICKHOUSE_USER")]
    user: Option<String>,
    /// The password, if the URL holds none
    #[arg(long, env = "CLICKHOUSE_PASSWORD", hide_env_values = true, allow_hyphen_values = true)]
    password: Option<String>,
    /// The database to work in [default: the user's own]
    #[arg(long, value_name = "NAME")]
    database: Option<String>,
    /// Also trust the certificate authorities in this PEM file, for ClickHouse, nodes and explorers
    #[arg(long, value_name = "FILE", env = "SSL_CERT_FILE")]
    ca_file: Option<String>,
}

impl Connection {
    /// `None` if no URL was given. Nothing is sent yet.
    pub fn client(&self) -> Result<Option<Client>> {
        let given = |value: &Option<String>| value.clone().filter(|text| !text.is_empty());
        let Some(url) = given(&self.url) else { return Ok(None) };
        let mut endpoint: Endpoint =
            url.parse().map_err(|expected| anyhow!("--url: {expected}"))?;
        endpoint.user = endpoint.user.or(given(&self.user));
        endpoint.password = endpoint.password.or(given(&self.password));
        endpoint.database = given(&self.database).or(endpoint.database);
        let authorities = self.authorities([endpoint.origin()])?;
        Ok(Some(Client::new(endpoint, &authorities)))
    }

    /// Whom to trust at these URLs. The file is read only if one of them needs it.
    pub fn authorities<'a>(&self, urls: impl IntoIterator<Item = &'a str>) -> Result<Authorities> {
        let needs_none = |url: &str| url.trim().to_ascii_lowercase().starts_with("http:");
        match self.ca_file.as_deref() {
            Some(path) if !path.is_empty() && !urls.into_iter().all(needs_none) => {
                Authorities::with_file(path.as_ref())
            }
            _ => Ok(Authorities::default()),
        }
    }

    pub fn required_client(&self) -> Result<Client> {
        self.client()?.context("give ClickHouse's address with --url or CLICKHOUSE_URL")
    }
}
