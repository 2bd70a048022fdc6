//! Cuts a contract's history wherever a version or an implementation starts or ends.
//!
//! An upgrade to an implementation that the registry has counts as a version. One to any other
//! leaves the rows in doubt, unless a row of `abi_versions` was written with that upgrade in mind.

use std::collections::BTreeSet;

use alloy_primitives::Address;
use foldhash::{HashMap, HashSet};

use super::upgrades::{Position, Reign, Sighting, Upgrades};
use super::{Combination, Source};

/// In a period, any chain that no version of the contract names.
const OTHER_CHAINS: i64 = -1;

/// In a period, the chain of a table that does not say. Every version holds there.
pub(super) const UNKNOWN_CHAIN: i64 = 0;

/// An ABI whose events all have one of these in their names describes only the proxy itself.
const PROXY_WORDS: [&str; 6] = ["Upgrad", "Admin", "Owner", "Beacon", "Proxy", "Implementation"];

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

/// A row takes the last period that it fits.
pub struct Period {
    pub chain: i64,
    pub start: Position,
    pub held: Combination,
    /// The implementation whose ABI would end the doubt, if it is known.
    pub lacking: Option<Address>,
}

/// All that makes a contract's ABI depend on the chain or the block.
#[derive(Default)]
pub struct Histories {
    versions: HashMap<Address, BTreeSet<Version>>,
    upgrades: Upgrades,
    /// The contracts and implementations that have an ABI.
    known: HashSet<Address>,
    implementations: HashMap<Address, BTreeSet<Address>>,
    /// The contracts whose ABI, apart from any implementation's, is more than a proxy's.
    described: HashSet<Address>,
}

impl Histories {
    pub fn add_version(&mut self, contract: Address, mut version: Version) {
        if version.source.is_empty() {
            version.source = Source::Contract(contract);
        }
        self.versions.entry(contract).or_default().insert(version);
    }

    pub fn add_sighting(&mut self, sighting: Sighting) {
        self.upgrades.add(sighting);
    }

    /// Names an ABI of the registry, and its events. Only upgrades need to know.
    pub fn add_abi(
        &mut self,
        contract: Address,
        implementation: Option<Address>,
        events: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        self.known.extend(implementation.into_iter().chain([contract]));
        let is_more =
            |name: &str| !name.is_empty() && !PROXY_WORDS.iter().any(|w| name.contains(w));
        if let Some(implementation) = implementation {
            self.implementations.entry(contract).or_default().insert(implementation);
        } else if events.into_iter().any(|name| is_more(name.as_ref())) {
            self.described.insert(contract);
        }
    }

    /// The versions that hold at a block, the latest first.
    pub(super) fn holding(
        &self,
        contract: Address,
        chain: i64,
        block: Option<u64>,
    ) -> Vec<&Version> {
        let holds = |version: &&Version| {
            (chain == UNKNOWN_CHAIN || [0, chain].contains(&(version.chain as i64)))
                && block.is_none_or(|block| {
                    version.from_block <= block
                        && (version.to_block == 0 || block <= version.to_block)
                })
        };
        self.versions.get(&contract).into_iter().flatten().rev().filter(holds).collect()
    }

    /// None if `usual` always holds.
    pub(super) fn periods(&self, contract: Address, usual: &Combination) -> Vec<Period> {
        let versions = || self.versions.get(&contract).into_iter().flatten();
        let seen_on = self.upgrades.of(contract).map(|sighting| sighting.chain);
        let mut chains =
            BTreeSet::from_iter(versions().map(|one| one.chain).chain(seen_on).map(|id| id as i64));
        if chains.is_empty() {
            return Vec::new();
        }
        chains.extend([OTHER_CHAINS, UNKNOWN_CHAIN]);
        let ends = || versions().flat_map(|one| [one.from_block, one.to_block.wrapping_add(1)]);
        let mut periods = Vec::new();
        for chain in chains {
            let reigns = self.upgrades.reigns(contract, chain as u64);
            let starts = ends().map(|block| (block, 0)).chain(reigns.iter().map(|one| one.start));
            for start in BTreeSet::from_iter(starts) {
                periods.push(self.period(contract, chain, start, &reigns, usual));
            }
        }
        periods.dedup_by(|later, earlier| {
            (later.chain, &later.held, later.lacking)
                == (earlier.chain, &earlier.held, earlier.lacking)
        });
        if periods.iter().all(|period| period.held == *usual) {
            periods.clear();
        }
        periods
    }

    fn period(
        &self,
        contract: Address,
        chain: i64,
        start: Position,
        reigns: &[Reign],
        usual: &Combination,
    ) -> Period {
        let (earlier, later) = reigns.split_at(reigns.partition_point(|one| one.start <= start));
        let reign = earlier[earlier.len() - 1];
        // A version that starts in the block of an upgrade starts with the upgrade.
        let is_before_upgrade = later.first().is_some_and(|next| next.start.0 == start.0);
        let block = start.0.saturating_sub(is_before_upgrade.into());
        let running = reign.implementation.or_else(|| self.only_unnamed(contract, reigns));
        let known = running.filter(|one| self.known.contains(one));
        let is_informed = |version: &&Version| {
            version.from_block.max(version.to_block) >= reign.start.0
                && (known.is_some() || running.is_none() || version.source.address() != running)
        };
        let (informed, older): (Vec<_>, Vec<_>) =
            self.holding(contract, chain, Some(block)).into_iter().partition(is_informed);
        let sources = |versions: Vec<&Version>| {
            Vec::from_iter(versions.into_iter().map(|v| v.source.clone()))
        };
        let (informed, older) = (sources(informed), sources(older));

        let mut held = usual.clone();
        if !informed.is_empty() {
            held.versions = informed;
        } else if let Some(implementation) = known {
            held.versions = vec![Source::Contract(implementation)];
        } else if !reign.is_first {
            (held.versions, held.is_doubtful) = (older.clone(), true);
        } else if (running.is_some() || !later.is_empty()) && self.has_implementations(usual) {
            // The ABI that was given without an implementation is that of the first.
            held.versions = usual.sources().filter_map(|source| self.plain(source)).collect();
            held.is_doubtful = held.versions.is_empty();
        }
        held.borrowed.splice(..0, older);
        Period { chain, start, lacking: running.filter(|_| held.is_doubtful), held }
    }

    /// Where the logs name all of a proxy's implementations but one, that one came first.
    fn only_unnamed(&self, proxy: Address, reigns: &[Reign]) -> Option<Address> {
        let named = BTreeSet::from_iter(reigns.iter().filter_map(|reign| reign.implementation));
        let filed = self.implementations.get(&proxy)?;
        let is_one_more =
            !named.is_empty() && named.is_subset(filed) && filed.len() == named.len() + 1;
        filed.difference(&named).next().copied().filter(|_| is_one_more)
    }

    fn has_implementations(&self, usual: &Combination) -> bool {
        usual
            .sources()
            .filter_map(Source::address)
            .any(|one| self.implementations.contains_key(&one))
    }

    fn plain(&self, source: &Source) -> Option<Source> {
        match source.address() {
            Some(address) => self.described.contains(&address).then_some(Source::Plain(address)),
            None => Some(source.clone()),
        }
    }
}
