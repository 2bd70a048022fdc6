//! Creates the tables that a scan writes, migrates those of earlier releases, and refuses strangers.

mod schema;
pub mod types;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::after::upgrades;
use super::datasets::Kind;
use super::parallel;
use super::store::{Samples, Store, UPGRADES_VIEW};
use crate::clickhouse::Client;
use crate::sql::{Declared, Sources, Table, Target, Views};
use schema::{ADDED_LATER, ESSENTIAL, FURTHER, SAMPLES, TOKENS};

const TABLES_CREATED_AT_ONCE: usize = 4;

/// A scan's traces have their results, so `decoded_traces` shows those with no flag.
const OUTPUT_COLUMNS: [&str; 2] = ["decoded_output", "output_error"];
const REVERT_COLUMNS: [&str; 3] = ["revert_name", "decoded_revert", "revert_error"];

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

    fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.0.clone()).collect()
    }

    /// A user may add indexes, codecs, partitions, and columns that have a default.
    fn difference(&self, ours: &Declared) -> Option<String> {
        for &(name, declared) in ours.columns {
            let ty =
                [" DEFAULT ", " MATERIALIZED "].iter().find_map(|word| declared.split_once(word));
            let ty = ty.map_or(declared, |(ty, _)| ty);
            match self.type_of(name) {
                None if !ADDED_LATER.contains(&(ours.name, name)) => {
                    return Some(format!("it has no column {name}"));
                }
                Some(other) if other != ty => {
                    return Some(format!("its column {name} is {other}, not {ty}"));
                }
                _ => {}
            }
        }
        let is_ours = |name: &str| ours.columns.iter().any(|column| column.0 == name);
        if let Some((name, ..)) = self.columns.iter().find(|c| c.2 == 0 && !is_ours(&c.0)) {
            return Some(format!("its column {name} has no default"));
        }
        // A replicated engine has a longer name, and its paths come before the version.
        let version = ours.version.map_or(String::new(), |column| format!("{column})"));
        if !["ReplacingMergeTree", &version].iter().all(|part| self.engine_full.contains(part)) {
            let version = ours.version.unwrap_or("");
            return Some(format!("its engine is not ReplacingMergeTree({version})"));
        }
        let key = ours.key.iter().copied().filter(|column| self.type_of(column).is_some());
        let key = Vec::from_iter(key).join(", ");
        (self.sorting_key.trim_matches(['(', ')']) != key)
            .then(|| format!("it is not ordered by ({key})"))
    }
}

/// The tables of the database that have our names.
struct Existing(Vec<Found>);

/// Those that every scan has, and those of these datasets.
fn declared(kinds: &BTreeSet<Kind>) -> impl Iterator<Item = &'static Declared<'static>> {
    let optional = kinds.iter().filter(|kind| **kind != Kind::Logs).map(|kind| kind.table());
    [Kind::Logs.table()].into_iter().chain(optional).chain(&ESSENTIAL).chain(&FURTHER)
}

