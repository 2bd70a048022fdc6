//! The logs of some contracts, and the upgrades among them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex};

use alloy_primitives::B256;
use anyhow::Result;

use super::{Context, Dataset, Kind, senders};
use crate::registry::upgrade_topics;
use crate::scan::Topics;
use crate::scan::after::upgrades;
use crate::scan::fill::Piece;
use crate::scan::fill::coverage::Gap;
use crate::scan::fill::rows::{Place, Rows};
use crate::scan::node::{self, Cause, Filter, Header, Log, Refusal, Remedy, Sizing};
use crate::scan::tables::types::{ADDRESS, BY_TIME, BYTES, HASH, MAYBE_ADDRESS, NUMBER, TIME};
use crate::sql::Declared;

/// For all requests of all chains together.
const REPLY_BYTES_IN_FLIGHT: usize = 72 << 20;
const MIN_REPLY_BYTES: usize = 4 << 20;
const MAX_REPLY_BYTES: usize = 16 << 20;

pub const TABLE: Declared = Declared {
    name: "logs",
    columns: &[
        ("chain_id", NUMBER),
        ("block_number", NUMBER),
        ("block_hash", HASH),
        ("block_timestamp", TIME),
        ("transaction_index", NUMBER),
        ("transaction_hash", HASH),
        ("log_index", NUMBER),
        ("fingerprint", NUMBER),
        ("address", ADDRESS),
        ("topic0", BYTES),
        ("topic1", BYTES),
        ("topic2", BYTES),
        ("topic3", BYTES),
        ("data", BYTES),
        ("insert_version", NUMBER),
        ("tx_from", MAYBE_ADDRESS),
        ("tx_to", MAYBE_ADDRESS),
    ],
    indexes: &[BY_TIME],
    key: &[
        "chain_id",
        "block_number",
        "transaction_index",
        "log_index",
        "block_hash",
        "fingerprint",
    ],
    version: Some("insert_version"),
};

pub enum Keep {
    All,
    /// No log, but only the upgrades that the logs tell of.
    Upgrades,
    /// For a second reading: the logs whose fingerprints are not among these.
    New(HashSet<u64>),
}

pub struct Logs<'a> {
    context: Context<'a>,
    gaps: Arc<[Gap]>,
    /// Which logs are stored, and which are asked for. Upgrades come along where they can.
    topics: &'a Topics,
    asked_topics: Topics,
    keep: &'a Keep,
}

impl<'a> Logs<'a> {
    pub fn new(context: Context<'a>, gaps: Arc<[Gap]>, topics: &'a Topics, keep: &'a Keep) -> Self {
        let asked_topics = topics.with_events(upgrade_topics()).unwrap_or_else(|| topics.clone());
        Self { context, gaps, topics, asked_topics, keep }
    }

    fn is_second_reading(&self) -> bool {
        matches!(self.keep, Keep::New(_))
    }

    fn filter(&self, piece: &Piece) -> Filter<'_> {
        let addresses = if piece.is_open { Vec::new() } else { piece.addresses() };
        Filter { blocks: piece.blocks.clone(), addresses, topics: &self.asked_topics }
    }

    /// A final log that has its time needs no header: its own block hash is the canonical one.
    fn needs_header(&self, log: &Log) -> bool {
        log.block_timestamp == 0 || log.block_number >= self.context.first_replaceable
    }

    fn headers(
        &self,
        piece: &Piece,
        logs: &[(Log, u64)],
        last: Header,
    ) -> Result<BTreeMap<u64, Header>> {
        let logs = || logs.iter().map(|(log, _)| log);
        let needy = logs().filter(|log| self.needs_header(log));
        let mut needed = BTreeSet::from_iter(needy.map(|log| log.block_number));
        if self.context.is_repair() {
            let with_logs = BTreeSet::from_iter(logs().map(|log| log.block_number));
            let stored = self.context.store.block_numbers(&piece.blocks)?;
            needed.extend(stored.into_iter().filter(|number| !with_logs.contains(number)));
        } else if !self.is_second_reading() {
            // Even empty ones, so that our hash replaces any that another writer saw before a reorg.
            needed.extend(piece.blocks.start.max(self.context.first_replaceable)..piece.blocks.end);
        }
        needed.remove(&last.number);
        let mut headers = self.context.tip.headers(&Vec::from_iter(needed))?;
        headers.insert(last.number, last);
        Ok(headers)
    }
}

