//! Fills the table `logs` from a node.

mod chain;
mod children;
mod contracts;
mod coverage;
mod fill;
mod node;
mod queue;
mod read;
mod reorg;
mod rows;
mod sizing;
mod status;
mod store;
mod tables;
mod topics;

use std::collections::BTreeSet;
use std::sync::{Arc, RwLock};
use std::thread::sleep;
use std::time::{Duration, Instant};

use alloy_primitives::Address;
use anyhow::{Error, Result, anyhow};

pub use contracts::Contracts;
pub use node::Url;
pub use status::{Status, statuses};
pub use tables::{create_tables, has_tables, is_source, views};
pub use topics::Topics;

use crate::clickhouse::{self, Client};
use crate::http::Authorities;
use chain::Chain;
use node::{Node, Refusal, Remedy};
use store::Store;

/// The failures of a node that never told its chain are filed under this.
pub const UNKNOWN_CHAIN: u64 = 0;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const MAX_PAUSE: Duration = Duration::from_secs(10);

/// The unsettled blocks are read again every so many polls, and in at most that share of the time.
const POLLS_PER_REREAD: u32 = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Once,
    Follow,
    Repair,
}

pub struct Options {
    pub mode: Mode,
    pub from_block: u64,
    pub to_block: Option<u64>,
    pub confirmations: Option<u64>,
    pub topics: Topics,
    /// Factories are searched for children from here, whatever `from_block` is.
    pub factories_from_block: u64,
    /// Whether to read each log's transaction, for `tx_from` and `tx_to`.
    pub senders: bool,
    #[expect(dead_code)]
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
    /// Children that were created below this block are not found.
    LateFactory {
        address: Address,
        first: u64,
    },
    MayBeCut {
        address: Address,
        block: u64,
        logs: usize,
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

/// A node that still does not answer is soon recorded again, so an error here costs nothing.
pub fn forget_silent_nodes(client: &Client) {
    let _ = Store { client, chain: UNKNOWN_CHAIN }.clear_failure();
}

/// Scans one node's chain. `contracts` may be replaced meanwhile.
pub fn scan(
    client: &Client,
    url: &Url,
    contracts: &RwLock<Arc<Contracts>>,
    options: &Options,
    report: Report,
) -> Result<()> {
    let mut retries = Retries { options, report, host: &url.host, failing: None };
    let unknown = Store { client, chain: UNKNOWN_CHAIN };
    let (node, id) = loop {
        match Node::connect(url, options, report) {
            Ok(connected) => break connected,
            // A run with a mistyped URL should say so at once.
            Err(refusal) if options.mode != Mode::Follow && refusal.remedy == Remedy::AwaitNode => {
                return Err(retries.record(unknown, refusal.into()));
            }
            Err(refusal) => retries.wait(unknown, refusal.into())?,
        }
    };
    if retries.failing.take().is_some() {
        forget_silent_nodes(client);
    }
    report(Notice::Connected { chain: id });
    let store = Store { client, chain: id };
    if options.mode == Mode::Repair && store.checkpoint()?.is_none() {
        return Err(anyhow!("there is nothing to repair, as this chain has not been scanned"));
    }
    report_late_factories(store, &contracts.read().unwrap(), options.from_block, report)?;
    let (progress, memory) = Default::default();
    let mut chain = Chain { node, store, options, report, progress, memory };
    let mut follower = Follower {
        contracts: contracts.read().unwrap().clone(),
        head: None,
        reread_at: Instant::now(),
    };
    loop {
        let (commits, wanted) = (chain.progress.commits, contracts.read().unwrap().clone());
        let outcome = follower.step(&mut chain, wanted);
        if outcome.is_ok() || chain.progress.commits > commits {
            retries.failing = None;
        }
        let has_arrived =
            || options.to_block.is_some_and(|to| chain.progress.checkpoint >= Some(to));
        match outcome {
            Ok(()) if options.mode != Mode::Follow || has_arrived() => return Ok(()),
            Ok(()) => sleep(options.poll_interval),
            Err(error) => {
                // An outage looks like a request that is too large, and teaches wrong sizes.
                chain.memory.sizing = Default::default();
                chain.memory.is_known_healthy = false;
                retries.wait(store, error)?;
            }
        }
    }
}

fn report_late_factories(
    store: Store,
    contracts: &Contracts,
    from: u64,
    report: Report,
) -> Result<()> {
    if from == 0 || contracts.factories.is_empty() {
        return Ok(());
    }
    let coverage = store.coverage(Some(&Topics::default().key()))?;
    for address in BTreeSet::from_iter(contracts.factories.iter().map(|factory| factory.address)) {
        if let Some(gap) = coverage.gaps(address, 0..from, &(0..0)).last() {
            report(Notice::LateFactory { address, first: gap.blocks.end });
        }
    }
    Ok(())
}

/// Decides whether there is anything to do.
struct Follower {
    contracts: Arc<Contracts>,
    /// The head that the last pass went by, if it succeeded.
    head: Option<node::Header>,
    reread_at: Instant,
}

impl Follower {
    fn step(&mut self, chain: &mut Chain, contracts: Arc<Contracts>) -> Result<()> {
        if !Arc::ptr_eq(&self.contracts, &contracts) {
            (self.contracts, self.head, chain.memory.children_found) = (contracts, None, None);
        }
        let (options, started, last_head) = (chain.options, Instant::now(), self.head.take());
        let reread = options.mode == Mode::Follow && started >= self.reread_at;
        if let Some(last) = last_head
            && !reread
            && chain.node.head(last.number)?.hash == last.hash
        {
            self.head = last_head;
            return Ok(());
        }
        self.head = Some(chain.pass(&self.contracts, reread)?);
        if reread {
            // The pass may have been a long read of history.
            let took = started.elapsed().min(MAX_PAUSE).max(options.poll_interval);
            self.reread_at = Instant::now() + took * POLLS_PER_REREAD;
        }
        (chain.report)(Notice::CaughtUp(&chain.progress));
        Ok(())
    }
}

struct Retries<'a> {
    options: &'a Options,
    report: Report<'a>,
    host: &'a str,
    /// Since when nothing has been achieved, and the last pause.
    failing: Option<(Instant, Duration)>,
}

impl Retries<'_> {
    /// Pauses, or else returns the error because it is time to give up.
    fn wait(&mut self, store: Store, error: Error) -> Result<()> {
        let remedy = error.downcast_ref::<Refusal>().map(|refusal| refusal.remedy);
        let stays = remedy == Some(Remedy::Nothing)
            || error.downcast_ref::<clickhouse::Error>().is_some_and(|error| !error.may_pass);
        let (since, pause) = match self.failing {
            None => (Instant::now(), FIRST_PAUSE),
            Some((since, pause)) => (since, (pause * 2).min(MAX_PAUSE)),
        };
        let is_late =
            self.options.mode != Mode::Follow && since.elapsed() >= self.options.retry_for;
        if stays || is_late {
            return Err(self.record(store, error));
        }
        // A reorg under a pass is no failure, unless it keeps happening.
        let is_routine = remedy == Some(Remedy::StartOver) && pause < MAX_PAUSE;
        let error = if is_routine { error } else { self.record(store, error) };
        (self.report)(Notice::Retrying { pause, error: &error });
        self.failing = Some((since, pause));
        sleep(pause);
        Ok(())
    }

    fn record(&self, store: Store, error: Error) -> Error {
        // It may be ClickHouse that is down, and the caller reports the error in any case.
        let _ = store.write_failure(&format!("{}: {error:#}", self.host));
        error
    }
}
