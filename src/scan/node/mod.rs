//! One node, with its oddities smoothed out: nothing outside this folder knows of them.
//!
//! `refusal` reads a node's errors, and `reply` its spellings. A message is a `cause`, which
//! cannot hold the node's key. `blocks`, `logs`, `whole_blocks`, `traces`, `senders`, `state` and
//! `past` ask the questions. `checks` catches the lists of logs that are wrong without an error.
//! This file sends calls, in batches and with short retries.

mod blocks;
mod cause;
mod checks;
mod fingerprint;
mod http;
mod logs;
mod pace;
mod past;
mod refusal;
mod reply;
mod senders;
mod sizing;
mod state;
mod traces;
mod url;
mod whole_blocks;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use backon::{BlockingRetryable, ExponentialBuilder};
use serde::de::DeserializeOwned;
use serde_json::json;
use serde_json::value::RawValue;

pub use blocks::Finality;
pub use cause::Cause;
pub use checks::Tip;
pub use logs::{Filter, Logs};
pub use refusal::{Refusal, Remedy, changed, lacks};
pub use reply::{Header, Log, Receipt, Transaction};
pub use sizing::{Sizing, Sizings};
pub use state::{Asked, Question};
pub use traces::{Action, Trace};
pub use url::Url;
pub use whole_blocks::WholeBlock;

use super::{Notice, Options, Report};
use http::{Answer, Call, Http, Replies, parse, words_in};
use pace::Pace;
use reply::Quantity;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(10);
const RETRIES: u32 = 2;

/// About three seconds in all.
const RETRIES_WHILE_BEHIND: u32 = 6;

/// A rate limit is waited out this often, however short the patience.
const RETRIES_WHILE_LIMITED: u32 = 4;

/// A node that is alone may ask for a pause of this length, however short the patience.
const MAX_ASKED_PAUSE: Duration = Duration::from_secs(60);

/// How long a node may hold things up while another could do its work.
const PATIENCE_WITH_FALLBACK: Duration = Duration::from_secs(2);

/// A header comes with the hashes of its transactions, so it is tens of kilobytes.
const MAX_CALLS_IN_BATCH: usize = 50;
const MAX_REPLY_BYTES: usize = 16 << 20;

/// For what cannot be asked for in parts, such as one contract's logs in one block.
const MAX_INDIVISIBLE_REPLY_BYTES: usize = 128 << 20;

type Json = Box<RawValue>;

/// What a node says of itself when it is first asked.
#[derive(Clone, Copy, Default)]
pub struct Greeting {
    pub chain: u64,
    takes_batches: bool,
}

pub struct Node<'a> {
    pub url: &'a Url,
    pub has_fallback: bool,
    pub sizings: Sizings,
    options: &'a Options,
    report: Report<'a>,
    http: Http<'a>,
    /// With a short timeout.
    hasty_http: Http<'a>,
    pace: Pace,
    takes_batches: bool,
    calls_in_batch: AtomicUsize,
    heights: blocks::Heights,
    dialect: logs::Dialect,
    evidence: checks::Evidence,
    abilities: whole_blocks::Abilities,
    owes_senders: AtomicBool,
}

impl<'a> Node<'a> {
    pub fn new(url: &'a Url, greeting: Greeting, options: &'a Options, report: Report<'a>) -> Self {
        Self {
            url,
            has_fallback: false,
            sizings: Default::default(),
            options,
            report,
            http: Http::new(url, options, options.timeout),
            hasty_http: Http::new(url, options, options.timeout.min(PATIENCE_WITH_FALLBACK)),
            pace: Pace::new(),
            takes_batches: greeting.takes_batches,
            calls_in_batch: MAX_CALLS_IN_BATCH.into(),
            heights: Default::default(),
            dialect: Default::default(),
            evidence: Default::default(),
            abilities: Default::default(),
            owes_senders: Default::default(),
        }
    }

    pub fn greet(url: &Url, options: &Options, report: Report) -> Result<Greeting, Refusal> {
        let node = Node::new(url, Greeting::default(), options, report);
        let chain_id = |copies| {
            node.persist(|| {
                let replies = node.post(&vec![("eth_chainId", json!([])); copies], 1 << 20)?;
                match replies.answers.into_iter().collect::<Result<Vec<_>, _>>()?.pop() {
                    Some(Some(Quantity(id))) => Ok(id),
                    _ => Err(Refusal::new(Remedy::AskAgain, "the node has no chain id")),
                }
            })
        };
        Ok(Greeting { chain: chain_id(1)?, takes_batches: chain_id(2).is_ok() })
    }

    /// One attempt at one call.
    fn ask<T: DeserializeOwned>(&self, call: Call) -> Answer<T> {
        self.post(&[call], MAX_INDIVISIBLE_REPLY_BYTES)?.answers.remove(0)
    }

    /// Asks in batches, whose size follows what the node takes. A call's own refusal is among the
    /// answers if asking again would not help.
    fn ask_all<T: DeserializeOwned>(&self, calls: &[Call]) -> Result<Vec<Answer<T>>, Refusal> {
        self.ask_all_unless(calls, |refusal| refusal.is_answer)
    }

