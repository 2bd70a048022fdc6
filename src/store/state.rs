//! What runs remember of a stored table, in `_evm_memory`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::contracts::Registry;
use super::partitions::Partition;
use super::pending::{Pending, Span};
use super::plan::Step;
use super::raw_parts::Part;
use super::{Lease, Pace, Stored};
use crate::clickhouse::{Client, memory};
use crate::typed::quote::literal;

/// What the last look saw. The table is in step with that, except in `pending`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    /// A hash of our SQL, the raw tables' definitions, and which table is the stored one.
    pub definition: u64,
    pub raw_parts: Vec<Part>,
    pub chains: BTreeSet<u64>,
    pub checkpoints: BTreeMap<u64, u64>,
    pub registry: Registry,
    /// Those of the stored table.
    pub partitions: Vec<Partition>,
    pub pending: Pending,
    /// For each chain, its checkpoint or else the highest block that a step has brought in step.
    pub reached: BTreeMap<u64, u64>,
    pub written_last: Vec<Span>,
}

/// What the last run that succeeded came to. The view `decode_status` reads it.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Health {
    reached: BTreeMap<u64, u64>,
    /// For each chain, the slices that the run left for the next.
    gaps: BTreeMap<u64, usize>,
}

/// What is remembered of each stored table, each under a key of its own.
#[derive(Clone, Copy)]
pub enum Key {
    State,
    Health,
    /// The message of the last run that failed.
    Failure,
    /// What an audit or `--verify` found, until it is mended.
    Findings,
    /// The blocks that the audit compares next.
    NextAudit,
    /// It is written whenever the whole table has been compared.
    Audited,
}

impl Key {
    pub fn of(self, table: &str) -> String {
        let word = match self {
            Self::State => "stored",
            Self::Health => "health",
            Self::Failure => "failure",
            Self::Findings => "findings",
            Self::NextAudit => "next audit",
            Self::Audited => "audited",
        };
        format!("{word} {table}")
    }
}

/// The state while a writer changes it.
pub(super) struct Run<'a> {
    pub lease: &'a Lease,
    pub state: State,
    saved: State,
    has_saved: bool,
}

impl<'a> Run<'a> {
    pub fn start(stored: &Stored, lease: &'a Lease) -> Result<Self> {
        let state = stored.state()?;
        Ok(Self { lease, saved: state.clone(), state, has_saved: false })
    }

    pub fn save(&mut self, stored: &mut Stored) -> Result<()> {
        if self.state != self.saved {
            self.lease.check()?;
            stored.save_checksums(&self.state)?;
            stored.remember(Key::State, &self.state)?;
            (self.saved, self.has_saved) = (self.state.clone(), true);
        }
        Ok(())
    }

    pub fn save_health(&self, stored: &Stored, left: &[Step], pace: Pace) -> Result<()> {
        if !self.has_saved && !pace.is_thorough {
            return Ok(());
        }
        let mut health = Health { reached: self.state.reached.clone(), gaps: BTreeMap::new() };
        for step in left {
            *health.gaps.entry(step.span().chain).or_default() += step.slices.len();
        }
        stored.remember(Key::Health, &health)
    }
}

impl Stored {
    pub(super) fn state(&self) -> Result<State> {
        self.recall(Key::State)
    }

    pub(super) fn recall<T: DeserializeOwned + Default>(&self, key: Key) -> Result<T> {
        memory::recall(&self.client, &key.of(&self.name))
    }

    pub(super) fn remember(&self, key: Key, value: &impl Serialize) -> Result<()> {
        memory::remember(&self.client, &key.of(&self.name), value)
    }
}

/// For `decode_status`. The server may well be unable to take it, and the caller tells the user.
pub fn note_failure(client: &Client, table: &str, error: &anyhow::Error) {
    let client = client.for_another_thread();
    let _ = memory::remember(&client, &Key::Failure.of(table), &format!("{error:#}"));
}

/// The checkpoint of a chain up to which a table was last brought in step.
pub fn has_reached(client: &Client, name: &str, chain: u64) -> Result<Option<u64>> {
    let state: State = memory::recall(client, &Key::State.of(name))?;
    let exists: bool = client.value(&format!(
        "SELECT toBool(count()) AS value FROM system.tables
        WHERE database = currentDatabase() AND name = {}",
        literal(name)
    ))?;
    Ok(state.reached.get(&chain).copied().filter(|_| exists))
}
