//! The flags that say what is read. The database remembers them.

use std::collections::BTreeSet;

use alloy_primitives::B256;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::store::Store;
use super::{Kind, Mode, Options, Topics};
use crate::clickhouse::Client;
use crate::clickhouse::memory::{FLAGS, recall, remember};

/// What is read of all chains, as they share their tables and views.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    pub datasets: BTreeSet<Kind>,
    /// The names of the parameters that hold tokens.
    pub tokens_in: Vec<String>,
}

impl Default for Selection {
    fn default() -> Self {
        Self { datasets: [Kind::Logs].into(), tokens_in: Vec::new() }
    }
}

impl Selection {
    pub(super) fn key() -> String {
        format!("{FLAGS} of scan")
    }

    pub fn recall(client: &Client) -> Result<Self> {
        recall(client, &Self::key())
    }

    pub fn remember(&self, client: &Client) -> Result<()> {
        remember(client, &Self::key(), self)
    }

    pub fn reads(&self, kind: Kind) -> bool {
        self.datasets.contains(&kind)
    }
}

/// What is read of one chain. `None` is a flag that was not given.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    pub from_block: Option<u64>,
    /// For each position, the values that pass, in hex.
    pub topics: [Option<Vec<String>>; 4],
}

impl Scope {
    pub(super) fn recall(store: Store) -> Result<Self> {
        recall(store.client, &key(store))
    }

    pub(super) fn remember(&self, store: Store) -> Result<()> {
        remember(store.client, &key(store), self)
    }

    /// The options for one chain, and the scope to remember if it is new. A repair's flags hold
    /// only for that repair.
    pub(super) fn on_chain(
        &self,
        store: Store,
        options: &Options,
    ) -> Result<(Options, Option<Self>)> {
        let known = if options.resets { Self::default() } else { Self::recall(store)? };
        let topics = std::array::from_fn(|at| self.topics[at].clone().or(known.topics[at].clone()));
        let scope = Self { from_block: self.from_block.or(known.from_block), topics };
        let from_block = scope.from_block.unwrap_or(0);
        ensure!(
            options.to_block.is_none_or(|to| from_block <= to),
            "--to-block is below block {from_block}, which --from-block has named"
        );
        let mut topics = Topics::default();
        for (position, values) in scope.topics.iter().enumerate() {
            for value in values.iter().flatten() {
                topics.let_pass(position, value.parse::<B256>()?);
            }
        }
        let is_new = scope != known && options.mode != Mode::Repair;
        Ok((Options { from_block, topics, ..options.clone() }, is_new.then_some(scope)))
    }
}

fn key(store: Store) -> String {
    format!("{FLAGS} of chain {}", store.chain)
}
