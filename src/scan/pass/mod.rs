//! One pass over a chain: what is read, and in which order.
//!
//! Factories come first, so that the checkpoint never passes an unknown child, and so do the
//! upgrades that the contracts' own logs would miss. Only the last dataset moves the checkpoint.

mod unborn;

use std::collections::BTreeSet;
use std::ops::Range;
use std::slice;

use alloy_primitives::Address;
use anyhow::Result;

use super::chain::{Chain, MAX_REPLACEABLE, Occasion, Start};
use super::contracts::OnChain;
use super::datasets::{Context, Hashes, Keep, Kind, Logs, WholeBlocks, other_hash};
use super::fill::Job;
use super::fill::coverage::{Claim, Gap};
use super::fill::rows::Stamp;
use super::memory::Stored;
use super::node::{Header, Node, Tip, lacks};
use super::store::{Checkpoint, GapCounts};
use super::topics::Topics;
use super::{Mode, Subject};
use crate::registry::upgrade_topics;

/// What the coverage of a search for upgrades is filed under.
const UPGRADES: &str = "upgrades";

pub struct Pass<'a, 'b> {
    pub chain: &'a mut Chain<'b>,
    pub node: &'a Node<'a>,
    pub tip: &'a Tip<'a>,
    pub start: &'a Start,
    pub stored: Stored,
    pub checkpoint: Checkpoint,
    pub contracts: &'a OnChain,
}

impl Chain<'_> {
    /// Returns the head that the pass went by.
    pub fn pass(&mut self, node: &Node, contracts: &OnChain, occasion: Occasion) -> Result<Header> {
        let (start, stored) = self.start(node, occasion)?;
        let tip = &Tip::new(node, start.head, start.first_replaceable);
        let (start, checkpoint) = (&start, start.checkpoint.unwrap_or_default());
        let mut pass = Pass { chain: self, node, tip, start, stored, checkpoint, contracts };
        pass.read_new_hashes()?;
        let others = pass.read_factories()?;
        pass.read_datasets(&others)?;
        if let Some(top) = start.lacking {
            return Err(lacks(top).into());
        }
        pass.count_gaps(&others)?;
        pass.finish()?;
        if occasion.rereads {
            pass.read_again(&others)?;
        }
        // What follows reads the registry and the views.
        pass.chain.await_sync()?;
        pass.add_what_logs_lack(&others)?;
        self.memory.stored = Some(pass.stored);
        Ok(start.head)
    }
}

impl<'a, 'b: 'a> Pass<'a, 'b> {
    pub fn context(&self) -> Context<'a> {
        let (store, options) = (self.chain.store, self.chain.options);
        let Start { version, has_senders, first_replaceable, .. } = *self.start;
        let stamp = Stamp { chain: store.chain, version };
        let Self { node, tip, .. } = *self;
        Context { node, tip, store, options, stamp, first_replaceable, has_senders }
    }
}

impl Pass<'_, '_> {
    /// What the contracts lack of these blocks. A repair forgets the coverage of its range.
    pub fn lacking(
        &mut self,
        key: &str,
        contracts: &BTreeSet<Address>,
        blocks: &Range<u64>,
    ) -> Result<Claim> {
        let (options, repaired) = (self.chain.options, &mut self.chain.memory.repaired);
        let mut gaps = Vec::new();
        for &contract in contracts {
            let mut forgotten = 0..0;
            if options.mode == Mode::Repair {
                let end = options.to_block.map_or(u64::MAX, |to| to.saturating_add(1));
                let repaired = repaired.entry(key.into()).or_default();
                let left = repaired.gaps(contract, options.from_block..end);
                forgotten = left.first().map_or(0..0, |gap| gap.blocks.start..end);
            }
            let coverage = self.stored.coverage(self.chain.store, key)?;
            gaps.extend(coverage.gaps_forgetting(contract, blocks.clone(), &forgotten));
        }
        Ok(Claim { key: key.into(), gaps: gaps.into() })
    }

