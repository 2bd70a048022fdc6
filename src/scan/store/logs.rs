//! The table `logs`.

use std::collections::HashSet;
use std::ops::Range;

use alloy_primitives::{Address, B256};
use anyhow::Result;
use serde::Deserialize;

use super::Store;
use crate::scan::node::Log;

/// Logs are looked for by stretches of this many blocks.
const STRETCH: u64 = 1000;

impl Store<'_> {
    /// Those of the logs that the views can show.
    pub fn fingerprints(&self, blocks: &Range<u64>) -> Result<HashSet<u64>> {
        let logs = self.is_canonical(blocks);
        let found = self
            .numbers(&format!("groupUniqArray(fingerprint) AS numbers FROM logs WHERE {logs}"))?;
        Ok(found.into_iter().collect())
    }

    /// The canonical logs that meet a condition, each with its fingerprint.
    pub fn logs(
        &self,
        blocks: &Range<u64>,
        condition: &str,
        limit: Option<usize>,
    ) -> Result<Vec<(Log, u64)>> {
        #[derive(Deserialize)]
        struct Row {
            log: String,
            fingerprint: u64,
        }
        let limit = limit.map_or(String::new(), |count| format!("LIMIT {count}"));
        // They are spelled as a node would.
        let rows: Vec<Row> = self.client.rows(&format!(
            r#"SELECT fingerprint, concat('{{"blockNumber":', toString(block_number), ',"blockHash":"', hex(block_hash),
                '","blockTimestamp":', toString(toUInt32(block_timestamp)), ',"transactionIndex":', toString(transaction_index),
                ',"transactionHash":"', hex(transaction_hash), '","logIndex":', toString(log_index), ',"address":"', hex(address),
                '","topics":["', hex(topic0), '","', hex(topic1), '","', hex(topic2), '","', hex(topic3),
                '"],"data":"', hex(data), '"}}') AS log
            FROM logs FINAL WHERE {} AND {condition} {limit}"#,
            self.is_canonical(blocks)
        ))?;
        rows.into_iter().map(|row| Ok((serde_json::from_str(&row.log)?, row.fingerprint))).collect()
    }

    /// Ranges of blocks that have all the logs which meet a condition.
    pub fn stretches_with_logs(&self, condition: &str) -> Result<Vec<Range<u64>>> {
        let ends = self.numbers(&format!(
            "[min(block_number), max(block_number) + 1] AS numbers FROM logs FINAL
            WHERE chain_id = {} AND {condition}
            GROUP BY intDiv(block_number, {STRETCH})",
            self.chain
        ))?;
        Ok(ends.as_chunks().0.iter().map(|&[start, end]| start..end).collect())
    }

    pub fn has_logs(&self, contract: Address, blocks: &Range<u64>) -> Result<bool> {
        let logs = format!(
            "{} AND address = toFixedString(unhex('{contract:x}'), 20)",
            self.within(blocks)
        );
        Ok(!self
            .numbers(&format!("[block_number] AS numbers FROM logs WHERE {logs} LIMIT 1"))?
            .is_empty())
    }

    /// The block of the first stored log, and the hash that counts for that block.
    pub fn first_log(&self, blocks: &Range<u64>) -> Result<Option<(u64, B256)>> {
        let rows = format!(
            "FROM logs WHERE {} ORDER BY chain_id, block_number LIMIT 1",
            self.within(blocks)
        );
        match self.numbers(&format!("[block_number] AS numbers {rows}"))?.pop() {
            Some(number) => self.block_at_or_below(number),
            None => Ok(None),
        }
    }

    fn is_canonical(&self, blocks: &Range<u64>) -> String {
        let (within, stored) = (self.within(blocks), self.stored_blocks(blocks));
        format!("{within} AND block_hash IN (SELECT block_hash {stored})")
    }
}
