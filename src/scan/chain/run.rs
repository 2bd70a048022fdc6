//! Keeps one chain's scan going: when to make a pass, and when to give up.

use std::sync::{Arc, RwLock};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, ensure};
use backon::{BlockingRetryable, ExponentialBuilder};

use super::fallback::Nodes;
use super::{Chain, Occasion, Roster};
use crate::clickhouse::{self, Client};
use crate::scan::contracts::Contracts;
use crate::scan::node::{Header, Node, Refusal, Remedy};
use crate::scan::store::Store;
use crate::scan::{Mode, Notice, Options, Report, UNKNOWN_CHAIN};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const MAX_PAUSE: Duration = Duration::from_secs(10);

/// Blocks that are not final are read again every so many polls, and in at most that share of the time.
const POLLS_PER_REREAD: u32 = 5;

/// A node that still does not answer is soon recorded again, so an error here costs nothing.
pub fn forget_silent_nodes(client: &Client) {
    let _ = Store { client, chain: UNKNOWN_CHAIN }.clear_failure();
}

/// Scans the chain of the roster's URL at `place`, unless another URL's scan does.
/// `contracts` may be replaced meanwhile.
pub fn scan(
    client: &Client,
    roster: &Roster,
    place: usize,
    contracts: &RwLock<Arc<Contracts>>,
    options: &Options,
    report: Report,
) -> Result<()> {
    let Some(id) = connect(client, roster, place, options, report)? else { return Ok(()) };
    if !roster.claim(place, id) {
        return Ok(());
    }
    report(Notice::Connected { chain: id });
    let (store, (progress, memory)) = (Store { client, chain: id }, Default::default());
    let (options, unremembered) =
        &options.scope.on_chain(store, options).inspect_err(|_| roster.end(id))?;
    let unremembered = unremembered.clone();
    let follower = Follower {
        chain: Chain { store, options, report, progress, memory, unremembered },
        contracts: contracts.read().unwrap().clone(),
        head: None,
        reread_at: Instant::now(),
    };
    let outcome = follower.run(Nodes::new(roster, id, options, report), contracts);
    roster.end(id);
    outcome
}

/// The node's chain, or `None` if it stays silent and the chain that it had has other nodes.
fn connect(
    client: &Client,
    roster: &Roster,
    place: usize,
    options: &Options,
    report: Report,
) -> Result<Option<u64>> {
    let (url, unknown) = (&roster.urls[place], Store { client, chain: UNKNOWN_CHAIN });
    let retries = Retries { options, report, since: Instant::now() };
    let mut was_recorded = false;
    retries.until_done(|retries| {
        let greeting = Node::greet(url, options, report);
        roster.note(place, greeting.as_ref().ok().copied());
        let refusal = match greeting {
            Ok(greeting) => {
                // This only helps a later run.
                let _ = Store { client, chain: greeting.chain }.write_node(url.hash());
                was_recorded.then(|| forget_silent_nodes(client));
                return Ok(Some(greeting.chain));
            }
            // A run with a mistyped URL should say so at once.
            Err(refusal) if options.mode != Mode::Follow && refusal.remedy == Remedy::AwaitNode => {
                Refusal { remedy: Remedy::Nothing, ..refusal }
            }
            Err(refusal) => refusal,
        };
        let error = Error::from(refusal);
        let has_others = |chain: &u64| !roster.members(*chain, options.timeout).is_empty();
        match unknown.chain_of(url.hash()).ok().flatten().filter(has_others) {
            Some(chain)
                if options.mode != Mode::Follow || stays(&error) || roster.has_ended(chain) =>
            {
                report(Notice::Failed { error: &error });
                return Ok(None);
            }
            Some(_) => {}
            None => {
                retries.record(unknown, &url.host, &error);
                was_recorded = true;
            }
        }
        Err(error)
    })
}

struct Follower<'a> {
    chain: Chain<'a>,
    contracts: Arc<Contracts>,
    /// The head that the last pass went by, if it succeeded.
    head: Option<Header>,
    reread_at: Instant,
}