    fn read_new_hashes(&mut self) -> Result<()> {
        // The anchor vouches for the blocks below it, but a lagging node may be on another fork.
        let has_had_reorg = self.checkpoint.version > 0;
        if self.stored.may_lack_hashes && has_had_reorg && self.start.lacking.is_none() {
            self.fill(&Hashes::below(self.start.anchor.number + 1, self.context())?, Job::QUIET)?;
        }
        self.stored.may_lack_hashes = false;
        Ok(())
    }

    /// Returns the other contracts, children included.
    fn read_factories(&mut self) -> Result<BTreeSet<Address>> {
        let (store, options, blocks) = (self.chain.store, self.chain.options, &self.start.blocks);
        let factories = self.contracts.factory_addresses();
        self.read_earlier_creations(&factories)?;
        let claim = self.lacking(&Topics::ALL.key(), &factories, blocks)?;
        self.read_factory_logs(&claim, Topics::ALL)?;
        let family = &mut self.chain.memory.family;
        family.search(
            store,
            &self.contracts.factories,
            options.factories_from_block,
            blocks.end,
        )?;
        let all = family.children.keys().chain(&self.contracts.listed);
        Ok(all.filter(|address| !factories.contains(*address)).copied().collect())
    }

    /// Children that are older than the first block have logs after it too.
    fn read_earlier_creations(&mut self, addresses: &BTreeSet<Address>) -> Result<()> {
        let factories = &self.contracts.factories;
        let blocks = self.chain.options.factories_from_block..self.start.blocks.start;
        if self.start.blocks.is_empty() || blocks.is_empty() || factories.is_empty() {
            return Ok(());
        }
        let may_be_anonymous = factories.iter().any(|factory| factory.topics.is_empty());
        let hashes = factories.iter().filter(|_| !may_be_anonymous).flat_map(|f| f.topics.clone());
        let topics = Topics::of_events(hashes);
        let key = format!("creations {}", topics.key());
        self.skip_blocks_before_births(&[&key], addresses, &blocks)?;
        let claim = self.lacking(&key, addresses, &blocks)?;
        self.read_factory_logs(&claim, &topics).map_err(|error| {
            error.context(
                "cannot look for children that are older than --from-block \
                (--factories-from-block leaves them out)",
            )
        })
    }

    fn read_factory_logs(&mut self, claim: &Claim, topics: &Topics) -> Result<()> {
        if let Some(blocks) = claim.span() {
            self.chain.memory.family.search_again_from(blocks.start);
        }
        let subject = Some(Subject::Factories(claim.contracts()));
        let job = Job { subject, claims: slice::from_ref(claim), moves_checkpoint: false };
        self.read_logs(topics, &Keep::All, job)
    }

    /// Those of beacons, and those that the logs which are stored would not have.
    pub fn read_unseen_upgrades(&mut self, others: &BTreeSet<Address>) -> Result<()> {
        let options = self.chain.options;
        let reads_logs = options.selection.reads(Kind::Logs);
        let are_hidden = !reads_logs || options.topics.with_events([]).is_none();
        let mut watched = self.stored.proxies.beacons().clone();
        watched.retain(|beacon| are_hidden || !others.contains(beacon));
        if are_hidden {
            let may_be_proxy =
                |one: &&Address| !reads_logs || self.contracts.proxies.contains(*one);
            watched.extend(others.iter().filter(may_be_proxy));
        }
        let claims = [self.lacking(UPGRADES, &watched, &self.start.blocks)?];
        let subject = Some(Subject::Upgrades(claims[0].contracts()));
        let job = Job { subject, claims: &claims, moves_checkpoint: false };
        self.read_logs(&Topics::of_events(upgrade_topics()), &Keep::Upgrades, job)
    }

