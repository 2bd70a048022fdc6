//! Names the contracts whose ABIs conflict where no record says which one held.

use std::collections::HashMap;

use alloy_primitives::Address;
use anyhow::Result;
use indexmap::IndexMap;

use super::{Folder, Notice, Notify};
use crate::abi::{Entry, Kind};
use crate::resolve::{Chain, Combination, Entries, Held, Resolver, Source, Upgrade};

const MAX_CONTRACTS_SHOWN: usize = 10;

/// ABIs that read one event or function differently.
#[derive(Clone)]
struct Conflict {
    entry_name: String,
    sources: Vec<Source>,
}

/// `kinds` are those of the entries that are decoded. `upgrades` gives what a scan has seen, and
/// is asked only if the folder leaves a conflict open.
pub fn warn_of_ambiguous_abis(
    folder: &Folder,
    kinds: &[Kind],
    upgrades: impl FnOnce() -> Result<Vec<Upgrade>>,
    notify: Notify,
) -> Result<()> {
    let mut contracts = folder.contracts()?;
    let mut open = conflicts(folder, kinds, &mut contracts)?;
    if !open.is_empty() {
        upgrades()?.into_iter().for_each(|upgrade| contracts.add_upgrade(upgrade));
        open = conflicts(folder, kinds, &mut contracts)?;
    }
    for ((contract, chain), Conflict { entry_name, sources }) in
        open.iter().take(MAX_CONTRACTS_SHOWN)
    {
        let row = |source| format!("\n  {contract:#x},{source},{chain},FROM_BLOCK,TO_BLOCK");
        notify(Notice::Warning(format!(
            "the ABIs of {contract:#x} read {entry_name} differently, so those rows have \
            ambiguous_abi; add to abi_versions.csv each that held, with its blocks (0 for no end):\n  \
            address,abi_source_address,chain_id,from_block,to_block{}",
            String::from_iter(sources.iter().map(row))
        )));
    }
    if let Some(more) = open.len().checked_sub(MAX_CONTRACTS_SHOWN).filter(|more| *more > 0) {
        notify(Notice::Warning(format!(
            "{more} more contracts have ambiguous_abi in the same way"
        )));
    }
    Ok(())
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
    let sources = indexmap::IndexSet::<_>::from_iter(single.into_iter().map(|one| one.source));
    (sources.len() > 1)
        .then(|| Conflict { entry_name: entry.name, sources: Vec::from_iter(sources) })
}
