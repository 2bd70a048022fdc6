//! Finds the contracts about which the registry says something new, and the blocks of their rows.
//!
//! `_evm_contract_digests` has a digest for each contract. Each look that finds a change adds the
//! digests that differ, as a new round.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::look::all_blocks;
use super::pending::Reason;
use super::state::State;
use super::{Pace, Stored};
use crate::clickhouse::memory::hash_of;
use crate::sql::{Declared, RawKind};
use crate::typed::quote::literal;

pub(super) const DIGESTS: Declared = Declared {
    name: "_evm_contract_digests",
    columns: &[
        ("stored_table", "String"),
        // As bytes. It is empty for what the registry says about all contracts.
        ("contract", "String"),
        ("digest", "UInt64"),
        ("round", "UInt64"),
    ],
    indexes: &[],
    key: &["stored_table", "contract"],
    version: Some("round"),
};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Registry {
    /// Hashes of the parts that the digests were taken from: the registry's and the raw tables'.
    own_parts: u64,
    raw_parts: u64,
    /// The blocks of the contracts up to this round are pending or done.
    seen_round: u64,
    /// Up to this round they are done.
    done_round: u64,
}

#[derive(Default, Deserialize)]
struct Sources {
    parts: u64,
    has_factories: bool,
    /// Children may be created in another table than those that are watched.
    has_other_logs: bool,
}

impl Stored {
    pub fn has_factories(&self) -> Result<bool> {
        Ok(self.client.value("SELECT toBool(count()) AS value FROM contracts_factory_registry")?)
    }

    pub(super) fn may_have_other_contracts(&self, state: &State) -> Result<bool> {
        let now = self.registry_sources()?;
        Ok(now.parts != state.registry.own_parts || now.has_factories && now.has_other_logs)
    }

    pub(super) fn look_at_contracts(&self, state: &mut State, pace: Pace) -> Result<()> {
        if !state.pending.reasons().contains(&Reason::Registry) {
            state.registry.done_round = state.registry.seen_round;
        }
        // With no parts, every row is compared anyway.
        if !self.has_parts() {
            state.registry.own_parts = 0;
            return Ok(());
        }
        let now = self.registry_sources()?;
        let raw = serde_json::to_string(&(state.definition, &state.raw_parts, &state.checkpoints))?;
        let raw_parts = hash_of(&[raw]);
        let may_have_changed = now.parts != state.registry.own_parts
            || now.has_factories && now.has_other_logs
            || raw_parts != state.registry.raw_parts && (now.has_factories || pace.is_thorough);
        if !may_have_changed {
            return Ok(());
        }
        let (own, seen) = (literal(&self.name), state.registry.seen_round);
        let newest = format!(
            "SELECT max(round) AS value FROM _evm_contract_digests WHERE stored_table = {own}"
        );
        let next = self.client.value::<u64>(&newest)?.max(seen) + 1;
        self.client.execute(&format!(
            "INSERT INTO _evm_contract_digests SELECT {own}, contract, new_digest, {next} FROM ({})",
            self.changed_contracts()?
        ))?;
        let round: u64 = self.client.value(&newest)?;
        if round > seen {
            self.add_blocks_of(&self.contracts_since(seen), state)?;
        }
        let (own_parts, seen_round) = (now.parts, round.max(seen));
        state.registry = Registry { own_parts, raw_parts, seen_round, ..state.registry };
        Ok(())
    }

    /// Makes the blocks pending in which the contracts that a query lists have rows.
    pub(super) fn add_blocks_of(&self, contracts: &str, state: &mut State) -> Result<()> {
        let reasons = state.pending.reasons();
        let is_all_pending = state.pending.spans() == all_blocks(state);
        if is_all_pending && !reasons.contains(&Reason::Registry) {
            return Ok(());
        }
        let is_about_all =
            format!("SELECT toBool(countIf(contract = '')) AS value FROM ({contracts})");
        if self.client.value(&is_about_all)? {
            state.pending.add(all_blocks(state), Reason::Definition);
        } else {
            state.pending.add(self.rows.blocks_of(&self.client, contracts)?, Reason::Registry);
        }
        Ok(())
    }

    /// A query of each `contract` whose `new_digest` is not the one that is remembered.
    pub(super) fn changed_contracts(&self) -> Result<String> {
        Ok(format!(
            "SELECT contract, sumIf(hash, is_new) AS new_digest FROM (
                SELECT toString(contract) AS contract, digest AS hash, true AS is_new FROM ({})
                UNION ALL
                SELECT contract, argMax(digest, round), false FROM _evm_contract_digests
                WHERE stored_table = {} GROUP BY contract
            )
            GROUP BY contract HAVING new_digest != sumIf(hash, NOT is_new)
            SETTINGS {}",
            self.rows.pipeline.contract_digests()?,
            literal(&self.name),
            self.rows.pipeline.raw.description.settings
        ))
    }

    /// A query of the contracts for whose sake blocks are pending.
    pub(super) fn pending_contracts(&self, state: &State) -> String {
        self.contracts_since(state.registry.done_round)
    }

    fn contracts_since(&self, round: u64) -> String {
        format!(
            "SELECT contract FROM _evm_contract_digests WHERE stored_table = {} AND round > {round}",
            literal(&self.name)
        )
    }

    fn registry_sources(&self) -> Result<Sources> {
        let raw = &self.rows.pipeline.raw.description;
        let (database, name) = (&raw.table.database, &raw.table.name);
        let is_shard = format!(
            r"SELECT count() > 0 FROM system.tables WHERE engine = 'Distributed'
            AND arraySlice(extractAll(engine_full, '\'([^\']*)\''), 2, 2) = [{database}, {name}]"
        );
        let mut sources: Sources = (self.client.rows(
            "SELECT sum(cityHash64(table, name, hash_of_all_files)) AS parts, false AS has_other_logs,
                toBool((SELECT count() FROM contracts_factory_registry)) AS has_factories
            FROM system.parts WHERE active AND database = currentDatabase()
                AND match(table, '_signatures$|^contracts_|^abi_versions$|upgrades$|^_evm_factory_children$')",
        )?)
        .pop()
        .unwrap_or_default();
        sources.has_other_logs = sources.has_factories
            && (raw.kind != RawKind::Logs
                || self.client.value(&format!("SELECT toBool(({is_shard})) AS value"))?);
        Ok(sources)
    }
}
