//! Which ABI sources each contract has, on each chain and at each block.

use std::collections::BTreeSet;

use alloy_primitives::{Address, keccak256};
use indexmap::IndexSet;

use super::KEY_OF_ALL;
use super::rows::{Cell, Listing, Source, Version};
use crate::decode::Params;

/// In a period, any chain that no version of the contract names.
const OTHER_CHAINS: i64 = -1;

/// In a period, the chain of a table that does not say. Every version holds there.
const UNKNOWN_CHAIN: i64 = 0;

pub(super) type Key = [u8; 8];

/// The sources of one ABI. Among rivals the decoder takes the first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Combination {
    /// Those of the versions that hold, the latest first.
    pub settled: Vec<Source>,
    pub borrowed: Vec<Source>,
    pub own: Option<Source>,
}

#[derive(Default)]
pub(super) struct Contracts {
    /// Sorted before use. There may be millions, which share a few sources.
    listings: Vec<(Address, Use)>,
    sources: IndexSet<Source, foldhash::fast::RandomState>,
    versions: foldhash::HashMap<Address, BTreeSet<Version>>,
    for_all: Option<Source>,
    pub spare: Vec<Source>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Use {
    /// An index of `sources`.
    Borrows(u32),
    Own,
    OwnUnlessListed,
}

impl Contracts {
    pub fn add(&mut self, listing: Listing) {
        match listing {
            Listing::Listed(source, addresses) if source.is_empty() => {
                self.list(addresses, |_| Use::Own)
            }
            Listing::Listed(source, addresses) => {
                let borrows = Use::Borrows(self.sources.insert_full(source.clone()).0 as u32);
                self.list(
                    addresses,
                    |contract| if *contract == source { Use::Own } else { borrows },
                );
            }
            Listing::Filed(addresses) => self.list(addresses, |_| Use::OwnUnlessListed),
            Listing::Version(Source::Contract(address), mut version) => {
                if version.source.is_empty() {
                    version.source = Source::Contract(address);
                }
                self.versions.entry(address).or_default().insert(version);
            }
            Listing::Version(..) => {}
            Listing::Spare(source) => self.spare.push(source),
            Listing::ForAll(source) => self.for_all = Some(source),
        }
    }

    fn list(&mut self, addresses: &[Cell], use_of: impl Fn(&Source) -> Use) {
        for contract in addresses.iter().map(Source::read) {
            if let Source::Contract(address) = contract {
                self.listings.push((address, use_of(&contract)));
            }
        }
    }

    /// Each contract's usual key, and its periods as a chain, a first block and a key.
    pub fn write(mut self, out: &mut Params) {
        let mut keys = foldhash::HashMap::<Combination, Key>::default();
        self.each(|address, usual, periods| {
            let mut value = keys
                .get(usual)
                .copied()
                .unwrap_or_else(|| *keys.entry(usual.clone()).or_insert(usual.key()))
                .to_vec();
            if !periods.is_empty() {
                let period = |(chain, start, held): &Period| {
                    (*chain, *start, u64::from_le_bytes(held.key()))
                };
                let periods: Vec<_> = periods.iter().map(period).collect();
                serde_json::to_writer(&mut value, &periods).expect("writing to memory");
            }
            out.push(address.as_slice(), &value);
        });
    }

    /// Each combination that some row can have, once.
    pub fn combinations(&mut self) -> Vec<(Key, Combination)> {
        if let Some(source) = self.for_all.take() {
            return vec![(KEY_OF_ALL, Combination { own: Some(source), ..Combination::default() })];
        }
        let mut all = foldhash::HashSet::default();
        self.each(|_, usual, periods| {
            for combination in [usual].into_iter().chain(periods.iter().map(|(.., held)| held)) {
                if !all.contains(combination) {
                    all.insert(combination.clone());
                }
            }
        });
        all.into_iter().map(|combination| (combination.key(), combination)).collect()
    }

    fn each(&mut self, mut visit: impl FnMut(&Address, &Combination, &[Period])) {
        self.listings.sort_unstable();
        self.listings.dedup();
        let mut usual = Combination::default();
        for listings in self.listings.chunk_by(|a, b| a.0 == b.0) {
            let address = listings[0].0;
            usual.borrowed.clear();
            usual.borrowed.extend(listings.iter().filter_map(|(_, used)| match used {
                Use::Borrows(source) => Some(self.sources[*source as usize].clone()),
                _ => None,
            }));
            usual.borrowed.sort();
            let has_own =
                usual.borrowed.is_empty() || listings.iter().any(|(_, used)| *used == Use::Own);
            usual.own = has_own.then_some(Source::Contract(address));
            let periods = self.versions.get(&address).map(|versions| periods(versions, &usual));
            visit(&address, &usual, &periods.unwrap_or_default());
        }
    }
}

/// A chain, a first block, and what holds from there. A row takes the last that it fits.
type Period = (i64, u64, Combination);

/// Cuts a contract's history wherever a version starts or ends.
fn periods(versions: &BTreeSet<Version>, usual: &Combination) -> Vec<Period> {
    let named_chains = versions.iter().map(|version| version.chain as i64);
    let chains: BTreeSet<_> = named_chains.chain([OTHER_CHAINS, UNKNOWN_CHAIN]).collect();
    let cuts =
        versions.iter().flat_map(|version| [version.from_block, version.to_block.wrapping_add(1)]);
    let cuts: BTreeSet<_> = cuts.chain([0]).collect();
    let period = |chain: i64, start: u64| {
        let holding = versions.iter().rev().filter(|version| {
            let on_chain = chain == UNKNOWN_CHAIN || [0, chain].contains(&(version.chain as i64));
            on_chain
                && version.from_block <= start
                && (version.to_block == 0 || start <= version.to_block)
        });
        let settled = holding.map(|version| version.source.clone()).collect();
        (chain, start, Combination { settled, ..usual.clone() })
    };
    let mut periods: Vec<_> = chains
        .iter()
        .flat_map(|&chain| cuts.iter().map(move |&start| period(chain, start)))
        .collect();
    periods.dedup_by(|later, earlier| later.0 == earlier.0 && later.2 == earlier.2);
    periods
}

impl Combination {
    fn key(&self) -> Key {
        let mut bytes = Vec::new();
        for sources in [&self.settled[..], &self.borrowed, self.own.as_slice()] {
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
