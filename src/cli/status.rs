//! `--status`, of `sync` and of `scan`.

use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::HumanDuration;

use super::changes::{counted, of_chain, say};
use crate::clickhouse::Client;
use crate::scan;
use crate::status::{self, Row};
use crate::sync::Flags;

/// The rows of `decode_status`. A stored table may be as old as `max_age`.
pub fn rows(client: &Client, max_age: Duration) -> Result<Vec<Row>> {
    let flags = Flags::recall(client)?;
    let stored = Vec::from_iter(flags.stored().map(|(name, _)| name));
    let datasets = scan::status_rows(client, max_age)?;
    status::read(client, &status::query(datasets.as_deref(), &stored, max_age))
}

/// As JSON, each row is an object on a line of its own.
pub fn print(rows: &[Row], as_json: bool) -> Result<()> {
    for row in rows {
        say(&if as_json { serde_json::to_string(row)? } else { described(row) });
    }
    Ok(())
}

/// It fails if a row is unhealthy.
pub fn verdict(rows: &[Row]) -> Result<()> {
    let unhealthy = Vec::from_iter(rows.iter().filter(|row| !row.is_healthy).map(title));
    ensure!(unhealthy.is_empty(), "unhealthy: {}", unhealthy.join("; "));
    Ok(())
}

fn title(row: &Row) -> String {
    format!("{} {}{}", row.kind, row.name, of_chain(row.chain_id))
}

fn described(row: &Row) -> String {
    let block = row.block_number.map_or("no block".into(), |block| format!("block {block}"));
    let age =
        row.age_seconds.map(|age| format!(", {} ago", HumanDuration(Duration::from_secs(age))));
    let failure = row.last_failure_at.as_ref().map(|at| format!("{at}: {}", row.last_failure));
    let lines = [
        format!("{}: {}", title(row), if row.is_healthy { "healthy" } else { "unhealthy" }),
        format!("  reached:       {block}{}", age.unwrap_or_default()),
        format!(
            "  gaps:          {}",
            if row.gaps == 0 { "none".into() } else { counted(row.gaps, "gap") }
        ),
        format!("  last failure:  {}", failure.as_deref().unwrap_or("none")),
        format!("  last audit:    {}", row.last_audit_at.as_deref().unwrap_or("none")),
    ];
    lines.join("\n")
}
