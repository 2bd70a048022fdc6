//! Which ABI sources each contract has, on each chain and at each block.

use std::collections::BTreeSet;

use alloy_primitives::Address;
use indexmap::IndexSet;

use super::filings::Filings;
use super::periods::{Histories, History, Period};
use super::{ANY_CHAIN, Chain, Combination, Filing, Source, Upgrade, Version};

#[derive(Default)]
pub struct Resolver {
    /// A contract that has an ABI or a version needs no other row to be listed. A dbt model names
    /// its contracts instead.
    pub lists_owners: bool,
    /// There may be millions, which share a few sources.
    listings: Vec<Listing>,
    is_sorted: bool,
    sources: IndexSet<Source, foldhash::fast::RandomState>,
    filings: Filings,
    histories: Histories,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Listing {
    address: Address,
    chain_id: u64,
    uses: Uses,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Uses {
    /// An index of `sources`.
    Borrowed(u32),
    Own,
    /// As `Own`, but it lists the contract only under `lists_owners`.
    OwnIfListed,
}

/// What holds for the rows of one address.
pub enum Held {
    /// At every block of one chain, or of all.
    Always { only_chain: u64, sources: Combination },
    /// A row takes the last period that it fits.
    ByPeriod(Vec<Period>),
}

/// An implementation that ran, and whose ABI the registry lacks.
#[cfg(feature = "cli")]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct MissingAbi {
    pub proxy: Address,
    pub implementation: Address,
    /// 0 for the first implementation.
    pub from_block: u64,
}

impl Held {
    /// What always holds has one period, for any chain.
    pub fn into_periods(self) -> Vec<Period> {
        match self {
            Self::ByPeriod(periods) => periods,
            Self::Always { sources, .. } => vec![Period::whole(Chain::Other, Some(sources))],
        }
    }

    pub fn combinations(&self) -> impl Iterator<Item = &Combination> {
        let (always, periods) = match self {
            Self::Always { sources, .. } => (Some(sources), &[][..]),
            Self::ByPeriod(periods) => (None, &periods[..]),
        };
        always.into_iter().chain(periods.iter().filter_map(|period| period.sources.as_ref()))
    }
}

impl Resolver {
    /// Lists contracts with the ABI of `source`. An empty source is each one's own.
    pub fn list_on(
        &mut self,
        chain_id: u64,
        source: Source,
        contracts: impl IntoIterator<Item = Address>,
    ) {
        let uses = match source.is_empty() {
            true => Uses::Own,
            false => Uses::Borrowed(self.sources.insert_full(source).0 as u32),
        };
        self.add_listings(contracts.into_iter().map(|address| Listing { address, chain_id, uses }));
    }

    /// Names an ABI of the registry, which its contract keeps if it also borrows one. The names of
    /// its events matter only beside upgrades.
    pub fn add_abi(
        &mut self,
        filing: Filing,
        event_names: impl IntoIterator<Item = impl AsRef<str>>,
    ) {
        let Filing { contract: address, chain_id, .. } = filing;
        self.add_listings([Listing { address, chain_id, uses: Uses::OwnIfListed }]);
        self.filings.add(filing, event_names);
    }

    pub fn add_version(&mut self, address: Address, version: Version) {
        self.add_listings([Listing { address, chain_id: version.chain, uses: Uses::OwnIfListed }]);
        self.histories.add_version(address, version);
    }

    pub fn add_upgrade(&mut self, upgrade: Upgrade) {
        self.histories.add_upgrade(upgrade);
    }

    /// Visits each address that is listed on some chain.
    pub fn each(&mut self, mut visit: impl FnMut(Address, Held)) {
        self.sort();
        for listings in self.listings.chunk_by(|a, b| a.address == b.address) {
            if listings.iter().any(|listing| self.lists(listing)) {
                visit(listings[0].address, self.held(listings));
            }
        }
    }

    /// What holds for one row, if its contract is listed. Where the block is not known, every
    /// version holds.
    #[cfg(feature = "cli")]
    pub fn at(
        &mut self,
        address: Address,
        chain: Chain,
        block: Option<u64>,
    ) -> Option<Combination> {
        self.sort();
        let usual = self.usual(self.listings_of(address), chain)?;
        Some(self.history(address, chain).with_versions(usual, block))
    }

    /// What holds for one address, if it is listed on some chain.
    #[cfg(feature = "cli")]
    pub fn held_by(&mut self, address: Address) -> Option<Held> {
        self.sort();
        let listings = self.listings_of(address);
        listings.iter().any(|listing| self.lists(listing)).then(|| self.held(listings))
    }

