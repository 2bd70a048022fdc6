//! Which contracts share the start of their typed views' names, and which entries they have.
//!
//! On each chain, a contract's aliases are its types, or else its name, or else that of the source
//! of its ABI.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexMap;

use super::abis::{Abis, Namer, chain_id};
use crate::abi::{Entry, Kind, Scalar, Type, keys, standards};
use crate::registry::Folder;
use crate::resolve::ANY_CHAIN;
use crate::typed::from_maps::form;
use crate::typed::shortened;

/// It leaves room for an event's name.
const MAX_ALIAS_BYTES: usize = 120;

#[derive(Default)]
pub(super) struct Alias<'a> {
    /// Each address with its chain, or with 0 for all.
    pub members: BTreeSet<(&'a str, u64)>,
    /// The chains on which a member for all chains has another alias.
    pub exceptions: BTreeSet<(&'a str, u64)>,
    pub factories: Vec<Factory<'a>>,
    /// The texts of its ABIs, each with the sources that have it.
    abis: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

/// A row of `contracts_factory_registry`.
#[derive(Clone, Copy)]
pub(super) struct Factory<'a> {
    pub address: &'a str,
    pub chain: u64,
    pub event: &'a str,
    pub path: &'a str,
    pub child_type: &'a str,
    pub child_source: &'a str,
    /// The factory is in the folder with an ABI that has the event, so its logs are decoded.
    pub is_decoded: bool,
    /// `path` is a parameter that holds one address.
    pub is_plain_address: bool,
}

/// A row that lists a contract.
#[derive(Clone, Copy)]
struct Listing<'a> {
    chain: u64,
    ty: &'a str,
    /// It is empty for the contract's own ABI.
    source: &'a str,
}

/// An address on one chain, or on all that none of its rows names.
struct Contract<'a> {
    address: &'a str,
    chain: u64,
    types: BTreeSet<String>,
    /// Each source, with the text of an ABI that it has.
    abis: Vec<(&'a str, &'a str)>,
    namer: Option<Namer<'a>>,
}

pub(super) fn of<'a>(folder: &'a Folder, abis: &'a Abis<'a>) -> BTreeMap<String, Alias<'a>> {
    let (contracts, mut aliases) = (contracts(folder, abis), BTreeMap::<String, Alias>::new());
    let factories = factories(folder, abis, &contracts);
    let mut lenders = Vec::new();
    for &factory in &factories {
        let namer = abis.namer(factory.child_source, factory.chain, true);
        let name = alias_name(factory.child_type).or_else(|| alias_name(namer?.name));
        if let Some(name) = name {
            lenders.extend(namer.filter(|namer| alias_name(namer.name).as_ref() != Some(&name)));
            let alias = aliases.entry(name).or_default();
            alias.factories.push(factory);
            alias.add_abis(
                abis.lent_by(factory.child_source).map(|text| (factory.child_source, text)),
            );
        }
    }
    // A view of the one pool that lends its ABI would pass for that of all the pools.
    let is_like_a_child = |contract: &Contract, namer: &Namer| {
        let is_alike =
            |lender: &Namer| lender.name == namer.name && abis.are_related(lender.text, namer.text);
        namer.row.address == contract.address
            && lenders.iter().any(is_alike)
            && factories.iter().all(|factory| factory.address != contract.address)
    };

    // What the user chose comes first, and then the explorers' names in the order of the file.
    let mut in_order = Vec::from_iter(&contracts);
    in_order.sort_by_key(|one| {
        one.namer
            .filter(|namer| one.types.is_empty() && namer.row.is_fetched)
            .map(|namer| namer.row.place)
    });
    let mut joined = BTreeMap::new();
    for contract in in_order {
        let mut names = contract.types.clone();
        if let Some(namer) =
            contract.namer.filter(|one| names.is_empty() && !is_like_a_child(contract, one))
        {
            names.extend(free_name(namer, &aliases, abis));
        }
        for name in &names {
            aliases.entry(name.clone()).or_default().add_abis(contract.abis.iter().copied());
        }
        joined.insert((contract.address, contract.chain), names);
    }
    for (&(address, chain), names) in &joined {
        let none = BTreeSet::new();
        let on_all =
            joined.get(&(address, ANY_CHAIN)).filter(|_| chain != ANY_CHAIN).unwrap_or(&none);
        for name in names.symmetric_difference(on_all) {
            let alias = aliases.get_mut(name).expect("it was joined");
            let set = if names.contains(name) { &mut alias.members } else { &mut alias.exceptions };
            set.insert((address, chain));
        }
    }
    aliases
}

