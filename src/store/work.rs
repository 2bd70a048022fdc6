//! Where a stored table may differ from its view, and why.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Spans that are closer are compared together, so that a reorg is undone in one step.
const NEAR_BLOCKS: u64 = 1000;

/// Blocks of one chain, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub chain: u64,
    pub first: u64,
    pub last: u64,
}

impl Span {
    pub(super) fn from(chain: u64, first: u64) -> Self {
        Self { chain, first, last: u64::MAX }
    }

    /// The least part of this span that holds all that it shares with the others.
    pub(super) fn shared_with(self, others: &[Self]) -> Option<Self> {
        let meets =
            |o: &&Self| o.chain == self.chain && o.first <= self.last && self.first <= o.last;
        let first = others.iter().filter(meets).map(|other| other.first).min()?.max(self.first);
        let last = others.iter().filter(meets).map(|other| other.last).max()?.min(self.last);
        Some(Self { first, last, ..self })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reason {
    NewTable,
    /// The flags, the program or the definition of a raw table.
    Definition,
    /// Someone else added rows to the stored table, or took some away.
    Tampering,
    /// The source has no parts that we can see.
    NoParts,
    RawRows,
    Registry,
    /// An earlier run did not finish.
    Unfinished,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Work {
    pub is_everywhere: bool,
    /// In order, and apart.
    pub spans: Vec<Span>,
    /// Groups of contracts, whose rows may differ in any block.
    pub groups: BTreeSet<u32>,
    pub reasons: BTreeSet<Reason>,
}

impl Work {
    pub fn is_empty(&self) -> bool {
        !self.is_everywhere && self.spans.is_empty() && self.groups.is_empty()
    }

    pub fn add_everything(&mut self, reason: Reason) {
        self.is_everywhere = true;
        self.reasons.insert(reason);
    }

    pub fn add_spans(&mut self, spans: impl IntoIterator<Item = Span>) {
        for span in spans {
            self.spans.push(span);
            self.reasons.insert(Reason::RawRows);
        }
        self.spans.sort();
        self.spans.dedup_by(|later, earlier| {
            let is_near = later.chain == earlier.chain
                && later.first <= earlier.last.saturating_add(NEAR_BLOCKS);
            if is_near {
                earlier.last = earlier.last.max(later.last);
            }
            is_near
        });
    }

    /// The blocks of a span in which any contract's rows may differ.
    pub fn within(&self, span: Span) -> Option<Span> {
        if self.is_everywhere { Some(span) } else { span.shared_with(&self.spans) }
    }
}
