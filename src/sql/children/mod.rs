//! The contracts that factories created: the view `factory_children`.
//!
//! One table has the children, a row for each block in which a factory logged. One search finds a
//! block's children. `sync` adds what the search finds to the table. A query does not wait for
//! that: it searches the blocks that have changed since, and takes the others from the table.
//! [`checksums`] tells which blocks those are. Where it cannot, a query searches them all.

mod checksums;
mod lazy;
mod refresh;
mod search;

use anyhow::Result;

pub use refresh::ChildrenRefresh;

use super::layout::laid_out;
use super::{Declared, Kind, Named, RawTable, Sources, Statement, Table, Target};
use checksums::{CHANGED_BLOCKS, Checksums};
use lazy::Lazy;
use search::Search;

/// Those of `factory_children`, and of `contracts_registry`.
const COLUMNS: &str = "address, contract_type, abi_source_address, is_dynamic, start_blocktime, discovery_source, chain_id";
const LIST_OF_CHILDREN: &str = "Array(Tuple(address String, contract_type String, \
    abi_source_address String, is_dynamic UInt8, start_blocktime String, discovery_source String, \
    chain_id UInt64))";

const CHILDREN: Declared = Declared {
    name: "_evm_factory_children",
    columns: &[
        ("block_number", "UInt64"),
        ("checksum", "Int64"),
        ("children", LIST_OF_CHILDREN),
        ("searched_at", "DateTime64(6, 'UTC') DEFAULT now64(6)"),
    ],
    indexes: &[],
    key: &["block_number"],
    version: Some("searched_at"),
};

/// The table, with a row for each child.
const STORED: &str = "_evm_stored_children";
/// The view that searches, and so the one that names the table of logs.
const SEARCHED: &str = "_evm_children_searched";
const HAS_FACTORIES: &str = "(SELECT count() > 0 FROM contracts_factory_registry)";

pub(super) fn statements(
    target: &Target,
    sources: &Sources,
    logs: Option<&RawTable>,
) -> Result<Vec<Statement>> {
    let stored = format!(
        "SELECT block_number, {} FROM {} FINAL ARRAY JOIN children AS child",
        lazy::fields_of_child(),
        CHILDREN.name
    );
    let mut all = vec![CHILDREN.creation(target), target.view(STORED, "", &stored, "")?];
    match logs {
        Some(logs) => {
            let logs = all_shards(target, sources, logs)?;
            let search = Search::new(&logs, sources.factories_from_block)?;
            all.extend(match Checksums::of(target, &search)? {
                Some(checksums) => search_changed_blocks(target, &search, &checksums)?,
                None => search_all_blocks(target, &search)?,
            });
        }
        // One that an earlier run made for a table of logs stays.
        None => all.push(Statement {
            kind: Kind::Table,
            name: "factory_children".into(),
            sql: format!(
                "CREATE VIEW IF NOT EXISTS factory_children{} AS SELECT {COLUMNS} FROM {STORED}",
                target.on_cluster()
            ),
        }),
    }
    Ok(all)
}

/// What can follow `FROM` to give the children in these logs: the view, if it was made for them.
pub(super) fn found_in(target: &Target, logs: Option<&RawTable>) -> Result<String> {
    let Some(logs) = logs else { return Ok("factory_children".into()) };
    let Named { database, name, .. } = &logs.description.table;
    let is_of_these: bool = target.connection()?.value(&format!(
        r"SELECT toBool(has(splitByRegexp('[\\s()]', replaceAll(as_select, '`', '')), {database} || '.' || {name})) AS value
        FROM system.tables WHERE database = currentDatabase() AND name = '{SEARCHED}'"
    ))?;
    match is_of_these {
        true => Ok("factory_children".into()),
        false => Ok(format!("(\n{}\n)", Search::new(logs, 0)?.in_all_blocks()?)),
    }
}

fn search_all_blocks(target: &Target, search: &Search) -> Result<Vec<Statement>> {
    let found = search.in_all_blocks()?;
    let mut all = factory_children(target, search, SEARCHED, &found)?;
    // No block of a MergeTree has this checksum, should the source become one.
    let blocks = format!("SELECT block_number, toInt64(1) AS checksum FROM {}", CHILDREN.name);
    all.push(store(&found, &blocks, "toInt64(1)", search.settings()));
    Ok(all)
}

