//! Makes one process at a time the writer of a database's stored tables.
//!
//! A process that wants to write says so in `_evm_writers`, and repeats that every second. It is
//! the writer if it then finds no other. All that it writes passes through staging tables of its
//! own. The next writer drops those, so one that was only thought dead can change nothing more.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::replicas::{catch_up_replica, catch_up_table, staging_engine};
use super::table::Definition;
use crate::clickhouse::Client;
use crate::clickhouse::memory::hash_of;
use crate::sql::{Declared, Target};
use crate::typed::quote::identifier;

pub(super) const WRITERS: Declared = Declared {
    name: "_evm_writers",
    columns: &[
        ("id", "UInt64"),
        ("state", "Enum8('waiting' = 1, 'writing' = 2, 'done' = 3)"),
        ("seen_at", "DateTime64(6, 'UTC') DEFAULT now64(6)"),
    ],
    indexes: &[],
    key: &["id", "state"],
    version: Some("seen_at"),
};

const REPEAT_EVERY: Duration = Duration::from_secs(1);
const DEAD_AFTER_SECONDS: u64 = 5;

pub struct Lease {
    client: Client,
    id: u64,
    is_replicated: bool,
    staging_tables: RefCell<BTreeSet<String>>,
    /// Dropping the sender stops the thread that keeps the lease alive.
    heartbeat: Option<(Sender<()>, JoinHandle<()>)>,
}

/// A process that is not done.
#[derive(Deserialize)]
struct Writer {
    id: u64,
    is_writing: bool,
    is_alive: bool,
}

impl Lease {
    /// Waits for as long as another writer lives, and calls `on_wait` once if it has to.
    pub fn take(client: &Client, target: &Target, on_wait: &mut dyn FnMut()) -> Result<Self> {
        if WRITERS.existing_columns(client)?.is_empty() {
            let creation = WRITERS.creation(target).sql;
            let creation = format!("{creation}\nTTL toDateTime(seen_at) + INTERVAL 1 DAY");
            client.execute(&creation).context("cannot become the writer")?;
        }
        let (mut id, mut on_wait) = (fastrand::u64(..), Some(on_wait));
        loop {
            let is_free = !writers(client, true)?.iter().any(Writer::holds_lease);
            if is_free {
                match Self::claim(client, id)? {
                    Some(lease) => return Ok(lease),
                    None => id = fastrand::u64(..),
                }
            }
            on_wait.take().into_iter().for_each(|on_wait| on_wait());
            announce(client, id, "waiting")?;
            thread::sleep(Duration::from_millis(fastrand::u64(100..400)));
        }
    }

    /// For a follower, which lets all others go first.
    pub fn take_if_free(client: &Client) -> Result<Option<Self>> {
        if writers(client, true)?.iter().any(|writer| writer.is_alive) {
            return Ok(None);
        }
        Self::claim(client, fastrand::u64(..))
    }

    /// Whether another process waits for it, or has taken it.
    pub fn is_wanted(&self) -> Result<bool> {
        let writers = writers(&self.client, self.is_replicated)?;
        let is_own = |writer: &Writer| writer.id == self.id;
        Ok(!writers.iter().any(is_own) || writers.iter().any(|one| one.is_alive && !is_own(one)))
    }

    pub(super) fn check(&self) -> Result<()> {
        let is_held =
            writers(&self.client, self.is_replicated)?.iter().any(|one| one.id == self.id);
        ensure!(is_held, "this run was silent for too long, and another became the writer");
        Ok(())
    }

    pub(super) fn id(&self) -> u64 {
        self.id
    }

    pub(super) fn client(&self) -> &Client {
        &self.client
    }

