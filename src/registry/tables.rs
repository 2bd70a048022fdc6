//! The registry's tables. Their columns are those of the files, and a row that is loaded again
//! replaces itself.

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::clickhouse::Client;
use crate::sql::{Declared, Kind, Script, Statement, Target};
use crate::typed::quote::identifier;

const TEXT: &str = "String";
const CHAIN: (&str, &str) = ("chain_id", "UInt64");

const fn table(
    name: &'static str,
    columns: &'static [(&str, &str)],
    key: &'static [&str],
) -> Declared<'static> {
    Declared { name, columns, indexes: &[], key, version: None }
}

const FACTORIES: Declared = table(
    "contracts_factory_registry",
    &[
        ("factory_address", TEXT),
        ("factory_events_model", TEXT),
        ("creation_event_name", TEXT),
        ("child_address_param", TEXT),
        ("child_contract_type", TEXT),
        ("child_abi_source_address", TEXT),
        ("protocol", TEXT),
        ("start_blocktime", TEXT),
        CHAIN,
    ],
    &[
        "factory_address",
        "creation_event_name",
        "child_address_param",
        "protocol",
        "child_contract_type",
        "child_abi_source_address",
        "chain_id",
    ],
);

const TABLES: [Declared; 8] = [
    table(
        "contracts_abi",
        &[
            ("contract_address", TEXT),
            ("implementation_address", TEXT),
            ("abi_json", TEXT),
            ("contract_name", TEXT),
            ("source", TEXT),
            ("updated_at", TEXT),
            CHAIN,
        ],
        &["contract_address", "implementation_address", "chain_id"],
    ),
    table(
        "event_signatures",
        &[
            ("contract_address", TEXT),
            ("implementation_address", TEXT),
            ("contract_name", TEXT),
            ("event_name", TEXT),
            ("signature", TEXT),
            ("anonymous", "UInt8"),
            ("params", TEXT),
            ("indexed_params", TEXT),
            ("non_indexed_params", TEXT),
            CHAIN,
        ],
        &[
            "contract_address",
            "implementation_address",
            "signature",
            "anonymous",
            "cityHash64(params)",
            "chain_id",
        ],
    ),
    table(
        "function_signatures",
        &[
            ("contract_address", TEXT),
            ("implementation_address", TEXT),
            ("contract_name", TEXT),
            ("function_name", TEXT),
            ("signature", TEXT),
            ("state_mutability", TEXT),
            ("input_params", TEXT),
            ("output_params", TEXT),
            CHAIN,
        ],
        &[
            "contract_address",
            "implementation_address",
            "signature",
            "function_name",
            "cityHash64(input_params, output_params)",
            "chain_id",
        ],
    ),
    table(
        "contracts_registry",
        &[
            ("address", TEXT),
            ("contract_type", TEXT),
            ("abi_source_address", TEXT),
            ("is_dynamic", "UInt8"),
            ("start_blocktime", TEXT),
            ("discovery_source", TEXT),
            CHAIN,
        ],
        &["address", "contract_type", "abi_source_address", "chain_id"],
    ),
    FACTORIES,
    table(
        "error_signatures",
        &[
            ("contract_address", TEXT),
            ("implementation_address", TEXT),
            ("contract_name", TEXT),
            ("error_name", TEXT),
            ("signature", TEXT),
            ("params", TEXT),
            CHAIN,
        ],
        &[
            "contract_address",
            "implementation_address",
            "signature",
            "error_name",
            "cityHash64(params)",
            "chain_id",
        ],
    ),
    table(
        "abi_versions",
        &[
            ("address", TEXT),
            ("abi_source_address", TEXT),
            CHAIN,
            ("from_block", "UInt64"),
            ("to_block", "UInt64"),
        ],
        &["address", "abi_source_address", "chain_id", "from_block", "to_block"],
    ),
    table(
        "public_signatures",
        &[
            ("selector", TEXT),
            ("signature", TEXT),
            (
                "hash",
                r"String MATERIALIZED if(length(selector) IN (4, 32), selector, unhex(replaceRegexpOne(selector, '^(0|\\\\)[xX]', '')))",
            ),
            ("hash_start", "UInt32 MATERIALIZED reinterpretAsUInt32(hash)"),
        ],
        &["hash_start", "hash", "signature"],
    ),
];

