//! The ABIs that a record is tried with, in order.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::Path;

use alloy_primitives::{Address, hex};
use anyhow::Result;
use indexmap::IndexSet;

use super::{Payload, Record};
use crate::abi::{Abi, Entry, Kind};
use crate::registry::Folder;
use crate::registry::{Notice, Notify};

/// A label for the row, and ABI text.
type Candidate<'a> = (&'a str, &'a str);

#[derive(Default)]
pub struct Abis {
    by_contract: HashMap<Address, String>,
    sources: HashMap<Address, Vec<Source>>,
    by_selector: HashMap<Vec<u8>, String>,
    /// Labels and texts of the ABIs that serve any contract.
    general: Vec<(String, String)>,
}

/// A row that gives a contract the ABI of another, or a built-in one.
struct Source {
    abi: SourceAbi,
    /// Zero for any.
    chain: u64,
    blocks: RangeInclusive<u64>,
}

enum SourceAbi {
    Of(Address),
    BuiltIn(String),
}

impl Abis {
    /// These alone, for every contract.
    pub fn given(labelled_texts: Vec<(String, String)>) -> Self {
        Self { general: labelled_texts, ..Self::default() }
    }

    /// The registry's files in `dir`, such as it has, and then the catalogue.
    pub fn of_folder(dir: &Path, chain: Option<u64>, notify: Notify) -> Result<Self> {
        let mut abis = Self::given(vec![("known".into(), "known".into())]);
        if !Folder::is_at(dir) {
            return Ok(abis);
        }
        let folder = Folder::read(dir, notify)?;
        abis.add_contracts(&folder)?;
        let columns = ["address", "abi_source_address", "chain_id", "from_block", "to_block"];
        for [address, source, own_chain, first, last] in folder.cells("abi_versions", columns) {
            // Zero is no end.
            let last = if last == "0" { u64::MAX } else { last.parse()? };
            abis.add_source(address.parse()?, source, own_chain.parse()?, first.parse()?..=last);
        }
        let chains: HashSet<_> = abis.sources.values().flatten().map(|s| s.chain).collect();
        if chain.is_none() && chains.iter().filter(|chain| **chain != 0).count() > 1 {
            let text = "abi_versions.csv has rows for several chains; \
                pass --chain unless each log or call has its chain_id";
            notify(Notice::Warning(text.into()));
        }
        let columns = ["address", "abi_source_address"];
        for [address, source] in folder.cells("contracts_registry", columns) {
            abis.add_source(address.parse()?, source, 0, 0..=u64::MAX);
        }
        Ok(abis)
    }

    pub(super) fn candidates(&self, record: &Record) -> Vec<Candidate<'_>> {
        let address = record.origin.address.as_str().and_then(|text| text.parse().ok());
        let block = record.origin.block_number.as_u64();
        let chain = record.origin.chain_id;
        let of = |address| self.by_contract.get(address).map(String::as_str);
        let sources = address.and_then(|address: Address| self.sources.get(&address));
        // A record without a block is taken to be of the latest.
        let holds = |source: &&Source| {
            source.blocks.contains(&block.unwrap_or(u64::MAX))
                && chain.is_none_or(|chain| [0, chain].contains(&source.chain))
        };
        let borrowed = sources.into_iter().flatten().filter(holds).filter_map(|s| match &s.abi {
            SourceAbi::Of(other) => of(other),
            SourceAbi::BuiltIn(name) => Some(name.as_str()),
        });
        let own = borrowed
            .chain(address.and_then(|address| self.by_contract.get(&address)).map(String::as_str));
        let registered = selector(&record.payload).and_then(|key| self.by_selector.get(&key));
        own.map(|abi| ("contract", abi))
            .chain(registered.map(|abi| ("registry", abi.as_str())))
            .chain(self.general.iter().map(|(label, abi)| (label.as_str(), abi.as_str())))
            .collect()
    }

    fn add_contracts(&mut self, folder: &Folder) -> Result<()> {
        let columns = ["contract_address", "implementation_address", "abi_json"];
        let mut rows: Vec<_> = folder.cells("contracts_abi", columns).collect();
        // A proxy's implementation comes before the proxy itself.
        rows.sort_by_key(|[_, implementation, _]| implementation.is_empty());
        let mut by_contract = HashMap::<_, IndexSet<_>>::new();
        let mut by_selector = HashMap::<_, IndexSet<_>>::new();
        for [address, implementation, abi] in rows {
            let (address, implementation) = (address.parse()?, implementation.parse().ok());
            let abi = Abi::parse(abi.as_bytes());
            let is_used = |entry: &&Entry| matches!(entry.kind, Kind::Event | Kind::Function);
            for entry in abi.entries.iter().filter(is_used) {
                let json = entry.to_compact_json();
                for owner in implementation.into_iter().chain([address]) {
                    by_contract.entry(owner).or_default().insert(json.clone());
                }
                if !entry.anonymous {
                    by_selector.entry(entry.selector()).or_default().insert(json);
                }
            }
        }
        self.by_contract = by_contract.into_iter().map(with_json_array).collect();
        self.by_selector = by_selector.into_iter().map(with_json_array).collect();
        Ok(())
    }

    fn add_source(
        &mut self,
        contract: Address,
        source: &str,
        chain: u64,
        blocks: RangeInclusive<u64>,
    ) {
        let abi = match source.parse() {
            Ok(address) => SourceAbi::Of(address),
            Err(_) if source.is_empty() => SourceAbi::Of(contract),
            Err(_) => SourceAbi::BuiltIn(source.into()),
        };
        self.sources.entry(contract).or_default().push(Source { abi, chain, blocks });
    }
}

fn with_json_array<K>((key, entries): (K, IndexSet<String>)) -> (K, String) {
    (key, format!("[{}]", Vec::from_iter(entries).join(",")))
}

fn selector(payload: &Payload) -> Option<Vec<u8>> {
    let text = match payload {
        Payload::Log { topics, .. } => topics.first()?,
        Payload::Call { input } => input.get(.."0x12345678".len())?,
    };
    hex::decode(text).ok()
}
