//! The ABIs that a record is tried with, in order.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;

use alloy_primitives::{Address, hex};
use anyhow::{Context, Result};
use indexmap::IndexSet;

use super::{Payload, Record};
use crate::abi::{Abi, Entry, Kind, standards};
use crate::registry::{ContractsFile, Notice, Notify, Sheet, parse_address};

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

    /// The registry's files in `folder`, such as it has, and then the catalogue.
    pub fn of_folder(folder: &Path, chain: Option<u64>, notify: Notify) -> Result<Self> {
        let mut abis = Self::given(vec![("known".into(), "known".into())]);
        abis.add_contracts(&folder.join("contracts_abi.csv"), notify)?;
        for file in ["abi_versions.csv", "contracts_registry.csv"] {
            abis.add_sources(&folder.join(file), chain)?;
        }
        Ok(abis)
    }

    pub(super) fn candidates(&self, record: &Record) -> Vec<Candidate<'_>> {
        let address = record.origin.address.as_str().and_then(|text| text.parse().ok());
        let block = record.origin.block_number.as_u64();
        let of = |address| self.by_contract.get(address).map(String::as_str);
        let sources = address.and_then(|address: Address| self.sources.get(&address));
        // A record without a block is taken to be of the latest.
        let holds = |source: &&Source| source.blocks.contains(&block.unwrap_or(u64::MAX));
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

    fn add_contracts(&mut self, path: &Path, notify: Notify) -> Result<()> {
        let file = ContractsFile::read_or_new(path)?;
        let mut rows: Vec<_> = file.rows().collect();
        // A proxy's implementation comes before the proxy itself.
        rows.sort_by_key(|row| row.implementation.is_empty());
        let mut by_contract = HashMap::<_, IndexSet<_>>::new();
        let mut by_selector = HashMap::<_, IndexSet<_>>::new();
        for row in rows {
            let read = row.key().and_then(|key| Ok((key, Abi::parse_usable(row.abi_json)?)));
            let ((address, implementation), abi) = match read {
                Ok(read) => read,
                Err(error) => {
                    let (path, line) = (path.display(), row.line);
                    notify(Notice::Warning(format!("{path}, line {line} is left out: {error}")));
                    continue;
                }
            };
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

    fn add_sources(&mut self, path: &Path, chain: Option<u64>) -> Result<()> {
        let sheet = Sheet::read_or_new(path, &["address"])?;
        for row in &sheet.rows {
            let cell = |name| row.get(sheet.column(name));
            let number = |name| match cell(name) {
                "" => Ok(0),
                text => text.parse().with_context(|| format!("{name} is {text:.40}")),
            };
            let mut add = || -> Result<()> {
                let abi = match cell("abi_source_address") {
                    "" => return Ok(()),
                    name if standards::named(name).is_some() => SourceAbi::BuiltIn(name.into()),
                    address => SourceAbi::Of(parse_address(address)?),
                };
                // Zero is any chain, or no end.
                let last = Some(number("to_block")?).filter(|&block| block != 0);
                let source =
                    Source { abi, blocks: number("from_block")?..=last.unwrap_or(u64::MAX) };
                let own_chain = number("chain_id")?;
                if chain.is_none_or(|chain| [0, chain].contains(&own_chain)) {
                    self.sources.entry(parse_address(cell("address"))?).or_default().push(source);
                }
                Ok(())
            };
            add().with_context(|| format!("{}, line {}", path.display(), row.line))?;
        }
        Ok(())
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
