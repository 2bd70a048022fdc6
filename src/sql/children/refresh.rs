//! Brings the table of children up to date, and spares the statements that would find nothing.

use anyhow::{Context, Result};

use super::checksums::{CHANGED_BLOCKS, PARTS, RECORDS};
use super::{CHILDREN, HAS_FACTORIES};
use crate::clickhouse::Client;
use crate::sql::{Kind, Script, Target};

/// The records of parts that are gone are deleted when there are this many.
const MOST_OLD_RECORDS: u64 = 1000;

#[derive(Clone, Default)]
pub struct ChildrenRefresh {
    /// Those before the search, which record new parts. With none, all blocks are searched.
    records: Vec<String>,
    /// The search, and those after it.
    search: Vec<String>,
}

impl ChildrenRefresh {
    /// That of a script of views.
    pub fn of(script: &Script) -> Self {
        let all = Vec::from_iter(script.of_kind(Kind::Refresh));
        let (records, search) = all.split_at(
            all.iter().position(|statement| statement.name == CHILDREN.name).unwrap_or_default(),
        );
        Self {
            records: records.iter().map(|statement| statement.sql.clone()).collect(),
            search: search.iter().map(|statement| statement.sql.clone()).collect(),
        }
    }

    /// For a script that is printed, and so cannot skip a statement when it is run.
    pub fn left_out_if_idle(mut script: Script, target: &Target) -> Result<Script> {
        let has_factories: bool = target.connection()?.value(
            "SELECT toBool(ifNull(total_rows, 1)) AS value FROM system.tables
            WHERE database = currentDatabase() AND name = 'contracts_factory_registry'",
        )?;
        script.0.retain(|statement| has_factories || statement.kind != Kind::Refresh);
        Ok(script)
    }

    pub fn run(&self, client: &Client) -> Result<()> {
        self.run_what_is_needed(client).context("cannot look for the factories' children")
    }

    fn run_what_is_needed(&self, client: &Client) -> Result<()> {
        let holds =
            |condition: &str| client.value::<bool>(&format!("SELECT toBool({condition}) AS value"));
        let execute =
            |statements: &[String]| statements.iter().try_for_each(|sql| client.execute(sql));
        // When the last factory goes, its children must go too.
        let has_children =
            format!("(SELECT count() > 0 FROM {} FINAL WHERE notEmpty(children))", CHILDREN.name);
        if self.search.is_empty() || !holds(&format!("{HAS_FACTORIES} OR {has_children}"))? {
            return Ok(());
        }
        if self.records.is_empty() {
            return Ok(execute(&self.search)?);
        }
        execute(&self.records)?;
        if holds(&format!("(SELECT count() > 0 FROM {CHANGED_BLOCKS})"))? {
            execute(&self.search)?;
        }
        forget_old_parts(client)
    }
}

/// A replica runs a `DELETE` by itself, so it names its rows by constants. A record that goes by
/// mistake is only made again.
fn forget_old_parts(client: &Client) -> Result<()> {
    let table = RECORDS.name;
    let old: Vec<String> = client.values(&format!(
        "SELECT DISTINCT toString(cityHash64(part)) AS value FROM {table}
        WHERE part NOT IN (SELECT part FROM {PARTS}) LIMIT {MOST_OLD_RECORDS}"
    ))?;
    if old.len() as u64 == MOST_OLD_RECORDS {
        client.execute(&format!(
            "ALTER TABLE {table} DELETE WHERE cityHash64(part) IN ({})",
            old.join(", ")
        ))?;
    }
    Ok(())
}
