//! An ABI as a JSON object, with each entry under a key, such as its name or its position.

use std::borrow::Cow;

use serde::Deserialize;

use super::Abi;
use super::entry::is_identifier;
use super::json::{elements, from_json};
use super::wrapper::is_plainly_an_entry;

/// Keys that sort one ABI's entries by kind, as ethers' `Interface` does.
const GROUPS: [&str; 5] = ["events", "functions", "methods", "errors", "fragments"];

#[derive(Deserialize)]
struct Named {
    #[serde(alias = "Name")]
    name: Option<String>,
}

pub(super) fn is_group(key: &str) -> bool {
    GROUPS.iter().any(|group| key.eq_ignore_ascii_case(group))
}

/// The entry under a key, or the list of the overloads that have its name.
pub(super) fn entry<'a>(key: &str, json: &'a str) -> Option<Cow<'a, str>> {
    let name_of = |json| from_json::<Named>(json).ok().map(|named| named.name);
    if json.starts_with('[') {
        let is_overload = |one: &&'a str| {
            is_plainly_an_entry(one) && name_of(*one).flatten().is_some_and(|name| name == key)
        };
        let overloads = elements(json).ok()?;
        return (!overloads.is_empty() && overloads.iter().all(is_overload)).then_some(json.into());
    }
    let name = key.split('(').next().unwrap_or(key);
    if !is_plainly_an_entry(json) || is_prose(json, name) {
        return None;
    }
    Some(match name_of(json) {
        Some(None) if is_identifier(name) => format!(r#"{{"name":"{name}",{}"#, &json[1..]).into(),
        _ => json.into(),
    })
}

/// Prose, too, may start with "function". A signature with a fault in it is no prose, so that the
/// fault is reported.
fn is_prose(json: &str, key: &str) -> bool {
    let Ok(text) = from_json::<String>(json) else { return false };
    let name = text.split_once('(').and_then(|(start, _)| start.trim().split_once(' '));
    let name = name.map_or("", |(_, name)| name.trim());
    let is_closed = text.trim_end_matches([' ', ';']).ends_with(')');
    let reads = || Abi::parse(text.as_bytes()).problems.is_empty();
    !(name == key || !name.is_empty() && is_identifier(name) && (is_closed || reads()))
}

/// A string such as `"claim(uint256)"`. It counts only beside other entries.
pub(super) fn is_bare_signature(json: &str) -> bool {
    let text = json.strip_prefix('"').and_then(|text| text.strip_suffix(")\""));
    let name = text.and_then(|text| text.split_once('(')).map_or("", |(name, _)| name);
    !name.is_empty() && is_identifier(name)
}

/// One JSON array, of entries and of the elements of arrays.
pub(super) fn joined(parts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let inside = |part: &str| {
        part.strip_prefix('[')
            .and_then(|list| list.strip_suffix(']'))
            .unwrap_or(part)
            .trim()
            .to_owned()
    };
    let parts = parts.into_iter().map(|part| inside(part.as_ref())).filter(|part| !part.is_empty());
    format!("[{}]", parts.collect::<Vec<_>>().join(","))
}
