//! Compares the table with the view, value by value, with no hint from parts or digests.
//!
//! `--verify` does that all at once, and leaves what it finds for the next writer. A follower does
//! it a slice at a time, and mends what it finds in its next step. Neither needs the lease.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::pending::{Span, joined};
use super::plan::cut;
use super::rows::Selection;
use super::{BLOCKS_IN_RANGE, Key, Stored};

/// A new block may wait for one slice of the audit.
const ROWS_IN_AUDIT: u64 = 50_000;
const ROWS_IN_VERIFY: u64 = 1_000_000;

/// The audit rests this many times as long as it has worked.
const REST_FACTOR: u32 = 19;
const SHORTEST_REST: Duration = Duration::from_secs(2);

/// A scan that ends within this time is spared the audit.
const FIRST_REST: Duration = Duration::from_secs(10);

#[derive(Default, Serialize, Deserialize)]
pub struct Findings {
    pub spans: Vec<Span>,
    pub projections: Vec<String>,
}

impl Findings {
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty() && self.projections.is_empty()
    }
}

/// A follower's way round the table.
pub(super) struct Round {
    /// The slices that are left, the next one last.
    left: Vec<Span>,
    next_at: Instant,
    /// The blocks that differed, until a step takes them. They may only have been new.
    pub found: Vec<Span>,
}

impl Default for Round {
    fn default() -> Self {
        Self { left: Vec::new(), next_at: Instant::now() + FIRST_REST, found: Vec::new() }
    }
}

impl Stored {
    /// Decodes everything, and returns what differs. It changes nothing.
    pub fn verify(&self) -> Result<Findings> {
        ensure!(
            self.layout.exists && !self.layout.is_rebuilt,
            "{} is missing, or lacks the columns of its view; run sync",
            self.name
        );
        let mut spans = Vec::new();
        for slice in self.all_slices(ROWS_IN_VERIFY)? {
            spans.extend(self.wrong_blocks(slice)?);
        }
        Ok(Findings {
            spans: joined(spans, BLOCKS_IN_RANGE),
            projections: self.wrong_projections()?,
        })
    }

    /// Leaves what `verify` found for the next run to mend.
    pub fn remember_verified(&self, findings: &Findings) -> Result<()> {
        self.remember(Key::Findings, findings)?;
        self.remember(Key::Audited, &())
    }

    /// Compares the next slice, if it is time to.
    pub fn audit(&mut self) -> Result<()> {
        let started = Instant::now();
        if started < self.audit.next_at {
            return Ok(());
        }
        if self.audit.left.is_empty() {
            // A round that an earlier follower began goes on where that one left it.
            let next: Option<Span> = self.recall(Key::NextAudit)?;
            self.audit.left = self.all_slices(ROWS_IN_AUDIT)?;
            let is_left = |slice: &Span| {
                next.is_none_or(|next| (slice.chain, slice.first) <= (next.chain, next.last))
            };
            self.audit.left.retain(is_left);
        }
        if let Some(slice) = self.audit.left.pop() {
            let wrong = self.wrong_blocks(slice)?;
            self.audit.found.extend(wrong);
        }
        if self.audit.found.is_empty() {
            self.remember(Key::NextAudit, &self.audit.left.last())?;
        }
        if self.audit.left.is_empty() {
            self.remember(Key::Audited, &())?;
        }
        self.audit.next_at = Instant::now() + SHORTEST_REST.max(started.elapsed() * REST_FACTOR);
        Ok(())
    }

    /// After a failure, which may have been a restart of the server, the last write is in doubt.
    pub fn audit_last_write(&mut self) -> Result<()> {
        if !self.layout.exists || self.layout.is_rebuilt {
            return Ok(());
        }
        for span in self.state()?.written_last {
            let wrong = self.wrong_blocks(span)?;
            self.audit.found.extend(wrong);
        }
        Ok(())
    }

    /// All blocks of each chain that either table has, in order.
    fn all_slices(&self, rows: u64) -> Result<Vec<Span>> {
        let counted = self.rows.count_raw(&self.client, None)?;
        let mut chains = BTreeSet::from_iter(counted.iter().map(|range| range.span.chain));
        chains.extend(self.partitions()?.iter().map(|partition| partition.span().chain));
        let rows = self.rows_in_slice(rows, &counted);
        Ok(chains.into_iter().flat_map(|chain| cut(Span::whole(chain), &counted, rows)).collect())
    }

    fn wrong_blocks(&self, slice: Span) -> Result<Vec<Span>> {
        let (among, columns) = (Selection::of(&[slice]), self.layout.value_columns());
        let blocks = self.rows.wrong_blocks(&self.client, &self.table, &among, &columns)?;
        Ok(joined(blocks.into_iter().map(|block| Span { first: block, last: block, ..slice }), 0))
    }
}
