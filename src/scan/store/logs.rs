//! The table `logs`.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use serde::Deserialize;

use super::Store;
use crate::scan::node::Log;
use crate::scan::rows::{LOG_COLUMNS, Rows, SENDER_COLUMNS, Stamp};

impl Store<'_> {
    /// Those of the logs that the views can show.
    pub fn fingerprints(&self, blocks: &Range<u64>) -> Result<HashSet<u64>> {
        let logs = self.is_canonical(blocks);
        let found = self
            .numbers(&format!("groupUniqArray(fingerprint) AS numbers FROM logs WHERE {logs}"))?;
        Ok(found.into_iter().collect())
    }

    /// The canonical logs that meet a condition, each with its fingerprint.
    pub fn logs(&self, blocks: &Range<u64>, condition: &str) -> Result<Vec<(Log, u64)>> {
        #[derive(Deserialize)]
        struct Row {
            log: String,
            fingerprint: u64,
        }
        // They are spelled as a node would.
        let rows: Vec<Row> = self.client.rows(&format!(
            r#"SELECT fingerprint, concat('{{"blockNumber":', toString(block_number), ',"blockHash":"', hex(block_hash),
                '","blockTimestamp":', toString(toUInt32(block_timestamp)), ',"transactionIndex":', toString(transaction_index),
                ',"transactionHash":"', hex(transaction_hash), '","logIndex":', toString(log_index), ',"address":"', hex(address),
                '","topics":["', hex(topic0), '","', hex(topic1), '","', hex(topic2), '","', hex(topic3),
                '"],"data":"', hex(data), '"}}') AS log
            FROM logs FINAL WHERE {} AND {condition}"#,
            self.is_canonical(blocks)
        ))?;
        rows.into_iter().map(|row| Ok((serde_json::from_str(&row.log)?, row.fingerprint))).collect()
    }

    /// For each stretch of `width` blocks, its first block and how many logs meet the condition.
    pub fn counts(&self, width: u64, condition: &str) -> Result<Vec<[u64; 2]>> {
        let numbers = self.numbers(&format!(
            "[intDiv(block_number, {width}) * {width} AS first, count()] AS numbers FROM logs FINAL
            WHERE chain_id = {} AND {condition} GROUP BY first ORDER BY first",
            self.chain
        ))?;
        Ok(numbers.as_chunks().0.into())
    }

    /// A log shows only once its block is there too.
    pub fn write_logs(&self, rows: &Rows, stamp: Stamp) -> Result<()> {
        let senders = if stamp.has_senders { &SENDER_COLUMNS[..] } else { &[] };
        let columns = [&[LOG_COLUMNS], senders].concat().join(", ");
        // Merging each insert with itself takes a third of its time, and finds nothing.
        self.insert("logs", &columns, "SETTINGS optimize_on_insert = 0 FORMAT Native", &rows.logs)
    }

    fn is_canonical(&self, blocks: &Range<u64>) -> String {
        let (within, stored) = (self.within(blocks), self.stored_blocks(blocks));
        format!("{within} AND block_hash IN (SELECT block_hash {stored})")
    }
}
