//! Who sent each log's transaction, and to whom.
//!
//! A transaction's hash fixes both, so an answer stays right through any reorg.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, B256};
use serde_json::json;

use super::reply::{Block, Transaction};
use super::{Log, Node, Refusal, changed, lacks};

/// From this many transactions on, their whole block is cheaper. It is one call, but a large one.
const MIN_TRANSACTIONS_FOR_BLOCK: usize = 3;

/// The number and the hash of each block, and its transactions that are still unknown.
type Wanted = BTreeMap<(u64, B256), BTreeSet<B256>>;
type Found = foldhash::HashMap<B256, [Option<Address>; 2]>;

impl Node<'_> {
    /// A system log, whose block has no such transaction, gets none.
    pub fn add_senders(&self, logs: &mut [(Log, u64)]) -> Result<(), Refusal> {
        let (mut wanted, mut found) = (Wanted::new(), Found::default());
        for (log, _) in logs.iter().filter(|(log, _)| !log.transaction_hash.is_zero()) {
            let block = (log.block_number, log.block_hash);
            wanted.entry(block).or_default().insert(log.transaction_hash);
        }
        let is_few = |hashes: &&BTreeSet<B256>| hashes.len() < MIN_TRANSACTIONS_FOR_BLOCK;
        let singles = Vec::from_iter(wanted.values().filter(is_few).flatten());
        let by_hash = |hash: &&B256| ("eth_getTransactionByHash", json!([hash.to_string()]));
        let answers = self.ask_all::<Transaction>(&Vec::from_iter(singles.iter().map(by_hash)))?;
        found.extend(answers.into_iter().flatten().flatten().map(parties));
        // Many nodes find only recent transactions by their hashes.
        wanted.retain(|_, hashes| !hashes.iter().all(|hash| found.contains_key(hash)));
        self.read_blocks(&wanted, &mut found)?;
        for (log, _) in logs {
            log.parties = found.get(&log.transaction_hash).copied().unwrap_or_default();
        }
        Ok(())
    }

    fn read_blocks(&self, wanted: &Wanted, found: &mut Found) -> Result<(), Refusal> {
        for blocks in Vec::from_iter(wanted).chunks(super::MAX_CALLS_IN_BATCH / 2) {
            let calls = blocks.iter().map(|((number, _), _)| {
                ("eth_getBlockByNumber", json!([format!("{number:#x}"), true]))
            });
            let answers = self.ask_all::<Block>(&Vec::from_iter(calls))?;
            for (&(&(number, hash), hashes), answer) in blocks.iter().zip(answers) {
                let block = answer?.ok_or_else(|| lacks(number))?;
                let ours = block.transactions.into_iter().filter(|one| hashes.contains(&one.hash));
                found.extend(ours.map(parties));
                if block.hash != hash && !hashes.iter().all(|hash| found.contains_key(hash)) {
                    return Err(changed(number));
                }
            }
        }
        Ok(())
    }
}

fn parties(transaction: Transaction) -> (B256, [Option<Address>; 2]) {
    (transaction.hash, [transaction.from, transaction.to])
}
