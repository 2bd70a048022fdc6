//! The rows of the signature tables: one for each event, function and error of each contract.

use alloy_primitives::hex;
use indexmap::IndexSet;
use serde_json::Value;

use super::address::without_invisible;
use super::contracts::Stored;
use super::sheet::defused;
use super::{ContractsFile, Notice, Notify, is_blank};
use crate::abi::{Abi, Entry, Kind, Param};
use crate::resolve::ANY_CHAIN;

/// Those of events and functions are dbt-cerebro's.
const TABLES: [(Kind, &str, &str); 3] = [
    (
        Kind::Event,
        "event_signatures",
        "event_name,signature,anonymous,params,indexed_params,non_indexed_params",
    ),
    (
        Kind::Function,
        "function_signatures",
        "function_name,signature,state_mutability,input_params,output_params",
    ),
    (Kind::Error, "error_signatures", "error_name,signature,params"),
];

const CONTRACT_COLUMNS: [&str; 3] = ["contract_address", "implementation_address", "contract_name"];

pub struct Signatures {
    pub tables: [SignatureTable; 3],
    /// How many rows of the file were read.
    pub readable: usize,
    /// How many were left out, each with a `Notice::Error`.
    pub unreadable: usize,
}

pub struct SignatureTable {
    /// Also the name of its CSV file.
    pub name: &'static str,
    pub header: Vec<String>,
    /// By address, and then by name.
    pub rows: IndexSet<Vec<String>>,
}

impl Signatures {
    pub fn of(contracts: &ContractsFile, notify: Notify) -> Self {
        let read = |row| read_abi(contracts, &row, notify).map(|abi| (row, abi));
        let mut abis: Vec<_> = contracts.rows().filter_map(read).collect();
        abis.sort_by_cached_key(|(row, _)| row.key().ok());
        let tables = TABLES.map(|(kind, name, columns)| {
            let header = CONTRACT_COLUMNS.into_iter().chain(columns.split(','));
            let header = header.chain(["chain_id"]).map(String::from);
            let mut rows = IndexSet::new();
            for (contract, abi) in &abis {
                let mut own: Vec<_> = abi.of_kind(kind).map(|entry| row(contract, entry)).collect();
                own.sort();
                rows.extend(own);
            }
            SignatureTable { name, header: header.collect(), rows }
        });
        Self { tables, readable: abis.len(), unreadable: contracts.rows().count() - abis.len() }
    }
}

fn read_abi(contracts: &ContractsFile, row: &Stored, notify: Notify) -> Option<Abi> {
    let (path, line) = (contracts.path.display(), row.line);
    let place = format!("{path}, line {line}, contract {:.66} {:.66}", row.address, row.name);
    let place = place.trim_end();
    if let Err(error) = row.key() {
        notify(Notice::Error(format!("{place}: {error:#}")));
        return None;
    }
    let abi = Abi::parse(row.abi_json.as_bytes());
    match abi.main_problem() {
        _ if !abi.entries.is_empty() => {}
        None => notify(Notice::Warning(format!("{place}: the ABI is empty"))),
        Some(problem) => {
            notify(Notice::Error(format!("{place}: cannot read the ABI: {problem}")));
            return None;
        }
    }
    for problem in &abi.problems {
        notify(Notice::Warning(format!("{place}: cannot read {problem}")));
    }
    Some(abi)
}

fn row(contract: &Stored, entry: &Entry) -> Vec<String> {
    // dbt-cerebro's seeds keep the letter case.
    let with_prefix = |cell: &str| {
        let text = without_invisible(cell);
        let digits = text.get(text.len().wrapping_sub(40)..).filter(|_| !is_blank(&text));
        digits.map(|digits| format!("0x{digits}")).unwrap_or_default()
    };
    let mut row = vec![
        with_prefix(contract.address),
        with_prefix(contract.implementation),
        defused(contract.name).into(),
        entry.name.clone(),
    ];
    let selector = hex::encode(entry.selector());
    let plain = |params| params_json(params, false, &|_| true);
    let flagged = |keep: &dyn Fn(&Param) -> bool| params_json(&entry.inputs, true, keep);
    match entry.kind {
        Kind::Event => {
            row.extend([selector, u8::from(entry.anonymous).to_string()]);
            row.extend([flagged(&|_| true), flagged(&|p| p.indexed), flagged(&|p| !p.indexed)]);
        }
        Kind::Function => {
            row.extend([selector, entry.mutability().into()]);
            row.extend([plain(&entry.inputs), plain(&entry.outputs)]);
        }
        // A dbt project that gives this seed no column types would take `1e345678` for a number.
        _ => row.extend([format!("0x{selector}"), plain(&entry.inputs)]),
    }
    row.push(contract.key().map_or(ANY_CHAIN, |filing| filing.chain_id).to_string());
    row
}

/// Spaced and ordered as in dbt-cerebro's seeds, so that switching to ours changes no cell.
fn params_json(params: &[Param], with_indexed: bool, keep: &dyn Fn(&Param) -> bool) -> String {
    let one = |(param, position): (&Param, usize)| {
        let (ty, components) = param.json_parts();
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
