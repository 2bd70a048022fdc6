//! A client for ClickHouse's HTTP interface.

mod endpoint;
mod error;
pub mod installation;
mod script;

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::http::{self, Authorities};
pub use endpoint::Endpoint;
pub use error::Error;
pub use script::statements;

/// An idle ClickHouse Cloud service accepts the connection at once, and then takes time to wake.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const REPLY_TIMEOUT: Duration = Duration::from_secs(3600);

/// Older servers close an idle connection after three seconds.
const MAX_IDLE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    endpoint: Arc<Endpoint>,
}

impl Client {
    pub fn new(endpoint: Endpoint, authorities: &Authorities) -> Self {
        let config = http::config(endpoint.url(), authorities)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(REPLY_TIMEOUT))
            .max_idle_age(MAX_IDLE)
            .max_redirects(0);
        Self { agent: config.build().into(), endpoint: Arc::new(endpoint) }
    }

    /// Runs one statement.
    pub fn execute(&self, sql: &str) -> Result<(), Error> {
        self.post(&[], sql.as_bytes()).map(drop)
    }

    /// The rows of a query that names no format. Each is read from a JSON object by column name.
    pub fn rows<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>, Error> {
        let body = self.post(&[("default_format", "JSON")], sql.as_bytes())?;
        let Reply { meta, data } =
            serde_json::from_slice(&body).map_err(|_| Error::reply(&self.endpoint, 200, &body))?;
        let wide: Vec<_> = meta.iter().filter(|column| column.holds_wide_integers()).collect();
        let read = |mut row: Map<String, Value>| {
            wide.iter().for_each(|column| row.get_mut(&column.name).into_iter().for_each(unquote));
            serde_json::from_value(row.into()).map_err(Error::row)
        };
        data.into_iter().map(read).collect()
    }

    /// `sql` ends in `FORMAT name`, and `body` holds rows in that format.
    pub fn insert(&self, sql: &str, body: &[u8]) -> Result<(), Error> {
        self.post(&[("query", sql)], body).map(drop)
    }

    fn post(&self, parameters: &[(&str, &str)], body: &[u8]) -> Result<Vec<u8>, Error> {
        let endpoint = &*self.endpoint;
        let unreachable = |error| Error::transport(endpoint, error);
        // Without this, a query that fails late has already been answered with status 200.
        let mut request = self.agent.post(endpoint.url().as_str()).query("wait_end_of_query", "1");
        request = request.query_pairs(endpoint.parameters().chain(parameters.iter().copied()));
        if let Some(authorization) = endpoint.authorization() {
            request = request.header("authorization", authorization);
        }
        let mut response = request.send(body).map_err(unreachable)?;
        let reply = response.body_mut().with_config().read_to_vec().map_err(unreachable)?;
        let (status, headers) = (response.status().as_u16(), response.headers());
        let from_clickhouse = headers.keys().any(|name| name.as_str().starts_with("x-clickhouse-"));
        // A proxy may drop those headers, but no statement is answered with a web page.
        let done = from_clickhouse || reply.is_empty() || reply.starts_with(b"{\n\t\"meta\"");
        if status == 200 && done && !headers.contains_key("x-clickhouse-exception-code") {
            return Ok(reply);
        }
        Err(Error::reply(endpoint, status, &reply))
    }
}

#[derive(Deserialize)]
struct Reply {
    meta: Vec<Column>,
    data: Vec<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
    r#type: String,
}

impl Column {
    /// Some servers quote these, and a read-only user may not change the setting that says so.
    fn holds_wide_integers(&self) -> bool {
        self.r#type.contains("Int64") && !self.r#type.contains("String")
    }
}

fn unquote(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(unquote),
        Value::String(text) => {
            if let Ok(number) = text.parse() {
                *value = Value::Number(number);
            }
        }
        _ => {}
    }
}
