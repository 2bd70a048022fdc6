//! What a run would do to a stored table, for `--dry-run`.

use std::collections::BTreeSet;

use alloy_primitives::Address;
use anyhow::Result;

use super::pending::Reason;
use super::rows::{Counted, Selection};
use super::{Findings, Key, Pace, Stored};

/// A statement stays well under ClickHouse's 256 KiB.
const ADDRESSES_IN_QUERY: usize = 2000;

pub struct Estimate {
    /// At most this many would be decoded.
    pub raw_rows: u64,
    pub reasons: BTreeSet<Reason>,
}

impl Stored {
    /// What a run would do, after it had changed the registry's rows for these contracts.
    pub fn estimate(&mut self, contracts: &[Address]) -> Result<Estimate> {
        let sum = |counted: Vec<Counted>| counted.iter().map(|range| range.rows).sum::<u64>();
        let mut state = self.state()?;
        if !self.layout.exists || state.raw_parts.is_empty() && self.has_parts() {
            let raw_rows = sum(self.rows.count_raw(&self.client, None)?);
            let reason = if self.layout.exists { Reason::Definition } else { Reason::NewTable };
            let is_needed = raw_rows > 0 || !self.layout.exists;
            return Ok(Estimate {
                raw_rows,
                reasons: is_needed.then_some(reason).into_iter().collect(),
            });
        }
        state.pending.add(self.recall::<Findings>(Key::Findings)?.spans, Reason::Audit);
        self.look(&mut state, Pace { is_thorough: true, follows: false })?;
        if self.has_parts() {
            let changed = format!("SELECT contract FROM ({})", self.changed_contracts()?);
            self.add_blocks_of(&changed, &mut state)?;
        }
        let mut estimate = Estimate { raw_rows: 0, reasons: BTreeSet::new() };
        for slice in self.plan(&mut state)?.iter().flat_map(|step| &step.slices) {
            let reasons = state.pending.reasons_in(&slice.spans);
            if let Some(differing) = self.differences(Selection::of(&slice.spans), &reasons)? {
                let raw_rows = sum(self.rows.count_raw(&self.client, Some(&differing.rows))?);
                if raw_rows > 0 || differing.stored_rows != Some(0) {
                    estimate.raw_rows += raw_rows;
                    estimate.reasons.extend(reasons);
                }
            }
        }
        for some in contracts.chunks(ADDRESSES_IN_QUERY) {
            let list =
                Vec::from_iter(some.iter().map(|address| format!("'{address:x}'"))).join(", ");
            let contracts = format!("SELECT unhex(arrayJoin([{list}])) AS contract");
            estimate.raw_rows += sum(self.rows.count_raw_of(&self.client, &contracts)?);
            estimate.reasons.insert(Reason::Registry);
        }
        Ok(estimate)
    }
}
