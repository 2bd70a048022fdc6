//! Makes one process at a time the writer of a database's stored tables.
//!
//! A writer has a table whose name nobody else uses, and touches it every second. It is the writer
//! if, after creating it, it finds no other. All that it writes passes through a twin table that
//! has the same name and an ending. The next writer drops both, so one that was only thought dead
//! can change nothing more.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::clickhouse::Client;

const PREFIX: &str = "_evm_writer_";
const TWIN: &str = "_twin";
const TOUCH_EVERY: Duration = Duration::from_secs(1);
const DEAD_AFTER_SECONDS: i64 = 5;

pub struct Lease {
    client: Client,
    name: String,
    /// Dropping the sender stops the thread that touches the table.
    toucher: Option<(Sender<()>, JoinHandle<()>)>,
}

#[derive(Deserialize)]
struct Other {
    name: String,
    age: i64,
}

impl Lease {
    /// Waits for as long as another writer lives, and calls `on_wait` once if it has to.
    pub fn take(client: &Client, on_wait: &mut dyn FnMut()) -> Result<Self> {
        let is_alive =
            |other: &Other| !other.name.ends_with(TWIN) && other.age < DEAD_AFTER_SECONDS;
        let mut on_wait = Some(on_wait);
        loop {
            if !others(client, "")?.iter().any(is_alive) {
                let lease = Self::create(client).context("cannot become the writer")?;
                let found = others(client, &lease.name)?;
                if !found.iter().any(is_alive) {
                    // A second look finds a twin that its owner made before it lost its lease.
                    if !found.is_empty() {
                        found.iter().try_for_each(|other| drop_table(client, &other.name))?;
                        let twins = others(client, &lease.name)?.into_iter();
                        let mut twins = twins.filter(|other| other.name.ends_with(TWIN));
                        twins.try_for_each(|other| drop_table(client, &other.name))?;
                    }
                    return Ok(lease);
                }
            }
            on_wait.take().into_iter().for_each(|on_wait| on_wait());
            thread::sleep(Duration::from_millis(fastrand::u64(30..200)));
        }
    }

    fn create(client: &Client) -> Result<Self> {
        let name = format!("{PREFIX}{:016x}", fastrand::u64(..));
        client.execute(&format!(
            "CREATE TABLE {name} (unused UInt8) ENGINE = MergeTree ORDER BY unused"
        ))?;
        let (stop, stopped) = channel();
        let (toucher, touch) = (client.clone(), format!("ALTER TABLE {name} MODIFY COMMENT"));
        let thread = thread::spawn(move || {
            for beat in 0_u64.. {
                if stopped.recv_timeout(TOUCH_EVERY) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
                // A lease that is lost shows at the next write.
                let _ = toucher.execute(&format!("{touch} '{beat}'"));
            }
        });
        Ok(Self { client: client.clone(), name, toucher: Some((stop, thread)) })
    }

    /// Creates an empty table like `table`, in place of the last one, and returns its name.
    pub(super) fn twin_of(&self, table: &str) -> Result<String> {
        let twin = format!("{}{TWIN}", self.name);
        drop_table(&self.client, &twin)?;
        self.client.execute(&format!("CREATE TABLE {twin} AS `{table}`"))?;
        self.check().map(|()| twin)
    }

    pub(super) fn check(&self) -> Result<()> {
        let is_held = others(&self.client, "")?.iter().any(|other| other.name == self.name);
        ensure!(is_held, "this run was silent for too long, and another became the writer");
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.toucher.take() {
            drop(stop);
            let _ = thread.join();
        }
        // What is left behind is dropped by the next writer.
        let _ = drop_table(&self.client, &format!("{}{TWIN}", self.name))
            .and_then(|()| drop_table(&self.client, &self.name));
    }
}

/// The writers' tables, each before its twin.
fn others(client: &Client, own: &str) -> Result<Vec<Other>> {
    Ok(client.rows(&format!(
        "SELECT name, toInt64(now() - metadata_modification_time) AS age FROM system.tables
        WHERE database = currentDatabase() AND startsWith(name, '{PREFIX}') AND name != '{own}' ORDER BY name"
    ))?)
}

/// It waits for the statements that still use the table.
pub(super) fn drop_table(client: &Client, name: &str) -> Result<()> {
    let client = client.with_setting("max_table_size_to_drop", 0);
    Ok(client.execute(&format!("DROP TABLE IF EXISTS `{name}` SYNC"))?)
}
