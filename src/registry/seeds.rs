//! `event_signatures.csv` and `function_signatures.csv`, in dbt-cerebro's columns.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use alloy_primitives::hex;
use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use serde_json::Value;

use super::ContractsFile;
use super::contracts::Stored;
use super::sheet::{Sheet, to_csv};
use crate::abi::{Abi, Entry, Kind, Param};
use crate::staged::Staged;

const EVENT_COLUMNS: &str = "contract_address,implementation_address,contract_name,event_name,\
    signature,anonymous,params,indexed_params,non_indexed_params";
const FUNCTION_COLUMNS: &str = "contract_address,implementation_address,contract_name,\
    function_name,signature,state_mutability,input_params,output_params";

/// The places of the two addresses and of the signature, in both seeds.
const IDENTITY: [usize; 3] = [0, 1, 4];

/// Writes both seeds, and returns a summary. A row of `contracts` that cannot be read makes
/// the run fail, and a run that fails removes nothing from the old seeds.
pub fn write_seeds(contracts: &ContractsFile, folder: &Path) -> Result<String> {
    let (abis, unreadable) = read_abis(contracts);
    let failure =
        format!("{unreadable} of the rows of {} cannot be read", contracts.path.display());
    ensure!(!abis.is_empty() || unreadable == 0, "{failure}; no seed was written");
    ensure!(!abis.is_empty(), "{} has no contracts; no seed was written", contracts.path.display());
    let seeds = [
        Seed::new(folder, Kind::Event, EVENT_COLUMNS, &abis)?,
        Seed::new(folder, Kind::Function, FUNCTION_COLUMNS, &abis)?,
    ];
    if unreadable > 0 && seeds.iter().any(|seed| !seed.dropped.is_empty()) {
        bail!("{failure}; the seeds would lose rows, and were left as they are");
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let staged = seeds.iter().map(Seed::stage).collect::<Result<Vec<_>>>()?;
    staged.into_iter().flatten().try_for_each(Staged::commit)?;
    seeds.iter().for_each(Seed::report_dropped);
    ensure!(unreadable == 0, "{failure}; the seeds hold the others");
    let summary = |seed: Seed| format!("Wrote {} rows to {}", seed.rows.len(), seed.path.display());
    Ok(seeds.map(summary).join("\n"))
}

/// The readable ABIs in the order of their addresses, and the count of the others.
fn read_abis(contracts: &ContractsFile) -> (Vec<(Stored<'_>, Abi)>, usize) {
    let (mut abis, mut unreadable) = (Vec::new(), 0);
    for row in contracts.rows() {
        let (path, line) = (contracts.path.display(), row.line);
        let place = format!("{path}, line {line}, contract {:.66} {:.66}", row.address, row.name);
        let abi = Abi::parse(row.abi_json.as_bytes());
        let problem = abi.main_problem().filter(|_| abi.entries.is_empty());
        let error = row.key().err().map(|error| error.to_string());
        if let Some(error) =
            error.or(problem.map(|problem| format!("cannot read the ABI: {problem}")))
        {
            eprintln!("error: {}: {error}", place.trim_end());
            unreadable += 1;
            continue;
        }
        for problem in &abi.problems {
            eprintln!("warning: {}: cannot read {problem}", place.trim_end());
        }
        if abi.entries.is_empty() {
            eprintln!("warning: {}: the ABI is empty", place.trim_end());
        }
        abis.push((row, abi));
    }
    abis.sort_by_cached_key(|(row, _)| row.key().ok());
    (abis, unreadable)
}

struct Seed {
    path: PathBuf,
    header: Vec<String>,
    rows: IndexSet<Vec<String>>,
    /// Rows of the old file that no ABI accounts for.
    dropped: Vec<Vec<String>>,
}

impl Seed {
    fn new(folder: &Path, kind: Kind, columns: &str, abis: &[(Stored, Abi)]) -> Result<Self> {
        let path = folder.join(format!("{}_signatures.csv", kind.keyword()));
        let header: Vec<_> = columns.split(',').map(String::from).collect();
        let mut rows = IndexSet::new();
        for (contract, abi) in abis {
            let mut own: Vec<_> = abi.of_kind(kind).map(|entry| row(contract, entry)).collect();
            own.sort();
            rows.extend(own);
        }
        let kept: HashSet<_> = rows.iter().map(|row| identity(row)).collect();
        let mut dropped = read_rows(&path, &header)?;
        dropped.retain(|row| !kept.contains(&identity(row)));
        Ok(Self { path, header, rows, dropped })
    }

    /// Its ending keeps dbt from loading it as a seed.
    fn dropped_path(&self) -> PathBuf {
        self.path.with_extension("csv.dropped")
    }

    fn stage(&self) -> Result<Vec<Staged>> {
        let file = |path: &Path, rows: &IndexSet<Vec<String>>| {
            Staged::user_file(path, &to_csv([&self.header].into_iter().chain(rows).cloned())?)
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

    fn report_dropped(&self) {
        if self.dropped.is_empty() {
            return;
        }
        eprintln!(
            "warning: dropped {} rows of {} that no ABI accounts for; they are saved in {}",
            self.dropped.len(),
            self.path.display(),
            self.dropped_path().display()
        );
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for row in &self.dropped {
            names.entry((&row[0], &row[2])).or_default().push(row[3].as_str());
        }
        for ((address, contract), names) in names {
            eprintln!("  {address} {contract}: {}", names.join(", "));
        }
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

fn row(contract: &Stored, entry: &Entry) -> Vec<String> {
    let with_prefix = |address: &str| match address.len() {
        0 => String::new(),
        len => format!("0x{}", &address[len - 40..]),
    };
    let mut row = vec![
        with_prefix(contract.address),
        with_prefix(contract.implementation),
        contract.name.into(),
        entry.name.clone(),
        hex::encode(entry.selector()),
    ];
    let plain = |params| params_json(params, false, &|_| true);
    let flagged = |keep: &dyn Fn(&Param) -> bool| params_json(&entry.inputs, true, keep);
    if entry.kind == Kind::Event {
        row.push(u8::from(entry.anonymous).to_string());
        row.extend([flagged(&|_| true), flagged(&|p| p.indexed), flagged(&|p| !p.indexed)]);
    } else {
        row.extend([entry.mutability().into(), plain(&entry.inputs), plain(&entry.outputs)]);
    }
    row
}

/// Spaced and ordered as in dbt-cerebro's seeds, so that switching to ours changes no cell.
fn params_json(params: &[Param], with_indexed: bool, keep: &dyn Fn(&Param) -> bool) -> String {
    let one = |(param, position): (&Param, usize)| {
        let (ty, components) = param.ty.json_parts();
        let name = Value::from(param.name.as_str());
        let mut json = format!(r#"{{"name": {name}, "type": "{ty}", "position": {position}"#);
        if with_indexed {
            json += &format!(r#", "indexed": {}"#, param.indexed);
        }
        if let Some(components) = components {
            json += &format!(r#", "components": {}"#, params_json(components, false, &|_| true));
        }
        json + "}"
    };
    let kept = params.iter().zip(1..).filter(|(param, _)| keep(param));
    format!("[{}]", kept.map(one).collect::<Vec<_>>().join(", "))
}
