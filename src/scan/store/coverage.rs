//! The tables `scan_coverage` and `scan_sets`.

use alloy_primitives::{Address, hex};
use anyhow::Result;
use foldhash::HashMap;
use serde::Deserialize;

use super::Store;
use crate::scan::coverage::{Coverage, Gap, Record};
use crate::scan::rows::push_string;

/// A user's filter is JSON. What we read for our own ends is filed under a word.
const IS_USERS_FILTER: &str = "(topics = '' OR startsWith(topics, '['))";

impl Store<'_> {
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

    /// What was read with no topic filter or under `key`; with any user's filter if that is `None`.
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
        let (chain, key) = (self.chain, key.map(hex::encode));
        let filter =
            key.map_or(IS_USERS_FILTER.into(), |key| format!("topics IN ('', unhex('{key}'))"));
        let rows: Vec<Row> = self.client.rows(&format!(
            "WITH (SELECT groupUniqArray((insert_version, reorg_from)) FROM checkpoints WHERE chain_id = {chain}) AS reorgs
            SELECT arrayStringConcat(groupArray(hex(address))) AS addresses, groupArray(from_block) AS starts,
                arrayMin(arrayPushBack(
                    arrayMap(r -> r.2, arrayFilter(r -> r.1 > checkpoint_version, reorgs)), to_block + 1)) AS end
            FROM scan_coverage FINAL WHERE chain_id = {chain} AND {filter}
            GROUP BY checkpoint_version, to_block"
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
        let rows =
            format!("FROM scan_coverage WHERE chain_id = {} AND {IS_USERS_FILTER}", self.chain);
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
            push_string(&mut body, key.as_bytes());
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