    fn read_datasets(&mut self, others: &BTreeSet<Address>) -> Result<()> {
        let (options, may_move) = (self.chain.options, self.chain.options.mode != Mode::Repair);
        let selection = &options.selection;
        self.skip_blocks_before_children()?;
        self.count_gaps(others)?;
        self.read_unseen_upgrades(others)?;
        if !selection.reads(Kind::Logs) {
            self.read_whole_blocks(others, may_move)
        } else if self.start.has_senders && selection.reads(Kind::Transactions) {
            // The logs then find their senders in the table.
            self.read_whole_blocks(others, false)?;
            self.read_contract_logs(others, may_move)?;
            self.check_hashes_of_logs()
        } else {
            self.read_contract_logs(others, may_move && selection.datasets.len() == 1)?;
            self.read_whole_blocks(others, may_move)
        }
    }

    fn read_contract_logs(
        &mut self,
        others: &BTreeSet<Address>,
        moves_checkpoint: bool,
    ) -> Result<()> {
        let topics = &self.chain.options.topics;
        let claims = [self.lacking(&topics.key(), others, &self.start.blocks)?];
        let subject = Some(Subject::Logs(claims[0].contracts()));
        self.read_logs(topics, &Keep::All, Job { subject, claims: &claims, moves_checkpoint })
    }

    /// Reads the job's one claim.
    fn read_logs(&mut self, topics: &Topics, keep: &Keep, job: Job) -> Result<()> {
        let claim = &job.claims[0];
        let Some(blocks) = claim.span() else { return Ok(()) };
        self.node.check_history(blocks, self.tip.first_doubtful)?;
        self.fill(&Logs::new(self.context(), claim.gaps.clone(), topics, keep), job)
    }

    fn read_whole_blocks(
        &mut self,
        others: &BTreeSet<Address>,
        moves_checkpoint: bool,
    ) -> Result<()> {
        let (selection, blocks) = (&self.chain.options.selection, &self.start.blocks);
        let kinds = [Kind::Transactions, Kind::Traces];
        let read = kinds.into_iter().filter(|kind| selection.reads(*kind));
        let keys = Vec::from_iter(read.map(Kind::name));
        if keys.is_empty() {
            return Ok(());
        }
        self.check_hashes_of_logs()?;
        let (all, none) = (others | &self.contracts.factory_addresses(), BTreeSet::new());
        self.skip_blocks_before_births(&keys, &all, blocks)?;
        let mut claim = |kind: Kind| {
            self.lacking(kind.name(), if selection.reads(kind) { &all } else { &none }, blocks)
        };
        let claims = [claim(Kind::Transactions)?, claim(Kind::Traces)?];
        let [transactions, traces] = claims.each_ref().map(|claim| claim.gaps.clone());
        let dataset = WholeBlocks::new(self.context(), transactions, traces)?;
        let subject = Some(Subject::WholeBlocks { requests: dataset.requests() });
        self.fill(&dataset, Job { subject, claims: &claims, moves_checkpoint })
    }

    /// On some chains a log has another block hash than its header. Only one hash can count for a
    /// block, so either its logs or its transactions would be hidden.
    fn check_hashes_of_logs(&mut self) -> Result<()> {
        let memory = &mut self.chain.memory;
        // The logs of newer blocks are compared with their headers as they are read.
        let blocks = self.start.blocks.start..self.start.first_replaceable;
        if !memory.logs_have_true_hashes
            && let Some((number, hash)) = self.chain.store.first_log(&blocks)?
        {
            if self.node.header(number)?.hash != hash {
                return Err(other_hash(number).into());
            }
            memory.logs_have_true_hashes = true;
        }
        Ok(())
    }

