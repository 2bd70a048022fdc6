//! The queries that pick the same rows from the view and from a stored table, and compare them.

use anyhow::Result;
use minijinja::Value;
use serde::Deserialize;

use super::BLOCKS_IN_RANGE;
use super::pending::Span;
use crate::clickhouse::Client;
use crate::sql::{Filter, Macros, Pipeline};
use crate::typed::quote::identifier;

/// Blocks or contracts that differ are named one by one up to this count.
const MOST_LISTED: usize = 1000;

const RAW_BLOCK: &str = "toUInt64(ifNull(_evm_block_number, 0))";
const STORED_BLOCK: &str = "toUInt64(ifNull(block_number, 0))";

/// The column with a hash of all that a row was decoded from.
pub(super) const DIGEST: &str = "_evm_digest";

pub(super) struct Rows {
    pub pipeline: Pipeline,
    /// A query of all the view's rows, with the columns that a stored row has besides.
    pub view: String,
    pub has_chains: bool,
    /// The version of a row of the checkpoints.
    pub checkpoint_version: String,
    internal_columns: Vec<(&'static str, String)>,
    pub macros: Macros,
}

/// Rows of the view, and the same ones of a stored table.
#[derive(Clone)]
pub(super) struct Selection {
    /// Of one chain, and in order.
    pub spans: Vec<Span>,
    /// A query of addresses as bytes, in a column `contract`. `None` stands for all.
    pub contracts: Option<String>,
}

/// What is compared of two rows.
#[derive(Clone, Copy)]
pub(super) enum Depth<'a> {
    /// The digests of their inputs, which needs no decoding.
    Inputs,
    /// The values of these columns.
    Values(&'a [String]),
}

pub(super) struct Differences {
    /// It holds all rows that differ, and may hold others.
    pub rows: Selection,
    /// How many of those the table has, if the comparison tells that.
    pub stored_rows: Option<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub(super) struct Totals {
    pub rows: u64,
    pub digests: u64,
}

#[derive(Deserialize)]
pub(super) struct Counted {
    #[serde(flatten)]
    pub span: Span,
    pub rows: u64,
}

impl Selection {
    pub fn of(spans: &[Span]) -> Self {
        Self { spans: spans.into(), contracts: None }
    }

    /// From its first block to its last.
    pub fn extent(&self) -> Span {
        Span { last: self.spans[self.spans.len() - 1].last, ..self.spans[0] }
    }
}

impl Rows {
    pub fn new(pipeline: Pipeline, macros: &Macros) -> Result<Self> {
        let mut internal_columns = pipeline.internal_columns()?;
        internal_columns.push((DIGEST, pipeline.inputs_digest()));
        let mut rows = Self {
            has_chains: pipeline.raw.description.has("chain_id"),
            checkpoint_version: macros.sql("_optional", &["insert_version".into(), 0.into()])?,
            view: String::new(),
            macros: macros.clone(),
            pipeline,
            internal_columns,
        };
        rows.view = rows.decoded_where(Filter::default())?;
        Ok(rows)
    }

    pub fn is_internal(&self, column: &str) -> bool {
        self.internal_columns.iter().any(|(name, _)| *name == column)
    }

    /// A query of the selected rows of the view, as they are stored.
    pub fn decoded(&self, rows: &Selection) -> Result<String> {
        let (blocks, wanted) = self.raw_conditions(rows)?;
        self.decoded_where(Filter { blocks: Some(&blocks), wanted: wanted.as_deref() })
    }

    /// True for the selected rows of a stored table.
    pub fn stored_condition(&self, rows: &Selection) -> Result<String> {
        let blocks = self.is_in_spans("block_number", &rows.spans);
        let mut condition = format!("_evm_chain = {} AND {blocks}", rows.extent().chain);
        if let Some(contracts) = &rows.contracts {
            condition += &format!(" AND {} IN ({contracts})", self.bytes("contract_address")?);
        }
        Ok(condition)
    }

    pub fn stored_totals(&self, client: &Client, table: &str, rows: &Selection) -> Result<Totals> {
        let (table, condition) = (identifier(table), self.stored_condition(rows)?);
        let query = format!(
            "SELECT count() AS rows, sum({DIGEST}) AS digests FROM {table} WHERE {condition}"
        );
        Ok(client.rows(&query)?.pop().unwrap_or_default())
    }

    pub fn view_totals(&self, client: &Client, rows: &Selection) -> Result<Totals> {
        let (inputs, settings) = (self.inputs(rows)?, self.settings());
        let query = format!(
            "SELECT count() AS rows, sum(_evm_inputs_digest) AS digests FROM ({inputs}) SETTINGS {settings}"
        );
        Ok(client.rows(&query)?.pop().unwrap_or_default())
    }

