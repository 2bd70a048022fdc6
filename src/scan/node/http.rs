//! One exchange with a node. Nothing that leaves this file holds the URL's key.

use std::io::Read;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Url;
use super::refusal::{Refusal, Remedy};
use crate::scan::Options;

const MAX_RETRY_AFTER_SECONDS: u64 = 3600;

pub(super) type Call = (&'static str, Value);

/// `None` is JSON's null.
pub(super) type Answer<T> = Result<Option<T>, Refusal>;

pub(super) struct Replies<T> {
    /// One for each call.
    pub answers: Vec<Answer<T>>,
    pub bytes: usize,
}

#[derive(Deserialize)]
struct Envelope<T> {
    #[serde(default)]
    id: Value,
    result: Option<T>,
    error: Option<Value>,
}

pub(super) struct Http<'a> {
    agent: ureq::Agent,
    url: &'a Url,
}

impl<'a> Http<'a> {
    pub fn new(url: &'a Url, options: &Options, timeout: Duration) -> Self {
        let config = crate::http::config(&url.whole, &options.authorities)
            .timeout_global(Some(timeout))
            .max_idle_connections(options.requests + 1)
            .max_idle_connections_per_host(options.requests + 1)
            .max_redirects(0);
        Self { agent: config.build().into(), url }
    }

    /// Several calls go as one batch. A reply of over `max_bytes` is dropped unread.
    pub fn post<T: DeserializeOwned>(
        &self,
        calls: &[Call],
        max_bytes: usize,
    ) -> Result<Replies<T>, Refusal> {
        self.exchange(calls, max_bytes).map_err(|refusal| self.printable(refusal))
    }

    fn printable(&self, refusal: Refusal) -> Refusal {
        Refusal { cause: self.url.printable(&refusal.cause), ..refusal }
    }

    fn exchange<T: DeserializeOwned>(
        &self,
        calls: &[Call],
        max_bytes: usize,
    ) -> Result<Replies<T>, Refusal> {
        let call = |(id, (method, params)): (usize, &Call)| json!({"jsonrpc": "2.0", "id": id + 1, "method": method, "params": params});
        let mut batch: Vec<_> = calls.iter().enumerate().map(call).collect();
        let json = if batch.len() == 1 { batch.remove(0) } else { batch.into() };
        let request = self.agent.post(self.url.whole.as_str()).content_type("application/json");
        let mut response = request.send(json.to_string())?;
        let status = response.status().as_u16();
        let retry_after = response.headers().get("retry-after").and_then(|value| {
            let seconds: u64 = value.to_str().ok()?.trim().parse().ok()?;
            Some(Duration::from_secs(seconds.min(MAX_RETRY_AFTER_SECONDS)))
        });
        let body = read_body(response.body_mut(), max_bytes)?;
        let refusal = |said: &str| Refusal::of(status, said, retry_after);
        // Checking the whole text at once is faster than checking each of its strings.
        let text =
            str::from_utf8(&body).map_or_else(|_| String::from_utf8_lossy(&body), Into::into);
        let parsed = match text.trim_start().starts_with('[') {
            true => serde_json::from_str::<Vec<Envelope<T>>>(&text),
            false => serde_json::from_str(&text).map(|one| vec![one]),
        };
        let mut envelopes = match parsed {
            Ok(envelopes) if status == 200 || envelopes.iter().any(|e| e.error.is_some()) => {
                envelopes
            }
            Err(error) if status == 200 => return Err(Refusal::unreadable(&error)),
            _ => return Err(refusal(&text)),
        };
        // An error about a whole batch carries any id, or none.
        let first_error = envelopes.iter().find_map(|envelope| envelope.error.as_ref()).map(words);
        let is_whole = envelopes.len() == calls.len();
        let answer = |id: usize| {
            let text = id.to_string();
            let is_ours = |e: &Envelope<T>| e.id == id || e.id == text || calls.len() == 1;
            match envelopes.iter().position(is_ours).map(|at| envelopes.swap_remove(at)) {
                Some(Envelope { error: Some(error), .. }) => {
                    let refusal = refusal(&words(&error));
                    Err(if is_whole { refusal.answering() } else { refusal })
                }
                Some(Envelope { result, .. }) => Ok(result),
                None => Err(refusal(first_error.as_deref().unwrap_or("nothing to one call"))),
            }
            .map_err(|refusal| self.printable(refusal))
        };
        Ok(Replies { answers: (1..=calls.len()).map(answer).collect(), bytes: body.len() })
    }
}

fn read_body(body: &mut ureq::Body, max_bytes: usize) -> Result<Vec<u8>, Refusal> {
    let (length, mut bytes) = (body.content_length().unwrap_or(0), Vec::new());
    if length <= max_bytes as u64 {
        bytes.reserve(length as usize + 1);
        let mut reader = body.as_reader().take(max_bytes as u64 + 1);
        reader.read_to_end(&mut bytes).map_err(ureq::Error::from)?;
    }
    if length.max(bytes.len() as u64) > max_bytes as u64 {
        let cause = format!("the node's reply is over {} MiB", max_bytes >> 20);
        return Err(Refusal::new(Remedy::AskForLess(None), cause));
    }
    Ok(bytes)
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
