//! The health of a database's datasets and stored tables: the view `decode_status`.

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::clickhouse::Client;
use crate::store::Key;
use crate::typed::quote::literal;

pub const VIEW: &str = "decode_status";

/// The view calls a stored table unhealthy if no run has brought it in step for this long.
pub const MAX_AGE: Duration = Duration::from_secs(900);

const COLUMNS: [(&str, &str); 10] = [
    ("kind", "String"),
    ("name", "String"),
    ("chain_id", "UInt64"),
    ("block_number", "Nullable(UInt64)"),
    ("age_seconds", "Nullable(UInt64)"),
    ("gaps", "UInt64"),
    ("last_failure", "String"),
    ("last_failure_at", "Nullable(DateTime('UTC'))"),
    ("last_audit_at", "Nullable(DateTime('UTC'))"),
    ("is_healthy", "Bool"),
];

/// One dataset or stored table, on one chain.
#[derive(Serialize, Deserialize)]
pub struct Row {
    pub kind: String,
    pub name: String,
    pub chain_id: u64,
    pub block_number: Option<u64>,
    pub age_seconds: Option<u64>,
    pub gaps: u64,
    /// Empty if there has been none.
    pub last_failure: String,
    pub last_failure_at: Option<String>,
    pub last_audit_at: Option<String>,
    pub is_healthy: bool,
}

/// `datasets` is a query of a scan's rows, in the view's columns.
pub fn query(datasets: Option<&str>, stored: &[&str], max_age: Duration) -> String {
    let stored = stored.iter().map(|name| stored_table(name, max_age));
    let typed = |query: String| {
        let columns = COLUMNS.map(|(name, ty)| format!("CAST(rows.{name} AS {ty}) AS {name}"));
        format!("SELECT {}\nFROM (\n{query}\n) AS rows", columns.join(", "))
    };
    let queries = Vec::from_iter(datasets.map(String::from).into_iter().chain(stored).map(typed));
    if queries.is_empty() {
        let columns =
            COLUMNS.map(|(name, ty)| format!("defaultValueOfTypeName({}) AS {name}", literal(ty)));
        return format!("SELECT {} WHERE 0", columns.join(", "));
    }
    queries.join("\nUNION ALL\n")
}

pub fn read(client: &Client, query: &str) -> Result<Vec<Row>> {
    let client = client.with_setting("date_time_output_format", "iso");
    Ok(client.rows(&format!("SELECT * FROM ({query}) ORDER BY kind, name, chain_id"))?)
}

fn stored_table(name: &str, max_age: Duration) -> String {
    let [health, failure, audited, findings] =
        [Key::Health, Key::Failure, Key::Audited, Key::Findings].map(|key| literal(&key.of(name)));
    let (name, max_age) = (literal(name), max_age.as_secs_f64());
    format!(
        "SELECT 'stored table' AS kind, {name} AS name, toUInt64OrZero(chain) AS chain_id,
            JSONExtract(health, 'reached', chain, 'Nullable(UInt64)') AS block_number,
            abs(dateDiff('second', synced_at, now64(6))) AS age_seconds,
            JSONExtractUInt(health, 'gaps', chain) + JSONLength(findings, 'projections')
                + arrayCount(span -> JSONExtractUInt(span, 'chain') = chain_id, JSONExtractArrayRaw(findings, 'spans')) AS gaps,
            JSONExtractString(failure) AS last_failure, failed_at AS last_failure_at, audited_at AS last_audit_at,
            ifNull(age_seconds <= {max_age}, 0) AND gaps = 0 AND ifNull(failed_at < synced_at, 1) AS is_healthy
        FROM (
            SELECT argMaxIf(value, written_at, key = {health}) AS health, maxOrNullIf(written_at, key = {health}) AS synced_at,
                argMaxIf(value, written_at, key = {failure}) AS failure, maxOrNullIf(written_at, key = {failure}) AS failed_at,
                argMaxIf(value, written_at, key = {findings}) AS findings, maxOrNullIf(written_at, key = {audited}) AS audited_at
            FROM _evm_memory WHERE key IN ({health}, {failure}, {findings}, {audited})
        )
        LEFT ARRAY JOIN arrayDistinct(arrayConcat(JSONExtractKeys(health, 'reached'), JSONExtractKeys(health, 'gaps'))) AS chain"
    )
}