    pub fn has_stored(&self, client: &Client, table: &str, rows: &Selection) -> Result<bool> {
        let (table, condition) = (identifier(table), self.stored_condition(rows)?);
        Ok(client.value(&format!("SELECT true AS value FROM {table} WHERE {condition} LIMIT 1"))?)
    }

    /// Where a table differs from the view among some rows. It goes by whole blocks, unless those
    /// rows are only some contracts'.
    pub fn differences(
        &self,
        client: &Client,
        table: &str,
        among: &Selection,
        depth: Depth,
    ) -> Result<Option<Differences>> {
        #[derive(Deserialize)]
        struct Found {
            first: u64,
            last: u64,
            blocks: Vec<u64>,
            contracts: Vec<String>,
            stored_rows: u64,
        }
        let query = format!(
            "SELECT min(block) AS first, max(block) AS last, sum(stored) AS stored_rows,
                groupUniqArray({most})(block) AS blocks, groupUniqArray({most})(hex(contract)) AS contracts
            FROM ({}) SETTINGS {}",
            self.comparison(table, among, depth)?,
            self.settings(),
            most = MOST_LISTED + 1,
        );
        let found = client.rows::<Found>(&query)?.pop().filter(|found| !found.blocks.is_empty());
        let Some(Found { first, last, blocks, contracts, stored_rows }) = found else {
            return Ok(None);
        };
        let (chain, is_listed) = (among.extent().chain, blocks.len() <= MOST_LISTED);
        let spans = if is_listed {
            super::pending::joined(blocks.iter().map(|&at| Span { chain, first: at, last: at }), 0)
        } else {
            let extent = Span { chain, first, last };
            among.spans.iter().filter_map(|span| span.shared_with(extent)).collect()
        };
        let listed = Vec::from_iter(contracts.iter().map(|hex| format!("'{hex}'"))).join(", ");
        let contracts = (among.contracts.is_some() && contracts.len() <= MOST_LISTED)
            .then(|| format!("SELECT unhex(arrayJoin([{listed}])) AS contract"));
        let stored_rows = (is_listed && among.contracts.is_none()).then_some(stored_rows);
        Ok(Some(Differences { rows: Selection { spans, contracts }, stored_rows }))
    }

    /// Each block in which the values of a table differ from the view's, in order.
    pub fn wrong_blocks(
        &self,
        client: &Client,
        table: &str,
        among: &Selection,
        columns: &[String],
    ) -> Result<Vec<u64>> {
        let (comparison, settings) =
            (self.comparison(table, among, Depth::Values(columns))?, self.settings());
        Ok(client.value(&format!(
            "SELECT arraySort(groupArray(block)) AS value FROM ({comparison}) SETTINGS {settings}"
        ))?)
    }

    /// A query of each `block` and `contract` that differs, with its count of `stored` rows.
    fn comparison(&self, table: &str, among: &Selection, depth: Depth) -> Result<String> {
        let contract = |address| match among.contracts {
            Some(_) => self.bytes(address),
            None => Ok("''".into()),
        };
        let stored = |hash: &str| -> Result<String> {
            let contract = contract("contract_address")?;
            Ok(format!("{STORED_BLOCK} AS block, {contract} AS contract, toUInt64({hash}) AS hash"))
        };
        let (view_side, stored_side) = match depth {
            Depth::Inputs => {
                let (contract, inputs) = (contract("_evm_address")?, self.inputs(among)?);
                let view = format!(
                    "{RAW_BLOCK} AS block, {contract} AS contract, toUInt64(_evm_inputs_digest) AS hash FROM ({inputs})"
                );
                (view, stored(DIGEST)?)
            }
            Depth::Values(columns) => {
                let row = stored(&format!("cityHash64(toString(tuple({})))", columns.join(", ")))?;
                (format!("{row} FROM ({})", self.decoded(among)?), row)
            }
        };
        Ok(format!(
            "SELECT block, contract, countIf(is_stored) AS stored FROM (
                SELECT false AS is_stored, {view_side}
                UNION ALL
                SELECT true, {stored_side} FROM {} WHERE {}
            )
            GROUP BY block, contract
            HAVING stored != countIf(NOT is_stored) OR sumIf(hash, is_stored) != sumIf(hash, NOT is_stored)",
            identifier(table),
            self.stored_condition(among)?
        ))
    }

