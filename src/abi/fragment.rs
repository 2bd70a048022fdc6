//! Reads one entry of a JSON ABI.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::budget::{Budget, MAX_PARAMS};
use super::entry::{MUTABILITIES, is_identifier};
use super::json::{Members, from_json};
use super::problem::quote;
use super::{AbiProblem, Entry, Kind, Param, guess, params};

/// All that an entry with neither `type` nor `inputs` may have. Much other JSON has a `name`.
const ENTRY_KEYS: [&str; 10] = [
    "type",
    "name",
    "inputs",
    "outputs",
    "anonymous",
    "stateMutability",
    "constant",
    "payable",
    "gas",
    "signature",
];

/// Go and C# write keys with a capital.
#[derive(Deserialize)]
struct Fragment<'a> {
    #[serde(rename = "type", alias = "Type")]
    kind: Option<String>,
    #[serde(alias = "Name")]
    name: Option<String>,
    #[serde(borrow, alias = "Inputs")]
    inputs: Option<Vec<JsonParam<'a>>>,
    #[serde(alias = "Outputs")]
    outputs: Option<Vec<JsonParam<'a>>>,
    #[serde(alias = "Anonymous")]
    anonymous: Option<&'a RawValue>,
    #[serde(rename = "stateMutability")]
    state_mutability: Option<&'a RawValue>,
    constant: Option<&'a RawValue>,
    payable: Option<&'a RawValue>,
    evm_decode_problem: Option<AbiProblem>,
    evm_decode_guess: Option<String>,
}

#[derive(Deserialize)]
struct JsonParam<'a> {
    #[serde(alias = "Name")]
    name: Option<String>,
    #[serde(rename = "type", alias = "Type")]
    ty: String,
    #[serde(borrow, alias = "Indexed")]
    indexed: Option<&'a RawValue>,
    #[serde(alias = "Components")]
    components: Option<Vec<JsonParam<'a>>>,
}

/// What tells an entry from other JSON.
#[derive(Deserialize)]
struct Marks {
    #[serde(rename = "type")]
    kind: Option<String>,
    inputs: Option<IgnoredAny>,
    #[serde(alias = "evm_decode_guess")]
    evm_decode_problem: Option<IgnoredAny>,
}

/// Whether this JSON could be nothing but an entry, readable or not.
pub(super) fn is_marked_as_entry(json: &str) -> bool {
    let is_marked = |marks: Marks| {
        marks.kind.as_deref().and_then(Kind::named).is_some()
            || marks.inputs.or(marks.evm_decode_problem).is_some()
    };
    json.starts_with('{') && serde_json::from_str(json).is_ok_and(is_marked)
}

/// Whether an object is taken for an entry where one is expected.
pub(super) fn is_entry(json: &str) -> bool {
    let has_only_entry_keys =
        |members: Members| members.0.iter().all(|(key, _)| ENTRY_KEYS.contains(&key.as_str()));
    is_marked_as_entry(json) || from_json(json).is_ok_and(has_only_entry_keys)
}

pub(super) fn read(
    json: &str,
    position: usize,
    budget: &mut Budget,
) -> Result<Vec<Entry>, AbiProblem> {
    let mut fragment = parse(json, budget).map_err(|problem| problem.in_entry(position))?;
    if let Some(problem) = fragment.evm_decode_problem.take() {
        return Err(problem);
    }
    if let Some(signature) = &fragment.evm_decode_guess {
        return guess::read(signature, budget).map_err(|problem| problem.within(quote(signature)));
    }
    let name = fragment.name.take().unwrap_or_default();
    let read = if fragment.kind.is_some() || fragment.inputs.is_some() || is_entry(json) {
        entry(&name, fragment, budget)
    } else {
        Err(AbiProblem::unreadable("it has neither `type` nor `inputs`, so it is no ABI entry"))
    };
    read.map(|entry| vec![entry]).map_err(|problem| match name.as_str() {
        "" => problem.in_entry(position),
        name => problem.within(format_args!("entry {position}, {}", quote(name))),
    })
}

fn parse<'a>(json: &'a str, budget: &mut Budget) -> Result<Fragment<'a>, AbiProblem> {
    // The parameters of a huge entry are counted before they are built.
    let opened = || json.bytes().filter(|byte| matches!(byte, b'{' | b'[')).count();
    if json.len() > MAX_PARAMS && opened() > 2 * MAX_PARAMS {
        budget.count_params(opened())?;
    }
    if json.starts_with('{') {
        return from_json(json);
    }
    // Runaway nesting is a limit, whatever is nested.
    if json.bytes().take_while(|byte| *byte == b'[').count() > params::MAX_READ_DEPTH {
        return Err(AbiProblem::too_deep());
    }
    Err(AbiProblem::unreadable(format!("expected an object or a signature, found {}", quote(json))))
}

fn entry(name: &str, fragment: Fragment, budget: &mut Budget) -> Result<Entry, AbiProblem> {
    let keyword = fragment.kind.as_deref().unwrap_or("function");
    let kind = Kind::named(keyword)
        .ok_or_else(|| AbiProblem::unreadable(format!("unknown entry type {}", quote(keyword))))?;
    if kind.has_selector() && name.is_empty() {
        return Err(AbiProblem::unreadable(format!("the {keyword} has no name")));
    }
    if kind.has_selector() && !is_identifier(name) {
        return Err(AbiProblem::no_identifier());
    }
    let stated = fragment.state_mutability.map_or("", |json| json.get().trim_matches('"'));
    let state_mutability = match MUTABILITIES.iter().find(|one| one.eq_ignore_ascii_case(stated)) {
        Some(stated) => stated,
        None if flag(fragment.constant) == Ok(true) => "view",
        None if flag(fragment.payable) == Ok(true) => "payable",
        None => "",
    };
    let inputs = param_list(fragment.inputs.unwrap_or_default(), budget)?;
    let entry = Entry {
        outputs: param_list(fragment.outputs.unwrap_or_default(), budget)?,
        anonymous: flag(fragment.anonymous)?,
        state_mutability: state_mutability.into(),
        ..Entry::new(kind, name, inputs)
    };
    Ok(entry.normalized())
}

fn param_list(list: Vec<JsonParam>, budget: &mut Budget) -> Result<Vec<Param>, AbiProblem> {
    let param = |json: JsonParam| {
        let components = json.components.map(|list| param_list(list, budget)).transpose()?;
        let unnamed = params::read_json_type(&json.ty, components, budget)?;
        Ok(Param { name: json.name.unwrap_or_default(), indexed: flag(json.indexed)?, ..unnamed })
    };
    list.into_iter().map(param).collect()
}

/// ABIs that went through a database or a spreadsheet spell flags as numbers or strings.
fn flag(json: Option<&RawValue>) -> Result<bool, AbiProblem> {
    let text = json.map_or("false", RawValue::get);
    let is = |word: &str| text.trim_matches('"').eq_ignore_ascii_case(word);
    match (is("true") || is("1"), is("false") || is("0")) {
        (false, false) => {
            Err(AbiProblem::unreadable(format!("expected true or false, found {}", quote(text))))
        }
        (flag, _) => Ok(flag),
    }
}
