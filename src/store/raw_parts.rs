//! The parts of the tables that the view reads. A part never changes, so every insert, merge,
//! mutation and partition command shows as parts that come and go.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::BLOCKS_IN_RANGE;
use super::checksums::Range;
use super::rows::Rows;
use crate::clickhouse::Client;
use crate::clickhouse::memory::hash_of;
use crate::sql::Named;
use crate::typed::quote::{identifier, literal};

const PARTS_IN_QUERY: usize = 1000;

#[derive(Clone)]
pub(super) struct Watched {
    pub table: Named,
    pub reach: Reach,
    /// Expressions on its rows.
    chain: String,
    block: String,
    row_hash: String,
    /// A row's version and block hash, where the order of inserts may decide between forks.
    fork: [String; 2],
    settings: String,
}

/// Which rows of the view a change to one block of a watched table can touch.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    Block,
    /// The table tells no chain, or its engine's key does not.
    BlockOfAnyChain,
    /// The engine's key lacks the block, so a new row can hide one of any block.
    Anything,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Part {
    /// Which of the watched tables has it.
    pub source: usize,
    /// A hash of its files, and of all else that decides which rows a query reads from it.
    pub content: u64,
    partition: String,
    /// ClickHouse numbers a partition's inserts in the order that they come.
    first_insert: i64,
    last_insert: i64,
}

#[derive(Clone)]
pub(super) struct Listed {
    pub part: Part,
    pub rows: u64,
    name: String,
}

impl Part {
    /// Whether it has taken the other's place in the order of inserts, by a merge or a mutation.
    pub fn covers(&self, other: &Self) -> bool {
        (self.source, &self.partition) == (other.source, &other.partition)
            && self.first_insert <= other.first_insert
            && other.last_insert <= self.last_insert
    }
}

#[derive(Deserialize)]
struct Column {
    name: String,
    r#type: String,
}

impl Watched {
    /// The raw table comes first. There are none unless each source is a `MergeTree` itself.
    pub fn all(client: &Client, rows: &Rows) -> Result<Vec<Self>> {
        let raw = &rows.pipeline.raw.description;
        let senders = rows.pipeline.senders.as_ref().map(|senders| &senders.description);
        let mut tables = vec![(&raw.table, raw.names.clone())];
        tables.extend(senders.map(|senders| (&senders.table, senders.names.clone())));
        let own_names = ["chain_id", "block_number"].map(|name| (name.into(), name.into()));
        tables
            .extend(raw.canonical.as_ref().map(|canonical| (&canonical.blocks, own_names.into())));
        let watched =
            tables.into_iter().map(|(table, names)| Self::new(client, rows, table, names));
        Ok(watched.collect::<Result<Option<_>>>()?.unwrap_or_default())
    }

    fn new(
        client: &Client,
        rows: &Rows,
        table: &Named,
        names: BTreeMap<String, String>,
    ) -> Result<Option<Self>> {
        let Named { database, name, .. } = table;
        let [engine, key, clauses]: [String; 3] = client.value(&format!(
            "SELECT [engine, sorting_key, engine_full] AS value FROM system.tables
            WHERE database = {database} AND name = {name}"
        ))?;
        if !engine.ends_with("MergeTree") {
            return Ok(None);
        }
        let columns: Vec<Column> = client.rows(&format!(
            "SELECT name, type FROM system.columns
            WHERE database = {database} AND table = {name} AND default_kind != 'EPHEMERAL'
            ORDER BY position"
        ))?;
        // A column that is hashed needlessly costs only time.
        let is_read = |column: &&Column| {
            clauses.contains(&column.name)
                || names.values().any(|name| *name == column.name)
                || rows.view.contains(&column.name)
        };
        let hashes = Vec::from_iter(columns.iter().filter(is_read).map(Column::hash));

        let column = |ours: &str| names.get(ours).map(|theirs| identifier(theirs));
        let number = |column: String| format!("toUInt64(ifNull({column}, 0))");
        let chain_number = |column| format!("toUInt64OrZero(ifNull(toString({column}), ''))");
        let is_key = |ours: &str| {
            let mut key = key.trim_matches(['(', ')']).split(", ");
            key.any(|part| names.get(ours).is_some_and(|name| name == part.trim_matches('`')))
        };
        let hides_rows = engine.contains("Replacing") || engine.contains("Collapsing");
        let chain = column("chain_id").filter(|_| rows.has_chains).map(chain_number);
        let reach = if hides_rows && !is_key("block_number") {
            Reach::Anything
        } else if chain.is_none() || hides_rows && !is_key("chain_id") {
            Reach::BlockOfAnyChain
        } else {
            Reach::Block
        };
        let raw = &rows.pipeline.raw.description;
        let fork = ["insert_version", "block_hash"].map(|ours| {
            let column = column(ours).filter(|_| raw.checkpoints().is_none());
            column.map_or("0".into(), |column| format!("ifNull(cityHash64({column}), 0)"))
        });
        Ok(Some(Self {
            table: table.clone(),
            reach,
            chain: chain.unwrap_or_else(|| format!("toUInt64({})", raw.chain.unwrap_or(0))),
            block: number(column("block_number").unwrap_or_default()),
            row_hash: format!("cityHash64({})", hashes.join(", ")),
            fork,
            settings: raw.settings.clone(),
        }))
    }

