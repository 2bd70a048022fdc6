//! Finds where the table may differ from the view, without reading rows that have not changed.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use serde::Deserialize;

use super::pending::{Reason, Span};
use super::raw_parts::{self, Reach, Watched};
use super::state::State;
use super::{Pace, Stored};
use crate::clickhouse::Code;
use crate::clickhouse::memory::hash_of;
use crate::sql::Named;
use crate::typed::quote::literal;
use crate::udf::VERSION;

impl Stored {
    /// Whether a follower has anything to look at. It needs no lease, and reads no raw row.
    pub fn is_behind(&self) -> Result<bool> {
        let state = self.state()?;
        if !self.has_parts() || !state.pending.is_empty() || !self.audit.found.is_empty() {
            return Ok(true);
        }
        let listed = raw_parts::list(&self.client, &self.watched, state.definition)?;
        let present: HashSet<_> = listed.iter().map(|listed| &listed.part).collect();
        Ok(present != state.raw_parts.iter().collect()
            || self.checkpoints()? != state.checkpoints
            || !self.tampered(&state, &self.partitions()?).is_empty()
            || self.may_have_other_contracts(&state)?)
    }

    /// Brings the state up to the present, and adds to its pending blocks. It writes nothing.
    pub(super) fn look(&mut self, state: &mut State, pace: Pace) -> Result<()> {
        let (definition, mut everything) = (self.definition()?, None);
        if state.definition != definition {
            let is_new = state.definition == 0 && state.partitions.is_empty();
            everything = Some(if is_new { Reason::NewTable } else { Reason::Definition });
            (state.definition, state.raw_parts) = (definition, Vec::new());
            state.chains.clear();
            state.reached.clear();
        }
        self.look_at_partitions(state)?;
        let checkpoints = self.checkpoints()?;
        let mut spans = moved(&state.checkpoints, &checkpoints);
        state.checkpoints = checkpoints;
        if self.has_parts() {
            let changed = self.changed_blocks(state, pace)?;
            // Blocks past a checkpoint wait for it, so that none shows before those below it.
            let shown = |span: Span| match self.rows.pipeline.raw.description.checkpoints() {
                Some(_) => span.shared_with(Span {
                    last: *state.checkpoints.get(&span.chain)?,
                    ..Span::whole(span.chain)
                }),
                None => Some(span),
            };
            spans.extend(changed.into_iter().filter_map(shown));
        } else {
            state.chains.extend(self.rows.chains(&self.client)?);
            everything.get_or_insert(Reason::NoParts);
        }
        match everything {
            Some(reason) => state.pending.add(all_blocks(state), reason),
            None => state.pending.add(spans, Reason::RawRows),
        }
        Ok(())
    }

    pub(super) fn changed_blocks(&mut self, state: &mut State, pace: Pace) -> Result<Vec<Span>> {
        let changes = self.changes(state, pace)?;
        state.raw_parts = changes.parts;
        state.chains.extend(changes.chains);
        let mut changed = Vec::new();
        for (Watched { reach, .. }, spans) in self.watched.iter().zip(changes.spans) {
            match (spans, reach) {
                (Some(spans), _) if spans.is_empty() => {}
                (Some(spans), Reach::Block) => changed.extend(spans),
                (Some(spans), Reach::BlockOfAnyChain) => {
                    for &chain in &state.chains {
                        changed.extend(spans.iter().map(|&span| Span { chain, ..span }));
                    }
                }
                (None, _) | (_, Reach::Anything) => changed.extend(all_blocks(state)),
            }
        }
        let only = self.rows.pipeline.raw.description.chain.filter(|&chain| chain != 0);
        changed.retain(|span| only.is_none_or(|chain| chain == span.chain));
        Ok(changed)
    }

    fn definition(&self) -> Result<u64> {
        let is_watched = |name_column: &str| {
            let is_it = |Watched { table: Named { database, name, .. }, .. }: &Watched| {
                format!(" OR database = {database} AND {name_column} = {name}")
            };
            String::from_iter(self.watched.iter().map(is_it))
        };
        let is_stored = format!("database = currentDatabase() AND name = {}", literal(&self.table));
        let tables: u64 = self.client.value(&format!(
            "SELECT sum(cityHash64(uuid, if({is_stored}, '', create_table_query))) AS value
            FROM system.tables WHERE {is_stored}{}",
            is_watched("name")
        ))?;
        let policies = self.client.value::<u64>(&format!(
            "SELECT sum(cityHash64(currentUser(), toString(tuple(*)))) AS value
            FROM system.row_policies WHERE 0{}",
            is_watched("table")
        ));
        let policies = match policies {
            // What a change of policy does to the view is then left to the audit.
            Err(error) if error.code == Some(Code::AccessDenied) => 0,
            policies => policies?,
        };
        Ok(hash_of(&[VERSION, &self.rows.view, &tables.to_string(), &policies.to_string()]))
    }

    fn checkpoints(&self) -> Result<BTreeMap<u64, u64>> {
        #[derive(Deserialize)]
        struct Row {
            chain: u64,
            block: u64,
        }
        let raw = &self.rows.pipeline.raw.description;
        let Some(checkpoints) = raw.checkpoints() else { return Ok(BTreeMap::new()) };
        let version = &self.rows.checkpoint_version;
        let rows: Vec<Row> = self.client.rows(&format!(
            "SELECT toUInt64(chain_id) AS chain,
                toUInt64(ifNull(argMax(block_number, ({version}, block_number)), 0)) AS block
            FROM {checkpoints} GROUP BY chain"
        ))?;
        let is_read = |row: &Row| raw.chain.is_none_or(|only| only == 0 || only == row.chain);
        Ok(rows.into_iter().filter(is_read).map(|row| (row.chain, row.block)).collect())
    }
}

pub(super) fn all_blocks(state: &State) -> Vec<Span> {
    state.chains.iter().copied().map(Span::whole).collect()
}

/// The blocks that each chain's checkpoint has passed, in either direction.
fn moved(old: &BTreeMap<u64, u64>, new: &BTreeMap<u64, u64>) -> Vec<Span> {
    let passed = |&chain: &u64| {
        let (old, new) = (old.get(&chain), new.get(&chain));
        let first = old.min(new).map_or(0, |block| block.saturating_add(1));
        Some(Span { chain, first, last: *old.max(new)? }).filter(|_| old != new)
    };
    old.keys().chain(new.keys()).filter_map(passed).collect()
}
