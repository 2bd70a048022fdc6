//! Every row reaches a stored table through a staging table, so that readers see a step whole.
//!
//! New rows are moved in, which lets the merges that are running go on. If old rows go as well, a
//! second staging table takes hard links to the partition's files, loses those rows, gets the new
//! ones, and then replaces the partition.

use anyhow::{Result, ensure};

use super::partitions::partition_of;
use super::pending::Span;
use super::rows::{Rows, Selection, Totals};
use super::table::Layout;
use super::{BLOCKS_IN_PARTITION, Lease};
use crate::typed::quote::identifier;

/// With these, rows are sorted and indexed while the next ones are decoded, in little memory.
const INSERT_SETTINGS: [(&str, u64); 4] = [
    ("insert_allow_materialized_columns", 1),
    ("max_insert_threads", 2),
    ("min_insert_block_size_rows", 131_072),
    ("min_insert_block_size_bytes", 64 << 20),
];

pub(super) struct Staging<'a> {
    lease: &'a Lease,
    stored: String,
    /// The table of the new rows, once there are any.
    new: Option<String>,
    new_rows: u64,
}

impl<'a> Staging<'a> {
    pub fn new(lease: &'a Lease, stored: &str) -> Self {
        Self { lease, stored: stored.into(), new: None, new_rows: 0 }
    }

    /// Decodes rows of the view, none of which were staged before.
    pub fn insert(&mut self, rows: &Rows, layout: &Layout, which: &Selection) -> Result<Totals> {
        let new = match self.new.take() {
            Some(new) => new,
            None => self.lease.staging_table(&self.stored, "new")?,
        };
        let new = self.new.insert(new);
        let mut client = self.lease.client().clone();
        for (name, value) in INSERT_SETTINGS {
            client = client.with_setting(name, value);
        }
        let insert =
            format!("INSERT INTO {new} ({})\n{}", layout.names().join(", "), rows.decoded(which)?);
        let undo = format!("ALTER TABLE {new} DELETE WHERE {}", rows.stored_condition(which)?);
        client.execute_or_undo(&insert, &undo)?;
        let totals = rows.stored_totals(self.lease.client(), new, which)?;
        self.new_rows += totals.rows;
        let new = new.clone();
        // Such rows would never be moved in, or never be found again.
        ensure!(self.count(&new)? == self.new_rows, "the view gave rows of other blocks or chains");
        Ok(totals)
    }

    /// Takes back the new rows that meet a condition.
    pub fn delete(&mut self, condition: &str) -> Result<()> {
        if let Some(new) = &self.new {
            self.execute(&format!("ALTER TABLE {new} DELETE WHERE {condition}"))?;
            self.new_rows = self.count(new)?;
        }
        Ok(())
    }

    /// Adds the new rows to the partition of `span`, in place of those that meet any of the `old`
    /// conditions. `before_swap` is called once the table's rows have been copied.
    pub fn publish(
        self,
        span: Span,
        old: &[String],
        before_swap: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (stored, number) =
            (identifier(&self.stored), partition_of(span).first / BLOCKS_IN_PARTITION);
        let partition = format!("PARTITION ({}, {number})", span.chain);
        let move_new_rows = |to: &str| match self.new.as_ref().filter(|_| self.new_rows > 0) {
            Some(new) => self.execute(&format!("ALTER TABLE {new} MOVE {partition} TO TABLE {to}")),
            None => Ok(()),
        };
        if old.is_empty() {
            return move_new_rows(&stored);
        }
        let copy = self.lease.staging_table(&self.stored, "copy")?;
        self.execute(&format!("ALTER TABLE {copy} ATTACH {partition} FROM {stored}"))?;
        before_swap()?;
        // A lightweight DELETE would only hide the rows, and a later projection would count them.
        self.execute(&format!("ALTER TABLE {copy} DELETE WHERE ({})", old.join(") OR (")))?;
        move_new_rows(&copy)?;
        if self.count(&copy)? > 0 {
            self.execute(&format!("ALTER TABLE {stored} REPLACE {partition} FROM {copy}"))?;
        } else {
            self.lease.check()?;
            self.execute(&format!("ALTER TABLE {stored} DROP {partition}"))?;
        }
        self.lease.drop_staging_table(&copy)
    }

    fn count(&self, table: &str) -> Result<u64> {
        Ok(self.lease.client().value(&format!("SELECT count() AS value FROM {table}"))?)
    }

    fn execute(&self, statement: &str) -> Result<()> {
        let client = (self.lease.client().with_setting("max_partition_size_to_drop", 0))
            .with_setting("max_query_size", 16 << 20)
            // The subqueries of our conditions read only constants.
            .with_setting("allow_nondeterministic_mutations", 1);
        Ok(client.execute(statement)?)
    }
}
