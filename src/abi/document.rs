//! Reads the entries of a text in turn, whether they are JSON objects or signatures.

use super::budget::Budget;
use super::json::{elements, from_json};
use super::params::Definitions;
use super::{AbiProblem, Entry, fragment, signature, standards, wrapper};

/// Is given an entry's JSON, unless it is a signature, and what the entry reads as.
type Visit<'a> = &'a mut dyn FnMut(Option<&str>, Result<Vec<Entry>, AbiProblem>);

/// A problem that is returned spoils the whole ABI.
pub(super) fn walk(text: &str, visit: Visit) -> Result<(), AbiProblem> {
    let text = &*wrapper::only_abi(text)?;
    let mut items: Vec<_> = match text.as_bytes().first() {
        Some(b'[') => elements(text)?.into_iter().map(Item::of_element).collect(),
        Some(b'{') => vec![Item::Json(text)],
        _ => vec![Item::signatures(text)],
    };
    expand_built_in(&mut items);
    let (mut budget, mut definitions) = (Budget::default(), Definitions::default());
    for item in &items {
        if let Item::Signatures(text) = item {
            definitions.collect(text);
        }
    }
    for item in &items {
        match item {
            Item::Json(json) => {
                let position = budget.count_entry()?;
                visit(Some(json), fragment::read(json, position, &mut budget));
            }
            Item::Signatures(text) => {
                signature::read_all(text, &mut definitions, &mut budget, |read| visit(None, read))?;
            }
        }
    }
    budget.check()
}

/// Puts each built-in ABI in the place where it is first named.
fn expand_built_in(items: &mut [Item]) {
    let mut expanded = Vec::new();
    for item in items {
        if let Item::Signatures(text) = item
            && let Some(abi) = standards::named(text)
        {
            *text = if expanded.iter().any(|&done| std::ptr::eq(done, abi)) {
                String::new()
            } else {
                expanded.push(abi);
                abi.into()
            };
        }
    }
}

enum Item<'a> {
    Json(&'a str),
    Signatures(String),
}

impl<'a> Item<'a> {
    fn of_element(json: &'a str) -> Self {
        let string = json.starts_with('"').then(|| from_json::<String>(json).ok()).flatten();
        string.map_or(Self::Json(json), |text| Self::signatures(&text))
    }

    fn signatures(text: &str) -> Self {
        Self::Signatures(text.replace('\r', "\n"))
    }
}
