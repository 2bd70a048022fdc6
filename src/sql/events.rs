//! Plans one typed view for each event of an ABI, with nuthatch's names and leading columns.

use std::collections::{HashMap, HashSet};

use alloy_primitives::hex;
use serde::Serialize;

use super::column_type::typed;
use crate::abi::{Abi, Entry, Kind, Param, Scalar, Type, keys};

/// Names the first parameter of the other events that a view's logs might belong to.
pub(super) const RIVAL_KEY: &str = "rival";

/// What `sql/sources.sql` adds to a view's name.
const TWIN_SUFFIXES: [&str; 3] = ["", "_by_block", "_by_time"];

/// The name, type and expression of each; `sql/events.sql` provides what they read.
const LEADING_COLUMNS: [(&str, &str, &str); 7] = [
    ("block_number", "UInt64", "_evm_block"),
    (
        "block_hash",
        "String",
        "if(empty(_evm_hash(_evm_block_hash)), '', _evm_hex(_evm_hash(_evm_block_hash)))",
    ),
    ("block_timestamp", "UInt64", "ifNull(toUInt64(toDateTime(_evm_time, 'UTC')), 0)"),
    ("tx_hash", "String", "_evm_hex(_evm_hash(_evm_transaction))"),
    ("log_index", "UInt64", "_evm_index"),
    ("address", "String", "_evm_hex(_evm_address(_evm_emitter))"),
    ("_seq", "UInt64", "bitOr(bitShiftLeft(_evm_block, 20), bitAnd(_evm_index, 0xFFFFF))"),
];

#[derive(Serialize)]
pub struct EventView {
    name: String,
    signature: String,
    /// Absent for an anonymous event.
    topic: Option<String>,
    abi: String,
    columns: Vec<Column>,
}

#[derive(Serialize)]
struct Column {
    name: String,
    type_name: String,
    abi_type: Option<String>,
    expression: String,
}

pub fn event_views(alias: &str, abi: &Abi, with_decimals: bool) -> Vec<EventView> {
    // Events that differ only in their parameters' names are one event.
    let mut seen = HashSet::new();
    let events: Vec<_> = abi
        .of_kind(Kind::Event)
        .filter(|event| {
            let indexed: Vec<_> = event.inputs.iter().map(|param| param.indexed).collect();
            seen.insert((event.signature(), indexed, event.anonymous))
        })
        .map(|event| (event, hex::encode(event.hash())))
        .collect();
    let mut name_uses = HashMap::<_, usize>::new();
    events
        .iter()
        .for_each(|(event, _)| *name_uses.entry(snake_case(&event.name)).or_default() += 1);
    let mut names = Names::default();
    let view = |(event, hash): &(&Entry, String)| {
        let name = match snake_case(&event.name) {
            name if name_uses[&name] > 1 => format!("{alias}__{name}_{}", &hash[..4]),
            name => format!("{alias}__{name}"),
        };
        let rivals = events.iter().filter(|(_, other)| event.anonymous || other == hash);
        let entries = rivals.map(|(other, _)| marked(other, other != event).to_compact_json());
        EventView {
            name: names.claim(&name, &TWIN_SUFFIXES),
            signature: event.signature(),
            topic: (!event.anonymous).then(|| hash.clone()),
            abi: format!("[{}]", entries.collect::<Vec<_>>().join(",")),
            columns: columns(event, with_decimals),
        }
    };
    events.iter().map(view).collect()
}

pub fn schema_json(views: &[EventView]) -> String {
    let column = |column: &Column| serde_json::json!({ "name": column.name, "type": column.type_name, "abi_type": column.abi_type });
    let view = |view: &EventView| {
        serde_json::json!({
            "name": view.name,
            "signature": view.signature,
            "topic0": view.topic.as_ref().map(|topic| format!("0x{topic}")),
            "columns": view.columns.iter().map(column).collect::<Vec<_>>(),
        })
    };
    format!("{:#}\n", serde_json::json!({ "views": views.iter().map(view).collect::<Vec<_>>() }))
}

/// Views read values by position, so names are free to say which event the decoder picked.
fn marked(event: &Entry, is_rival: bool) -> Entry {
    let mut event = event.clone();
    event.inputs.iter_mut().for_each(|param| param.name.clear());
    if let Some(first) = event.inputs.first_mut().filter(|_| is_rival) {
        first.name = RIVAL_KEY.into();
    }
    event
}

fn columns(event: &Entry, with_decimals: bool) -> Vec<Column> {
    let mut names = Names::default();
    let mut column =
        |name: &str, (type_name, expression): (String, String), param: Option<&Param>| {
            // The view's own aliases start with this.
            let name = name.strip_prefix("_evm_").map_or(name.into(), |rest| format!("evm_{rest}"));
            let abi_type = param.map(|param| param.ty.to_string());
            Column { name: names.claim(&name, &[""]), type_name, abi_type, expression }
        };
    let mut columns: Vec<_> =
        LEADING_COLUMNS.map(|(name, ty, sql)| column(name, (ty.into(), sql.into()), None)).into();
    let mut wide = Vec::new();
    for ((key, param), position) in keys(&event.inputs).iter().zip(&event.inputs).zip(1..) {
        let text = format!("_evm_values[{position}]");
        let made = if param.indexed && !matches!(param.ty, Type::Scalar(_)) {
            column(&format!("{key}_hash"), typed(&Type::Bytes, &text), Some(param))
        } else {
            column(key, typed(&param.ty, &text), Some(param))
        };
        if let Type::Scalar(Scalar::Uint { bits: 65.. } | Scalar::Int { bits: 65.. }) = param.ty {
            wide.push((made.name.clone(), text));
        }
        columns.push(made);
    }
    for (name, text) in wide.into_iter().filter(|_| with_decimals) {
        let overflows = format!("length({text}) - startsWith({text}, '-') > 38");
        let decimal = format!("if({overflows}, NULL, toDecimal128OrNull({text}, 0))");
        let decimal = ("Nullable(Decimal(38, 0))".into(), decimal);
        columns.push(column(&format!("{name}_dec"), decimal, None));
        let flag = ("Bool".into(), format!("toBool({overflows})"));
        columns.push(column(&format!("{name}_overflow"), flag, None));
    }
    columns
}

/// As nuthatch does it, acronyms too: `URI` is `u_r_i`.
fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for c in name.chars() {
        if c.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(c.to_ascii_lowercase());
    }
    snake
}

#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    /// `name`, or `name_2`, `name_3` and so on: the first that is free with every suffix.
    fn claim(&mut self, name: &str, suffixes: &[&str]) -> String {
        let all = |name: &str| {
            suffixes.iter().map(|suffix| format!("{name}{suffix}")).collect::<Vec<_>>()
        };
        let numbered = (2..).map(|n| format!("{name}_{n}"));
        let mut candidates = std::iter::once(name.to_owned()).chain(numbered);
        let free = candidates.find(|name| all(name).iter().all(|n| !self.0.contains(n)));
        let free = free.expect("the candidates never end");
        self.0.extend(all(&free));
        free
    }
}
