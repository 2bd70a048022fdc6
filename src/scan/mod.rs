//! Fills the table `logs` from nodes. No block counts as read unless it was.
//!
//! `run` keeps one chain going, on whichever of its `stand_ins` works. Each `pass` finds its
//! `start`, undoing any reorg, and compares the contracts' `coverage` with the blocks that they
//! should have. `fill` reads the gaps, through `queue` and `read`, and commits them to the `store`.
//! After that come `upgrades`, `tokens` and the `senders` that history lacks.
//! All that is odd about a node is in `node`.

mod children;
mod contracts;
mod coverage;
mod fill;
mod memory;
mod node;
mod parallel;
mod pass;
mod queue;
mod read;
mod roster;
mod rows;
mod run;
mod scope;
mod senders;
mod stand_ins;
mod start;
mod status;
mod store;
mod tables;
mod tokens;
mod topics;
mod upgrades;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Error;

pub use contracts::Contracts;
pub use node::Url;
pub use roster::Roster;
pub use run::{forget_silent_nodes, scan};
pub use scope::Scope;
pub use status::{Status, statuses};
pub use tables::{create_tables, has_tables, is_source, views};
pub use topics::Topics;
pub use upgrades::{Doubt, sightings};

use crate::http::Authorities;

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

#[derive(Default)]
pub struct Progress {
    pub is_for_factories: bool,
    pub contracts: usize,
    /// The blocks being read are `first..end`, and those below `next` are stored.
    pub first: u64,
    pub next: u64,
    pub end: u64,
    /// Since the process started.
    pub logs: u64,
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
    Reading(&'a Progress),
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
    /// Stored logs have been deleted.
    Lost {
        first: u64,
    },
    FillingSenders {
        logs: u64,
    },
    NoTokens {
        cause: &'a str,
    },
    Doubt(&'a Doubt),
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