impl Dataset for Logs<'_> {
    type Reply = node::Logs;

    fn wanted(&self) -> Arc<[Gap]> {
        self.gaps.clone()
    }

    fn sizing(&self) -> &Mutex<Sizing> {
        &self.context.node.sizings.logs
    }

    fn fetch(&self, piece: &Piece) -> Result<(Self::Reply, usize)> {
        let Context { node, options, .. } = self.context;
        let share = REPLY_BYTES_IN_FLIGHT / options.requests / options.chains;
        let reply =
            node.logs(&self.filter(piece), share.clamp(MIN_REPLY_BYTES, MAX_REPLY_BYTES))?;
        let bytes = reply.bytes;
        Ok((reply, bytes))
    }

    fn is_doubtful(&self, reply: &Self::Reply) -> bool {
        self.context.node.may_be_cut(reply)
    }

    /// A second reading can only add logs, so it needs no proof.
    fn check(&self, piece: &Piece, reply: &mut Self::Reply) -> Result<()> {
        if !self.is_second_reading() {
            let filter = self.filter(piece);
            self.context.node.check_length(&filter, reply)?;
            self.context.tip.check(&filter, reply)?;
        }
        Ok(())
    }

    fn rows(&self, piece: &Piece, reply: Self::Reply) -> Result<Rows> {
        let (node::Logs { mut logs, last_header, .. }, context) = (reply, self.context);
        logs.retain(|log| log.removed != Some(true) && piece.wants(log.address, log.block_number));
        let (mut logs, mut rows) = (context.node.distinct(logs)?, Rows::default());
        if let Keep::New(known) = self.keep {
            logs.retain(|(_, fingerprint)| !known.contains(fingerprint));
            if logs.is_empty() {
                return Ok(rows);
            }
        }
        let headers = self.headers(piece, &logs, last_header)?;
        rows.hashes.extend(headers.values().map(|header| (header.number, header.hash)));
        for (log, _) in &mut logs {
            let header = headers.get(&log.block_number);
            let hash = *rows.hashes.entry(log.block_number).or_insert(log.block_hash);
            if hash != log.block_hash || header.is_none() && self.needs_header(log) {
                return Err(other_hash(log.block_number).into());
            }
            log.block_timestamp = header.map_or(log.block_timestamp, |header| header.timestamp);
            rows.upgrades.extend(upgrades::in_log(context.stamp.chain, log));
        }
        upgrades::keep_true_ones(context.node, &mut rows.upgrades)?;
        logs.retain(|(log, _)| {
            !matches!(self.keep, Keep::Upgrades) && self.topics.passes(&log.topics)
        });
        if context.has_senders {
            senders::add(context, &piece.blocks, &mut logs)?;
        }
        push(&mut rows, context, &logs);
        Ok(rows)
    }
}

pub fn other_hash(block: u64) -> Refusal {
    let cause = Cause::new(
        "a log of block {} has another block hash than the header: \
        the block changed while it was read, or the node's hashes never agree",
        &[&block],
    );
    Refusal::new(Remedy::StartOver, cause)
}

/// Each log comes with its fingerprint.
pub(super) fn push(rows: &mut Rows, context: Context, logs: &[(Log, u64)]) {
    let place = |(log, fingerprint): &(Log, u64)| Place {
        block_number: log.block_number,
        block_hash: log.block_hash,
        block_timestamp: log.block_timestamp,
        transaction_index: log.transaction_index,
        transaction_hash: log.transaction_hash,
        fingerprint: *fingerprint,
    };
    rows.push(Kind::Logs, context.stamp, logs, place, |columns| {
        columns.add("log_index", |(log, _)| log.log_index);
        columns.add("address", |(log, _)| log.address);
        for (at, name) in ["topic0", "topic1", "topic2", "topic3"].into_iter().enumerate() {
            columns.add(name, |(log, _)| log.topics.get(at).map_or(&[][..], B256::as_slice));
        }
        columns.add("data", |(log, _)| &log.data[..]);
        if context.has_senders {
            columns.add_nullable("tx_from", |(log, _)| log.tx_from);
            columns.add_nullable("tx_to", |(log, _)| log.tx_to);
        }
    });
    rows.emitters.extend(logs.iter().map(|(log, _)| log.address));
}
