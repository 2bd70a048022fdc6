//! The tables `scan_coverage` and `scan_sets`.

use std::collections::BTreeMap;

use alloy_primitives::{Address, hex};
use anyhow::Result;
use foldhash::HashMap;
use serde::Deserialize;

use super::Store;
use crate::clickhouse::memory::{recall, remember};
use crate::scan::datasets::Kind;
use crate::scan::fill::coverage::{Coverage, Gap, Record};
use crate::scan::fill::rows::Cell;
use crate::typed::quote::literal;

/// The dataset of a row, or nothing for what we read for our own ends. The column `topics` holds
/// the key: the JSON of a filter on logs, nothing for all logs, and otherwise a word.
const DATASET_OF_COVERAGE: &str = "multiIf(topics = '' OR startsWith(topics, '['), 'logs', \
    topics IN ('transactions', 'traces'), topics, '')";

/// Where a row's range ends, once later reorgs have taken their part. It is exclusive.
const END_OF_COVERAGE: &str = "arrayMin(arrayPushBack(arrayMap(r -> r.3, arrayFilter(
    r -> r.1 = chain_id AND r.2 > checkpoint_version,
    (SELECT groupUniqArray((chain_id, insert_version, reorg_from)) FROM checkpoints))), to_block + 1))";

/// With a chain's id, the key in `_evm_memory` of its `GapCounts`.
pub const GAPS_OF_CHAIN: &str = "gaps of chain ";

/// For `decode_status`. A dataset that has no gap is left out.
pub type GapCounts = BTreeMap<Kind, usize>;

impl Store<'_> {
    pub fn gap_counts(&self) -> Result<GapCounts> {
        recall(self.client, &format!("{GAPS_OF_CHAIN}{}", self.chain))
    }

    pub fn write_gap_counts(&self, counts: &GapCounts) -> Result<()> {
        remember(self.client, &format!("{GAPS_OF_CHAIN}{}", self.chain), counts)
    }

    /// Each set's id and members.
    pub fn sets(&self) -> Result<HashMap<Address, Vec<Address>>> {
        #[derive(Deserialize)]
        struct Row {
            set: String,
            members: String,
        }
        let rows: Vec<Row> = self.client.rows(&format!(
            "SELECT hex(id) AS set, arrayStringConcat(groupUniqArray(hex(address))) AS members
            FROM scan_sets WHERE chain_id = {} GROUP BY id",
            self.chain
        ))?;
        rows.into_iter().map(|row| Ok((row.set.parse()?, addresses(&row.members)?))).collect()
    }

    /// What was read under `key`, or of logs with any filter if that is `None`.
    pub fn coverage(
        &self,
        key: Option<&str>,
        sets: HashMap<Address, Vec<Address>>,
    ) -> Result<Coverage> {
        #[derive(Deserialize)]
        struct Row {
            addresses: String,
            starts: Vec<u64>,
            end: u64,
        }
        // All of a contract's logs include any that a filter passes.
        let is_filter =
            |key: &str| ["[", "creations", "upgrades"].iter().any(|s| key.starts_with(s));
        let filter = match key {
            Some(key) if is_filter(key) => format!("topics IN ('', {})", literal(key)),
            Some(key) => format!("topics = {}", literal(key)),
            None => format!("{DATASET_OF_COVERAGE} = 'logs'"),
        };
        let rows: Vec<Row> = self.client.rows(&format!(
            "SELECT arrayStringConcat(groupArray(hex(address))) AS addresses, groupArray(from_block) AS starts,
                {END_OF_COVERAGE} AS end
            FROM scan_coverage FINAL WHERE chain_id = {} AND {filter}
            GROUP BY chain_id, checkpoint_version, to_block",
            self.chain
        ))?;
        let mut coverage = Coverage::with_sets(sets);
        for row in rows {
            let pairs = addresses(&row.addresses)?.into_iter().zip(row.starts);
            for (address, start) in pairs.filter(|(_, start)| *start < row.end) {
                coverage.add(address, start..row.end);
            }
        }
        Ok(coverage)
    }

    /// The lowest block that was ever read for a contract.
    pub fn first_covered(&self) -> Result<Option<u64>> {
        let rows = format!(
            "FROM scan_coverage WHERE chain_id = {} AND {DATASET_OF_COVERAGE} != ''",
            self.chain
        );
        Ok(self.numbers(&format!("[min(from_block)] AS numbers {rows} GROUP BY chain_id"))?.pop())
    }

    pub fn write_coverage(
        &self,
        record: &Record,
        key: &str,
        checkpoint_version: u64,
    ) -> Result<()> {
        let (chain, mut body) = (self.chain.to_le_bytes(), Vec::new());
        for (id, members) in &record.new_sets {
            members.iter().for_each(|member| body.extend([&chain, &id[..], &member[..]].concat()));
        }
        self.insert("scan_sets", "chain_id, id, address", "FORMAT RowBinary", &body)?;
        body.clear();
        for Gap { address, blocks } in &record.rows {
            body.extend([&chain, &address[..]].concat());
            key.write(&mut body);
            let numbers = [blocks.start, blocks.end - 1, checkpoint_version];
            body.extend(numbers.into_iter().flat_map(u64::to_le_bytes));
        }
        let columns = "chain_id, address, topics, from_block, to_block, checkpoint_version";
        self.insert("scan_coverage", columns, "FORMAT RowBinary", &body)
    }
}

fn addresses(digits: &str) -> Result<Vec<Address>> {
    Ok(hex::decode(digits)?.chunks_exact(Address::len_bytes()).map(Address::from_slice).collect())
}
