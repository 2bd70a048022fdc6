//! Tells the blocks whose children may differ from the stored ones, and reads each part once for it.
//!
//! A block's checksum is the sum of a hash of each of its rows, among the logs and the canonical
//! blocks. It is stored with the block's children. A part never changes, so its share in each
//! checksum is recorded, and a query reads only the parts that have no record. A merge thus changes
//! no checksum. A record that is missing or out of date can only make a block look changed.

use anyhow::Result;

use super::search::Search;
use super::{CHILDREN, HAS_FACTORIES};
use crate::clickhouse::memory::hash_of;
use crate::sql::layout::laid_out;
use crate::sql::raw_table::Description;
use crate::sql::{Declared, Kind, Named, Statement, Target};
use crate::typed::quote::identifier;

pub(super) const CHANGED_BLOCKS: &str = "_evm_changed_blocks";

/// The active parts. Through this view, a reader needs no grant on `system.parts`.
pub(super) const PARTS: &str = "_evm_parts";

pub(super) const RECORDS: Declared = Declared {
    name: "_evm_searched_parts",
    columns: &[
        ("part", "String"),
        // Of the part's files, and of all that its checksums depend on.
        ("fingerprint", "UInt64"),
        ("shares", "Array(Tuple(block_number UInt64, checksum Int64))"),
        ("searched_at", "DateTime64(6, 'UTC') DEFAULT now64(6)"),
    ],
    indexes: &[],
    key: &["part"],
    version: Some("searched_at"),
};

pub(super) struct Checksums<'a> {
    search: &'a Search<'a>,
    canonical: Option<&'a Named>,
    /// A scalar that changes with the flags, and with the registry's rows that the search reads.
    digest: String,
}

impl<'a> Checksums<'a> {
    /// `None` unless a block's children depend on that block's rows alone, in parts that we can see.
    pub(super) fn of(target: &Target, search: &'a Search) -> Result<Option<Self>> {
        let logs = &search.logs.description;
        let canonical = logs.canonical.as_ref().map(|canonical| &canonical.blocks);
        let is_by_block =
            !logs.engine.merges || logs.engine.key.contains(&logs.names["block_number"]);
        let sees_parts = logs.engine.is_local && target.sees_parts && target.cluster.is_empty();
        if !(logs.is_recent && is_by_block && sees_parts) {
            return Ok(None);
        }
        if let Some(Named { database, name, .. }) = canonical {
            let has_parts: bool = target.connection()?.value(&format!(
                "SELECT toBool(engine LIKE '%MergeTree') AS value FROM system.tables
                WHERE database = {database} AND name = {name}"
            ))?;
            if !has_parts {
                return Ok(None);
            }
        }
        Ok(Some(Self { search, canonical, digest: digest(search)? }))
    }

    pub(super) fn statements(&self, target: &Target) -> Result<Vec<Statement>> {
        let definer = " DEFINER = CURRENT_USER SQL SECURITY DEFINER";
        Ok(vec![
            RECORDS.creation(target),
            target.view(PARTS, definer, &self.parts(), "")?,
            target.view(CHANGED_BLOCKS, "", &self.changed_blocks()?, "")?,
        ])
    }

