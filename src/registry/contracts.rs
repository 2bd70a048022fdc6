//! `contracts_abi.csv`: one ABI for each contract, and one for each implementation of a proxy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::sheet::{Sheet, defused, lock_folder_of};
use super::{Notify, is_blank, parse_address, whole_number};
use crate::resolve::{ANY_CHAIN, Filing};

const COLUMNS: [&str; 6] = [
    "contract_address",
    "implementation_address",
    "abi_json",
    "contract_name",
    "source",
    "updated_at",
];

/// A file gets it with the first row that names a chain.
const CHAIN_COLUMN: &str = "chain_id";

const REQUIRED: [&str; 2] = ["contract_address", "abi_json"];

pub struct Contract {
    pub filing: Filing,
    pub abi_json: String,
    pub name: String,
    pub source: &'static str,
}

/// A row as it is stored.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub line: usize,
    pub address: &'a str,
    pub implementation: &'a str,
    pub abi_json: &'a str,
    pub name: &'a str,
    pub chain_id: &'a str,
}

impl Stored<'_> {
    pub fn key(&self) -> Result<Filing> {
        let implementation = Some(self.implementation).filter(|text| !is_blank(text));
        Ok(Filing {
            contract: parse_address(self.address)?,
            implementation: implementation.map(parse_address).transpose()?,
            chain_id: whole_number(self.chain_id).context(CHAIN_COLUMN)?,
        })
    }
}

/// Rows and columns that we do not understand are kept as they are.
pub struct ContractsFile {
    pub(super) path: PathBuf,
    sheet: Sheet,
}

impl ContractsFile {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), sheet: Sheet::read(path, &REQUIRED)? })
    }

    pub fn read_or_new(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), sheet: Sheet::read_or_new(path, &REQUIRED)? })
    }

    pub fn rows(&self) -> impl Iterator<Item = Stored<'_>> {
        let [address, implementation, abi_json, name, ..] =
            COLUMNS.map(|name| self.sheet.column(name));
        let chain_id = self.sheet.column(CHAIN_COLUMN);
        self.sheet.rows.iter().map(move |row| Stored {
            line: row.line,
            address: row.get(address),
            implementation: row.get(implementation),
            abi_json: row.get(abi_json),
            name: row.get(name),
            chain_id: row.get(chain_id),
        })
    }

    /// The addresses of the readable rows, and the places of the rows that have them.
    pub fn keys(&self) -> BTreeMap<Filing, Vec<usize>> {
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for (at, row) in self.rows().enumerate() {
            if let Ok(key) = row.key() {
                places.entry(key).or_default().push(at);
            }
        }
        places
    }

    /// Adds rows to the file, and replaces existing ones if asked. Returns which were written.
    pub fn store(
        path: &Path,
        contracts: &[Contract],
        replace: bool,
        notify: Notify,
    ) -> Result<Vec<bool>> {
        let _lock = lock_folder_of(path)?;
        let mut file = Self::read_or_new(path)?;
        let mut places = file.keys();
        let columns = COLUMNS.map(|name| file.sheet.column_or_new(name));
        let put = |contract: &Contract| {
            let places = places.entry(contract.filing).or_default();
            let mut put = |at| {
                let at = file.sheet.put(at, columns, cells(contract));
                if contract.filing.chain_id != ANY_CHAIN {
                    let column = file.sheet.column_or_new(CHAIN_COLUMN);
                    file.sheet.put(Some(at), [column], [contract.filing.chain_id.to_string()]);
                }
                at
            };
            if places.is_empty() {
                places.push(put(None));
                return true;
            }
            for &at in places.iter().filter(|_| replace) {
                put(Some(at));
            }
            replace
        };
        let written: Vec<_> = contracts.iter().map(put).collect();
        if written.contains(&true) {
            file.sheet.save(path, &[&COLUMNS[..], &[CHAIN_COLUMN]].concat(), notify)?;
        }
        Ok(written)
    }
}

/// In the order of `COLUMNS`.
fn cells(contract: &Contract) -> [String; 6] {
    [
        format!("{:#x}", contract.filing.contract),
        contract.filing.implementation.map(|address| format!("{address:#x}")).unwrap_or_default(),
        contract.abi_json.clone(),
        defused(&contract.name).into(),
        contract.source.into(),
        jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S").to_string(),
    ]
}
