//! A client for ClickHouse's HTTP interface.

mod endpoint;
mod error;
pub mod installation;
pub mod memory;
mod session;
mod settings;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::http::{self, Authorities};
pub use endpoint::Endpoint;
pub use error::{Code, Error};
use session::Session;

/// An idle ClickHouse Cloud service accepts the connection at once, and then takes time to wake.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const REPLY_TIMEOUT: Duration = Duration::from_secs(3600);

/// Older servers close an idle connection after three seconds.
const MAX_IDLE: Duration = Duration::from_secs(2);

/// Each process of a UDF's pool that was killed while idle fails one query, and is then replaced.
const MOST_REPEATS: usize = 100;
const REPEAT_FOR: Duration = Duration::from_secs(120);

/// Whom an `ALTER` waits for. A wait for all fails while one is down.
const ALL_REPLICAS: [(&str, &str); 2] = [("mutations_sync", "2"), ("alter_sync", "2")];
const OWN_REPLICA: [(&str, &str); 2] = [("mutations_sync", "1"), ("alter_sync", "1")];

const FRESH_READS: (&str, &str) = ("select_sequential_consistency", "1");

#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    endpoint: Arc<Endpoint>,
    /// Settings of its own.
    extra: Vec<(String, String)>,
    session: Option<Session>,
}

impl Client {
    pub fn new(endpoint: Endpoint, authorities: &Authorities) -> Self {
        let config = http::config(endpoint.url(), authorities)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(REPLY_TIMEOUT))
            .max_idle_age(MAX_IDLE)
            .max_redirects(0);
        let (agent, endpoint) = (config.build().into(), Arc::new(endpoint));
        Self { agent, endpoint, extra: Vec::new(), session: None }
    }

    /// A client whose requests have this setting too.
    pub fn with_setting(&self, name: &str, value: impl ToString) -> Self {
        let mut client = self.clone();
        client.extra.retain(|(other, _)| other != name);
        client.extra.push((name.into(), value.to_string()));
        client
    }

    /// Runs one statement, which does no harm if a part of it is done twice.
    pub fn execute(&self, sql: &str) -> Result<(), Error> {
        repeating(|| self.write(&[], sql.as_bytes()))
    }

    /// Runs one statement. Before it is repeated, `undo` takes back what it may have written.
    pub fn execute_or_undo(&self, sql: &str, undo: &str) -> Result<(), Error> {
        let mut is_repeat = false;
        repeating(|| {
            if std::mem::replace(&mut is_repeat, true) {
                self.execute(undo)?;
            }
            self.write(&[], sql.as_bytes())
        })
    }

    /// The rows of a query that names no format. Each is read from a JSON object by column name.
    pub fn rows<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>, Error> {
        let format = ("default_format", "JSON");
        let body = repeating(|| match self.post(&[format, FRESH_READS], sql.as_bytes()) {
            // A read-only user has no writes of their own to see.
            Err(error) if error.code == Some(Code::SettingIsFixed) => {
                self.post(&[format], sql.as_bytes())
            }
            other => other,
        })?;
        let Reply { meta, data } =
            serde_json::from_slice(&body).map_err(|_| Error::reply(&self.endpoint, 200, &body))?;
        let wide: Vec<_> = meta.iter().filter(|column| column.holds_wide_integers()).collect();
        let read = |mut row: Map<String, Value>| {
            wide.iter().for_each(|column| row.get_mut(&column.name).into_iter().for_each(unquote));
            serde_json::from_value(row.into()).map_err(Error::row)
        };
        data.into_iter().map(read).collect()
    }

    /// The column `value` of a query's one row, or the default if it has none.
    pub fn value<T: DeserializeOwned + Default>(&self, sql: &str) -> Result<T, Error> {
        Ok(self.values(sql)?.pop().unwrap_or_default())
    }

    /// The column `value` of each row.
    pub fn values<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>, Error> {
        #[derive(Deserialize)]
        struct Row<T> {
            value: T,
        }
        Ok(self.rows::<Row<T>>(sql)?.into_iter().map(|row| row.value).collect())
    }

    /// `sql` ends in `FORMAT name`, and `body` holds rows in that format.
    pub fn insert(&self, sql: &str, body: &[u8]) -> Result<(), Error> {
        repeating(|| self.write(&[("query", sql)], body))
    }

    /// With a token of its own, no insert is taken for a repeat of one whose rows were deleted.
    fn write(&self, parameters: &[(&str, &str)], body: &[u8]) -> Result<(), Error> {
        let token = format!("{:032x}", fastrand::u128(..));
        let fresh = [FRESH_READS, ("insert_deduplication_token", &token)];
        let waits = if self.session.is_some() { &OWN_REPLICA } else { &ALL_REPLICAS };
        let pinned = Vec::from_iter(settings::for_writes());
        self.post(&[parameters, &pinned, waits, &fresh].concat(), body).map(drop)
    }

    fn post(&self, parameters: &[(&str, &str)], body: &[u8]) -> Result<Vec<u8>, Error> {
        let endpoint = &*self.endpoint;
        let unreachable = |error| Error::transport(endpoint, error);
        // Without this, a query that fails late has already been answered with status 200.
        let mut request = self.agent.post(endpoint.url().as_str()).query("wait_end_of_query", "1");
        let extra = self.extra.iter().map(|(name, value)| (&**name, &**value));
        let session = self.session.iter().flat_map(Session::parameters);
        let ours = settings::for_queries().chain(parameters.iter().copied());
        let ours = ours.chain(session).chain(extra);
        request = request.query_pairs(BTreeMap::from_iter(endpoint.parameters().chain(ours)));
        if let Some(authorization) = endpoint.authorization() {
            request = request.header("authorization", authorization);
        }
        let mut response = request.send(body).map_err(unreachable)?;
        let reply = response.body_mut().with_config().read_to_vec().map_err(unreachable)?;
        let (status, headers) = (response.status().as_u16(), response.headers());
        let server = headers.get("x-clickhouse-server-display-name");
        if let Some((session, server)) = self.session.as_ref().zip(server) {
            session.check(server.as_bytes())?;
        }
        let from_clickhouse = headers.keys().any(|name| name.as_str().starts_with("x-clickhouse-"));
        // A proxy may drop those headers, but no statement is answered with a web page.
        let done = from_clickhouse || reply.is_empty() || reply.starts_with(b"{\n\t\"meta\"");
        if status == 200 && done && !headers.contains_key("x-clickhouse-exception-code") {
            return Ok(reply);
        }
        Err(Error::reply(endpoint, status, &reply))
    }
}

/// Sends a request again if it failed for a cause that is gone by then.
fn repeating<T>(mut send: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
    let started = Instant::now();
    for _ in 0..MOST_REPEATS {
        match send() {
            Err(error) if error.code == Some(Code::SessionIsBusy) => {
                sleep(Duration::from_millis(10))
            }
            Err(error)
                if error.code == Some(Code::WorksIfRepeated) && started.elapsed() < REPEAT_FOR => {}
            outcome => return outcome,
        }
    }
    send()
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
