//! A stored table: the rows of a decoded view, in a plain `MergeTree` that a run brings in step.
//!
//! A run looks, plans, and takes steps.
//!
//! 1. `look` finds the blocks in which the table may differ. Parts say where to look, and checksums
//!    decide: blocks are unchanged only if the very same parts hold them, or parts with the same
//!    rows (`raw_parts`, `checksums`). `contracts` does the same for the registry, and `partitions`
//!    for what others do to the table.
//! 2. `plan` cuts those blocks into slices that one query can take.
//! 3. `step` compares each slice with the view, decodes what differs into a staging table, and swaps
//!    that in. Comparing too much costs only time.
//!
//! `audit` compares the table with the view without any of these hints, so that whatever they
//! missed does not last. `lease` makes one process the writer.

mod audit;
mod checksums;
mod contracts;
mod estimate;
mod lease;
mod look;
mod partitions;
mod pending;
mod plan;
mod projections;
mod raw_parts;
mod replace;
mod replicas;
mod rows;
mod staging;
mod state;
mod step;
mod table;

use anyhow::{Context, Result};

pub use audit::Findings;
pub use estimate::Estimate;
pub use lease::Lease;
pub use pending::{Reason, Span};
pub use replace::{check_name, tables_of_release_2};
pub use replicas::catch_up_replica;
pub use state::{Key, has_reached, note_failure};
pub use step::Written;
pub use table::check_lost_columns;

use crate::clickhouse::Client;
use crate::sql::{Declared, Pipeline, Target};
use checksums::BackgroundReader;
use raw_parts::{Reach, Watched};
use rows::Rows;
use table::Layout;

/// The tables in which runs remember what they have seen.
pub const TABLES: [Declared; 2] = [checksums::CHECKSUMS, contracts::DIGESTS];

/// It is in the definition of each stored table, and so cannot change.
const BLOCKS_IN_PARTITION: u64 = 1_000_000;

/// Rows are counted and summed in ranges of this many blocks.
const BLOCKS_IN_RANGE: u64 = 100;

pub struct Stored {
    pub name: String,
    /// `name`, or while that has other columns than the view, the table that will replace it.
    table: String,
    client: Client,
    rows: Rows,
    layout: Layout,
    /// The tables whose parts tell of changes. It is empty if some source has none that we can see.
    watched: Vec<Watched>,
    sees_parts: bool,
    background: BackgroundReader,
    audit: audit::Round,
    /// The lease under which this replica last caught up with the raw tables of the others.
    last_lease: Option<u64>,
}

/// How much a run looks at, and what it waits for.
#[derive(Clone, Copy)]
pub struct Pace {
    /// It also does what is too slow for each new block.
    pub is_thorough: bool,
    /// Another run follows at once, so this one leaves long work for later and new blocks go first.
    pub follows: bool,
}

/// How far a run has come.
#[derive(Clone, Default)]
pub struct Progress {
    pub slices_done: usize,
    pub slices: usize,
    /// The highest blocks in which anything was written.
    pub reached: Option<Span>,
    pub written: Written,
    /// Where only an audit or `--verify` had found that the table was wrong.
    pub mended: Vec<Span>,
    pub mended_projections: Vec<String>,
}

impl Stored {
    /// It changes nothing yet. The pipeline's registry must exist.
    pub fn open(client: &Client, target: &Target, pipeline: Pipeline, name: &str) -> Result<Self> {
        let rows = Rows::new(pipeline, &target.macros)?;
        let layout = Layout::read(client, target, &rows, name)?;
        let watched = if target.sees_parts { Watched::all(client, &rows)? } else { Vec::new() };
        Ok(Self {
            name: name.into(),
            table: if layout.is_rebuilt { replace::next_name(name) } else { name.into() },
            client: client.clone(),
            rows,
            layout,
            watched,
            sees_parts: target.sees_parts,
            background: BackgroundReader::default(),
            audit: audit::Round::default(),
            last_lease: None,
        })
    }

    /// Goes on with what a follower had under way before it opened the table anew.
    pub fn take_over(&mut self, earlier: Self) {
        (self.background, self.audit) = (earlier.background, earlier.audit);
    }

    /// Creates the table if need be, and brings it in step with the view.
    pub fn keep(
        &mut self,
        lease: &Lease,
        follows: bool,
        report: &mut dyn FnMut(&Progress),
    ) -> Result<Progress> {
        // A table must be whole before it takes the place of another.
        let pace = Pace { is_thorough: true, follows: follows && !self.layout.is_rebuilt };
        self.create_or_upgrade().with_context(|| format!("cannot create {}", self.name))?;
        self.check_set_up()?;
        let progress = self.catch_up(lease, pace, report)?;
        self.take_name(lease)?;
        Ok(progress)
    }

    /// Whether a new block is stored without a pass over all raw rows.
    pub fn has_short_steps(&self) -> bool {
        self.has_parts() && self.watched.iter().all(|table| table.reach != Reach::Anything)
    }

    fn has_parts(&self) -> bool {
        !self.watched.is_empty()
    }

    pub fn catch_up(
        &mut self,
        lease: &Lease,
        pace: Pace,
        report: &mut dyn FnMut(&Progress),
    ) -> Result<Progress> {
        self.catch_up_sources(lease)?;
        let mut run = state::Run::start(self, lease)?;
        let mut progress = Progress::default();
        let findings: Findings = self.recall(Key::Findings)?;
        let found = self.audit.found.drain(..).chain(findings.spans.iter().copied());
        run.state.pending.add(found, Reason::Audit);
        self.clear_deleted_rows(&run.state)?;
        self.rebuild_projections(&findings.projections)?;
        progress.mended_projections.clone_from(&findings.projections);
        self.look(&mut run.state, pace)?;
        self.look_at_contracts(&mut run.state, pace)?;

        let checkpoints = run.state.checkpoints.clone();
        let steps = self.plan(&mut run.state)?;
        progress.slices = steps.iter().map(|step| step.slices.len()).sum();
        let mut left = steps.as_slice();
        while let [step, rest @ ..] = left {
            let Span { first, last, .. } = step.span();
            self.take_step(step, &mut run, pace, &mut progress, report).with_context(|| {
                format!("cannot store blocks {first} to {last} in {}", self.name)
            })?;
            left = rest;
            // Where each new block puts all others in doubt, the oldest would never get their turn.
            if pace.follows && !step.is_new && self.has_short_steps() {
                break;
            }
        }
        run.state.reached.extend(checkpoints);
        run.save(self)?;
        if !findings.is_empty() {
            self.remember(Key::Findings, &Findings::default())?;
        }
        run.save_health(self, left, pace)?;
        if pace.is_thorough {
            self.forget_old_checksums(&run.state)?;
        }
        if !pace.follows {
            self.wait_until_replaced_parts_are_gone()?;
        }
        Ok(progress)
    }
}
