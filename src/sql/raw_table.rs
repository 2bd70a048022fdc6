//! A table of raw logs, transactions or traces, as the macro `_describe` finds it.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use minijinja::{Value, context};
use serde::{Deserialize, Serialize};

use super::{Macros, Sources, Table, Target};
use crate::typed::quote::literal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RawKind {
    Logs,
    Transactions,
    Traces,
}

impl RawKind {
    pub const ALL: [Self; 3] = [Self::Logs, Self::Transactions, Self::Traces];

    /// The name of its decoded view.
    pub fn view(self) -> &'static str {
        match self {
            Self::Logs => "decoded_logs",
            Self::Transactions => "decoded_calls",
            Self::Traces => "decoded_traces",
        }
    }
}

impl fmt::Display for RawKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A table's name, in the forms that SQL needs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Named {
    /// It can follow `FROM`.
    pub sql: String,
    /// The two parts of the name as SQL strings, to compare with a system table's columns.
    pub database: String,
    pub name: String,
}

impl Named {
    /// In a view, `currentDatabase()` would be the reader's.
    fn new(table: &Table, target: &Target) -> Self {
        let database = literal(table.database.as_deref().unwrap_or(&target.database));
        Self { sql: table.to_string(), database, name: literal(&table.name) }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Canonical {
    #[serde(flatten)]
    pub blocks: Named,
    /// It can follow `FROM`. It is `None` for a user's table beside a scan, whose rows count
    /// unless their block has another hash.
    pub checkpoints: Option<String>,
}

impl Canonical {
    /// Those that the flags name, once ClickHouse has found their columns.
    fn of(target: &Target, sources: &Sources) -> Result<Option<Self>> {
        let client = target.connection()?;
        let (Some(blocks), Some(checkpoints)) = (&sources.canonical_blocks, &sources.checkpoints)
        else {
            return Ok(None);
        };
        for table in [blocks, checkpoints] {
            client.values::<u8>(&format!("SELECT chain_id, block_number FROM {table} LIMIT 0"))?;
        }
        Ok(Some(Self {
            blocks: Named::new(blocks, target),
            checkpoints: Some(checkpoints.to_string()),
        }))
    }
}

#[derive(Clone, Deserialize)]
pub struct Engine {
    pub name: String,
    /// It is a `MergeTree` itself, with parts and a sorting `key`.
    pub is_local: bool,
    pub key: Vec<String>,
    /// It, or a table under it, replaces or collapses rows.
    pub merges: bool,
}

#[derive(Clone, Deserialize)]
pub struct Description {
    pub kind: RawKind,
    #[serde(flatten)]
    pub table: Named,
    /// The table's name and type for each of our columns that it has.
    pub names: BTreeMap<String, String>,
    pub types: BTreeMap<String, String>,
    /// Its columns that may name a chain in words.
    pub networks: Vec<String>,
    /// The one chain whose rows are read.
    pub chain: Option<u64>,
    pub engine: Engine,
    pub canonical: Option<Canonical>,
    /// For a scan's tables, the view of what it has seen of proxies.
    pub upgrades: Option<String>,
    /// The views show `block_timestamp` in the table's own type.
    pub keeps_time: bool,
    /// The server is newer than 24.8.
    pub is_recent: bool,
    /// What must follow `SETTINGS` in a query of our own that joins or groups its rows.
    pub settings: String,
}

impl Description {
    /// The table that says up to which block rows count, if there is one.
    pub fn checkpoints(&self) -> Option<&str> {
        self.canonical.as_ref()?.checkpoints.as_deref()
    }

    /// Whether the table has this column of ours.
    pub fn has(&self, column: &str) -> bool {
        self.names.contains_key(column)
    }
}

/// Conditions on a raw row. They may name our columns, such as `_evm_block_number`.
#[derive(Clone, Copy, Default)]
pub struct Filter<'a> {
    /// Narrows what is read, and so must pass or stop the rows of a block together.
    pub blocks: Option<&'a str>,
    /// Picks among the rows that count.
    pub wanted: Option<&'a str>,
}

#[derive(Clone)]
pub struct RawTable {
    pub description: Description,
    /// The same, as the macros take it.
    pub(super) value: Value,
    pub(super) macros: Macros,
}

impl RawTable {
    /// Each table that the flags name. This asks ClickHouse what the tables are.
    pub fn all(target: &Target, sources: &Sources) -> Result<Vec<Self>> {
        let canonical = Canonical::of(target, sources)?;
        let named = RawKind::ALL.into_iter().filter_map(|kind| Some((kind, sources.table(kind)?)));
        let describe = |(kind, table): (RawKind, &Table)| {
            // On a cluster, a view may be read through a `Distributed` table.
            let is_remote = !target.cluster.is_empty();
            let arguments = [
                Value::from_serialize(kind),
                context! { is_remote, ..Value::from_serialize(Named::new(table, target)) },
                Value::from_serialize(&sources.columns),
                Value::from_serialize(sources.chain),
                sources.lower_case.into(),
                Value::from_serialize(&canonical),
            ];
            let value = target.macros.call("_describe", &arguments)?;
            let description = Description::deserialize(value.clone())?;
            Ok(Self { description, value, macros: target.macros.clone() })
        };
        named.map(describe).collect()
    }

    pub fn kind(&self) -> RawKind {
        self.description.kind
    }

    /// The SQL of a macro whose first argument is a table, such as `_is_among`.
    pub fn sql(&self, name: &str, arguments: &[Value]) -> Result<String> {
        self.macros.sql(name, &[std::slice::from_ref(&self.value), arguments].concat())
    }

    /// What a macro returns whose only argument is a table.
    pub fn call(&self, name: &str) -> Result<Value> {
        self.macros.call(name, std::slice::from_ref(&self.value))
    }

    /// The SQL of a row's chain, as a `UInt64`. It is 0 if the row tells none.
    pub fn chain_number(&self) -> Result<String> {
        Ok(format!("toUInt64({})", self.sql("_chain_number", &[])?))
    }

    /// A query of the rows as they are stored, with every version and fork. It has our columns,
    /// and `more`, each a name and its SQL.
    pub fn rows_as_stored(&self, more: &[(&str, &str)], conditions: &[&str]) -> Result<String> {
        self.sql("_source", &[self.columns(more)?, Value::from_serialize(conditions)])
    }

    /// A query of the rows that count, each once, with our columns.
    pub fn current_rows(&self, Filter { blocks, wanted }: Filter) -> Result<String> {
        let stages = self.sql("_current", &[self.columns(&[])?, blocks.into(), wanted.into()])?;
        Ok(format!("WITH\n{stages}\nSELECT * FROM _current"))
    }

    /// Our columns and `more`, as the macros take them.
    pub(super) fn columns(&self, more: &[(&str, &str)]) -> Result<Value> {
        let ours = self.macros.call("_payload", std::slice::from_ref(&self.value))?;
        let mut columns = Vec::new();
        for name in ours.try_iter()? {
            columns.push((name.clone(), ours.get_item(&name)?));
        }
        columns.extend(more.iter().map(|&(name, sql)| (name.into(), sql.into())));
        Ok(Value::from_iter(columns))
    }
}
