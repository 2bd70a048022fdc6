//! Where a stored table may differ from its view, and why.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// More spans than this are joined with their neighbours, so that the list stays small.
const MOST_SPANS: usize = 500;

/// Blocks of one chain, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub chain: u64,
    pub first: u64,
    pub last: u64,
}

impl Span {
    pub(super) fn whole(chain: u64) -> Self {
        Self { chain, first: 0, last: u64::MAX }
    }

    pub(super) fn shared_with(self, other: Self) -> Option<Self> {
        let (first, last) = (self.first.max(other.first), self.last.min(other.last));
        (self.chain == other.chain && first <= last).then_some(Self { first, last, ..self })
    }

    /// What is left of it before and after `other`.
    fn without(self, other: Self) -> Vec<Self> {
        let Some(shared) = self.shared_with(other) else { return vec![self] };
        let before = (self.first < shared.first).then(|| Self { last: shared.first - 1, ..self });
        let after = (shared.last < self.last).then(|| Self { first: shared.last + 1, ..self });
        before.into_iter().chain(after).collect()
    }
}

/// The spans in order, with those joined that have no more than `gap` blocks between them.
pub(super) fn joined(spans: impl IntoIterator<Item = Span>, gap: u64) -> Vec<Span> {
    let mut spans = Vec::from_iter(spans);
    spans.sort();
    spans.dedup_by(|later, earlier| {
        let is_near =
            later.chain == earlier.chain && later.first <= earlier.last.saturating_add(gap + 1);
        if is_near {
            earlier.last = earlier.last.max(later.last);
        }
        is_near
    });
    spans
}

/// The same blocks, and as few others as make the list short.
pub(super) fn shortened(spans: impl IntoIterator<Item = Span>) -> Vec<Span> {
    let (mut spans, mut gap) = (joined(spans, 0), 1);
    while spans.len() > MOST_SPANS && gap < u64::from(u32::MAX) {
        gap *= 4;
        spans = joined(spans, gap);
    }
    spans
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reason {
    NewTable,
    /// The flags, the program or the definition of a raw table.
    Definition,
    /// Someone else has written to the stored table, or a run did that was then killed.
    Tampering,
    /// The source has no parts that we can see.
    NoParts,
    RawRows,
    /// Only the rows of the contracts that have changed may differ.
    Registry,
    /// An audit or `--verify` found a difference.
    Audit,
}

impl Reason {
    /// Whether a row may be wrong although it was decoded from the right inputs.
    pub(super) fn doubts_values(self) -> bool {
        matches!(self, Self::Tampering | Self::Audit)
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Pending(Vec<Task>);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Task {
    span: Span,
    reason: Reason,
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, spans: impl IntoIterator<Item = Span>, reason: Reason) {
        let earlier = self.0.extract_if(.., |task| task.reason == reason).map(|task| task.span);
        let all = shortened(earlier.chain(spans));
        self.0.extend(all.into_iter().map(|span| Task { span, reason }));
        self.0.sort_by_key(|task| (task.reason, task.span));
    }

    pub fn remove(&mut self, done: Span) {
        let rest = |task: &Task| {
            let reason = task.reason;
            task.span.without(done).into_iter().map(move |span| Task { span, reason })
        };
        self.0 = self.0.iter().flat_map(rest).collect();
    }

    /// Forgets all blocks but these.
    pub fn keep_within(&mut self, spans: &[Span]) {
        let shared = |task: Task| {
            let shared = spans.iter().filter_map(move |span| span.shared_with(task.span));
            shared.map(move |span| Task { span, ..task })
        };
        self.0 = self.0.iter().copied().flat_map(shared).collect();
    }

    /// In order, and apart.
    pub fn spans(&self) -> Vec<Span> {
        joined(self.0.iter().map(|task| task.span), 0)
    }

    pub fn reasons(&self) -> BTreeSet<Reason> {
        self.0.iter().map(|task| task.reason).collect()
    }

    pub fn reasons_in(&self, spans: &[Span]) -> BTreeSet<Reason> {
        let meets = |task: &&Task| spans.iter().any(|span| span.shared_with(task.span).is_some());
        self.0.iter().filter(meets).map(|task| task.reason).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_pending_block_is_lost() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut pending, mut expected) = (Pending::default(), BTreeSet::new());
        for _ in 0..300 {
            let (chain, first) = (random.u64(..2), random.u64(..200));
            let span = Span { chain, first, last: first + random.u64(..20) };
            let blocks = (span.first..=span.last).map(|block| (chain, block));
            if random.bool() {
                pending.add([span], [Reason::RawRows, Reason::Audit][random.usize(..2)]);
                expected.extend(blocks);
            } else {
                pending.remove(span);
                expected = &expected - &blocks.collect();
            }
            let blocks_of = |span: Span| (span.first..=span.last).map(move |at| (span.chain, at));
            assert_eq!(
                BTreeSet::from_iter(pending.spans().into_iter().flat_map(blocks_of)),
                expected
            );
        }
    }
}
