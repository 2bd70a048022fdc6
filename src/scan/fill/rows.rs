//! The rows that pieces of the chain come to, as ClickHouse reads them.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, B256, U256};

use crate::resolve::Upgrade;
use crate::scan::datasets::Kind;
use crate::sql::Declared;

#[derive(Default)]
pub struct Rows {
    pub tables: BTreeMap<Kind, Batch>,
    /// For `canonical_blocks`.
    pub hashes: BTreeMap<u64, B256>,
    pub emitters: foldhash::HashSet<Address>,
    pub upgrades: Vec<Upgrade>,
}

/// Rows of one table.
#[derive(Default)]
pub struct Batch {
    pub columns: Vec<&'static str>,
    /// Blocks of the Native format, which is by column and costs ClickHouse the least.
    pub native: Vec<u8>,
    pub count: u64,
    /// The chain's blocks that have rows.
    pub blocks: BTreeSet<u64>,
}

/// What every row of one pass over a chain carries.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub chain: u64,
    pub version: u64,
}

/// The columns that all datasets share.
pub struct Place {
    pub block_number: u64,
    pub block_hash: B256,
    pub block_timestamp: u64,
    pub transaction_index: u64,
    pub transaction_hash: B256,
    pub fingerprint: u64,
}

impl Rows {
    /// `add_columns` writes those that are the dataset's own.
    pub fn push<R>(
        &mut self,
        kind: Kind,
        stamp: Stamp,
        rows: &[R],
        place: impl Fn(&R) -> Place,
        add_columns: impl FnOnce(&mut Columns<R>),
    ) {
        // ClickHouse takes a block of no rows for the end of the data.
        if rows.is_empty() {
            return;
        }
        let batch = self.tables.entry(kind).or_default();
        batch.count += rows.len() as u64;
        batch.blocks.extend(rows.iter().map(|row| place(row).block_number));
        batch.columns.clear();
        let column_count_at = batch.native.len();
        batch.native.push(0);
        push_length(&mut batch.native, rows.len());

        let mut columns = Columns { table: kind.table(), rows, batch };
        columns.add("chain_id", |_| stamp.chain);
        columns.add("block_number", |row| place(row).block_number);
        columns.add("block_hash", |row| place(row).block_hash);
        columns.add("block_timestamp", |row| {
            u32::try_from(place(row).block_timestamp).unwrap_or(u32::MAX)
        });
        columns.add("transaction_index", |row| place(row).transaction_index);
        columns.add("transaction_hash", |row| place(row).transaction_hash);
        columns.add("fingerprint", |row| place(row).fingerprint);
        columns.add("insert_version", |_| stamp.version);
        add_columns(&mut columns);
        batch.native[column_count_at] = batch.columns.len() as u8;
    }

    pub fn append(&mut self, other: Self) {
        for (kind, more) in other.tables {
            let batch = self.tables.entry(kind).or_default();
            batch.columns = more.columns;
            batch.native.extend(&more.native);
            batch.count += more.count;
            batch.blocks.extend(more.blocks);
        }
        self.hashes.extend(other.hashes);
        self.emitters.extend(other.emitters);
        self.upgrades.extend(other.upgrades);
    }

    pub fn is_empty(&self) -> bool {
        self.tables.is_empty() && self.hashes.is_empty() && self.upgrades.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.tables.values().map(|batch| batch.native.len()).sum()
    }
}

/// Writes a list of rows, one column after another.
pub struct Columns<'a, R> {
    table: &'static Declared<'static>,
    rows: &'a [R],
    batch: &'a mut Batch,
}

impl<'a, R> Columns<'a, R> {
    pub fn add<C: Cell>(&mut self, name: &'static str, cell: impl Fn(&'a R) -> C) {
        self.start(name);
        self.rows.iter().for_each(|row| cell(row).write(&mut self.batch.native));
    }

    pub fn add_nullable<C: Cell + Default>(
        &mut self,
        name: &'static str,
        cell: impl Fn(&'a R) -> Option<C>,
    ) {
        self.start(name);
        let out = &mut self.batch.native;
        out.extend(self.rows.iter().map(|row| u8::from(cell(row).is_none())));
        self.rows.iter().for_each(|row| cell(row).unwrap_or_default().write(out));
    }

    fn start(&mut self, name: &'static str) {
        let declared = self.table.columns.iter().find(|column| column.0 == name);
        let (_, ty) = declared.expect("a dataset writes only the columns that it declares");
        self.batch.columns.push(name);
        name.write(&mut self.batch.native);
        ty.write(&mut self.batch.native);
    }
}

/// A value as the formats Native and RowBinary spell it.
pub trait Cell {
    fn write(self, out: &mut Vec<u8>);
}

impl Cell for bool {
    fn write(self, out: &mut Vec<u8>) {
        out.push(self.into());
    }
}

impl Cell for u32 {
    fn write(self, out: &mut Vec<u8>) {
        out.extend(self.to_le_bytes());
    }
}

impl Cell for u64 {
    fn write(self, out: &mut Vec<u8>) {
        out.extend(self.to_le_bytes());
    }
}

impl Cell for U256 {
    fn write(self, out: &mut Vec<u8>) {
        out.extend(self.to_le_bytes::<32>());
    }
}

impl Cell for Address {
    fn write(self, out: &mut Vec<u8>) {
        out.extend(self.as_slice());
    }
}

impl Cell for B256 {
    fn write(self, out: &mut Vec<u8>) {
        out.extend(self.as_slice());
    }
}

impl Cell for &[u8] {
    fn write(self, out: &mut Vec<u8>) {
        push_length(out, self.len());
        out.extend(self);
    }
}

impl Cell for &str {
    fn write(self, out: &mut Vec<u8>) {
        self.as_bytes().write(out);
    }
}

fn push_length(out: &mut Vec<u8>, mut length: usize) {
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
}