fn search_changed_blocks(
    target: &Target,
    search: &Search,
    checksums: &Checksums,
) -> Result<Vec<Statement>> {
    // A scalar is made once, however often a query has it.
    let list = format!("(SELECT groupArray(block_number) FROM {CHANGED_BLOCKS})");
    let changed = format!("SELECT arrayJoin({list})");
    let found = search.in_blocks(&changed)?;
    let stored = format!("SELECT {COLUMNS} FROM {STORED}");
    let searched = format!(
        "{stored} WHERE block_number NOT IN ({changed})
        UNION ALL
        SELECT {COLUMNS} FROM (
            {found}
        )"
    );
    let by_need = Lazy {
        name: "_evm_children_by_need",
        views: &[("_evm_children_unchanged", &stored), (SEARCHED, &searched)],
        pick: &format!("if(empty({list}), '_evm_children_unchanged', '{SEARCHED}')"),
    };
    let mut all = checksums.statements(target)?;
    all.extend(by_need.statements(target)?);
    all.extend(factory_children(target, search, "_evm_children_now", &by_need.query())?);

    // The checksums must be those of the rows that are searched.
    let settings = format!("{}, enable_shared_storage_snapshot_in_query = 1", search.settings());
    all.push(checksums.record_new_parts()?);
    all.push(store(&found, &checksums.of_blocks(&changed)?, "sum(block_checksum)", &settings));
    all.push(checksums.record_parts_of(&changed)?);
    Ok(all)
}

/// With no factory, its `query` costs nothing.
fn factory_children(
    target: &Target,
    search: &Search,
    view: &str,
    query: &str,
) -> Result<Vec<Statement>> {
    let if_any = Lazy {
        name: "_evm_children_if_factories",
        views: &[(view, query)],
        pick: &format!("if({HAS_FACTORIES}, '{view}', '')"),
    };
    let mut all = if_any.statements(target)?;
    let query =
        format!("SELECT DISTINCT * FROM (\n{}\n)\nSETTINGS {}", if_any.query(), search.settings());
    all.push(target.view("factory_children", "", &query, "")?);
    Ok(all)
}

/// Writes a row for each block that was searched, unless the table has that row. `blocks` has their
/// numbers and checksums, also of those in which nothing is `found`.
fn store(found: &str, blocks: &str, checksum: &str, settings: &str) -> Statement {
    let table = CHILDREN.name;
    let sql = format!(
        "INSERT INTO {table} (block_number, checksum, children)
        SELECT block_number, {checksum} AS new_checksum, arraySort(groupUniqArrayArray(found)) AS new_children
        FROM (
            SELECT block_number, toInt64(0) AS block_checksum, CAST([({COLUMNS})] AS {LIST_OF_CHILDREN}) AS found
            FROM (
                {found}
            )
            UNION ALL
            SELECT block_number, checksum, CAST([] AS {LIST_OF_CHILDREN}) FROM (
                {blocks}
            )
        )
        GROUP BY block_number
        HAVING (block_number, new_checksum, cityHash64(new_children))
            NOT IN (SELECT block_number, checksum, cityHash64(children) FROM {table} FINAL)
        SETTINGS {settings}"
    );
    Statement { kind: Kind::Refresh, name: table.into(), sql: laid_out(&sql) }
}

/// If the table is a shard, its `Distributed` table. A child may be created on another shard than
/// its logs are.
fn all_shards(target: &Target, sources: &Sources, logs: &RawTable) -> Result<RawTable> {
    let Named { database, name, .. } = &logs.description.table;
    let found: Vec<Table> = target.connection()?.rows(&format!(
        r"SELECT database, name FROM system.tables WHERE engine = 'Distributed'
            AND arraySlice(extractAll(engine_full, '\'([^\']*)\''), 2, 2) = [{database}, {name}]
        ORDER BY database, name LIMIT 1"
    ))?;
    let Some(table) = found.into_iter().next() else { return Ok(logs.clone()) };
    let spread = Sources { logs: Some(table), transactions: None, traces: None, ..sources.clone() };
    Ok(RawTable::all(target, &spread)?.remove(0))
}
