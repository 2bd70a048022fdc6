//! What `sync` has put into a database, so that it never removes what someone else did.

use std::collections::{HashMap, HashSet};
use std::hash::Hasher;

use anyhow::Result;
use serde::Deserialize;

use crate::clickhouse::Client;

pub const LEDGER: &str = "CREATE TABLE IF NOT EXISTS _evm_synced (owner String, hash UInt64)
ENGINE = ReplacingMergeTree ORDER BY (owner, hash)";

/// A replicated table would otherwise drop rows that it has seen before, even if they were deleted.
const INSERT_SETTINGS: &str = "SETTINGS async_insert = 0, insert_deduplicate = 0";

/// A statement stays well under ClickHouse's 256 KiB.
pub const HASHES_IN_STATEMENT: usize = 8000;

const UNKNOWN_TABLE: u32 = 60;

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

/// The same as ClickHouse's `sipHash64` of the parts, joined by zero bytes.
#[expect(deprecated, reason = "its successor does not promise to stay SipHash-2-4")]
pub fn hash_of(parts: &[impl AsRef<str>]) -> u64 {
    let mut hasher = std::hash::SipHasher::new();
    hasher.write(parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join("\0").as_bytes());
    hasher.finish()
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
        Err(error) if error.code == Some(UNKNOWN_TABLE) => Ok(HashMap::new()),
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
        let statement = format!("INSERT INTO {target} {INSERT_SETTINGS} FORMAT JSONCompactEachRow");
        client.insert(&statement, &body)?;
    }
    Ok(())
}

/// Deletes the rows where `hash`, an SQL expression, is one of `hashes`.
pub fn delete(client: &Client, table: &str, hash: &str, hashes: &[u64]) -> Result<()> {
    for some in hashes.chunks(HASHES_IN_STATEMENT) {
        let list = some.iter().map(u64::to_string).collect::<Vec<_>>().join(",");
        client.execute(&format!(
            "ALTER TABLE {table} DELETE WHERE {hash} IN ({list}) SETTINGS mutations_sync = 2"
        ))?;
    }
    Ok(())
}
