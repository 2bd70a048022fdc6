//! Takes contracts out of every file of a folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use alloy_primitives::Address;
use anyhow::{Result, bail, ensure};

use super::sheet::{Row, Sheet, lock_folder_of};
use super::{Notify, parse_address, whole_number};

/// Each file, its column of contracts, and its column of the sources that rows borrow from. The
/// ABIs come last, so that a run which is killed leaves no row without its ABI.
const FILES: [(&str, &str, Option<&str>); 7] = [
    ("abi_versions.csv", "address", Some("abi_source_address")),
    ("contracts_factory_registry.csv", "factory_address", Some("child_abi_source_address")),
    ("contracts_registry.csv", "address", Some("abi_source_address")),
    ("event_signatures.csv", "contract_address", None),
    ("function_signatures.csv", "contract_address", None),
    ("error_signatures.csv", "contract_address", None),
    ("contracts_abi.csv", "contract_address", None),
];

struct File {
    path: PathBuf,
    sheet: Sheet,
    removed: Vec<Row>,
    source_column: Option<usize>,
}

/// With a `chain`, only the rows that name it go. Returns each changed file, and how many rows it lost.
pub fn remove_contracts(
    dir: &Path,
    contracts: &[Address],
    chain: Option<u64>,
    notify: Notify,
) -> Result<Vec<(PathBuf, usize)>> {
    ensure!(dir.is_dir(), "{} is not a folder", dir.display());
    let _lock = lock_folder_of(&dir.join(FILES[0].0))?;
    let (mut files, mut found) = (Vec::new(), HashSet::new());
    for (name, key, source) in FILES {
        let path = dir.join(name);
        let mut sheet = Sheet::read_or_new(&path, &[key])?;
        let (key, chain_id) = (sheet.column(key), sheet.column("chain_id"));
        let goes = |row: &mut Row| {
            let is_on_chain = chain.is_none() || whole_number(row.get(chain_id)).ok() == chain;
            let address = address_in(row, key).filter(|one| is_on_chain && contracts.contains(one));
            found.extend(address);
            address.is_some()
        };
        let removed = sheet.rows.extract_if(.., goes).collect();
        let source_column = source.and_then(|name| sheet.column(name));
        files.push(File { path, sheet, removed, source_column });
    }
    if let Some(absent) = contracts.iter().find(|contract| !found.contains(*contract)) {
        let on_chain = chain.map(|chain| format!(" with the chain_id {chain}")).unwrap_or_default();
        bail!("no row{on_chain} is about {absent:#x}; `abi list` shows the folder's contracts");
    }
    refuse_borrowed(&files)?;
    files.retain(|file| !file.removed.is_empty());
    let staged = files.iter().map(|file| file.sheet.staged(&file.path, &[], notify));
    staged.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(|file| file.commit())?;
    Ok(files.into_iter().map(|file| (file.path, file.removed.len())).collect())
}

/// A contract that loses the ABI which it borrows would stop being decoded.
fn refuse_borrowed(files: &[File]) -> Result<()> {
    let abis = files.last().expect("the ABIs come last");
    let columns =
        ["contract_address", "implementation_address"].map(|name| abis.sheet.column(name));
    let sources_in = |rows: &[Row]| -> HashSet<Address> {
        rows.iter()
            .flat_map(|row| columns.map(|column| address_in(row, column)))
            .flatten()
            .collect()
    };
    let lost = &sources_in(&abis.removed) - &sources_in(&abis.sheet.rows);
    for File { path, sheet, source_column, .. } in files {
        for row in &sheet.rows {
            if let Some(source) = address_in(row, *source_column).filter(|one| lost.contains(one)) {
                bail!(
                    "{}, line {} borrows the ABI of {source:#x}; remove that contract too, or give \
                    it another ABI; nothing was changed",
                    path.display(),
                    row.line
                );
            }
        }
    }
    Ok(())
}

fn address_in(row: &Row, column: Option<usize>) -> Option<Address> {
    parse_address(row.get(column)).ok()
}
