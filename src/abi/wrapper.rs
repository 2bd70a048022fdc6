//! Finds ABIs in the JSON that compilers, frameworks and explorers put around them.
//!
//! No tool is known by name. An ABI is what stands under one of `ABI_KEYS`, any array with
//! an element that is plainly an entry, or an object with entries under their names.

use std::borrow::Cow;
use std::collections::HashSet;

use super::json::{Members, elements, first_element, from_json};
use super::problem::quote;
use super::{AbiProblem, Kind, fragment, keyed};

/// solc's standard output inside a build record, inside an explorer's reply, is about half this.
const MAX_DEPTH: usize = 12;

/// Bounds the search of a JSON file that is something else altogether.
const MAX_VISITS: usize = 1_000_000;

/// In lower case. Tron spells it `entrys`.
const ABI_KEYS: [&str; 5] = ["abi", "entrys", "abi_json", "contractabi", "abidefinition"];
const NAME_KEYS: [&str; 3] = ["contractname", "contract_name", "name"];

/// Keys that lead to an ABI without saying whose it is.
const PLAIN_KEYS: [&str; 8] =
    ["result", "output", "data", "info", "metadata", "rawMetadata", "interface", "fragments"];

/// How many names a message lists.
const MAX_LISTED: usize = 30;

/// One ABI of a text, with nothing around it.
pub struct Found<'a> {
    /// Empty if the text does not say.
    pub name: String,
    /// The keys that lead to it, such as `contracts:src/Vault.sol:Vault`.
    pub path: String,
    pub abi: Cow<'a, str>,
}

impl Found<'_> {
    pub fn into_owned(self) -> Found<'static> {
        Found { abi: self.abi.into_owned().into(), ..self }
    }
}

/// The ABI of a text that holds just one, perhaps several times.
pub(super) fn only_abi(text: &str) -> Result<Cow<'_, str>, AbiProblem> {
    only_one(find_abis(text)?).map(|found| found.abi)
}

/// Fails with their names if the ABIs differ. Empty ones, as libraries have, are no rivals.
pub fn only_one(mut found: Vec<Found>) -> Result<Found, AbiProblem> {
    if found.len() > 1 {
        let first = found.remove(0);
        let mut seen = HashSet::from([without_spaces("[]")]);
        let is_new = seen.insert(without_spaces(&first.abi));
        found.retain(|other| seen.insert(without_spaces(&other.abi)));
        if is_new || found.is_empty() {
            found.insert(0, first);
        }
    }
    if found.len() > 1 {
        let names = list_names(&found);
        return Err(AbiProblem::unreadable(format!("it holds several contracts: {names}")));
    }
    found.pop().ok_or_else(|| AbiProblem::unreadable("it holds no ABI"))
}

/// Each ABI's name, or its path where the name would not tell it from another.
pub fn list_names(found: &[Found]) -> String {
    let is_unique = |name: &str| found.iter().filter(|other| other.name == name).count() == 1;
    let label = |one: &Found| quote(if is_unique(&one.name) { &one.name } else { &one.path });
    let mut names: Vec<_> = found.iter().take(MAX_LISTED).map(label).collect();
    if found.len() > MAX_LISTED {
        names.push(format!("and {} more", found.len() - MAX_LISTED));
    }
    names.join(", ")
}

fn without_spaces(json: &str) -> String {
    json.split_ascii_whitespace().collect()
}

/// Every ABI of a text, and at least one. A text that is no wrapper is its own ABI.
pub fn find_abis(text: &str) -> Result<Vec<Found<'_>>, AbiProblem> {
    let place = Place { name: "", path: "", depth: 0, is_abi: true };
    Search { visits: 0 }.value(text, place)
}

#[derive(Clone, Copy)]
struct Place<'a> {
    name: &'a str,
    path: &'a str,
    depth: usize,
    /// An ABI is expected here, so whatever stands here is taken for one.
    is_abi: bool,
}

impl Place<'_> {
    fn holds<'t>(self, abi: impl Into<Cow<'t, str>>) -> Vec<Found<'t>> {
        let path = self.path.trim_start_matches(':').into();
        vec![Found { name: self.name.into(), path, abi: abi.into() }]
    }
}

struct Search {
    visits: usize,
}

type Finds<'t> = Result<Vec<Found<'t>>, AbiProblem>;

