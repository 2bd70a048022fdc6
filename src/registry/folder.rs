//! The CSV files of a folder, as rows for the registry's tables.

use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, ensure};

use super::address::without_invisible;
use super::number::{is_blank, whole_number};
use super::sheet::normalized;
use crate::abi::standards;
use crate::registry::{ContractsFile, Notice, Notify, Row, Sheet, Signatures, parse_address};

/// What a cell must hold. Each is written in one spelling, however it was typed.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Address,
    /// An address, the name of a standard, or nothing.
    Source,
    /// Text that may not be empty.
    Name,
    Text,
    Number,
    /// A number that somebody must have known.
    FirstBlock,
    Flag,
}
use Holds::*;

/// Each table, and the columns of its file.
const FILES: [(&str, &[(&str, Holds)]); 4] = [
    (
        "contracts_abi",
        &[
            ("contract_address", Address),
            ("implementation_address", Source),
            ("abi_json", Text),
            ("contract_name", Text),
            ("source", Text),
            ("updated_at", Text),
            ("chain_id", Number),
        ],
    ),
    (
        "contracts_registry",
        &[
            ("address", Address),
            ("contract_type", Text),
            ("abi_source_address", Source),
            ("is_dynamic", Flag),
            ("start_blocktime", Text),
            ("discovery_source", Text),
            ("chain_id", Number),
        ],
    ),
    (
        "contracts_factory_registry",
        &[
            ("factory_address", Address),
            ("factory_events_model", Text),
            ("creation_event_name", Name),
            ("child_address_param", Name),
            ("child_contract_type", Text),
            ("child_abi_source_address", Source),
            ("protocol", Text),
            ("start_blocktime", Text),
            ("chain_id", Number),
        ],
    ),
    (
        "abi_versions",
        &[
            ("address", Address),
            ("abi_source_address", Source),
            ("chain_id", Number),
            ("from_block", FirstBlock),
            ("to_block", Number),
        ],
    ),
];

pub struct Folder {
    /// Signatures come before the rows that refer to them.
    pub tables: Vec<Table>,
}

pub struct Table {
    pub name: &'static str,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Folder {
    /// One bad row fails the whole folder, or a sync would take its contract for removed.
    pub fn read(dir: &Path, notify: Notify) -> Result<Self> {
        ensure!(dir.is_dir(), "{} is not a folder", dir.display());
        ensure!(
            Self::is_at(dir),
            "{} has no contracts_abi.csv or contracts_registry.csv; \
            make one with `evm-decode abi fetch`, or name another folder with --dir",
            dir.display()
        );
        let contracts = ContractsFile::read_or_new(&dir.join("contracts_abi.csv"))?;
        let Signatures { tables, mut unreadable, .. } = Signatures::of(&contracts, notify);
        let mut tables: Vec<_> = (tables.into_iter())
            .map(|t| Table { name: t.name, columns: t.header, rows: Vec::from_iter(t.rows) })
            .collect();
        for (name, columns) in FILES {
            // Each bad row of the first file has been reported already.
            if name != FILES[0].0 || unreadable == 0 {
                tables.push(read_table(dir, name, columns, &mut |notice| {
                    unreadable += usize::from(matches!(notice, Notice::Error(_)));
                    notify(notice);
                })?);
            }
        }
        ensure!(unreadable == 0, "{unreadable} of the rows cannot be read; nothing was changed");
        Ok(Self { tables })
    }

    pub fn is_at(dir: &Path) -> bool {
        Self::stamp(dir).iter().any(Option::is_some)
    }

    /// It changes whenever a file does.
    pub fn stamp(dir: &Path) -> [Option<(SystemTime, u64)>; 4] {
        FILES.map(|(name, _)| {
            let file = dir.join(format!("{name}.csv")).metadata().ok()?;
            Some((file.modified().ok()?, file.len()))
        })
    }

    /// Some cells of each row of a table.
    pub fn cells<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
    ) -> impl Iterator<Item = [&str; N]> {
        let table = self.tables.iter().find(|t| t.name == table).expect("a table of the registry");
        let places = columns.map(|name| table.columns.iter().position(|c| c == name));
        table.rows.iter().map(move |row| places.map(|at| &*row[at.expect("one of its columns")]))
    }
}

