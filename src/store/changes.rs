//! Finds what may have changed since the last run, without reading the rows that have not.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::parts::{self, Merges, Part};
use super::work::{Reason, Span, Work};
use super::{GROUP_MASK, Stored};
use crate::clickhouse::memory::hash_of;

/// What a run saw before it read any row. The table is in step with that, or with something later,
/// except in `work`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct State {
    /// Of our SQL, the raw tables' definitions, and which table is the stored one.
    definition: u64,
    parts: Vec<Part>,
    pub checkpoints: BTreeMap<u64, u64>,
    /// A digest of what the registry says about each group of contracts.
    groups: BTreeMap<u32, u64>,
    pub registry_version: u64,
    pub work: Work,
    /// The checkpoints that the last finished run saw.
    pub reached: BTreeMap<u64, u64>,
    /// How many the table has, unless a run is under way.
    pub rows: Option<u64>,
}

#[derive(Deserialize)]
struct Definition {
    hash: u64,
    #[serde(flatten)]
    merges: Merges,
}

impl Stored {
    /// The present state, with the work that leads there from `before`. A follower is not
    /// `thorough`: it trusts the registry's version, and that nobody else writes to our table.
    pub(super) fn look(&self, before: &State, thorough: bool) -> Result<State> {
        let mut now = self.look_at_raw_rows(before)?;
        if !before.work.is_empty() {
            now.work.reasons.insert(Reason::Unfinished);
        }
        now.registry_version = self.registry_version()?;
        let has_new_children = || -> Result<bool> {
            let may_have = !self.facts.has_own_children || !now.work.is_empty();
            Ok(may_have && self.client.value(self.script.query("has factories"))?)
        };
        let is_same = self.facts.has_parts && now.registry_version == before.registry_version;
        if thorough || !is_same || has_new_children()? {
            now.groups = self.pairs("contracts")?;
        }
        for group in before.groups.keys().chain(now.groups.keys()) {
            if before.definition == 0 || before.groups.get(group) == now.groups.get(group) {
                continue;
            }
            now.work.reasons.insert(Reason::Registry);
            match *group {
                ..=GROUP_MASK => drop(now.work.groups.insert(*group)),
                _ => now.work.add_everything(Reason::Registry),
            }
        }
        if thorough {
            let rows = self.count()?;
            if before.definition != 0 && before.rows.map_or(rows == 0, |known| known != rows) {
                now.work.add_everything(Reason::Tampering);
            }
            now.rows = Some(rows);
        }
        Ok(now)
    }

    pub(super) fn look_at_raw_rows(&self, before: &State) -> Result<State> {
        let mut now = before.clone();
        let Definition { hash, merges } =
            self.client.rows(self.script.query("definition"))?.pop().context("no definition")?;
        now.definition = hash_of(&[self.script.query("insert"), &hash.to_string()]);
        if now.definition != before.definition {
            let is_new = before.definition == 0 || !self.facts.exists;
            now.work.add_everything(if is_new { Reason::NewTable } else { Reason::Definition });
            now.parts.clear();
        }
        if self.facts.has_checkpoints {
            now.checkpoints = self.pairs("checkpoints")?;
        }
        if !self.facts.has_parts {
            now.work.add_everything(Reason::NoParts);
            return Ok(now);
        }
        let changes = parts::changes(&self.client, &self.script, &now.parts, merges)?;
        now.parts = changes.parts;
        let mut spans = changes.spans.unwrap_or_else(|| {
            now.work.add_everything(Reason::RawRows);
            Vec::new()
        });
        // The checkpoint may move while we read, and no block may show before those below it.
        let chains = before.checkpoints.keys().chain(now.checkpoints.keys()).copied();
        for chain in Vec::from_iter(chains.chain(spans.iter().map(|span| span.chain))) {
            let [old, new] = [before, &now].map(|state| state.checkpoints.get(&chain));
            let has_news = old != new || spans.iter().any(|span| span.chain == chain);
            if self.facts.has_checkpoints && has_news {
                spans.push(Span::from(chain, old.min(new).map_or(0, |last| last + 1)));
            }
        }
        now.work.add_spans(spans);
        Ok(now)
    }

    pub(super) fn registry_version(&self) -> Result<u64> {
        if !self.facts.has_parts {
            return Ok(0);
        }
        Ok(self.client.value(self.script.query("registry version"))?)
    }

    fn pairs<K: DeserializeOwned + Ord>(&self, query: &str) -> Result<BTreeMap<K, u64>> {
        #[derive(Deserialize)]
        struct Row<K> {
            key: K,
            value: u64,
        }
        let rows = self.client.rows::<Row<K>>(self.script.query(query))?;
        Ok(rows.into_iter().map(|row| (row.key, row.value)).collect())
    }
}