    /// When a call alone keeps failing, `is_its_own` says whether the other calls go on.
    fn ask_all_unless<T: DeserializeOwned>(
        &self,
        calls: &[Call],
        is_its_own: impl Fn(&Refusal) -> bool,
    ) -> Result<Vec<Answer<T>>, Refusal> {
        let read = |answer: Answer<Json>| answer?.map(|json| parse(self.url, &json)).transpose();
        Ok(self.ask_for_json(calls, is_its_own)?.into_iter().map(read).collect())
    }

    /// The same, for a caller that reads the results itself.
    fn ask_for_json(
        &self,
        calls: &[Call],
        is_its_own: impl Fn(&Refusal) -> bool,
    ) -> Result<Vec<Answer<Json>>, Refusal> {
        let mut answers: Vec<Option<Answer<Json>>> = calls.iter().map(|_| None).collect();
        let mut open = Vec::from_iter((0..calls.len()).rev());
        while !open.is_empty() {
            let outcome = self.persist(|| {
                let size = if self.takes_batches { self.calls_in_batch.load(Relaxed) } else { 1 };
                let asked = Vec::from_iter(open.drain(open.len().saturating_sub(size)..).rev());
                let outcome = self.ask_batch(calls, &asked, &mut answers);
                open.extend(asked.iter().rev().filter(|&&at| answers[at].is_none()));
                let Err(refusal) = outcome else {
                    self.calls_in_batch.store((size + 1).min(MAX_CALLS_IN_BATCH), Relaxed);
                    return Ok(());
                };
                if asked.len() == 1 || refusal.remedy == Remedy::AwaitNode {
                    return Err(refusal);
                }
                self.calls_in_batch.store(asked.len() / 2, Relaxed);
                if matches!(refusal.remedy, Remedy::AskSlower(_)) { Err(refusal) } else { Ok(()) }
            });
            match outcome {
                Err(refusal) if is_its_own(&refusal) => {
                    answers[open.pop().expect("it was put back")] = Some(Err(refusal));
                }
                other => other?,
            }
        }
        Ok(answers.into_iter().flatten().collect())
    }

    /// Keeps the answers that came, even if others did not.
    fn ask_batch(
        &self,
        calls: &[Call],
        asked: &[usize],
        answers: &mut [Option<Answer<Json>>],
    ) -> Result<(), Refusal> {
        use Remedy::{AwaitBlock, NoMethod, Pruned, Reverted, Skipped};
        let batch = Vec::from_iter(asked.iter().map(|&at| calls[at].clone()));
        let max_bytes = if batch.len() > 1 { MAX_REPLY_BYTES } else { MAX_INDIVISIBLE_REPLY_BYTES };
        let mut outcome = Ok(());
        let replies = self.post::<Json>(&batch, max_bytes)?.answers;
        for (mut answer, &at) in replies.into_iter().zip(asked) {
            if let Some(said) = answer.as_ref().ok().and_then(|json| words_in(json.as_ref()?)) {
                answer = Err(Refusal::of(self.url, 200, &said, None).answering());
            }
            answers[at] = match answer {
                Ok(json) => Some(Ok(json)),
                Err(
                    refusal @ Refusal {
                        remedy: AwaitBlock | NoMethod | Pruned | Reverted | Skipped,
                        is_answer: true,
                        ..
                    },
                ) => Some(Err(refusal)),
                Err(refusal) => {
                    outcome = Err(refusal);
                    None
                }
            };
        }
        outcome
    }

    fn post<T: DeserializeOwned>(
        &self,
        calls: &[Call],
        max_bytes: usize,
    ) -> Result<Replies<T>, Refusal> {
        self.pace.await_turn();
        self.http.post(calls, max_bytes)
    }

    /// Waits out a rate limit while there is hope, and other refusals briefly.
    fn persist<T>(&self, attempt: impl FnMut() -> Result<T, Refusal>) -> Result<T, Refusal> {
        let (started, mut limited, mut failed) = (Instant::now(), 0, 0);
        let (patience, longest_pause) = match self.options.retry_for {
            given if self.has_fallback => {
                (given.min(PATIENCE_WITH_FALLBACK), PATIENCE_WITH_FALLBACK)
            }
            given => (given, given.max(MAX_ASKED_PAUSE)),
        };
        let goes_on = |refusal: &Refusal| {
            let retries = match refusal.remedy {
                Remedy::AskSlower(asked) => {
                    limited += 1;
                    let is_early = asked.is_none_or(|pause| pause < PATIENCE_WITH_FALLBACK)
                        && limited <= RETRIES_WHILE_LIMITED;
                    return asked.is_none_or(|pause| pause <= longest_pause)
                        && (is_early || limited == 1 || !self.pace.is_hopeless(started, patience));
                }
                Remedy::AwaitBlock => RETRIES_WHILE_BEHIND,
                Remedy::AskAgain | Remedy::AwaitNode => RETRIES,
                _ => 0,
            };
            failed += 1;
            failed <= retries
        };
        let slow_down = |refusal: &Refusal, pause: Duration| {
            if let Remedy::AskSlower(asked) = refusal.remedy {
                let pause = asked.unwrap_or_default().max(pause);
                if self.pace.limited(pause) {
                    (self.report)(Notice::RateLimited { pause, cause: refusal.cause.as_str() });
                }
            }
        };
        let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).without_max_times();
        let pauses = pauses.with_max_delay(MAX_PAUSE.min(patience.max(PATIENCE_WITH_FALLBACK)));
        let value = attempt.retry(pauses).when(goes_on).notify(slow_down).call()?;
        self.pace.answered();
        Ok(value)
    }
}
