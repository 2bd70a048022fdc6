//! Which blocks have been read for each contract.

use std::collections::HashMap;
use std::ops::Range;

use alloy_primitives::Address;

/// Blocks that are still to be read for a contract.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub address: Address,
    pub blocks: Range<u64>,
}

/// Each contract's ranges are in order, and no two touch.
#[derive(Default)]
pub struct Coverage(HashMap<Address, Vec<Range<u64>>>);

impl Coverage {
    /// Returns the whole range that the blocks are now part of.
    pub fn add(&mut self, address: Address, blocks: Range<u64>) -> Range<u64> {
        let ranges = self.0.entry(address).or_default();
        let first = ranges.partition_point(|range| range.end < blocks.start);
        let last = ranges.partition_point(|range| range.start <= blocks.end);
        let hull = |a: Range<u64>, b: &Range<u64>| a.start.min(b.start)..a.end.max(b.end);
        let whole = ranges[first..last].iter().fold(blocks, hull);
        ranges.splice(first..last, [whole.clone()]);
        whole
    }

    /// The parts of `wanted` that are not covered, or that are to be read `again`.
    pub fn gaps(&self, address: Address, wanted: Range<u64>, again: &Range<u64>) -> Vec<Gap> {
        let outside_again = |range: &Range<u64>| {
            [range.start..range.end.min(again.start), range.start.max(again.end)..range.end]
        };
        let covered = self.0.get(&address).into_iter().flatten().flat_map(outside_again);
        let (mut gaps, mut from) = (Vec::new(), wanted.start);
        for range in covered.filter(|range| !range.is_empty()) {
            gaps.push(from..range.start.min(wanted.end));
            from = from.max(range.end);
        }
        gaps.push(from..wanted.end);
        gaps.into_iter()
            .filter(|gap| !gap.is_empty())
            .map(|blocks| Gap { address, blocks })
            .collect()
    }

    /// Each contract and the first block that was read for it.
    pub fn starts(&self) -> impl Iterator<Item = (Address, u64)> {
        self.0.iter().map(|(&address, ranges)| (address, ranges[0].start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_the_blocks_that_a_plain_set_lacks() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut range = |longest| {
            let start = random.u64(0..40);
            start..start + random.u64(1..longest)
        };
        for _ in 0..500 {
            let (mut coverage, added) = (Coverage::default(), [(); 6].map(|()| range(8)));
            for blocks in &added {
                coverage.add(Address::ZERO, blocks.clone());
            }
            let (wanted, again) = (range(40), range(8));
            let is_gap = |n: &u64| again.contains(n) || !added.iter().any(|r| r.contains(n));
            let gaps = coverage.gaps(Address::ZERO, wanted.clone(), &again);
            assert!(gaps.into_iter().flat_map(|gap| gap.blocks).eq(wanted.filter(is_gap)));
        }
    }
}
