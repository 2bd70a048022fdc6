//! The flags that shape views and stored tables. One that is left out is `None`, so that `sync`
//! and `scan` can take it from the database.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::ArgAction::Set;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::sql::Table;
use crate::sync::{Flags, Given};

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Tables")]
pub struct Sources {
    /// The table of raw logs, as TABLE or DATABASE.TABLE
    #[arg(long, value_name = "TABLE")]
    logs: Option<Table>,
    /// The table of raw transactions
    #[arg(long, value_name = "TABLE")]
    transactions: Option<Table>,
    /// The table of raw traces
    #[arg(long, value_name = "TABLE")]
    traces: Option<Table>,
    /// A table's own name for one of our columns, such as address=emitter or logs.block_timestamp=at
    #[arg(long = "column", value_name = "OURS=YOURS", value_delimiter = ',', value_parser = parse_pair)]
    #[serde(serialize_with = "as_map")]
    columns: Option<Vec<(String, String)>>,
    /// Every address is raw bytes or lower-case hex, so an index on it can be used
    #[arg(long, value_name = "BOOL", num_args = ..=1, require_equals = true, default_missing_value = "true", action = Set)]
    lower_case: Option<bool>,
    /// Keep this chain's rows; where a table has no chain_id column, this is its chain
    #[arg(long, value_name = "ID")]
    chain: Option<u64>,
    /// Show only rows of the blocks in this table of chain_id, block_number and block_hash
    #[arg(long, value_name = "TABLE", requires = "checkpoints")]
    canonical_blocks: Option<Table>,
    /// Show only rows up to the block in this table of chain_id and block_number
    #[arg(long, value_name = "TABLE", requires = "canonical_blocks")]
    checkpoints: Option<Table>,
    #[command(flatten)]
    #[serde(flatten)]
    rows: Rows,
}

/// Those of the sources that `scan` has too.
#[derive(clap::Args, Serialize)]
pub struct Rows {
    /// Keep the calls that failed, or whose caller did, and add the column success
    #[arg(long, value_name = "BOOL", num_args = ..=1, require_equals = true, default_missing_value = "true", action = Set)]
    include_failed: Option<bool>,
    /// Look for factories' children only from this block on
    #[arg(long, value_name = "NUMBER")]
    factories_from_block: Option<u64>,
    /// More columns, such as tx_from, contract_name, block_hash or signature
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    #[serde(serialize_with = "as_names")]
    extra_columns: Option<Vec<String>>,
}

#[derive(clap::Args, Serialize)]
#[group(skip)]
pub struct Views {
    #[command(flatten)]
    #[serde(flatten)]
    sources: Sources,
    /// Show addresses and hashes as 0x and lower-case hex; =false keeps the table's form
    /// [default: true]
    #[arg(long, value_name = "BOOL", num_args = ..=1, require_equals = true, default_missing_value = "true", action = Set)]
    hex_text: Option<bool>,
    #[command(flatten)]
    #[serde(flatten)]
    strangers: Strangers,
    /// With --all-contracts, guess from the table public_signatures as the last resort
    #[arg(long, value_name = "BOOL", num_args = ..=1, require_equals = true, default_missing_value = "true", action = Set)]
    public_signatures: Option<bool>,
}

#[derive(clap::Args, Serialize)]
pub struct Strangers {
    /// Decode what a contract's own ABI does not, by other contracts' ABIs and the built-in catalogue
    #[arg(long, value_name = "BOOL", num_args = ..=1, require_equals = true, default_missing_value = "true", action = Set)]
    all_contracts: Option<bool>,
}

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Stored tables")]
pub struct Storing {
    /// Keep the rows of decoded_logs in this table; '' stops that
    #[arg(long, value_name = "TABLE", value_parser = plain_name)]
    into: Option<String>,
    /// Make a typed view for each event and function of these contract types or names; '' stops that
    /// [default: all]
    #[arg(long, value_name = "ALIAS", num_args = ..=1, value_delimiter = ',')]
    typed: Option<Vec<String>>,
    /// Forget the flags and the folder that the database remembers
    #[arg(long)]
    #[serde(skip)]
    pub reset: bool,
}

#[derive(clap::Args, Serialize)]
pub struct StoringCalls {
    /// Keep the rows of decoded_calls in this table
    #[arg(long, value_name = "TABLE", value_parser = plain_name)]
    calls_into: Option<String>,
    /// Keep the rows of decoded_traces in this table
    #[arg(long, value_name = "TABLE", value_parser = plain_name)]
    traces_into: Option<String>,
}

/// The flags of some groups of arguments, by name.
pub fn given(groups: impl Serialize) -> Result<Given> {
    let groups: Vec<Given> = serde_json::from_value(serde_json::to_value(groups)?)?;
    Ok(groups.into_iter().flatten().collect())
}

/// For a command that remembers nothing.
pub fn alone(group: impl Serialize) -> Result<Flags> {
    Flags::defaults().with(&given([group])?)
}

/// A remembered flag as a user would type it.
pub fn as_typed(name: &str, value: &Value) -> String {
    let flag = format!("--{}", name.replace('_', "-").replace("columns", "column"));
    let flag = flag.replace("extra-column", "extra-columns").replace("folder", "dir");
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let words: Vec<_> = match (value, serde_json::from_value::<Table>(value.clone())) {
        (Value::Bool(true), _) => return flag,
        (Value::Array(items), _) if items.is_empty() && name == "typed" => return flag,
        (Value::Null | Value::Bool(false), _) => Vec::new(),
        (Value::Array(items), _) => items.iter().map(text).collect(),
        (_, Ok(table)) => vec![table.to_string().replace('`', "")],
        (Value::Object(pairs), _) => {
            pairs.iter().map(|(k, v)| format!("{k}={}", text(v))).collect()
        }
        _ => vec![text(value)],
    };
    match words.join(",") {
        nothing if nothing.is_empty() => format!("no {flag}"),
        words => format!("{flag} {words}"),
    }
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    let (ours, yours) =
        text.split_once('=').ok_or("expected OURS=YOURS, such as address=emitter")?;
    Ok((ours.trim().to_lowercase(), yours.trim().into()))
}

fn plain_name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !is_plain || text.starts_with("_evm_") {
        return Err("expected letters, digits and _; name the database with --database");
    }
    Ok(text.into())
}

fn as_map<S: Serializer>(pairs: &Option<Vec<(String, String)>>, to: S) -> Result<S::Ok, S::Error> {
    pairs.clone().map(BTreeMap::from_iter).serialize(to)
}

/// An empty name stands for none, so that a remembered list can be emptied.
fn as_names<S: Serializer>(names: &Option<Vec<String>>, to: S) -> Result<S::Ok, S::Error> {
    let tidy = |names: &Vec<String>| {
        let names = names.iter().map(|name| name.trim().to_lowercase());
        Vec::from_iter(names.filter(|name| !name.is_empty()))
    };
    names.as_ref().map(tidy).serialize(to)
}