/// Creates the tables. With a connection, it also upgrades those that an earlier release made.
pub fn script(target: &Target) -> Result<Script> {
    let mut statements = Vec::from_iter(TABLES.iter().map(|table| table.creation(target)));
    statements.extend(upgrades(target)?);
    Ok(Script(statements))
}

/// Upgrades the tables that an earlier release made, and returns their names.
pub fn upgrade(client: &Client, target: &Target) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for Statement { name, sql, .. } in upgrades(target)? {
        client.execute(&sql).with_context(|| format!("cannot upgrade the table {name}"))?;
        names.push(name);
    }
    names.dedup();
    Ok(names)
}

#[derive(Deserialize)]
struct Existing {
    name: String,
    sorting_key: String,
    replaces_rows: bool,
    column_names: Vec<String>,
    /// Each with its default, if it has one.
    column_types: Vec<String>,
    /// Those that an `INSERT` may name.
    stored_names: Vec<String>,
}

fn upgrades(target: &Target) -> Result<Vec<Statement>> {
    let Some(client) = target.client() else { return Ok(Vec::new()) };
    let names = TABLES.map(|table| format!("'{}'", table.name)).join(", ");
    let existing: Vec<Existing> = client.rows(&format!(
        "SELECT name, sorting_key, toBool(engine LIKE '%Replacing%') AS replaces_rows,
            column_names, column_types, stored_names
        FROM system.tables
        INNER JOIN (
            SELECT table AS owner, groupArray(name) AS column_names,
                groupArray(concatWithSeparator(' ', type, default_kind, default_expression)) AS column_types,
                groupArrayIf(name, default_kind IN ('', 'DEFAULT')) AS stored_names
            FROM system.columns WHERE database = currentDatabase() AND table IN ({names}) GROUP BY table
        ) AS columns ON name = owner
        WHERE database = currentDatabase() AND name IN ({names}) AND engine LIKE '%MergeTree'"
    ))?;
    let mut statements = Vec::new();
    for table in TABLES {
        let Some(found) = existing.iter().find(|found| found.name == table.name) else { continue };
        let statement = |sql| Statement { kind: Kind::Table, name: table.name.into(), sql };
        statements.extend(found.upgrade_to(table, target).into_iter().map(statement));
    }
    Ok(statements)
}

impl Existing {
    fn upgrade_to(&self, table: Declared, target: &Target) -> Vec<String> {
        let key = table.key.join(", ");
        let lacks_only_chain = key == format!("{}, chain_id", self.sorting_key)
            && !self.column_names.iter().any(|name| name == "chain_id");
        // A table that dbt or a user made keeps its key.
        if !self.replaces_rows || !key.starts_with(&format!("{}, ", self.sorting_key)) {
            Vec::from_iter(Declared { key: &[], ..table }.upgrade(&self.column_names, target))
        } else if lacks_only_chain {
            Vec::from_iter(table.upgrade(&self.column_names, target))
        } else {
            self.rebuild(table, target)
        }
    }

    /// `ALTER` cannot add an existing column to a key. The table keeps any columns of a user's own,
    /// and is whole at every moment.
    fn rebuild(&self, table: Declared, target: &Target) -> Vec<String> {
        let (name, cluster) = (table.name, target.on_cluster());
        let staging = format!("_evm_upgraded_{name}");
        let quoted = Vec::from_iter(self.column_names.iter().map(|name| identifier(name)));
        let existing =
            quoted.iter().map(String::as_str).zip(self.column_types.iter().map(|ty| ty.trim()));
        let is_new = |(name, _): &(&str, &str)| !self.column_names.iter().any(|own| own == name);
        let columns = Vec::from_iter(existing.chain(table.columns.iter().copied().filter(is_new)));
        let copied =
            Vec::from_iter(self.stored_names.iter().map(|name| identifier(name))).join(", ");
        vec![
            format!("DROP TABLE IF EXISTS {staging}{cluster} SYNC"),
            Declared { name: &staging, columns: &columns, ..table }.creation(target).sql,
            format!("INSERT INTO {staging} ({copied}) SELECT {copied} FROM {name} FINAL"),
            format!("EXCHANGE TABLES {name} AND {staging}{cluster}"),
            format!("DROP TABLE {staging}{cluster} SYNC"),
        ]
    }
}
