//! The ABI that each combination of sources comes to, cut into excerpts.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use alloy_primitives::Address;
use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::lookup::{Excerpt, LayoutMatch, Lookups, Rivalry, rivals};
use super::{ANY_CHAIN, Chain, Combination, Filing, Source, SourceOnChain};
use crate::abi::{Abi, Entry, Kind, standards};

/// The columns of a signature table that describe an entry.
pub struct Signature<'a> {
    pub name: &'a str,
    pub anonymous: &'a str,
    pub inputs: &'a str,
    pub outputs: &'a str,
}

/// The registry's entries of one kind.
pub struct Entries {
    kind: Kind,
    /// By their JSON.
    filed: IndexMap<String, Filed, foldhash::fast::RandomState>,
    by_address: foldhash::HashMap<Address, Vec<Owned>>,
}

/// An entry of one ABI.
struct Owned {
    /// An index of `filed`.
    entry: usize,
    /// The ABI is no implementation's.
    is_plain: bool,
    chain_id: u64,
}

struct Filed {
    name: String,
    is_anonymous: bool,
    owners: usize,
}

/// What serves any contract, by a count of topics (0 for a function or an error) and a selector.
pub struct Shared(pub BTreeMap<(usize, u64), SharedExcerpt>);

pub struct SharedExcerpt {
    pub is_catalogued: bool,
    pub text: String,
}

impl Shared {
    #[cfg(feature = "cli")]
    pub fn get(&self, topics: usize, selector: &[u8]) -> Option<&SharedExcerpt> {
        self.0.get(&(topics, super::lookup::start_of(selector)))
    }
}

impl Entries {
    pub fn new(kind: Kind) -> Self {
        Self { kind, filed: Default::default(), by_address: Default::default() }
    }

    pub fn add(&mut self, entry: Signature, owners: impl IntoIterator<Item = Filing>) {
        let is_anonymous = matches!(&*entry.anonymous.to_lowercase(), "1" | "true");
        let json = format!(
            r#"{{"type":"{}","name":{},"anonymous":{is_anonymous},"inputs":{},"outputs":{}}}"#,
            self.kind.keyword(),
            Value::from(entry.name),
            params(entry.inputs),
            params(entry.outputs),
        );
        let slot = self.filed.entry(json);
        let at = slot.index();
        let filed = slot.or_insert(Filed { name: entry.name.into(), is_anonymous, owners: 0 });
        // An implementation's entries are filed under its proxy, and serve under either address.
        for Filing { contract, implementation, chain_id } in owners {
            filed.owners += 1;
            for address in implementation.into_iter().chain([contract]) {
                let owned = Owned { entry: at, is_plain: implementation.is_none(), chain_id };
                self.by_address.entry(address).or_default().push(owned);
            }
        }
    }

