//! The flags that say what is read of a chain. The database remembers them for each chain.

use alloy_primitives::B256;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::store::Store;
use super::{Mode, Options, Topics};
use crate::clickhouse::memory::{FLAGS, recall, remember};

/// `None` is a flag that was not given.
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

    /// The options for one chain. A repair's flags hold only for that repair.
    pub(super) fn settle(&self, store: Store, options: &Options) -> Result<Options> {
        let known = Self::recall(store)?;
        let topics = std::array::from_fn(|at| self.topics[at].clone().or(known.topics[at].clone()));
        let scope = Self { from_block: self.from_block.or(known.from_block), topics };
        let from_block = scope.from_block.unwrap_or(0);
        ensure!(
            options.to_block.is_none_or(|to| from_block <= to),
            "--to-block is below block {from_block}, which --from-block has named"
        );
        if scope != known && options.mode != Mode::Repair {
            remember(store.client, &key(store), &scope)?;
        }
        let mut topics = Topics::default();
        for (position, values) in scope.topics.iter().enumerate() {
            for value in values.iter().flatten() {
                topics.let_pass(position, value.parse::<B256>()?);
            }
        }
        Ok(Options { from_block, topics, ..options.clone() })
    }
}

fn key(store: Store) -> String {
    format!("{FLAGS} of chain {}", store.chain)
}
