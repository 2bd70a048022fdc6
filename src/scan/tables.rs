//! The tables that a scan writes, and the check that they are ours.

use anyhow::{Result, bail};
use serde::Deserialize;

use crate::clickhouse::{Client, statements};
use crate::sql::{Sources, Table, Views};

pub const TABLES: &str = include_str!("tables.sql");

/// What `TABLES` says of one table.
struct Declared {
    name: &'static str,
    columns: Vec<(&'static str, &'static str)>,
    engine: &'static str,
    key: &'static str,
}

#[derive(Deserialize)]
struct Found {
    name: String,
    engine_full: String,
    sorting_key: String,
    /// The name, the type, and whether it has a default.
    columns: Vec<(String, String, u8)>,
}

fn declared() -> impl Iterator<Item = Declared> {
    statements(TABLES).map(|statement| {
        let after =
            |start| statement.lines().find_map(|line| line.strip_prefix(start)).unwrap_or("");
        let column = |line: &'static str| {
            let (name, rest) = line.strip_prefix("    ")?.trim_end_matches(',').split_once(' ')?;
            Some((name, rest.split(" MATERIALIZED").next()?)).filter(|_| name != "INDEX")
        };
        Declared {
            name: after("CREATE TABLE IF NOT EXISTS "),
            columns: statement.lines().filter_map(column).collect(),
            engine: after("ENGINE = "),
            key: after("ORDER BY ").trim_matches(['(', ')']),
        }
    })
}

impl Declared {
    /// A user may add indexes, codecs, partitions, and columns that have a default.
    fn difference(&self, found: &Found) -> Option<String> {
        for (name, ty) in &self.columns {
            match found.columns.iter().find(|column| column.0 == *name) {
                None => return Some(format!("it has no column {name}")),
                Some((_, other, _)) if other != ty => {
                    return Some(format!("its column {name} is {other}, not {ty}"));
                }
                _ => {}
            }
        }
        let is_ours = |name: &str| self.columns.iter().any(|column| column.0 == name);
        if let Some((name, ..)) = found.columns.iter().find(|c| c.2 == 0 && !is_ours(&c.0)) {
            return Some(format!("its column {name} has no default"));
        }
        // A replicated engine has a longer name, and its paths come before the version.
        let (family, version) = self.engine.split_once('(')?;
        if !found.engine_full.contains(family) || !found.engine_full.contains(version) {
            return Some(format!("its engine is not {}", self.engine));
        }
        (found.sorting_key.trim_matches(['(', ')']) != self.key)
            .then(|| format!("it is not ordered by ({})", self.key))
    }
}

/// Each of our tables that exists, and how it differs from ours if it does.
fn compare(client: &Client) -> Result<Vec<(&'static str, Option<String>)>> {
    let names: Vec<_> = declared().map(|table| format!("'{}'", table.name)).collect();
    let names = names.join(", ");
    let found: Vec<Found> = client.rows(&format!(
        "SELECT name, engine_full, sorting_key, columns FROM system.tables AS t
        LEFT JOIN (
            SELECT table, groupArray((concat(name, ''), concat(type, ''), default_kind != '')) AS columns
            FROM system.columns WHERE database = currentDatabase() AND table IN ({names}) GROUP BY table
        ) AS c ON t.name = c.table
        WHERE database = currentDatabase() AND name IN ({names})"
    ))?;
    let pair = |table: Declared| {
        Some((table.name, table.difference(found.iter().find(|f| f.name == table.name)?)))
    };
    Ok(declared().filter_map(pair).collect())
}

/// Refuses a database in which one of the names belongs to another kind of table, or whose
/// coverage vouches for rows of a table that is gone.
pub fn check_tables(client: &Client) -> Result<()> {
    let found = compare(client)?;
    if let Some((name, Some(difference))) = found.iter().find(|table| table.1.is_some()) {
        bail!(
            "the table {name} is not one that scan made: {difference}. \
            Scan into another --database, or use `sync --logs` for logs that are already there"
        );
    }
    let exists = |name: &str| found.iter().any(|table| table.0 == name);
    let covered = "SELECT 1 FROM scan_coverage LIMIT 1";
    if let Some(gone) = ["logs", "canonical_blocks", "checkpoints"].iter().find(|n| !exists(n))
        && exists("scan_coverage")
        && !client.rows::<serde_json::Value>(covered)?.is_empty()
    {
        bail!(
            "the table {gone} is gone, but its blocks count as read. \
            Restore it, or drop scan_coverage to read them again"
        );
    }
    Ok(())
}

/// Whether the database holds all of a scan's tables.
pub fn has_tables(client: &Client) -> Result<bool> {
    let found = compare(client)?;
    Ok(found.len() == declared().count()
        && found.iter().all(|(_, difference)| difference.is_none()))
}

/// Whether the database holds a scan, and `logs` names no other table than that scan's.
pub fn is_source(client: &Client, logs: Option<&Table>) -> Result<bool> {
    #[derive(Deserialize)]
    struct Row {
        database: String,
    }
    let is_ours = |table: &Table| -> Result<bool> {
        let current: Vec<Row> = client.rows("SELECT currentDatabase() AS database")?;
        let is_here = |database: &String| current.iter().any(|row| row.database == *database);
        Ok(table.name == "logs" && table.database.as_ref().is_none_or(is_here))
    };
    Ok(logs.map_or(Ok(true), is_ours)? && has_tables(client)?)
}

/// The given views, made to read a scan's tables.
pub fn views(views: Views) -> Views {
    let [logs, canonical_blocks, checkpoints] =
        ["logs", "canonical_blocks", "checkpoints"].map(|name| name.parse().ok());
    let mut sources = Sources { logs, canonical_blocks, checkpoints, ..views.sources };
    if !sources.extra_columns.iter().any(|column| column == "chain_id") {
        sources.extra_columns.insert(0, "chain_id".into());
    }
    Views { sources, hex_text: true, ..views }
}
