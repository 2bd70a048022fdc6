//! The folder's ABIs and their names, as the aliases need them.

use std::collections::{HashMap, HashSet};

use crate::abi::{Abi, Entry, Kind, standards};
use crate::registry::{Folder, is_explorer};
use crate::resolve::ANY_CHAIN;

/// A row of `contracts_abi`.
pub(super) struct Filed<'a> {
    /// Its place in the file.
    pub place: usize,
    pub address: &'a str,
    pub implementation: &'a str,
    pub chain: u64,
    pub text: &'a str,
    pub name: &'a str,
    /// The name is an explorer's, so another contract may have it by chance.
    pub is_fetched: bool,
}

pub(super) struct Abis<'a> {
    pub rows: Vec<Filed<'a>>,
    /// An implementation's row is found under its own address, and under its proxy's.
    by_source: HashMap<&'a str, Vec<usize>>,
    /// By their text, with the built-in ones that the folder names.
    parsed: HashMap<&'a str, Abi>,
}

impl<'a> Abis<'a> {
    pub fn of(folder: &'a Folder) -> Self {
        let columns = [
            "contract_address",
            "implementation_address",
            "chain_id",
            "abi_json",
            "contract_name",
            "source",
        ];
        let (mut rows, mut by_source) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for [address, implementation, chain, text, name, source] in
            folder.cells("contracts_abi", columns)
        {
            let (place, chain, is_fetched) = (rows.len(), chain_id(chain), is_explorer(source));
            rows.push(Filed { place, address, implementation, chain, text, name, is_fetched });
            for source in [address, implementation].into_iter().filter(|one| !one.is_empty()) {
                by_source.entry(source).or_default().push(place);
            }
        }
        let named = [
            ("contracts_registry", "abi_source_address"),
            ("abi_versions", "abi_source_address"),
            ("contracts_factory_registry", "child_abi_source_address"),
        ];
        let named = named.into_iter().flat_map(|(table, column)| folder.cells(table, [column]));
        let built_in = named.filter_map(|[source]| standards::named(source));
        let mut parsed = HashMap::new();
        for text in rows.iter().map(|row| row.text).chain(built_in) {
            parsed.entry(text).or_insert_with(|| Abi::parse(text.as_bytes()));
        }
        Self { rows, by_source, parsed }
    }

    pub fn filed_under(&self, source: &str) -> impl Iterator<Item = &Filed<'a>> + Clone {
        self.by_source.get(source).into_iter().flatten().map(|&place| &self.rows[place])
    }

    /// The texts of all that a source may lend, on any chain.
    pub fn lent_by(&self, source: &str) -> impl Iterator<Item = &'a str> {
        self.filed_under(source).map(|row| row.text).chain(standards::named(source))
    }

    pub fn entries(&self, text: &str) -> impl Iterator<Item = &Entry> {
        self.parsed[text].entries.iter()
    }

    pub fn all_entries(&self) -> impl Iterator<Item = &Entry> {
        let mut texts = Vec::from_iter(self.parsed.keys());
        texts.sort();
        texts.into_iter().flat_map(|text| self.entries(text))
    }

    /// The row that names a source on a chain. One that is `borrowed` may have it on another chain.
    pub fn namer(&self, source: &str, chain: u64, is_borrowed: bool) -> Option<Namer<'_>> {
        let named = self.filed_under(source).filter(|row| !row.name.is_empty());
        let usable = named.filter(|row| is_borrowed || [ANY_CHAIN, chain].contains(&row.chain));
        let rank = |row: &&Filed| {
            let is_elsewhere = (row.chain != chain, row.chain != ANY_CHAIN);
            (is_elsewhere, !row.implementation.is_empty(), row.address != source)
        };
        let row = usable.min_by_key(rank)?;
        let mut implementations = self.filed_under(row.address).filter(|other| {
            other.address == row.address
                && other.chain == row.chain
                && !other.implementation.is_empty()
        });
        let code = implementations.next().filter(|_| row.implementation.is_empty()).unwrap_or(row);
        // Release 0.3 saved a proxy under its own name, such as `ERC1967Proxy`.
        let is_library = row.is_fetched && row.name.to_lowercase().contains("proxy");
        let name = if is_library && !code.name.is_empty() { code.name } else { row.name };
        Some(Namer { row, name, text: code.text })
    }

    /// Whether two ABIs are those of one kind of contract: they have the same events, or with no
    /// events the same functions.
    pub fn are_related(&self, text: &str, other: &str) -> bool {
        let of_kind = |text, kind| HashSet::<_>::from_iter(self.parsed[text].of_kind(kind));
        let agree = |kind| of_kind(text, kind) == of_kind(other, kind);
        let has_events = self.parsed[text].of_kind(Kind::Event).next().is_some();
        text == other || agree(Kind::Event) && (has_events || agree(Kind::Function))
    }
}

/// Where a contract's name comes from.
#[derive(Clone, Copy)]
pub(super) struct Namer<'a> {
    pub row: &'a Filed<'a>,
    pub name: &'a str,
    /// The ABI of the code that has this name. For a proxy, it is an implementation's.
    pub text: &'a str,
}

pub(super) fn chain_id(cell: &str) -> u64 {
    cell.parse().expect("the folder has spelled it as a number")
}
