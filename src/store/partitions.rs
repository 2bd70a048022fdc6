//! Notices what others do to the stored table.
//!
//! A merge of a plain `MergeTree` changes no row. All else changes a partition's count of rows, or
//! takes a new number from the counter that its inserts and mutations share.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::pending::{Reason, Span};
use super::state::State;
use super::{BLOCKS_IN_PARTITION, Stored, Written};
use crate::typed::quote::{identifier, literal};

/// From this version on, the parts that `REPLACE PARTITION` replaced stay gone through a restart.
const KEEPS_REPLACED_PARTS_GONE: &str = "[26, 7]";
const CLEANUP_SECONDS: u64 = 3;
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Partition {
    chain: u64,
    number: u64,
    rows: u64,
    /// The highest number of an insert or a mutation.
    newest: i64,
    #[serde(default, skip_serializing)]
    last_mutation: i64,
    /// A mutation has reached only some of its parts.
    is_changing: bool,
    #[serde(default, skip_serializing)]
    has_deleted_rows: bool,
    #[serde(default, skip_serializing)]
    has_patches: bool,
}

impl Partition {
    pub fn span(&self) -> Span {
        blocks_of(self.chain, self.number)
    }

    fn is_unchanged_since(&self, known: &Self) -> bool {
        !known.is_changing && self.rows == known.rows && self.newest <= known.newest
    }

    /// As it is remembered.
    fn remembered(self) -> Self {
        Self { last_mutation: 0, has_deleted_rows: false, has_patches: false, ..self }
    }
}

pub(super) fn blocks_of(chain: u64, partition: u64) -> Span {
    let first = partition * BLOCKS_IN_PARTITION;
    Span { chain, first, last: first.saturating_add(BLOCKS_IN_PARTITION - 1) }
}

/// The blocks of the partition in which a span starts.
pub(super) fn partition_of(span: Span) -> Span {
    blocks_of(span.chain, span.first / BLOCKS_IN_PARTITION)
}

fn find(partitions: &[Partition], span: Span) -> Option<&Partition> {
    partitions.iter().find(|partition| partition.span() == span)
}

impl Stored {
    pub(super) fn partitions(&self) -> Result<Vec<Partition>> {
        let query = if self.sees_parts {
            format!(
                "WITH startsWith(partition_id, 'patch-') AS is_patch, splitByChar('-', partition_id) AS key
                SELECT toUInt64(key[-2]) AS chain, toUInt64(key[-1]) AS number,
                    sumIf(parts.rows, NOT is_patch) AS rows,
                    max(greatest(max_block_number, toInt64(data_version))) AS newest,
                    maxIf(toInt64(data_version), toInt64(data_version) > max_block_number) AS last_mutation,
                    toBool(minIf(toInt64(data_version), parts.rows > 0) < last_mutation) AS is_changing,
                    toBool(max(has_lightweight_delete)) AS has_deleted_rows, toBool(max(is_patch)) AS has_patches
                FROM system.parts AS parts WHERE active AND {}
                GROUP BY chain, number HAVING rows > 0 ORDER BY chain, number",
                self.is_own_part()
            )
        } else {
            format!(
                "SELECT _evm_chain AS chain, toUInt64(intDiv(ifNull(block_number, 0), {BLOCKS_IN_PARTITION})) AS number,
                    count() AS rows, 0 AS newest, false AS is_changing
                FROM {} GROUP BY chain, number ORDER BY chain, number",
                identifier(&self.table)
            )
        };
        Ok(self.client.rows(&query)?)
    }

    pub(super) fn tampered(&self, state: &State, now: &[Partition]) -> Vec<Span> {
        let has_changed = |span: &Span| match (find(now, *span), find(&state.partitions, *span)) {
            (Some(now), Some(known)) => !now.is_unchanged_since(known),
            _ => true,
        };
        now.iter().chain(&state.partitions).map(Partition::span).filter(has_changed).collect()
    }

