//! A stored table: the rows of a decoded view, in a plain `MergeTree` that a run brings in step.
//!
//! A run has two stages, and only the second decides what is written.
//!
//! 1. `changes` finds where the table *may* differ, from the raw tables' parts, the checkpoints and
//!    digests of the registry. That work is remembered before it starts, so a kill loses none.
//! 2. `step` compares the digest in each stored row there with that of the view's inputs, and
//!    decodes again what differs. The digests are in the rows, so they can never be out of step
//!    with them, and comparing too much costs only time.
//!
//! The statements are in `sql/store.sql`.

mod changes;
mod lease;
mod parts;
mod replace;
mod step;
mod survey;
mod work;

use anyhow::{Context, Result};
use minijinja::context;
use serde::Deserialize;

pub use lease::Lease;
pub use replace::{check_name, tables_of_release_2};
pub use step::Written;
pub use survey::{Estimate, has_reached};
pub use work::{Reason, Span};

use crate::clickhouse::{Client, memory};
use crate::sql::{Script, Target, Views};
use crate::udf::VERSION;
use changes::State;

/// It is in the definition of each stored table, and so cannot change.
const BLOCKS_IN_PARTITION: u64 = 1_000_000;
const ROWS_IN_STEP: u64 = 500_000;

/// A change to a contract has the rows of its whole group compared. The hash of its address,
/// under this mask, is its group.
const GROUP_MASK: u32 = 0xfff;

/// Blocks or contracts that differ are named in a URL up to this count.
const MOST_LISTED: usize = 4000;

pub struct Stored {
    pub name: String,
    /// `name`, or while that has other columns than the view, the table that will replace it.
    table: String,
    client: Client,
    script: Script,
    facts: Facts,
    is_replicated: bool,
}

#[derive(Deserialize)]
struct Facts {
    is_rebuilt: bool,
    /// Of `table`, with the right columns.
    exists: bool,
    has_parts: bool,
    has_snapshots: bool,
    has_checkpoints: bool,
    /// Factories name their children in the table's own source, and nowhere else.
    has_own_children: bool,
}

/// How far a run has come.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub steps_done: usize,
    pub steps: usize,
    /// The last step that wrote anything.
    pub reached: Option<Span>,
    pub written: Written,
}

impl Stored {
    /// `kind` is `logs`, `transactions` or `traces`. It changes nothing yet. The views of these options must exist.
    pub fn open(
        client: &Client,
        target: &Target,
        kind: &str,
        name: &str,
        options: &Views,
    ) -> Result<Self> {
        let next = replace::next_name(name);
        let values = context! {
            options, kind, name, next, version => VERSION, group_mask => GROUP_MASK,
            blocks_in_partition => BLOCKS_IN_PARTITION, rows_in_step => ROWS_IN_STEP,
            most_listed => MOST_LISTED,
        };
        let script = target.render("store.sql", values, &mut drop)?;
        let facts: Facts = serde_json::from_str(script.query("facts"))?;
        let table = if facts.is_rebuilt { next } else { name.into() };
        let mut client = client.with_parameter("table", &table);
        if facts.has_snapshots {
            client = client.with_setting("enable_shared_storage_snapshot_in_query", 1);
        }
        let (name, is_replicated) = (name.into(), target.is_replicated);
        Ok(Self { name, table, client, script, facts, is_replicated })
    }

    /// Creates the table if need be, and brings it in step with the view.
    pub fn keep(&mut self, lease: &Lease, report: &mut dyn FnMut(Progress)) -> Result<Progress> {
        if !self.facts.exists {
            let client = self.client.with_setting("allow_suspicious_low_cardinality_types", 1);
            let created = client.execute(self.script.query("create"));
            created.with_context(|| format!("cannot create {}", self.name))?;
        }
        let progress = self.catch_up(lease, true, report)?;
        self.facts.exists = true;
        self.take_name(lease)?;
        Ok(progress)
    }

    /// Whether changes are found without a pass over all raw rows.
    pub fn has_parts(&self) -> bool {
        self.facts.has_parts
    }

    /// Whether a follower has anything to do. It needs no lease.
    pub fn is_behind(&self) -> Result<bool> {
        let before = self.state()?;
        let now = self.look(&before, false)?;
        Ok(!now.work.is_empty() || now.checkpoints != before.reached)
    }

    pub fn catch_up(
        &self,
        lease: &Lease,
        thorough: bool,
        report: &mut dyn FnMut(Progress),
    ) -> Result<Progress> {
        let before = self.state()?;
        let mut state = self.look(&before, thorough)?;
        let (mut progress, has_work) = (Progress::default(), !state.work.is_empty());
        if has_work {
            let rows = state.rows.take();
            self.save(&state, lease)?;
            state.rows = rows;
            let steps = self.steps(&state.work)?;
            progress.steps = steps.len();
            for step in steps {
                report(progress);
                let Span { first, last, .. } = step.span;
                let written = self.take_step(step, &state, lease).with_context(|| {
                    format!("cannot store blocks {first} to {last} in {}", self.name)
                })?;
                progress.steps_done += 1;
                progress.written.added += written.added;
                progress.written.removed += written.removed;
                if written.added + written.removed > 0 {
                    progress.reached = Some(step.span).max(progress.reached);
                }
            }
            // The steps may have read a registry that has been changed back since.
            if self.registry_version()? == state.registry_version {
                state.work = Default::default();
            }
        }
        let Written { added, removed } = progress.written;
        state.rows = state.rows.map(|rows| (rows + added).saturating_sub(removed));
        state.reached = state.checkpoints.clone();
        if has_work || state != before {
            self.save(&state, lease)?;
        }
        Ok(progress)
    }

    fn state(&self) -> Result<State> {
        memory::recall(&self.client, &memory_key(&self.name))
    }

    fn save(&self, state: &State, lease: &Lease) -> Result<()> {
        lease.check()?;
        memory::remember(&self.client, &memory_key(&self.name), state)
    }

    fn count(&self) -> Result<u64> {
        Ok(self.client.value("SELECT count() AS value FROM {table:Identifier}")?)
    }
}

fn memory_key(name: &str) -> String {
    format!("stored {name}")
}
