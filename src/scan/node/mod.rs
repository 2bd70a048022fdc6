//! The few things that we ask a node, with short retries.

mod http;
mod pace;
mod refusal;
mod reply;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

pub use http::Url;
pub use refusal::{Refusal, Remedy};
pub use reply::{Header, Log};

use super::{Notice, Options, Report};
use http::{Call, Http, Replies};
use pace::Pace;
use reply::Answer;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MAX_RATE_PAUSE: Duration = Duration::from_secs(30);
const RETRIES: u32 = 2;

/// About three seconds in all.
const RETRIES_WHILE_BEHIND: u32 = 6;

/// A header comes with the hashes of its transactions, so it is tens of kilobytes.
const MAX_HEADERS_IN_BATCH: usize = 50;
const MAX_HEADER_REPLY_BYTES: usize = 16 << 20;

pub struct Node<'a> {
    http: Http<'a>,
    pace: Pace,
    report: Report<'a>,
    takes_batches: bool,
    headers_in_batch: AtomicUsize,
}

pub struct Logs {
    pub logs: Vec<Log>,
    pub last_header: Header,
    pub bytes: usize,
}

impl<'a> Node<'a> {
    /// Also returns the chain's id.
    pub fn connect(
        url: &'a Url,
        options: &Options,
        report: Report<'a>,
    ) -> Result<(Self, u64), Refusal> {
        let http = Http::new(url, options.timeout, options.requests + 1);
        let headers_in_batch = MAX_HEADERS_IN_BATCH.into();
        let mut node =
            Self { http, pace: Pace::new(), report, takes_batches: false, headers_in_batch };
        let chain_id = |copies| {
            node.persist(|| {
                let replies = node.post(&vec![("eth_chainId", json!([])); copies], 1 << 20)?;
                match replies.answers.into_iter().collect::<Result<Vec<_>, _>>()?.pop() {
                    Some(Some(Answer::Quantity(id))) => Ok(id),
                    _ => Err(Refusal::new(Remedy::AskAgain, "the node has no chain id")),
                }
            })
        };
        let id = chain_id(1)?;
        node.takes_batches = chain_id(2).is_ok();
        Ok((node, id))
    }

    /// The newest block. A node whose newest is below `expected` gets a moment to catch up.
    pub fn head(&self, expected: u64) -> Result<Header, Refusal> {
        let mut newest = None;
        let caught_up = self.persist(|| {
            let head = *newest.insert(self.ask_header("latest")?);
            if head.number < expected { Err(lacks(expected)) } else { Ok(head) }
        });
        caught_up.or_else(|refusal| newest.ok_or(refusal))
    }

    pub fn finalized(&self) -> Result<Header, Refusal> {
        self.persist(|| self.ask_header("finalized"))
    }

    pub fn header(&self, number: u64) -> Result<Header, Refusal> {
        Ok(self.headers(vec![number])?[&number])
    }

    /// Asks in batches, whose size follows what the node takes.
    pub fn headers(&self, mut missing: Vec<u64>) -> Result<BTreeMap<u64, Header>, Refusal> {
        let mut found = BTreeMap::new();
        while !missing.is_empty() {
            self.persist(|| {
                let size = if self.takes_batches { self.headers_in_batch.load(Relaxed) } else { 1 };
                let numbers = &missing[..size.min(missing.len())];
                let (asked, outcome) = (numbers.len(), self.ask_headers(numbers, &mut found));
                missing.retain(|number| !found.contains_key(number));
                let Err(refusal) = outcome else {
                    self.headers_in_batch.store((size + 1).min(MAX_HEADERS_IN_BATCH), Relaxed);
                    return Ok(());
                };
                if asked == 1 || matches!(refusal.remedy, Remedy::AwaitBlock | Remedy::AwaitNode) {
                    return Err(refusal);
                }
                self.headers_in_batch.store(asked / 2, Relaxed);
                if matches!(refusal.remedy, Remedy::AskSlower(_)) { Err(refusal) } else { Ok(()) }
            })?;
        }
        Ok(found)
    }

