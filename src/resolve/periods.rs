//! Cuts a contract's history wherever a version or an implementation starts or ends.
//!
//! An upgrade to an implementation that the registry has counts as a version. After one to any
//! other, the ABI is missing, unless a row of `abi_versions` was written with that upgrade in mind.

use std::collections::BTreeSet;

use alloy_primitives::Address;
use foldhash::HashMap;

use super::filings::Filings;
use super::upgrades::{ImplementationRange, Position, Upgrade, Upgrades};
use super::{Chain, Combination, Source, SourceOnChain};

/// A row of `abi_versions`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub from_block: u64,
    /// 0 is any chain.
    pub chain: u64,
    /// Included. 0 is no end.
    pub to_block: u64,
    /// An empty one is the contract itself.
    pub source: Source,
}

/// It lasts until the next period of its chain.
pub struct Period {
    pub chain: Chain,
    pub start: Position,
    /// `None` on a chain where the address is not listed.
    pub sources: Option<Combination>,
    /// The implementation whose ABI is missing, if it is known.
    pub lacking: Option<Address>,
}

impl Period {
    pub(super) fn whole(chain: Chain, sources: Option<Combination>) -> Self {
        Self { chain, start: (0, 0), sources, lacking: None }
    }

    pub fn versions(&self) -> &[SourceOnChain] {
        self.sources.as_ref().map_or(&[], |sources| &sources.versions)
    }
}

/// The records of which ABI held when.
#[derive(Default)]
pub(super) struct Histories {
    versions: HashMap<Address, BTreeSet<Version>>,
    upgrades: Upgrades,
}

impl Histories {
    pub fn add_version(&mut self, contract: Address, mut version: Version) {
        if version.source.is_empty() {
            version.source = Source::Contract(contract);
        }
        self.versions.entry(contract).or_default().insert(version);
    }

    pub fn add_upgrade(&mut self, upgrade: Upgrade) {
        self.upgrades.add(upgrade);
    }

    pub fn has(&self, contract: Address) -> bool {
        self.versions.contains_key(&contract) || self.upgrades.of(contract).next().is_some()
    }

    /// The chains that a contract's records name, and those on which its versions' ABIs differ.
    pub fn chains(&self, contract: Address, filings: &Filings) -> impl Iterator<Item = u64> {
        let of_versions = self
            .versions_of(contract)
            .flat_map(|version| filings.differing_chains(&version.source).chain([version.chain]));
        of_versions.chain(self.upgrades.of(contract).map(|upgrade| upgrade.chain))
    }

    fn versions_of(&self, contract: Address) -> impl DoubleEndedIterator<Item = &Version> {
        self.versions.get(&contract).into_iter().flatten()
    }
}

/// One contract on one chain.
pub(super) struct History<'a> {
    pub contract: Address,
    pub chain: Chain,
    pub records: &'a Histories,
    pub filings: &'a Filings,
}

