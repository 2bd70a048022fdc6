//! Turns one piece of the chain into rows.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use super::node::{Filter, Log, Logs, Node, Refusal, Remedy, Tip};
use super::pass::Pass;
use super::queue::Piece;
use super::rows::{Rows, Stamp};
use super::store::Store;
use super::topics::Topics;
use super::{Mode, upgrades};
use crate::registry::upgrade_topics;

/// For all requests of all chains together.
const REPLY_BYTES_IN_FLIGHT: usize = 72 << 20;
const REPLY_BYTES: [usize; 2] = [4 << 20, 16 << 20];

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Factories' creation events from before the first block.
    Creations,
    Factories,
    /// Only the upgrades are kept, not their logs.
    Upgrades,
    Contracts,
    /// A second reading, which covers nothing new.
    Again,
}

impl Purpose {
    /// What coverage is filed under.
    pub fn key(self, topics: &Topics) -> String {
        match self {
            Self::Creations => format!("creations {}", topics.key()),
            Self::Upgrades => "upgrades".into(),
            _ => topics.key(),
        }
    }
}

pub struct Reader<'a> {
    pub node: &'a Node<'a>,
    pub tip: &'a Tip<'a>,
    pub store: Store<'a>,
    pub stamp: Stamp,
    pub purpose: Purpose,
    /// Which logs are stored, and which are asked for. Upgrades come along where they can.
    pub topics: &'a Topics,
    pub asked_topics: Topics,
    pub max_reply_bytes: usize,
    pub first_unsettled: u64,
    pub is_repair: bool,
    /// The fingerprints of logs that need not be written twice.
    pub known: Option<&'a HashSet<u64>>,
}

impl<'a> Reader<'a> {
    pub fn new<'p: 'a, 'c: 'a>(pass: &Pass<'p, 'c>, purpose: Purpose, topics: &'a Topics) -> Self {
        let options = pass.chain.options;
        let share = REPLY_BYTES_IN_FLIGHT / options.requests / options.chains;
        Self {
            node: pass.node,
            tip: pass.tip,
            store: pass.chain.store,
            stamp: pass.stamp(),
            purpose,
            topics,
            asked_topics: topics.with_events(upgrade_topics()).unwrap_or_else(|| topics.clone()),
            max_reply_bytes: share.clamp(REPLY_BYTES[0], REPLY_BYTES[1]),
            first_unsettled: pass.start.first_unsettled,
            is_repair: options.mode == Mode::Repair,
            known: None,
        }
    }

    fn filter(&self, piece: &Piece) -> Filter<'_> {
        let addresses = if piece.is_open { Vec::new() } else { piece.addresses() };
        Filter { blocks: piece.blocks.clone(), addresses, topics: &self.asked_topics }
    }

    pub fn ask(&self, piece: &Piece) -> Result<Logs, Refusal> {
        self.node.logs(&self.filter(piece), self.max_reply_bytes)
    }

    /// A second reading can only add logs, so it needs no proof.
    pub fn check(&self, piece: &Piece, reply: &mut Logs) -> Result<(), Refusal> {
        if self.purpose != Purpose::Again {
            let filter = self.filter(piece);
            self.node.check_length(&filter, reply)?;
            self.tip.check(&filter, reply)?;
        }
        Ok(())
    }

    pub fn rows(&self, piece: &Piece, reply: Logs) -> Result<Rows> {
        let Logs { mut logs, last_header, .. } = reply;
        logs.retain(|log| log.removed != Some(true) && piece.wants(log.address, log.block_number));
        let (mut logs, mut rows) = (self.node.distinct(logs)?, Rows::default());
        if let Some(known) = self.known {
            logs.retain(|(_, fingerprint)| !known.contains(fingerprint));
        }
        let mut needed = self.needed_headers(piece, &logs)?;
        needed.remove(&last_header.number);
        let mut headers = self.tip.headers(&Vec::from_iter(needed))?;
        headers.insert(last_header.number, last_header);

        let mut hashes: BTreeMap<_, _> = headers.values().map(|h| (h.number, h.hash)).collect();
        for (log, _) in &mut logs {
            let header = headers.get(&log.block_number);
            let is_headless = header.is_none() && self.needs_header(log);
            if *hashes.entry(log.block_number).or_insert(log.block_hash) != log.block_hash
                || is_headless
            {
                let cause = format!(
                    "a log of block {} has another block hash than the header: \
                    the block changed while it was read, or the node's hashes never agree",
                    log.block_number
                );
                return Err(Refusal::new(Remedy::StartOver, cause).into());
            }
            log.block_timestamp = header.map_or(log.block_timestamp, |header| header.timestamp);
            rows.upgrades.extend(upgrades::in_log(self.stamp.chain, log));
        }
        logs.retain(|(log, _)| {
            self.purpose != Purpose::Upgrades && self.topics.passes(&log.topics)
        });
        if self.stamp.has_senders {
            self.node.add_senders(&mut logs)?;
        }
        rows.push_logs(self.stamp, &logs);
        hashes.into_iter().for_each(|(number, hash)| rows.push_block(self.stamp, number, hash));
        Ok(rows)
    }

    /// A settled log that has its time needs no header: its own block hash is the canonical one.
    fn needs_header(&self, log: &Log) -> bool {
        log.block_timestamp == 0 || log.block_number >= self.first_unsettled
    }

    fn needed_headers(&self, piece: &Piece, logs: &[(Log, u64)]) -> Result<BTreeSet<u64>> {
        let numbers = |keep: &dyn Fn(&Log) -> bool| -> BTreeSet<u64> {
            logs.iter().filter(|(log, _)| keep(log)).map(|(log, _)| log.block_number).collect()
        };
        let mut needed = numbers(&|log| self.needs_header(log));
        // Even empty ones, so that our hash replaces any that another writer saw before a reorg.
        if self.purpose != Purpose::Again && !self.is_repair {
            needed.extend(piece.blocks.start.max(self.first_unsettled)..piece.blocks.end);
        }
        if self.is_repair {
            let with_logs = numbers(&|_| true);
            let stored = self.store.block_numbers(&piece.blocks)?;
            needed.extend(stored.into_iter().filter(|number| !with_logs.contains(number)));
        }
        Ok(needed)
    }
}