    /// The raw rows as they are stored, counted in each short range of blocks, in order.
    pub fn count_raw(&self, client: &Client, rows: Option<&Selection>) -> Result<Vec<Counted>> {
        let conditions = rows.map(|rows| self.raw_conditions(rows)).transpose()?;
        let (blocks, wanted) = conditions.unzip();
        self.count_raw_where(client, blocks.into_iter().chain(wanted.flatten()))
    }

    /// The same for all rows of the contracts that a query lists.
    pub fn count_raw_of(&self, client: &Client, contracts: &str) -> Result<Vec<Counted>> {
        self.count_raw_where(client, [self.is_among(contracts)?])
    }

    pub fn blocks_of(&self, client: &Client, contracts: &str) -> Result<Vec<Span>> {
        Ok(self.count_raw_of(client, contracts)?.into_iter().map(|range| range.span).collect())
    }

    pub fn chains(&self, client: &Client) -> Result<Vec<u64>> {
        if !self.has_chains {
            return Ok(vec![self.pipeline.raw.description.chain.unwrap_or(0)]);
        }
        let (chain, rows) =
            (self.pipeline.raw.chain_number()?, self.pipeline.raw.rows_as_stored(&[], &[])?);
        Ok(client.values(&format!("SELECT DISTINCT {chain} AS value FROM ({rows})"))?)
    }

    fn count_raw_where(
        &self,
        client: &Client,
        conditions: impl IntoIterator<Item = String>,
    ) -> Result<Vec<Counted>> {
        let conditions = Vec::from_iter(conditions);
        let conditions = Vec::from_iter(conditions.iter().map(String::as_str));
        Ok(client.rows(&format!(
            "SELECT {} AS chain, min({RAW_BLOCK}) AS first, max({RAW_BLOCK}) AS last, count() AS rows
            FROM ({}) GROUP BY chain, intDiv({RAW_BLOCK}, {BLOCKS_IN_RANGE}) ORDER BY chain, first
            SETTINGS {}",
            self.pipeline.raw.chain_number()?,
            self.pipeline.raw.rows_as_stored(&[], &conditions)?,
            self.settings()
        ))?)
    }

    fn inputs(&self, rows: &Selection) -> Result<String> {
        let (blocks, wanted) = self.raw_conditions(rows)?;
        self.pipeline.inputs(Filter { blocks: Some(&blocks), wanted: wanted.as_deref() })
    }

    fn decoded_where(&self, filter: Filter) -> Result<String> {
        let more = Vec::from_iter(self.internal_columns.iter().map(|(name, sql)| (*name, &**sql)));
        self.pipeline.decoded(filter, &more)
    }

    /// Those on the blocks, and on the contracts.
    fn raw_conditions(&self, rows: &Selection) -> Result<(String, Option<String>)> {
        let (mut blocks, chain) =
            (self.is_in_spans("_evm_block_number", &rows.spans), rows.extent().chain);
        if let Some(ty) = self.pipeline.raw.description.types.get("chain_id") {
            // An index serves only the bare column.
            let is_number = ty.contains("Int") && chain != 0;
            let own = if is_number {
                "_evm_chain_id".into()
            } else {
                self.pipeline.raw.chain_number()?
            };
            blocks = format!("{own} = {chain} AND {blocks}");
        }
        Ok((blocks, rows.contracts.as_deref().map(|query| self.is_among(query)).transpose()?))
    }

    /// A row with no block counts as one of block 0. The column stays bare, for its indexes.
    fn is_in_spans(&self, block: &str, spans: &[Span]) -> String {
        let (single, longer): (Vec<&Span>, _) =
            spans.iter().partition(|span| span.first == span.last);
        let between = |span: &&Span| format!("{block} BETWEEN {} AND {}", span.first, span.last);
        let mut tests = Vec::from_iter(longer.iter().map(between));
        if !single.is_empty() {
            let blocks = Vec::from_iter(single.iter().map(|span| span.first.to_string()));
            tests.push(format!("{block} IN ({})", blocks.join(", ")));
        }
        let types = &self.pipeline.raw.description.types;
        if spans[0].first == 0 && types["block_number"].contains("Nullable") {
            tests.push(format!("{block} IS NULL"));
        }
        format!("({})", tests.join(" OR "))
    }

    fn is_among(&self, contracts: &str) -> Result<String> {
        self.pipeline.raw.sql("_is_among", &[contracts.into()])
    }

    fn bytes(&self, address: &str) -> Result<String> {
        self.macros.sql("_bytes", &[address.into(), Value::from(20)])
    }

    fn settings(&self) -> &str {
        &self.pipeline.raw.description.settings
    }
}
