//! Who sent each log's transaction, and to whom.
//!
//! A transaction's hash fixes both, so an answer stays right through any reorg.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;

use alloy_primitives::{Address, B256};
use serde_json::json;

use super::blocks::whole_block_call;
use super::reply::{Block, Parties};
use super::{Log, Node, Refusal, Remedy, changed, lacks};

/// From this many transactions on, their whole block is cheaper. It is one call, but a large one.
const MIN_TRANSACTIONS_FOR_BLOCK: usize = 3;

/// The number and the hash of each block, and its transactions whose senders are wanted.
type Wanted = BTreeMap<(u64, B256), BTreeSet<B256>>;
type Found = foldhash::HashMap<B256, (Option<Address>, Option<Address>)>;

impl Node<'_> {
    /// For the logs that have no sender yet. Many nodes find only recent transactions by their
    /// hashes, and a block may not list its system transactions, so each way backs up the other.
    /// A system log that neither finds gets no sender.
    pub fn add_senders(&self, logs: &mut [(Log, u64)]) -> Result<(), Refusal> {
        let lacks_sender = |log: &Log| log.tx_from.is_none() && !log.transaction_hash.is_zero();
        let (mut wanted, mut found) = (Wanted::new(), Found::default());
        for (log, _) in logs.iter().filter(|(log, _)| lacks_sender(log)) {
            let block = (log.block_number, log.block_hash);
            wanted.entry(block).or_default().insert(log.transaction_hash);
        }
        let is_few = |hashes: &&BTreeSet<B256>| hashes.len() < MIN_TRANSACTIONS_FOR_BLOCK;
        let mut was_refused = self.find_by_hash(wanted.values().filter(is_few), &mut found)?;
        wanted.retain(|_, hashes| !hashes.iter().all(|hash| found.contains_key(hash)));
        self.find_in_blocks(&wanted, &mut found)?;
        let crowds = wanted.values().filter(|hashes| !is_few(hashes));
        was_refused |= self.find_by_hash(crowds, &mut found)?;
        for (log, _) in logs.iter_mut().filter(|(log, _)| lacks_sender(log)) {
            match found.get(&log.transaction_hash) {
                Some(parties) => (log.tx_from, log.tx_to) = *parties,
                None => _ = self.owes_senders.fetch_or(was_refused, Relaxed),
            }
        }
        Ok(())
    }

    /// Whether a log got no sender because the node would not look for it, since the last call.
    pub fn take_owed_senders(&self) -> bool {
        self.owes_senders.swap(false, Relaxed)
    }

    /// Returns whether the node refused, as geth does while it builds its index.
    fn find_by_hash<'a>(
        &self,
        hashes: impl Iterator<Item = &'a BTreeSet<B256>>,
        found: &mut Found,
    ) -> Result<bool, Refusal> {
        let unknown = hashes.flatten().filter(|hash| !found.contains_key(*hash));
        let call = |hash: &B256| ("eth_getTransactionByHash", json!([hash.to_string()]));
        // The first refusal ends it, as the blocks may well do.
        match self.ask_all_unless::<Parties>(&Vec::from_iter(unknown.map(call)), |_| false) {
            Ok(answers) => {
                let was_refused = answers.iter().any(Result::is_err);
                let transactions = answers.into_iter().flatten().flatten();
                found.extend(transactions.map(|one| (one.hash, (one.from, one.to))));
                Ok(was_refused)
            }
            Err(refusal) if matches!(refusal.remedy, Remedy::AskSlower(_) | Remedy::AwaitNode) => {
                Err(refusal)
            }
            Err(_) => Ok(true),
        }
    }

    fn find_in_blocks(&self, wanted: &Wanted, found: &mut Found) -> Result<(), Refusal> {
        for blocks in Vec::from_iter(wanted).chunks(super::MAX_CALLS_IN_BATCH / 2) {
            let calls = blocks.iter().map(|((number, _), _)| whole_block_call(*number));
            let answers = self.ask_all::<Block<Parties>>(&Vec::from_iter(calls))?;
            for (&(&(number, hash), hashes), answer) in blocks.iter().zip(answers) {
                let block = answer?.ok_or_else(|| lacks(number))?;
                let ours = block.transactions.into_iter().filter(|one| hashes.contains(&one.hash));
                found.extend(ours.map(|one| (one.hash, (one.from, one.to))));
                if block.hash != hash && !hashes.iter().all(|hash| found.contains_key(hash)) {
                    return Err(changed(number));
                }
            }
        }
        Ok(())
    }
}
