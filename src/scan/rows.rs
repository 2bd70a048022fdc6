//! Rows for `logs` and `canonical_blocks`, as ClickHouse reads them.

use std::collections::{BTreeSet, HashSet};

use alloy_primitives::{Address, B256};

use super::node::Log;
use crate::resolve::Sighting;

pub const LOG_COLUMNS: &str = "chain_id, block_number, block_hash, block_timestamp, \
    transaction_index, transaction_hash, log_index, fingerprint, address, \
    topic0, topic1, topic2, topic3, data, insert_version";
pub const SENDER_COLUMNS: [&str; 2] = ["tx_from", "tx_to"];
pub const BLOCK_COLUMNS: &str = "chain_id, block_number, block_hash, insert_version";

const MAX_ROW_BYTES_BESIDES_DATA: usize = 272;

#[derive(Default)]
pub struct Rows {
    /// Blocks of the Native format, which is by column and costs ClickHouse the least.
    pub logs: Vec<u8>,
    /// In the RowBinary format.
    pub blocks: Vec<u8>,
    pub log_count: u64,
    pub blocks_with_logs: BTreeSet<u64>,
    pub emitters: HashSet<Address, foldhash::fast::RandomState>,
    pub upgrades: Vec<Sighting>,
}

/// What every row of one pass over a chain carries.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub chain: u64,
    pub version: u64,
    pub has_senders: bool,
}

impl Rows {
    /// Each log comes with its fingerprint.
    pub fn push_logs(&mut self, stamp: Stamp, logs: &[(Log, u64)]) {
        type Cell<'a> = &'a dyn Fn(&mut Vec<u8>, &Log, u64);
        let number = |out: &mut Vec<u8>, number: u64| out.extend(number.to_le_bytes());
        let topic = |out: &mut Vec<u8>, log: &Log, n: usize| {
            push_string(out, log.topics.get(n).map_or(&[], B256::as_slice));
        };
        let time = |log: &Log| u32::try_from(log.block_timestamp).unwrap_or(u32::MAX);
        let columns: [(&str, Cell); 15] = [
            ("UInt64", &|out, _, _| number(out, stamp.chain)),
            ("UInt64", &|out, log, _| number(out, log.block_number)),
            ("FixedString(32)", &|out, log, _| out.extend(log.block_hash.0)),
            ("DateTime('UTC')", &|out, log, _| out.extend(time(log).to_le_bytes())),
            ("UInt64", &|out, log, _| number(out, log.transaction_index)),
            ("FixedString(32)", &|out, log, _| out.extend(log.transaction_hash.0)),
            ("UInt64", &|out, log, _| number(out, log.log_index)),
            ("UInt64", &|out, _, fingerprint| number(out, fingerprint)),
            ("FixedString(20)", &|out, log, _| out.extend(log.address.0.0)),
            ("String", &|out, log, _| topic(out, log, 0)),
            ("String", &|out, log, _| topic(out, log, 1)),
            ("String", &|out, log, _| topic(out, log, 2)),
            ("String", &|out, log, _| topic(out, log, 3)),
            ("String", &|out, log, _| push_string(out, &log.data)),
            ("UInt64", &|out, _, _| number(out, stamp.version)),
        ];
        // ClickHouse takes a block of no rows for the end of the data.
        if logs.is_empty() {
            return;
        }
        let out = &mut self.logs;
        out.reserve(logs.iter().map(|(log, _)| MAX_ROW_BYTES_BESIDES_DATA + log.data.len()).sum());
        let senders = if stamp.has_senders { &SENDER_COLUMNS[..] } else { &[] };
        push_length(out, columns.len() + senders.len());
        push_length(out, logs.len());
        for (name, (ty, cell)) in LOG_COLUMNS.split(", ").zip(columns) {
            push_string(out, name.as_bytes());
            push_string(out, ty.as_bytes());
            logs.iter().for_each(|(log, fingerprint)| cell(out, log, *fingerprint));
        }
        for (at, name) in senders.iter().enumerate() {
            push_string(out, name.as_bytes());
            push_string(out, b"Nullable(FixedString(20))");
            let cells = || logs.iter().map(|(log, _)| log.parties[at]);
            out.extend(cells().map(|cell| u8::from(cell.is_none())));
            cells().for_each(|cell| out.extend(cell.unwrap_or_default().0.0));
        }
        self.log_count += logs.len() as u64;
        for in_block in logs.chunk_by(|a, b| a.0.block_number == b.0.block_number) {
            self.blocks_with_logs.insert(in_block[0].0.block_number);
        }
        self.emitters.extend(logs.iter().map(|(log, _)| log.address));
    }

    pub fn push_block(&mut self, stamp: Stamp, number: u64, hash: B256) {
        self.blocks.extend(stamp.chain.to_le_bytes());
        self.blocks.extend(number.to_le_bytes());
        self.blocks.extend(hash.0);
        self.blocks.extend(stamp.version.to_le_bytes());
    }

    pub fn append(&mut self, other: Self) {
        self.logs.extend(&other.logs);
        self.blocks.extend(&other.blocks);
        self.log_count += other.log_count;
        self.blocks_with_logs.extend(other.blocks_with_logs);
        self.emitters.extend(other.emitters);
        self.upgrades.extend(other.upgrades);
    }

    pub fn clear(&mut self) {
        let mut logs = std::mem::take(&mut self.logs);
        logs.clear();
        *self = Self { logs, ..Self::default() };
    }
}

fn push_length(out: &mut Vec<u8>, mut length: usize) {
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
}

pub fn push_string(out: &mut Vec<u8>, bytes: &[u8]) {
    push_length(out, bytes.len());
    out.extend(bytes);
}
