//! One chain's rows in ClickHouse. No query of a follower's step reads more as history grows.

mod calls;
mod coverage;
mod logs;
mod samples;
mod tokens;
mod upgrades;

use std::collections::BTreeMap;
use std::ops::Range;

use alloy_primitives::{B256, hex};
use anyhow::{Context, Result};
use serde::Deserialize;

pub use calls::{StoredCall, StoredCalls};
pub use coverage::{GAPS_OF_CHAIN, GapCounts};
pub use samples::{Loss, Samples};
pub use tokens::{Asking, Facts};
pub use upgrades::UPGRADES_VIEW;

use super::datasets::Kind;
use super::fill::rows::Batch;
use crate::clickhouse::Client;

/// A reorg overwrites the hashes of the blocks that it replaced with zeros.
const NOT_WITHDRAWN: &str = "notEmpty(block_hash)";

/// How far down the highest stored block is looked for, before the whole table is read.
const NEAR_BLOCKS: u64 = 4096;

/// For a row that has a `block_number` and a `checkpoint_version`: no later reorg reached it.
const STILL_HOLDS: &str = "NOT arrayExists(
    r -> r.1 = chain_id AND r.2 > checkpoint_version AND r.3 <= block_number,
    (SELECT groupUniqArray((chain_id, insert_version, reorg_from)) FROM checkpoints))";

#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub client: &'a Client,
    pub chain: u64,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Checkpoint {
    pub block: u64,
    /// When the last reorg was noticed, or 0.
    pub version: u64,
    /// The first block that it replaced.
    pub reorg_from: u64,
}

#[derive(Deserialize)]
pub struct Extent {
    /// Above the versions of these blocks. It comes from ClickHouse's clock, which all writers share.
    pub next_version: u64,
    pub lowest_block: u64,
    pub highest_block: u64,
}

