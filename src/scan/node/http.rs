//! One exchange with a node.

use std::io::Read;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::refusal::{Refusal, Remedy};
use super::{Cause, Url};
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
        let call = |(id, (method, params)): (usize, &Call)| json!({"jsonrpc": "2.0", "id": id + 1, "method": method, "params": params});
        let mut batch: Vec<_> = calls.iter().enumerate().map(call).collect();
        let json = if batch.len() == 1 { batch.remove(0) } else { batch.into() };
        let request = self.agent.post(self.url.whole.as_str()).content_type("application/json");
        let mut response = request.send(json.to_string()).map_err(|e| unanswered(self.url, e))?;
        let status = response.status().as_u16();
        let retry_after = response.headers().get("retry-after").and_then(|value| {
            let seconds: u64 = value.to_str().ok()?.trim().parse().ok()?;
            Some(Duration::from_secs(seconds.min(MAX_RETRY_AFTER_SECONDS)))
        });
        let body = read_body(self.url, response.body_mut(), max_bytes)?;
        let refusal = |said: &str| Refusal::of(self.url, status, said, retry_after);
        // Checking the whole text at once is faster than checking each of its strings.
        let text =
            str::from_utf8(&body).map_or_else(|_| String::from_utf8_lossy(&body), Into::into);
        let mut envelopes = match envelopes::<T>(&text) {
            Ok(envelopes) if status == 200 || envelopes.iter().any(|e| e.error.is_some()) => {
                envelopes
            }
            Err(error) if status == 200 => {
                let results = envelopes::<&RawValue>(&text).unwrap_or_default();
                let said = results.iter().find_map(|envelope| words_in(envelope.result?));
                return Err(
                    said.map_or_else(|| Refusal::unreadable(self.url, &error), |s| refusal(&s))
                );
            }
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
        };
        Ok(Replies { answers: (1..=calls.len()).map(answer).collect(), bytes: body.len() })
    }
}

fn envelopes<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<Vec<Envelope<T>>> {
    match text.trim_start().starts_with('[') {
        true => serde_json::from_str(text),
        false => serde_json::from_str(text).map(|one| vec![one]),
    }
}

/// Reads a result, or a part of one.
pub(super) fn parse<'a, T: Deserialize<'a>>(url: &Url, json: &'a RawValue) -> Result<T, Refusal> {
    serde_json::from_str(json.get()).map_err(|error| Refusal::unreadable(url, &error).answering())
}

/// A provider may put its error in `result`, where any other string is hex or a number.
pub(super) fn words_in(result: &RawValue) -> Option<String> {
    let first = result.get().strip_prefix('"')?.chars().next()?;
    let is_data = first.is_ascii_digit() || first == '"';
    (!is_data).then(|| serde_json::from_str(result.get()).ok())?
}

fn read_body(url: &Url, body: &mut ureq::Body, max_bytes: usize) -> Result<Vec<u8>, Refusal> {
    let (length, mut bytes) = (body.content_length().unwrap_or(0), Vec::new());
    if length <= max_bytes as u64 {
        bytes.reserve(length as usize + 1);
        let mut reader = body.as_reader().take(max_bytes as u64 + 1);
        reader.read_to_end(&mut bytes).map_err(|error| unanswered(url, error.into()))?;
    }
    if length.max(bytes.len() as u64) > max_bytes as u64 {
        let cause = Cause::new("the node's reply is over {} MiB", &[&(max_bytes >> 20)]);
        return Err(Refusal::new(Remedy::AskForLess(None), cause));
    }
    Ok(bytes)
}

/// The cause may be in the message or in the data.
pub(super) fn words(error: &Value) -> String {
    let parts = if error.is_object() {
        vec![&error["code"], &error["message"], &error["data"]]
    } else {
        vec![error]
    };
    let text = |part: &Value| part.as_str().map_or_else(|| part.to_string(), String::from);
    parts.into_iter().filter(|part| !part.is_null()).map(text).collect::<Vec<_>>().join(" ")
}

fn unanswered(url: &Url, error: ureq::Error) -> Refusal {
    use std::io::ErrorKind::ConnectionRefused;
    let (remedy, cause) = match error {
        ureq::Error::Timeout(_) => (Remedy::AskForLess(None), "timed out".into()),
        ureq::Error::Io(error) if error.kind() == ConnectionRefused => {
            (Remedy::AwaitNode, Cause::quoting(url, error))
        }
        ureq::Error::Io(error) => (Remedy::AskAgain, Cause::quoting(url, error)),
        ureq::Error::HostNotFound => (Remedy::AwaitNode, "host not found".into()),
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => (Remedy::Nothing, "bad URL".into()),
        other => (Remedy::AskAgain, Cause::quoting(url, other)),
    };
    Refusal::new(remedy, Cause::new("no answer from the node: {}", &[&cause]))
}