    /// The implementations that ran on a chain and have no ABI, each once: a beacon's upgrade
    /// reaches all its proxies, and one ABI serves them all.
    #[cfg(feature = "cli")]
    pub fn missing_abis(&mut self, chain: u64) -> Vec<MissingAbi> {
        let mut missing = indexmap::IndexMap::new();
        self.each(|proxy, held| {
            for Period { start: (from_block, _), lacking, .. } in
                held.into_periods().into_iter().filter(|period| period.chain == Chain::Id(chain))
            {
                if let Some(implementation) = lacking {
                    let one = MissingAbi { proxy, implementation, from_block };
                    missing.entry(implementation).or_insert(one);
                }
            }
        });
        missing.into_values().collect()
    }

    /// The single ABIs that a combination is made of, each as a version would name it.
    #[cfg(feature = "cli")]
    pub fn single_abis(&self, sources: &Combination) -> IndexSet<super::SourceOnChain> {
        sources.all().flat_map(|source| self.filings.single_abis(source)).collect()
    }

    #[cfg(feature = "cli")]
    fn listings_of(&self, address: Address) -> &[Listing] {
        let listings = &self.listings[self.listings.partition_point(|one| one.address < address)..];
        &listings[..listings.partition_point(|one| one.address == address)]
    }

    fn add_listings(&mut self, listings: impl IntoIterator<Item = Listing>) {
        self.listings.extend(listings);
        self.is_sorted = false;
    }

    fn sort(&mut self) {
        if !std::mem::replace(&mut self.is_sorted, true) {
            self.listings.sort_unstable();
            self.listings.dedup();
        }
    }

    fn lists(&self, listing: &Listing) -> bool {
        self.lists_owners || listing.uses != Uses::OwnIfListed
    }

    fn history(&self, contract: Address, chain: Chain) -> History<'_> {
        History { contract, chain, records: &self.histories, filings: &self.filings }
    }

    /// `listings` are those of one address.
    fn held(&self, listings: &[Listing]) -> Held {
        let Listing { address, chain_id, .. } = listings[0];
        let mut lenders_chains = self.lenders_chains(listings).peekable();
        let is_on_one_chain = listings.iter().all(|listing| listing.chain_id == chain_id)
            && (chain_id != ANY_CHAIN || lenders_chains.peek().is_none());
        if is_on_one_chain && !self.histories.has(address) {
            let sources = self.usual(listings, Chain::new(chain_id)).expect("it is listed");
            return Held::Always { only_chain: chain_id, sources };
        }

        let named = listings.iter().map(|listing| listing.chain_id).chain(lenders_chains);
        let named = named.chain(self.histories.chains(address, &self.filings)).map(Chain::new);
        let mut periods = Vec::new();
        for chain in BTreeSet::from_iter(named.chain([Chain::Other, Chain::Unknown])) {
            periods.extend(self.history(address, chain).periods(self.usual(listings, chain)));
        }
        match &periods[0].sources {
            Some(first) if periods.iter().all(|period| period.sources.as_ref() == Some(first)) => {
                Held::Always { only_chain: ANY_CHAIN, sources: first.clone() }
            }
            _ => Held::ByPeriod(periods),
        }
    }

    /// The chains on which a borrowed source lends different ABIs.
    fn lenders_chains(&self, listings: &[Listing]) -> impl Iterator<Item = u64> {
        self.borrowed(listings.iter()).flat_map(|source| self.filings.differing_chains(source))
    }

    fn borrowed<'a>(
        &self,
        listings: impl Iterator<Item = &'a Listing>,
    ) -> impl Iterator<Item = &Source> {
        listings.filter_map(|listing| match listing.uses {
            Uses::Borrowed(source) => Some(&self.sources[source as usize]),
            Uses::Own | Uses::OwnIfListed => None,
        })
    }

    /// What holds on a chain where no version does, if the address is listed there.
    fn usual(&self, listings: &[Listing], chain: Chain) -> Option<Combination> {
        let holding = || listings.iter().filter(|listing| chain.takes(listing.chain_id));
        let itself = Source::Contract(holding().find(|listing| self.lists(listing))?.address);
        let mut usual = Combination::default();
        // Contracts that only borrow share one combination, however many they are.
        if holding().any(|listing| !matches!(listing.uses, Uses::Borrowed(_))) {
            usual.own = Some(self.filings.own(itself.clone(), chain));
        }
        for source in self.borrowed(holding()) {
            let lent = self.filings.lent(source.clone(), chain);
            if *source == itself {
                usual.own = Some(lent);
            } else {
                usual.borrowed.push(lent);
            }
        }
        usual.borrowed.sort();
        usual.borrowed.dedup();
        Some(usual)
    }
}
