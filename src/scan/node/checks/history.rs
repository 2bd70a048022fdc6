//! Before a range is read, the node must show a log near each of its ends.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::lacks_logs;
use super::tip::DOUBTFUL_BLOCKS;
use crate::scan::node::{Cause, Filter, Node, Refusal, Remedy};

/// A node prunes as it goes.
const PROOF_LASTS: Duration = Duration::from_secs(600);

/// While searching, so many blocks in a row are tried for one that promises a log.
const SEARCH_WIDTH: u64 = 16;

/// What the first block that can tell says.
#[derive(Clone, Copy, PartialEq)]
enum Sample {
    Shown(u64),
    Lacking(u64),
    Headless(u64),
    Unknown,
}

impl Node<'_> {
    /// Blocks from `first_doubtful` on are left to the check of the tip.
    pub fn check_history(&self, blocks: Range<u64>, first_doubtful: u64) -> Result<(), Refusal> {
        let mut proof = self.evidence.has_logs_from.lock().unwrap();
        if !proof.is_some_and(|(from, at)| from <= blocks.start && at.elapsed() < PROOF_LASTS) {
            let upwards = offsets(&blocks).map(|offset| blocks.start + offset);
            if let Sample::Lacking(block) | Sample::Headless(block) = self.sample(upwards)? {
                return Err(self.pruned_at(block).unwrap_or_else(|| lacks_logs(block)));
            }
            *proof = Some((blocks.start, Instant::now()));
        }
        let from = blocks.start.max(self.evidence.has_logs_until.load(Relaxed));
        let unproven = from..blocks.end.min(first_doubtful);
        let downwards = offsets(&unproven).map(|offset| unproven.end - 1 - offset);
        match self.sample(downwards)? {
            Sample::Lacking(block) => return Err(lacks_logs(block)),
            // The ranges whose headers it lacks fail by themselves, and the lower ones can be read.
            Sample::Headless(_) => {}
            _ => _ = self.evidence.has_logs_until.fetch_max(unproven.end, Relaxed),
        }
        Ok(())
    }

    /// Names the first block that the node has, if it lacks this one and shows a later one.
    fn pruned_at(&self, block: u64) -> Option<Refusal> {
        let end = self.highest_seen() + 1;
        if block + DOUBTFUL_BLOCKS >= end {
            return None;
        }
        let (mut unknown, mut lowest_shown) = (block + 1..end, None);
        while !unknown.is_empty() {
            let middle = unknown.start.midpoint(unknown.end);
            match self.sample(middle..unknown.end.min(middle + SEARCH_WIDTH)).ok()? {
                Sample::Lacking(block) | Sample::Headless(block) => unknown.start = block + 1,
                Sample::Shown(block) => (unknown.end, lowest_shown) = (middle, Some(block)),
                Sample::Unknown => unknown.end = middle,
            }
        }
        let from_head = offsets(&(block..end)).map(|offset| end - 1 - offset);
        let shows_later =
            lowest_shown.is_some() || matches!(self.sample(from_head).ok()?, Sample::Shown(_));
        // Behind a load balancer, the first answer may have been a lagging node's.
        let still_lacks = (0..3).all(|_| {
            matches!(self.sample(block..block + 1), Ok(Sample::Lacking(_) | Sample::Headless(_)))
        });
        (shows_later && still_lacks).then(|| pruned(unknown.start))
    }

    /// For a node that says that it has pruned these blocks.
    pub(in crate::scan::node) fn pruned_by_its_word(&self, filter: &Filter) -> Option<Refusal> {
        let mut unknown = filter.blocks.start..self.highest_seen();
        while !unknown.is_empty() {
            let middle = unknown.start.midpoint(unknown.end);
            match self.logs_alone(&filter.within(middle..middle + 1)) {
                Ok(_) => unknown.end = middle,
                Err(refusal) if refusal.remedy == Remedy::Pruned => unknown.start = middle + 1,
                Err(_) => return None,
            }
        }
        (unknown.start > filter.blocks.start).then(|| pruned(unknown.start))
    }

    fn sample(&self, heights: impl Iterator<Item = u64>) -> Result<Sample, Refusal> {
        let heights = Vec::from_iter(heights);
        // On a busy chain the very first block tells.
        let (first, rest) = heights.split_at(heights.len().min(2));
        for heights in [first].into_iter().chain(rest.chunks(8)) {
            for (&height, answer) in heights.iter().zip(self.ask_headers(heights)?) {
                let header = match self.at_or_above(height, answer) {
                    Ok(header) if header.number == height => header,
                    _ if height == 0 => {
                        self.dialect.lacks_block_zero.store(true, Relaxed);
                        continue;
                    }
                    Ok(_) => continue,
                    Err(refusal) if refusal.is_answer || refusal.remedy == Remedy::AwaitBlock => {
                        return Ok(Sample::Headless(height));
                    }
                    Err(refusal) => return Err(refusal),
                };
                if header.bloom().is_some() && height > 0 {
                    match self.promised_logs(&header)? {
                        Some(logs) if logs.is_empty() => return Ok(Sample::Lacking(height)),
                        Some(_) => return Ok(Sample::Shown(height)),
                        None => return Ok(Sample::Unknown),
                    }
                }
            }
        }
        Ok(Sample::Unknown)
    }
}

fn pruned(first: u64) -> Refusal {
    let cause = Cause::new(
        "the node's history is pruned: the first block whose logs it has is {}. \
        Give an archive node with --rpc, or leave out the rest with --from-block {}",
        &[&first, &first],
    );
    Refusal::new(Remedy::Pruned, cause)
}

/// Places in a range: each of the first few, and then ever wider apart.
fn offsets(blocks: &Range<u64>) -> impl Iterator<Item = u64> + use<> {
    let width = blocks.end.saturating_sub(blocks.start);
    let next = |&at: &u64| at.checked_add(if at < 8 { 1 } else { at / 2 });
    std::iter::successors(Some(0), next).take_while(move |&offset| offset < width)
}
