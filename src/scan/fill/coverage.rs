//! Which blocks have been read for each contract.
//!
//! Contracts that advance together are recorded as a set, so that a step writes a few rows for
//! any number of them. A set never changes, and its id stands in a row where an address would.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use alloy_primitives::{Address, keccak256};
use foldhash::{HashMap, HashSet};

/// So many contracts become a set, and so many sets of about one size become a larger one.
const JOINED_AT: usize = 16;

/// Blocks that are still to be read for a contract.
#[derive(Clone, Debug, PartialEq)]
pub struct Gap {
    pub address: Address,
    pub blocks: Range<u64>,
}

/// Stands in a gap of a dataset that is not asked for by address.
pub const ALL_CONTRACTS: Address = Address::ZERO;

impl Gap {
    /// The same blocks as gaps that are in order and do not touch.
    pub fn for_all_contracts(blocks: impl IntoIterator<Item = Range<u64>>) -> Arc<[Self]> {
        let mut ranges = Ranges::default();
        blocks.into_iter().for_each(|blocks| _ = ranges.add(ALL_CONTRACTS, blocks));
        let joined = ranges.0.into_values().flatten();
        joined.map(|blocks| Self { address: ALL_CONTRACTS, blocks }).collect()
    }

    /// The gaps are in the order of their addresses.
    pub fn any_holds(gaps: &[Self], address: Address, block: u64) -> bool {
        let from = &gaps[gaps.partition_point(|gap| gap.address < address)..];
        from.iter().take_while(|gap| gap.address == address).any(|gap| gap.blocks.contains(&block))
    }

    pub fn within(&self, blocks: &Range<u64>) -> Option<Self> {
        let blocks = self.blocks.start.max(blocks.start)..self.blocks.end.min(blocks.end);
        (!blocks.is_empty()).then_some(Self { address: self.address, blocks })
    }
}

/// Gaps that a reading is to fill, and the key that their coverage is filed under.
pub struct Claim {
    pub key: String,
    /// In the order of their addresses.
    pub gaps: Arc<[Gap]>,
}

impl Claim {
    pub fn contracts(&self) -> usize {
        self.gaps.chunk_by(|a, b| a.address == b.address).count()
    }

    /// From its lowest block to its highest.
    pub fn span(&self) -> Option<Range<u64>> {
        let all = self.gaps.iter().map(|gap| gap.blocks.clone());
        all.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }
}

/// Each one's ranges are in order, and no two touch.
#[derive(Default)]
struct Ranges(HashMap<Address, Vec<Range<u64>>>);

impl Ranges {
    /// Returns the whole range that the blocks are now part of.
    fn add(&mut self, address: Address, blocks: Range<u64>) -> Range<u64> {
        let ranges = self.0.entry(address).or_default();
        let first = ranges.partition_point(|range| range.end < blocks.start);
        let last = ranges.partition_point(|range| range.start <= blocks.end);
        let hull = |a: Range<u64>, b: &Range<u64>| a.start.min(b.start)..a.end.max(b.end);
        let whole = ranges[first..last].iter().fold(blocks, hull);
        ranges.splice(first..last, [whole.clone()]);
        whole
    }
}

#[derive(Default)]
pub struct Coverage {
    of_contracts: Ranges,
    of_sets: Ranges,
    sets: HashMap<Address, Vec<Address>>,
}

/// What has to be written for some blocks that were read.
#[derive(Default)]
pub struct Record {
    /// Ids and members.
    pub new_sets: Vec<(Address, Vec<Address>)>,
    pub rows: Vec<Gap>,
}

impl Coverage {
    pub fn with_sets(sets: HashMap<Address, Vec<Address>>) -> Self {
        Self { sets, ..Self::default() }
    }

    /// For a contract or a set. Returns the whole range that the blocks are now part of.
    pub fn add(&mut self, address: Address, blocks: Range<u64>) -> Range<u64> {
        let Some(members) = self.sets.get(&address) else {
            return self.of_contracts.add(address, blocks);
        };
        for &member in members {
            self.of_contracts.add(member, blocks.clone());
        }
        self.of_sets.add(address, blocks)
    }

