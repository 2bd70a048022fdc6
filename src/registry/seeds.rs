//! Writes the signature tables as CSV files, which dbt calls seeds.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;

use super::sheet::{Sheet, to_csv};
use super::{ContractsFile, Notice, Notify, SignatureTable, Signatures};
use crate::registry::atomic_file::AtomicFile;

/// The places of the two addresses and of the signature, in every seed.
const IDENTITY: [usize; 3] = [0, 1, 4];

/// Writes the seeds, and returns a summary. A row of `contracts` that cannot be read makes
/// the run fail, and a run that fails removes nothing from the old seeds.
pub fn write_seeds(contracts: &ContractsFile, folder: &Path, notify: Notify) -> Result<String> {
    let Signatures { tables, readable, unreadable } = Signatures::of(contracts, notify);
    let failure =
        format!("{unreadable} of the rows of {} cannot be read", contracts.path.display());
    ensure!(readable > 0 || unreadable == 0, "{failure}; no seed was written");
    ensure!(readable > 0, "{} has no contracts; no seed was written", contracts.path.display());
    let seeds = tables.into_iter().map(|table| Seed::new(folder, table));
    let seeds = seeds.collect::<Result<Vec<_>>>()?;
    if unreadable > 0 && seeds.iter().any(|seed| !seed.dropped.is_empty()) {
        bail!("{failure}; the seeds would lose rows, and were left as they are");
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let staged = seeds.iter().map(Seed::stage).collect::<Result<Vec<_>>>()?;
    staged.into_iter().flatten().try_for_each(AtomicFile::commit)?;
    for seed in seeds.iter().filter(|seed| !seed.dropped.is_empty()) {
        notify(Notice::Warning(seed.describe_dropped()));
    }
    ensure!(unreadable == 0, "{failure}; the seeds hold the others");
    let summary =
        |seed: &Seed| format!("Wrote {} rows to {}", seed.rows.len(), seed.path.display());
    Ok(seeds.iter().map(summary).collect::<Vec<_>>().join("\n"))
}

struct Seed {
    path: PathBuf,
    header: Vec<String>,
    rows: IndexSet<Vec<String>>,
    /// Rows of the old file that no ABI accounts for.
    dropped: Vec<Vec<String>>,
}

impl Seed {
    fn new(folder: &Path, table: SignatureTable) -> Result<Self> {
        let SignatureTable { name, mut header, mut rows } = table;
        // With no chain to tell, the columns are dbt-cerebro's.
        if rows.iter().all(|row| row.last().is_some_and(|chain_id| chain_id == "0")) {
            header.pop();
            rows = rows.into_iter().map(|row| row[..header.len()].to_vec()).collect();
        }
        let path = folder.join(name).with_extension("csv");
        let kept: HashSet<_> = rows.iter().map(|row| identity(row)).collect();
        let mut dropped = read_rows(&path, &header)?;
        dropped.retain(|row| !kept.contains(&identity(row)));
        Ok(Self { path, header, rows, dropped })
    }

    /// Its ending keeps dbt from loading it as a seed.
    fn dropped_path(&self) -> PathBuf {
        self.path.with_extension("csv.dropped")
    }

    fn stage(&self) -> Result<Vec<AtomicFile>> {
        let file = |path: &Path, rows: &IndexSet<Vec<String>>| {
            AtomicFile::user_file(path, &to_csv([&self.header].into_iter().chain(rows).cloned())?)
        };
        let mut staged = Vec::new();
        if !self.dropped.is_empty() {
            let earlier = read_rows(&self.dropped_path(), &self.header)?;
            let all = earlier.into_iter().chain(self.dropped.clone()).collect();
            staged.push(file(&self.dropped_path(), &all)?);
        }
        staged.push(file(&self.path, &self.rows)?);
        Ok(staged)
    }

    fn describe_dropped(&self) -> String {
        let mut text = format!(
            "dropped {} rows of {} that no ABI accounts for; they are saved in {}",
            self.dropped.len(),
            self.path.display(),
            self.dropped_path().display()
        );
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for row in &self.dropped {
            names.entry((&row[0], &row[2])).or_default().push(row[3].as_str());
        }
        for ((address, contract), names) in names {
            text += &format!("\n  {address} {contract}: {}", names.join(", "));
        }
        text
    }
}

/// An existing seed's rows, in the order of `header`.
fn read_rows(path: &Path, header: &[String]) -> Result<Vec<Vec<String>>> {
    if !path.is_file() {
        return Ok(Vec::new());
    }
    let sheet = Sheet::read(path, &["contract_address", "signature"])
        .context("cannot tell what overwriting the old seed would drop; mend or remove it")?;
    let columns: Vec<_> = header.iter().map(|name| sheet.column(name)).collect();
    let cells = |row: &super::sheet::Row| columns.iter().map(|&at| row.get(at).into()).collect();
    Ok(sheet.rows.iter().map(cells).collect())
}

fn identity(row: &[String]) -> [String; 3] {
    IDENTITY.map(|at| row[at].to_lowercase().trim_start_matches("0x").into())
}
