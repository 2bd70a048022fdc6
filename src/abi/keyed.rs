//! An ABI as a JSON object, with each entry under its name, its signature or its position.

use std::borrow::Cow;

use serde::Deserialize;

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
    // Prose, too, may start with "function".
    let is_prose = json.starts_with('"') && !json.contains(&format!(" {name}("));
    if is_prose || !is_plainly_an_entry(json) {
        return None;
    }
    Some(match name_of(json) {
        Some(None) if is_identifier(name) => format!(r#"{{"name":"{name}",{}"#, &json[1..]).into(),
        _ => json.into(),
    })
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
