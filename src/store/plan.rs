//! Cuts the pending blocks into slices that one query can take, and those into steps.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;

use super::Stored;
use super::partitions::{Partition, partition_of};
use super::pending::Span;
use super::rows::{Counted, Selection};
use super::state::State;

const ROWS_IN_SLICE: u64 = 1_000_000;
const SPANS_IN_SLICE: usize = 100;

/// Deleting rewrites whole parts, and merges begin once rows are moved in. So slices share a step.
const SLICES_IN_STEP: usize = 8;

/// So few blocks make one slice, without a count of their rows.
const FEW_BLOCKS: u64 = 300;

pub(super) struct Slice {
    /// Of one chain, and in order.
    pub spans: Vec<Span>,
    /// The highest block that is known to have raw rows, or to have had them.
    pub last_block: Option<u64>,
}

/// Slices of one partition, which readers see change at once.
pub(super) struct Step {
    pub slices: Vec<Slice>,
    /// It has blocks past all that are stored.
    pub is_new: bool,
}

impl Step {
    pub fn span(&self) -> Span {
        let spans = self.slices.iter().flat_map(|slice| &slice.spans);
        Selection::of(&Vec::from_iter(spans.copied())).extent()
    }
}

impl Stored {
    /// New blocks go upwards, so that readers see no gap, and then the others, the newest first.
    /// Blocks of partitions in which neither table has a row are pending no more.
    pub(super) fn plan(&self, state: &mut State) -> Result<Vec<Step>> {
        let mut steps: Vec<Step> = Vec::new();
        let pending = state.pending.spans();
        for spans in pending.chunk_by(|a, b| a.chain == b.chain) {
            let blocks =
                spans.iter().fold(0, |sum: u64, span| sum.saturating_add(span.last - span.first));
            let slices = if blocks < FEW_BLOCKS && spans.len() <= SPANS_IN_SLICE {
                uncounted(spans)
            } else {
                let counted = self.rows.count_raw(&self.client, Some(&Selection::of(spans)))?;
                let rows = self.rows_in_slice(ROWS_IN_SLICE, &counted);
                sliced(spans, &windows(&counted, &state.partitions, rows), &counted)
            };
            let reached = state.reached.get(&spans[0].chain).copied();
            for slice in slices {
                let is_new = slice.last_block > reached;
                let takes_more = |step: &&mut Step| {
                    partition_of(step.span()) == partition_of(slice.spans[0])
                        && step.slices.len() < SLICES_IN_STEP
                        && step.is_new == is_new
                };
                match steps.last_mut().filter(takes_more) {
                    Some(step) => step.slices.push(slice),
                    None => steps.push(Step { slices: vec![slice], is_new }),
                }
            }
        }
        let planned = steps.iter().flat_map(|step| &step.slices).flat_map(|slice| &slice.spans);
        state.pending.keep_within(&super::pending::joined(planned.copied(), 0));
        let (mut steps, mut older): (Vec<_>, Vec<_>) =
            steps.into_iter().partition(|step| step.is_new);
        older.sort_by_key(|step| Reverse(step.span().last));
        steps.append(&mut older);
        Ok(steps)
    }

    /// Where no index finds a block, each slice reads the whole table, so there are few.
    pub(super) fn rows_in_slice(&self, usual: u64, counted: &[Counted]) -> u64 {
        let raw = &self.rows.pipeline.raw.description;
        let is_indexed = raw.engine.key.iter().take(2).any(|key| *key == raw.names["block_number"]);
        let all: u64 = counted.iter().map(|range| range.rows).sum();
        if raw.engine.is_local && !is_indexed { usual.max(all / 8) } else { usual }
    }
}

/// A slice for each partition that the spans touch.
fn uncounted(spans: &[Span]) -> Vec<Slice> {
    let ends = spans.iter().flat_map(|&span| [span, Span { first: span.last, ..span }]);
    let partitions = Vec::from_iter(BTreeSet::from_iter(ends.map(partition_of)));
    let mut slices = sliced(spans, &partitions, &[]);
    for slice in &mut slices {
        slice.last_block = slice.spans.last().map(|span| span.last);
    }
    slices
}

/// The partitions that have raw or stored rows, cut wherever another `most` raw rows have passed.
fn windows(counted: &[Counted], stored: &[Partition], most: u64) -> Vec<Span> {
    let raw = counted.iter().map(|range| partition_of(range.span));
    let partitions = BTreeSet::from_iter(raw.chain(stored.iter().map(Partition::span)));
    partitions.into_iter().flat_map(|partition| cut(partition, counted, most)).collect()
}

/// Pieces of a span that leave no block out, and each have about `most` raw rows.
pub(super) fn cut(mut rest: Span, counted: &[Counted], most: u64) -> Vec<Span> {
    let (mut pieces, mut rows) = (Vec::new(), 0);
    for range in within(counted, rest) {
        if rows >= most {
            pieces.push(Span { last: range.span.first - 1, ..rest });
            (rest.first, rows) = (range.span.first, 0);
        }
        rows += range.rows;
    }
    pieces.push(rest);
    pieces
}

fn sliced(spans: &[Span], windows: &[Span], counted: &[Counted]) -> Vec<Slice> {
    let mut slices = Vec::new();
    for window in windows {
        let shared = Vec::from_iter(spans.iter().filter_map(|span| span.shared_with(*window)));
        for spans in shared.chunks(SPANS_IN_SLICE) {
            let ranges = within(counted, Selection::of(spans).extent());
            slices.push(Slice {
                spans: spans.into(),
                last_block: ranges.last().map(|range| range.span.last),
            });
        }
    }
    slices
}

/// The ranges that start in a span.
fn within(counted: &[Counted], span: Span) -> &[Counted] {
    let start = |range: &Counted| (range.span.chain, range.span.first);
    let from = counted.partition_point(|range| start(range) < (span.chain, span.first));
    let to = counted.partition_point(|range| start(range) <= (span.chain, span.last));
    &counted[from..to]
}
