//! Creates the tables that a scan writes, migrates those of release 0.2, and refuses strangers.

mod schema;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::store::{Marks, Store, UPGRADES_VIEW};
use super::upgrades;
use crate::clickhouse::Client;
use crate::sql::{Sources, Table, Views};
use schema::{Declared, ESSENTIAL, FURTHER, SENDERS, TOKENS};

#[derive(Deserialize)]
struct Found {
    name: String,
    engine_full: String,
    sorting_key: String,
    /// The name, the type, and whether it has a default.
    columns: Vec<(String, String, u8)>,
}

impl Found {
    fn type_of(&self, column: &str) -> Option<&str> {
        self.columns.iter().find(|own| own.0 == column).map(|own| &*own.1)
    }

    fn lacks_senders(&self) -> bool {
        SENDERS.iter().any(|(name, _)| self.type_of(name).is_none())
    }

    /// A user may add indexes, codecs, partitions, and columns that have a default.
    fn difference(&self, ours: &Declared) -> Option<String> {
        for column @ (name, ty) in ours.columns() {
            match self.type_of(name) {
                None if !SENDERS.contains(&column) => {
                    return Some(format!("it has no column {name}"));
                }
                Some(other) if other != ty => {
                    return Some(format!("its column {name} is {other}, not {ty}"));
                }
                _ => {}
            }
        }
        let is_ours = |name: &str| ours.columns().any(|column| column.0 == name);
        if let Some((name, ..)) = self.columns.iter().find(|c| c.2 == 0 && !is_ours(&c.0)) {
            return Some(format!("its column {name} has no default"));
        }
        // A replicated engine has a longer name, and its paths come before the version.
        let version = ours.version.map_or(String::new(), |column| format!("{column})"));
        if !["ReplacingMergeTree", &version].iter().all(|part| self.engine_full.contains(part)) {
            return Some(format!(
                "its engine is not ReplacingMergeTree({})",
                ours.version.unwrap_or("")
            ));
        }
        (self.sorting_key.trim_matches(['(', ')']) != ours.key())
            .then(|| format!("it is not ordered by ({})", ours.key()))
    }
}

/// The tables of the database that have our names.
struct Existing(Vec<Found>);

fn declared() -> impl Iterator<Item = &'static Declared> {
    ESSENTIAL.iter().chain(&FURTHER).chain([&TOKENS])
}

impl Existing {
    fn read(client: &Client) -> Result<Self> {
        let names = declared().map(|table| table.name).chain([UPGRADES_VIEW.0]);
        let names = Vec::from_iter(names.map(|name| format!("'{name}'"))).join(", ");
        Ok(Self(client.rows(&format!(
            "SELECT name, engine_full, sorting_key, columns FROM system.tables AS t
            LEFT JOIN (
                SELECT table, groupArray((concat(name, ''), concat(type, ''), default_kind != '')) AS columns
                FROM system.columns WHERE database = currentDatabase() AND table IN ({names}) GROUP BY table
            ) AS c ON t.name = c.table
            WHERE database = currentDatabase() AND name IN ({names})"
        ))?))
    }

    fn get(&self, name: &str) -> Option<&Found> {
        self.0.iter().find(|found| found.name == name)
    }

    fn has(&self, table: &Declared) -> bool {
        self.get(table.name).is_some_and(|found| found.difference(table).is_none())
    }

    /// Refuses a database in which one of the names belongs to another kind of table, or whose
    /// coverage vouches for rows of a table that is gone.
    fn check(&self, client: &Client) -> Result<()> {
        for table in ESSENTIAL.iter().chain(&FURTHER) {
            if let Some(difference) = self.get(table.name).and_then(|found| found.difference(table))
            {
                bail!(
                    "the table {} is not one that scan made: {difference}. \
                    Scan into another --database, or use `sync --logs` for logs that are already there",
                    table.name
                );
            }
        }
        let vouched_for = ["logs", "canonical_blocks", "checkpoints"];
        if let Some(gone) = vouched_for.iter().find(|name| self.get(name).is_none())
            && self.get("scan_coverage").is_some()
            && !client.rows::<Value>("SELECT 1 FROM scan_coverage LIMIT 1")?.is_empty()
        {
            bail!(
                "the table {gone} is gone, but its blocks count as read. \
                Restore it, or drop scan_coverage to read them again"
            );
        }
        Ok(())
    }
}

/// Brings the tables to this release's form, and returns the names of those that it created.
/// A run that is killed here is finished by the next.
pub fn create_tables(client: &Client) -> Result<Vec<&'static str>> {
    let existing = Existing::read(client)?;
    existing.check(client)?;
    let missing = Vec::from_iter(declared().filter(|table| existing.get(table.name).is_none()));
    // Such a database copies a table's rows only if its engine says so.
    let replicated =
        "SELECT 1 FROM system.databases WHERE name = currentDatabase() AND engine = 'Replicated'";
    let is_replicated = !missing.is_empty() && !client.rows::<Value>(replicated)?.is_empty();
    for table in &missing {
        let created = client.execute(&table.creation(is_replicated));
        created.with_context(|| format!("cannot create {}", table.name))?;
    }
    if existing.get(UPGRADES_VIEW.0).is_none() {
        let (name, query) = UPGRADES_VIEW;
        client.execute(&format!("CREATE VIEW IF NOT EXISTS {name} AS {}", query()))?;
    }
    if existing.get("logs").is_some_and(Found::lacks_senders) {
        migrate(client).context("cannot migrate the tables of release 0.2")?;
    }
    Ok(missing.iter().map(|table| table.name).collect())
}

/// Derives what is new from the stored logs. The new columns come last, as they show that all is done.
fn migrate(client: &Client) -> Result<()> {
    #[derive(Deserialize)]
    struct Row {
        chain_id: u64,
    }
    for Row { chain_id: chain } in client.rows("SELECT DISTINCT chain_id FROM checkpoints")? {
        let store = Store { client, chain };
        let version = store.checkpoint()?.unwrap_or_default().version;
        Marks::derive(store, version)?;
        store.write_sightings(&upgrades::in_stored_logs(store)?, version)?;
    }
    let added = SENDERS.map(|(name, ty)| format!("ADD COLUMN IF NOT EXISTS {name} {ty}"));
    Ok(client.execute(&format!("ALTER TABLE logs {}", added.join(", ")))?)
}

pub(super) fn is_migrated(client: &Client) -> Result<bool> {
    let existing = Existing::read(client)?;
    Ok(FURTHER.iter().all(|table| existing.has(table)) && existing.get(UPGRADES_VIEW.0).is_some())
}

/// A user's own table may have had that name first.
pub(super) fn has_tokens(client: &Client) -> Result<bool> {
    Ok(Existing::read(client)?.has(&TOKENS))
}

/// Whether the database holds a scan's tables, of this release or of 0.2.
pub fn has_tables(client: &Client) -> Result<bool> {
    let existing = Existing::read(client)?;
    Ok(ESSENTIAL.iter().all(|table| existing.has(table)))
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
