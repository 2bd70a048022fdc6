//! Why a node did not answer, told by its words: the codes mean different things everywhere.

use std::fmt;
use std::time::Duration;

use super::{Cause, Url};

/// What may help.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remedy {
    /// With the count of blocks that the node suggests, if any.
    AskForLess(Option<u64>),
    FewerAddresses,
    /// With the time that the node asks for, if any.
    AskSlower(Option<Duration>),
    AwaitBlock,
    /// The node has a block's header, but does not show all its logs, receipts or traces yet.
    AwaitContent,
    /// The cause is unknown. If it stays, the request may be too large.
    AskAgain,
    AwaitNode,
    /// The chain changed while it was read.
    StartOver,
    /// The chain made no block at that height.
    Skipped,
    /// The node no longer has that part of history.
    Pruned,
    /// The contract that was called failed.
    Reverted,
    NoMethod,
    Nothing,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub remedy: Remedy,
    pub cause: Cause,
    /// The node has answered the call itself, and would say the same again.
    pub is_answer: bool,
}

const REVERTED: &[&str] = &[
    "revert",
    "vm execution error",
    "evm error",
    "invalid opcode",
    "invalid jump",
    "bad instruction",
    "out of gas",
    "stack underflow",
];
const SPENT: &[&str] = &[
    "monthly",
    "daily",
    "per day",
    "per month",
    "capacity limit",
    "out of credits",
    "insufficient credits",
    "payment required",
];
/// These mean a spent quota unless a rate is named beside them.
const MAYBE_SPENT: &[&str] = &["quota", "credits"];
const PRUNED: &[&str] = &[
    "pruned",
    "pruning",
    "history unavailable",
    "lowest height",
    "earliest available",
    "missing trie node",
    "historical state",
    "state is not available",
    "no state available",
    "state histories",
    "world state unavailable",
];
const PASSING: &[&str] = &["timeout", "timed out", "try again", "temporar", "unavailable"];

const BEHIND: &[&str] = &[
    "beyond current head",
    "beyond the latest",
    "unknown block",
    "header not found",
    "block not found",
    "after last accepted",
];
const TOO_FAST: &[&str] = &[
    "rate limit",
    "rate-limit",
    "ratelimit",
    "rate exceeded",
    "request rate",
    "request limit",
    "request count",
    "too many requests",
    "per second",
    "/second",
    "per minute",
    "/minute",
    "compute units",
    "throughput",
    "slow down",
];
const TOO_MUCH: &[&str] = &[
    "range",
    "narrow",
    "results",
    "too many",
    "too large",
    "too big",
    "response size",
    "exceed",
    "timeout",
    "timed out",
];
const METHOD_NOT_FOUND: &str = "-32601";
const PRUNED_HISTORY: &str = "4444 ";

impl Refusal {
    pub fn new(remedy: Remedy, cause: impl Into<Cause>) -> Self {
        Self { remedy, cause: cause.into(), is_answer: false }
    }

    pub(super) fn unreadable(url: &Url, error: &serde_json::Error) -> Self {
        let error = Cause::quoting(url, error);
        let cause = Cause::new("the node's reply is cut off or is not JSON-RPC: {}", &[&error]);
        Self::new(Remedy::AskAgain, cause)
    }

    /// For an error that JSON-RPC addressed to the call.
    pub(super) fn answering(self) -> Self {
        let words = self.cause.as_str().to_lowercase();
        let is_answer = match self.remedy {
            Remedy::AskSlower(_) | Remedy::Nothing => false,
            Remedy::AskAgain | Remedy::AskForLess(_) => !PASSING.iter().any(|w| words.contains(w)),
            _ => true,
        };
        Self { is_answer, ..self }
    }

    /// Whether the same node will never do better.
    pub fn is_final(&self) -> bool {
        matches!(self.remedy, Remedy::Pruned | Remedy::NoMethod | Remedy::Nothing)
    }

