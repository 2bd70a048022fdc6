//! Creates the functions, tables and views of a script, where the database lacks them.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::ledger::Ledger;
use super::{Change, Syncer};
use crate::clickhouse::installation::Installation;
use crate::clickhouse::memory::hash_of;
use crate::sql::{Kind, Script, Statement};

impl Syncer<'_> {
    pub(super) fn functions(&mut self, script: &Script, installed: &Installation) -> Result<()> {
        let (mut created, mut replaced) = (Vec::new(), Vec::new());
        for function in &script.0 {
            let is_missing = installed.missing.contains(&function.name);
            if is_missing || installed.different.contains(&function.name) {
                self.execute(function)?;
                if is_missing { &mut created } else { &mut replaced }.push(&*function.name);
            }
        }
        self.report_names("function", &created, &replaced);
        Ok(())
    }

    /// The ledger pairs each view of ours with the one that the server made of it. `functions`
    /// count too, as their bodies are pasted into a view.
    pub(super) fn objects(&mut self, script: &Script, functions: &Script) -> Result<()> {
        let (ledger, functions) =
            (Ledger { client: self.client, owner: "views" }, functions.to_string());
        let entry = |definitions: &HashMap<String, String>, view: &Statement| {
            definitions.get(&view.name).map(|theirs| hash_of(&[&view.sql, &functions, theirs]))
        };
        let known = Ledger::read(self.client)?.remove(ledger.owner).unwrap_or_default();
        let before = self.definitions()?;
        let (mut tables, mut created, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
        for statement @ Statement { kind, name, .. } in &script.0 {
            // A view keeps the columns that the views under it had when it was made.
            let mut changed = created.iter().chain(&replaced);
            let is_under_changed =
                changed.any(|under: &&str| !is_typed_view(under) && statement.sql.contains(under));
            let is_current = !is_under_changed
                && entry(&before, statement).is_some_and(|entry| known.contains(&entry));
            let names = match (kind, before.contains_key(name)) {
                (Kind::Table, false) if self.created.insert(name.clone()) => &mut tables,
                (Kind::View, false) => &mut created,
                (Kind::View, true) if !is_current => {
                    self.report_columns(name, statement.query().unwrap_or_default());
                    &mut replaced
                }
                _ => continue,
            };
            self.execute(statement)?;
            names.push(&**name);
        }
        if !self.dry_run && created.len() + replaced.len() > 0 {
            let after = self.definitions()?;
            ledger.add(script.of_kind(Kind::View).filter_map(|view| entry(&after, view)))?;
        }
        self.report_names("table", &tables, &[]);
        self.report_names("view", &created, &replaced);
        Ok(())
    }

    /// Says in a dry run how a view's columns would change, if the tables under it are there.
    fn report_columns(&mut self, view: &str, query: &str) {
        #[derive(Deserialize)]
        struct Column {
            name: String,
            r#type: String,
        }
        let columns = |source: String| {
            let rows = self.client.rows::<Column>(&format!("DESCRIBE {source}")).ok()?;
            Some(Vec::from_iter(rows.iter().map(|c| format!("{} {}", c.name, c.r#type))))
        };
        if self.dry_run
            && ["decoded_logs", "decoded_calls", "decoded_traces"].contains(&view)
            && let Some((old, new)) = columns(view.into()).zip(columns(format!("({query})")))
            && old != new
        {
            let only_in = |a: &[String], b: &[String]| {
                Vec::from_iter(a.iter().filter(|column| !b.contains(column)).cloned())
            };
            let (added, removed) = (only_in(&new, &old), only_in(&old, &new));
            (self.report)(Change::Columns { view, added, removed });
        }
    }

    /// What changes whenever one of the database's tables or views is made anew. Their statements
    /// would tell too, but the server takes long to write those out.
    fn definitions(&self) -> Result<HashMap<String, String>> {
        let pairs: Vec<[String; 2]> = self.client.values(
            "SELECT [name, if(empty(uuid), toString(metadata_modification_time), toString(uuid))] AS value
            FROM system.tables WHERE database = currentDatabase()",
        )?;
        Ok(pairs.into_iter().map(|[name, definition]| (name, definition)).collect())
    }

    fn execute(&self, Statement { name, sql, .. }: &Statement) -> Result<()> {
        if !self.dry_run {
            self.client.execute(sql).with_context(|| format!("cannot create {name}"))?;
        }
        Ok(())
    }

    fn report_names(&mut self, kind: &'static str, created: &[&str], replaced: &[&str]) {
        if !created.is_empty() {
            (self.report)(Change::Created { kind, names: created });
        }
        if !replaced.is_empty() {
            (self.report)(Change::Replaced { kind, names: replaced });
        }
    }
}

/// No view of ours reads one, and there may be thousands.
fn is_typed_view(name: &str) -> bool {
    name.contains("__")
}
