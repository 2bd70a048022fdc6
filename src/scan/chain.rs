//! One pass over a chain: undo any reorg, then read what the contracts lack.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use alloy_primitives::Address;
use anyhow::{Context, Result};

use super::children::{self, Children};
use super::contracts::Contracts;
use super::fill::Fill;
use super::node::{Header, Node, changed, lacks};
use super::read::Reader;
use super::reorg::first_replaced;
use super::rows::Stamp;
use super::sizing::Sizing;
use super::store::{Checkpoint, Store};
use super::topics::Topics;
use super::{Mode, Notice, Options, Progress, Report};

/// Stands in for the `finalized` tag on a chain that lacks it: two of Ethereum's epochs.
const ASSUMED_FINALITY: u64 = 64;

/// Older blocks are treated as settled even if they are not final. A reorg of them is still noticed.
const MAX_UNSETTLED: u64 = 1024;

/// For all requests of all chains together.
const REPLY_BYTES_IN_FLIGHT: usize = 72 << 20;
const MAX_REPLY_BYTES: Range<usize> = (4 << 20)..(16 << 20);

/// A repair beside us may have stored an old creation that was missing.
const REFIND_CHILDREN_EVERY: Duration = Duration::from_secs(600);

pub struct Chain<'a> {
    pub node: Node<'a>,
    pub store: Store<'a>,
    pub options: &'a Options,
    pub report: Report<'a>,
    pub progress: Progress,
    pub memory: Memory,
}

/// What one pass leaves for the next. No row depends on it.
#[derive(Default)]
pub struct Memory {
    pub sizing: Sizing,
    knows_finalized: Option<bool>,
    children: Children,
    /// When all stored logs were last searched for children, and the first block not searched since.
    pub children_found: Option<(Instant, u64)>,
    /// The first block that has not been read a second time since it was settled.
    reread_from: Option<u64>,
    /// How far a repair has come, for the other contracts and for the factories.
    repaired_until: [u64; 2],
    /// The lowest block that a reorg took while we ran.
    replaced_from: Option<u64>,
    pub is_known_healthy: bool,
}

/// Where a pass stands before it reads anything.
struct Start {
    version: u64,
    checkpoint: Option<Checkpoint>,
    anchor: Header,
    /// The blocks that the contracts must have when the pass ends.
    blocks: Range<u64>,
    first_unsettled: u64,
    head: Header,
}