    /// `None` if neither the combination nor its `spare` sources have entries to look at.
    pub fn excerpts<'a>(
        &self,
        combination: &Combination,
        spare: &[Source],
        lookups: &'a mut Lookups,
    ) -> Option<&'a [Excerpt]> {
        let [versions, mut others] = self.abis(combination);
        if [&versions, &others] == ["[]"; 2] {
            if spare.is_empty() {
                return None;
            }
            let on_any_chain =
                |source: &Source| SourceOnChain { source: source.clone(), chain: Chain::Unknown };
            others = self.abi([&Vec::from_iter(spare.iter().map(on_any_chain))[..]]);
        }
        Some(lookups.get(self.kind, versions.as_bytes(), others.as_bytes()))
    }

    /// The excerpts of an ABI that is given as text.
    pub fn excerpts_of<'a>(&self, abi: &[u8], lookups: &'a mut Lookups) -> &'a [Excerpt] {
        lookups.get(self.kind, b"", abi)
    }

    pub fn layout_match(&self, versions: &[SourceOnChain], event: &Entry) -> LayoutMatch {
        LayoutMatch::of(event, &Abi::parse(self.abi([versions]).as_bytes()))
    }

    /// The entries that a row of this combination can pick, those that one row can pick together.
    pub fn rivals(&self, combination: &Combination) -> Vec<Vec<Entry>> {
        let [versions, others] = self.abis(combination).map(|abi| Abi::parse(abi.as_bytes()));
        let groups = rivals(self.kind, &versions, &others).into_values();
        groups.map(|group| group.into_iter().cloned().collect()).collect()
    }

    /// One of the entries that would give this combination's rows `ambiguous_abi`.
    #[cfg(feature = "cli")]
    pub fn conflicting(&self, combination: &Combination) -> Option<Entry> {
        // Entries can conflict only if they share a name, which is quick to rule out.
        let mut first_of_name = std::collections::HashMap::new();
        let mut owned = combination.all().flat_map(|source| self.owned_by(source));
        let has_namesakes = owned.any(|Owned { entry, .. }| {
            *first_of_name.entry(&self.filed[*entry].name).or_insert(entry) != entry
        });
        let has_standard = combination.all().any(|one| one.source.address().is_none());
        let rivals = (has_namesakes || has_standard).then(|| self.rivals(combination))?;
        rivals.into_iter().find(|rivals| Entry::any_conflict(rivals))?.pop()
    }

    /// The ABI of the versions, and that of the other sources.
    fn abis(&self, Combination { versions, borrowed, own, .. }: &Combination) -> [String; 2] {
        [self.abi(versions.chunks(1)), self.abi([borrowed, own.as_slice()])]
    }

    /// The entries of each group of sources in turn. Within one, an implementation's come before its
    /// proxy's, and the order does not depend on how the rows were read.
    fn abi<'a>(&self, groups: impl IntoIterator<Item = &'a [SourceOnChain]>) -> String {
        let mut texts = Vec::new();
        for sources in groups {
            for SourceOnChain { source, .. } in sources {
                if let Source::Name(name) = source
                    && standards::named(name).is_some()
                {
                    texts.push(Cow::from(Value::from(&**name).to_string()));
                }
            }
            let owned = sources.iter().flat_map(|source| self.owned_by(source));
            let mut filed = Vec::from_iter(owned.map(|one| (one.is_plain, self.json(one))));
            filed.sort_unstable();
            texts.extend(filed.into_iter().map(|(_, json)| Cow::from(json)));
        }
        format!("[{}]", texts.join(","))
    }

    /// An entry that was filed for this very chain shuts out its rivals that were filed for any.
    fn owned_by(&self, SourceOnChain { source, chain }: &SourceOnChain) -> Vec<&Owned> {
        let all = source.address().and_then(|address| self.by_address.get(&address));
        let is_plain = matches!(source, Source::Plain(_));
        let counts = |one: &&Owned| chain.takes(one.chain_id) && (one.is_plain || !is_plain);
        let mut owned = Vec::from_iter(all.into_iter().flatten().filter(counts));
        if let Chain::Id(_) = chain {
            let rivalry = |one: &Owned| {
                Abi::parse(self.json(one).as_bytes()).entries.first().map(Rivalry::of)
            };
            let specific = owned.iter().filter(|one| one.chain_id != ANY_CHAIN);
            let taken = HashSet::<_>::from_iter(specific.map(|one| rivalry(one)));
            owned.retain(|one| one.chain_id != ANY_CHAIN || !taken.contains(&rivalry(one)));
        }
        owned
    }

    fn json(&self, owned: &Owned) -> &str {
        self.filed.get_index(owned.entry).expect("it was filed").0
    }

    /// Of rival entries, that which most contracts have comes first, and the catalogue's only
    /// where no contract has one.
    pub fn shared(&self, lookups: &mut Lookups) -> Shared {
        // An anonymous event could claim the logs of any contract.
        let mut named: Vec<_> =
            self.filed.iter().filter(|(_, entry)| !entry.is_anonymous).collect();
        named.sort_by_key(|&(json, entry)| (&entry.name, Reverse(entry.owners), json));
        // Each name is an ABI of its own, as all together could pass the limits on one.
        let mut by_name: Vec<_> = named.chunk_by(|a, b| a.1.name == b.1.name).collect();
        by_name.sort_by_key(|entries| Reverse(entries[0].1.owners));
        let registered = by_name.into_iter().map(|entries| {
            let texts: Vec<_> = entries.iter().map(|(json, _)| json.as_str()).collect();
            (format!("[{}]", texts.join(",")), false)
        });
        let mut shared = BTreeMap::new();
        for (abi, is_catalogued) in registered.chain([("known".into(), true)]) {
            for excerpt in self.excerpts_of(abi.as_bytes(), lookups) {
                for &topics in &excerpt.topic_counts {
                    let new = || SharedExcerpt { is_catalogued, text: excerpt.text.clone() };
                    shared.entry((topics, excerpt.selector_start)).or_insert_with(new);
                }
            }
        }
        Shared(shared)
    }
}

/// Text that is not JSON becomes a value that spoils only its own entry.
fn params(text: &str) -> &str {
    match text {
        "" => "[]",
        json if serde_json::from_str::<IgnoredAny>(json).is_ok() => json,
        _ => "0",
    }
}
