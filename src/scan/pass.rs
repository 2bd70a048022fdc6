//! One pass over a chain: what is read, and in which order.
//!
//! Factories come first, so that the checkpoint never passes an unknown child, and so do the
//! upgrades that the contracts' own request would miss. Only that request moves the checkpoint.

use std::collections::BTreeSet;
use std::ops::Range;

use alloy_primitives::Address;
use anyhow::Result;

use super::children::{self, Child};
use super::contracts::Contracts;
use super::coverage::Gap;
use super::fill::Fill;
use super::memory::{Memory, Stored};
use super::node::{Header, Node, Tip, lacks};
use super::read::{Purpose, Reader};
use super::rows::Stamp;
use super::start::{MAX_UNSETTLED, Occasion, Start};
use super::store::{Checkpoint, Store};
use super::topics::Topics;
use super::{Mode, Notice, Options, Progress, Report, parallel, senders, upgrades};
use crate::registry::upgrade_topics;

/// So many children are asked about by one thread, and recorded together.
const CHILDREN_AT_ONCE: usize = 500;

pub struct Chain<'a> {
    pub store: Store<'a>,
    pub options: &'a Options,
    pub report: Report<'a>,
    pub progress: Progress,
    pub memory: Memory,
}

pub struct Pass<'a, 'b> {
    pub chain: &'a mut Chain<'b>,
    pub node: &'a Node<'a>,
    pub tip: &'a Tip<'a>,
    pub start: &'a Start,
    pub stored: Stored,
    pub checkpoint: Checkpoint,
    contracts: &'a Contracts,
}

impl Chain<'_> {
    /// Returns the head that the pass went by.
    pub fn pass(
        &mut self,
        node: &Node,
        contracts: &Contracts,
        occasion: Occasion,
    ) -> Result<Header> {
        let (start, stored) = self.start(node, occasion)?;
        let tip = &Tip::new(node, start.head, start.first_unsettled);
        let (start, checkpoint) = (&start, start.checkpoint.unwrap_or_default());
        let mut pass = Pass { chain: self, node, tip, start, stored, checkpoint, contracts };
        let others = pass.read_logs()?;
        if let Some(top) = start.lacking {
            return Err(lacks(top).into());
        }
        pass.finish()?;
        if occasion.rereads {
            pass.read_again(&others)?;
        }
        pass.add_what_logs_lack(&others)?;
        self.memory.stored = Some(pass.stored);
        Ok(start.head)
    }
}

impl Pass<'_, '_> {
    pub fn stamp(&self) -> Stamp {
        let Start { version, has_senders, .. } = *self.start;
        Stamp { chain: self.chain.store.chain, version, has_senders }
    }

    fn factories(&self) -> BTreeSet<Address> {
        self.contracts.factories.iter().map(|factory| factory.address).collect()
    }

    /// Returns the contracts other than factories.
    fn read_logs(&mut self) -> Result<BTreeSet<Address>> {
        let (store, options, blocks) = (self.chain.store, self.chain.options, &self.start.blocks);
        let factories = self.factories();
        self.read_earlier_creations()?;
        self.read(Purpose::Factories, Topics::ALL, &factories, blocks)?;
        let family = &mut self.chain.memory.family;
        family.search(store, self.contracts, options.factories_from_block, blocks.end)?;
        let all = family.children.keys().copied().chain(self.contracts.on_chain(store.chain));
        let others = all.filter(|address| !factories.contains(address)).collect();
        self.skip_blocks_before_children()?;
        self.read_unseen_upgrades(&others)?;
        self.read(Purpose::Contracts, &options.topics, &others, blocks)?;
        Ok(others)
    }