impl Search {
    fn value<'t>(&mut self, text: &'t str, place: Place) -> Finds<'t> {
        self.visits += 1;
        if self.visits > MAX_VISITS || (place.depth > MAX_DEPTH && place.is_abi) {
            return Err(AbiProblem::over_limit("the ABI is wrapped in too many JSON values"));
        }
        if place.depth > MAX_DEPTH {
            return Ok(Vec::new());
        }
        let (text, inner) = (without_preamble(text), Place { depth: place.depth + 1, ..place });
        let found = match text.as_bytes().first() {
            Some(b'[' | b'{') if place.is_abi && has_escaped_quotes(text) => {
                self.string(&format!("\"{}\"", text.replace(char::is_control, " ")), inner)
            }
            Some(b'"') => self.string(text, inner),
            Some(b'[') => self.array(text, inner),
            Some(b'{') => self.object(text, inner),
            _ if place.is_abi => Ok(place.holds(text)),
            _ => Ok(Vec::new()),
        };
        found.or_else(|problem| {
            let is_fatal = place.is_abi || self.visits > MAX_VISITS;
            if is_fatal { Err(problem) } else { Ok(Vec::new()) }
        })
    }

    fn string<'t>(&mut self, json: &str, place: Place) -> Finds<'t> {
        Ok(self
            .value(&from_json::<String>(json)?, place)?
            .into_iter()
            .map(Found::into_owned)
            .collect())
    }

    fn array<'t>(&mut self, json: &'t str, place: Place) -> Finds<'t> {
        if first_element(json).is_some_and(is_plainly_an_entry) {
            return Ok(place.holds(json));
        }
        let (elements, mut found) = (elements(json)?, Vec::new());
        if elements.iter().any(|element| is_plainly_an_entry(element)) {
            return Ok(place.holds(json));
        }
        for (element, position) in elements.into_iter().zip(1..) {
            if element.starts_with(['{', '[']) {
                let path = &format!("{:.200}:{position}", place.path);
                found.extend(self.value(element, Place { path, is_abi: false, ..place })?);
            }
        }
        Ok(if found.is_empty() && place.is_abi { place.holds(json) } else { found })
    }

    fn object<'t>(&mut self, json: &'t str, place: Place) -> Finds<'t> {
        let members = from_json::<Members>(json)?.0;
        let member = |keys: &[&str]| {
            let with = |key: &&str| members.iter().find(|(k, _)| k.eq_ignore_ascii_case(key));
            keys.iter().filter_map(with).map(|(_, value)| *value).find(|value| *value != "null")
        };
        let entries = members.iter().map(|(key, json)| keyed::entry(key, json));
        if let Some(entries) = entries.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()) {
            return Ok(place.holds(keyed::joined(entries)));
        }
        if let Some(abi) = member(&ABI_KEYS) {
            let name = member(&NAME_KEYS).and_then(|name| from_json::<String>(name).ok());
            let name = name.as_deref().unwrap_or(place.name);
            return self.value(abi, Place { name, is_abi: true, ..place });
        }
        if place.is_abi {
            let result = member(&["result"]);
            if member(&["status"]).is_some_and(|status| status.trim_matches('"') == "0") {
                let reply = quote(result.unwrap_or(json));
                let cause = format!("it is an explorer's error reply: {reply}");
                return Err(AbiProblem::unreadable(cause));
            }
            if let Some(result) = result {
                return self.value(result, place);
            }
            if fragment::is_entry(json) {
                return Ok(place.holds(json));
            }
        }
        let (mut found, mut parts) = (Vec::new(), Vec::new());
        for (key, value) in &members {
            if let Some(entry) = place.is_abi.then(|| keyed::entry(key, value)).flatten() {
                parts.push(entry);
                continue;
            }
            // solc's combined output joins a file and a contract with a colon.
            let own = key.rsplit(':').next().filter(|key| !PLAIN_KEYS.contains(key));
            let name = &format!("{:.200}", own.unwrap_or(place.name));
            let path = &format!("{:.200}:{key:.200}", place.path);
            let inside = self.value(value, Place { name, path, is_abi: false, ..place })?;
            match &inside[..] {
                [one] if keyed::is_group(key) && one.abi.starts_with('[') => {
                    parts.push(one.abi.clone())
                }
                _ => found.extend(inside),
            }
        }
        if !parts.is_empty() {
            let bare = members.iter().filter(|(_, value)| keyed::is_bare_signature(value));
            parts.extend(bare.map(|(_, value)| Cow::from(*value)));
            found.extend(place.holds(keyed::joined(parts)));
        }
        if found.is_empty() && place.is_abi {
            let keys: Vec<_> = members.iter().take(MAX_LISTED).map(|(key, _)| &**key).collect();
            let keys = quote(&keys.join(", "));
            return Err(AbiProblem::unreadable(format!("no ABI is in the JSON with keys {keys}")));
        }
        Ok(found)
    }
}

/// JSON that was copied from between the quotes of a string, such as an explorer's `result`.
fn has_escaped_quotes(json: &str) -> bool {
    json.split_once('"').is_some_and(|(before, _)| before.ends_with('\\'))
}

fn without_preamble(text: &str) -> &str {
    let mut text = text.trim_start_matches('\u{feff}').trim();
    while text.starts_with("//") {
        text = text.trim_start_matches(|c| c != '\n' && c != '\r').trim_start();
    }
    text
}

/// An object with an entry's `type` or `inputs`, or a string that starts as a signature does.
pub(super) fn is_plainly_an_entry(json: &str) -> bool {
    match json.strip_prefix('"') {
        Some(text) => text
            .trim_start()
            .split_once(' ')
            .is_some_and(|(keyword, rest)| Kind::named(keyword).is_some() && rest.contains('(')),
        None => fragment::is_marked_as_entry(json),
    }
}
