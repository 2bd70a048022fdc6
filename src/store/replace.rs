//! Puts a table that was filled anew in the place of the one under its name.
//!
//! Release 0.2 kept a view under that name, with tables and materialized views beside it.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::lease::drop_table;
use super::{Lease, Stored};
use crate::clickhouse::Client;

const STALE_PREFIX: &str = "_evm_stale_";

/// A query that has just read the old view's text has yet to open the tables under it.
const READERS_GRACE: Duration = Duration::from_secs(2);

pub(super) fn next_name(name: &str) -> String {
    format!("_evm_next_{name}")
}

/// The names that `--into` of release 0.2 was given.
pub fn tables_of_release_2(client: &Client) -> Result<Vec<String>> {
    Ok(client.values(&format!(
        "SELECT replaceOne(name, '{STALE_PREFIX}', '') AS value FROM system.tables
        WHERE database = currentDatabase() AND startsWith(name, '{STALE_PREFIX}') ORDER BY value"
    ))?)
}

/// Refuses a name that is something else's. It holds only letters, digits and `_`.
pub fn check_name(client: &Client, name: &str) -> Result<()> {
    let is_taken: bool = client.value(&format!(
        "SELECT toBool(count() > 0 AND countIf(name = '_evm_digest') = 0) AS value
        FROM system.columns WHERE database = currentDatabase() AND table = '{name}'"
    ))?;
    ensure!(
        !is_taken || tables_of_release_2(client)?.iter().any(|old| old == name),
        "{name} exists, and is no stored table; choose another name"
    );
    Ok(())
}

impl Stored {
    /// Each part can be repeated, so the next run finishes one that was killed.
    pub(super) fn take_name(&mut self, lease: &Lease) -> Result<()> {
        let (name, next) = (&self.name, next_name(&self.name));
        if self.table == next {
            lease.check()?;
            self.client.execute(&format!("EXCHANGE TABLES {next} AND `{name}`"))?;
            self.table = name.clone();
            self.layout.is_rebuilt = false;
        }
        drop_table(&self.client, &next)?;
        if tables_of_release_2(&self.client)?.contains(name) {
            sleep(READERS_GRACE);
            // An insert into the raw table fails while a watcher's target is missing.
            let watchers = [1, 2].map(|number| format!("_evm_watch_{number}_{name}"));
            let tables = [format!("{name}_stored"), format!("{STALE_PREFIX}{name}")];
            watchers.iter().chain(&tables).try_for_each(|old| drop_table(&self.client, old))?;
        }
        Ok(())
    }
}
