//! The flags that say how to reach ClickHouse.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use crate::clickhouse::{Client, Endpoint};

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
    /// Trust the certificate authorities in this PEM file, in place of the public ones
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
        let read = |path: PathBuf| {
            fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
        };
        let ca_file = given(&self.ca_file).filter(|_| endpoint.origin().starts_with("https"));
        let authorities = ca_file.map(PathBuf::from).map(read).transpose()?;
        Ok(Some(Client::new(endpoint, authorities.as_deref())))
    }

    pub fn required_client(&self) -> Result<Client> {
        self.client()?.context("give ClickHouse's address with --url or CLICKHOUSE_URL")
    }
}