    fn ranges_query(&self, parts: &[&Listed]) -> String {
        let Self { table, chain, block, row_hash, fork: [version, block_hash], settings, .. } =
            self;
        let names = Vec::from_iter(parts.iter().map(|part| literal(&part.name))).join(", ");
        format!(
            "SELECT _evm_part AS part, _evm_chain AS chain, min(_evm_block) AS first, max(_evm_block) AS last,
                sum(_evm_rows) AS rows, sum(_evm_checksum) AS checksum, toBool(max(_evm_has_tie)) AS has_tie
            FROM (
                SELECT toString(_part) AS _evm_part, {chain} AS _evm_chain, {block} AS _evm_block,
                    {version} + 0 AS _evm_version, count() AS _evm_rows, sum({row_hash}) AS _evm_checksum,
                    min({block_hash}) != max({block_hash}) AS _evm_has_tie
                FROM {} WHERE _part IN ({names})
                GROUP BY _evm_part, _evm_chain, _evm_block, _evm_version
            )
            GROUP BY part, chain, intDiv(_evm_block, {BLOCKS_IN_RANGE})
            SETTINGS {settings}",
            table.sql
        )
    }
}

impl Column {
    fn hash(&self) -> String {
        let is_nested = ["Array", "Tuple", "Map", "JSON", "Dynamic", "Variant"];
        let name = identifier(&self.name);
        match is_nested.iter().any(|kind| self.r#type.contains(kind)) {
            true => format!("ifNull(cityHash64(toString({name})), 0)"),
            false => format!("ifNull(cityHash64({name}), 0)"),
        }
    }
}

/// The active parts. `definition` is the hash of the tables' definitions.
pub(super) fn list(client: &Client, watched: &[Watched], definition: u64) -> Result<Vec<Listed>> {
    #[derive(Deserialize)]
    struct Row {
        name: String,
        files: String,
        partition_id: String,
        rows: u64,
        min_block_number: i64,
        max_block_number: i64,
    }
    let mut listed = Vec::new();
    for (source, Watched { table, .. }) in watched.iter().enumerate() {
        let all: Vec<Row> = client.rows(&format!(
            "SELECT name, hash_of_all_files AS files, partition_id, rows, min_block_number, max_block_number
            FROM system.parts WHERE active AND database = {} AND table = {} ORDER BY name",
            table.database, table.name
        ))?;
        // A patch holds new values for the rows of the partition that its own is named after.
        let (patches, parts): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|row| row.partition_id.starts_with("patch-"));
        for row in parts.into_iter().filter(|row| row.rows > 0) {
            let own =
                patches.iter().filter(|patch| patch.partition_id.ends_with(&row.partition_id));
            let mut content = vec![format!("{definition} {source}"), row.files];
            content.extend(own.map(|patch| patch.name.clone()));
            let part = Part {
                source,
                content: hash_of(&content),
                partition: row.partition_id,
                first_insert: row.min_block_number,
                last_insert: row.max_block_number,
            };
            listed.push(Listed { part, rows: row.rows, name: row.name });
        }
    }
    Ok(listed)
}

/// The ranges of each part, by its content. One that was gone before it was read is left out.
pub(super) fn read(
    client: &Client,
    watched: &[Watched],
    definition: u64,
    parts: &[Listed],
) -> Result<HashMap<u64, Vec<Range>>> {
    #[derive(Deserialize)]
    struct Row {
        part: String,
        #[serde(flatten)]
        range: Range,
    }
    let mut found = HashMap::<_, Vec<Range>>::new();
    for (source, table) in watched.iter().enumerate() {
        let own = Vec::from_iter(parts.iter().filter(|listed| listed.part.source == source));
        for some in own.chunks(PARTS_IN_QUERY) {
            for Row { part, range } in client.rows(&table.ranges_query(some))? {
                found.entry((source, part)).or_default().push(range);
            }
        }
    }
    let key = |listed: &Listed| (listed.part.source, listed.name.clone());
    // A part shows no row if it is gone, or if a row policy or a DELETE hides all that it has.
    if parts.iter().any(|listed| !found.contains_key(&key(listed))) {
        let now = list(client, watched, definition)?;
        for listed in parts.iter().filter(|listed| now.iter().any(|one| key(one) == key(listed))) {
            found.entry(key(listed)).or_default();
        }
    }
    let ranges = |listed: &Listed| Some((listed.part.content, found.remove(&key(listed))?));
    Ok(parts.iter().filter_map(ranges).collect())
}
