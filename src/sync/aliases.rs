//! `--typed`: which contracts share a name for their typed views, and which events they have.
//!
//! A contract's aliases are its types, or else its name.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexMap;

use crate::abi::{Abi, Kind, standards};
use crate::registry::folder::Table;
use crate::registry::{Folder, Notice, Notify};
use crate::sql::Alias;

/// The aliases that are `wanted`, or all if that is an empty list, and the rows of `_evm_aliases`.
pub fn of(folder: &Folder, wanted: Option<&[String]>, notify: Notify) -> (Vec<Alias>, Table) {
    let table = |rows| Table {
        name: "_evm_aliases",
        columns: ["address", "alias"].map(String::from).into(),
        rows,
    };
    let Some(wanted) = wanted else { return (Vec::new(), table(Vec::new())) };
    let (mut abis, mut names) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
    let columns = ["contract_address", "implementation_address", "abi_json", "contract_name"];
    let mut rows: Vec<_> = folder.cells("contracts_abi", columns).collect();
    rows.sort_by_key(|[_, implementation, _, name]| (!implementation.is_empty(), *name));
    for [address, implementation, abi, name] in rows {
        for source in [address, implementation].into_iter().filter(|source| !source.is_empty()) {
            abis.entry(source).or_default().push(abi);
        }
        if !name.is_empty() {
            names.entry(address).or_insert(name);
        }
    }
    let name_of = |source: &str| names.get(source).map(|name| snake_case(name));

    // Each contract's types, and the sources of its ABIs.
    let mut contracts = BTreeMap::<_, (BTreeSet<_>, Vec<_>)>::new();
    let listed =
        folder.cells("contracts_registry", ["address", "contract_type", "abi_source_address"]);
    let versions = folder.cells("abi_versions", ["address", "abi_source_address"]);
    let own = folder.cells("contracts_abi", ["contract_address"]).map(|[own]| [own, "", own]);
    for [address, ty, source] in
        own.chain(listed).chain(versions.map(|[a, source]| [a, "", source]))
    {
        let (types, sources) = contracts.entry(address).or_default();
        types.extend(Some(snake_case(ty)).filter(|ty| !ty.is_empty()));
        sources.push(source);
    }

    let (mut found, mut members) = (BTreeMap::<_, (BTreeSet<&str>, Vec<_>)>::new(), Vec::new());
    for (address, (mut aliases, sources)) in contracts {
        if aliases.is_empty() {
            aliases.extend(sources.iter().find_map(|source| name_of(source)));
        }
        for alias in aliases {
            members.push(vec![address.to_owned(), alias.clone()]);
            found.entry(alias).or_default().0.extend(&sources);
        }
    }
    let columns = ["child_contract_type", "child_abi_source_address"];
    for [ty, source] in folder.cells("contracts_factory_registry", columns) {
        if let Some(alias) = Some(snake_case(ty)).filter(|ty| !ty.is_empty()).or(name_of(source)) {
            let (sources, children) = found.entry(alias).or_default();
            sources.insert(source);
            children.push([ty, source].map(String::from));
        }
    }

    let is_same = |a: &str, b: &str| snake_case(a).replace('_', "") == b.replace('_', "");
    let known = Vec::from_iter(found.keys().map(String::as_str)).join(", ");
    for name in wanted.iter().filter(|name| !found.keys().any(|alias| is_same(name, alias))) {
        notify(Notice::Warning(format!(
            "--typed: no contract has the alias {name}; there are: {known:.500}"
        )));
    }
    if found.is_empty() {
        notify(Notice::Warning(
            "--typed: no contract has a contract_type or a contract_name".into(),
        ));
    }
    found.retain(|alias, _| {
        !alias.is_empty() && (wanted.is_empty() || wanted.iter().any(|name| is_same(name, alias)))
    });
    members.retain(|row| found.contains_key(&row[1]));

    let alias = |(name, (sources, children)): (String, (BTreeSet<&str>, _))| {
        let own = sources.iter().flat_map(|source| abis.get(source)).flatten().copied();
        let standard = sources.iter().filter_map(|source| standards::named(source));
        let votes = own.map(|text| (text, 1)).chain(standard.map(|text| (text, u32::MAX)));
        Alias { name, children, abi: events_by_votes(votes) }
    };
    (found.into_iter().map(alias).collect(), table(members))
}

/// The events of these ABIs, those with the most votes first: the first names a view's columns.
fn events_by_votes<'a>(abis: impl Iterator<Item = (&'a str, u32)>) -> Abi {
    let mut texts = BTreeMap::<_, u64>::new();
    abis.for_each(|(text, votes)| *texts.entry(text).or_default() += u64::from(votes));
    let mut events = IndexMap::new();
    for (text, votes) in texts {
        for event in Abi::parse(text.as_bytes()).of_kind(Kind::Event) {
            events.entry(event.to_compact_json()).or_insert_with(|| (0, event.clone())).0 += votes;
        }
    }
    events.sort_by_key(|_, (votes, _)| Reverse(*votes));
    Abi { entries: events.into_values().map(|(_, event)| event).collect(), ..Abi::default() }
}

/// A word starts at a capital after a small letter or a digit, or at the last of several.
fn snake_case(name: &str) -> String {
    let (letters, mut snake) = (Vec::from_iter(name.chars()), String::new());
    for (at, letter) in letters.iter().enumerate() {
        let after_capital = at > 0 && letters[at - 1].is_uppercase();
        let before_small = letters.get(at + 1).is_some_and(|next| next.is_lowercase());
        if !letter.is_alphanumeric() || letter.is_uppercase() && (!after_capital || before_small) {
            snake.push('_');
        }
        snake.extend(letter.to_lowercase().filter(|small| small.is_alphanumeric()));
    }
    Vec::from_iter(snake.split('_').filter(|word| !word.is_empty())).join("_")
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_in_snake_case() {
        for (name, snake) in [
            ("UniswapV3Pool", "uniswap_v3_pool"),
            ("WETH9", "weth9"),
            ("ERC20Token", "erc20_token"),
            ("FiatTokenV2_2", "fiat_token_v2_2"),
            (" My `token`; ", "my_token"),
        ] {
            assert_eq!(super::snake_case(name), snake);
        }
    }
}
