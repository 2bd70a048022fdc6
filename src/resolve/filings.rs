//! Which ABIs the registry has, without their entries: one for each row of `contracts_abi.csv`.

use std::collections::BTreeSet;

use alloy_primitives::Address;
use foldhash::HashMap;

use super::{Chain, Source};

/// An ABI whose events all have one of these in their names describes only the proxy itself.
const PROXY_WORDS: [&str; 6] = ["Upgrad", "Admin", "Owner", "Beacon", "Proxy", "Implementation"];

/// Where an ABI is filed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Filing {
    pub contract: Address,
    pub implementation: Option<Address>,
    pub chain_id: u64,
}

/// A source, and the chain whose ABIs of that source count.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceOnChain {
    pub source: Source,
    pub chain: Chain,
}

#[derive(Default)]
pub(super) struct Filings {
    /// An implementation's ABI is found under its own address, and under its proxy's.
    by_address: HashMap<Address, BTreeSet<Filing>>,
    /// The ABIs with no implementation that are more than a proxy's.
    described: BTreeSet<Filing>,
}

impl Filings {
    pub fn add(&mut self, filing: Filing, event_names: impl IntoIterator<Item = impl AsRef<str>>) {
        for address in filing.implementation.into_iter().chain([filing.contract]) {
            self.by_address.entry(address).or_default().insert(filing);
        }
        let is_more = |name: &str| !PROXY_WORDS.iter().any(|word| name.contains(word));
        if filing.implementation.is_none()
            && event_names.into_iter().any(|name| is_more(name.as_ref()))
        {
            self.described.insert(filing);
        }
    }

    pub fn on(&self, address: Address, chain: Chain) -> impl Iterator<Item = &Filing> {
        let filings = self.by_address.get(&address).into_iter().flatten();
        filings.filter(move |filing| chain.takes(filing.chain_id))
    }

    pub fn has_abi(&self, address: Address, chain: Chain) -> bool {
        self.on(address, chain).next().is_some()
    }

    /// The chains on which a source lends different ABIs. Most sources have none.
    pub fn differing_chains(&self, source: &Source) -> impl Iterator<Item = u64> {
        let chains = || {
            let filings = source.address().into_iter().flat_map(|one| self.on(one, Chain::Unknown));
            filings.map(|filing| filing.chain_id)
        };
        let first = chains().next();
        let differ = chains().any(|chain_id| Some(chain_id) != first);
        chains().filter(move |_| differ)
    }

    /// A contract's own ABIs. Those of other chains belong to other contracts.
    pub fn own(&self, source: Source, chain: Chain) -> SourceOnChain {
        match source.address() {
            Some(address) if !self.has_abi(address, chain) => {
                SourceOnChain { source, chain: Chain::Other }
            }
            _ => self.lent(source, chain),
        }
    }

    /// The ABIs of a source that a row names. One that was fetched on another chain will do.
    /// Chains that get the same ABIs get equal values, so that they share a key.
    pub fn lent(&self, source: Source, chain: Chain) -> SourceOnChain {
        let has_abi = source.address().is_some_and(|address| self.has_abi(address, chain));
        let differs = has_abi && self.differing_chains(&source).next().is_some();
        let chain = match chain {
            Chain::Id(id) if differs && !self.differing_chains(&source).any(|one| one == id) => {
                Chain::Other
            }
            _ if differs => chain,
            _ => Chain::Unknown,
        };
        SourceOnChain { source, chain }
    }

    /// Those that are filed under a source, if it is a proxy.
    pub fn implementations(&self, lent: &SourceOnChain) -> impl Iterator<Item = Address> {
        self.filed_under(lent).filter_map(|filing| filing.implementation)
    }

    /// A proxy's own ABI and those of its implementations, or else the source as it is.
    #[cfg(feature = "cli")]
    pub fn single_abis(&self, lent: &SourceOnChain) -> Vec<SourceOnChain> {
        let single = |filing: &Filing| match filing.implementation {
            Some(address) => SourceOnChain { source: Source::Contract(address), chain: lent.chain },
            None => lent.plain(),
        };
        let is_whole = matches!(lent.source, Source::Contract(_));
        let filed = Vec::from_iter(self.filed_under(lent).filter(|_| is_whole).map(single));
        if filed.is_empty() { vec![lent.clone()] } else { filed }
    }

    /// Whether a source has an ABI that was added without an implementation.
    pub fn has_plain(&self, lent: &SourceOnChain) -> bool {
        self.filed_under(lent).any(|filing| filing.implementation.is_none())
    }

    /// Whether that ABI is more than a proxy's. Only contracts with upgrades need to know.
    pub fn is_described(&self, lent: &SourceOnChain) -> bool {
        self.filed_under(lent).any(|filing| self.described.contains(filing))
    }

    fn filed_under(&self, lent: &SourceOnChain) -> impl Iterator<Item = &Filing> {
        let under = |one| self.on(one, lent.chain).filter(move |filing| filing.contract == one);
        lent.source.address().into_iter().flat_map(under)
    }
}

impl SourceOnChain {
    /// Without the ABIs of its implementations.
    pub(super) fn plain(&self) -> Self {
        let source = self.source.address().map_or_else(|| self.source.clone(), Source::Plain);
        Self { source, chain: self.chain }
    }
}
