//! The SQL that the program prints or runs, from the templates in `sql/`.
//!
//! A template asks ClickHouse what its tables are, and comes to a [`Script`] of named statements.
//! The pipeline's macros are the dbt package's own files, so both give the same rows.

mod declared;
mod macros;
mod pipeline;
mod raw_table;
mod script;
mod table;

use std::collections::BTreeMap;

use alloy_primitives::Address;
use anyhow::{Result, ensure};
use minijinja::{Value, context};
use serde::{Deserialize, Serialize};

pub use declared::Declared;
pub use macros::Macros;
pub use pipeline::Pipeline;
pub use raw_table::{Filter, Named, RawKind, RawTable};
pub use script::{Kind, Script, Statement};
pub use table::Table;

use crate::abi::Abi;
use crate::clickhouse::{Client, Code};
use crate::registry::Notify;
use crate::typed::quote::{identifier, literal};
use crate::typed::{self, Request};
use macros::laid_out;

/// Where the statements will run.
#[derive(Clone, Serialize)]
pub struct Target<'a> {
    #[serde(skip)]
    client: Option<&'a Client>,
    #[serde(skip)]
    pub macros: Macros,
    /// Empty, or ` ON CLUSTER 'name'`.
    cluster: String,
    /// The database replicates its tables itself.
    pub is_replicated: bool,
    /// The user may read `system.parts`.
    pub sees_parts: bool,
    /// The names that a view must not take: tables, and users' own views that look like typed ones.
    tables: Vec<String>,
}

impl<'a> Target<'a> {
    /// With no client, only the functions and the registry can be made.
    pub fn new(client: Option<&'a Client>, cluster: Option<&str>) -> Result<Self> {
        let cluster = cluster.map(|name| format!(" ON CLUSTER {}", literal(name)));
        let mut target = Self {
            client,
            macros: Macros::new(client)?,
            cluster: cluster.unwrap_or_default(),
            is_replicated: false,
            sees_parts: false,
            tables: Vec::new(),
        };
        if let Some(client) = client {
            target.is_replicated = client.value(
                "SELECT toBool(engine IN ('Replicated', 'Shared')) AS value
                FROM system.databases WHERE name = currentDatabase()",
            )?;
            target.tables = client.values(
                "SELECT name AS value FROM system.tables WHERE database = currentDatabase()
                AND (engine != 'View' OR position(name, '__') AND NOT position(as_select, '_evm_'))",
            )?;
            target.sees_parts =
                match client.value::<u8>("SELECT active AS value FROM system.parts LIMIT 0") {
                    Err(error) if error.code == Some(Code::AccessDenied) => false,
                    other => other.map(|_| true)?,
                };
        }
        Ok(target)
    }

    pub fn render(&self, template: &str, values: Value, notify: Notify) -> Result<Script> {
        self.macros.render(template, context! { target => self, ..values }, notify)
    }

    pub fn client(&self) -> Option<&'a Client> {
        self.client
    }

    /// A `Replicated` or `Shared` database runs each statement on all its replicas itself, and
    /// refuses `ON CLUSTER`.
    pub fn on_cluster(&self) -> &str {
        if self.is_replicated { "" } else { &self.cluster }
    }

    /// The statement that makes a view. `clauses` follow its name, and `tail` its query.
    pub fn view(&self, name: &str, clauses: &str, query: &str, tail: &str) -> Result<Statement> {
        // `CREATE OR REPLACE VIEW` would drop a table of that name, with its rows.
        ensure!(
            !self.tables.iter().any(|table| table == name),
            "{name} is a table or a view of your own, and a view of ours would replace it; \
            rename it, or use another --database"
        );
        let (quoted, cluster, query) = (identifier(name), self.on_cluster(), laid_out(query));
        let sql = format!("CREATE OR REPLACE VIEW {quoted}{cluster}{clauses} AS\n{query}{tail}");
        Ok(Statement { kind: Kind::View, name: name.into(), sql })
    }
}

/// Which rows views read, and which columns they add.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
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

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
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

/// Contracts whose typed views share the start of their names.
#[derive(Serialize)]
pub struct Alias {
    pub name: String,
    /// The type and the ABI's source of the factories' children that belong to it.
    pub children: Vec<[String; 2]>,
    #[serde(skip)]
    pub abi: Abi,
}

pub fn functions(target: &Target) -> Script {
    let create = |(name, lambda): (&str, String)| Statement {
        kind: Kind::Function,
        name: name.into(),
        sql: format!("CREATE OR REPLACE FUNCTION {name}{} AS {lambda}", target.cluster),
    };
    Script(crate::udf::sql_functions().into_iter().map(create).collect())
}

pub fn registry(target: &Target) -> Result<Script> {
    crate::registry::tables::script(target)
}

pub fn views(views: &Views, target: &Target, notify: Notify) -> Result<Script> {
    ensure!(
        views.all_contracts || !views.public_signatures,
        "--public-signatures needs --all-contracts"
    );
    let mut script = registry(target)?;
    script.0.extend(target.render("views.sql", context! { options => views }, notify)?.0);
    Ok(script)
}

pub fn typed_views(views: TypedViews, target: &Target, notify: Notify) -> Result<Script> {
    let TypedViews { sources, alias, abi, addresses, contract_types, decimal_columns, standalone } =
        views;
    let plans =
        Value::from_function(move |kind: String, suffix: String, other_columns: Vec<String>| {
            let prefix = format!("{alias}__");
            let request = Request { kind, prefix, suffix, other_columns, decimal_columns };
            Value::from_serialize(typed::plans(&abi, &request))
        });
    let addresses: Vec<_> = addresses.iter().map(|address| format!("{address:x}")).collect();
    let reads_registry = !standalone && sources.logs.is_some();
    let mut script = if reads_registry { registry(target)? } else { Script::default() };
    let values = context! { options => sources, plans, addresses, contract_types, standalone };
    script.0.extend(target.render("typed.sql", values, notify)?.0);
    ensure!(
        script.of_kind(Kind::View).next().is_some(),
        "the ABI has nothing that these tables hold: logs need events, and calls functions"
    );
    Ok(script)
}

/// The typed views of `--typed`. `stored` names the stored table of logs, or is empty.
pub fn typed_aliases(
    aliases: Vec<Alias>,
    views: &Views,
    stored: &str,
    target: &Target,
) -> Result<Script> {
    let described = Value::from_serialize(&aliases);
    let plans = Value::from_function(move |at: usize, other_columns: Vec<String>| {
        let Alias { name, abi, .. } = &aliases[at];
        let (kind, prefix, suffix) = ("event".into(), format!("{name}__"), String::new());
        let request = Request { kind, prefix, suffix, other_columns, decimal_columns: false };
        Value::from_serialize(typed::plans_over_maps(abi, &request))
    });
    let values = context! { options => views, aliases => described, plans, stored };
    target.render("typed_aliases.sql", values, &mut drop)
}
