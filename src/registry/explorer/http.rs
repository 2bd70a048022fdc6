//! GET requests for JSON, with timeouts and bounded retries.

use std::cell::RefCell;
use std::collections::HashMap;
use std::thread::sleep;
use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};
use serde_json::Value;
use url::{Origin, Url};

use crate::http::{self, Authorities};

const ATTEMPTS: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(400);

/// A service that asks for a longer wait is given up on, not asked again too early.
const MAX_PAUSE: Duration = Duration::from_secs(60);

/// Etherscan's reply holds the source code as well.
const MAX_REPLY_BYTES: u64 = 64 << 20;

pub(super) struct Http {
    timeout: Duration,
    authorities: Authorities,
    agents: RefCell<HashMap<Origin, ureq::Agent>>,
}

pub(super) struct Response {
    pub status: u16,
    pub json: Value,
}

struct RequestError {
    cause: String,
    retry: Retry,
}

enum Retry {
    Never,
    Soon,
    After(Duration),
}

impl RequestError {
    fn wait(&self) -> Option<Duration> {
        match self.retry {
            Retry::Never => None,
            Retry::Soon => Some(Duration::ZERO),
            Retry::After(wait) => Some(wait),
        }
    }
}

impl Http {
    pub fn new(timeout: Duration, authorities: Authorities) -> Self {
        Self { timeout, authorities, agents: RefCell::default() }
    }

    /// Errors leave out the URL, whose query may hold a key.
    pub fn get(&self, url: &str, query: &[(&str, &str)]) -> Result<Response, String> {
        let url = Url::parse(url).map_err(|_| "the URL is invalid")?;
        let pauses =
            ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_times(ATTEMPTS - 1);
        (|| self.attempt(&url, query))
            .retry(pauses)
            .when(|error| error.wait().is_some_and(|wait| wait <= MAX_PAUSE))
            .notify(|error, pause| sleep(error.wait().unwrap_or_default().saturating_sub(pause)))
            .call()
            .map_err(|error| match (error.wait(), error.cause) {
                (None, cause) => cause,
                (Some(wait), cause) if wait > MAX_PAUSE => {
                    format!("{cause}; try again in {} s", wait.as_secs())
                }
                (_, cause) => format!("{cause} ({ATTEMPTS} attempts)"),
            })
    }

    fn agent(&self, url: &Url) -> ureq::Agent {
        let config = || http::config(url, &self.authorities).timeout_global(Some(self.timeout));
        let mut agents = self.agents.borrow_mut();
        agents.entry(url.origin()).or_insert_with(|| config().build().into()).clone()
    }

    fn attempt(&self, url: &Url, query: &[(&str, &str)]) -> Result<Response, RequestError> {
        let request = self.agent(url).get(url.as_str()).query_pairs(query.iter().copied());
        let mut response = request.header("accept", "application/json").call()?;
        let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let number = |name| header(name).and_then(|text| text.trim().parse().ok());
        let status = response.status().as_u16();
        let json = serde_json::from_slice::<Value>(&body).ok();
        // Etherscan says so with status 200.
        let result = json
            .as_ref()
            .filter(|json| json["status"] == "0")
            .map(|json| json["result"].to_string());
        let limited =
            result.is_some_and(|text| text.contains("rate limit") && !text.contains("daily"));
        let (cause, retry) = if status == 429 || limited {
            let seconds = number("retry-after").map(Duration::from_secs);
            let wait = seconds.or(number("x-ratelimit-reset").map(Duration::from_millis));
            let said = json
                .map_or(String::new(), |json| format!(": {}", Response { status, json }.error()));
            (format!("rate limit reached{said}"), wait.map_or(Retry::Soon, Retry::After))
        } else if status >= 500 {
            let wait = number("retry-after").map(Duration::from_secs);
            (format!("HTTP {status}"), wait.map_or(Retry::Soon, Retry::After))
        } else if let Some(json) = json {
            return Ok(Response { status, json });
        } else if header("cf-mitigated").is_some() {
            (format!("HTTP {status}: a Cloudflare challenge blocks this program"), Retry::Never)
        } else {
            (format!("HTTP {status}: the reply is not JSON"), Retry::Never)
        };
        Err(RequestError { cause, retry })
    }
}

impl Response {
    /// What the service says went wrong.
    pub fn error(&self) -> String {
        let parts = ["customCode", "message", "error", "result"];
        let said: Vec<_> = parts.iter().filter_map(|key| self.json[key].as_str()).collect();
        let said = if said.is_empty() { "an unexpected reply".into() } else { said.join(": ") };
        if self.status == 200 { said } else { format!("HTTP {}: {said}", self.status) }
    }
}

impl From<ureq::Error> for RequestError {
    fn from(error: ureq::Error) -> Self {
        let (cause, retry) = match error {
            ureq::Error::Timeout(_) => ("timed out".into(), Retry::Soon),
            ureq::Error::Io(error) if error.kind() == std::io::ErrorKind::ConnectionRefused => {
                ("connection refused".into(), Retry::Never)
            }
            ureq::Error::Io(error) => (error.to_string(), Retry::Soon),
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => {
                ("the URL is invalid".into(), Retry::Never)
            }
            other => (other.to_string(), Retry::Never),
        };
        Self { cause, retry }
    }
}
