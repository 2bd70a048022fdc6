//! `sync --into`: a stored copy of `decoded_logs`. `sql/stored.sql` says how it stays equal.

use anyhow::{Context, Result, bail, ensure};
use minijinja::context;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Syncer;
use super::ledger::{HASHES_IN_STATEMENT, Hashes, Ledger, hash_of};
use crate::clickhouse::{Client, statements};
use crate::sql::{self, Target, Views};

#[derive(Deserialize)]
struct Step {
    first: u64,
    last: u64,
    /// How many of its blocks are then stored for good.
    settled: u64,
}

impl Syncer<'_> {
    /// Refuses a name that is something else's.
    pub fn check_stored(&self, name: &str) -> Result<()> {
        let existing = self.definitions()?;
        let taken =
            [name.into(), format!("{name}_stored")].into_iter().find(|n| existing.contains_key(n));
        match taken.filter(|_| !existing.contains_key(&format!("_evm_stale_{name}"))) {
            Some(taken) => {
                bail!("--into: {taken} exists, and is no stored table; choose another name")
            }
            None => Ok(()),
        }
    }

    /// Returns how many blocks it stored. `progress` gets the ranges done and their total.
    pub fn stored(
        &self,
        name: &str,
        views: &Views,
        progress: &dyn Fn(usize, usize),
    ) -> Result<u64> {
        let client = self.client;
        let target = Target { client: Some(client), ..Target::default() };
        let script = target.render("stored.sql", context! { options => views, name }, &mut drop)?;
        let all: Vec<_> = statements(&script).collect();
        let (named, watchers) =
            all.split_first_chunk::<11>().context("stored.sql lacks a statement")?;
        let [stale, digest, children, mark_all, mark_some, mark_changed, rest @ ..] = *named;
        let [table, view, steps, store, unmark] = rest;

        let owners = ["definition", "registry", "children"].map(|what| format!("{what} of {name}"));
        let [of_definition, of_registry, of_children] =
            owners.each_ref().map(|owner| Ledger { client, owner });
        let mut known = Ledger::read(client)?;
        let mut known = |ledger: &Ledger| known.remove(ledger.owner).unwrap_or_default();
        let (was_defined, was_registry, were_children) =
            (known(&of_definition), known(&of_registry), known(&of_children));
        let definition = || -> Result<Hashes> {
            let mut parts = vec![script.clone(), sql::functions(None)?];
            let mut existing = self.definitions()?;
            let own = ["", "_evm_stale_", "_evm_watch_1_", "_evm_watch_2_"]
                .map(|start| format!("{start}{name}"));
            let own = own.into_iter().chain([format!("{name}_stored")]);
            parts.extend(own.filter_map(|name| existing.remove(&name)));
            Ok([hash_of(&parts)].into())
        };
        let registry: Hashes = [cell::<String>(client, digest)?.parse()?].into();
        let children: Hashes = cell(client, children)?;

        // Each fact is struck from the ledger before its blocks are marked, and entered after.
        let is_new = definition()? != was_defined;
        if is_new || registry != was_registry {
            of_registry.remove(&Vec::from_iter(was_registry))?;
            if is_new {
                client.execute(stale)?;
                watchers.iter().try_for_each(|statement| client.execute(statement))?;
            }
            client.execute(mark_all)?;
            if is_new {
                // With every block stale, the view needs no stored row while its table is replaced.
                [table, view].into_iter().try_for_each(|statement| client.execute(statement))?;
                of_definition.remove(&Vec::from_iter(was_defined))?;
                of_definition.add(definition()?.into_iter())?;
            }
            of_registry.add(registry.into_iter())?;
        } else {
            client.execute(mark_changed)?;
            // A factory's event may come later than its child's logs, or be taken back.
            let changed =
                Vec::from_iter(children.symmetric_difference(&were_children).map(u64::to_string));
            for some in changed.chunks(HASHES_IN_STATEMENT) {
                client.execute(&mark_some.replace(":hashes:", &some.join(",")))?;
            }
        }
        of_children.add(children.difference(&were_children).copied())?;
        of_children.remove(&Vec::from_iter(were_children.difference(&children).copied()))?;

        let steps: Vec<Step> = client.rows(steps)?;
        for (done, step) in steps.iter().enumerate() {
            progress(done, steps.len());
            let started: u64 = cell(client, "SELECT toUnixTimestamp64Micro(now64(6))")?;
            let values = [(":first:", step.first), (":last:", step.last), (":started:", started)];
            for statement in [store, unmark] {
                let fill = |text: String, (name, value): &(&str, u64)| {
                    text.replace(name, &value.to_string())
                };
                client.execute(&values.iter().fold(statement.to_owned(), fill)).with_context(
                    || format!("cannot store blocks {} to {}", step.first, step.last),
                )?;
            }
        }
        Ok(steps.iter().map(|step| step.settled).sum())
    }
}

/// The one value of a query.
fn cell<T: DeserializeOwned>(client: &Client, query: &str) -> Result<T> {
    let rows = client.rows::<serde_json::Map<_, _>>(query)?;
    ensure!(rows.len() == 1, "ClickHouse sent {} rows in place of one", rows.len());
    let value = rows.into_iter().flat_map(|row| row.into_values()).next().unwrap_or_default();
    Ok(serde_json::from_value(value)?)
}
