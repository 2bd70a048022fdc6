//! Turns a failed request into one short line.

use std::fmt;

use serde_json::Value;

use super::Endpoint;

const MAX_MESSAGE_CHARS: usize = 300;

/// What ClickHouse's own number for an error means to us.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    BadLogin,
    AccessDenied,
    /// The user's profile does not let them change a setting.
    SettingIsFixed,
    UnknownTable,
    /// The server has yet to release the session after its last reply.
    SessionIsBusy,
    /// It is not the server that had the earlier requests, or it has restarted.
    OtherServer,
    /// A UDF's process had died, or a write landed between two reads of one query.
    WorksIfRepeated,
    /// The same request may work later.
    Passing,
    Other,
}

impl Code {
    fn of(number: u32, said: &str) -> Self {
        let is_dead_process =
            ["CHILD_WAS_NOT_EXITED_NORMALLY", "Cannot write into pipe", "Arrow stream is empty"];
        match number {
            75 | 302 | 754 if is_dead_process.iter().any(|words| said.contains(words)) => {
                Self::WorksIfRepeated
            }
            395 if said.contains("DB::Exception: A block was rewritten while") => {
                Self::WorksIfRepeated
            }
            372 => Self::OtherServer,
            373 => Self::SessionIsBusy,
            192..=194 | 516 => Self::BadLogin,
            497 => Self::AccessDenied,
            164 | 452 => Self::SettingIsFixed,
            60 => Self::UnknownTable,
            // Timeouts, the network, too many queries or parts, memory, a read-only replica, an
            // insert of unknown fate, a cancelled query, and Keeper.
            159 | 202 | 209 | 210 | 236 | 241 | 242 | 252 | 319 | 394 | 999 => Self::Passing,
            _ => Self::Other,
        }
    }
}

#[derive(Debug)]
pub struct Error {
    /// There is one if it was ClickHouse that refused.
    pub code: Option<Code>,
    /// Whether the same request may work later, as after a restart of the server.
    pub may_pass: bool,
    message: String,
}

impl Error {
    pub(super) fn transport(endpoint: &Endpoint, error: ureq::Error) -> Self {
        let cause = match error {
            ureq::Error::Io(error) => error.to_string(),
            // These would quote the URL.
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => "the URL is invalid".into(),
            ureq::Error::Protocol(_) => "it does not answer in HTTP".into(),
            other => other.to_string(),
        };
        let message = format!("cannot reach ClickHouse at {}: {cause}", endpoint.origin());
        Self { code: None, may_pass: true, message }
    }

    pub(super) fn reply(endpoint: &Endpoint, status: u16, body: &[u8]) -> Self {
        let origin = endpoint.origin();
        // Some versions write the exception inside the output format.
        let json = serde_json::from_slice::<Value>(body).unwrap_or_default();
        let text = json["exception"].as_str().map_or(String::from_utf8_lossy(body), Into::into);
        let found = exception(&text);
        let code = found.map(|(number, _)| Code::of(number, &text));
        if code == Some(Code::OtherServer) {
            return Self::other_server();
        }
        let message = match found {
            _ if status == 401 || code == Some(Code::BadLogin) => {
                let user = endpoint.user();
                format!("ClickHouse at {origin} refused the user {user:?} or its password")
            }
            Some((_, said)) => format!("ClickHouse: {}", short(said, endpoint)),
            None if text.contains("is for clickhouse-client") => {
                format!("{origin} is ClickHouse's native port; use its HTTP port, 8123 or 8443")
            }
            None if status == 404 && endpoint.has_path() => {
                format!("{origin} has nothing at the URL's path; name a database with --database")
            }
            None => format!("{origin} does not answer as ClickHouse does (HTTP {status})"),
        };
        let may_pass = code.map_or(status >= 500 || status == 429, |code| code == Code::Passing);
        Self { code, may_pass, message }
    }

    pub(super) fn other_server() -> Self {
        let message = "ClickHouse has restarted, or a reply came from another server than the one \
            that this run began on, and a replica that lags would make rows look deleted; run again, \
            and if --url is a load balancer, give one replica's address or make its sessions sticky";
        Self { code: Some(Code::OtherServer), may_pass: true, message: message.into() }
    }

    pub(super) fn row(error: serde_json::Error) -> Self {
        let message = format!("ClickHouse sent an unexpected row: {error}");
        Self { code: None, may_pass: false, message }
    }
}

/// Reads `Code: 60. DB::Exception: Unknown table. (UNKNOWN_TABLE) (version 24.8.4.1)`.
fn exception(text: &str) -> Option<(u32, &str)> {
    let (code, rest) = text.split_once("Code: ")?.1.split_once('.')?;
    let said = rest.rsplit_once("DB::Exception: ").map_or(rest, |(_, said)| said);
    Some((code.parse().ok()?, said.rsplit_once(" (version ").map_or(said, |(said, _)| said).trim()))
}

/// Keeps the cause and the error's name, and drops the query that ClickHouse quotes between them.
fn short(said: &str, endpoint: &Endpoint) -> String {
    let is_name = |name: &str| name.bytes().all(|b| b.is_ascii_uppercase() || b"_)".contains(&b));
    let (cause, name) = match said.rfind(" (") {
        Some(at) if is_name(&said[at + 2..]) => said.split_at(at),
        _ => (said, ""),
    };
    let tails = [" in scope ", " In scope ", " Expected one of", ": While ", "Stack trace"];
    let end = tails.iter().filter_map(|tail| cause.find(tail)).min().unwrap_or(cause.len());
    let mut cause = cause[..end].split_whitespace().collect::<Vec<_>>().join(" ");
    if let Some(password) = &endpoint.password {
        cause = cause.replace(&format!("'{password}'"), "'…'");
    }
    if let Some((end, _)) = cause.char_indices().nth(MAX_MESSAGE_CHARS) {
        cause.replace_range(end.., "…");
    }
    format!("{}{name}", cause.trim_end_matches('.'))
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_become_one_line() {
        let endpoint = "http://me:secret@host:9000".parse().unwrap();
        let line = |status, body: &str| Error::reply(&endpoint, status, body.as_bytes()).message;
        let plain = "Code: 60. DB::Exception: Unknown table 't' in scope SELECT 1\nFROM t. \
            (UNKNOWN_TABLE) (version 24.8.4.1 (official build))\n";
        let in_json = serde_json::json!({"meta": [], "exception": plain}).to_string();
        assert_eq!(line(404, plain), "ClickHouse: Unknown table 't' (UNKNOWN_TABLE)");
        assert_eq!(line(200, &in_json), line(404, plain));
        assert!(line(400, "Port 9000 is for clickhouse-client program").contains("native port"));
        assert!(line(200, "<html>").contains("does not answer as ClickHouse"));
    }
}
