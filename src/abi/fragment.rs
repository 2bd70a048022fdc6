//! Reads one entry of a JSON ABI.

use serde::Deserialize;
use serde_json::Value;

use super::problem::quote;
use super::{Entry, Kind, Param, Problem, signature};

#[derive(Deserialize)]
struct Fragment {
    #[serde(rename = "type")]
    kind: Option<String>,
    name: Option<String>,
    inputs: Option<Vec<JsonParam>>,
    outputs: Option<Vec<JsonParam>>,
    anonymous: Option<Value>,
    #[serde(rename = "stateMutability")]
    state_mutability: Option<Value>,
    constant: Option<Value>,
    payable: Option<Value>,
    evm_decode_problem: Option<Problem>,
}

#[derive(Deserialize)]
struct JsonParam {
    name: Option<String>,
    #[serde(rename = "type")]
    ty: String,
    indexed: Option<Value>,
    components: Option<Vec<JsonParam>>,
}

pub(super) fn read(json: &str, position: usize) -> Result<Entry, Problem> {
    let mut fragment = parse(json).map_err(|problem| problem.in_entry(position))?;
    if let Some(problem) = fragment.evm_decode_problem.take() {
        return Err(problem);
    }
    let name = fragment.name.take().unwrap_or_default();
    entry(&name, fragment).map_err(|problem| match name.as_str() {
        "" => problem.in_entry(position),
        name => problem.within(format_args!("entry {position}, {}", quote(name))),
    })
}

fn parse(json: &str) -> Result<Fragment, Problem> {
    if json.starts_with('{') {
        return serde_json::from_str(json).map_err(Problem::from_json);
    }
    // Runaway nesting is a limit, whatever is nested.
    serde_json::from_str::<Value>(json).map_err(Problem::from_json)?;
    Err(Problem::unreadable(format!("expected an object or a signature, found {}", quote(json))))
}

fn entry(name: &str, fragment: Fragment) -> Result<Entry, Problem> {
    let keyword = fragment.kind.as_deref().unwrap_or("function");
    let kind = Kind::named(keyword)
        .ok_or_else(|| Problem::unreadable(format!("unknown entry type {}", quote(keyword))))?;
    if kind.has_selector() && name.is_empty() {
        return Err(Problem::unreadable(format!("the {keyword} has no name")));
    }
    let state_mutability = match fragment.state_mutability {
        Some(Value::String(stated)) => stated,
        _ if flag(fragment.constant) == Ok(true) => "view".into(),
        _ if flag(fragment.payable) == Ok(true) => "payable".into(),
        _ => String::new(),
    };
    let entry = Entry {
        outputs: params(fragment.outputs.unwrap_or_default())?,
        anonymous: flag(fragment.anonymous)?,
        state_mutability,
        ..Entry::new(kind, name, params(fragment.inputs.unwrap_or_default())?)
    };
    Ok(entry.normalized())
}

fn params(list: Vec<JsonParam>) -> Result<Vec<Param>, Problem> {
    let param = |json: JsonParam| {
        let components = json.components.map(params).transpose()?;
        Ok(Param {
            name: json.name.unwrap_or_default(),
            ty: signature::read_type(&json.ty, components)?,
            indexed: flag(json.indexed)?,
        })
    };
    list.into_iter().map(param).collect()
}

/// ABIs that went through a database or a spreadsheet spell flags as numbers or strings.
fn flag(value: Option<Value>) -> Result<bool, Problem> {
    let text = match value {
        None => return Ok(false),
        Some(Value::Bool(flag)) => return Ok(flag),
        Some(other) => other.to_string(),
    };
    match text.trim_matches('"').to_ascii_lowercase().as_str() {
        "true" | "1" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(Problem::unreadable(format!("expected true or false, found {}", quote(&text)))),
    }
}