    pub(super) fn look_at_partitions(&self, state: &mut State) -> Result<()> {
        let now = self.partitions()?;
        self.note_partitions(state, now);
        Ok(())
    }

    /// The same after a write of our own, which explains one partition's new parts and rows.
    pub(super) fn look_after_write(
        &self,
        state: &mut State,
        to: Span,
        written: Written,
    ) -> Result<()> {
        let (now, span) = (self.partitions()?, partition_of(to));
        let known = state.partitions.extract_if(.., |known| known.span() == span).next();
        let (rows, newest) = known.map_or((0, 0), |known| (known.rows, known.newest));
        let own = find(&now, span);
        let has_our_rows = own.map_or(0, |own| own.rows) + written.removed == rows + written.added;
        if !has_our_rows || own.is_some_and(|own| own.last_mutation > newest) {
            state.pending.add([span], Reason::Tampering);
        }
        state.partitions.extend(own.cloned());
        self.note_partitions(state, now);
        Ok(())
    }

    fn note_partitions(&self, state: &mut State, now: Vec<Partition>) {
        state.pending.add(self.tampered(state, &now), Reason::Tampering);
        state.chains.extend(now.iter().map(|partition| partition.chain));
        state.partitions = now.into_iter().map(Partition::remembered).collect();
    }

    /// A lightweight `DELETE` only hides rows, and a projection that is added later counts them.
    /// Release 0.3 deleted so, and a user may.
    pub(super) fn clear_deleted_rows(&self, state: &State) -> Result<()> {
        let now = self.partitions()?;
        let tampered = self.tampered(state, &now);
        for partition in now.iter().filter(|partition| tampered.contains(&partition.span())) {
            let Partition { chain, number, has_patches, has_deleted_rows, .. } = *partition;
            let apply = |what: &str| {
                let table = identifier(&self.table);
                self.client.execute(&format!(
                    "ALTER TABLE {table} APPLY {what} IN PARTITION ({chain}, {number})"
                ))
            };
            if has_patches {
                apply("PATCHES")?;
            }
            if has_patches || has_deleted_rows {
                apply("DELETED MASK")?;
            }
        }
        Ok(())
    }

    /// Older servers load replaced parts again at a restart, as long as they are on disk. The
    /// table's settings have them removed within seconds, unless a query is reading them.
    pub(super) fn wait_until_replaced_parts_are_gone(&self) -> Result<()> {
        let is_safe: bool = self.client.value(&format!(
            "SELECT toBool(arrayMap(part -> toUInt32OrZero(part), splitByChar('.', version())) >= {KEEPS_REPLACED_PARTS_GONE}) AS value"
        ))?;
        if is_safe {
            return Ok(());
        }
        if !self.sees_parts {
            sleep(Duration::from_secs(CLEANUP_SECONDS));
            return Ok(());
        }
        // A part that a merge has replaced lies within the merged one, and stays inactive.
        let replaced = format!(
            "SELECT toBool(count()) AS value FROM (
                SELECT groupArrayIf((min_block_number, max_block_number), active) AS present,
                    groupArrayIf((min_block_number, max_block_number), NOT active AND rows > 0) AS old
                FROM system.parts WHERE {} GROUP BY partition_id
            )
            WHERE arrayExists(part -> NOT arrayExists(other -> other.1 <= part.1 AND part.2 <= other.2, present), old)",
            self.is_own_part()
        );
        let started = Instant::now();
        while self.client.value(&replaced)? {
            ensure!(
                started.elapsed() < LONGEST_WAIT,
                "{} is in step, but a query still reads parts that were replaced, and a restart of \
                this version of ClickHouse would bring their rows back; run sync again when it has ended",
                self.name
            );
            sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    fn is_own_part(&self) -> String {
        format!("database = currentDatabase() AND table = {}", literal(&self.table))
    }
}
