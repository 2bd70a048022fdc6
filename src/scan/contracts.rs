//! The contracts that a folder asks to be scanned.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use alloy_primitives::{Address, B256};
use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;

use crate::abi::{Abi, Entry, Kind, keys, standards};
use crate::clickhouse::memory::hash_of;
use crate::registry::Folder;
use crate::resolve::{Source, can_hold_address};

/// In a row of the folder, it stands for every chain.
const ANY_CHAIN: u64 = 0;

/// An ABI that has one of these is a token's, or a proxy's.
const TOKEN_ENTRIES: [&str; 4] = ["Transfer", "TransferSingle", "symbol", "decimals"];
const PROXY_ENTRIES: [&str; 2] = ["Upgraded", "BeaconUpgraded"];

/// By each chain that a row names, and by `ANY_CHAIN` for all others.
#[derive(PartialEq)]
pub struct Contracts(BTreeMap<u64, OnChain>);

#[derive(PartialEq)]
pub struct OnChain {
    /// Factories too, but not their children.
    pub listed: BTreeSet<Address>,
    pub factories: Vec<Factory>,
    pub tokens: BTreeSet<Address>,
    /// Those that the folder shows to be proxies.
    pub proxies: BTreeSet<Address>,
    /// Those of all the ABIs that the folder holds or names.
    events: IndexSet<Entry>,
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

/// A row of `contracts_abi`.
struct Filed<'a> {
    chain: u64,
    address: &'a str,
    implementation: &'a str,
    entries: Vec<Entry>,
}

impl Contracts {
    pub fn of(folder: &Folder) -> Result<Self> {
        let mut filed = Vec::new();
        let columns = ["chain_id", "contract_address", "implementation_address", "abi_json"];
        for [chain, address, implementation, text] in folder.cells("contracts_abi", columns) {
            let (chain, entries) = (chain.parse()?, entries_in(text));
            filed.push(Filed { chain, address, implementation, entries });
        }
        let mut chains = BTreeSet::from([ANY_CHAIN]);
        for table in
            ["contracts_abi", "contracts_registry", "contracts_factory_registry", "abi_versions"]
        {
            for [chain] in folder.cells(table, ["chain_id"]) {
                chains.insert(chain.parse()?);
            }
        }
        let on_chain = |chain| Ok((chain, OnChain::of(folder, &filed, chain)?));
        chains.into_iter().map(on_chain).collect::<Result<_>>().map(Self)
    }

    pub fn on_chain(&self, chain: u64) -> &OnChain {
        self.0.get(&chain).unwrap_or(&self.0[&ANY_CHAIN])
    }

    /// Those that a row names.
    pub fn chains(&self) -> Vec<u64> {
        self.0.keys().copied().filter(|chain| *chain != ANY_CHAIN).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.values().all(|on_chain| on_chain.listed.is_empty())
    }

    pub fn events(&self) -> IndexSet<Entry> {
        self.0.values().flat_map(|on_chain| &on_chain.events).cloned().collect()
    }

    pub fn has_event_with(&self, parameter: &str) -> bool {
        self.0.values().any(|on_chain| on_chain.events_with(parameter).next().is_some())
    }
}

