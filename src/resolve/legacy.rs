//! The earlier interface, until the scanner has moved.

use alloy_primitives::Address;

use super::{Filing, Period, Resolver, Source, Upgrade, Version};

#[derive(Default)]
pub struct Contracts {
    pub histories: Histories,
}

#[derive(Default)]
pub struct Histories(Resolver);

impl Contracts {
    pub fn list(&mut self, source: Source, contracts: impl IntoIterator<Item = Address>) {
        self.histories.0.list_on(0, source, contracts);
    }

    pub fn each(&mut self, mut visit: impl FnMut(&Address, (), &[Period])) {
        self.histories.0.each(|address, held| visit(&address, (), &held.into_periods()));
    }
}

impl Histories {
    pub fn add_abi(&mut self, contract: Address, implementation: Option<Address>, e: Vec<String>) {
        let names = e.iter().filter(|name| !name.is_empty());
        self.0.add_abi(Filing { contract, implementation, chain_id: 0 }, names);
    }

    pub fn add_version(&mut self, contract: Address, version: Version) {
        self.0.add_version(contract, version);
    }

    pub fn add_sighting(&mut self, upgrade: Upgrade) {
        self.0.add_upgrade(upgrade);
    }
}
