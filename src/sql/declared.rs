//! The one way to declare a table of ours.

use anyhow::{Context, Result};

use super::{Kind, Statement, Target};
use crate::clickhouse::Client;

/// A `ReplacingMergeTree`, so that a row which is written again replaces itself.
#[derive(Clone, Copy)]
pub struct Declared<'a> {
    pub name: &'a str,
    /// Names and types. A type may go on with a default or a codec.
    pub columns: &'a [(&'a str, &'a str)],
    /// Indexes, as they stand in `CREATE TABLE`.
    pub indexes: &'a [&'a str],
    /// Columns or expressions. A column that a later release adds to it must come last.
    pub key: &'a [&'a str],
    /// Of the rows with one key, that which is highest in this column counts.
    pub version: Option<&'a str>,
}

impl Declared<'_> {
    pub fn creation(&self, target: &Target) -> Statement {
        let Self { name, key, .. } = self;
        let columns = self.columns.iter().map(|(name, ty)| format!("{name} {ty}"));
        let indexes = self.indexes.iter().map(|index| index.to_string());
        let sql = format!(
            "CREATE TABLE IF NOT EXISTS {name}{}\n(\n  {}\n)\nENGINE = {}\nORDER BY ({})",
            target.on_cluster(),
            Vec::from_iter(columns.chain(indexes)).join(",\n  "),
            self.engine(target),
            key.join(", "),
        );
        Statement { kind: Kind::Table, name: name.to_string(), sql }
    }

    /// Gives a table that has only `existing` columns the others. It is `None` if there are none.
    pub fn upgrade(&self, existing: &[String], target: &Target) -> Option<String> {
        let is_missing = |name: &str| !existing.iter().any(|column| column == name);
        let missing = Vec::from_iter(self.columns.iter().filter(|(name, _)| is_missing(name)));
        let mut changes = Vec::from_iter(
            missing.iter().map(|(name, ty)| format!("ADD COLUMN IF NOT EXISTS {name} {ty}")),
        );
        // ClickHouse lets a key grow only by a column that the same statement adds.
        if missing.iter().any(|(name, _)| self.key.contains(name)) {
            changes.push(format!("MODIFY ORDER BY ({})", self.key.join(", ")));
        }
        (!changes.is_empty()).then(|| {
            format!("ALTER TABLE {}{} {}", self.name, target.on_cluster(), changes.join(", "))
        })
    }

    /// Creates the table, or gives it the columns that it lacks. Returns whether it was created.
    pub fn create_or_upgrade(&self, client: &Client, target: &Target) -> Result<bool> {
        let existing = self.existing_columns(client)?;
        let statement = match existing.is_empty() {
            true => Some(self.creation(target).sql),
            false => self.upgrade(&existing, target),
        };
        if let Some(statement) = statement {
            client.execute(&statement).with_context(|| format!("cannot create {}", self.name))?;
        }
        Ok(existing.is_empty())
    }

    /// Empty if there is no such table.
    pub fn existing_columns(&self, client: &Client) -> Result<Vec<String>> {
        Ok(client.values(&format!(
            "SELECT name AS value FROM system.columns
            WHERE database = currentDatabase() AND table = '{}'",
            self.name
        ))?)
    }

    fn engine(&self, target: &Target) -> String {
        let version = self.version.unwrap_or_default();
        if !target.on_cluster().is_empty() {
            // Every node is a replica, as any may be asked, and needs the whole table.
            let path = format!("'/clickhouse/evm_decode/{{database}}/{}'", self.name);
            let arguments = [&path, "'{shard}-{replica}'"].into_iter().chain(self.version);
            format!("ReplicatedReplacingMergeTree({})", Vec::from_iter(arguments).join(", "))
        } else if target.is_replicated {
            format!("ReplicatedReplacingMergeTree({version})")
        } else {
            format!("ReplacingMergeTree({version})")
        }
    }
}
