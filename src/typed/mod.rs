//! Plans a typed view for each event or function of an ABI: its name, its columns, and its rows.
//!
//! A plan's SQL reads what `sql/dbt/macros/pipeline/typed.sql` provides: `_evm_word0` to `_evm_word3`
//! and `_evm_bytes`, which are raw bytes, the decoder's `_evm_decoded` and `_evm_values`, and
//! `_evm_is_chosen`, which says that the contract's version has this entry and none of its rivals.

mod fit;
#[cfg(feature = "cli")]
pub mod from_maps;
mod from_text;
mod from_words;
mod names;
#[cfg(feature = "cli")]
mod namings;
pub mod quote;

use std::collections::HashMap;

use alloy_primitives::hex;
use serde::{Deserialize, Serialize};

use crate::abi::{Abi, Entry, Kind, Param, Scalar, Type, keys, moves_a_name};
use from_text::{column_type, from_text};
use from_words::{Place, from_words, places};
pub use names::Names;
#[cfg(feature = "cli")]
pub use names::shortened;
use names::{snake_case, view_name};

/// Names the first parameter of the other entries that a view's rows might belong to.
const RIVAL_KEY: &str = "rival";

/// What a view's name ends with, and the names of its two forms that take a range.
const RANGE_SUFFIXES: [&str; 3] = ["", "_by_block", "_by_time"];

/// `Decimal(38, 0)`, which nuthatch's `_dec` columns have.
const DECIMAL_DIGITS: usize = 38;

#[derive(Deserialize)]
pub struct Request {
    /// `event` or `function`.
    pub kind: String,
    /// What each view's name starts and ends with.
    pub prefix: String,
    pub suffix: String,
    /// The names of the columns that are no parameters.
    pub other_columns: Vec<String>,
    pub decimal_columns: bool,
}

#[derive(Serialize)]
pub struct Plan {
    pub view: String,
    pub name: String,
    pub signature: String,
    /// In hex. An anonymous event has none.
    pub selector: Option<String>,
    topic_count: usize,
    /// True for the rows that decode as this entry, of those with its selector and topic count.
    pub condition: String,
    /// Another event has this hash and topic count, and indexes or orders its parameters otherwise.
    is_ambiguous: bool,
    /// What the decoder is given, if the condition or a column needs it.
    pub abi: Option<String>,
    /// The same without the entry's rivals.
    own_abi: String,
    /// The entry with its parameters' names.
    named_abi: String,
    pub columns: Vec<Column>,
}

#[derive(Serialize)]
pub struct Column {
    pub name: String,
    pub r#type: String,
    pub abi_type: Option<String>,
    expression: String,
    pub needs_decoder: bool,
}

pub fn plans(abi: &Abi, request: &Request) -> Vec<Plan> {
    // Entries that differ only in their parameters' names are one, unless an event's name moves.
    let mut seen = HashMap::<_, Vec<&Entry>>::new();
    let entries: Vec<_> = (abi.entries.iter())
        .filter(|entry| entry.kind.keyword() == request.kind)
        .filter(|entry| {
            let indexed: Vec<_> = entry.inputs.iter().map(|param| param.indexed).collect();
            let kept = seen.entry((entry.signature(), indexed, entry.anonymous)).or_default();
            let is_new = kept.iter().all(|other| are_told_apart(entry, other));
            kept.extend(is_new.then_some(*entry));
            is_new
        })
        .map(|entry| (entry, hex::encode(entry.selector())))
        .collect();
    let mut name_uses = HashMap::<_, usize>::new();
    let mut by_lookup = HashMap::<_, Vec<_>>::new();
    for (entry, selector) in &entries {
        *name_uses.entry(snake_case(&entry.name)).or_default() += 1;
        by_lookup.entry(lookup(entry, selector)).or_default().push(*entry);
    }
    let named = entries.iter().filter(|(entry, _)| !entry.anonymous);
    let named: Vec<_> = named.map(|(_, selector)| selector.as_str()).collect();
    let mut names = Names::default();
    let plan = |(entry, selector): &(&Entry, String)| {
        let Request { prefix, suffix, .. } = request;
        let view = view_name(prefix, entry, name_uses[&snake_case(&entry.name)] > 1, suffix);
        let rivals = &by_lookup[&lookup(entry, selector)];
        let (columns, condition) = (columns(entry, request), fit::is_picked(entry, rivals));
        let needs_decoder = condition.is_none() || columns.iter().any(|c| c.needs_decoder);
        let condition = condition.unwrap_or_else(|| fit::decoder_picked(entry));
        Plan {
            view: names.claim(&view, &RANGE_SUFFIXES),
            name: entry.name.clone(),
            signature: entry.signature(),
            selector: (!entry.anonymous).then(|| selector.clone()),
            topic_count: entry.topic_count(),
            condition: condition + &fit::and_is_not_named(entry, &named),
            is_ambiguous: entry.kind == Kind::Event && !entry.anonymous && rivals.len() > 1,
            abi: needs_decoder.then(|| marked_abi(entry, rivals)),
            own_abi: marked_abi(entry, &[entry]),
            named_abi: format!("[{}]", entry.to_compact_json()),
            columns,
        }
    };
    entries.iter().map(plan).collect()
}

