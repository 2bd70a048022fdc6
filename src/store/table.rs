//! The stored table itself. If its columns are not the view's, another is filled to take its
//! place, with all that a user has added to it.

use anyhow::{Result, bail};
use serde::Deserialize;

use super::replace::next_name;
use super::rows::{DIGEST, Rows};
use super::{BLOCKS_IN_PARTITION, Stored};
use crate::clickhouse::Client;
use crate::sql::{RawKind, Target};
use crate::typed::quote::{identifier, literal};

/// Tables of earlier releases get these too, unless a user has set them.
const SETTINGS: [(&str, u64); 5] = [
    // Older servers load the parts that were replaced again at a restart, so those must go at once.
    ("old_parts_lifetime", 0),
    ("cleanup_delay_period", 1),
    ("max_cleanup_delay_period", 1),
    ("cleanup_delay_period_random_add", 0),
    // To delete a row is to write its part again.
    ("max_bytes_to_merge_at_max_space_in_pool", 1 << 30),
];

const INTERNAL_TYPES: [(&str, &str); 5] = [
    ("_evm_chain", "UInt64"),
    ("_evm_signature", "LowCardinality(String)"),
    ("_evm_topics", "UInt8"),
    ("_evm_fork", "LowCardinality(String)"),
    (DIGEST, "UInt32"),
];

const REPEATED_TEXTS: [&str; 9] = [
    "contract_address",
    "event_name",
    "function_name",
    "error",
    "signature",
    "abi_origin",
    "contract_name",
    "contract_type",
    "call_type",
];
const RANDOM_TEXTS: [&str; 5] =
    ["transaction_hash", "block_hash", "tx_from", "tx_to", "from_address"];

#[derive(Clone, PartialEq, Deserialize)]
struct Column {
    name: String,
    r#type: String,
}

pub(super) struct Layout {
    columns: Vec<Column>,
    /// The table under the name has other columns.
    pub is_rebuilt: bool,
    /// Of the table that is filled, with the right columns.
    pub exists: bool,
    creation: String,
}

/// A table as the server has it.
#[derive(Deserialize)]
pub(super) struct Definition {
    pub engine: String,
    engine_full: String,
    /// Its `CREATE TABLE`, with a line for each column, index and projection.
    pub statement: String,
}

impl Definition {
    pub fn read(client: &Client, table: &str) -> Result<Option<Self>> {
        let query = format!(
            "SELECT engine, engine_full, formatQuery(create_table_query) AS statement FROM system.tables
            WHERE database = currentDatabase() AND name = {}",
            literal(table)
        );
        Ok(client.rows(&query)?.pop())
    }

    /// All that follows the engine. It ends in a list of settings.
    pub fn clauses(&self) -> &str {
        self.engine_full.find(" PARTITION BY ").map_or("", |at| &self.engine_full[at..])
    }

    /// Each column, index, projection and constraint, on one line.
    pub fn items(&self) -> Vec<String> {
        let lines = self.statement.lines().skip_while(|line| *line != "(").skip(1);
        let mut items: Vec<String> = Vec::new();
        for line in lines.take_while(|line| *line != ")") {
            let starts = ["`", "INDEX ", "PROJECTION ", "CONSTRAINT "];
            let text = line.strip_prefix("    ").unwrap_or(line);
            match items.last_mut().filter(|_| !starts.iter().any(|start| text.starts_with(start))) {
                Some(item) => *item += &format!(" {}", text.trim()),
                None => items.push(text.into()),
            }
        }
        items.iter().map(|item| item.trim_end().trim_end_matches(',').into()).collect()
    }

    fn users_items(&self, own_columns: &[String]) -> Vec<String> {
        let is_ours = |item: &String| {
            item.starts_with("INDEX _evm_")
                || own_columns.iter().any(|name| item.starts_with(&format!("`{name}` ")))
        };
        self.items().into_iter().filter(|item| !is_ours(item)).collect()
    }

    /// Its TTL and its settings.
    fn tail(&self) -> Option<&str> {
        let start = [" TTL ", " SETTINGS "].iter().find_map(|word| self.engine_full.find(word))?;
        Some(&self.engine_full[start..])
    }
}

