//! Why a node did not answer, told by its words: the codes mean different things everywhere.

use std::fmt;
use std::time::Duration;

/// What may help.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remedy {
    /// With the count of blocks that the node suggests, if any.
    AskForLess(Option<u64>),
    FewerAddresses,
    /// With the time that the node asks for, if any.
    AskSlower(Option<Duration>),
    AwaitBlock,
    /// The cause is unknown. If it stays, the request may be too large.
    AskAgain,
    AwaitNode,
    /// The chain changed while it was read.
    StartOver,
    Nothing,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub remedy: Remedy,
    pub cause: String,
}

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

impl Refusal {
    pub fn new(remedy: Remedy, cause: impl Into<String>) -> Self {
        Self { remedy, cause: cause.into() }
    }

    /// `said` is the error's code, message and data, or else the whole body.
    pub(super) fn of(status: u16, said: &str, retry_after: Option<Duration>) -> Self {
        let words = said.to_lowercase();
        let has = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let remedy = match status {
            402 => Remedy::Nothing,
            429 => Remedy::AskSlower(retry_after),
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
            _ if words.starts_with(METHOD_NOT_FOUND) => Remedy::Nothing,
            _ => Remedy::AskAgain,
        };
        let cause = match status {
            200 => format!("the node said: {said}"),
            402 => format!("the provider's quota is spent (HTTP 402): {said}"),
            _ => format!("the node answered HTTP {status}: {said}"),
        };
        Self::new(remedy, cause.trim_end_matches([':', ' ']))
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

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.cause)
    }
}

impl std::error::Error for Refusal {}

#[cfg(test)]
mod tests {
    use super::Remedy::*;
    use super::*;

    #[test]
    fn the_words_decide() {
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
            (401, "invalid key", Nothing),
            (502, "Bad Gateway", AskAgain),
        ] {
            assert_eq!(Refusal::of(status, said, None).remedy, remedy, "{said}");
        }
    }
}
