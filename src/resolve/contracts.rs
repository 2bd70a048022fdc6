//! Which ABI sources each contract has, on each chain and at each block.

use std::collections::BTreeSet;

use alloy_primitives::{Address, keccak256};
use indexmap::IndexSet;

use super::Source;

/// In a period, any chain that no version of the contract names.
const OTHER_CHAINS: i64 = -1;

/// In a period, the chain of a table that does not say. Every version holds there.
const UNKNOWN_CHAIN: i64 = 0;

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

/// The sources of one ABI. Among rivals the decoder takes the first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Combination {
    /// Those of the versions that hold, the latest first.
    pub versions: Vec<Source>,
    pub borrowed: Vec<Source>,
    pub own: Option<Source>,
}

/// A chain, a first block, and what holds from there. A row takes the last that it fits.
pub type Period = (i64, u64, Combination);

#[derive(Default)]
pub struct Contracts {
    /// There may be millions, which share a few sources.
    listings: Vec<(Address, Use)>,
    is_sorted: bool,
    sources: IndexSet<Source, foldhash::fast::RandomState>,
    versions: foldhash::HashMap<Address, BTreeSet<Version>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Use {
    /// An index of `sources`.
    Borrows(u32),
    Own,
    /// As `Own`, but it does not list the contract.
    OwnIfListed,
}

impl Contracts {
    /// Lists contracts with the ABI of `source`. An empty source is each one's own.
    pub fn list(&mut self, source: Source, contracts: impl IntoIterator<Item = Address>) {
        let (is_own, itself) = (source.is_empty(), source.address());
        let borrows = Use::Borrows(self.sources.insert_full(source).0 as u32);
        let use_of = |address| if is_own || itself == Some(address) { Use::Own } else { borrows };
        self.listings.extend(contracts.into_iter().map(|address| (address, use_of(address))));
        self.is_sorted = false;
    }

    /// Names contracts that have an ABI of their own, which they keep if they also borrow one.
    pub fn add_owners(&mut self, contracts: impl IntoIterator<Item = Address>) {
        self.listings.extend(contracts.into_iter().map(|address| (address, Use::OwnIfListed)));
        self.is_sorted = false;
    }

    pub fn add_version(&mut self, contract: Address, mut version: Version) {
        if version.source.is_empty() {
            version.source = Source::Contract(contract);
        }
        self.versions.entry(contract).or_default().insert(version);
    }

    /// Each listed contract, with what holds where no version does, and its periods.
    pub fn each(&mut self, mut visit: impl FnMut(&Address, &Combination, &[Period])) {
        self.sort();
        let mut usual = Combination::default();
        let by_contract = self.listings.chunk_by(|a, b| a.0 == b.0);
        for listings in by_contract.filter(|listings| listings[0].1 != Use::OwnIfListed) {
            let address = listings[0].0;
            self.fill(&mut usual, address, listings);
            let periods = self.versions.get(&address).map(|versions| periods(versions, &usual));
            visit(&address, &usual, &periods.unwrap_or_default());
        }
    }

    /// What holds for one row. A contract that is not listed has its own ABI, and where the
    /// chain or the block is not known, every version holds.
    #[cfg(feature = "cli")]
    pub fn at(&mut self, address: Address, chain: Option<u64>, block: Option<u64>) -> Combination {
        self.sort();
        let listings = &self.listings[self.listings.partition_point(|(at, _)| *at < address)..];
        let listings = &listings[..listings.partition_point(|(at, _)| *at == address)];
        let mut combination = Combination::default();
        self.fill(&mut combination, address, listings);
        if let Some(versions) = self.versions.get(&address) {
            let chain = chain.map_or(UNKNOWN_CHAIN, |chain| chain as i64);
            combination.versions = holding(versions, chain, block);
        }
        combination
    }

    fn sort(&mut self) {
        if !std::mem::replace(&mut self.is_sorted, true) {
            self.listings.sort_unstable();
            self.listings.dedup();
        }
    }

    fn fill(&self, usual: &mut Combination, address: Address, listings: &[(Address, Use)]) {
        usual.borrowed.clear();
        usual.borrowed.extend(listings.iter().filter_map(|(_, used)| match used {
            Use::Borrows(source) => Some(self.sources[*source as usize].clone()),
            _ => None,
        }));
        usual.borrowed.sort();
        // Contracts that only borrow share one combination, however many they are.
        let only_borrows = !listings.is_empty() && usual.borrowed.len() == listings.len();
        usual.own = (!only_borrows).then_some(Source::Contract(address));
    }
}

/// The sources of the versions that hold at a block, the latest first.
fn holding(versions: &BTreeSet<Version>, chain: i64, block: Option<u64>) -> Vec<Source> {
    let holds = |version: &&Version| {
        (chain == UNKNOWN_CHAIN || [0, chain].contains(&(version.chain as i64)))
            && block.is_none_or(|block| {
                version.from_block <= block && (version.to_block == 0 || block <= version.to_block)
            })
    };
    versions.iter().rev().filter(holds).map(|version| version.source.clone()).collect()
}

/// Cuts a contract's history wherever a version starts or ends.
fn periods(versions: &BTreeSet<Version>, usual: &Combination) -> Vec<Period> {
    let named_chains = versions.iter().map(|version| version.chain as i64);
    let chains: BTreeSet<_> = named_chains.chain([OTHER_CHAINS, UNKNOWN_CHAIN]).collect();
    let cuts =
        versions.iter().flat_map(|version| [version.from_block, version.to_block.wrapping_add(1)]);
    let cuts: BTreeSet<_> = cuts.chain([0]).collect();
    let period = |chain: i64, start: u64| {
        (
            chain,
            start,
            Combination { versions: holding(versions, chain, Some(start)), ..usual.clone() },
        )
    };
    let mut periods: Vec<_> = chains
        .iter()
        .flat_map(|&chain| cuts.iter().map(move |&start| period(chain, start)))
        .collect();
    periods.dedup_by(|later, earlier| later.0 == earlier.0 && later.2 == earlier.2);
    periods
}

impl Combination {
    /// A name for it that separate processes agree on.
    pub fn key(&self) -> [u8; 8] {
        let mut bytes = Vec::new();
        for sources in [&self.versions[..], &self.borrowed, self.own.as_slice()] {
            for source in sources {
                let (tag, text) = match source {
                    Source::Contract(address) => (b'a', address.as_slice()),
                    Source::Name(name) => (b'n', name.as_bytes()),
                };
                bytes.extend([&[tag][..], &text.len().to_le_bytes(), text].concat());
            }
            bytes.push(b';');
        }
        *keccak256(bytes).first_chunk().expect("a hash has 32 bytes")
    }
}
