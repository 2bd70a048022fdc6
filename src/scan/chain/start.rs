//! Where a pass stands before it reads anything. A reorg, or a loss of stored rows, is undone here.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use alloy_primitives::B256;
use anyhow::{Context, Result};

use super::Chain;
use crate::scan::memory::Stored;
use crate::scan::node::{Cause, Finality, Header, Node, Refusal, Remedy, changed, lacks};
use crate::scan::store::{Checkpoint, Store};
use crate::scan::{Mode, Notice};

/// Stands in for the `finalized` tag on a chain that lacks it: two of Ethereum's epochs.
const ASSUMED_FINALITY: u64 = 64;

/// Older blocks are read as if they were final. A reorg of them is still noticed.
pub const MAX_REPLACEABLE: u64 = 1024;

/// What the caller knows as a pass begins.
#[derive(Clone, Copy)]
pub struct Occasion {
    pub head: Header,
    /// Whether the blocks that are not final are read again.
    pub rereads: bool,
    /// Whether the node is trusted to replace blocks that were final. A fallback node is not.
    pub is_trusted: bool,
}

pub struct Start {
    pub version: u64,
    pub has_senders: bool,
    pub checkpoint: Option<Checkpoint>,
    /// A block at or above all that are read. While its hash stays, they are all on one chain.
    pub anchor: Header,
    /// The blocks that the contracts must have when the pass ends.
    pub blocks: Range<u64>,
    pub finalized: Option<u64>,
    /// The first block that may still be replaced.
    pub first_replaceable: u64,
    pub head: Header,
    /// The highest stored block, if the node lacks it and so can only help with history.
    pub lacking: Option<u64>,
}

impl Chain<'_> {
    pub fn start(&mut self, node: &Node, occasion: Occasion) -> Result<(Start, Stored)> {
        let (store, repair) = (self.store, self.options.mode == Mode::Repair);
        // The version is taken before the anchor is confirmed, so the later of two observers wins.
        let mut checkpoint = store.checkpoint()?;
        let old = checkpoint.unwrap_or_default();
        let extent = store.extent(old.block)?;
        let mut version = extent.next_version.max(old.version + 1);
        let highest_stored = store.block_at_or_below(extent.highest_block.max(old.block))?;
        let top = highest_stored.map_or(0, |(number, _)| number);
        let head = if occasion.head.number < top { node.head(top)? } else { occasion.head };
        let finalized = self.finalized(node, head)?;
        let mut end = self.last_block(head, finalized, checkpoint)?.map_or(0, |last| last + 1);
        let asked_end = self.options.to_block.map_or(end, |to| end.min(to.saturating_add(1)));
        // The anchor is taken before the stored blocks are checked, and so vouches for them too.
        let highest = if repair { end } else { asked_end }.saturating_sub(1).max(top);
        let anchor = if highest >= head.number { head } else { node.header(highest)? };
        let reached =
            if head.number < top { store.block_at_or_below(head.number)? } else { highest_stored };
        let mut lacking = None;
        if let Some(from) = first_replaced(store, node, reached, anchor)? {
            if node.header(anchor.number)?.hash != anchor.hash {
                return Err(changed(anchor.number).into());
            }
            if !occasion.is_trusted {
                refuse_other_history(store, from)?;
            }
            let replaced = store.extent(from)?;
            version = version.max(replaced.next_version);
            // The checkpoint's new version voids the coverage, before any block is hidden.
            checkpoint = Some(self.rewind(old, from, version)?);
            // Blocks just below the lowest one that we had may be replaced too.
            let lowest = replaced.lowest_block.saturating_sub(MAX_REPLACEABLE);
            store.withdraw(from.max(lowest)..top + 1, version)?;
            (self.report)(Notice::Reorg { first: from, last: top });
            let first = from.max(store.first_covered()?.unwrap_or(self.options.from_block));
            self.memory.replaced_from = self.memory.replaced_from.into_iter().chain([first]).min();
        } else if head.number < top {
            // Above the last hash that it shares with us, it may be on another fork.
            let shared = reached.filter(|_| node.has_fallback).ok_or_else(|| lacks(top))?;
            (lacking, end) = (Some(top), end.min(shared.0 + 1));
        }
        let stored = self.stored(&mut checkpoint, &mut version, occasion.rereads)?;
        // What a reorg took is read again, even outside the range that was asked for.
        let blocks = match self.memory.replaced_from {
            Some(from) if repair => self.options.from_block.min(from)..end,
            from => self.options.from_block.min(from.unwrap_or(u64::MAX))..asked_end.min(end),
        };
        let first_replaceable = finalized.map_or(0, |number| number + 1);
        let first_replaceable =
            first_replaceable.max((head.number + 1).saturating_sub(MAX_REPLACEABLE));
        let (version, has_senders) = (version + 1, self.options.senders.load(Relaxed));
        self.memory.has_all_senders &= has_senders;
        let start = Start {
            version,
            has_senders,
            checkpoint,
            anchor,
            blocks,
            finalized,
            first_replaceable,
            head,
            lacking,
        };
        Ok((start, stored))
    }

    /// The copy of the small tables, once it is sure that the rows which they vouch for are there.
    fn stored(
        &mut self,
        checkpoint: &mut Option<Checkpoint>,
        version: &mut u64,
        looks_for_loss: bool,
    ) -> Result<Stored> {
        let (store, old) = (self.store, checkpoint.unwrap_or_default());
        let mut kept = self.memory.stored.take();
        if let Some(outdated) = kept.take_if(|stored| !stored.holds_for(old.version)) {
            self.memory.has_all_senders &= !outdated.owes_senders;
        }
        let (kinds, from_block) = (&self.options.selection.datasets, self.options.from_block);
        let is_new = kept.is_none();
        let stored = kept.map_or_else(|| Stored::read(store, old.version), Ok)?;
        if (is_new || looks_for_loss)
            && let Some(loss) = stored.samples.first_loss(store, kinds, from_block, is_new)?
        {
            // What was read below --from-block for factories and beacons has gone with them.
            let from = if loss.first == from_block { 0 } else { loss.first };
            *version += 1;
            *checkpoint = Some(self.rewind(old, from, *version)?);
            (self.report)(Notice::Lost(loss));
            return Stored::read(store, *version);
        }
        Ok(stored)
    }

    /// From that block on, nothing counts as read any more.
    fn rewind(&mut self, old: Checkpoint, from: u64, version: u64) -> Result<Checkpoint> {
        let is_kept = self.options.mode == Mode::Repair;
        let block = if is_kept { old.block } else { old.block.min(from.saturating_sub(1)) };
        let rewound = Checkpoint { block, version, reorg_from: from };
        self.store.write_checkpoint(rewound)?;
        self.memory.family.search_again_from(from);
        Ok(rewound)
    }

    fn finalized(&mut self, node: &Node, head: Header) -> Result<Option<u64>> {
        if let Finality::At(number) = node.finality()? {
            return Ok(Some(number.min(head.number)));
        }
        if !std::mem::replace(&mut self.memory.has_told_of_finality, true) {
            (self.report)(Notice::NoFinality { assumed: ASSUMED_FINALITY });
        }
        Ok(head.number.checked_sub(ASSUMED_FINALITY))
    }

    /// Before `--to-block` has its say.
    fn last_block(
        &self,
        head: Header,
        finalized: Option<u64>,
        checkpoint: Option<Checkpoint>,
    ) -> Result<Option<u64>> {
        Ok(match (self.options.confirmations, self.options.to_block, self.options.mode) {
            (.., Mode::Repair) => {
                Some(checkpoint.context("the checkpoint is gone")?.block.min(head.number))
            }
            (Some(confirmations), ..) => head.number.checked_sub(confirmations),
            (None, None, Mode::Once) => finalized,
            _ => Some(head.number),
        })
    }
}