    /// Children that are older than the first block have logs after it too.
    fn read_earlier_creations(&mut self) -> Result<()> {
        let (store, factories) = (self.chain.store, &self.contracts.factories);
        let blocks = self.chain.options.factories_from_block..self.start.blocks.start;
        if self.start.blocks.is_empty() || blocks.is_empty() || factories.is_empty() {
            return Ok(());
        }
        let may_be_anonymous = factories.iter().any(|factory| factory.topics.is_empty());
        let hashes = factories.iter().filter(|_| !may_be_anonymous).flat_map(|f| f.topics.clone());
        let topics = Topics::of_events(hashes);
        let (key, factories) = (Purpose::Creations.key(&topics), self.factories());
        let coverage = self.stored.coverage(store, &key)?;
        let gaps = factories.iter().flat_map(|&one| coverage.gaps(one, blocks.clone(), &(0..0)));
        let unborn = |Gap { address, blocks }: Gap| {
            let first = children::first_with_code(self.node, address, blocks.clone());
            (blocks.start < first).then_some(Gap { address, blocks: blocks.start..first })
        };
        let unborn = Vec::from_iter(gaps.filter_map(unborn));
        store.write_coverage(&coverage.record(unborn), &key, self.checkpoint.version)?;
        self.read(Purpose::Creations, &topics, &factories, &blocks).map_err(|error| {
            error.context(
                "cannot look for children that are older than --from-block \
                (--factories-from-block leaves them out)",
            )
        })
    }

    /// A contract has no logs before it has code.
    fn skip_blocks_before_children(&mut self) -> Result<()> {
        let (store, options, first) =
            (self.chain.store, self.chain.options, self.start.blocks.start);
        let key = options.topics.key();
        let coverage = self.stored.coverage(store, &key)?;
        let has_earlier_gap = |(address, child): &(Address, Child)| {
            !coverage.gaps(*address, first..child.named_at, &(0..0)).is_empty()
        };
        let children = self.chain.memory.family.children.iter().map(|(one, child)| (*one, *child));
        let mut children = Vec::from_iter(children.filter(has_earlier_gap));
        children.sort_by_key(|(_, child)| child.named_at);
        // A node that cannot say for one block cannot for those before it.
        for round in children.rchunks(CHILDREN_AT_ONCE * options.requests) {
            let shares = Vec::from_iter(round.chunks(CHILDREN_AT_ONCE));
            let ask = |share| Ok(children::newborn(self.node, &self.contracts.factories, share));
            let answers = parallel::map(shares, options.requests, ask)?;
            let unborn =
                |&(address, child): &(_, Child)| Gap { address, blocks: first..child.named_at };
            let record = coverage.record(answers.iter().flatten().flatten().map(unborn));
            store.write_coverage(&record, &key, self.checkpoint.version)?;
            if answers.iter().all(Option::is_none) {
                break;
            }
        }
        Ok(())
    }

    /// Those of beacons, and those that a filter on indexed values would hide.
    fn read_unseen_upgrades(&mut self, others: &BTreeSet<Address>) -> Result<()> {
        let are_hidden = self.chain.options.topics.with_events([]).is_none();
        let mut watched = self.stored.proxies.beacons().clone();
        watched.retain(|beacon| are_hidden || !others.contains(beacon));
        if are_hidden {
            watched.extend(self.contracts.proxies.iter().filter(|proxy| others.contains(*proxy)));
        }
        let topics = Topics::of_events(upgrade_topics());
        self.read(Purpose::Upgrades, &topics, &watched, &self.start.blocks)
    }

    /// Reads what these contracts lack of these blocks.
    fn read(
        &mut self,
        purpose: Purpose,
        topics: &Topics,
        contracts: &BTreeSet<Address>,
        blocks: &Range<u64>,
    ) -> Result<()> {
        if contracts.is_empty() {
            return Ok(());
        }
        let (options, is_for_factories) = (self.chain.options, purpose == Purpose::Factories);
        let is_repair =
            options.mode == Mode::Repair && (is_for_factories || purpose == Purpose::Contracts);
        let from =
            options.from_block.max(self.chain.memory.repaired_until[usize::from(is_for_factories)]);
        let again = from..options.to_block.map_or(u64::MAX, |to| to.saturating_add(1));
        let again = if is_repair && !again.is_empty() { again } else { 0..0 };
        let coverage = self.stored.coverage(self.chain.store, &purpose.key(topics))?;
        let gaps = contracts.iter().flat_map(|&one| coverage.gaps(one, blocks.clone(), &again));
        let gaps = Vec::from_iter(gaps);
        let Some(first) = gaps.iter().map(|gap| gap.blocks.start).min() else { return Ok(()) };
        self.node.check_history(first..blocks.end, self.tip.first_doubtful)?;
        if is_for_factories || purpose == Purpose::Creations {
            self.chain.memory.family.search_again_from(first);
        }
        let progress = &mut self.chain.progress;
        progress.is_for_factories = is_for_factories || purpose == Purpose::Creations;
        (progress.contracts, progress.next, progress.end) = (contracts.len(), 0, blocks.end);
        let reader = Reader::new(self, purpose, topics);
        let outcome = Fill { pass: self, reader: &reader, gaps: gaps.into() }.run();
        if is_repair {
            let repaired_until =
                &mut self.chain.memory.repaired_until[usize::from(is_for_factories)];
            *repaired_until = self.chain.progress.next.max(*repaired_until);
        }
        outcome
    }

