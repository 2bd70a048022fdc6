//! Which ABI sources each contract has, on each chain and at each block.

use alloy_primitives::{Address, keccak256};
use indexmap::IndexSet;

use super::Source;
use super::periods::{Histories, Period};

/// The sources of one ABI. Among rivals the decoder takes the first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Combination {
    /// Those of the versions that hold, the latest first.
    pub versions: Vec<Source>,
    pub borrowed: Vec<Source>,
    pub own: Option<Source>,
    /// After an upgrade, the ABI may not be that of the code which ran.
    pub is_doubtful: bool,
}

#[derive(Default)]
pub struct Contracts {
    /// There may be millions, which share a few sources.
    listings: Vec<(Address, Use)>,
    is_sorted: bool,
    sources: IndexSet<Source, foldhash::fast::RandomState>,
    pub histories: Histories,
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

    /// Each listed contract, with what holds where no version does, and its periods.
    pub fn each(&mut self, mut visit: impl FnMut(&Address, &Combination, &[Period])) {
        self.sort();
        let mut usual = Combination::default();
        let by_contract = self.listings.chunk_by(|a, b| a.0 == b.0);
        for listings in by_contract.filter(|listings| listings[0].1 != Use::OwnIfListed) {
            let address = listings[0].0;
            self.fill(&mut usual, address, listings);
            visit(&address, &usual, &self.histories.periods(address, &usual));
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
        let chain = chain.map_or(super::periods::UNKNOWN_CHAIN, |chain| chain as i64);
        let versions = self.histories.holding(address, chain, block);
        combination.versions = versions.into_iter().map(|one| one.source.clone()).collect();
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

impl Combination {
    /// Those that hold wherever no version does.
    pub(super) fn sources(&self) -> impl Iterator<Item = &Source> {
        self.borrowed.iter().chain(&self.own)
    }

    /// A name for it that separate processes agree on. Its lowest bit is `is_doubtful`.
    pub fn key(&self) -> [u8; 8] {
        let mut bytes = Vec::new();
        for sources in [&self.versions[..], &self.borrowed, self.own.as_slice()] {
            for source in sources {
                let (tag, text) = match source {
                    Source::Contract(address) => (b'a', address.as_slice()),
                    Source::Plain(address) => (b'p', address.as_slice()),
                    Source::Name(name) => (b'n', name.as_bytes()),
                };
                bytes.extend([&[tag][..], &text.len().to_le_bytes(), text].concat());
            }
            bytes.push(b';');
        }
        let mut key: [u8; 8] = *keccak256(bytes).first_chunk().expect("a hash has 32 bytes");
        key[0] = key[0] & !1 | u8::from(self.is_doubtful);
        key
    }
}