/// An explorer's name that unrelated contracts have is told apart by the start of the address.
fn free_name(namer: Namer, aliases: &BTreeMap<String, Alias>, abis: &Abis) -> Option<String> {
    let name = alias_name(namer.name)?;
    let is_related =
        |alias: &Alias| alias.abis.keys().any(|text| abis.are_related(text, namer.text));
    if !namer.row.is_fetched || aliases.get(&name).is_none_or(is_related) {
        return Some(name);
    }
    let start = format!("{name}_");
    let mut others =
        aliases.range(start.clone()..).take_while(|(other, _)| other.starts_with(&start));
    let has_address =
        |other: &str| other[start.len()..].bytes().all(|byte| byte.is_ascii_hexdigit());
    if let Some((other, _)) = others.find(|(other, alias)| has_address(other) && is_related(alias))
    {
        return Some(other.clone());
    }
    let digits = &namer.row.address["0x".len()..];
    let with_address = (4..=digits.len()).map(|len| format!("{start}{}", &digits[..len]));
    // One address may be two such contracts, on two chains.
    let with_chain = format!("{start}{digits}{}", namer.row.chain);
    with_address.chain([with_chain]).find(|other| !aliases.contains_key(other))
}

fn contracts<'a>(folder: &'a Folder, abis: &'a Abis<'a>) -> Vec<Contract<'a>> {
    let own =
        abis.rows.iter().map(|row| (row.address, Listing { chain: row.chain, ty: "", source: "" }));
    let columns = ["address", "chain_id", "contract_type", "abi_source_address"];
    let versions = folder.cells("abi_versions", ["address", "chain_id", "abi_source_address"]);
    let versions = versions.map(|[address, chain, source]| [address, chain, "", source]);
    let listed = folder.cells("contracts_registry", columns).chain(versions);
    let listed = listed.map(|[address, chain, ty, source]| {
        (address, Listing { chain: chain_id(chain), ty, source })
    });
    let mut listings = BTreeMap::<_, Vec<_>>::new();
    own.chain(listed)
        .for_each(|(address, listing)| listings.entry(address).or_default().push(listing));

    let mut contracts = Vec::new();
    for (address, listings) in listings {
        // A source that a contract borrows on all chains may be another contract on each.
        let borrowed = listings.iter().filter(|listing| listing.chain == ANY_CHAIN);
        let lenders = borrowed.flat_map(|listing| abis.filed_under(listing.source));
        let chains =
            listings.iter().map(|listing| listing.chain).chain(lenders.map(|row| row.chain));
        for chain in BTreeSet::from_iter(chains) {
            let holds = |chain_id| [ANY_CHAIN, chain].contains(&chain_id);
            let holding = || listings.iter().filter(|listing| holds(listing.chain));
            let own = abis.filed_under(address).filter(|row| holds(row.chain));
            let lent =
                holding().flat_map(|one| abis.lent_by(one.source).map(|text| (one.source, text)));
            let lenders_name = || holding().find_map(|one| abis.namer(one.source, chain, true));
            contracts.push(Contract {
                address,
                chain,
                types: holding().filter_map(|listing| alias_name(listing.ty)).collect(),
                abis: own.map(|row| (address, row.text)).chain(lent).collect(),
                namer: abis.namer(address, chain, false).or_else(lenders_name),
            });
        }
    }
    contracts
}