    /// Adds what was read.
    pub fn record(&mut self, read: impl IntoIterator<Item = Gap>) -> Record {
        let (mut together, mut record) = (BTreeMap::<_, HashSet<_>>::new(), Record::default());
        for Gap { address, blocks } in read {
            together.entry((blocks.start, blocks.end)).or_default().insert(address);
        }
        for ((start, end), contracts) in together {
            for address in self.in_sets(contracts, &mut record) {
                record.rows.push(Gap { address, blocks: self.add(address, start..end) });
            }
        }
        record
    }

    /// A few sets and contracts that make up `contracts`.
    fn in_sets(&mut self, mut contracts: HashSet<Address>, record: &mut Record) -> Vec<Address> {
        let mut by_size = BTreeMap::<u32, Vec<Address>>::new();
        if contracts.len() >= JOINED_AT {
            let mut known = Vec::from_iter(&self.sets);
            known.sort_by_key(|(id, members)| (std::cmp::Reverse(members.len()), **id));
            for (id, members) in known {
                if members.iter().all(|member| contracts.contains(member)) {
                    members.iter().for_each(|member| _ = contracts.remove(member));
                    by_size.entry(members.len().ilog(JOINED_AT)).or_default().push(*id);
                }
            }
        }
        by_size.entry(0).or_default().extend(contracts);
        let mut parts = Vec::new();
        while let Some((_, alike)) = by_size.pop_first() {
            if alike.len() < JOINED_AT {
                parts.extend(alike);
                continue;
            }
            let members = |part: &Address| self.sets.get(part).cloned().unwrap_or(vec![*part]);
            let members = Vec::from_iter(BTreeSet::from_iter(alike.iter().flat_map(members)));
            let id = Address::from_word(keccak256(
                members.iter().flat_map(|one| one.0).collect::<Vec<_>>(),
            ));
            by_size.entry(members.len().ilog(JOINED_AT)).or_default().push(id);
            record.new_sets.push((id, members.clone()));
            self.sets.insert(id, members);
        }
        parts
    }

    /// The parts of `wanted` that are not covered.
    pub fn gaps(&self, address: Address, wanted: Range<u64>) -> Vec<Gap> {
        self.gaps_forgetting(address, wanted, &(0..0))
    }

    /// The same, as if the `forgotten` blocks had never been read.
    pub fn gaps_forgetting(
        &self,
        address: Address,
        wanted: Range<u64>,
        forgotten: &Range<u64>,
    ) -> Vec<Gap> {
        let remembered = |range: &Range<u64>| {
            [range.start..range.end.min(forgotten.start), range.start.max(forgotten.end)..range.end]
        };
        let covered = self.of_contracts.0.get(&address).into_iter().flatten().flat_map(remembered);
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
        self.of_contracts.0.iter().map(|(&address, ranges)| (address, ranges[0].start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_writes_few_rows_and_they_load_as_the_same_coverage() {
        let mut random = fastrand::Rng::with_seed(2);
        let address = |n: u64| Address::left_padding_from(&n.to_be_bytes());
        let (mut contracts, mut next) = (Vec::from_iter(0..1000), 1000);
        let (mut coverage, mut stored) = (Coverage::default(), Record::default());
        for block in 0..300 {
            contracts.extend(next..next + 3);
            next += 3;
            if random.u8(..50) == 0 {
                contracts.swap_remove(random.usize(..contracts.len()));
            }
            let gap = |&n: &u64| Gap { address: address(n), blocks: block..block + 1 };
            let record = coverage.record(contracts.iter().map(gap));
            assert!(record.rows.len() < 3 * JOINED_AT);
            stored.new_sets.extend(record.new_sets);
            stored.rows.extend(record.rows);
        }
        let mut loaded = Coverage::with_sets(stored.new_sets.into_iter().collect());
        stored.rows.into_iter().for_each(|row| _ = loaded.add(row.address, row.blocks));
        assert_eq!(loaded.of_contracts.0, coverage.of_contracts.0);
        assert_eq!(loaded.of_contracts.0.len() as u64, next);
    }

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
            let gaps = coverage.gaps_forgetting(Address::ZERO, wanted.clone(), &again);
            assert!(gaps.into_iter().flat_map(|gap| gap.blocks).eq(wanted.filter(is_gap)));
        }
    }
}
