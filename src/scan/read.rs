//! Turns one piece of the chain into rows.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use alloy_primitives::hex;
use anyhow::Result;
use foldhash::HashMap;
use serde_json::json;

use super::node::{Log, Logs, Node, Refusal, Remedy, changed};
use super::queue::Piece;
use super::rows::{Rows, Stamp, fingerprint};
use super::store::Store;
use super::topics::Topics;
use super::{Notice, Report};

/// One contract's logs in one block cannot be asked for in parts.
const MAX_INDIVISIBLE_REPLY_BYTES: usize = 128 << 20;

/// Some providers cut a list at such a length and say nothing.
const SUSPECT_COUNTS: [usize; 2] = [1000, 10_000];

pub struct Reader<'a> {
    pub node: &'a Node<'a>,
    pub store: Store<'a>,
    pub report: Report<'a>,
    pub stamp: Stamp,
    pub max_reply_bytes: usize,
    /// The first block that may still be replaced.
    pub first_unsettled: u64,
    /// Blocks that are read even where they are covered.
    pub again: Range<u64>,
    /// The fingerprints of logs in `again` that need not be written twice.
    pub stored: HashSet<u64>,
    pub repair: bool,
}

impl Reader<'_> {
    pub fn ask(&self, piece: &Piece, topics: &Topics) -> Result<Logs, Refusal> {
        let (first, last) = (piece.blocks.start, piece.blocks.end - 1);
        let addresses: Vec<_> = piece.addresses().iter().map(hex::encode_prefixed).collect();
        let is_divisible = first < last || addresses.len() > 1;
        let [from, to] = [first, last].map(|number| format!("{number:#x}"));
        let mut filter = json!({"fromBlock": from, "toBlock": to, "address": addresses});
        if let Some(topics) = topics.to_json() {
            filter["topics"] = topics;
        }
        let max_bytes =
            if is_divisible { self.max_reply_bytes } else { MAX_INDIVISIBLE_REPLY_BYTES };
        let reply = self.node.logs(&filter, last, max_bytes)?;
        let logs = reply.logs.len();
        if SUSPECT_COUNTS.contains(&logs) {
            if is_divisible {
                let cause = "the list of logs may be cut short";
                return Err(Refusal::new(Remedy::AskForLess(None), cause));
            }
            (self.report)(Notice::MayBeCut { address: reply.logs[0].address, block: first, logs });
        }
        Ok(reply)
    }

    pub fn rows(&self, piece: &Piece, reply: Logs) -> Result<Rows> {
        let Logs { mut logs, last_header, .. } = reply;
        logs.retain(|log| log.removed != Some(true) && piece.wants(log.address, log.block_number));
        let mut logs = with_fingerprints(logs);
        logs.retain(|(_, fingerprint)| !self.stored.contains(fingerprint));

        let mut needed = self.needed_headers(piece, &logs)?;
        needed.remove(&last_header.number);
        let mut headers = self.node.headers(needed.into_iter().collect())?;
        headers.insert(last_header.number, last_header);

        let mut hashes: BTreeMap<_, _> = headers.values().map(|h| (h.number, h.hash)).collect();
        let mut rows = Rows::default();
        for (log, _) in &mut logs {
            if *hashes.entry(log.block_number).or_insert(log.block_hash) != log.block_hash {
                return Err(changed(log.block_number).into());
            }
            if let Some(header) = headers.get(&log.block_number) {
                log.block_timestamp = header.timestamp;
            }
        }
        rows.push_logs(self.stamp, &logs);
        hashes.into_iter().for_each(|(number, hash)| rows.push_block(self.stamp, number, hash));
        Ok(rows)
    }

    /// A settled log that has its time needs no header: its own block hash is the canonical one.
    fn needed_headers(&self, piece: &Piece, logs: &[(Log, u64)]) -> Result<BTreeSet<u64>> {
        let numbers = |keep: &dyn Fn(&Log) -> bool| -> BTreeSet<u64> {
            logs.iter().filter(|(log, _)| keep(log)).map(|(log, _)| log.block_number).collect()
        };
        let mut needed =
            numbers(&|log| log.block_timestamp == 0 || log.block_number >= self.first_unsettled);
        // Even empty ones, so that our hash replaces any that another writer saw before a reorg.
        let unsettled = piece.blocks.start.max(self.first_unsettled)..piece.blocks.end;
        needed.extend(unsettled.filter(|number| !self.again.contains(number)));
        if self.repair {
            let with_logs = numbers(&|_| true);
            let stored = self.store.block_numbers(&piece.blocks)?;
            needed.extend(stored.into_iter().filter(|number| !with_logs.contains(number)));
        }
        Ok(needed)
    }
}

/// Logs that are equal in everything count on from the first one's fingerprint. No filter can part
/// them, so each reply that holds one holds them all, and numbers them the same way.
fn with_fingerprints(logs: Vec<Log>) -> Vec<(Log, u64)> {
    let mut copies = HashMap::<u64, u64>::default();
    let numbered = |log: Log| {
        let first = fingerprint(&log);
        let earlier = *copies.entry(first).and_modify(|count| *count += 1).or_default();
        (log, first.wrapping_add(earlier))
    };
    logs.into_iter().map(numbered).collect()
}