    /// The name of a table like `table`, which is empty between steps.
    pub(super) fn staging_table(&self, table: &str, purpose: &str) -> Result<String> {
        let like = Definition::read(&self.client, table)?.context("the table is gone")?;
        let name =
            format!("_evm_staging_{:x}_{purpose}_{:x}", self.id, hash_of(&[&like.statement]));
        if self.staging_tables.borrow_mut().insert(name.clone()) {
            let engine = staging_engine(&self.client, &like, &name)?;
            // A merge there would be wasted, a delete would wait for it, and a TTL's would lose rows.
            let create = format!(
                "CREATE TABLE {name} AS {} ENGINE = {engine} {},
                    max_bytes_to_merge_at_max_space_in_pool = 1, max_number_of_merges_with_ttl_in_pool = 0",
                identifier(table),
                like.clauses()
            );
            self.client
                .with_setting("allow_suspicious_low_cardinality_types", 1)
                .execute(&create)?;
            // The next writer drops only the tables that it finds.
            self.check()?;
        }
        Ok(name)
    }

    pub(super) fn drop_staging_table(&self, name: &str) -> Result<()> {
        drop_table(&self.client, name)?;
        self.staging_tables.borrow_mut().remove(name);
        Ok(())
    }

    fn claim(client: &Client, id: u64) -> Result<Option<Self>> {
        announce(client, id, "writing")?;
        let (stop, stopped) = channel();
        let repeater = client.for_another_thread();
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(REPEAT_EVERY) == Err(RecvTimeoutError::Timeout) {
                // A lease that is lost shows at the next write.
                let _ = announce(&repeater, id, "writing");
            }
        });
        let mut lease = Self {
            client: client.clone(),
            id,
            is_replicated: false,
            staging_tables: RefCell::default(),
            heartbeat: Some((stop, thread)),
        };
        lease.is_replicated = catch_up_table(client, WRITERS.name)?;
        let mut others = writers(client, false)?;
        others.retain(|other| other.id != id && other.is_writing);
        if others.iter().any(Writer::holds_lease) {
            return Ok(None);
        }
        others.iter().try_for_each(|dead| announce(client, dead.id, "done"))?;
        let left_behind: Vec<String> = client.values(
            "SELECT name AS value FROM system.tables
            WHERE database = currentDatabase() AND match(name, '^_evm_(staging|writer)_')",
        )?;
        // Had this process stalled just now, those could be the tables of a later writer.
        lease.check()?;
        left_behind.iter().try_for_each(|name| drop_table(client, name))?;
        catch_up_replica(client)?;
        Ok(Some(lease))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.heartbeat.take() {
            drop(stop);
            let _ = thread.join();
        }
        // This works after a restart of the server too. What is left is dropped by the next writer.
        let client = self.client.for_another_thread();
        let mut tables = self.staging_tables.get_mut().iter();
        let _ = tables
            .try_for_each(|name| drop_table(&client, name))
            .and_then(|()| announce(&client, self.id, "done"));
    }
}

impl Writer {
    fn holds_lease(&self) -> bool {
        self.is_writing && self.is_alive
    }
}

fn announce(client: &Client, id: u64, state: &str) -> Result<()> {
    let row = serde_json::to_vec(&(id, state))?;
    Ok(client.insert("INSERT INTO _evm_writers (id, state) FORMAT JSONCompactEachRow", &row)?)
}

fn writers(client: &Client, may_be_replicated: bool) -> Result<Vec<Writer>> {
    if may_be_replicated {
        catch_up_table(client, WRITERS.name)?;
    }
    Ok(client.rows(&format!(
        "SELECT id, toBool(max(state) = 'writing') AS is_writing,
            toBool(max(seen_at) > now64(6) - INTERVAL {DEAD_AFTER_SECONDS} SECOND) AS is_alive
        FROM _evm_writers GROUP BY id HAVING max(state) != 'done'"
    ))?)
}

/// It waits for the statements that still use the table.
pub(super) fn drop_table(client: &Client, name: &str) -> Result<()> {
    let client = client.with_setting("max_table_size_to_drop", 0);
    Ok(client.execute(&format!("DROP TABLE IF EXISTS {} SYNC", identifier(name)))?)
}
