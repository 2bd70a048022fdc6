//! Brings some blocks of one partition in step with the view, as one change for readers.
//!
//! The rows that differ are deleted and decoded again in a twin table, which has hard links to the
//! partition's files, and the twin's partition then replaces the table's. Where there is nothing
//! to delete, the twin gets only the new rows, and they are attached.

use anyhow::Result;
use serde::Deserialize;

use super::changes::State;
use super::work::{Span, Work};
use super::{BLOCKS_IN_PARTITION, GROUP_MASK, Lease, MOST_LISTED, Stored};
use crate::clickhouse::Client;

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Step {
    #[serde(flatten)]
    pub span: Span,
    pub raw_rows: u64,
    pub stored_rows: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Written {
    pub added: u64,
    pub removed: u64,
}

/// Rows of the source, and the same ones of a stored table.
pub(super) struct Selection {
    pub span: Span,
    /// Empty for all.
    blocks: Vec<u64>,
    /// A mask, and the values that it leaves of the contracts' hashes.
    contracts: Option<(u32, Vec<u32>)>,
}

struct Twin {
    name: String,
    /// It has the whole partition, and not only what is new.
    is_copy: bool,
}

impl Selection {
    pub fn of(span: Span) -> Self {
        Self { span, blocks: Vec::new(), contracts: None }
    }

    pub fn of_groups(span: Span, work: &Work) -> Self {
        let groups = Vec::from_iter(work.groups.iter().copied());
        Self { contracts: Some((GROUP_MASK, groups)), ..Self::of(span) }
    }
}

impl Stored {
    /// In the order in which readers never see a gap: outwards from what is stored.
    pub(super) fn steps(&self, work: &Work) -> Result<Vec<Step>> {
        let mut spans = work.spans.clone();
        if work.is_everywhere || !work.groups.is_empty() {
            let chains = self.client.values(self.script.query("chains"))?;
            spans = chains.into_iter().map(|chain| Span::from(chain, 0)).collect();
        }
        let mut steps = Vec::new();
        for span in spans {
            let (client, query) = self.query("steps", &Selection::of(span), &self.table);
            let mut own: Vec<Step> = client.rows(query)?;
            if own.len() > 1 {
                let above = Selection::of(Span::from(span.chain, span.first));
                let is_below_stored = self.count_of(&above, &self.table)? > 0;
                let lower = own.iter().take_while(|step| is_below_stored && step.stored_rows == 0);
                let lower = lower.count();
                own[..lower].reverse();
            }
            steps.extend(own);
        }
        Ok(steps)
    }

    pub(super) fn take_step(&self, step: Step, state: &State, lease: &Lease) -> Result<Written> {
        let (mut twin, mut written) = (None, Written::default());
        let mut whole_blocks = state.work.within(step.span);
        let is_all_new = step.stored_rows == 0 && whole_blocks == Some(step.span);
        if !state.work.groups.is_empty() && !is_all_new {
            let groups = Selection::of_groups(step.span, &state.work);
            if let Some(differing) = self.differences(&groups, &self.table)? {
                let twin = twin.insert(self.twin(step.span, true, lease)?);
                self.rewrite(&differing, twin, &mut written)?;
                // A block that changed meanwhile now has some contracts' rows from each version.
                whole_blocks = self.look_at_raw_rows(state)?.work.within(step.span);
            }
        }
        let differing = match whole_blocks.map(Selection::of) {
            Some(blocks) if !is_all_new => {
                self.differences(&blocks, twin.as_ref().map_or(&self.table, |twin| &twin.name))?
            }
            all_or_none => all_or_none,
        };
        if let Some(differing) = differing {
            if twin.is_none() {
                let deletes = self.count_of(&differing, &self.table)? > 0;
                // A replicated table may refuse to attach a part that it has had before.
                twin = Some(self.twin(step.span, deletes || self.is_replicated, lease)?);
            }
            self.rewrite(&differing, twin.as_ref().expect("it was just made"), &mut written)?;
        }
        if let Some(twin) = twin.filter(|_| written.added + written.removed > 0) {
            self.publish(step.span, &twin, lease)?;
        }
        Ok(written)
    }

    /// A selection that holds all the rows of `among` in which a table differs from the view.
    pub(super) fn differences(&self, among: &Selection, table: &str) -> Result<Option<Selection>> {
        #[derive(Deserialize)]
        struct Row {
            first: u64,
            last: u64,
            blocks: Vec<u64>,
            contracts: Vec<u32>,
        }
        let (client, query) = self.query("differences", among, table);
        let found = client.rows::<Row>(query)?.pop().filter(|row| !row.blocks.is_empty());
        Ok(found.map(|Row { first, last, blocks, contracts }| Selection {
            span: Span { first, last, ..among.span },
            blocks: if blocks.len() > MOST_LISTED { Vec::new() } else { blocks },
            contracts: among.contracts.clone().map(|groups| match contracts.len() {
                ..=MOST_LISTED => (u32::MAX, contracts),
                _ => groups,
            }),
        }))
    }

    fn twin(&self, span: Span, is_copy: bool, lease: &Lease) -> Result<Twin> {
        let name = lease.twin_of(&self.table)?;
        if is_copy {
            let (partition, table) = (partition(span), &self.table);
            self.client
                .execute(&format!("ALTER TABLE {name} ATTACH {partition} FROM `{table}`"))?;
        }
        Ok(Twin { name, is_copy })
    }

    fn rewrite(&self, rows: &Selection, twin: &Twin, written: &mut Written) -> Result<()> {
        let removed = if twin.is_copy { self.count_of(rows, &twin.name)? } else { 0 };
        if removed > 0 {
            let (client, query) = self.query("delete", rows, &twin.name);
            client.execute(query)?;
        }
        let (client, query) = self.query("insert", rows, &twin.name);
        client.with_setting("insert_allow_materialized_columns", 1).execute(query)?;
        written.added += self.count_of(rows, &twin.name)?;
        written.removed += removed;
        Ok(())
    }

    fn publish(&self, span: Span, twin: &Twin, lease: &Lease) -> Result<()> {
        let (partition, name) = (partition(span), &twin.name);
        let has_rows = format!("SELECT 1 AS value FROM {name} LIMIT 1");
        let change = if !twin.is_copy {
            format!("ATTACH {partition} FROM {name}")
        } else if self.client.value::<u8>(&has_rows)? > 0 {
            format!("REPLACE {partition} FROM {name}")
        } else {
            lease.check()?;
            format!("DROP {partition}")
        };
        let client = self.client.with_setting("max_partition_size_to_drop", 0);
        Ok(client.execute(&format!("ALTER TABLE `{}` {change}", self.table))?)
    }

    pub(super) fn count_of(&self, rows: &Selection, table: &str) -> Result<u64> {
        let (client, query) = self.query("count", rows, table);
        Ok(client.value(query)?)
    }

    /// One of the template's queries, and a client that fills in its parameters.
    pub(super) fn query(&self, name: &str, rows: &Selection, table: &str) -> (Client, &str) {
        let Span { chain, first, last } = rows.span;
        let mut client = (self.client.with_parameter("table", table))
            .with_parameter("chain", chain)
            .with_parameter("first", first)
            .with_parameter("last", last)
            .with_parameter("blocks", format!("{:?}", rows.blocks).replace(' ', ""));
        let Some((mask, hashes)) = &rows.contracts else {
            return (client, self.script.query(name));
        };
        client = (client.with_parameter("mask", mask))
            .with_parameter("contracts", format!("{hashes:?}").replace(' ', ""));
        (client, self.script.query(&format!("{name} of contracts")))
    }
}

fn partition(span: Span) -> String {
    format!("PARTITION ({}, {})", span.chain, span.first / BLOCKS_IN_PARTITION)
}
