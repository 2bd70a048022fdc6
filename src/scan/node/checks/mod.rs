//! Catches the lists of logs that are wrong without an error.
//!
//! | File | The node |
//! |---|---|
//! | `history` | has old headers, but answers `[]` for their logs |
//! | `tip` | has new headers, but takes their logs from another that is behind |
//! | `cut` | ends every list at a count of its own |
//! | `copies` | lists a log twice |
//!
//! The first two rest on one fact: a header with a bloom promises a log of some contract.
//! Each check asks only where the replies so far leave a doubt, so a healthy scan pays little.

mod copies;
mod cut;
mod history;
mod tip;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

pub(super) use tip::DOUBTFUL_BLOCKS;
pub use tip::Tip;

use super::{Cause, Filter, Header, Log, Node, Refusal, Remedy};

/// What a node has shown of itself.
#[derive(Default)]
pub(super) struct Evidence {
    /// It had logs from this block on, at that time.
    has_logs_from: Mutex<Option<(u64, Instant)>>,
    has_logs_until: AtomicU64,
    needs_address: AtomicBool,
    longest_list: AtomicUsize,
    /// The lengths of the last list that proved cut, that proved whole, and that none would outdo.
    cut_at: AtomicUsize,
    whole_at: AtomicUsize,
    unbeaten_at: AtomicUsize,
}

impl Evidence {
    pub fn saw_length(&self, length: usize) {
        self.longest_list.fetch_max(length, Relaxed);
    }
}

impl Node<'_> {
    /// The logs of all contracts in a block that promises some. The list is empty if the node does
    /// not show them, and `None` if there is no way to tell.
    fn promised_logs(&self, header: &Header) -> Result<Option<Vec<Log>>, Refusal> {
        let block = Filter::open(header.number..header.number + 1);
        let mut is_denied = false;
        if !self.evidence.needs_address.load(Relaxed) {
            match self.logs_alone(&block) {
                Ok(logs) if !logs.is_empty() => return Ok(Some(logs)),
                Ok(_) => is_denied = true,
                Err(refusal) => match refusal.remedy {
                    Remedy::Pruned | Remedy::AwaitBlock => return Ok(Some(Vec::new())),
                    Remedy::AskSlower(_) | Remedy::AwaitNode => return Err(refusal),
                    _ => {}
                },
            }
        }
        let logs = match self.receipts(header.number) {
            Ok(Some(receipts)) if !receipts.is_empty() => {
                Vec::from_iter(receipts.into_iter().flat_map(|receipt| receipt.logs))
            }
            Ok(_) => return Ok(Some(Vec::new())),
            Err(refusal) if is_denied || refusal.remedy == Remedy::Pruned => {
                return Ok(Some(Vec::new()));
            }
            Err(refusal) if refusal.is_answer || refusal.is_final() => return Ok(None),
            Err(refusal) => return Err(refusal),
        };
        let Some(witness) = logs.first() else { return Ok(None) };
        if self.logs_alone(&Filter { addresses: vec![witness.address], ..block })?.is_empty() {
            return Ok(Some(Vec::new()));
        }
        // An empty list may as well have come from a node that lagged just then.
        self.evidence.needs_address.fetch_or(!is_denied, Relaxed);
        Ok(Some(logs))
    }
}

fn lacks_logs(block: u64) -> Refusal {
    let cause =
        Cause::new("the node is behind or pruned: it leaves out logs of block {}", &[&block]);
    Refusal::new(Remedy::AwaitContent, cause)
}
