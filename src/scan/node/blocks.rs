//! Headers: the head, the finalized block, and heights at which a chain made no block.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::json;

use super::http::{Answer, Call};
use super::{Header, MAX_REPLY_BYTES, Node, Refusal, Remedy, lacks};

/// The longest run of heights without a block is two to this power.
const MAX_SKIPPED_BITS: u32 = 11;

/// A node that says it has no `finalized` block may be syncing, so it is asked again.
const ASK_FINALITY_EVERY: Duration = Duration::from_secs(5);

/// After so many passes in a row, a call that fails without an answer counts as unknown too.
const FINALITY_FAILURES: u32 = 3;

#[derive(Default)]
pub(super) struct Heights {
    head: AtomicU64,
    finality: Mutex<FinalityTag>,
}

#[derive(Default)]
struct FinalityTag {
    has_worked: bool,
    failures: u32,
    denied_at: Option<Instant>,
}

pub enum Finality {
    At(u64),
    Unknown,
}

impl Node<'_> {
    /// The newest block. A node whose newest is below `expected` gets a moment to catch up.
    pub fn head(&self, expected: u64) -> Result<Header, Refusal> {
        let mut newest = None;
        let caught_up = self.persist(|| {
            let head = *newest.insert(self.as_head(self.ask(header_call("latest")))?);
            if head.number < expected && !self.has_fallback {
                Err(lacks(expected))
            } else {
                Ok(head)
            }
        });
        caught_up.or_else(|refusal| newest.ok_or(refusal))
    }

    /// One short attempt, to compare nodes by.
    pub fn head_at_once(&self) -> Result<Header, Refusal> {
        let mut replies = self.hasty_http.post(&[header_call("latest")], MAX_REPLY_BYTES)?;
        self.as_head(replies.answers.remove(0))
    }

    fn as_head(&self, answer: Answer<Header>) -> Result<Header, Refusal> {
        let head = answer?
            .ok_or_else(|| Refusal::new(Remedy::AskAgain, "the node has no latest block"))?;
        self.heights.head.fetch_max(head.number, Relaxed);
        Ok(head)
    }

    pub(super) fn highest_seen(&self) -> u64 {
        self.heights.head.load(Relaxed)
    }

    pub fn finality(&self) -> Result<Finality, Refusal> {
        let tag = &mut *self.heights.finality.lock().unwrap();
        if tag.denied_at.is_some_and(|at| at.elapsed() < ASK_FINALITY_EVERY) {
            return Ok(Finality::Unknown);
        }
        let none = || Refusal::new(Remedy::AskAgain, "the node has no finalized block").answering();
        let ask = || self.ask::<Header>(header_call("finalized"))?.ok_or_else(none);
        // "Unknown block" is how some nodes deny the tag, and no reason to wait.
        let briefly = |refusal: Refusal| match refusal.remedy {
            Remedy::AwaitBlock => Refusal { remedy: Remedy::AskAgain, ..refusal },
            _ => refusal,
        };
        match if tag.denied_at.is_some() { ask() } else { self.persist(|| ask().map_err(briefly)) }
        {
            Ok(header) => {
                *tag = FinalityTag { has_worked: true, ..Default::default() };
                Ok(Finality::At(header.number))
            }
            Err(refusal) => {
                tag.failures += 1;
                let is_denied =
                    refusal.is_answer || refusal.is_final() || tag.failures >= FINALITY_FAILURES;
                if tag.has_worked || !(is_denied || tag.denied_at.is_some()) {
                    return Err(refusal);
                }
                tag.denied_at = Some(Instant::now());
                Ok(Finality::Unknown)
            }
        }
    }

    /// The block at this height, or the next one if the chain made none there. Either way its hash
    /// vouches for everything up to the height.
    pub fn header(&self, number: u64) -> Result<Header, Refusal> {
        self.persist(|| self.at_or_above(number, self.ask(numbered_call(number))))
    }

    /// Leaves out the heights that have no block.
    pub fn headers(&self, numbers: &[u64]) -> Result<BTreeMap<u64, Header>, Refusal> {
        let (mut found, mut skipped) = (BTreeMap::new(), 0..0);
        for (&number, answer) in numbers.iter().zip(self.ask_headers(numbers)?) {
            match answer {
                Ok(Some(header)) if header.number == number => drop(found.insert(number, header)),
                _ if skipped.contains(&number) => {}
                _ => match self.header(number)? {
                    header if header.number == number => drop(found.insert(number, header)),
                    next => skipped = number..next.number,
                },
            }
        }
        Ok(found)
    }

    pub(super) fn ask_headers(&self, numbers: &[u64]) -> Result<Vec<Answer<Header>>, Refusal> {
        self.ask_all(&Vec::from_iter(numbers.iter().copied().map(numbered_call)))
    }

    /// A height that was skipped looks like one that the node lacks. The next block's parent tells.
    pub(super) fn at_or_above(
        &self,
        number: u64,
        answer: Answer<Header>,
    ) -> Result<Header, Refusal> {
        let refusal = match answer {
            Ok(Some(header)) if header.number == number => return Ok(header),
            Err(refusal) if !refusal.is_answer || refusal.is_final() => return Err(refusal),
            Err(refusal) if refusal.remedy != Remedy::Skipped => refusal,
            _ => lacks(number),
        };
        let above = (0..=MAX_SKIPPED_BITS).map(|bits| number + (1 << bits));
        let mut above = Vec::from_iter(above.map(|height| height.min(self.highest_seen())));
        above.dedup();
        let mut next = None;
        for heights in above.chunks(4).filter(|heights| heights[0] > number) {
            let headers = self.ask_headers(heights)?.into_iter().flatten().flatten();
            next = headers.filter(|header| header.number > number).min_by_key(|h| h.number);
            if next.is_some() {
                break;
            }
        }
        while let Some(block) = next {
            // Not every chain has a block 0.
            if (number, block.number) == (0, 1) {
                return Ok(block);
            }
            let call = ("eth_getBlockByHash", json!([block.parent_hash.to_string(), false]));
            next = self.ask::<Header>(call).ok().flatten().filter(|p| p.number < block.number);
            if next.is_some_and(|parent| parent.number < number) {
                return Ok(block);
            }
            // The block exists, so the node that was asked first is behind.
            next = next.filter(|parent| parent.number > number);
        }
        Err(refusal)
    }
}

fn header_call(block: &str) -> Call {
    ("eth_getBlockByNumber", json!([block, false]))
}

pub(super) fn whole_block_call(number: u64) -> Call {
    ("eth_getBlockByNumber", json!([format!("{number:#x}"), true]))
}

pub(super) fn numbered_call(number: u64) -> Call {
    header_call(&format!("{number:#x}"))
}