impl Chain<'_> {
    /// Returns the head that the pass went by. `reread` also reads the unsettled blocks again.
    pub fn pass(&mut self, contracts: &Contracts, reread: bool) -> Result<Header> {
        let (store, options, start) = (self.store, self.options, self.start()?);
        let (repair, blocks) = (options.mode == Mode::Repair, start.blocks.clone());
        let mut checkpoint = start.checkpoint.unwrap_or_default();
        let again = self.blocks_to_read_again(&start, reread);
        let is_reread = !repair && !again.is_empty();
        let reader = Reader {
            node: &self.node,
            store,
            report: self.report,
            stamp: Stamp { chain: store.chain, version: start.version },
            max_reply_bytes: (REPLY_BYTES_IN_FLIGHT / options.requests / options.chains)
                .clamp(MAX_REPLY_BYTES.start, MAX_REPLY_BYTES.end),
            first_unsettled: start.first_unsettled,
            stored: if is_reread { store.fingerprints(&again)? } else { Default::default() },
            again,
            repair,
        };
        // Factories go first and unfiltered, so that the checkpoint never passes an unknown child.
        let all_topics = Topics::default();
        for (is_for_factories, topics) in [(true, &all_topics), (false, &options.topics)] {
            let mut wanted: BTreeMap<Address, u64> =
                contracts.factories.iter().map(|factory| (factory.address, 0)).collect();
            if !is_for_factories {
                self.memory.find_children(store, contracts, blocks.end)?;
                let mut others = self.memory.children.clone();
                others.extend(contracts.on_chain(store.chain).map(|address| (address, 0)));
                others.retain(|address, _| !wanted.contains_key(address));
                wanted = others;
            }
            if wanted.is_empty() {
                continue;
            }
            let mut coverage = store.coverage(Some(&topics.key()))?;
            let repaired_until = &mut self.memory.repaired_until[usize::from(is_for_factories)];
            let again = reader.again.start.max(*repaired_until)..reader.again.end;
            let again = if again.is_empty() { 0..0 } else { again };
            let gaps_of = |(&address, &from): (&Address, &u64)| {
                coverage.gaps(address, blocks.start.max(from)..blocks.end, &again)
            };
            let gaps: Vec<_> = wanted.iter().flat_map(gaps_of).collect();
            if let (true, Some((_, searched))) = (is_for_factories, &mut self.memory.children_found)
            {
                *searched = gaps.iter().map(|gap| gap.blocks.start).fold(*searched, u64::min);
            }
            let progress = &mut self.progress;
            (progress.is_for_factories, progress.contracts) = (is_for_factories, wanted.len());
            (progress.next, progress.end) = (0, blocks.end);
            let fill = Fill {
                reader: &reader,
                options,
                anchor: start.anchor,
                gaps: gaps.into(),
                topics,
                coverage: &mut coverage,
                checkpoint: &mut checkpoint,
                moves_checkpoint: !is_for_factories && !repair,
                progress,
            };
            let outcome = fill.run(&mut self.memory.sizing);
            if repair {
                *repaired_until = self.progress.next.max(*repaired_until);
            }
            outcome?;
        }
        if reread {
            self.memory.reread_from = Some(start.first_unsettled.min(blocks.end));
        }
        self.finish(&start, checkpoint)?;
        Ok(start.head)
    }

    fn start(&mut self) -> Result<Start> {
        let (store, node, options) = (self.store, &self.node, self.options);
        // The version is taken before the node is asked, so the later of two observers wins.
        let (mut checkpoint, mut extent) = (store.checkpoint()?, store.extent()?);
        extent.next_version = extent.next_version.max(checkpoint.map_or(0, |c| c.version + 1));
        let top = store.block_at_or_below(extent.highest_block)?.map_or(0, |(number, _)| number);
        let head = node.head(top)?;
        let finalized = self.finalized(head)?;
        let (node, repair) = (&self.node, options.mode == Mode::Repair);
        let last = match (options.confirmations, options.to_block, options.mode) {
            (.., Mode::Repair) => {
                Some(checkpoint.context("the checkpoint is gone")?.block.min(head.number))
            }
            (Some(confirmations), ..) => head.number.checked_sub(confirmations),
            (None, None, Mode::Once) => finalized,
            _ => Some(head.number),
        };
        let end = last.map_or(0, |last| last + 1);
        let mut blocks =
            options.from_block..options.to_block.map_or(end, |to| end.min(to.saturating_add(1)));
        // The anchor is taken before the stored blocks are checked, and so vouches for them too.
        let highest = if repair { end } else { blocks.end }.saturating_sub(1).max(top);
        let anchor = if highest >= head.number { head } else { node.header(highest)? };
        if let Some(from) = first_replaced(store, node, top.min(head.number))? {
            if node.header(anchor.number)?.hash != anchor.hash {
                return Err(changed(anchor.number).into());
            }
            // The checkpoint's new version voids the coverage, before any block is hidden.
            let block = checkpoint.map_or(0, |checkpoint| checkpoint.block);
            let block = if repair { block } else { block.min(from.saturating_sub(1)) };
            let rewound = Checkpoint { block, version: extent.next_version, reorg_from: from };
            store.write_checkpoint(*checkpoint.insert(rewound))?;
            store.withdraw(from.max(extent.lowest_block)..top + 1, extent.next_version)?;
            (self.report)(Notice::Reorg { first: from, last: top });
            if let Some((_, searched)) = &mut self.memory.children_found {
                *searched = from.min(*searched);
            }
            let first_scanned = store.first_covered()?.unwrap_or(blocks.start);
            self.memory.replaced_from =
                self.memory.replaced_from.into_iter().chain([from.max(first_scanned)]).min();
        } else if head.number < top {
            return Err(lacks(top).into());
        }
        // What a reorg took is read again, even outside the range that was asked for.
        if let Some(from) = self.memory.replaced_from {
            blocks = blocks.start.min(from)..if repair { end } else { blocks.end };
        }
        let first_unsettled = finalized.map_or(0, |number| number + 1);
        let first_unsettled = first_unsettled.max((head.number + 1).saturating_sub(MAX_UNSETTLED));
        let version = extent.next_version + 1;
        Ok(Start { version, checkpoint, anchor, blocks, first_unsettled, head })
    }

    fn finalized(&mut self, head: Header) -> Result<Option<u64>> {
        match self.memory.knows_finalized {
            Some(true) => return Ok(Some(self.node.finalized()?.number.min(head.number))),
            Some(false) => {}
            None => {
                let found = self.node.finalized();
                self.memory.knows_finalized = Some(found.is_ok());
                match found {
                    Ok(header) => return Ok(Some(header.number.min(head.number))),
                    Err(_) => (self.report)(Notice::NoFinality { assumed: ASSUMED_FINALITY }),
                }
            }
        }
        Ok(head.number.checked_sub(ASSUMED_FINALITY))
    }

    fn blocks_to_read_again(&mut self, start: &Start, reread: bool) -> Range<u64> {
        let (options, read_until) = (self.options, start.checkpoint.map_or(0, |c| c.block + 1));
        let blocks = if options.mode == Mode::Repair {
            let end =
                options.to_block.map_or(read_until, |to| read_until.min(to.saturating_add(1)));
            options.from_block..end
        } else {
            // The run before this one may have stopped while its last blocks were unsettled.
            let depth = (start.head.number + 1).saturating_sub(start.first_unsettled);
            let from = *self.memory.reread_from.get_or_insert(read_until.saturating_sub(depth));
            let from = from.max(read_until.saturating_sub(2 * MAX_UNSETTLED));
            from..if reread { read_until } else { 0 }
        };
        if blocks.is_empty() { 0..0 } else { blocks }
    }

    /// A checkpoint that stays is written again only to show a success, after a start or a failure.
    /// Otherwise a node that is stuck would look healthy.
    fn finish(&mut self, start: &Start, mut checkpoint: Checkpoint) -> Result<()> {
        self.progress.head = start.head.number;
        self.progress.checkpoint = start.checkpoint.map(|_| checkpoint.block);
        let is_rewritten = self.options.mode != Mode::Repair
            && (!start.blocks.is_empty() || start.checkpoint.is_some());
        if is_rewritten {
            let reached = if start.blocks.is_empty() { 0 } else { start.blocks.end - 1 };
            let has_moved = checkpoint.block > start.checkpoint.map_or(0, |old| old.block);
            if reached > checkpoint.block || !(has_moved || self.memory.is_known_healthy) {
                checkpoint.block = checkpoint.block.max(reached);
                self.store.write_checkpoint(checkpoint)?;
            }
            self.progress.checkpoint = Some(checkpoint.block);
            if let Some(block) = start.first_unsettled.checked_sub(1) {
                self.store.write_finalized(block.min(checkpoint.block))?;
            }
        }
        self.memory.is_known_healthy = true;
        Ok(())
    }
}

impl Memory {
    fn find_children(&mut self, store: Store, contracts: &Contracts, end: u64) -> Result<()> {
        let recent = self.children_found.filter(|(at, _)| at.elapsed() < REFIND_CHILDREN_EVERY);
        if recent.is_none() {
            self.children.clear();
        }
        let (at, from) = recent.unwrap_or((Instant::now(), 0));
        children::find(store, &contracts.factories, from..end, &mut self.children)?;
        self.children_found = Some((at, end));
        Ok(())
    }
}