/// `contracts` are sorted by address and chain.
fn factories<'a>(folder: &'a Folder, abis: &Abis, contracts: &[Contract]) -> Vec<Factory<'a>> {
    let columns = [
        "factory_address",
        "chain_id",
        "creation_event_name",
        "child_address_param",
        "child_contract_type",
        "child_abi_source_address",
    ];
    let factory = |[address, chain, event, path, child_type, child_source]: [&'a str; 6]| {
        let chain = chain_id(chain);
        let listed = &contracts[contracts.partition_point(|one| one.address < address)..];
        let listed = listed.iter().take_while(|one| one.address == address);
        let here =
            listed.filter(|one| chain == ANY_CHAIN || [ANY_CHAIN, chain].contains(&one.chain));
        let entries = here.flat_map(|one| &one.abis).flat_map(|(_, text)| abis.entries(text));
        let events =
            Vec::from_iter(entries.filter(|one| one.kind == Kind::Event && one.name == event));
        let has_address = |event: &&Entry| {
            let mut params = keys(&event.inputs).into_iter().zip(&event.inputs);
            params.any(|(key, param)| key == path && param.ty == Type::Scalar(Scalar::Address))
        };
        let (is_decoded, is_plain_address) = (!events.is_empty(), events.iter().all(has_address));
        Factory {
            address,
            chain,
            event,
            path,
            child_type,
            child_source,
            is_decoded,
            is_plain_address,
        }
    };
    folder.cells("contracts_factory_registry", columns).map(factory).collect()
}

impl<'a> Alias<'a> {
    fn add_abis(&mut self, abis: impl Iterator<Item = (&'a str, &'a str)>) {
        for (source, text) in abis {
            self.abis.entry(text).or_default().insert(source);
        }
    }

    /// A standard's come first, and then those that most sources have. `versions` are the ABIs that
    /// a child may have for a time, of which only other names for the alias's own entries count.
    pub fn entries<'e>(&self, kind: Kind, abis: &'e Abis, versions: &[&str]) -> Vec<&'e Entry> {
        let of_kind = |text| abis.entries(text).filter(move |entry| entry.kind == kind);
        let mut votes = IndexMap::<_, (bool, usize)>::new();
        for (text, sources) in &self.abis {
            let is_standard = sources.iter().any(|source| standards::named(source).is_some());
            for entry in of_kind(text) {
                let (in_standard, count) = votes.entry(entry).or_default();
                (*in_standard, *count) = (*in_standard || is_standard, *count + sources.len());
            }
        }
        votes.sort_by_key(|_, votes| Reverse(*votes));
        let mut entries = Vec::from_iter(votes.into_keys());
        if !self.factories.is_empty() {
            let forms = HashSet::<_>::from_iter(entries.iter().map(|entry| form(entry)));
            let of_versions = versions.iter().flat_map(|text| of_kind(text));
            entries.extend(of_versions.filter(|entry| forms.contains(&form(entry))));
        }
        entries
    }
}

/// The ABIs that `abi_versions` gives to addresses that no other file has, such as children.
pub(super) fn versions_of_unlisted<'a>(folder: &'a Folder, abis: &'a Abis<'a>) -> Vec<&'a str> {
    let listed = folder.cells("contracts_registry", ["address"]).map(|[address]| address);
    let listed = HashSet::<_>::from_iter(listed.chain(abis.rows.iter().map(|row| row.address)));
    let versions = folder.cells("abi_versions", ["address", "abi_source_address"]);
    let unlisted = versions.filter(|[address, _]| !listed.contains(address));
    Vec::from_iter(BTreeSet::from_iter(unlisted.flat_map(|[_, source]| abis.lent_by(source))))
}

pub(super) fn alias_name(name: &str) -> Option<String> {
    Some(shortened(&snake_case(name), MAX_ALIAS_BYTES)).filter(|alias| !alias.is_empty())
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
