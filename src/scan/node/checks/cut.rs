//! A provider may end every list at a count of its own.
//!
//! Only a list as long as the longest so far can have been cut. It is asked for again in parts,
//! each of which is shorter unless logs were missing.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

use crate::scan::node::fingerprint::fingerprint;
use crate::scan::node::{Cause, Filter, Log, Logs, Node, Refusal, Remedy};

const MIN_LIMIT: usize = 2;

/// A shorter length is no limit if it has proved whole twice, and never cut.
const MIN_LIKELY_LIMIT: usize = 20;

/// How far around a block to look for a longer list.
const REACHES: [u64; 5] = [0, 1, 4, 32, 512];

impl Node<'_> {
    pub fn may_be_cut(&self, reply: &Logs) -> bool {
        self.is_longest(reply.logs.len())
    }

    fn is_longest(&self, length: usize) -> bool {
        length >= self.evidence.longest_list.load(Relaxed).max(MIN_LIMIT)
    }

    /// Refuses a list that is cut, or completes it from the block's receipts.
    pub fn check_length(&self, filter: &Filter, reply: &mut Logs) -> Result<(), Refusal> {
        let (length, evidence) = (reply.logs.len(), &self.evidence);
        if self.may_be_cut(reply) && evidence.whole_at.load(Relaxed) == length {
            self.outdo(filter, length);
        }
        if !self.may_be_cut(reply) {
            return Ok(());
        }
        let is_known_limit = evidence.cut_at.load(Relaxed) == length;
        let (parts, core) = parts(filter, &reply.logs);
        let is_cut = filter.is_divisible() && (is_known_limit || self.has_more(&parts, reply)?)
            || core.map_or(Ok(false), |core| self.is_block_cut(&core, reply))?;
        if !is_cut {
            evidence.whole_at.store(length, Relaxed);
            return Ok(());
        }
        evidence.cut_at.store(length, Relaxed);
        let last = reply.logs.iter().map(|log| log.block_number).max().unwrap_or(0);
        let cause = Cause::new(
            "the node cuts its lists at {} logs, and has no eth_getBlockReceipts to give \
            the rest; give another node with --rpc",
            &[&length],
        );
        Err(Refusal::new(Remedy::AskForLess(last.checked_sub(filter.blocks.start)), cause))
    }

    /// Where many lists have the same length, one longer list spares checking each. If none can be
    /// had, shorter ones do as well.
    fn outdo(&self, filter: &Filter, length: usize) {
        let (blocks, width) = (&filter.blocks, filter.blocks.end - filter.blocks.start);
        let is_first_tie = self.evidence.unbeaten_at.swap(length, Relaxed) != length;
        if is_first_tie {
            let wider = filter.within(blocks.start.saturating_sub(2 * width).max(1)..blocks.end);
            for filter in [wider, Filter::open(blocks.clone())] {
                if self.logs_alone(&filter).is_ok_and(|logs| logs.len() > length) {
                    return;
                }
            }
        }
        if length >= MIN_LIKELY_LIMIT {
            self.sizings.logs.lock().unwrap().stay_at(width - width.div_ceil(length as u64));
        } else if !is_first_tie && self.evidence.cut_at.load(Relaxed) != length {
            self.evidence.saw_length(length + 1);
        }
    }

    fn has_more(&self, parts: &[Filter], reply: &Logs) -> Result<bool, Refusal> {
        let found = self.logs_of(parts)?.concat();
        let listed = HashSet::<u64>::from_iter(reply.logs.iter().map(fingerprint));
        let is_new = |log: &Log| log.removed != Some(true) && !listed.contains(&fingerprint(log));
        Ok(found.len() > reply.logs.len() || found.iter().any(is_new))
    }

    /// For a list that no filter can part.
    fn is_block_cut(&self, core: &Filter, reply: &mut Logs) -> Result<bool, Refusal> {
        let (block, length) = (core.blocks.start, reply.logs.len());
        match self.receipts(block) {
            Ok(Some(receipts)) if !receipts.is_empty() => {
                let logs = receipts.into_iter().flat_map(|receipt| receipt.logs);
                let logs = Vec::from_iter(logs.filter(|log| core.passes(log)));
                if logs.len() > length {
                    reply.logs = logs;
                }
                return Ok(false);
            }
            Err(refusal) if !refusal.is_answer && !refusal.is_final() => return Err(refusal),
            _ => {}
        }
        // A list of this block and of other logs must be longer, unless there is a limit.
        for reach in REACHES {
            let end = (block + reach).min(self.highest_seen()).max(block) + 1;
            let around = Filter::open(block.saturating_sub(reach).max(1)..end);
            let Ok(logs) = self.logs_alone(&around) else { break };
            if logs.len() > length {
                return Ok(false);
            }
            let sides = [around.blocks.start..block, block + 1..end];
            let sides =
                Vec::from_iter(sides.into_iter().filter(|s| !s.is_empty()).map(Filter::open));
            let has_others = logs.iter().any(|log| !core.passes(log))
                || self.logs_of(&sides).is_ok_and(|lists| !lists.concat().is_empty());
            if has_others {
                return Ok(true);
            }
        }
        let is_round = length.is_multiple_of(100) || length >= 128 && length.is_power_of_two();
        Ok(is_round || self.evidence.cut_at.load(Relaxed) == length)
    }
}

/// Filters that together make up `filter`, and among which these logs are spread. If all are of
/// one contract in one block, the filter for just those comes apart.
fn parts<'a>(filter: &Filter<'a>, logs: &[Log]) -> (Vec<Filter<'a>>, Option<Filter<'a>>) {
    let (start, end) = (filter.blocks.start, filter.blocks.end);
    let mut blocks = Vec::from_iter(logs.iter().map(|log| log.block_number.clamp(start, end - 1)));
    blocks.sort_unstable();
    let (first, last) = (blocks[0], blocks[blocks.len() - 1]);
    if first < last {
        let middle = blocks[blocks.len() / 2].max(first + 1);
        return (vec![filter.within(start..middle), filter.within(middle..end)], None);
    }
    let sides = [start..first, first + 1..end].into_iter().filter(|side| !side.is_empty());
    let mut parts = Vec::from_iter(sides.map(|side| filter.within(side)));
    let (mut core, emitter) = (filter.within(first..first + 1), logs[0].address);
    if core.addresses.len() > 1 {
        let mut others = core.clone();
        others.addresses.retain(|address| *address != emitter);
        parts.push(others);
        core.addresses = vec![emitter];
        if logs.iter().any(|log| log.address != emitter) {
            parts.push(core);
            return (parts, None);
        }
    }
    (parts, Some(core))
}
