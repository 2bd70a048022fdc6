//! Fills the tables `logs`, `transactions` and `traces` from nodes. No block counts as read unless
//! it was.
//!
//! | Module | Does |
//! |---|---|
//! | `chain` | heads, reorgs, canonical blocks and fallback nodes |
//! | `pass` | compares the coverage with the blocks that the contracts should have |
//! | `datasets` | what is wanted, how it is fetched and checked, and its rows |
//! | `fill` | the queue, the order of commits, and coverage |
//! | `after` | children, upgrades and tokens, which run on what was committed |
//! | `node` | all that is odd about a node |
//! | `store`, `tables` | the SQL |

mod after;
mod chain;
mod contracts;
mod datasets;
mod fill;
mod first_sync;
mod memory;
mod node;
mod parallel;
mod pass;
mod scope;
mod status;
mod store;
mod tables;
mod topics;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Error;

pub use after::upgrades::seen_upgrades;
pub use chain::{Roster, forget_silent_nodes, scan};
pub use contracts::Contracts;
pub use datasets::Kind;
pub use first_sync::FirstSync;
pub use node::Url;
pub use scope::{Scope, Selection};
pub use status::{Lack, Status, status_rows, statuses};
pub use store::Loss;
pub use tables::{create_tables, has_tables, is_source, views};
pub use topics::Topics;

use crate::http::Authorities;
use crate::resolve::MissingAbi;

/// The failures of a node that never told its chain are filed under this.
pub const UNKNOWN_CHAIN: u64 = 0;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Once,
    Follow,
    Repair,
}

#[derive(Clone)]
pub struct Options {
    pub mode: Mode,
    pub selection: Selection,
    /// Whether the remembered flags are forgotten.
    pub resets: bool,
    pub first_sync: Arc<FirstSync>,
    /// As given. With what is remembered, it becomes each chain's `from_block` and `topics`.
    pub scope: Scope,
    pub from_block: u64,
    pub topics: Topics,
    pub to_block: Option<u64>,
    pub confirmations: Option<u64>,
    /// Factories are searched for children from here, whatever `from_block` is.
    pub factories_from_block: u64,
    /// Whether to read each log's transaction, for `tx_from` and `tx_to`. A `sync` may change it.
    pub senders: Arc<AtomicBool>,
    pub authorities: Authorities,
    /// How many requests are in flight on each chain.
    pub requests: usize,
    /// How many chains share this process's memory.
    pub chains: usize,
    pub timeout: Duration,
    pub poll_interval: Duration,
    /// For how long a run that does not follow goes on failing before it gives up.
    pub retry_for: Duration,
}

impl Options {
    fn coverage_key(&self, kind: Kind) -> String {
        if kind == Kind::Logs { self.topics.key() } else { kind.name().into() }
    }
}

/// What some blocks are read for. A count is of contracts.
#[derive(Clone, Copy)]
pub enum Subject {
    Factories(usize),
    Upgrades(usize),
    Logs(usize),
    Senders,
    WholeBlocks { requests: u64 },
}

#[derive(Default)]
pub struct Progress {
    /// The blocks being read are `first..end`, and those below `next` are stored.
    pub first: u64,
    pub next: u64,
    pub end: u64,
    /// Since the process started.
    pub rows: BTreeMap<Kind, u64>,
    commits: u64,
    /// As of the last whole pass.
    pub head: u64,
    pub checkpoint: Option<u64>,
}

pub enum Notice<'a> {
    Connected {
        chain: u64,
    },
    NoFinality {
        assumed: u64,
    },
    Reading(Subject, &'a Progress),
    Committed(&'a Progress),
    CaughtUp(&'a Progress),
    /// Of several nodes, this one is asked from now on.
    Using {
        host: &'a str,
    },
    /// Other nodes of the chain go on.
    Failed {
        error: &'a Error,
    },
    /// Stored rows have been deleted.
    Lost(Loss),
    /// The folder lists contracts only on these other chains.
    NoContracts {
        chains: &'a [u64],
    },
    NoTokens {
        cause: &'a str,
    },
    MissingAbi {
        chain: u64,
        missing: MissingAbi,
    },
    Reorg {
        first: u64,
        last: u64,
    },
    RateLimited {
        pause: Duration,
        cause: &'a str,
    },
    Retrying {
        pause: Duration,
        error: &'a Error,
    },
}

pub type Report<'a> = &'a (dyn Fn(Notice) + Sync);