impl Layout {
    pub fn read(client: &Client, target: &Target, rows: &Rows, name: &str) -> Result<Self> {
        let described: Vec<Column> = client.rows(&format!("DESCRIBE ({})", rows.view))?;
        let columns = Vec::from_iter(described.into_iter().map(Column::into_stored));
        let is_right = |found: &[Column]| {
            let ours = found.iter().filter(|one| columns.iter().any(|ours| ours.name == one.name));
            ours.eq(&columns) && own_names(found, &columns).len() == columns.len()
        };
        let (found, next) = (columns_of(client, name)?, next_name(name));
        let is_rebuilt = !found.is_empty() && !is_right(&found);
        let mut layout = Self {
            exists: is_right(&if is_rebuilt { columns_of(client, &next)? } else { found.clone() }),
            is_rebuilt,
            creation: String::new(),
            columns: columns.clone(),
        };
        if !layout.exists {
            let old =
                Definition::read(client, name)?.filter(|old| old.engine.ends_with("MergeTree"));
            let added = old.iter().flat_map(|old| old.users_items(&own_names(&found, &columns)));
            let items = [layout.items(target, rows)?, added.collect()].concat().join(",\n");
            let head = match is_rebuilt {
                true => format!("CREATE OR REPLACE TABLE {next}"),
                false => format!("CREATE TABLE {}", identifier(name)),
            };
            let clauses = layout.clauses(target, rows, old.as_ref().and_then(Definition::tail));
            layout.creation = format!("{head} (\n{items}\n)\n{clauses}");
        }
        Ok(layout)
    }

    pub fn names(&self) -> Vec<String> {
        self.columns.iter().map(|column| identifier(&column.name)).collect()
    }

    /// All that readers and typed views see. A row with another digest may still have these right.
    pub fn value_columns(&self) -> Vec<String> {
        self.names().into_iter().filter(|name| *name != identifier(DIGEST)).collect()
    }

    fn items(&self, target: &Target, rows: &Rows) -> Result<Vec<String>> {
        let is_logs = rows.pipeline.kind() == RawKind::Logs;
        let values =
            format!("mapValues({})", if is_logs { "decoded_params" } else { "decoded_input" });
        let mut items = Vec::from_iter(self.columns.iter().map(|column| column.declaration(rows)));
        let mut index = |name: &str, expression: &str, kind: &str| {
            items.push(format!("INDEX _evm_by_{name} {expression} TYPE {kind}"));
        };
        let (range, bloom) = ("minmax GRANULARITY 1", "bloom_filter(0.001) GRANULARITY 1");
        index("block", "block_number", range);
        index("time", "block_timestamp", range);
        if self.columns.iter().any(|column| column.name == "chain_id") {
            index("chain", "chain_id", "minmax GRANULARITY 16");
        }
        index("transaction", "transaction_hash", bloom);
        if !rows.pipeline.hex_text {
            // Typed views show these as 0x text.
            let hex = |name: &str, size: u8| target.macros.sql("_hex", &[name.into(), size.into()]);
            index("shown_transaction", &hex("transaction_hash", 32)?, bloom);
            index("shown_address", &hex("contract_address", 20)?, range);
        }
        // Where contracts name a parameter differently, as WETH does a transfer's wallets, a typed
        // view takes it by place.
        for place in (1..=3).filter(|_| is_logs) {
            index(&format!("value_{place}"), &format!("{values}[{place}]"), bloom);
        }
        index("value", &values, "bloom_filter(0.002) GRANULARITY 1");
        Ok(items)
    }

    fn clauses(&self, target: &Target, rows: &Rows, tail: Option<&str>) -> String {
        let raw = &rows.pipeline.raw.description;
        let engine = if target.is_replicated { "ReplicatedMergeTree" } else { "MergeTree" };
        let is_nullable = raw.types["block_number"].contains("Nullable");
        let block = if is_nullable { "ifNull(block_number, 0)" } else { "block_number" };
        let key = match raw.kind {
            RawKind::Logs => "contract_address, event_name, block_number, log_index",
            _ => "contract_address, function_name, block_number",
        };
        let mut settings = "SETTINGS index_granularity = 2048, allow_nullable_key = 1".to_owned();
        if raw.is_recent {
            // Without it, a projection makes a user's DELETE fail.
            settings += ", lightweight_mutation_projection_mode = 'rebuild'";
        }
        format!(
            "ENGINE = {engine} PARTITION BY (_evm_chain, intDiv({block}, {BLOCKS_IN_PARTITION}))
            ORDER BY ({key}) {}",
            tail.unwrap_or(&settings)
        )
    }
}

