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
        let texts: Vec<_> =
            table.columns.iter().map(|c| format!("ifNull(toString({c}), '')")).collect();
        let hash = format!(r"sipHash64(arrayStringConcat([{}], '\0'))", texts.join(", "));
        let present = ledger::hashes(client, &hash, table.name)
            .with_context(|| format!("cannot read the table {}", table.name))?;
        let wanted = table.rows.iter().map(|row| (hash_of(row), &row[..])).collect();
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