impl Follower<'_> {
    fn run(mut self, mut nodes: Nodes, contracts: &RwLock<Arc<Contracts>>) -> Result<()> {
        let Chain { store, options, report, .. } = self.chain;
        ensure!(
            options.mode != Mode::Repair || store.checkpoint()?.is_some(),
            "there is nothing to repair, as this chain has not been scanned"
        );
        self.tell_if_chain_has_no_contract();
        loop {
            let commits = self.chain.progress.commits;
            let retries = Retries { options, report, since: Instant::now() };
            // A step that fails after it has achieved something starts the patience anew.
            let is_whole = retries.until_done(|retries| {
                self.take(contracts.read().unwrap().clone());
                let Err(error) = nodes.attempt(|node, is_trusted| self.step(node, is_trusted))
                else {
                    return Ok(true);
                };
                if self.chain.progress.commits > commits && !stays(&error) {
                    report(Notice::Retrying { pause: FIRST_PAUSE, error: &error });
                    return Ok(false);
                }
                retries.record(store, nodes.host(), &error);
                Err(error)
            })?;
            let progress = &self.chain.progress;
            let is_done = match options.mode {
                Mode::Follow => options.to_block.is_some_and(|to| progress.checkpoint >= Some(to)),
                _ => progress.commits == commits || !nodes.wake_the_foremost(),
            };
            match (is_whole, is_done) {
                (true, true) => return Ok(()),
                (true, false) if options.mode == Mode::Follow => sleep(options.poll_interval),
                _ => sleep(FIRST_PAUSE),
            }
        }
    }

    fn take(&mut self, contracts: Arc<Contracts>) {
        if !Arc::ptr_eq(&self.contracts, &contracts) {
            let memory = &mut self.chain.memory;
            (memory.stored, memory.family) = Default::default();
            (self.contracts, self.head) = (contracts, None);
            self.tell_if_chain_has_no_contract();
        }
    }

    fn tell_if_chain_has_no_contract(&self) {
        if self.contracts.on_chain(self.chain.store.chain).listed.is_empty() {
            (self.chain.report)(Notice::NoContracts { chains: &self.contracts.chains() });
        }
    }

    fn step(&mut self, node: &Node, is_trusted: bool) -> Result<()> {
        let outcome = self.pass_if_due(node, is_trusted);
        self.chain.memory.is_known_healthy &= outcome.is_ok();
        self.chain.await_sync().and(outcome)
    }

    fn pass_if_due(&mut self, node: &Node, is_trusted: bool) -> Result<()> {
        let (options, started, last_head) = (self.chain.options, Instant::now(), self.head.take());
        let rereads = options.mode == Mode::Follow && started >= self.reread_at;
        let head = node.head(last_head.map_or(0, |last| last.number))?;
        if !rereads && last_head.is_some_and(|last| last.hash == head.hash) {
            self.head = last_head;
            return Ok(());
        }
        let occasion = Occasion { head, rereads, is_trusted };
        let contracts = self.contracts.on_chain(self.chain.store.chain);
        self.head = Some(self.chain.pass(node, contracts, occasion)?);
        if rereads {
            // The pass may have been a long read of history.
            let took = started.elapsed().min(MAX_PAUSE).max(options.poll_interval);
            self.reread_at = Instant::now() + took * POLLS_PER_REREAD;
        }
        (self.chain.report)(Notice::CaughtUp(&self.chain.progress));
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Retries<'a> {
    options: &'a Options,
    report: Report<'a>,
    /// Since when nothing has been achieved.
    since: Instant,
}

impl Retries<'_> {
    fn until_done<T>(&self, mut attempt: impl FnMut(&Self) -> Result<T>) -> Result<T> {
        let pauses =
            ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_delay(MAX_PAUSE);
        (|| attempt(self))
            .retry(pauses.without_max_times())
            .when(|error| !self.gives_up(error))
            .notify(|error, pause| (self.report)(Notice::Retrying { pause, error }))
            .call()
    }

    fn gives_up(&self, error: &Error) -> bool {
        let is_late = self.since.elapsed() >= self.options.retry_for;
        stays(error)
            || self.options.first_sync.has_failed()
            || is_late && self.options.mode != Mode::Follow
    }

    /// A reorg under a pass, or a node that lags for a moment, is no failure unless it goes on.
    fn record(&self, store: Store, host: &str, error: &Error) {
        let remedy = error.downcast_ref::<Refusal>().map(|refusal| refusal.remedy);
        let is_routine = matches!(remedy, Some(Remedy::StartOver | Remedy::AwaitContent));
        let counts = !is_routine || self.since.elapsed() >= MAX_PAUSE || self.gives_up(error);
        if counts && self.options.first_sync.await_success().is_ok() {
            // It may be ClickHouse that is down, and the caller reports the error in any case.
            let _ = store.write_failure(&format!("{host}: {error:#}"));
        }
    }
}

fn stays(error: &Error) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(Refusal::is_final)
        || error.downcast_ref::<clickhouse::Error>().is_some_and(|error| !error.may_pass)
}