    /// A query of these blocks with their checksums, in rows that add up to them.
    pub(super) fn of_blocks(&self, list: &str) -> Result<String> {
        let rows = self.rows("1", Some(list))?;
        Ok(format!(
            "SELECT block_number, checksum FROM (
                {rows}
            )
            UNION ALL
            SELECT *, 0 FROM ({list})"
        ))
    }

    pub(super) fn record_new_parts(&self) -> Result<Statement> {
        self.record(&format!("NOT has({}, _evm_part)", self.recorded_parts()))
    }

    /// A part that was recorded before a factory's log came to one of its blocks lacks that share.
    pub(super) fn record_parts_of(&self, blocks: &str) -> Result<Statement> {
        let rows = self.rows("1", Some(blocks))?;
        self.record(&format!("has((SELECT groupUniqArray(part) FROM (\n{rows}\n)), _evm_part)"))
    }

    fn record(&self, parts: &str) -> Result<Statement> {
        let (table, children, digest) = (RECORDS.name, CHILDREN.name, &self.digest);
        let sql = format!(
            "INSERT INTO {table} (part, fingerprint, shares)
            SELECT part, cityHash64(files, {digest}),
                groupArrayIf((block_number, share), has_factory OR block_number IN (SELECT block_number FROM {children}))
            FROM (
                SELECT part, block_number, sum(checksum) AS share, max(is_of_factory) AS has_factory FROM (
                    {}
                )
                GROUP BY part, block_number
            ) AS shares
            INNER JOIN {PARTS} USING part
            GROUP BY part, files
            SETTINGS {}",
            self.rows(parts, None)?,
            self.search.settings()
        );
        Ok(Statement { kind: Kind::Refresh, name: table.into(), sql: laid_out(&sql) })
    }

    fn parts(&self) -> String {
        let is =
            |table: &Named| format!("(database, table) = ({}, {})", table.database, table.name);
        let is_logs = is(&self.search.logs.description.table);
        let is_canonical = self.canonical.map(|table| format!(" OR {}", is(table)));
        format!(
            "SELECT concat(if({is_logs}, 'logs/', 'canonical/'), name) AS part,
                -- A patch part changes the rows of others.
                cityHash64(hash_of_all_files, sumIf(cityHash64(name), startsWith(name, 'patch-')) OVER ()) AS files
            FROM system.parts
            WHERE active AND ({is_logs}{})",
            is_canonical.unwrap_or_default()
        )
    }

    /// A scalar array of the active parts whose records hold.
    fn recorded_parts(&self) -> String {
        format!(
            "(
                SELECT groupArray(part) FROM {PARTS}
                WHERE (part, cityHash64(files, {})) IN (SELECT part, fingerprint FROM {} FINAL)
            )",
            self.digest, RECORDS.name
        )
    }

    fn changed_blocks(&self) -> Result<String> {
        Ok(format!(
            "WITH {recorded} AS _evm_recorded
            SELECT block_number FROM (
                SELECT block_number, checksum, is_of_factory FROM (
                    {new_rows}
                )
                UNION ALL
                SELECT share.block_number, share.checksum, true
                FROM {records} FINAL ARRAY JOIN shares AS share WHERE has(_evm_recorded, part)
                UNION ALL
                SELECT block_number, -checksum, true FROM {children} FINAL
            )
            GROUP BY block_number
            HAVING max(is_of_factory) AND sum(checksum) != 0
            SETTINGS {settings}",
            recorded = self.recorded_parts(),
            new_rows = self.rows("NOT has(_evm_recorded, _evm_part)", None)?,
            records = RECORDS.name,
            children = CHILDREN.name,
            settings = self.search.settings(),
        ))
    }

    /// The rows of the `parts` that pass a condition on `_evm_part`, and of the `blocks` that a
    /// query lists. Each has its `part`, `block_number`, `checksum` and `is_of_factory`.
    fn rows(&self, parts: &str, blocks: Option<&str>) -> Result<String> {
        let (logs, digest) = (self.search.logs, &self.digest);
        let Description { names, networks, .. } = &logs.description;
        let cells = names.values().chain(networks).map(|name| identifier(name));
        let cells = Vec::from_iter(cells.map(|cell| format!("ifNull(cityHash64({cell}), 0)")));
        let more = [
            ("_evm_part", "concat('logs/', _part)"),
            ("_evm_checksum", &format!("toInt64(cityHash64({digest}, {}))", cells.join(", "))),
            ("_evm_is_of_factory", &format!("ifNull({}, 0)", self.search.is_of_factory()?)),
        ];
        let in_blocks = blocks.map(|list| self.search.is_in_blocks(list)).unwrap_or_default();
        let from_block = self.search.from_block.as_deref().unwrap_or_default();
        let rows = logs.rows_as_stored(&more, &[HAS_FACTORIES, parts, &in_blocks, from_block])?;
        let mut query = format!(
            "SELECT _evm_part AS part, toUInt64(ifNull(_evm_block_number, 0)) AS block_number,
                _evm_checksum AS checksum, toBool(_evm_is_of_factory) AS is_of_factory
            FROM (
                {rows}
            )"
        );
        if let Some(Named { sql: table, .. }) = self.canonical {
            let version = logs.macros.sql("_optional", &["insert_version".into(), 0.into()])?;
            let in_blocks = blocks.map(|list| format!(" AND block_number IN ({list})"));
            query += &format!(
                "
                UNION ALL
                SELECT concat('canonical/', _part) AS _evm_part, toUInt64(ifNull(block_number, 0)),
                    toInt64(ifNull(cityHash64(chain_id, block_hash, {version}), 0)), false
                FROM {table} WHERE {HAS_FACTORIES} AND {parts}{}",
                in_blocks.unwrap_or_default()
            );
        }
        Ok(query)
    }
}

fn digest(search: &Search) -> Result<String> {
    let (factories, flags) = (&search.factories, hash_of(&[&search.in_all_blocks()?]));
    let is_factory = |column: &str| -> Result<String> {
        let address = search.logs.macros.sql("_typed_address", &[column.into()])?;
        Ok(format!("{address} IN ({factories})"))
    };
    let is_creation =
        "event_name IN (SELECT trimBoth(creation_event_name) FROM contracts_factory_registry)";
    let tables = [
        "contracts_factory_registry".into(),
        format!("contracts_registry WHERE {}", is_factory("address")?),
        format!("abi_versions WHERE {}", is_factory("address")?),
        format!("event_signatures WHERE {is_creation} OR {}", is_factory("contract_address")?),
    ];
    let hashes = tables
        .map(|rows: String| format!("SELECT cityHash64(toString(tuple(*))) AS hash FROM {rows}"));
    Ok(format!(
        "assumeNotNull((
            SELECT cityHash64('{flags}', sumDistinct(hash)) FROM (
                {}
            )
        ))",
        hashes.join("\nUNION ALL\n")
    ))
}