/// For dbt, which asks through the UDF: a `Request` as JSON, and each plan as JSON.
pub fn plans_as_json(request: &[u8], abi: &[u8]) -> serde_json::Result<Vec<String>> {
    let plans = plans(&Abi::parse(abi), &serde_json::from_slice(request)?);
    plans.iter().map(serde_json::to_string).collect()
}

/// Of two entries with one signature.
fn are_told_apart(entry: &Entry, other: &Entry) -> bool {
    entry.kind == Kind::Event && !entry.anonymous && moves_a_name(&entry.inputs, &other.inputs)
}

/// Entries are rivals if this is equal.
fn lookup<'a>(entry: &Entry, selector: &'a str) -> (Option<&'a str>, usize) {
    ((!entry.anonymous).then_some(selector), entry.topic_count())
}

/// Views read values by position, so names are free to say which entry the decoder picked.
fn marked_abi(entry: &Entry, rivals: &[&Entry]) -> String {
    let marked = |other: &&Entry| {
        let mut copy = Entry { outputs: Vec::new(), ..(*other).clone() };
        copy.inputs.iter_mut().for_each(|param| param.name.clear());
        if let Some(first) = copy.inputs.first_mut().filter(|_| *other != entry) {
            first.name = RIVAL_KEY.into();
        }
        copy.to_compact_json()
    };
    format!("[{}]", rivals.iter().map(marked).collect::<Vec<_>>().join(","))
}

fn columns(entry: &Entry, request: &Request) -> Vec<Column> {
    let mut names = Names::from_iter(request.other_columns.iter().cloned());
    let params = keys(&entry.inputs).into_iter().zip(&entry.inputs).zip(places(entry)).zip(1..);
    let mut columns: Vec<_> = params
        .map(|(((key, param), place), position)| {
            let name = names.claim_column(&column_name(key, param));
            parameter(name, param, place, position)
        })
        .collect();
    let mut decimals = Vec::new();
    for (column, param) in columns.iter().zip(&entry.inputs).filter(|_| request.decimal_columns) {
        if let Type::Scalar(Scalar::Uint { bits: 65.. } | Scalar::Int { bits: 65.. }) = param.ty {
            let text = format!("toString({})", column.expression);
            let overflows = format!("length({text}) - startsWith({text}, '-') > {DECIMAL_DIGITS}");
            let decimal = format!("if({overflows}, NULL, toDecimal128OrNull({text}, 0))");
            let decimal = ("dec", format!("Nullable(Decimal({DECIMAL_DIGITS}, 0))"), decimal);
            let flag = ("overflow", "Bool".into(), format!("toBool({overflows})"));
            decimals.extend([decimal, flag].map(|(suffix, r#type, expression)| Column {
                name: names.claim_column(&format!("{}_{suffix}", column.name)),
                r#type,
                abi_type: None,
                expression,
                needs_decoder: column.needs_decoder,
            }));
        }
    }
    columns.append(&mut decimals);
    columns
}

/// A log has only the hash of an indexed value that is no scalar.
fn column_name(key: String, param: &Param) -> String {
    let is_hashed = param.indexed && !matches!(param.ty, Type::Scalar(_));
    if is_hashed { format!("{key}_hash") } else { key }
}

fn parameter(name: String, param: &Param, place: Place, position: usize) -> Column {
    let ty = from_words::stored_type(param);
    let native = from_words(&ty, place);
    Column {
        name,
        r#type: column_type(&ty),
        abi_type: Some(param.ty.to_string()),
        needs_decoder: native.is_none(),
        expression: native.unwrap_or_else(|| from_text(&ty, &format!("_evm_values[{position}]"))),
    }
}
