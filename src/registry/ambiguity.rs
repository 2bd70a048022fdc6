//! Names the contracts whose ABIs conflict where no record says which one held.

use std::collections::HashMap;

use alloy_primitives::Address;
use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use super::Folder;
use crate::abi::{Entry, Kind};
use crate::clickhouse::Client;
use crate::resolve::{Chain, Combination, Entries, Held, Resolver, Sign, Source, Upgrade};
use crate::sql::{RawTable, Sources, Target};

const MAX_CONTRACTS_SHOWN: usize = 10;

/// ABIs that read one event or function differently.
#[derive(Clone)]
struct Conflict {
    entry_name: String,
    sources: Vec<Source>,
}

/// A warning for each such contract. Events count if there are logs, and functions if there are calls.
pub fn ambiguous_abis(folder: &Folder, sources: &Sources, client: &Client) -> Result<Vec<String>> {
    let Sources { logs, transactions, traces, .. } = sources;
    let has_calls = transactions.is_some() || traces.is_some();
    let kinds = [logs.is_some().then_some(Kind::Event), has_calls.then_some(Kind::Function)];
    let kinds = Vec::from_iter(kinds.into_iter().flatten());
    let mut contracts = folder.contracts()?;
    let mut open = conflicts(folder, &kinds, &mut contracts)?;
    if !open.is_empty() {
        scanned_upgrades(sources, client)?.into_iter().for_each(|one| contracts.add_upgrade(one));
        open = conflicts(folder, &kinds, &mut contracts)?;
    }
    let warning = |((contract, chain), Conflict { entry_name, sources }): (
        &(Address, u64),
        &Conflict,
    )| {
        let row = |source| format!("\n  {contract:#x},{source},{chain},FROM_BLOCK,TO_BLOCK");
        format!(
            "the ABIs of {contract:#x} read {entry_name} differently, so those rows have \
            ambiguous_abi; add to abi_versions.csv each that held, with its blocks (0 for no end):\n  \
            address,abi_source_address,chain_id,from_block,to_block{}",
            String::from_iter(sources.iter().map(row))
        )
    };
    let more = open.len().saturating_sub(MAX_CONTRACTS_SHOWN);
    let more =
        (more > 0).then(|| format!("{more} more contracts have ambiguous_abi in the same way"));
    Ok(open.iter().take(MAX_CONTRACTS_SHOWN).map(warning).chain(more).collect())
}

/// What a scan has seen of proxies, if the tables are a scan's.
fn scanned_upgrades(sources: &Sources, client: &Client) -> Result<Vec<Upgrade>> {
    #[derive(Deserialize)]
    struct Row {
        proxy: String,
        chain_id: u64,
        block_number: u64,
        log_index: u64,
        kind: String,
        target_address: String,
    }
    let tables = RawTable::all(&Target::new(Some(client), None)?, sources)?;
    let view = tables.into_iter().find_map(|table| table.description.upgrades);
    let Some(view) = view else { return Ok(Vec::new()) };
    let read = |row: Row| {
        Some(Upgrade {
            proxy: row.proxy.parse().ok()?,
            chain: row.chain_id,
            position: (row.block_number, row.log_index),
            sign: Sign::named(&row.kind)?,
            target: row.target_address.parse().ok()?,
        })
    };
    Ok(client.rows(&format!("SELECT * FROM {view}"))?.into_iter().filter_map(read).collect())
}

/// The first conflict of each contract on each chain.
fn conflicts(
    folder: &Folder,
    kinds: &[Kind],
    contracts: &mut Resolver,
) -> Result<IndexMap<(Address, u64), Conflict>> {
    let mut in_force = Vec::new();
    contracts.each(|contract, held| match held {
        Held::Always { only_chain, sources } => in_force.push(((contract, only_chain), sources)),
        Held::ByPeriod(periods) => {
            // What conflicts only for rows that tell no chain is settled by --chain.
            let on_chains = periods.into_iter().filter(|period| period.chain != Chain::Unknown);
            in_force.extend(
                on_chains.filter_map(|one| Some(((contract, one.chain.id()), one.sources?))),
            );
        }
    });
    // A conflict within one ABI is none that a version could settle.
    in_force.retain(|(_, sources)| contracts.single_abis(sources).len() > 1);
    let mut found = IndexMap::new();
    for &kind in kinds.iter().filter(|_| !in_force.is_empty()) {
        let (entries, mut known) = (folder.entries(kind)?, HashMap::new());
        for (place, sources) in &in_force {
            let conflict =
                known.entry(sources).or_insert_with(|| conflict(contracts, &entries, sources));
            if let Some(conflict) = conflict {
                found.entry(*place).or_insert_with(|| conflict.clone());
            }
        }
    }
    Ok(found)
}

fn conflict(contracts: &Resolver, entries: &Entries, sources: &Combination) -> Option<Conflict> {
    let entry = entries.conflicting(sources)?;
    let is_rival = |other: &Entry| other.signature() == entry.signature();
    let mut single = contracts.single_abis(sources);
    single.retain(|one| {
        let alone = Combination::of(one.source.clone(), one.chain);
        entries.rivals(&alone).iter().flatten().any(is_rival)
    });
    let sources = IndexSet::<_>::from_iter(single.into_iter().map(|one| one.source));
    (sources.len() > 1)
        .then(|| Conflict { entry_name: entry.name, sources: Vec::from_iter(sources) })
}
