//! The contracts that a folder asks to be scanned.

use std::collections::{BTreeSet, HashMap};

use alloy_primitives::{Address, B256};
use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;

use crate::abi::{Abi, Entry, Kind, keys, standards};
use crate::registry::Folder;
use crate::resolve::can_hold_address;

/// Stands for every chain, as in `abi_versions`.
const ANY_CHAIN: u64 = 0;

#[derive(PartialEq)]
pub struct Contracts {
    listed: BTreeSet<(u64, Address)>,
    pub factories: Vec<Factory>,
    /// Those of all the ABIs that the folder holds or names.
    pub events: IndexSet<Entry>,
}

#[derive(PartialEq)]
pub struct Factory {
    pub address: Address,
    /// The creation event's hashes. It is empty if the event may be anonymous.
    pub topics: Vec<B256>,
    /// An ABI for each form of the creation event.
    pub events: Vec<String>,
    /// The path to the children starts with this parameter.
    pub parameter: String,
    pub path: String,
}

impl Contracts {
    pub fn of(folder: &Folder) -> Result<Self> {
        let mut listed = BTreeSet::new();
        let mut borrowed: Vec<[&str; 2]> =
            folder.cells("contracts_registry", ["address", "abi_source_address"]).collect();
        let own = folder.cells("contracts_abi", ["contract_address"]).map(|[address]| address);
        let factories = folder
            .cells("contracts_factory_registry", ["factory_address"])
            .map(|[address]| address);
        for address in own.chain(factories).chain(borrowed.iter().map(|[address, _]| *address)) {
            listed.insert((ANY_CHAIN, address.parse()?));
        }
        for [address, source, chain] in
            folder.cells("abi_versions", ["address", "abi_source_address", "chain_id"])
        {
            listed.insert((chain.parse()?, address.parse()?));
            borrowed.push([address, source]);
        }

        let mut by_source = HashMap::<&str, Vec<Entry>>::new();
        let events_in =
            |text: &str| Vec::from_iter(Abi::parse(text.as_bytes()).of_kind(Kind::Event).cloned());
        for [address, implementation, text] in folder
            .cells("contracts_abi", ["contract_address", "implementation_address", "abi_json"])
        {
            let events = events_in(text);
            for source in [address, implementation].into_iter().filter(|source| !source.is_empty())
            {
                by_source.entry(source).or_default().extend(events.iter().cloned());
            }
        }
        let children = folder.cells("contracts_factory_registry", ["child_abi_source_address"]);
        for source in
            borrowed.iter().map(|[_, source]| *source).chain(children.map(|[source]| source))
        {
            if let Some(text) = standards::named(source) {
                by_source.entry(source).or_insert_with(|| events_in(text));
            }
        }
        let events: IndexSet<_> = by_source.values().flatten().cloned().collect();

        let factory = |[address, event, path]: [&str; 3]| {
            let sources = borrowed.iter().filter(|[borrower, _]| *borrower == address);
            let sources = sources.map(|[_, source]| *source).chain([address]);
            let mut own: Vec<_> =
                sources.filter_map(|source| by_source.get(source)).flatten().collect();
            // A factory with no ABI of its own may be the child of another.
            if !own.iter().any(|entry| entry.name == event) {
                own = events.iter().collect();
            }
            Factory::new(
                address,
                event,
                path,
                own.into_iter().filter(|entry| entry.name == event).collect(),
            )
        };
        let columns = ["factory_address", "creation_event_name", "child_address_param"];
        let factories = folder
            .cells("contracts_factory_registry", columns)
            .map(factory)
            .collect::<Result<_>>()?;
        Ok(Self { listed, factories, events })
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    pub fn on_chain(&self, chain: u64) -> impl Iterator<Item = Address> {
        let is_there =
            move |(listed_for, _): &&(u64, Address)| [ANY_CHAIN, chain].contains(listed_for);
        self.listed.iter().filter(is_there).map(|(_, address)| *address)
    }
}

impl Factory {
    fn new(address: &str, event: &str, path: &str, forms: IndexSet<&Entry>) -> Result<Self> {
        let place = format!("contracts_factory_registry.csv, factory {address}");
        ensure!(!forms.is_empty(), "{place}: no ABI in the folder has the event {event:?}");
        let parameter = path.split(['.', '[']).next().unwrap_or(path).trim().to_owned();
        let parameters: IndexSet<_> = forms.iter().flat_map(|entry| keys(&entry.inputs)).collect();
        if !parameters.contains(&parameter) {
            let known = Vec::from_iter(parameters).join(", ");
            bail!("{place}: {event} has no parameter {parameter:?}; it has {known}");
        }
        let leads_to_address = |entry: &&Entry| {
            let at = keys(&entry.inputs).iter().position(|key| *key == parameter);
            at.is_some_and(|at| can_hold_address(&entry.inputs[at], path))
        };
        ensure!(forms.iter().any(leads_to_address), "{place}: {path:?} of {event} is no address");
        let has_topic = forms.iter().all(|entry| !entry.anonymous);
        Ok(Self {
            address: address.parse()?,
            topics: forms.iter().filter(|_| has_topic).map(|entry| entry.hash()).collect(),
            events: forms.iter().map(|entry| format!("[{}]", entry.to_compact_json())).collect(),
            parameter,
            path: path.into(),
        })
    }
}
