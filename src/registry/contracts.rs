//! `contracts_abi.csv`: one ABI for each contract, and one for each implementation of a proxy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::sheet::{Sheet, defused, lock_folder_of};
use super::{Notice, Notify, is_blank, is_explorer, parse_address, whole_number};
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

/// The `source` of an ABI that came from a file.
pub const MANUAL: &str = "manual";

const REQUIRED: [&str; 2] = ["contract_address", "abi_json"];

pub struct Contract {
    pub filing: Filing,
    pub abi_json: String,
    pub name: String,
    /// The user chose the name. Any other name gives way to the one that the row has.
    pub is_name_chosen: bool,
    /// An explorer, or [`MANUAL`].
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
    pub source: &'a str,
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
        self.rows_from(0)
    }

    fn rows_from(&self, first: usize) -> impl Iterator<Item = Stored<'_>> {
        let [address, implementation, abi_json, name, source, _] =
            COLUMNS.map(|name| self.sheet.column(name));
        let chain_id = self.sheet.column(CHAIN_COLUMN);
        self.sheet.rows[first..].iter().map(move |row| Stored {
            line: row.line,
            address: row.get(address),
            implementation: row.get(implementation),
            abi_json: row.get(abi_json),
            name: row.get(name),
            source: row.get(source),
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
        let mut written = Vec::new();
        for contract in contracts {
            let existing = file.existing(contract, &places, replace);
            if existing.is_empty() {
                let name = file.name_of_new(contract, notify);
                places.insert(contract.filing, vec![file.put(None, contract, &name)]);
            } else if replace {
                for &at in &existing {
                    let old_name = file.row(at).name.to_owned();
                    let keeps_name = !contract.is_name_chosen && !old_name.is_empty();
                    file.put(
                        Some(at),
                        contract,
                        if keeps_name { &old_name } else { &contract.name },
                    );
                }
            }
            written.push(existing.is_empty() || replace);
        }
        if written.contains(&true) {
            file.sheet.save(path, &[&COLUMNS[..], &[CHAIN_COLUMN]].concat(), notify)?;
        }
        Ok(written)
    }

    fn row(&self, at: usize) -> Stored<'_> {
        self.rows_from(at).next().expect("the place is that of a row")
    }

    /// The places of the rows that `contract` would replace.
    fn existing(
        &self,
        contract: &Contract,
        places: &BTreeMap<Filing, Vec<usize>>,
        replace: bool,
    ) -> Vec<usize> {
        let on = |chain_id| Filing { chain_id, ..contract.filing };
        if contract.filing.chain_id == ANY_CHAIN {
            // A row for one chain would shut out a new one for all.
            let on_any = places.range(on(ANY_CHAIN)..=on(u64::MAX));
            return on_any.flat_map(|(_, places)| places).copied().collect();
        }
        if let Some(exact) = places.get(&contract.filing) {
            return exact.clone();
        }
        // A row for all chains will do if it has this ABI. One that the user gave stays, too.
        let will_do = |at: &usize| {
            let row = self.row(*at);
            let is_users = !replace && contract.source != MANUAL && !is_explorer(row.source);
            is_users || row.abi_json == contract.abi_json && !contract.is_name_chosen
        };
        places.get(&on(ANY_CHAIN)).into_iter().flatten().copied().filter(will_do).collect()
    }

    /// Contracts of one name share their typed views, and two files may well be `abi.json`.
    fn name_of_new(&self, contract: &Contract, notify: Notify) -> String {
        let Contract { filing, name, .. } = contract;
        let namesakes = || self.rows().filter(|row| row.name.eq_ignore_ascii_case(name));
        let is_other = |row: Stored| row.key().is_ok_and(|key| key.contract != filing.contract);
        let is_taken = || {
            namesakes().any(is_other) && namesakes().all(|row| row.abi_json != contract.abi_json)
        };
        if contract.is_name_chosen || contract.source != MANUAL || !is_taken() {
            return name.clone();
        }
        let free = format!("{name}_{:.4}", format!("{:x}", filing.contract));
        notify(Notice::Note(format!(
            "a contract with another ABI is named {name}, so this one is {free}; --name picks a name"
        )));
        free
    }

    /// Fills the row at this place, which keeps its chain, or a new one. Returns the row's place.
    fn put(&mut self, at: Option<usize>, contract: &Contract, name: &str) -> usize {
        let Filing { contract: address, implementation, chain_id } = contract.filing;
        let cells = [
            format!("{address:#x}"),
            implementation.map(|address| format!("{address:#x}")).unwrap_or_default(),
            contract.abi_json.clone(),
            defused(name).into(),
            contract.source.into(),
            jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S").to_string(),
        ];
        let columns = COLUMNS.map(|name| self.sheet.column_or_new(name));
        let place = self.sheet.put(at, columns, cells);
        if at.is_none() && chain_id != ANY_CHAIN {
            let column = self.sheet.column_or_new(CHAIN_COLUMN);
            self.sheet.put(Some(place), [column], [chain_id.to_string()]);
        }
        place
    }
}