impl History<'_> {
    /// `usual` is what holds where no record does.
    pub fn periods(&self, usual: Option<Combination>) -> Vec<Period> {
        let Some(usual) = usual else {
            return vec![Period::whole(self.chain, None)];
        };
        let ranges = self.records.upgrades.ranges(self.contract, self.chain.id());
        let versions = self.holding(None).map(|version| (version.from_block, version.to_block));
        let readings = ranges.iter().filter_map(|range| range.read_at).map(|block| (block, block));
        let ends = versions.chain(readings).flat_map(|(first, last)| [first, last.wrapping_add(1)]);
        let starts = ends.map(|block| (block, 0)).chain(ranges.iter().map(|range| range.start));
        let starts = BTreeSet::from_iter(starts).into_iter();
        let mut periods = Vec::from_iter(starts.map(|start| self.period(start, &ranges, &usual)));
        periods.dedup_by(|a, b| (&a.sources, a.lacking) == (&b.sources, b.lacking));
        periods
    }

    /// For input that has no upgrades beside it.
    #[cfg(feature = "cli")]
    pub fn with_versions(&self, usual: Combination, block: Option<u64>) -> Combination {
        Combination { versions: self.sources(self.holding(block)), ..usual }
    }

    /// The versions that hold at a block, the latest first.
    fn holding(&self, block: Option<u64>) -> impl Iterator<Item = &Version> {
        self.records.versions_of(self.contract).rev().filter(move |version| {
            let last = if version.to_block == 0 { u64::MAX } else { version.to_block };
            self.chain.takes(version.chain)
                && block.is_none_or(|block| (version.from_block..=last).contains(&block))
        })
    }

    /// A version that names its own contract picks the ABI that was added without an implementation.
    fn sources<'v>(&self, versions: impl IntoIterator<Item = &'v Version>) -> Vec<SourceOnChain> {
        let source = |version: &Version| {
            let lent = self.filings.lent(version.source.clone(), self.chain);
            let is_itself = version.source.address() == Some(self.contract);
            if is_itself && self.filings.has_plain(&lent) { lent.plain() } else { lent }
        };
        versions.into_iter().map(source).collect()
    }

    fn period(
        &self,
        start: Position,
        ranges: &[ImplementationRange],
        usual: &Combination,
    ) -> Period {
        let (earlier, later) = ranges.split_at(ranges.partition_point(|one| one.start <= start));
        let range = earlier[earlier.len() - 1];
        // A version that starts in the block of an upgrade starts with the upgrade.
        let is_before_upgrade = later.first().is_some_and(|next| next.start.0 == start.0);
        let block = start.0.saturating_sub(is_before_upgrade.into());
        let unplaced = self.unplaced(ranges, usual);
        let running = range.implementation.or_else(|| self.only_unnamed(ranges, usual));
        let known = running.filter(|one| self.filings.has_abi(*one, self.chain));
        let is_informed = |version: &&Version| {
            version.from_block.max(version.to_block) >= range.start.0
                && (known.is_some() || running.is_none() || version.source.address() != running)
        };
        let (informed, older): (Vec<_>, Vec<_>) = self.holding(Some(block)).partition(is_informed);
        let (informed, older) = (self.sources(informed), self.sources(older));
        // Outside the block of a reading, any ABI that no record places may have held instead.
        let is_certain = range.is_announced || range.read_at == Some(start.0);

        let mut sources = usual.clone();
        if !informed.is_empty() {
            sources.versions = informed;
        } else if let Some(implementation) = known {
            sources.versions = vec![self.filings.own(Source::Contract(implementation), self.chain)];
            if !is_certain {
                sources.versions.extend(unplaced);
                sources.versions.extend(usual.usual_sources().map(SourceOnChain::plain));
            }
        } else if !range.is_first {
            (sources.versions, sources.lacks_abi) = (older.clone(), true);
        } else if (running.is_some() || !later.is_empty()) && !self.filed(usual).is_empty() {
            // The ABI that was given without an implementation is that of the first.
            let is_described = |one: &&SourceOnChain| {
                one.source.address().is_none() || self.filings.is_described(one)
            };
            let described = usual.usual_sources().filter(is_described);
            sources.versions = described.map(SourceOnChain::plain).collect();
            sources.lacks_abi = sources.versions.is_empty();
            if !is_certain && !sources.lacks_abi {
                sources.versions.extend(unplaced);
            }
        }
        sources.borrowed.splice(..0, older);
        let lacking = running.filter(|_| sources.lacks_abi);
        Period { chain: self.chain, start, sources: Some(sources), lacking }
    }

    /// The implementations that the registry has for the contract, or for a proxy that it borrows from.
    fn filed(&self, usual: &Combination) -> BTreeSet<Address> {
        usual.usual_sources().flat_map(|source| self.filings.implementations(source)).collect()
    }

    /// Those of them whose time no log starts or ends, and no version gives.
    fn unplaced(&self, ranges: &[ImplementationRange], usual: &Combination) -> Vec<SourceOnChain> {
        let mut unplaced = self.filed(usual);
        for (at, range) in ranges.iter().enumerate() {
            let ends_at_log = ranges.get(at + 1).is_some_and(|next| next.starts_at_log);
            if let Some(placed) =
                range.implementation.filter(|_| range.starts_at_log || ends_at_log)
            {
                unplaced.remove(&placed);
            }
        }
        for placed in self.holding(None).filter_map(|version| version.source.address()) {
            unplaced.remove(&placed);
        }
        unplaced
            .into_iter()
            .map(|one| self.filings.lent(Source::Contract(one), self.chain))
            .collect()
    }

    /// Where the logs name all of a proxy's implementations but one, only that one can have come first.
    fn only_unnamed(&self, ranges: &[ImplementationRange], usual: &Combination) -> Option<Address> {
        let named = BTreeSet::from_iter(ranges.iter().filter_map(|range| range.implementation));
        let filed = self.filed(usual);
        let is_one_more =
            !named.is_empty() && named.is_subset(&filed) && filed.len() == named.len() + 1;
        filed.difference(&named).next().copied().filter(|_| is_one_more)
    }
}