impl Column {
    fn into_stored(self) -> Self {
        let Self { name, r#type: ty } = self;
        let ty = if let Some((_, ty)) = INTERNAL_TYPES.iter().find(|(own, _)| *own == name) {
            ty.to_string()
        } else if REPEATED_TEXTS.contains(&&*name)
            && ty.contains("String")
            && !ty.contains("LowCardinality")
        {
            format!("LowCardinality({ty})")
        } else if name.starts_with("decoded_") {
            ty.replace("Map(String", "Map(LowCardinality(String)")
        } else if name == "warnings" {
            "Array(LowCardinality(String))".into()
        } else {
            ty
        };
        Self { name, r#type: ty }
    }

    fn declaration(&self, rows: &Rows) -> String {
        let Self { name, r#type: ty } = self;
        let is_ordered = ["block_number", "block_timestamp"].contains(&&**name);
        let more = if rows.is_internal(name) {
            // `SELECT *` leaves such a column out.
            format!(" MATERIALIZED defaultValueOfTypeName({})", literal(ty))
        } else if RANDOM_TEXTS.contains(&&**name) {
            " CODEC(ZSTD(1))".into()
        } else if is_ordered && (ty.contains("Int") || ty.contains("DateTime")) {
            " CODEC(Delta, ZSTD(1))".into()
        } else {
            String::new()
        };
        format!("{} {ty}{more}", identifier(name))
    }
}

impl Stored {
    pub(super) fn create_or_upgrade(&mut self) -> Result<()> {
        if !self.layout.exists {
            let client = self.client.with_setting("allow_suspicious_low_cardinality_types", 1);
            client.execute(&self.layout.creation)?;
            self.layout.exists = true;
        }
        let Some(table) = Definition::read(&self.client, &self.table)? else { return Ok(()) };
        let is_missing = |name: &str| !table.engine_full.contains(&format!(" {name} = "));
        let missing = SETTINGS.iter().filter(|(name, _)| is_missing(name));
        let missing = Vec::from_iter(missing.map(|(name, value)| format!("{name} = {value}")));
        if !missing.is_empty() {
            let table = identifier(&self.table);
            self.client
                .execute(&format!("ALTER TABLE {table} MODIFY SETTING {}", missing.join(", ")))?;
        }
        Ok(())
    }
}

/// Refuses to take columns from a table if something that a user has added to it reads one.
pub fn check_lost_columns(client: &Client, table: &str, lost: &[String]) -> Result<()> {
    if lost.is_empty() {
        return Ok(());
    }
    let Some(definition) = Definition::read(client, table)? else { return Ok(()) };
    let found = columns_of(client, table)?;
    let own = own_names(&found, &[]);
    let ttl = definition.tail().filter(|tail| tail.starts_with(" TTL ")).map(String::from);
    for item in definition.users_items(&own).into_iter().chain(ttl) {
        // Text in quotes is no column, and nor is the item's own name.
        let unquoted = item.split('\'').step_by(2);
        let words =
            unquoted.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let (what, rest) = words.split_at(if item.starts_with(['`', ' ']) { 1 } else { 2 });
        if let Some(column) =
            lost.iter().find(|name| own.contains(name) && rest.contains(&&***name))
        {
            bail!(
                "{} of {table} needs the column {column}, which these flags would drop; \
                keep the column, or drop that first",
                what.join(" ")
            );
        }
    }
    Ok(())
}

fn columns_of(client: &Client, table: &str) -> Result<Vec<Column>> {
    Ok(client.rows(&format!(
        "SELECT name, type FROM system.columns
        WHERE database = currentDatabase() AND table = {} AND (default_kind = '' OR startsWith(name, '_evm_'))
        ORDER BY position",
        literal(table)
    ))?)
}

/// Which of a table's columns with no default are ours: those up to the digest, and those that are
/// `wanted` now. `ADD COLUMN` puts a user's after them.
fn own_names(found: &[Column], wanted: &[Column]) -> Vec<String> {
    let count =
        found.iter().position(|column| column.name == DIGEST).map_or(found.len(), |at| at + 1);
    let later = wanted.iter().filter(|one| !found[..count].iter().any(|own| own.name == one.name));
    found[..count].iter().chain(later).map(|column| column.name.clone()).collect()
}
