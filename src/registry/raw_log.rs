//! The logs in a user's table that say whose code a proxy ran.

use alloy_primitives::{Address, B256, hex};
use anyhow::Result;
use minijinja::Value;
use serde::Deserialize;

use super::read_upgrade;
use crate::abi::Abi;
use crate::clickhouse::Client;
use crate::decode::{Decoder, Params};
use crate::resolve::{Upgrade, addresses_at};
use crate::sql::{Filter, Pipeline, RawKind, Sources, Table, Target, Views};

/// ERC-2535's, and that of zkSync's diamonds.
const DIAMOND_CUTS: &str = "\
event DiamondCut((address facet, uint8, bytes4[])[] cuts, address, bytes)
event DiamondCut((address facet, uint8, bool, bytes4[])[] cuts, address, bytes)";

pub fn diamond_cut_topics() -> impl Iterator<Item = B256> {
    Abi::parse(DIAMOND_CUTS.as_bytes()).entries.into_iter().map(|event| event.hash())
}

pub struct RawLog {
    pub address: Address,
    position: (u64, u64),
    topics: Vec<B256>,
    data: Vec<u8>,
}

impl RawLog {
    /// The current logs of these contracts that have one of these first topics, in order. If the
    /// table tells no chain, it is taken to hold `chain`.
    pub fn read(
        client: &Client,
        table: &Table,
        chain: u64,
        contracts: &[Address],
        topics: &[B256],
    ) -> Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct Row {
            address: String,
            position: [u64; 2],
            topics: Vec<String>,
            data: String,
        }
        let target = Target::new(Some(client), None)?;
        let sources = Sources { logs: Some(table.clone()), ..Sources::default() };
        let raw = Pipeline::of(&target, &Views { sources, ..Views::default() }, RawKind::Logs)?.raw;
        let sql = |name: &str, arguments: &[Value]| target.macros.sql(name, arguments);
        let as_hex = |column: &str, size: usize| sql("_hex", &[column.into(), size.into()]);

        let listed = Value::from_iter(contracts.iter().map(|address| format!("{address:x}")));
        let is_listed = raw.sql("_is_among", &[sql("_address_list", &[listed])?.into()])?;
        let has_topic = |topic| sql("_starts_with", &["logs".into(), format!("{topic:x}").into()]);
        let has_topic = topics.iter().map(has_topic).collect::<Result<Vec<_>>>()?.join(" OR ");
        let wanted = format!("{is_listed} AND ({has_topic})");
        let all_topics = (0..4).map(|at| as_hex(&format!("_evm_topic{at}"), B256::len_bytes()));
        let rows: Vec<Row> = client.rows(&format!(
            "SELECT {} AS address, [{}] AS topics, hex(ifNull(_evm_data, '')) AS data,
                [toUInt64(ifNull(_evm_block_number, 0)), toUInt64(ifNull(_evm_log_index, 0))] AS position
            FROM ({})
            WHERE toUInt64(ifNull(_evm_chain_id, 0)) IN (0, {chain})
            ORDER BY position
            SETTINGS {}",
            as_hex("_evm_address", Address::len_bytes())?,
            all_topics.collect::<Result<Vec<_>>>()?.join(", "),
            raw.current_rows(Filter { blocks: None, wanted: Some(&wanted) })?,
            raw.description.settings,
        ))?;
        let read = |row: Row| {
            let topics = row.topics.iter().filter_map(|topic| topic.parse().ok()).collect();
            let data = bytes_of(hex::decode(row.data)?);
            Ok(Self { address: row.address.parse()?, position: row.position.into(), topics, data })
        };
        rows.into_iter().map(read).collect()
    }

    pub fn upgrade(&self, chain: u64) -> Option<Upgrade> {
        let (sign, target) = read_upgrade(&self.topics, &self.data)?;
        Some(Upgrade { proxy: self.address, chain, position: self.position, sign, target })
    }

    /// The facets that a `DiamondCut` names. Any other log has none.
    pub fn facets(&self) -> Vec<Address> {
        let (mut decoder, mut params) = (Decoder::default(), Params::default());
        let topics = self.topics.iter().map(B256::as_slice);
        let outcome = decoder.log(topics, &self.data, DIAMOND_CUTS.as_bytes(), &mut params);
        let cuts = outcome.ok().and_then(|_| params.pairs().next());
        cuts.map_or(Vec::new(), |(_, cuts)| addresses_at(cuts, "cuts.facet"))
    }
}

/// A table has a log's data raw, or as hex. Raw data of these events starts with a zero byte.
fn bytes_of(cell: Vec<u8>) -> Vec<u8> {
    hex::decode(cell.strip_prefix(br"\x").unwrap_or(&cell)).unwrap_or(cell)
}
