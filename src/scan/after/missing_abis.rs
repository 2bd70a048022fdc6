//! Finds the implementations that ran and have no ABI. It asks the views' resolver, and gives it
//! the registry's tables, so it sees what the views see.

use alloy_primitives::Address;
use anyhow::Result;
use serde::Deserialize;

use super::children::Children;
use crate::resolve::{Filing, MissingAbi, Resolver, Source, Version};
use crate::scan::contracts::Factory;
use crate::scan::store::Store;

/// A row of any of the registry's tables. Those of release 0.3 have no chain.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Row {
    #[serde(alias = "contract_address")]
    address: String,
    #[serde(alias = "implementation_address", alias = "abi_source_address")]
    source: String,
    event_name: String,
    chain_id: u64,
    from_block: u64,
    to_block: u64,
}

const COLUMNS_OF_A_ROW: &str =
    "^((contract_|implementation_|abi_source_)?address|event_name|chain_id|(from|to)_block)$";

pub fn missing_abis(
    store: Store,
    children: &Children,
    factories: &[Factory],
) -> Result<Vec<MissingAbi>> {
    let upgrades = store.upgrades()?;
    if upgrades.is_empty() {
        return Ok(Vec::new());
    }
    let mut resolver = Resolver::default();
    resolver.lists_owners = true;
    for table in ["event_signatures", "function_signatures"] {
        for (contract, source, Row { chain_id, event_name, .. }) in rows(store, table)? {
            let filing = Filing { contract, implementation: source.address(), chain_id };
            resolver.add_abi(filing, [event_name]);
        }
    }
    for (contract, source, row) in rows(store, "contracts_registry")? {
        resolver.list_on(row.chain_id, source, [contract]);
    }
    for (contract, source, row) in rows(store, "abi_versions")? {
        let Row { chain_id: chain, from_block, to_block, .. } = row;
        resolver.add_version(contract, Version { from_block, chain, to_block, source });
    }
    for upgrade in upgrades {
        if let Some(child) = children.get(&upgrade.proxy) {
            let source = factories[child.factory].child_source.clone();
            resolver.list_on(store.chain, source, [upgrade.proxy]);
        }
        resolver.add_upgrade(upgrade);
    }
    Ok(resolver.missing_abis(store.chain))
}

fn rows(store: Store, table: &str) -> Result<Vec<(Address, Source, Row)>> {
    let query = format!("SELECT DISTINCT COLUMNS('{COLUMNS_OF_A_ROW}') FROM {table}");
    let read =
        |row: Row| Some((Source::read(&row.address).address()?, Source::read(&row.source), row));
    Ok(store.client.rows(&query)?.into_iter().filter_map(read).collect())
}
