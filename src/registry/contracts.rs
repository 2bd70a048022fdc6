//! `contracts_abi.csv`: one ABI for each contract, and one for each implementation of a proxy.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Address;
use super::sheet::{Row, Sheet};
use crate::staged::{Staged, folder_of};

const COLUMNS: [&str; 6] = [
    "contract_address",
    "implementation_address",
    "abi_json",
    "contract_name",
    "source",
    "updated_at",
];

pub struct Contract {
    pub address: Address,
    pub implementation: Option<Address>,
    pub abi_json: String,
    pub name: String,
    pub source: &'static str,
}

/// A row as it is stored.
pub(super) struct Stored<'a> {
    pub line: usize,
    pub address: &'a str,
    pub implementation: &'a str,
    pub abi_json: &'a str,
    pub name: &'a str,
}

impl Stored<'_> {
    pub fn key(&self) -> Result<(Address, Option<Address>)> {
        let implementation = Some(self.implementation).filter(|text| !text.is_empty());
        Ok((self.address.parse()?, implementation.map(str::parse).transpose()?))
    }
}

/// Rows and columns that we do not understand are kept as they are.
pub struct ContractsFile {
    pub(super) path: PathBuf,
    sheet: Sheet,
}

impl ContractsFile {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), sheet: Sheet::read(path, &["contract_address", "abi_json"])? })
    }

    pub fn read_or_new(path: &Path) -> Result<Self> {
        if path.exists() {
            Self::read(path)
        } else {
            Ok(Self { path: path.into(), sheet: Sheet::default() })
        }
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Stored<'_>> {
        let [address, implementation, abi_json, name, ..] =
            COLUMNS.map(|name| self.sheet.column(name));
        self.sheet.rows.iter().map(move |row| Stored {
            line: row.line,
            address: row.get(address),
            implementation: row.get(implementation),
            abi_json: row.get(abi_json),
            name: row.get(name),
        })
    }

    /// The addresses of the readable rows, and the places of the rows that have them.
    pub fn keys(&self) -> HashMap<(Address, Option<Address>), Vec<usize>> {
        let mut places = HashMap::<_, Vec<_>>::new();
        for (at, row) in self.rows().enumerate() {
            if let Ok(key) = row.key() {
                places.entry(key).or_default().push(at);
            }
        }
        places
    }

    /// Adds rows to the file, and replaces existing ones if asked. Returns which were written.
    pub fn store(path: &Path, contracts: &[Contract], replace: bool) -> Result<Vec<bool>> {
        // Two runs at once must not lose each other's rows. The file is replaced, so lock its folder.
        let folder = folder_of(path);
        let lock = std::fs::create_dir_all(folder).and_then(|()| File::open(folder));
        let lock = lock.with_context(|| format!("cannot open {}", folder.display()))?;
        // Some network file systems have no locks, and a single run needs none.
        let _ = lock.lock();
        let mut file = Self::read_or_new(path)?;
        let mut places = file.keys();
        let columns = COLUMNS.map(|name| file.sheet.column_or_new(name));
        let rows = &mut file.sheet.rows;
        let put = |contract: &Contract| {
            let places = places.entry((contract.address, contract.implementation)).or_default();
            if places.is_empty() {
                places.push(rows.len());
                rows.push(Row { line: 0, cells: Vec::new() });
            } else if !replace {
                return false;
            }
            places.iter().for_each(|&at| fill(&mut rows[at].cells, columns, contract));
            true
        };
        let written: Vec<_> = contracts.iter().map(put).collect();
        if written.contains(&true) {
            let (csv, titles) = file.sheet.to_csv(&COLUMNS)?;
            Staged::user_file(path, &csv)?.commit()?;
            for title in titles {
                eprintln!("note: {}: left out the row above the header: {title}", path.display());
            }
        }
        Ok(written)
    }
}

fn fill(cells: &mut Vec<String>, columns: [usize; 6], contract: &Contract) {
    let values = [
        contract.address.to_string(),
        contract.implementation.map(|address| address.to_string()).unwrap_or_default(),
        contract.abi_json.clone(),
        // A spreadsheet would run a name that starts like a formula.
        contract.name.trim_start_matches(['=', '+', '-', '@', '\t', '\r', '\n', ' ']).into(),
        contract.source.into(),
        jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S").to_string(),
    ];
    for (column, value) in columns.into_iter().zip(values) {
        cells.resize(cells.len().max(column + 1), String::new());
        cells[column] = value;
    }
}
