//! Brings some blocks of one partition in step with the view, as one change for readers.

use std::collections::BTreeSet;

use anyhow::Result;

use super::pending::{Reason, Span, joined};
use super::plan::{Slice, Step};
use super::rows::{Depth, Differences, Selection, Totals};
use super::staging::Staging;
use super::state::{Run, State};
use super::{BLOCKS_IN_RANGE, Pace, Progress, Stored};

/// A larger slice is read a second time only if parts have come or gone since the first.
const ROWS_ALWAYS_CHECKED: u64 = 200_000;

#[derive(Clone, Copy, Default)]
pub struct Written {
    pub added: u64,
    pub removed: u64,
}

/// Rows that were decoded again, to take the place of the table's.
struct Rewrite {
    rows: Selection,
    new: Totals,
    old_rows: u64,
    reasons: BTreeSet<Reason>,
}

impl Stored {
    pub(super) fn take_step(
        &mut self,
        step: &Step,
        run: &mut Run,
        pace: Pace,
        progress: &mut Progress,
        report: &mut dyn FnMut(&Progress),
    ) -> Result<()> {
        let (mut staging, mut rewrites) = (Staging::new(run.lease, &self.table), Vec::new());
        let sources_before = (run.state.raw_parts.clone(), run.state.registry.clone());
        for slice in &step.slices {
            report(progress);
            rewrites.extend(self.stage(slice, &mut staging, &mut run.state, pace)?);
            progress.slices_done += 1;
        }
        let written = Written {
            added: rewrites.iter().map(|rewrite| rewrite.new.rows).sum(),
            removed: rewrites.iter().map(|rewrite| rewrite.old_rows).sum(),
        };
        let state = &mut run.state;
        if written.added + written.removed > 0 {
            let old = rewrites.iter().filter(|rewrite| rewrite.old_rows > 0);
            let old = old.map(|rewrite| self.rows.stored_condition(&rewrite.rows));
            let old = old.collect::<Result<Vec<_>>>()?;
            // What others have written by now would pass for ours afterwards.
            let look = || self.look_at_partitions(state);
            staging.publish(step.span(), &old, look)?;
            self.look_after_write(state, step.span(), written)?;
            state.written_last = rewrites.iter().map(|rewrite| rewrite.rows.extent()).collect();
            progress.add(step, &rewrites, written);
        }
        if let Some(last) = step.slices.iter().filter_map(|slice| slice.last_block).max()
            && self.rows.pipeline.raw.description.checkpoints().is_none()
        {
            let reached = state.reached.entry(step.span().chain).or_default();
            *reached = last.max(*reached);
        }

        // The step may have read a part that came meanwhile. If that part is still there, this look
        // remembers it, so that it cannot go unnoticed. If it is gone, the view no longer has what
        // was written.
        if self.has_parts() {
            self.look(state, pace)?;
            self.look_at_contracts(state, pace)?;
        }
        let has_same_sources = sources_before == (state.raw_parts.clone(), state.registry.clone());
        for Rewrite { rows, new, .. } in rewrites.iter().filter(|_| self.has_parts()) {
            let is_checked = new.rows <= ROWS_ALWAYS_CHECKED || !has_same_sources;
            if is_checked && self.rows.view_totals(&self.client, rows)? != *new {
                state.pending.add(rows.spans.iter().copied(), Reason::RawRows);
            }
        }
        run.save(self)
    }

    /// Decodes what differs in a slice into the staging table. The slice is then pending no more.
    fn stage(
        &mut self,
        slice: &Slice,
        staging: &mut Staging,
        state: &mut State,
        pace: Pace,
    ) -> Result<Option<Rewrite>> {
        let reasons = state.pending.reasons_in(&slice.spans);
        slice.spans.iter().for_each(|span| state.pending.remove(*span));
        let mut among = Selection::of(&slice.spans);
        if reasons == [Reason::Registry].into() {
            among.contracts = Some(self.pending_contracts(state));
        }
        let Some(Differences { rows, stored_rows }) = self.differences(among, &reasons)? else {
            return Ok(None);
        };
        let old_rows = match stored_rows {
            Some(count) => count,
            None => self.rows.stored_totals(&self.client, &self.table, &rows)?.rows,
        };
        let new = staging.insert(&self.rows, &self.layout, &rows)?;
        if rows.contracts.is_some() {
            // A block that changed meanwhile would show some contracts' rows from each version.
            self.look(state, pace)?;
            if state.pending.reasons_in(&rows.spans).contains(&Reason::RawRows) {
                staging.delete(&self.rows.stored_condition(&rows)?)?;
                return self.stage(slice, staging, state, pace);
            }
        }
        Ok(Some(Rewrite { rows, new, old_rows, reasons }))
    }

    /// Blocks of which the table has no row need no comparison.
    pub(super) fn differences(
        &self,
        among: Selection,
        reasons: &BTreeSet<Reason>,
    ) -> Result<Option<Differences>> {
        if among.contracts.is_none() && !self.rows.has_stored(&self.client, &self.table, &among)? {
            return Ok(Some(Differences { rows: among, stored_rows: Some(0) }));
        }
        let columns = self.layout.value_columns();
        let doubts_values = reasons.iter().any(|reason| reason.doubts_values());
        let depth = if doubts_values { Depth::Values(&columns) } else { Depth::Inputs };
        self.rows.differences(&self.client, &self.table, &among, depth)
    }
}

impl Progress {
    fn add(&mut self, step: &Step, rewrites: &[Rewrite], written: Written) {
        self.written.added += written.added;
        self.written.removed += written.removed;
        let last_raw = step.slices.iter().filter_map(|slice| slice.last_block).max();
        let last = last_raw.or(rewrites.last().map(|rewrite| rewrite.rows.extent().last));
        self.reached = self.reached.max(last.map(|last| Span { last, ..step.span() }));
        let found = rewrites.iter().filter(|rewrite| {
            rewrite.reasons.contains(&Reason::Audit)
                && rewrite.reasons.iter().all(|reason| reason.doubts_values())
                && rewrite.new.rows + rewrite.old_rows > 0
        });
        let spans = found.flat_map(|rewrite| rewrite.rows.spans.iter().copied());
        self.mended.extend(joined(spans, BLOCKS_IN_RANGE));
    }
}
