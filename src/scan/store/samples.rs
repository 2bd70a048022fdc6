//! Notices rows that were deleted, as their blocks would otherwise still count as read.
//!
//! A sample names a block in which a dataset has rows. There is one in each stretch of the chain
//! that has any, in the table `scan_marks`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Deserialize;

use super::{STILL_HOLDS, Store};
use crate::clickhouse::{self, Code};
use crate::scan::datasets::Kind;
use crate::scan::fill::rows::Cell;

const STRETCH: u64 = 100_000;

#[derive(Default)]
pub struct Samples(BTreeMap<Kind, BTreeSet<u64>>);

/// From this block on, rows that were stored are gone.
#[derive(Clone, Copy)]
pub struct Loss {
    pub kind: Kind,
    pub first: u64,
}

/// The samples of release 0.3 have no dataset, and are all of logs.
fn dataset_column(kind: Kind) -> &'static str {
    if kind == Kind::Logs { "" } else { kind.name() }
}

impl Samples {
    pub fn read(store: Store) -> Result<Self> {
        #[derive(Deserialize)]
        struct Row {
            block_number: u64,
            #[serde(default)]
            dataset: String,
        }
        let query =
            format!("SELECT * FROM scan_marks WHERE chain_id = {} AND {STILL_HOLDS}", store.chain);
        let rows: Vec<Row> = store.client.rows(&query)?;
        let blocks_of = |kind| {
            let own = rows.iter().filter(|row| row.dataset == dataset_column(kind));
            (kind, own.map(|row| row.block_number).collect())
        };
        Ok(Self(Kind::ALL.map(blocks_of).into()))
    }

    /// For logs that have no samples yet. If there are no logs either, those may have been deleted.
    pub fn derive(store: Store, checkpoint_version: u64) -> Result<()> {
        let mut blocks = store.numbers(&format!(
            "[min(block_number)] AS numbers FROM logs WHERE chain_id = {}
            GROUP BY intDiv(block_number, {STRETCH})",
            store.chain
        ))?;
        if blocks.is_empty() {
            blocks.extend(store.checkpoint()?.map(|checkpoint| checkpoint.block));
            blocks.extend(store.first_covered()?);
        }
        write(store, Kind::Logs, &blocks, checkpoint_version)
    }

    /// Takes those of these blocks with rows whose stretch has no sample.
    pub fn add(
        &mut self,
        store: Store,
        kind: Kind,
        blocks: &BTreeSet<u64>,
        checkpoint_version: u64,
    ) -> Result<()> {
        let (known, mut new) = (self.0.entry(kind).or_default(), Vec::new());
        for &block in blocks {
            let start = block - block % STRETCH;
            if known.range(start..start + STRETCH).next().is_none() {
                known.insert(block);
                new.push(block);
            }
        }
        write(store, kind, &new, checkpoint_version)
    }

    /// The earliest loss of these datasets, from block `from` on. Unless the look `is_thorough`,
    /// only the first and the last sample of each are tried.
    pub fn first_loss(
        &self,
        store: Store,
        kinds: &BTreeSet<Kind>,
        from: u64,
        is_thorough: bool,
    ) -> Result<Option<Loss>> {
        let mut losses = Vec::new();
        for (&kind, blocks) in self.0.iter().filter(|(kind, _)| kinds.contains(kind)) {
            let all = Vec::from_iter(blocks.range(from..).copied());
            let ends = Vec::from_iter(all.first().into_iter().chain(all.last()).copied());
            if !is_thorough && first_gone(store, kind, &ends)?.is_none() {
                continue;
            }
            if let Some(block) = first_gone(store, kind, &all)? {
                losses.push(Loss { kind, first: from.max(block - block % STRETCH) });
            }
        }
        Ok(losses.into_iter().min_by_key(|loss| loss.first))
    }
}

fn first_gone(store: Store, kind: Kind, samples: &[u64]) -> Result<Option<u64>> {
    if samples.is_empty() {
        return Ok(None);
    }
    let sampled = format!("chain_id = {} AND block_number IN {samples:?}", store.chain);
    let found = store.numbers(&format!(
        "groupUniqArray(block_number) AS numbers FROM {kind}
        WHERE {sampled} AND block_number IN (SELECT block_number FROM canonical_blocks WHERE {sampled})"
    ));
    let is_dropped = |error: &anyhow::Error| {
        error.downcast_ref().is_some_and(|e: &clickhouse::Error| e.code == Some(Code::UnknownTable))
    };
    let found = match found {
        Err(error) if is_dropped(&error) => BTreeSet::new(),
        found => BTreeSet::from_iter(found?),
    };
    let Some(&gone) = samples.iter().find(|block| !found.contains(block)) else { return Ok(None) };
    // Rows that expire are meant to go.
    let expiring = format!(
        "[count()] AS numbers FROM system.tables
        WHERE database = currentDatabase() AND name = '{kind}' AND engine_full LIKE '% TTL %'"
    );
    Ok((store.numbers(&expiring)? == [0]).then_some(gone))
}

fn write(store: Store, kind: Kind, blocks: &[u64], checkpoint_version: u64) -> Result<()> {
    let mut body = Vec::new();
    for &block in blocks {
        [store.chain, block, checkpoint_version].iter().for_each(|cell| cell.write(&mut body));
        dataset_column(kind).write(&mut body);
    }
    let columns = "chain_id, block_number, checkpoint_version, dataset";
    store.insert("scan_marks", columns, "FORMAT RowBinary", &body)
}