    /// A node that lags answers with the logs that it has, so it must first show the range's last
    /// header. In one batch, the two calls reach the same node behind a load balancer.
    pub fn logs(&self, filter: &Value, last: u64, max_bytes: usize) -> Result<Logs, Refusal> {
        let calls = [header_call(&format!("{last:#x}")), ("eth_getLogs", json!([filter]))];
        self.persist(|| {
            let (mut answers, mut bytes) = (Vec::new(), 0);
            for batch in calls.chunks(if self.takes_batches { 2 } else { 1 }) {
                let replies = self.post(batch, max_bytes)?;
                answers.extend(replies.answers);
                bytes = replies.bytes;
            }
            let last_header = numbered(answers.remove(0)?, last)?;
            match answers.remove(0)? {
                Some(Answer::Logs(logs)) => Ok(Logs { logs, last_header, bytes }),
                _ => Err(Refusal::new(Remedy::AskAgain, "the node sent no list of logs")),
            }
        })
    }

    fn ask_header(&self, tag: &str) -> Result<Header, Refusal> {
        match self.post(&[header_call(tag)], MAX_HEADER_REPLY_BYTES)?.answers.remove(0)? {
            Some(Answer::Header(header)) => Ok(header),
            _ => Err(Refusal::new(Remedy::AskAgain, format!("the node has no {tag} block"))),
        }
    }

    /// Keeps the headers that came, even if others did not.
    fn ask_headers(
        &self,
        numbers: &[u64],
        found: &mut BTreeMap<u64, Header>,
    ) -> Result<(), Refusal> {
        let calls: Vec<_> = numbers.iter().map(|n| header_call(&format!("{n:#x}"))).collect();
        let mut outcome = Ok(());
        for (answer, &number) in
            self.post(&calls, MAX_HEADER_REPLY_BYTES)?.answers.into_iter().zip(numbers)
        {
            match answer.and_then(|answer| numbered(answer, number)) {
                Ok(header) => drop(found.insert(number, header)),
                Err(refusal) => outcome = Err(refusal),
            }
        }
        outcome
    }

    fn post(&self, calls: &[Call], max_bytes: usize) -> Result<Replies, Refusal> {
        self.pace.await_turn();
        self.http.post(calls, max_bytes)
    }

    /// Waits out rate limits for as long as they last, and other refusals briefly.
    fn persist<T>(&self, mut attempt: impl FnMut() -> Result<T, Refusal>) -> Result<T, Refusal> {
        let (mut limited, mut failed) = (0, 0);
        loop {
            let refusal = match attempt() {
                Ok(value) => {
                    self.pace.answered();
                    return Ok(value);
                }
                Err(refusal) => refusal,
            };
            let retries = match refusal.remedy {
                Remedy::AskSlower(asked) => {
                    let backoff = (FIRST_PAUSE * (1 << limited.min(16))).min(MAX_RATE_PAUSE);
                    let pause = asked.unwrap_or_default().max(backoff);
                    if self.pace.limited(pause) {
                        (self.report)(Notice::RateLimited { pause, cause: &refusal.cause });
                    }
                    limited += 1;
                    continue;
                }
                Remedy::AwaitBlock => RETRIES_WHILE_BEHIND,
                Remedy::AskAgain | Remedy::AwaitNode => RETRIES,
                _ => 0,
            };
            if failed >= retries {
                return Err(refusal);
            }
            sleep(FIRST_PAUSE * (1 << failed));
            failed += 1;
        }
    }
}

fn header_call(block: &str) -> Call {
    ("eth_getBlockByNumber", json!([block, false]))
}

fn numbered(answer: Option<Answer>, number: u64) -> Result<Header, Refusal> {
    match answer {
        Some(Answer::Header(header)) if header.number == number => Ok(header),
        _ => Err(lacks(number)),
    }
}

pub fn lacks(block: u64) -> Refusal {
    Refusal::new(Remedy::AwaitBlock, format!("the node is behind: it does not have block {block}"))
}

pub fn changed(block: u64) -> Refusal {
    Refusal::new(Remedy::StartOver, format!("block {block} changed while it was read"))
}