    /// Reads the unsettled blocks a second time, in case a node left a log out.
    fn read_again(&mut self, others: &BTreeSet<Address>) -> Result<()> {
        let (start, options) = (self.start, self.chain.options);
        let read_until = start.checkpoint.map_or(0, |checkpoint| checkpoint.block + 1);
        // The run before this one may have stopped while its last blocks were unsettled.
        let depth = (start.head.number + 1).saturating_sub(start.first_unsettled);
        let from = self.chain.memory.reread_from.unwrap_or(read_until.saturating_sub(depth));
        let from = from.max(read_until.saturating_sub(2 * MAX_UNSETTLED)).max(start.blocks.start);
        let blocks = from..read_until.min(start.blocks.end);
        if !blocks.is_empty() {
            let known = self.chain.store.fingerprints(&blocks)?;
            self.chain.memory.family.search_again_from(from);
            for (contracts, topics) in [(&self.factories(), Topics::ALL), (others, &options.topics)]
            {
                let gaps = contracts.iter().map(|&address| Gap { address, blocks: blocks.clone() });
                let reader =
                    Reader { known: Some(&known), ..Reader::new(self, Purpose::Again, topics) };
                self.chain.progress.end = blocks.end;
                Fill { pass: self, reader: &reader, gaps: gaps.collect() }.run()?;
            }
        }
        self.chain.memory.reread_from = Some(start.first_unsettled.min(start.blocks.end));
        Ok(())
    }

    /// A checkpoint that stays is written again only to show a success, after a start or a failure.
    /// Otherwise a node that is stuck would look healthy.
    fn finish(&mut self) -> Result<()> {
        let start = self.start;
        self.chain.progress.head = start.head.number;
        let has_checkpoint = start.checkpoint.is_some() || !start.blocks.is_empty();
        if has_checkpoint && self.chain.options.mode != Mode::Repair {
            let reached = if start.blocks.is_empty() { 0 } else { start.blocks.end - 1 };
            let has_moved = self.checkpoint.block > start.checkpoint.map_or(0, |old| old.block);
            if reached > self.checkpoint.block || !(has_moved || self.chain.memory.is_known_healthy)
            {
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

    /// Implementations, tokens and senders.
    fn add_what_logs_lack(&mut self, others: &BTreeSet<Address>) -> Result<()> {
        let (store, options, report) = (self.chain.store, self.chain.options, self.chain.report);
        let (contracts, node) = (self.contracts, self.node);
        // An answer may name a beacon, and that has upgrades and a first implementation of its own.
        while self.stored.proxies.take_change() && !self.start.blocks.is_empty() {
            self.read_unseen_upgrades(others)?;
            let declared =
                contracts.on_chain(store.chain).filter(|a| contracts.proxies.contains(a));
            let children = &self.chain.memory.family.children;
            let found = self.stored.proxies.ask(
                node,
                store.chain,
                declared,
                children,
                self.start.blocks.end - 1,
            );
            store.write_sightings(&found, self.checkpoint.version)?;
            self.stored.proxies.add(found);
            if !self.stored.proxies.has_changed() {
                for doubt in upgrades::doubts(store, children, &contracts.factories)? {
                    if self.chain.memory.told_doubts.insert(doubt) {
                        report(Notice::Doubt(&doubt));
                    }
                }
            }
        }
        let memory = &mut self.chain.memory;
        let listed = contracts.on_chain(store.chain).filter(|one| contracts.tokens.contains(one));
        let children = memory.family.children.iter().filter(|(_, child)| child.is_token);
        let tokens = listed.chain(children.map(|(address, _)| *address));
        memory.tokens.fill(store, node, tokens, options.requests, report)?;
        if self.start.has_senders && !memory.has_all_senders {
            senders::fill_history(store, node, self.stamp(), options.requests, report)?;
            self.chain.memory.has_all_senders = true;
        }
        Ok(())
    }
}
