//! How one table of the registry differs from the folder.

use alloy_primitives::Address;
use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::ledger::{self, Hashes, Ledger};
use crate::clickhouse::Client;
use crate::clickhouse::memory::hash_of;
use crate::registry::folder::Table;

pub struct Plan<'a> {
    pub table: &'a Table,
    client: &'a Client,
    ledger: Ledger<'a>,
    /// SQL for a row's hash.
    hash: String,
    wanted: IndexMap<u64, &'a [String]>,
    present: Hashes,
    /// The rows that the folder has held.
    owned: Hashes,
}

impl<'a> Plan<'a> {
    pub fn new(client: &'a Client, table: &'a Table, owned: Hashes) -> Result<Self> {
        let hash = hash_in_sql(client, table)?;
        let present = ledger::hashes(client, &hash, table.name)
            .with_context(|| format!("cannot read the table {}", table.name))?;
        let wanted =
            table.rows.iter().map(|row| (hash_of(hashed_cells(table, row)), &row[..])).collect();
        let ledger = Ledger { client, owner: table.name };
        Ok(Self { table, client, owned, ledger, hash, wanted, present })
    }

    pub fn added(&self) -> usize {
        self.missing(&self.present).count()
    }

    pub fn removed(&self) -> Vec<u64> {
        self.disowned().filter(|hash| self.present.contains(hash)).collect()
    }

    /// The contracts of the rows that go. A table's first column has the address.
    pub fn removed_contracts(&self) -> Result<Vec<Address>> {
        let (Self { table, hash, .. }, mut found) = (self, Vec::new());
        for list in ledger::lists(&self.removed()) {
            let (address, name) = (&table.columns[0], table.name);
            let query =
                format!("SELECT DISTINCT {address} AS value FROM {name} WHERE {hash} IN ({list})");
            found.extend(self.client.values::<String>(&query)?);
        }
        Ok(found.iter().filter_map(|text| text.parse().ok()).collect())
    }

    pub fn added_contracts(&self) -> impl Iterator<Item = Address> {
        self.missing(&self.present).filter_map(|row| row[0].parse().ok())
    }

    /// The ledger goes first, or a kill would leave rows that look like a user's.
    pub fn add(&self) -> Result<()> {
        self.ledger.add(self.wanted.keys().copied().filter(|hash| !self.owned.contains(hash)))?;
        self.insert_missing(&self.present)
    }

    /// Returns how many of the folder's rows the table still lacks.
    pub fn remove(&self) -> Result<usize> {
        let (removed, name) = (self.removed(), self.table.name);
        ledger::delete(self.client, name, &self.hash, &removed)?;
        self.ledger.remove(&Vec::from_iter(self.disowned()))?;
        let present = || ledger::hashes(self.client, &self.hash, name);
        if !removed.is_empty() {
            // A merge may have replaced a row that we found with one that we then deleted.
            self.insert_missing(&present()?)?;
        } else if self.added() == 0 {
            return Ok(0);
        }
        Ok(self.missing(&present()?).count())
    }

    fn disowned(&self) -> impl Iterator<Item = u64> {
        self.owned.iter().copied().filter(|hash| !self.wanted.contains_key(hash))
    }

    fn missing(&self, present: &Hashes) -> impl Iterator<Item = &'a [String]> {
        self.wanted.iter().filter(|(hash, _)| !present.contains(hash)).map(|(_, row)| *row)
    }

    fn insert_missing(&self, present: &Hashes) -> Result<()> {
        let target = format!("{} ({})", self.table.name, self.table.columns.join(", "));
        ledger::insert(self.client, &target, self.missing(present))
            .with_context(|| format!("cannot load the table {}", self.table.name))
    }
}

/// A last column `chain_id` counts only where it names a chain, so that a row keeps the hash that
/// the ledger has for it from before there was such a column.
fn hashed_cells<'a>(table: &Table, row: &'a [String]) -> &'a [String] {
    match row.split_last() {
        Some((chain_id, others)) if ends_with_chain(table) && chain_id == "0" => others,
        _ => row,
    }
}

fn hash_in_sql(client: &Client, table: &Table) -> Result<String> {
    let hash = |columns: &[String]| {
        let texts = Vec::from_iter(columns.iter().map(|c| format!("ifNull(toString({c}), '')")));
        format!(r"sipHash64(arrayStringConcat([{}], '\0'))", texts.join(", "))
    };
    if !ends_with_chain(table) {
        return Ok(hash(&table.columns));
    }
    let without_chain = hash(&table.columns[..table.columns.len() - 1]);
    // A dry run meets the table as an earlier release left it.
    let lacks_column: bool = client.value(&format!(
        "SELECT toBool(count() > 0 AND countIf(name = 'chain_id') = 0) AS value FROM system.columns
        WHERE database = currentDatabase() AND table = '{}'",
        table.name
    ))?;
    Ok(match lacks_column {
        false => format!("if(ifNull(chain_id, 0) = 0, {without_chain}, {})", hash(&table.columns)),
        true => without_chain,
    })
}

fn ends_with_chain(table: &Table) -> bool {
    table.columns.last().is_some_and(|name| name == "chain_id")
}
