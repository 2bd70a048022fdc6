//! The SQL that the program prints or runs, from the templates in `sql/`.

mod render;
mod table;

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256};
use anyhow::{Result, ensure};
use minijinja::{Value, context};
use serde::Serialize;

pub use table::Table;

use crate::abi::Abi;
use crate::abi::standards::STANDARDS;
use crate::clickhouse::Client;
use crate::registry::Notify;
use crate::typed::quote::literal;
use crate::typed::{self, Request};
use render::render;

/// Where the statements will run.
#[derive(Clone, Copy, Default)]
pub struct Target<'a> {
    pub cluster: Option<&'a str>,
    /// The database replicates its tables itself. With a client this is looked up.
    pub is_replicated: bool,
    /// With one, the tables are looked at, and the SQL is made for them.
    pub client: Option<&'a Client>,
}

/// Which rows views read, and which columns they add.
#[derive(Clone, Default, Serialize)]
pub struct Sources {
    pub logs: Option<Table>,
    pub transactions: Option<Table>,
    pub traces: Option<Table>,
    /// The tables' own names for our columns.
    pub columns: BTreeMap<String, String>,
    /// Addresses are raw bytes or lower-case hex, so that an index on them can be used.
    pub lower_case: bool,
    pub chain: Option<u64>,
    pub canonical_blocks: Option<Table>,
    pub checkpoints: Option<Table>,
    pub include_failed: bool,
    pub factories_from_block: u64,
    pub extra_columns: Vec<String>,
}

#[derive(Clone, Default, Serialize)]
pub struct Views {
    #[serde(flatten)]
    pub sources: Sources,
    /// Shows addresses and hashes as `0x` and lower-case hex.
    pub hex_text: bool,
    pub all_contracts: bool,
    pub public_signatures: bool,
}

pub struct TypedViews {
    pub sources: Sources,
    pub alias: String,
    pub abi: Abi,
    pub addresses: Vec<Address>,
    pub contract_types: Vec<String>,
    pub decimal_columns: bool,
    /// Leaves out what would need our functions.
    pub standalone: bool,
}

pub fn functions(cluster: Option<&str>) -> Result<String> {
    let target = Target { cluster, ..Target::default() };
    let released = target.render("released.sql", context! { standards => STANDARDS }, &mut drop)?;
    Ok(crate::udf::sql_functions(&target.on_cluster()) + "\n" + &released)
}

pub fn registry(target: Target) -> Result<String> {
    target.render("registry.sql", context! {}, &mut drop)
}

pub fn views(views: &Views, target: Target, notify: Notify) -> Result<String> {
    target.render("views.sql", context! { options => views }, notify)
}

/// The statements, and a description of the views as JSON.
pub fn typed_views(views: TypedViews, target: Target, notify: Notify) -> Result<(String, String)> {
    let TypedViews { sources, alias, abi, addresses, contract_types, decimal_columns, standalone } =
        views;
    let plans =
        Value::from_function(move |kind: String, suffix: String, other_columns: Vec<String>| {
            let request = Request {
                kind,
                prefix: format!("{alias}__"),
                suffix,
                other_columns,
                decimal_columns,
            };
            Value::from_serialize(typed::plans(&abi, &request))
        });
    let addresses: Vec<_> = addresses.iter().map(|address| format!("{address:x}")).collect();
    let values = context! { options => sources, plans, addresses, contract_types, standalone };
    let script = target.render("typed.sql", values.clone(), notify)?;
    ensure!(
        script.contains(" VIEW "),
        "the ABI has nothing that these tables hold: logs need events, and calls functions"
    );
    let schema: serde_json::Value =
        serde_json::from_str(&target.render("typed_schema.json", values, &mut drop)?)?;
    Ok((script, format!("{schema:#}\n")))
}

/// A query of the current logs of these contracts that have this first topic: `chain_id`,
/// `block_number`, `log_index`, and as `0x` hex `address`, `topics` and `data`.
pub fn logs_with_topic(
    client: &Client,
    sources: &Sources,
    addresses: &[Address],
    topic: B256,
) -> Result<String> {
    let addresses: Vec<_> = addresses.iter().map(|address| format!("{address:x}")).collect();
    let values = context! { options => sources, addresses, topic => format!("{topic:x}") };
    Target { client: Some(client), ..Target::default() }.render(
        "logs_with_topic.sql",
        values,
        &mut drop,
    )
}

impl Target<'_> {
    fn on_cluster(&self) -> String {
        self.cluster.map(|name| format!(" ON CLUSTER {}", literal(name))).unwrap_or_default()
    }

    pub fn render(&self, template: &str, values: Value, notify: Notify) -> Result<String> {
        let target = context! { cluster => self.on_cluster(), is_replicated => self.is_replicated };
        render(template, context! { target, ..values }, self.client, notify)
    }
}
