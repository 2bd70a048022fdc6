//! Which entries of one form may share a view, though they name their parameters differently.
//!
//! A decoded row has only its map to show which entry read it, so the conditions compare its keys.

use std::sync::LazyLock;

use indexmap::IndexMap;

use super::quote::literal;
use crate::abi::{Abi, Entry, Param, Type, keys, moves_a_name, standards};

static STANDARDS: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let abis = standards::STANDARDS.iter().map(|(_, text)| Abi::parse(text.as_bytes()));
    abis.flat_map(|abi| abi.entries).collect()
});

/// Entries that share a view by position, under the first one's names.
pub(super) struct Group<'a> {
    pub entries: Vec<&'a Entry>,
    /// Which of the rows of the form belong to it. All must hold.
    pub conditions: Vec<String>,
}

/// `own` are an alias's entries of one form, the first of which names the columns. `others` are
/// those of the whole folder.
///
/// Where two namings have one name in different places, each gets a group of its own. The rest
/// share one, which also takes the rows of any naming that is not known.
pub(super) fn groups<'a>(own: &[&'a Entry], others: &[&Entry]) -> Vec<Group<'a>> {
    let mut namings = IndexMap::<_, Vec<_>>::new();
    own.iter().for_each(|&entry| namings.entry(has_names(entry)).or_default().push(entry));
    let clash = |a: &Entry, b: &Entry| moves_a_name(&a.inputs, &b.inputs);
    let is_contested = |entry: &Entry| namings.values().any(|other| clash(entry, other[0]));
    // Beside `(src, dst)` and `(dst, src)`, only a standard says which of them `(from, to)` is.
    let is_shared = |entries: &[&Entry]| {
        !is_contested(entries[0]) || entries[0] == own[0] && is_standard(entries[0])
    };
    let shared_at = namings.values().position(|entries| is_shared(entries)).unwrap_or(0);

    let (mut groups, mut shared, mut unclaimed) = (Vec::new(), Vec::new(), Vec::new());
    for (at, (is_named, entries)) in namings.iter().enumerate() {
        if at == shared_at || is_shared(entries) {
            shared.extend(entries);
        } else {
            let conditions = unclaimed.iter().chain([is_named]).cloned().collect();
            groups.push(Group { entries: entries.clone(), conditions });
            unclaimed.push(format!("NOT ({is_named})"));
        }
    }
    let first: &Entry = shared[0];
    let misread = others.iter().filter(|other| clash(other, first)).map(|other| has_names(other));
    for is_named in indexmap::IndexSet::<_>::from_iter(misread) {
        if !namings.contains_key(&is_named) {
            unclaimed.push(format!("(NOT ({is_named}) OR {})", has_names(first)));
        }
    }
    groups.insert(shared_at, Group { entries: shared, conditions: unclaimed });
    groups
}

fn is_standard(entry: &Entry) -> bool {
    STANDARDS.iter().any(|standard| standard.name == entry.name && standard.inputs == entry.inputs)
}

/// True for the rows that have this entry's names. An empty array shows none, and so fits any.
fn has_names(entry: &Entry) -> String {
    let mut conditions = vec![format!("mapKeys(_evm_params) = {}", key_list(&entry.inputs))];
    for (param, position) in entry.inputs.iter().zip(1..) {
        has_components(&param.ty, &format!("mapValues(_evm_params)[{position}]"), &mut conditions);
    }
    conditions.join(" AND ")
}

/// `place` is a JSON value, and the positions that lead to this type in it.
fn has_components(ty: &Type, place: &str, conditions: &mut Vec<String>) {
    match ty {
        Type::Array(element, _) => has_components(element, &format!("{place}, 1"), conditions),
        Type::Tuple(fields) if !fields.is_empty() => {
            conditions.push(format!("has([{}, []], JSONExtractKeys({place}))", key_list(fields)));
            for (field, position) in fields.iter().zip(1..) {
                has_components(&field.ty, &format!("{place}, {position}"), conditions);
            }
        }
        _ => {}
    }
}

fn key_list(params: &[Param]) -> String {
    format!("[{}]", Vec::from_iter(keys(params).iter().map(|key| literal(key))).join(", "))
}
