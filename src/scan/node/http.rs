//! One exchange with a node. Nothing that leaves this file holds the URL's key.

use std::io::Read;
use std::time::Duration;

use anyhow::{Result, bail};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use ureq::http::Uri;

use super::refusal::{Refusal, Remedy};
use super::reply::{Answer, Envelope};

const MAX_CAUSE_CHARS: usize = 300;
const MAX_RETRY_AFTER_SECONDS: u64 = 3600;

/// Parts of a URL that are shorter, such as `v2` and `eth`, are no keys.
const MIN_KEY_CHARS: usize = 4;

pub(super) type Call = (&'static str, Value);

pub(super) struct Replies {
    /// One for each call. `None` is JSON's null.
    pub answers: Vec<Result<Option<Answer>, Refusal>>,
    pub bytes: usize,
}

/// A node's URL. It has no `Debug` or `Display`, so that no key can be printed by accident.
pub struct Url {
    uri: Uri,
    /// The host and the port.
    pub host: String,
    secrets: Vec<String>,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        let uri = text.trim().parse::<Uri>().unwrap_or_default();
        let (Some("http" | "https"), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            bail!("expected a URL that starts with http:// or https://");
        };
        let (login, host) = authority.as_str().rsplit_once('@').unwrap_or(("", authority.as_str()));
        if authority.port().is_none() && host != authority.host() {
            bail!("the URL's port is not a number");
        }
        let parts = format!("{login}/{}", uri.path_and_query().map_or("", |rest| rest.as_str()));
        let parts = parts.split(['/', ':', '?', '&', '=']).filter(|p| p.len() >= MIN_KEY_CHARS);
        let spellings =
            |part: &str| [part.into(), percent_decode_str(part).decode_utf8_lossy().into()];
        Ok(Self { host: host.into(), secrets: parts.flat_map(spellings).collect(), uri })
    }

    /// Providers quote the key in their errors.
    fn printable(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, key| text.replace(key, "…"));
        let words = text.split(|c: char| c.is_whitespace() || c.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        line.chars().take(MAX_CAUSE_CHARS).collect()
    }
}

pub(super) struct Http<'a> {
    agent: ureq::Agent,
    url: &'a Url,
}

impl<'a> Http<'a> {
    pub fn new(url: &'a Url, timeout: Duration, connections: usize) -> Self {
        let config = ureq::Agent::config_builder()
            .timeout_global(Some(timeout))
            .max_idle_connections(connections)
            .max_idle_connections_per_host(connections)
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("evm-decode/", env!("CARGO_PKG_VERSION")));
        Self { agent: config.build().into(), url }
    }

    /// Several calls go as one batch. A reply of over `max_bytes` is dropped unread.
    pub fn post(&self, calls: &[Call], max_bytes: usize) -> Result<Replies, Refusal> {
        self.exchange(calls, max_bytes).map_err(|refusal| self.printable(refusal))
    }

    fn printable(&self, refusal: Refusal) -> Refusal {
        Refusal::new(refusal.remedy, self.url.printable(&refusal.cause))
    }

    fn exchange(&self, calls: &[Call], max_bytes: usize) -> Result<Replies, Refusal> {
        let call = |(id, (method, params)): (usize, &Call)| json!({"jsonrpc": "2.0", "id": id + 1, "method": method, "params": params});
        let mut batch: Vec<_> = calls.iter().enumerate().map(call).collect();
        let json = if batch.len() == 1 { batch.remove(0) } else { batch.into() };
        let request = self.agent.post(&self.url.uri).content_type("application/json");
        let mut response = request.send(json.to_string())?;
        let status = response.status().as_u16();
        let retry_after = response.headers().get("retry-after").and_then(|value| {
            let seconds: u64 = value.to_str().ok()?.trim().parse().ok()?;
            Some(Duration::from_secs(seconds.min(MAX_RETRY_AFTER_SECONDS)))
        });
        let (length, mut body) = (response.body().content_length().unwrap_or(0), Vec::new());
        if length <= max_bytes as u64 {
            body.reserve(length as usize + 1);
            let mut reader = response.body_mut().as_reader().take(max_bytes as u64 + 1);
            reader.read_to_end(&mut body).map_err(ureq::Error::from)?;
        }
        if length.max(body.len() as u64) > max_bytes as u64 {
            let cause = format!("the node's reply is over {} MiB", max_bytes >> 20);
            return Err(Refusal::new(Remedy::AskForLess(None), cause));
        }
        let refusal = |said: &str| Refusal::of(status, said, retry_after);
        // Checking the whole text at once is faster than checking each of its strings.
        let text =
            str::from_utf8(&body).map_or_else(|_| String::from_utf8_lossy(&body), Into::into);
        let parsed = match text.trim_start().starts_with('[') {
            true => serde_json::from_str::<Vec<Envelope>>(&text),
            false => serde_json::from_str(&text).map(|one| vec![one]),
        };
        let mut envelopes = match parsed {
            Ok(envelopes) if status == 200 || envelopes.iter().any(|e| e.error.is_some()) => {
                envelopes
            }
            Err(error) if status == 200 => {
                let cause = format!("the node's reply is cut off or is not JSON-RPC: {error}");
                return Err(Refusal::new(Remedy::AskAgain, cause));
            }
            _ => return Err(refusal(&text)),
        };
        // An error about a whole batch carries any id, or none.
        let first_error = envelopes.iter().find_map(|envelope| envelope.error.as_ref()).map(words);
        let answer = |id: usize| {
            let text = id.to_string();
            let is_ours = |e: &Envelope| e.id == id || e.id == text || calls.len() == 1;
            match envelopes.iter().position(is_ours).map(|at| envelopes.swap_remove(at)) {
                Some(Envelope { error: Some(error), .. }) => Err(refusal(&words(&error))),
                Some(Envelope { result, .. }) => Ok(result),
                None => Err(refusal(first_error.as_deref().unwrap_or("nothing to one call"))),
            }
            .map_err(|refusal| self.printable(refusal))
        };
        Ok(Replies { answers: (1..=calls.len()).map(answer).collect(), bytes: body.len() })
    }
}

/// The cause may be in the message or in the data.
fn words(error: &Value) -> String {
    let parts = if error.is_object() {
        vec![&error["code"], &error["message"], &error["data"]]
    } else {
        vec![error]
    };
    let text = |part: &Value| part.as_str().map_or_else(|| part.to_string(), String::from);
    parts.into_iter().filter(|part| !part.is_null()).map(text).collect::<Vec<_>>().join(" ")
}

impl From<ureq::Error> for Refusal {
    fn from(error: ureq::Error) -> Self {
        use std::io::ErrorKind::ConnectionRefused;
        let (remedy, cause) = match error {
            ureq::Error::Timeout(_) => (Remedy::AskForLess(None), "timed out".into()),
            ureq::Error::Io(e) if e.kind() == ConnectionRefused => {
                (Remedy::AwaitNode, e.to_string())
            }
            ureq::Error::Io(error) => (Remedy::AskAgain, error.to_string()),
            ureq::Error::HostNotFound => (Remedy::AwaitNode, "host not found".into()),
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => (Remedy::Nothing, "bad URL".into()),
            other => (Remedy::AskAgain, other.to_string()),
        };
        Self::new(remedy, format!("no answer from the node: {cause}"))
    }
}