/// A test network, or a fork, may tell the same chain id.
fn refuse_other_history(store: Store, first_replaced: u64) -> Result<()> {
    let Some(finalized) = store.finalized()? else { return Ok(()) };
    match store.block_at_or_below(finalized)? {
        Some((block, _)) if block >= first_replaced => {
            let cause =
                Cause::new("the node has another hash for block {}, which is final", &[&block]);
            Err(Refusal::new(Remedy::Nothing, cause).into())
        }
        _ => Ok(()),
    }
}

/// The first block that a reorg may have replaced, looking down from the stored block `top`.
///
/// A block's hash vouches for all blocks below it, and all stored blocks were once on one chain.
/// So the stored blocks that still hold are the lower ones, and a search finds the last of them.
fn first_replaced(
    store: Store,
    node: &Node,
    top: Option<(u64, B256)>,
    anchor: Header,
) -> Result<Option<u64>> {
    let Some((top, hash)) = top else { return Ok(None) };
    if [anchor.hash, anchor.parent_hash].contains(&hash) || node.header(top)?.hash == hash {
        return Ok(None);
    }
    // The block after the highest stored one up to `number`, if that one still holds.
    let holds_until = |number| -> Result<Option<u64>> {
        let Some((stored, hash)) = store.block_at_or_below(number)? else { return Ok(Some(0)) };
        Ok((node.header(stored)?.hash == hash).then_some(stored + 1))
    };
    // Most reorgs are shallow, so the steps down start small.
    let (mut unknown, mut step, mut first) = (0..top, 1u64, 0);
    while !unknown.is_empty() {
        let probe = unknown.end.saturating_sub(step).max(unknown.start.midpoint(unknown.end));
        match holds_until(probe)? {
            Some(next) => (unknown.start, first) = (probe + 1, next),
            None => (unknown.end, step) = (probe, step.saturating_mul(2)),
        }
    }
    Ok(Some(first))
}
