//! Rows for `logs` and `canonical_blocks`, as ClickHouse reads them.

use alloy_primitives::B256;

use super::node::Log;

pub const LOG_COLUMNS: &str = "chain_id, block_number, block_hash, block_timestamp, \
    transaction_index, transaction_hash, log_index, fingerprint, address, \
    topic0, topic1, topic2, topic3, data, insert_version";
pub const BLOCK_COLUMNS: &str = "chain_id, block_number, block_hash, insert_version";

const MAX_ROW_BYTES_BESIDES_DATA: usize = 272;

#[derive(Default)]
pub struct Rows {
    /// Blocks of the Native format, which is by column and costs ClickHouse the least.
    pub logs: Vec<u8>,
    /// In the RowBinary format.
    pub blocks: Vec<u8>,
    pub log_count: u64,
}

/// What every row of one pass over a chain carries.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub chain: u64,
    pub version: u64,
}

impl Rows {
    /// Each log comes with its fingerprint.
    pub fn push_logs(&mut self, stamp: Stamp, logs: &[(Log, u64)]) {
        type Cell<'a> = &'a dyn Fn(&mut Vec<u8>, &Log, u64);
        let number = |out: &mut Vec<u8>, number: u64| out.extend(number.to_le_bytes());
        let topic = |out: &mut Vec<u8>, log: &Log, n: usize| {
            push_string(out, log.topics.get(n).map_or(&[], |topic| &topic.0[..]));
        };
        let time = |log: &Log| u32::try_from(log.block_timestamp).unwrap_or(u32::MAX);
        let transaction = |log: &Log| log.transaction_hash.unwrap_or_default().0;
        let columns: [(&str, Cell); 15] = [
            ("UInt64", &|out, _, _| number(out, stamp.chain)),
            ("UInt64", &|out, log, _| number(out, log.block_number)),
            ("FixedString(32)", &|out, log, _| out.extend(log.block_hash.0)),
            ("DateTime('UTC')", &|out, log, _| out.extend(time(log).to_le_bytes())),
            ("UInt64", &|out, log, _| number(out, log.transaction_index)),
            ("FixedString(32)", &|out, log, _| out.extend(transaction(log).0)),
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
        push_length(out, columns.len());
        push_length(out, logs.len());
        for (name, (ty, cell)) in LOG_COLUMNS.split(", ").zip(columns) {
            push_string(out, name.as_bytes());
            push_string(out, ty.as_bytes());
            logs.iter().for_each(|(log, fingerprint)| cell(out, log, *fingerprint));
        }
        self.log_count += logs.len() as u64;
    }

    pub fn push_block(&mut self, stamp: Stamp, number: u64, hash: B256) {
        self.blocks.extend(stamp.chain.to_le_bytes());
        self.blocks.extend(number.to_le_bytes());
        self.blocks.extend(hash.0);
        self.blocks.extend(stamp.version.to_le_bytes());
    }

    pub fn append(&mut self, other: &Self) {
        self.logs.extend(&other.logs);
        self.blocks.extend(&other.blocks);
        self.log_count += other.log_count;
    }

    pub fn clear(&mut self) {
        self.logs.clear();
        self.blocks.clear();
        self.log_count = 0;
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

/// A hash of a whole log. It is stored, and a log that a later release reads again must get the
/// same one, which no library's fast hash promises.
pub fn fingerprint(log: &Log) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let mut hash = GOLDEN_RATIO;
    let mut mix = |word: u64| {
        let product = u128::from(hash ^ word) * u128::from(GOLDEN_RATIO);
        hash = product as u64 ^ (product >> 64) as u64;
    };
    let transaction = log.transaction_hash.unwrap_or_default().0;
    let parts = [&log.block_hash[..], &transaction[..], &log.address[..], &log.data];
    for part in parts.into_iter().chain(log.topics.iter().map(|topic| &topic.0[..])) {
        let (words, rest) = part.as_chunks();
        words.iter().for_each(|word| mix(u64::from_le_bytes(*word)));
        mix(rest.iter().fold(part.len() as u64, |word, &byte| word << 8 | u64::from(byte)));
    }
    [log.transaction_index, log.log_index, log.data.len() as u64].into_iter().for_each(mix);
    hash
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn the_fingerprint_never_changes() {
        let word = format!("0x{}", "12".repeat(32));
        let log = json!({
            "blockNumber": "0x1", "blockHash": word, "transactionHash": word, "logIndex": "0x2",
            "address": word[..42], "topics": [word], "data": "0x0102030405060708090a",
        });
        let log = serde_json::from_str(&log.to_string()).unwrap();
        assert_eq!(super::fingerprint(&log), 1_389_714_854_949_021_058);
    }
}