impl Existing {
    fn read(client: &Client) -> Result<Self> {
        let all = Kind::ALL.into();
        let names = declared(&all).map(|table| table.name).chain([TOKENS.name, UPGRADES_VIEW.0]);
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
    fn check(&self, client: &Client, kinds: &BTreeSet<Kind>) -> Result<()> {
        for table @ Declared { name, .. } in declared(kinds) {
            if let Some(difference) = self.get(name).and_then(|found| found.difference(table)) {
                let rows = name.parse().unwrap_or(Kind::Logs);
                bail!(
                    "the table {name} is not one that scan made: {difference}. \
                    Scan into another --database, or use `sync --{rows}` for {rows} that are already there"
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
pub fn create_tables(client: &Client, kinds: &BTreeSet<Kind>) -> Result<Vec<&'static str>> {
    let existing = Existing::read(client)?;
    existing.check(client, kinds)?;
    let all = declared(kinds).chain([&TOKENS]);
    let missing = Vec::from_iter(all.filter(|table| existing.get(table.name).is_none()));
    let lacks = |&(table, column): &(&str, &str)| {
        existing.get(table).is_some_and(|found| found.type_of(column).is_none())
    };
    let has_view = existing.get(UPGRADES_VIEW.0).is_some();
    if missing.is_empty() && has_view && !ADDED_LATER.iter().any(lacks) {
        return Ok(Vec::new());
    }
    let target = Target::new(Some(client), None)?;
    let creations = Vec::from_iter(missing.iter().map(|table| table.creation(&target)));
    parallel::map(creations, TABLES_CREATED_AT_ONCE, |creation| {
        client.execute(&creation.sql).with_context(|| format!("cannot create {}", creation.name))
    })?;
    if !has_view {
        let (name, query) = UPGRADES_VIEW;
        client.execute(&format!("CREATE VIEW IF NOT EXISTS {name} AS {}", query()))?;
    }
    migrate(client, &existing, &target).context("cannot migrate an earlier release's tables")?;
    Ok(missing.iter().map(|table| table.name).collect())
}

/// Each release's new columns come last, as they show that all is done.
fn migrate(client: &Client, existing: &Existing, target: &Target) -> Result<()> {
    let upgrade =
        |table: &Declared| table.upgrade(&existing.get(table.name)?.column_names(), target);
    if let Some(new_columns) = upgrade(&SAMPLES) {
        forget_refuted_records(client)?;
        client.execute(&new_columns)?;
    }
    if let Some(new_columns) = upgrade(Kind::Logs.table()) {
        // Release 0.2 had neither samples nor upgrades, and the stored logs give both.
        for chain in client.values("SELECT DISTINCT chain_id AS value FROM checkpoints")? {
            let store = Store { client, chain };
            let version = store.checkpoint()?.unwrap_or_default().version;
            Samples::derive(store, version)?;
            store.write_upgrades(&upgrades::in_stored_logs(store)?, version)?;
        }
        client.execute(&new_columns)?;
    }
    Ok(())
}

/// Release 0.3 took a pruned node's word that a proxy had no code, even where the proxy had logged.
fn forget_refuted_records(client: &Client) -> Result<()> {
    let refuted: Vec<String> = client.values(
        "SELECT toString((chain_id, hex(address), block_number)) AS value
        FROM scan_upgrades AS records
        INNER JOIN (
            SELECT chain_id, address, min(block_number) AS first_log FROM logs
            WHERE address IN (SELECT address FROM scan_upgrades WHERE kind = 'had_no_code')
            GROUP BY chain_id, address
        ) AS logged USING (chain_id, address)
        WHERE kind = 'had_no_code' AND first_log <= block_number",
    )?;
    for records in refuted.chunks(1000) {
        client.execute(&format!(
            "ALTER TABLE scan_upgrades DELETE
            WHERE kind = 'had_no_code' AND (chain_id, hex(address), block_number) IN [{}]",
            records.join(", ")
        ))?;
    }
    Ok(())
}

/// A scan of release 0.2 has no upgrades, sets or samples until it is migrated.
pub(super) fn has_upgrades(client: &Client) -> Result<bool> {
    Ok(Existing::read(client)?.get(UPGRADES_VIEW.0).is_some())
}

/// A user's own table may have had that name first.
pub(super) fn has_tokens(client: &Client) -> Result<bool> {
    Ok(Existing::read(client)?.has(&TOKENS))
}

/// Whether the database holds a scan's tables, of any release.
pub fn has_tables(client: &Client) -> Result<bool> {
    let existing = Existing::read(client)?;
    Ok(ESSENTIAL.iter().chain([Kind::Logs.table()]).all(|table| existing.has(table)))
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

/// The given views, made to read a scan's tables. A table of calls that the user has named stays.
pub fn views(client: &Client, views: Views) -> Result<Views> {
    let existing = Existing::read(client)?;
    let own = |kind: Kind| kind.name().parse().ok().filter(|_| existing.has(kind.table()));
    let [logs, canonical_blocks, checkpoints] =
        ["logs", "canonical_blocks", "checkpoints"].map(|name| name.parse().ok());
    let mut sources = Sources { logs, canonical_blocks, checkpoints, ..views.sources };
    sources.transactions = sources.transactions.or(own(Kind::Transactions));
    sources.traces = sources.traces.or(own(Kind::Traces));
    if !sources.extra_columns.iter().any(|column| column == "chain_id") {
        sources.extra_columns.insert(0, "chain_id".into());
    }
    if existing.has(Kind::Traces.table())
        && sources.traces.as_ref().is_some_and(|table| Kind::Traces.is(table))
    {
        let reverts = REVERT_COLUMNS.into_iter().filter(|_| sources.include_failed);
        for column in OUTPUT_COLUMNS.into_iter().chain(reverts).map(String::from) {
            if !sources.extra_columns.contains(&column) {
                sources.extra_columns.push(column);
            }
        }
    }
    Ok(Views { sources, hex_text: true, ..views })
}