impl Store<'_> {
    pub fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let query = format!(
            "SELECT block_number AS block, insert_version AS version, reorg_from FROM checkpoints
            WHERE chain_id = {} ORDER BY version DESC, block DESC LIMIT 1",
            self.chain
        );
        Ok(self.client.rows(&query)?.pop())
    }

    /// Of the stored blocks from `first` on. Both ends are 0 if there are none.
    pub fn extent(&self, first: u64) -> Result<Extent> {
        let query = format!(
            "SELECT greatest(toUInt64(toUnixTimestamp64Micro(now64(6))), max(insert_version) + 1) AS next_version,
                min(block_number) AS lowest_block, max(block_number) AS highest_block
            FROM canonical_blocks WHERE chain_id = {} AND block_number >= {first}",
            self.chain
        );
        self.client.rows(&query)?.pop().context("ClickHouse sent no row")
    }

    /// The number and the hash of the highest stored block up to `number`.
    pub fn block_at_or_below(&self, number: u64) -> Result<Option<(u64, B256)>> {
        #[derive(Deserialize)]
        struct Row {
            block_number: u64,
            hash: String,
        }
        let nearest_first =
            [1, NEAR_BLOCKS].into_iter().filter_map(|near| number.checked_sub(near));
        for from in nearest_first.chain([0]) {
            let blocks = self.stored_blocks(&(from..number.saturating_add(1)));
            let query = format!(
                "SELECT block_number, hex(block_hash) AS hash {blocks} ORDER BY block_number DESC LIMIT 1"
            );
            if let Some(Row { block_number, hash }) = self.client.rows(&query)?.pop() {
                return Ok(Some((block_number, hash.parse()?)));
            }
        }
        Ok(None)
    }

    pub fn block_numbers(&self, blocks: &Range<u64>) -> Result<Vec<u64>> {
        self.numbers(&format!("groupArray(block_number) AS numbers {}", self.stored_blocks(blocks)))
    }

    /// Those below `end` that a reorg replaced, and that have no new hash yet.
    pub fn withdrawn_blocks(&self, end: u64) -> Result<Vec<u64>> {
        let chain = self.chain;
        self.numbers(&format!(
            "arraySort(groupArray(block_number)) AS numbers FROM canonical_blocks FINAL
            WHERE {} AND NOT {NOT_WITHDRAWN} AND block_number >= (
                SELECT min(reorg_from) FROM checkpoints WHERE chain_id = {chain} AND insert_version > 0)",
            self.within(&(0..end))
        ))
    }

    /// A row shows only once its block's hash is there too.
    pub fn write(&self, kind: Kind, batch: &Batch) -> Result<()> {
        // Merging each insert with itself takes a third of its time, and finds nothing.
        let format = "SETTINGS optimize_on_insert = 0 FORMAT Native";
        self.insert(kind.name(), &batch.columns.join(", "), format, &batch.native)
    }

    pub fn write_hashes(&self, hashes: &BTreeMap<u64, B256>, version: u64) -> Result<()> {
        let mut body = Vec::new();
        for (&number, hash) in hashes {
            body.extend([self.chain, number, version].map(u64::to_le_bytes).as_flattened());
            body.extend(hash.as_slice());
        }
        let columns = "chain_id, block_number, insert_version, block_hash";
        self.insert("canonical_blocks", columns, "FORMAT RowBinary", &body)
    }

    pub fn write_checkpoint(&self, checkpoint: Checkpoint) -> Result<()> {
        let (chain, Checkpoint { block, version, reorg_from }) = (self.chain, checkpoint);
        Ok(self.client.execute(&format!(
            "INSERT INTO checkpoints (chain_id, block_number, insert_version, reorg_from, updated_at)
            SELECT {chain}, {block}, {version}, {reorg_from}, now64(6)"
        ))?)
    }

    pub fn finalized(&self) -> Result<Option<u64>> {
        let rows =
            format!("FROM finalized_blocks WHERE chain_id = {} GROUP BY chain_id", self.chain);
        Ok(self.numbers(&format!("[max(block_number)] AS numbers {rows}"))?.pop())
    }

    pub fn write_finalized(&self, block: u64) -> Result<()> {
        let row = [self.chain, block].map(u64::to_le_bytes).concat();
        self.insert("finalized_blocks", "chain_id, block_number", "FORMAT RowBinary", &row)
    }

    /// Every number gets a row, so that a slower writer's old hash loses wherever it lands.
    pub fn withdraw(&self, blocks: Range<u64>, version: u64) -> Result<()> {
        let (chain, start, count) = (self.chain, blocks.start, blocks.end - blocks.start);
        Ok(self.client.execute(&format!(
            "INSERT INTO canonical_blocks (chain_id, block_number, insert_version)
            SELECT {chain}, number, {version} FROM numbers({start}, {count})"
        ))?)
    }

    pub fn write_failure(&self, cause: &str) -> Result<()> {
        let (chain, cause) = (self.chain, hex::encode(cause));
        Ok(self.client.execute(&format!(
            "INSERT INTO scan_failures (chain_id, failed_at, cause) SELECT {chain}, now64(6), unhex('{cause}')"
        ))?)
    }

    /// An empty cause stands for no failure.
    pub fn clear_failure(&self) -> Result<()> {
        Ok(self.client.execute(&format!(
            "INSERT INTO scan_failures (chain_id, failed_at) SELECT chain_id, now64(6)
            FROM scan_failures FINAL WHERE chain_id = {} AND cause != ''",
            self.chain
        ))?)
    }

    /// The chain that a node told when it last answered.
    pub fn chain_of(&self, url_hash: u64) -> Result<Option<u64>> {
        let rows = format!("FROM scan_nodes WHERE url_hash = {url_hash} ORDER BY seen_at DESC");
        Ok(self.numbers(&format!("[chain_id] AS numbers {rows} LIMIT 1"))?.pop())
    }

    pub fn write_node(&self, url_hash: u64) -> Result<()> {
        Ok(self.client.execute(&format!(
            "INSERT INTO scan_nodes (chain_id, url_hash, seen_at) SELECT {}, {url_hash}, now64(6)",
            self.chain
        ))?)
    }

    pub fn within(&self, blocks: &Range<u64>) -> String {
        let (chain, Range { start, end }) = (self.chain, blocks);
        format!("chain_id = {chain} AND block_number >= {start} AND block_number < {end}")
    }

    fn stored_blocks(&self, blocks: &Range<u64>) -> String {
        format!("FROM canonical_blocks FINAL WHERE {} AND {NOT_WITHDRAWN}", self.within(blocks))
    }

    fn numbers(&self, selection: &str) -> Result<Vec<u64>> {
        #[derive(Deserialize)]
        struct Row {
            numbers: Vec<u64>,
        }
        let rows: Vec<Row> = self.client.rows(&format!("SELECT {selection}"))?;
        Ok(rows.into_iter().flat_map(|row| row.numbers).collect())
    }

    fn insert(&self, table: &str, columns: &str, format: &str, body: &[u8]) -> Result<()> {
        if !body.is_empty() {
            let statement = format!("INSERT INTO {table} ({columns}) {format}");
            self.client.insert(&statement, body)?;
        }
        Ok(())
    }
}

fn list_of(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}
