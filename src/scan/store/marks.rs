//! Notices logs that were deleted, as their blocks would otherwise still count as read.
//!
//! A mark names a block that has logs. There is one in each stretch of the chain that has any.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{STILL_HOLDS, Store};

const STRETCH: u64 = 100_000;

#[derive(Default)]
pub struct Marks(BTreeSet<u64>);

impl Marks {
    pub fn read(store: Store) -> Result<Self> {
        let rows = format!("FROM scan_marks WHERE chain_id = {} AND {STILL_HOLDS}", store.chain);
        let blocks = store.numbers(&format!("groupArray(block_number) AS numbers {rows}"))?;
        Ok(Self(blocks.into_iter().collect()))
    }

    /// For tables that have no marks yet. If they have no logs either, those may have been deleted.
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
        Self::write(store, &blocks, checkpoint_version)
    }

    /// Marks those of these blocks with logs whose stretch has no mark.
    pub fn add(
        &mut self,
        store: Store,
        blocks: &BTreeSet<u64>,
        checkpoint_version: u64,
    ) -> Result<()> {
        let mut new = Vec::new();
        for &block in blocks {
            let start = block - block % STRETCH;
            if self.0.range(start..start + STRETCH).next().is_none() {
                self.0.insert(block);
                new.push(block);
            }
        }
        Self::write(store, &new, checkpoint_version)
    }

    /// The block, from `from` on, at which the first stretch starts that has lost its marked logs.
    /// Unless the look `is_thorough`, only the first and the last are tried.
    pub fn first_lost(&self, store: Store, from: u64, is_thorough: bool) -> Result<Option<u64>> {
        let mut marks = Vec::from_iter(self.0.range(from..).copied());
        if !is_thorough && marks.len() > 2 {
            marks.drain(1..marks.len() - 1);
        }
        if marks.is_empty() {
            return Ok(None);
        }
        let marked = format!("chain_id = {} AND block_number IN {marks:?}", store.chain);
        let found = BTreeSet::from_iter(store.numbers(&format!(
            "groupUniqArray(block_number) AS numbers FROM logs
            WHERE {marked} AND block_number IN (SELECT block_number FROM canonical_blocks WHERE {marked})"
        ))?);
        match marks.iter().find(|block| !found.contains(block)) {
            None => Ok(None),
            Some(_) if !is_thorough => self.first_lost(store, from, true),
            // Rows that expire are meant to go.
            Some(block) => {
                let expiring = "[count()] AS numbers FROM system.tables
                    WHERE database = currentDatabase() AND name = 'logs' AND engine_full LIKE '% TTL %'";
                Ok((store.numbers(expiring)? == [0]).then(|| from.max(block - block % STRETCH)))
            }
        }
    }

    fn write(store: Store, blocks: &[u64], checkpoint_version: u64) -> Result<()> {
        let cells = blocks.iter().flat_map(|&block| [store.chain, block, checkpoint_version]);
        let body = Vec::from_iter(cells.flat_map(u64::to_le_bytes));
        let columns = "chain_id, block_number, checkpoint_version";
        store.insert("scan_marks", columns, "FORMAT RowBinary", &body)
    }
}