fn read_table(
    dir: &Path,
    name: &'static str,
    columns: &[(&str, Holds)],
    notify: Notify,
) -> Result<Table> {
    let path = dir.join(format!("{name}.csv"));
    let required = columns.iter().filter(|(_, holds)| matches!(holds, Address | Name));
    let sheet = Sheet::read_or_new(&path, &required.map(|(name, _)| *name).collect::<Vec<_>>())?;
    // An editor empties a file before it writes it, and so does a redirection that fails.
    ensure!(
        sheet.has_header() || !path.exists(),
        "{name}.csv is empty; to remove its rows, delete it or leave its header in it"
    );
    let names: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
    sheet.refuse_repeated(&names).with_context(|| path.display().to_string())?;
    let places: Vec<_> = names.iter().map(|name| sheet.column(name)).collect();
    refuse_misnamed(&sheet, &names).with_context(|| path.display().to_string())?;
    let read = |row: Row| {
        let cell = |(&(name, holds), &at): (&(&str, Holds), _)| {
            spelled(row.get(at), holds).with_context(|| name.to_owned())
        };
        let cells = columns.iter().zip(&places).map(cell).collect::<Result<Vec<_>>>();
        let cells = cells.and_then(|cells| check_range(name, &cells).map(|()| cells));
        let failed =
            |error| Notice::Error(format!("{}, line {}: {error:#}", path.display(), row.line));
        cells.map_err(|error| notify(failed(error))).ok()
    };
    let rows = sheet.rows.into_iter().filter_map(read).collect();
    Ok(Table { name, columns: names.into_iter().map(String::from).collect(), rows })
}

/// The columns that pick an ABI, and words that another name for each would have.
const OTHER_NAMES: [(&str, &[&str]); 6] = [
    ("implementation_address", &["impl", "logic"]),
    ("abi_source_address", &["abi", "impl", "sourceaddr"]),
    ("child_abi_source_address", &["abi", "impl", "sourceaddr"]),
    ("chain_id", &["chain", "network"]),
    ("from_block", &["block", "from", "start", "first"]),
    ("to_block", &["block", "to", "end", "last", "until"]),
];

/// A user's own column is fine, unless it may be meant for one that picks an ABI.
fn refuse_misnamed(sheet: &Sheet, names: &[&str]) -> Result<()> {
    let is_lacking = |name: &str| names.contains(&name) && sheet.column(name).is_none();
    for (name, words) in OTHER_NAMES.into_iter().filter(|(name, _)| is_lacking(name)) {
        for other in sheet.other_columns(names) {
            let letters = normalized(other);
            // These two are inside many other words.
            let has = |word: &&str| match *word {
                "to" | "end" => letters == *word,
                _ => letters.contains(word),
            };
            ensure!(
                !words.iter().any(has),
                "it has the column {other:.60} but no {name}; rename that column, or add {name} too"
            );
        }
    }
    Ok(())
}

fn spelled(cell: &str, holds: Holds) -> Result<String> {
    let refused = |expected| anyhow!("{:?} is not {expected}", format!("{cell:.60}"));
    Ok(match (holds, cell) {
        (Name, "") => return Err(anyhow!("it is empty")),
        (Name | Text, _) => cell.into(),
        (Source, _) if is_blank(&without_invisible(cell)) => String::new(),
        (Source, _) if standards::named(&without_invisible(cell)).is_some() => {
            without_invisible(cell).to_lowercase().replace(['-', '_', ' '], "")
        }
        (Source, _) => spelled(cell, Address).map_err(|_| refused("an address or a standard"))?,
        (Address, _) => format!("{:#x}", parse_address(cell)?),
        // Data frames write other words into an empty cell. A person who writes this does not know.
        (FirstBlock, _) if cell.eq_ignore_ascii_case("n/a") => return Err(refused("a block")),
        (Number | FirstBlock, _) => whole_number(cell)?.to_string(),
        (Flag, _) => match (&*cell.to_lowercase(), whole_number(cell)) {
            ("true", _) | (_, Ok(1)) => "1".into(),
            ("false", _) | (_, Ok(0)) => "0".into(),
            _ => return Err(refused("0 or 1")),
        },
    })
}

fn check_range(table: &str, cells: &[String]) -> Result<()> {
    if let ("abi_versions", [.., from, to]) = (table, cells) {
        let (from, to): (u64, u64) = (from.parse()?, to.parse()?);
        ensure!(to == 0 || from <= to, "from_block {from} is above to_block {to}");
    }
    Ok(())
}
