//! The tables `transactions` and `traces`.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use alloy_primitives::{Address, B256};
use anyhow::Result;
use serde::Deserialize;

use super::Store;

/// By the hashes of a block and of a transaction.
pub type StoredCalls = HashMap<(B256, B256), HashSet<StoredCall>>;

/// Enough of a row of `traces` to tell whether a node numbers the calls alike.
#[derive(PartialEq, Eq, Hash)]
pub struct StoredCall {
    pub transaction_index: u64,
    pub path: String,
    pub to: Option<Address>,
}

impl Store<'_> {
    /// The sender and the recipient of each stored transaction, by its hash.
    pub fn parties(
        &self,
        blocks: &Range<u64>,
    ) -> Result<HashMap<B256, (Address, Option<Address>)>> {
        #[derive(Deserialize)]
        struct Row {
            hash: String,
            sender: String,
            recipient: Option<String>,
        }
        let rows = self.client.rows(&format!(
            "SELECT hex(transaction_hash) AS hash, hex(from_address) AS sender, hex(to_address) AS recipient
            FROM transactions WHERE {}",
            self.within(blocks)
        ))?;
        let read = |row: Row| {
            let recipient = row.recipient.map(|text| text.parse()).transpose()?;
            Ok((row.hash.parse()?, (row.sender.parse()?, recipient)))
        };
        rows.into_iter().map(read).collect()
    }

    pub fn last_with_traces(&self, first: u64) -> Result<Option<u64>> {
        let rows =
            format!("FROM traces WHERE {} GROUP BY chain_id", self.within(&(first..u64::MAX)));
        Ok(self.numbers(&format!("[max(block_number)] AS numbers {rows}"))?.pop())
    }

    pub fn stored_calls(&self, blocks: &Range<u64>) -> Result<StoredCalls> {
        #[derive(Deserialize)]
        struct Row {
            block: String,
            hash: String,
            transaction_index: u64,
            trace_address: String,
            target: Option<String>,
        }
        let query = format!(
            "SELECT hex(block_hash) AS block, hex(transaction_hash) AS hash, transaction_index,
                trace_address, hex(coalesce(action_to, result_address)) AS target
            FROM traces FINAL WHERE {}",
            self.within(blocks)
        );
        let mut calls = StoredCalls::new();
        for row in self.client.rows::<Row>(&query)? {
            calls.entry((row.block.parse()?, row.hash.parse()?)).or_default().insert(StoredCall {
                transaction_index: row.transaction_index,
                path: row.trace_address,
                to: row.target.map(|text| text.parse()).transpose()?,
            });
        }
        Ok(calls)
    }
}
