//! What a run must do where tables are replicated. The client keeps it on one replica.

use anyhow::{Context, Result, ensure};

use super::lease::WRITERS;
use super::table::Definition;
use super::{Lease, Stored};
use crate::clickhouse::Client;
use crate::sql::Named;
use crate::typed::quote::{identifier, literal};

/// Waits until this replica has what the others had of the tables that `sync` writes. One that
/// lags would copy only a part of a partition.
pub fn catch_up_replica(client: &Client) -> Result<()> {
    let is_ours = "database = currentDatabase() AND (
        match(name, '^_evm_|_signatures$|^contracts_|^abi_versions$|^checkpoints$')
        OR name IN (SELECT table FROM system.columns WHERE database = currentDatabase() AND name = '_evm_digest'))";
    catch_up(client, is_ours).map(drop)
}

/// The same for one table. Returns whether it is replicated.
pub(super) fn catch_up_table(client: &Client, name: &str) -> Result<bool> {
    catch_up(client, &format!("database = currentDatabase() AND name = {}", literal(name)))
}

fn catch_up(client: &Client, condition: &str) -> Result<bool> {
    let tables: Vec<[String; 2]> = client.values(&format!(
        "SELECT [database, name] AS value FROM system.tables
        WHERE startsWith(engine, 'Replicated') AND ({condition})"
    ))?;
    for [database, name] in &tables {
        let table = format!("{}.{}", identifier(database), identifier(name));
        let done = client.execute(&format!("SYSTEM SYNC REPLICA {table} LIGHTWEIGHT"));
        done.with_context(|| format!("this replica of {name} cannot catch up with the others"))?;
    }
    Ok(!tables.is_empty())
}

/// The engine of a staging table. `CREATE TABLE … AS` alone would copy a fixed Keeper path.
pub(super) fn staging_engine(client: &Client, like: &Definition, name: &str) -> Result<String> {
    if like.engine != "ReplicatedMergeTree" {
        return Ok(like.engine.clone());
    }
    let chooses_paths: bool = client.value(
        "SELECT toBool(engine = 'Replicated') AS value FROM system.databases WHERE name = currentDatabase()",
    )?;
    Ok(match chooses_paths {
        true => like.engine.clone(),
        false => format!("ReplicatedMergeTree('/clickhouse/evm_decode/staging/{name}', 'writer')"),
    })
}

impl Stored {
    /// The last writer may have been on another replica, and have seen raw rows that this one lacks.
    pub(super) fn catch_up_sources(&mut self, lease: &Lease) -> Result<()> {
        if self.last_lease == Some(lease.id()) {
            return Ok(());
        }
        let raw = &self.rows.pipeline.raw.description.table;
        let tables = self.watched.iter().map(|watched| &watched.table).chain([raw]);
        let is_it = |Named { database, name, .. }: &Named| {
            format!("database = {database} AND name = {name}")
        };
        catch_up(&self.client, &Vec::from_iter(tables.map(is_it)).join(" OR "))?;
        self.last_lease = Some(lease.id());
        Ok(())
    }

    /// Refuses a table that no run could keep right.
    pub(super) fn check_set_up(&self) -> Result<()> {
        let engine = |table: &str| -> Result<String> {
            Ok(Definition::read(&self.client, table)?.map(|table| table.engine).unwrap_or_default())
        };
        let (name, own) = (&self.name, engine(&self.table)?);
        ensure!(
            ["MergeTree", "ReplicatedMergeTree", "SharedMergeTree"].contains(&own.as_str()),
            "{name} is a {own}, whose merges would change its rows; drop it, and sync makes a MergeTree"
        );
        if own == "MergeTree" {
            return Ok(());
        }
        let is_replicated =
            |engine: &str| engine.starts_with("Replicated") || engine.starts_with("Shared");
        let raw = &self.rows.pipeline.raw.description;
        ensure!(
            !raw.engine.is_local || is_replicated(&raw.engine.name),
            "{name} is replicated and {} is not, so each replica would store other rows in it; \
            replicate the raw table, or sync into a database that is not replicated",
            raw.table.sql
        );
        ensure!(
            is_replicated(&engine(WRITERS.name)?),
            "{name} is replicated and _evm_writers is not, so runs on two replicas could write at \
            once; sync into a Replicated database, or replicate _evm_writers too"
        );
        Ok(())
    }
}
