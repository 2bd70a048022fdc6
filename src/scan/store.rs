//! One chain's rows in ClickHouse.

use std::collections::HashSet;
use std::ops::Range;

use alloy_primitives::{Address, B256, hex};
use anyhow::{Context, Result};
use serde::Deserialize;

use super::coverage::{Coverage, Gap};
use super::rows::{BLOCK_COLUMNS, LOG_COLUMNS, Rows, push_string};
use crate::clickhouse::Client;

/// A reorg overwrites the hashes of the blocks that it replaced with zeros.
const NOT_WITHDRAWN: &str = "notEmpty(block_hash)";

/// How far down the highest stored block is looked for, before the whole table is read.
const NEAR_BLOCKS: u64 = 4096;

/// Whatever the user's profile says, a write must be done when it returns.
const AT_ONCE: &str = "SETTINGS async_insert = 0";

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
    /// Above every stored version. It comes from ClickHouse's clock, which all writers share.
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

    pub fn extent(&self) -> Result<Extent> {
        let query = format!(
            "SELECT greatest(toUInt64(toUnixTimestamp64Micro(now64(6))), max(insert_version) + 1) AS next_version,
                min(block_number) AS lowest_block, max(block_number) AS highest_block
            FROM canonical_blocks WHERE chain_id = {}",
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
        for from in number.checked_sub(NEAR_BLOCKS).into_iter().chain([0]) {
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

    /// Those of the logs that the views can show.
    pub fn fingerprints(&self, blocks: &Range<u64>) -> Result<HashSet<u64>> {
        let (within, stored) = (self.within(blocks), self.stored_blocks(blocks));
        let found = self.numbers(&format!(
            "groupUniqArray(fingerprint) AS numbers FROM logs
            WHERE {within} AND block_hash IN (SELECT block_hash {stored})"
        ))?;
        Ok(found.into_iter().collect())
    }

    /// What was read with no topic filter or with `topics`; with any filter if that is `None`.
    pub fn coverage(&self, topics: Option<&str>) -> Result<Coverage> {
        #[derive(Deserialize)]
        struct Row {
            topics: String,
            addresses: String,
            starts: Vec<u64>,
            end: u64,
        }
        let chain = self.chain;
        let rows: Vec<Row> = self.client.rows(&format!(
            "WITH (SELECT groupUniqArray((insert_version, reorg_from)) FROM checkpoints WHERE chain_id = {chain}) AS reorgs
            SELECT topics, arrayStringConcat(groupArray(hex(address))) AS addresses, groupArray(from_block) AS starts,
                arrayMin(arrayPushBack(
                    arrayMap(r -> r.2, arrayFilter(r -> r.1 > checkpoint_version, reorgs)), to_block + 1)) AS end
            FROM scan_coverage FINAL WHERE chain_id = {chain}
            GROUP BY topics, checkpoint_version, to_block"
        ))?;
        let mut coverage = Coverage::default();
        for row in rows {
            if row.topics.is_empty() || topics.is_none_or(|topics| topics == row.topics) {
                let addresses = hex::decode(row.addresses)?;
                let pairs = addresses.chunks_exact(20).map(Address::from_slice).zip(row.starts);
                for (address, start) in pairs.filter(|(_, start)| *start < row.end) {
                    coverage.add(address, start..row.end);
                }
            }
        }
        Ok(coverage)
    }

    /// The lowest block that was ever read for a contract.
    pub fn first_covered(&self) -> Result<Option<u64>> {
        let starts =
            format!("FROM scan_coverage WHERE chain_id = {} GROUP BY chain_id", self.chain);
        Ok(self.numbers(&format!("[min(from_block)] AS numbers {starts}"))?.pop())
    }

    /// A log shows only once its block is there too.
    pub fn write_logs(&self, rows: &Rows) -> Result<()> {
        // Merging each insert with itself takes a third of its time, and finds nothing.
        self.insert("logs", LOG_COLUMNS, ", optimize_on_insert = 0 FORMAT Native", &rows.logs)
    }

    pub fn write_blocks(&self, rows: &Rows) -> Result<()> {
        self.insert("canonical_blocks", BLOCK_COLUMNS, "FORMAT RowBinary", &rows.blocks)
    }

    pub fn write_coverage(
        &self,
        read: &[Gap],
        topics: &str,
        checkpoint_version: u64,
    ) -> Result<()> {
        let mut body = Vec::new();
        for Gap { address, blocks } in read {
            body.extend(self.chain.to_le_bytes());
            body.extend(address.0.0);
            push_string(&mut body, topics.as_bytes());
            let numbers = [blocks.start, blocks.end - 1, checkpoint_version];
            body.extend(numbers.into_iter().flat_map(u64::to_le_bytes));
        }
        let columns = "chain_id, address, topics, from_block, to_block, checkpoint_version";
        self.insert("scan_coverage", columns, "FORMAT RowBinary", &body)
    }

    pub fn write_checkpoint(&self, checkpoint: Checkpoint) -> Result<()> {
        let (chain, Checkpoint { block, version, reorg_from }) = (self.chain, checkpoint);
        Ok(self.client.execute(&format!(
            "INSERT INTO checkpoints (chain_id, block_number, insert_version, reorg_from, updated_at)
            {AT_ONCE} SELECT {chain}, {block}, {version}, {reorg_from}, now64(6)"
        ))?)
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
            {AT_ONCE} SELECT {chain}, number, {version} FROM numbers({start}, {count})"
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
            let statement = format!("INSERT INTO {table} ({columns}) {AT_ONCE} {format}");
            self.client.insert(&statement, body)?;
        }
        Ok(())
    }
}
