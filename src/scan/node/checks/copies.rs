//! Logs that are equal in everything: one log that was listed twice, or two on a chain that gives
//! several the same index.

use alloy_primitives::B256;
use foldhash::{HashMap, HashSet};
use serde_json::json;

use crate::scan::node::fingerprint::fingerprint;
use crate::scan::node::reply::Receipt;
use crate::scan::node::{Log, Node, Refusal};

/// How the logs of one list are numbered.
#[derive(Default)]
struct Numbering {
    /// Two different logs have one place, in a transaction and among the system's logs.
    repeats: [bool; 2],
    /// Two logs of one transaction have different indexes.
    counts_on: bool,
    has_only_zeros: bool,
}

impl Numbering {
    fn of(logs: &[(Log, u64)]) -> Self {
        let has_only_zeros = logs.iter().all(|(log, _)| log.log_index == 0);
        let mut numbering = Self { has_only_zeros, ..Self::default() };
        let (mut places, mut transactions) = (HashMap::default(), HashMap::default());
        for (log, fingerprint) in logs {
            let transaction = (log.block_number, log.transaction_index, log.transaction_hash);
            let first = *places.entry((transaction, log.log_index)).or_insert(fingerprint);
            numbering.repeats[usize::from(log.transaction_hash.is_zero())] |= first != fingerprint;
            numbering.counts_on |=
                *transactions.entry(transaction).or_insert(log.log_index) != log.log_index;
        }
        numbering
    }
}

impl Node<'_> {
    /// Gives each log its fingerprint, and drops those that were only listed again. True repeats
    /// count on from the first one's. No filter can part them, so every list numbers them alike.
    pub fn distinct(&self, logs: Vec<Log>) -> Result<Vec<(Log, u64)>, Refusal> {
        let fingerprints = Vec::from_iter(logs.iter().map(fingerprint));
        let mut logs = Vec::from_iter(logs.into_iter().zip(fingerprints));
        let mut counts = HashMap::<u64, u64>::default();
        logs.iter().for_each(|(_, fingerprint)| *counts.entry(*fingerprint).or_default() += 1);
        if counts.len() == logs.len() {
            return Ok(logs);
        }
        let numbering = Numbering::of(&logs);
        let repeated = logs.iter().filter(|(_, fingerprint)| counts[fingerprint] > 1);
        let hashes = HashSet::from_iter(repeated.map(|(log, _)| log.transaction_hash));
        let is_clear = numbering.repeats[0] || numbering.counts_on;
        let receipts = if is_clear { Default::default() } else { self.receipts_of(hashes)? };
        let most_copies = |log: &Log| {
            let is_system = log.transaction_hash.is_zero();
            let alike = |other: &&Log| {
                (other.address, &other.topics, &other.data) == (log.address, &log.topics, &log.data)
            };
            match receipts.get(&log.transaction_hash) {
                Some(receipt) => receipt.logs.iter().filter(alike).count().max(1) as u64,
                None if numbering.repeats[0] || numbering.has_only_zeros => u64::MAX,
                None if is_system && (numbering.repeats[1] || log.log_index == 0) => u64::MAX,
                None => 1,
            }
        };
        counts.clear();
        logs.retain_mut(|(log, fingerprint)| {
            let earlier = *counts.entry(*fingerprint).and_modify(|count| *count += 1).or_default();
            *fingerprint = fingerprint.wrapping_add(earlier);
            earlier == 0 || earlier < most_copies(log)
        });
        Ok(logs)
    }

    fn receipts_of(&self, hashes: HashSet<B256>) -> Result<HashMap<B256, Receipt>, Refusal> {
        let hashes = Vec::from_iter(hashes.into_iter().filter(|hash| !hash.is_zero()));
        let call = |hash: &B256| ("eth_getTransactionReceipt", json!([hash.to_string()]));
        let answers = self.ask_all(&Vec::from_iter(hashes.iter().map(call)))?;
        Ok(hashes
            .into_iter()
            .zip(answers)
            .filter_map(|(h, answer)| Some((h, answer.ok()??)))
            .collect())
    }
}
