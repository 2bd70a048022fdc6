//! The settings that we pin. Their one list is in the dbt package, which says why each group is there.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

const MACRO: &str = include_str!("../../sql/dbt/macros/pipeline/settings.sql");

type Group = BTreeMap<&'static str, &'static str>;

#[derive(Deserialize)]
#[serde(bound = "'de: 'static")]
struct Pinned {
    whole: Group,
    meaning: Group,
    limits: Group,
    writes: Group,
}

static PINNED: LazyLock<Pinned> = LazyLock::new(|| {
    let (_, rest) = MACRO.split_once("return(").expect("the macro returns the list");
    let (json, _) = rest.split_once(") }}").expect("the call of return ends");
    serde_json::from_str(json).expect("the list is JSON")
});

/// Whatever the user's profile says, a query gives all its rows or fails.
pub(super) fn for_queries<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
    let groups = [&PINNED.whole, &PINNED.meaning, &PINNED.limits];
    groups.into_iter().flatten().map(|(&name, &value)| (name, value))
}

/// A write is whole and done when it returns.
pub(super) fn for_writes<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
    PINNED.writes.iter().map(|(&name, &value)| (name, value))
}