    /// Tells `decode_status` how many ranges of blocks each dataset lacks up to the checkpoint.
    fn count_gaps(&mut self, others: &BTreeSet<Address>) -> Result<()> {
        let (store, options) = (self.chain.store, self.chain.options);
        if self.start.checkpoint.is_none() || options.mode == Mode::Repair {
            return Ok(());
        }
        let blocks = options.from_block..self.checkpoint.block + 1;
        let (factories, mut counts) = (self.contracts.factory_addresses(), GapCounts::new());
        for &kind in &options.selection.datasets {
            let coverage = self.stored.coverage(store, &options.coverage_key(kind))?;
            let contracts = others.iter().chain(&factories);
            let gaps = contracts.flat_map(|contract| coverage.gaps(*contract, blocks.clone()));
            let ranges = BTreeSet::from_iter(gaps.map(|gap| (gap.blocks.start, gap.blocks.end)));
            counts.extend((!ranges.is_empty()).then_some((kind, ranges.len())));
        }
        if counts != self.stored.gap_counts {
            self.chain.await_sync()?;
            store.write_gap_counts(&counts)?;
            self.stored.gap_counts = counts;
        }
        Ok(())
    }

    /// Reads the logs of the blocks that are not final a second time, in case a node left one out.
    fn read_again(&mut self, others: &BTreeSet<Address>) -> Result<()> {
        let (start, options) = (self.start, self.chain.options);
        let read_until = start.checkpoint.map_or(0, |checkpoint| checkpoint.block + 1);
        // The run before this one may have stopped while its last blocks were not final.
        let depth = (start.head.number + 1).saturating_sub(start.first_replaceable);
        let from = self.chain.memory.reread_from.unwrap_or(read_until.saturating_sub(depth));
        let from = from.max(read_until.saturating_sub(2 * MAX_REPLACEABLE)).max(start.blocks.start);
        let blocks = from..read_until.min(start.blocks.end);
        if !blocks.is_empty() {
            let keep = Keep::New(self.chain.store.fingerprints(&blocks)?);
            self.chain.memory.family.search_again_from(from);
            let factories = self.contracts.factory_addresses();
            let others = options.selection.reads(Kind::Logs).then_some((others, &options.topics));
            for (contracts, topics) in [(&factories, Topics::ALL)].into_iter().chain(others) {
                let gaps = contracts.iter().map(|&address| Gap { address, blocks: blocks.clone() });
                self.fill(&Logs::new(self.context(), gaps.collect(), topics, &keep), Job::QUIET)?;
            }
        }
        self.chain.memory.reread_from = Some(start.first_replaceable.min(start.blocks.end));
        Ok(())
    }

    /// A checkpoint that stays is written again only to show a success, after a start or a failure.
    /// Otherwise a node that is stuck would look healthy.
    fn finish(&mut self) -> Result<()> {
        self.chain.await_leave_to_store()?;
        let start = self.start;
        self.chain.progress.head = start.head.number;
        let has_checkpoint = start.checkpoint.is_some() || !start.blocks.is_empty();
        if has_checkpoint && self.chain.options.mode != Mode::Repair {
            let reached = if start.blocks.is_empty() { 0 } else { start.blocks.end - 1 };
            let has_moved = self.checkpoint.block > start.checkpoint.map_or(0, |old| old.block);
            let shows_success = has_moved || self.chain.memory.is_known_healthy;
            if reached > self.checkpoint.block || !shows_success {
                self.move_checkpoint(reached)?;
            }
            self.record_finality()?;
        }
        self.chain.progress.checkpoint = has_checkpoint.then_some(self.checkpoint.block);
        self.chain.memory.is_known_healthy = true;
        Ok(())
    }

    pub fn move_checkpoint(&mut self, block: u64) -> Result<()> {
        self.checkpoint.block = self.checkpoint.block.max(block);
        self.chain.store.write_checkpoint(self.checkpoint)?;
        self.record_finality()
    }

    fn record_finality(&mut self) -> Result<()> {
        let finalized = self.start.finalized.map(|block| block.min(self.checkpoint.block));
        if let Some(block) = finalized.filter(|_| finalized > self.stored.finalized) {
            self.chain.store.write_finalized(block)?;
            self.stored.finalized = finalized;
        }
        Ok(())
    }
}