    /// `said` is the error's code, message and data, or else the whole body.
    pub(super) fn of(url: &Url, status: u16, said: &str, retry_after: Option<Duration>) -> Self {
        let words = said.to_lowercase();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let is_spent = status == 402 || has(SPENT) || has(MAYBE_SPENT) && !has(TOO_FAST);
        let remedy = match status {
            // A contract chooses its own words.
            _ if has(REVERTED) && status != 402 => Remedy::Reverted,
            _ if is_spent && !has(&["block range"]) => Remedy::Nothing,
            429 => Remedy::AskSlower(retry_after),
            _ if has(&["null round"]) => Remedy::Skipped,
            _ if has(PRUNED) || words.starts_with(PRUNED_HISTORY) => Remedy::Pruned,
            _ if words.starts_with(METHOD_NOT_FOUND) => Remedy::NoMethod,
            _ if has(BEHIND) => Remedy::AwaitBlock,
            _ if has(&["block range"]) && !has(&["rate"]) => {
                Remedy::AskForLess(suggested_width(&words))
            }
            _ if has(TOO_FAST) || words.starts_with("429 ") => Remedy::AskSlower(retry_after),
            _ if has(&["batch"]) => Remedy::AskForLess(None),
            _ if has(&["addresses"]) && !has(&["range", "results"]) => Remedy::FewerAddresses,
            _ if has(TOO_MUCH) => Remedy::AskForLess(suggested_width(&words)),
            408 | 413 | 504 => Remedy::AskForLess(None),
            300..=399 | 401 | 403 | 404 => Remedy::Nothing,
            _ => Remedy::AskAgain,
        };
        let start = match status {
            _ if is_spent && remedy == Remedy::Nothing => "the provider's quota is spent".into(),
            200 => "the node said".into(),
            _ => Cause::new("the node answered HTTP {}", &[&status]),
        };
        match Cause::quoting(url, said) {
            said if said.as_str().is_empty() => Self::new(remedy, start),
            said => Self::new(remedy, Cause::new("{}: {}", &[&start, &said])),
        }
    }
}

/// From `[0x10, 0x19]`, `the range 16-25` or `limited to a 10 range`. A wrong guess costs only time.
fn suggested_width(words: &str) -> Option<u64> {
    let words = words.split_once(' ')?.1.replace(',', "");
    let tokens = words.split(|c: char| !c.is_ascii_alphanumeric());
    let number = |token: &str| {
        token.strip_prefix("0x").map_or(token.parse(), |x| u64::from_str_radix(x, 16)).ok()
    };
    let numbers: Vec<u64> = tokens.filter_map(number).collect();
    let suggests = ["should work", "with the range", "with this block range"];
    match numbers[..] {
        [.., from, to] if suggests.iter().any(|phrase| words.contains(phrase)) => {
            to.checked_sub(from)?.checked_add(1)
        }
        [limit] if words.contains("range") && !words.contains("result") => Some(limit),
        _ => None,
    }
}

pub fn lacks(block: u64) -> Refusal {
    let cause = Cause::new("the node is behind: it does not have block {}", &[&block]);
    Refusal::new(Remedy::AwaitBlock, cause)
}

pub fn changed(block: u64) -> Refusal {
    Refusal::new(Remedy::StartOver, Cause::new("block {} changed while it was read", &[&block]))
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.cause.as_str())
    }
}

impl std::error::Error for Refusal {}

#[cfg(test)]
mod tests {
    use super::Remedy::*;
    use super::*;

    #[test]
    fn the_words_decide() {
        let url = Url::parse("http://127.0.0.1").unwrap();
        for (status, said, remedy) in [
            (200, "-32005 query returned more than 10000 results", AskForLess(None)),
            (200, "-32005 project ID request rate exceeded", AskSlower(None)),
            (200, "-32005 Too many logs requested. Max logs per response is 20", AskForLess(None)),
            (200, "-32000 exceed maximum block range: 5,000", AskForLess(Some(5000))),
            (400, "-32600 a 10 block range; this should work: [0x10, 0x19]", AskForLess(Some(10))),
            (200, "-32602 exceeds max results 9, retry with the range 7-9", AskForLess(Some(3))),
            (200, "-32602 block range extends beyond current head block", AwaitBlock),
            (200, "-32602 exceed max addresses or topics per search position", FewerAddresses),
            (413, "", AskForLess(None)),
            (402, "rate limit", Nothing),
            (429, "429 Monthly capacity limit exceeded.", Nothing),
            (200, "-32005 daily request count exceeded, request rate limited", Nothing),
            (429, "429 exceeded its compute units per second capacity", AskSlower(None)),
            (200, "-32005 quota of 5 per second is used", AskSlower(None)),
            (200, "4444 gone", Pruned),
            (200, "12 requested epoch was a null round (7)", Skipped),
            (200, "3 execution reverted: daily rate limit", Reverted),
            (401, "invalid key", Nothing),
            (502, "Bad Gateway", AskAgain),
        ] {
            assert_eq!(Refusal::of(&url, status, said, None).remedy, remedy, "{said}");
        }
    }
}
