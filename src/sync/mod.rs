//! Brings a database in step with a folder. Each step looks at what is there, so a run that was
//! killed is finished by the next.

mod ledger;
mod plan;
mod stored;

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::clickhouse::installation::Installation;
use crate::clickhouse::{Client, statements};
use crate::registry::Folder;
use crate::sql;
use ledger::{LEDGER, Ledger, hash_of};
use plan::Plan;

pub enum Change<'a> {
    /// `kind` is `function`, `table` or `view`.
    Created {
        kind: &'static str,
        names: &'a [&'a str],
    },
    Replaced {
        kind: &'static str,
        names: &'a [&'a str],
    },
    Rows {
        table: &'a str,
        added: usize,
        removed: usize,
    },
    /// The table does not hold some rows as they were written.
    NotKept {
        table: &'a str,
        rows: usize,
    },
}

pub struct Syncer<'a> {
    pub client: &'a Client,
    pub dry_run: bool,
    pub report: &'a mut dyn FnMut(Change),
    /// The tables that this run has created, or would have.
    pub created: HashSet<String>,
}

impl Syncer<'_> {
    pub fn functions(&mut self, installation: &Installation) -> Result<()> {
        let script = sql::functions(None)?;
        let (mut created, mut replaced) = (Vec::new(), Vec::new());
        for (name, statement) in named(&script) {
            let is_in = |names: &[String]| names.iter().any(|other| other == name);
            if is_in(&installation.missing) || is_in(&installation.different) {
                self.execute(statement).with_context(|| format!("cannot create {name}"))?;
                if is_in(&installation.missing) { &mut created } else { &mut replaced }.push(name);
            }
        }
        self.report_names("function", &created, &replaced);
        Ok(())
    }

    /// Creates those of a script's tables that are missing, and the ledger.
    pub fn tables(&mut self, script: &str) -> Result<()> {
        let query = "SELECT name FROM system.databases WHERE name = currentDatabase() AND engine = 'Replicated'";
        let is_replicated = !self.client.rows::<serde_json::Value>(query)?.is_empty();
        let (existing, mut created) = (self.definitions()?, Vec::new());
        for (name, statement) in named(LEDGER).chain(named(script)) {
            let is_missing = is_table(statement) && !existing.contains_key(name);
            if is_missing && self.created.insert(name.into()) {
                // Such a database copies a table's rows only if its engine says so.
                let engine = if is_replicated { "= ReplicatedReplacing" } else { "= Replacing" };
                let statement = statement.replace("= Replacing", engine);
                self.execute(&statement).with_context(|| format!("cannot create {name}"))?;
                created.push(name);
            }
        }
        self.report_names("table", &created, &[]);
        Ok(())
    }

    /// All new rows go in before any old one goes out, so no query sees a contract with neither.
    pub fn rows(&mut self, folder: &Folder) -> Result<()> {
        let (mut owned, mut plans) = (Ledger::read(self.client)?, Vec::new());
        for table in &folder.tables {
            plans.push(Plan::new(
                self.client,
                table,
                owned.remove(table.name).unwrap_or_default(),
            )?);
        }
        if !self.dry_run {
            plans.iter().try_for_each(Plan::add)?;
        }
        for plan in &plans {
            let table = plan.table.name;
            let (added, removed) = (plan.added(), plan.removed().len());
            let not_kept = if self.dry_run { 0 } else { plan.remove()? };
            if added + removed > 0 {
                (self.report)(Change::Rows { table, added, removed });
            }
            if not_kept > 0 {
                (self.report)(Change::NotKept { table, rows: not_kept });
            }
        }
        Ok(())
    }

    /// The server rewrites a definition, so the ledger pairs each of ours with what it became.
    /// The functions count too, as their bodies are pasted into a view.
    pub fn views(&mut self, script: &str) -> Result<()> {
        self.tables(script)?;
        let (ledger, functions) =
            (Ledger { client: self.client, owner: "views" }, sql::functions(None)?);
        let entry = |definitions: &HashMap<String, String>, (name, statement): (&str, &str)| {
            definitions.get(name).map(|theirs| hash_of(&[statement, &functions, theirs]))
        };
        let known = Ledger::read(self.client)?.remove(ledger.owner).unwrap_or_default();
        let before = self.definitions()?;
        let (mut created, mut replaced) = (Vec::new(), Vec::new());
        let is_wanted = |(name, statement): &(&str, &str)| {
            !is_table(statement)
                && (statement.starts_with("CREATE OR") || !before.contains_key(*name))
        };
        for (name, statement) in named(script).filter(is_wanted) {
            // A view keeps the columns that the views under it had when it was made.
            let is_under_changed = !created.is_empty() || !replaced.is_empty();
            let found = entry(&before, (name, statement));
            if is_under_changed || !found.is_some_and(|entry| known.contains(&entry)) {
                self.execute(statement).with_context(|| format!("cannot create {name}"))?;
                if found.is_none() { &mut created } else { &mut replaced }.push(name);
            }
        }
        if !self.dry_run && created.len() + replaced.len() > 0 {
            let after = self.definitions()?;
            ledger.add(named(script).filter_map(|view| entry(&after, view)))?;
        }
        self.report_names("view", &created, &replaced);
        Ok(())
    }

    /// The database's tables and views.
    pub fn definitions(&self) -> Result<HashMap<String, String>> {
        #[derive(Deserialize)]
        struct Row {
            name: String,
            definition: String,
        }
        let rows: Vec<Row> = self.client.rows(
            "SELECT name, hex(sipHash128(create_table_query)) AS definition
            FROM system.tables WHERE database = currentDatabase()",
        )?;
        Ok(rows.into_iter().map(|row| (row.name, row.definition)).collect())
    }

    fn execute(&self, statement: &str) -> Result<()> {
        if !self.dry_run {
            self.client.execute(statement)?;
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

fn is_table(statement: &str) -> bool {
    statement.starts_with("CREATE TABLE")
}

/// Each `CREATE` statement of one of our scripts, and the name of what it creates.
fn named(script: &str) -> impl Iterator<Item = (&str, &str)> {
    statements(script).map(|statement| {
        let is_keyword = |word: &&str| word.bytes().all(|byte| byte.is_ascii_uppercase());
        let name = statement.split_whitespace().find(|word| !is_keyword(word)).unwrap_or_default();
        (name.trim_matches('`'), statement)
    })
}
