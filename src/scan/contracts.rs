//! The contracts that a folder asks to be scanned.

use std::collections::{BTreeSet, HashMap, HashSet};

use alloy_primitives::{Address, B256};
use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;

use crate::abi::{Abi, Entry, Kind, keys, standards};
use crate::registry::Folder;
use crate::resolve::{Source, can_hold_address};

/// Stands for every chain, as in `abi_versions`.
const ANY_CHAIN: u64 = 0;

/// An ABI that has one of these is a token's, or a proxy's.
const TOKEN_ENTRIES: [&str; 4] = ["Transfer", "TransferSingle", "symbol", "decimals"];
const PROXY_ENTRIES: [&str; 2] = ["Upgraded", "BeaconUpgraded"];

#[derive(PartialEq)]
pub struct Contracts {
    listed: BTreeSet<(u64, Address)>,
    pub factories: Vec<Factory>,
    /// Those of all the ABIs that the folder holds or names.
    pub events: IndexSet<Entry>,
    pub tokens: HashSet<Address>,
    /// Those that the folder shows to be proxies.
    pub proxies: HashSet<Address>,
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
    pub child_source: Source,
    pub makes_tokens: bool,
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
        let entries_in = |text: &str| Vec::from_iter(Abi::parse(text.as_bytes()).entries);
        for [address, implementation, text] in folder
            .cells("contracts_abi", ["contract_address", "implementation_address", "abi_json"])
        {
            let entries = entries_in(text);
            for source in [address, implementation].into_iter().filter(|source| !source.is_empty())
            {
                by_source.entry(source).or_default().extend(entries.iter().cloned());
            }
        }
        let children = folder.cells("contracts_factory_registry", ["child_abi_source_address"]);
        for source in
            borrowed.iter().map(|[_, source]| *source).chain(children.map(|[source]| source))
        {
            if let Some(text) = standards::named(source) {
                by_source.entry(source).or_insert_with(|| entries_in(text));
            }
        }
        let is_event = |entry: &&Entry| entry.kind == Kind::Event;
        let events: IndexSet<_> = by_source.values().flatten().filter(is_event).cloned().collect();
        let sources_with = |names: &[&str]| -> HashSet<&str> {
            let has = |entries: &[Entry]| entries.iter().any(|entry| names.contains(&&*entry.name));
            by_source
                .iter()
                .filter(|(_, entries)| has(entries))
                .map(|(source, _)| *source)
                .collect()
        };
        let users_of = |sources: &HashSet<&str>| -> HashSet<Address> {
            let borrowers = borrowed.iter().filter(|[_, source]| sources.contains(source));
            let users = borrowers.map(|[address, _]| address).chain(sources);
            users.filter_map(|address| address.parse().ok()).collect()
        };
        let token_sources = sources_with(&TOKEN_ENTRIES);
        let mut proxies = users_of(&sources_with(&PROXY_ENTRIES));
        let filed = folder.cells("contracts_abi", ["contract_address", "implementation_address"]);
        for [proxy, _] in filed.filter(|[_, implementation]| !implementation.is_empty()) {
            proxies.insert(proxy.parse()?);
        }

        let factory = |[address, event, path, child_source]: [&str; 4]| {
            let sources = borrowed.iter().filter(|[borrower, _]| *borrower == address);
            let sources = sources.map(|[_, source]| *source).chain([address]);
            let mut own: Vec<_> = sources
                .filter_map(|source| by_source.get(source))
                .flatten()
                .filter(is_event)
                .collect();
            // A factory with no ABI of its own may be the child of another.
            if !own.iter().any(|entry| entry.name == event) {
                own = events.iter().collect();
            }
            let forms = own.into_iter().filter(|entry| entry.name == event).collect();
            let makes_tokens = token_sources.contains(child_source);
            let child_source = Source::read(child_source);
            Ok(Factory { child_source, makes_tokens, ..Factory::new(address, event, path, forms)? })
        };
        let columns = [
            "factory_address",
            "creation_event_name",
            "child_address_param",
            "child_abi_source_address",
        ];
        let factories = folder
            .cells("contracts_factory_registry", columns)
            .map(factory)
            .collect::<Result<_>>()?;
        Ok(Self { listed, factories, events, tokens: users_of(&token_sources), proxies })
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
            child_source: Source::read(""),
            makes_tokens: false,
        })
    }
}
