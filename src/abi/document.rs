//! Finds the entries in whatever holds them: an array, an artifact, an explorer's reply, lines.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::problem::quote;
use super::{Entry, Problem, signature};

/// `result`, its list, `ABI`, its string and the array make the deepest real wrapping.
const MAX_WRAPPERS: usize = 8;

pub(super) enum Item<'a> {
    /// A JSON value that is still to be read.
    Fragment(&'a str),
    /// One signature. Without a keyword it is both an event and a function.
    Signature(Result<Vec<Entry>, Problem>),
}

#[derive(Deserialize)]
struct Wrapper<'a> {
    #[serde(borrow, alias = "ABI")]
    abi: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
}

pub(super) fn walk(text: &str, visit: &mut dyn FnMut(Item)) -> Result<(), Problem> {
    unwrap(text, MAX_WRAPPERS, visit)
}

fn unwrap(text: &str, wrappers: usize, visit: &mut dyn FnMut(Item)) -> Result<(), Problem> {
    let too_wrapped = || Problem::over_limit("the ABI is wrapped in too many JSON objects");
    let wrappers = wrappers.checked_sub(1).ok_or_else(too_wrapped)?;
    let mut text = text.trim_start_matches('\u{feff}').trim();
    while text.starts_with("//") {
        text = text.trim_start_matches(|c| c != '\n' && c != '\r').trim_start();
    }
    match text.as_bytes().first() {
        Some(b'"') => unwrap(&from_json::<String>(text)?, wrappers, visit)?,
        Some(b'[') => {
            for element in from_json::<Vec<&RawValue>>(text)? {
                match element.get() {
                    json if json.starts_with('"') => match from_json::<String>(json) {
                        Ok(text) => signatures(&text, visit),
                        Err(problem) => visit(Item::Signature(Err(problem))),
                    },
                    json => visit(Item::Fragment(json)),
                }
            }
        }
        Some(b'{') => match wrapped(text)? {
            Some(inner) => unwrap(inner, wrappers, visit)?,
            None => visit(Item::Fragment(text)),
        },
        _ => signatures(text, visit),
    }
    Ok(())
}

fn signatures(text: &str, visit: &mut dyn FnMut(Item)) {
    signature::read_all(&text.replace('\r', "\n")).for_each(|read| visit(Item::Signature(read)));
}

/// The part of a build artifact or of an Etherscan reply that holds the ABI.
fn wrapped(object: &str) -> Result<Option<&str>, Problem> {
    let Wrapper { abi, result, status } = from_json(object)?;
    if let Some(abi) = abi {
        return Ok(Some(abi.get()));
    }
    let result = result.map(RawValue::get);
    if status.is_some_and(|status| status.get().trim_matches('"') == "0") {
        let reply = quote(result.unwrap_or(object));
        return Err(Problem::unreadable(format!("it is an explorer's error reply: {reply}")));
    }
    let first_source = |result| serde_json::from_str::<Vec<Wrapper>>(result).ok()?.first()?.abi;
    Ok(result.map(|result| first_source(result).map_or(result, RawValue::get)))
}

fn from_json<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Problem> {
    serde_json::from_str(text).map_err(Problem::from_json)
}
