//! A table of raw logs, transactions or traces, as the macro `_describe` finds it.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use minijinja::Value;
use serde::{Deserialize, Serialize};

use super::Macros;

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
    /// Expressions for the two parts of the name, to compare with a system table's columns.
    pub database: String,
    pub name: String,
}

#[derive(Clone, Deserialize)]
pub struct Canonical {
    #[serde(flatten)]
    pub blocks: Named,
    /// It can follow `FROM`.
    pub checkpoints: String,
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
    /// The one chain whose rows are read.
    pub chain: Option<u64>,
    pub engine: Engine,
    pub canonical: Option<Canonical>,
    /// The views show `block_timestamp` in the table's own type.
    pub keeps_time: bool,
    /// The server is newer than 24.8.
    pub is_recent: bool,
    /// What must follow `SETTINGS` in a query of our own that joins or groups its rows.
    pub settings: String,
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
    pub(super) fn new(macros: &Macros, value: Value) -> Result<Self> {
        let description = Description::deserialize(value.clone())?;
        Ok(Self { description, value, macros: macros.clone() })
    }

    /// The SQL of a macro whose first argument is a table, such as `_is_among`.
    pub fn sql(&self, name: &str, arguments: &[Value]) -> Result<String> {
        self.macros.sql(name, &[std::slice::from_ref(&self.value), arguments].concat())
    }

    /// A query of the rows as they are stored, with every version and fork. It has our columns,
    /// and `more`, each a name and its SQL.
    pub fn rows_as_stored(&self, more: &[(&str, &str)], conditions: &[&str]) -> Result<String> {
        let ours = self.macros.call("_payload", std::slice::from_ref(&self.value))?;
        let mut columns = Vec::new();
        for name in ours.try_iter()? {
            columns.push((name.clone(), ours.get_item(&name)?));
        }
        columns.extend(more.iter().map(|&(name, sql)| (name.into(), sql.into())));
        self.sql("_source", &[Value::from_iter(columns), Value::from_serialize(conditions)])
    }

    /// A query of the rows that count, each once, with our columns.
    pub fn current_rows(&self, Filter { blocks, wanted }: Filter) -> Result<String> {
        self.sql("_current", &[blocks.into(), wanted.into()])
    }
}
