//! What `sync` has put into a database, so that it never removes what someone else did.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde::Deserialize;

use crate::clickhouse::{Client, Code};

/// A statement stays well under ClickHouse's 256 KiB.
const HASHES_IN_STATEMENT: usize = 8000;

pub type Hashes = HashSet<u64>;

/// The hashes of one table's rows, or of the views' definitions.
pub struct Ledger<'a> {
    pub client: &'a Client,
    /// It is pasted into SQL, so it holds no quote.
    pub owner: &'a str,
}

impl Ledger<'_> {
    /// Every owner's hashes.
    pub fn read(client: &Client) -> Result<HashMap<String, Hashes>> {
        grouped(client, "owner", "hash", "_evm_synced")
    }

    pub fn add(&self, hashes: impl Iterator<Item = u64>) -> Result<()> {
        let rows = hashes.map(|hash| [self.owner.to_owned(), hash.to_string()]);
        insert(self.client, "_evm_synced (owner, hash)", rows)
    }

    pub fn remove(&self, hashes: &[u64]) -> Result<()> {
        delete(self.client, "_evm_synced", &format!("owner = '{}' AND hash", self.owner), hashes)
    }
}

/// The values that `hash`, an SQL expression, has in a table.
pub fn hashes(client: &Client, hash: &str, table: &str) -> Result<Hashes> {
    Ok(grouped(client, "''", hash, table)?.into_values().next().unwrap_or_default())
}

/// A dry run may ask about a table that is not there yet, and gets nothing.
fn grouped(client: &Client, key: &str, hash: &str, table: &str) -> Result<HashMap<String, Hashes>> {
    #[derive(Deserialize)]
    struct Row {
        key: String,
        hashes: Hashes,
    }
    let query =
        format!("SELECT {key} AS key, groupUniqArray({hash}) AS hashes FROM {table} GROUP BY key");
    match client.rows::<Row>(&query) {
        Err(error) if error.code == Some(Code::UnknownTable) => Ok(HashMap::new()),
        rows => Ok(rows?.into_iter().map(|row| (row.key, row.hashes)).collect()),
    }
}

pub fn insert<R: AsRef<[String]>>(
    client: &Client,
    target: &str,
    rows: impl Iterator<Item = R>,
) -> Result<()> {
    let mut body = Vec::new();
    for row in rows {
        serde_json::to_writer(&mut body, row.as_ref())?;
        body.push(b'\n');
    }
    if !body.is_empty() {
        let statement = format!("INSERT INTO {target} FORMAT JSONCompactEachRow");
        client.insert(&statement, &body)?;
    }
    Ok(())
}

/// Deletes the rows where `hash`, an SQL expression, is one of `hashes`.
pub fn delete(client: &Client, table: &str, hash: &str, hashes: &[u64]) -> Result<()> {
    for list in lists(hashes) {
        client.execute(&format!("ALTER TABLE {table} DELETE WHERE {hash} IN ({list})"))?;
    }
    Ok(())
}

pub fn lists(hashes: &[u64]) -> impl Iterator<Item = String> {
    let list = |some: &[u64]| Vec::from_iter(some.iter().map(u64::to_string)).join(",");
    hashes.chunks(HASHES_IN_STATEMENT).map(list)
}
