//! The registry's rows, as SQL sends them: JSON objects, end to end, such as
//!
//! ```json
//! {"listed": {"source": "erc20", "chain_id": "1", "contracts": ["0x…", "0x…"]}}
//! ```

use std::borrow::Cow;
use std::fmt;

use alloy_primitives::Address;
use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::{Deserializer, Visitor};

use crate::abi::Kind;
use crate::resolve::{Entries, Filing, Resolver, Sign, Signature, Source, Upgrade, Version};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fact {
    /// Contracts that use a source. An empty one is each contract's own ABI.
    Listed { source: Cell, chain_id: Cell, contracts: Vec<Cell> },
    /// An ABI that has signatures.
    Filed { contract: Cell, implementation: Cell, chain_id: Cell, event_names: Vec<Cell> },
    /// A contract that has an ABI or a version is listed by that alone.
    ListsOwners(bool),
    /// A row of `abi_versions`.
    Version { contract: Cell, source: Cell, chain_id: Cell, from_block: Cell, to_block: Cell },
    /// A row of a scan's `proxy_upgrades`.
    Upgrade { proxy: Cell, chain_id: Cell, block: Cell, log_index: Cell, kind: Cell, target: Cell },
    /// An entry of a signature table. The lists have an element for each ABI that has the entry.
    Entry {
        name: Cell,
        anonymous: Cell,
        inputs: Cell,
        outputs: Cell,
        contracts: Vec<Cell>,
        implementations: Vec<Cell>,
        chain_ids: Vec<Cell>,
    },
    /// A source for the contracts that have no entries otherwise.
    Spare { source: Cell },
    /// The source of every row's ABI.
    Source { source: Cell },
    /// The text of every row's ABI.
    Abi { text: Cell },
}

pub(super) struct Registry {
    pub contracts: Resolver,
    pub entries: Entries,
    pub spare: Vec<Source>,
    pub source_of_all: Option<Source>,
    pub abi_of_all: Option<String>,
}

impl Registry {
    pub fn read(kind: Kind, facts: &[u8]) -> Result<Self> {
        let (contracts, spare, source_of_all, abi_of_all) = Default::default();
        let entries = Entries::new(kind);
        let mut registry = Self { contracts, entries, spare, source_of_all, abi_of_all };
        for fact in serde_json::Deserializer::from_slice(facts).into_iter() {
            registry.add(fact.context("cannot read the registry's rows")?)?;
        }
        Ok(registry)
    }

    /// A row with no address is about no contract, and is left out.
    fn add(&mut self, fact: Fact) -> Result<()> {
        match fact {
            Fact::Listed { source, chain_id, contracts } => {
                let contracts = contracts.iter().filter_map(Cell::address);
                self.contracts.list_on(chain_id.number()?, source.source(), contracts);
            }
            Fact::Filed { contract, implementation, chain_id, event_names } => {
                if let Some(filing) = filing(&contract, &implementation, &chain_id)? {
                    self.contracts.add_abi(filing, event_names.iter().map(Cell::text));
                }
            }
            Fact::ListsOwners(lists_owners) => self.contracts.lists_owners = lists_owners,
            Fact::Version { contract, source, chain_id, from_block, to_block } => {
                let version = Version {
                    chain: chain_id.number()?,
                    from_block: from_block.number()?,
                    to_block: to_block.number()?,
                    source: source.source(),
                };
                if let Some(contract) = contract.address() {
                    self.contracts.add_version(contract, version);
                }
            }
            Fact::Upgrade { proxy, chain_id, block, log_index, kind, target } => {
                let (chain, position) =
                    (chain_id.number()?, (block.number()?, log_index.number()?));
                if let (Some(proxy), Some(sign), Some(target)) =
                    (proxy.address(), Sign::named(&kind.text()), target.address())
                {
                    self.contracts.add_upgrade(Upgrade { proxy, chain, position, sign, target });
                }
            }
            Fact::Entry {
                name,
                anonymous,
                inputs,
                outputs,
                contracts,
                implementations,
                chain_ids,
            } => {
                let mut owners = Vec::new();
                for ((contract, implementation), chain_id) in
                    contracts.iter().zip(&implementations).zip(&chain_ids)
                {
                    owners.extend(filing(contract, implementation, chain_id)?);
                }
                let signature = Signature {
                    name: &name.text(),
                    anonymous: &anonymous.text(),
                    inputs: &inputs.text(),
                    outputs: &outputs.text(),
                };
                self.entries.add(signature, owners);
            }
            Fact::Spare { source } => self.spare.push(source.source()),
            Fact::Source { source } => self.source_of_all = Some(source.source()),
            Fact::Abi { text } => self.abi_of_all = Some(text.text().into()),
        }
        Ok(())
    }
}

fn filing(contract: &Cell, implementation: &Cell, chain_id: &Cell) -> Result<Option<Filing>> {
    let (implementation, chain_id) = (implementation.address(), chain_id.number()?);
    Ok(contract.address().map(|contract| Filing { contract, implementation, chain_id }))
}

/// A string of any bytes, as an address may be raw.
struct Cell(Vec<u8>);

impl Cell {
    fn source(&self) -> Source {
        Source::read(&self.0)
    }

    fn address(&self) -> Option<Address> {
        self.source().address()
    }

    fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.0.trim_ascii())
    }

    /// A data frame writes 1 as `1.0` in a column that has empty cells.
    fn number(&self) -> Result<u64> {
        let text = self.text();
        let number = if text.is_empty() { Ok(0) } else { text.trim_end_matches(".0").parse() };
        number.with_context(|| format!("the registry has {text:.40} for a chain or a block"))
    }
}

impl<'de> Deserialize<'de> for Cell {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Cell(Vec::new()))
    }
}

impl Visitor<'_> for Cell {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(bytes.into()))
    }
}