impl OnChain {
    fn of(folder: &Folder, filed: &[Filed], chain: u64) -> Result<Self> {
        let is_here = |cell: &str| cell.parse().is_ok_and(|id| [ANY_CHAIN, chain].contains(&id));
        let borrowed = Vec::from_iter(
            ["contracts_registry", "abi_versions"]
                .into_iter()
                .flat_map(|table| {
                    folder.cells(table, ["chain_id", "address", "abi_source_address"])
                })
                .filter(|[chain, ..]| is_here(chain))
                .map(|[_, address, source]| (address, source)),
        );
        let columns = [
            "chain_id",
            "factory_address",
            "creation_event_name",
            "child_address_param",
            "child_abi_source_address",
        ];
        let factory_rows = folder.cells("contracts_factory_registry", columns);
        let factory_rows = Vec::from_iter(factory_rows.filter(|[chain, ..]| is_here(chain)));
        let (own, elsewhere): (Vec<_>, Vec<_>) =
            filed.iter().partition(|row| [ANY_CHAIN, chain].contains(&row.chain));

        // A source that has no ABI on this chain lends those of other chains.
        let (mut by_source, lent) = (entries_by_source(&own), entries_by_source(&elsewhere));
        let children = factory_rows.iter().map(|[.., child_source]| *child_source);
        for source in borrowed.iter().map(|(_, source)| *source).chain(children) {
            by_source.entry(source).or_insert_with(|| match standards::named(source) {
                Some(text) => entries_in(text),
                None => lent.get(source).cloned().unwrap_or_default(),
            });
        }
        let is_event = |entry: &&Entry| entry.kind == Kind::Event;
        let events: IndexSet<_> = by_source.values().flatten().filter(is_event).cloned().collect();
        let has_any = |source: &str, names: &[&str]| {
            by_source.get(source).into_iter().flatten().any(|entry| names.contains(&&*entry.name))
        };
        let users_of = |names: &[&str]| -> BTreeSet<Address> {
            let all =
                borrowed.iter().copied().chain(own.iter().map(|row| (row.address, row.address)));
            let users = all.filter(|(_, source)| has_any(source, names));
            users.filter_map(|(address, _)| address.parse().ok()).collect()
        };

        let factory = |&[_, address, event, path, child_source]: &[&str; 5]| {
            let sources = borrowed.iter().filter(|(borrower, _)| *borrower == address);
            let sources = sources.map(|(_, source)| *source).chain([address]);
            let is_named = |entry: &&Entry| is_event(entry) && entry.name == event;
            let entries = sources.filter_map(|source| by_source.get(source)).flatten();
            let mut forms = IndexSet::from_iter(entries.filter(is_named));
            // A factory with no ABI of its own may be the child of another, or have one elsewhere.
            if forms.is_empty() {
                forms.extend(events.iter().chain(lent.values().flatten()).filter(is_named));
            }
            let makes_tokens = has_any(child_source, &TOKEN_ENTRIES);
            let child_source = Source::read(child_source);
            Ok(Factory { child_source, makes_tokens, ..Factory::new(address, event, path, forms)? })
        };
        let factories = factory_rows.iter().map(factory).collect::<Result<Vec<_>>>()?;
        let listed = own.iter().map(|row| row.address).chain(borrowed.iter().map(|row| row.0));
        let mut listed = listed.map(str::parse).collect::<Result<BTreeSet<_>, _>>()?;
        listed.extend(factories.iter().map(|factory| factory.address));
        let mut proxies = users_of(&PROXY_ENTRIES);
        for row in own.iter().filter(|row| !row.implementation.is_empty()) {
            proxies.insert(row.address.parse()?);
        }
        Ok(Self { listed, factories, tokens: users_of(&TOKEN_ENTRIES), proxies, events })
    }

    pub fn factory_addresses(&self) -> BTreeSet<Address> {
        self.factories.iter().map(|factory| factory.address).collect()
    }

    /// It changes when the parameters do, or the events that have one of them.
    pub fn digest_of_events_with(&self, parameters: &[String]) -> u64 {
        let events = parameters.iter().flat_map(|parameter| self.events_with(parameter));
        let mut parts = BTreeSet::from_iter(events.map(Entry::to_compact_json));
        parts.extend(parameters.iter().cloned());
        hash_of(&Vec::from_iter(parts))
    }

    fn events_with(&self, parameter: &str) -> impl Iterator<Item = &Entry> {
        self.events
            .iter()
            .filter(move |event| keys(&event.inputs).iter().any(|key| key == parameter))
    }
}

fn entries_in(text: &str) -> Vec<Entry> {
    Vec::from_iter(Abi::parse(text.as_bytes()).entries)
}

/// A proxy's ABI is found by its own address, and by its implementation's.
fn entries_by_source<'a>(rows: &[&Filed<'a>]) -> HashMap<&'a str, Vec<Entry>> {
    let mut by_source = HashMap::<_, Vec<_>>::new();
    for row in rows {
        for source in [row.address, row.implementation].into_iter().filter(|one| !one.is_empty()) {
            by_source.entry(source).or_default().extend(row.entries.iter().cloned());
        }
    }
    by_source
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
