//! The ABI that each combination of sources comes to, cut into excerpts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::lookup::{Lookups, Start, Verdict, start_of};
use super::{Combination, Source};
use crate::abi::{Abi, Entry, Kind, standards};
use crate::decode::Params;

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
    /// Whether it is a proxy's own entry, and an index of `filed`.
    by_source: foldhash::HashMap<Source, Vec<(bool, usize)>>,
}

struct Filed {
    name: String,
    is_anonymous: bool,
    owners: usize,
}

/// What serves any contract, by a count of topics (0 for a function or an error) and a selector.
pub struct Shared(pub BTreeMap<(usize, Start), SharedExcerpt>);

pub struct SharedExcerpt {
    pub is_catalogue: bool,
    pub text: Vec<u8>,
}

impl Shared {
    #[cfg(feature = "cli")]
    pub fn get(&self, topics: usize, selector: &[u8]) -> Option<&SharedExcerpt> {
        self.0.get(&(topics, start_of(selector)))
    }
}

impl Entries {
    pub fn new(kind: Kind) -> Self {
        Self { kind, filed: Default::default(), by_source: Default::default() }
    }

    /// Each owner is a contract and its implementation, which may be empty.
    pub fn add(&mut self, entry: Signature, owners: impl IntoIterator<Item = [Source; 2]>) {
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
        for owner in owners {
            filed.owners += 1;
            let is_proxy = owner[1].is_empty();
            for source in owner.into_iter().filter(|source| !source.is_empty()) {
                self.by_source.entry(source).or_default().push((is_proxy, at));
            }
        }
    }

    /// See `Lookups::get`. `spare` stands in for a combination that has no entries.
    pub fn excerpts<'a>(
        &self,
        combination: &Combination,
        spare: &[Source],
        lookups: &'a mut Lookups,
    ) -> Option<&'a Params> {
        let Combination { versions, borrowed, own, .. } = combination;
        let versions = self.abi(versions.chunks(1));
        let mut others = self.abi([borrowed, own.as_slice()]);
        if [&versions, &others] == ["[]"; 2] {
            others =
                Some(spare).filter(|spare| !spare.is_empty()).map(|spare| self.abi([spare]))?;
        }
        Some(lookups.get(self.kind, versions.as_bytes(), others.as_bytes()))
    }

    pub fn verdict(&self, versions: &[Source], event: &Entry) -> Verdict {
        Verdict::on(event, &Abi::parse(self.abi([versions]).as_bytes()))
    }

    /// The excerpts of an ABI that is given as text.
    pub fn excerpts_of<'a>(&self, abi: &[u8], lookups: &'a mut Lookups) -> &'a Params {
        lookups.get(self.kind, b"", abi)
    }

    /// The entries of each group of sources in turn. Within one, an implementation's come before its
    /// proxy's, and the order does not depend on how the rows were read.
    fn abi<'a>(&self, groups: impl IntoIterator<Item = &'a [Source]>) -> String {
        let mut texts = Vec::new();
        for sources in groups {
            let names = sources.iter().filter_map(|source| match source {
                Source::Name(name) => {
                    standards::named(name).map(|_| Value::from(&**name).to_string().into())
                }
                _ => None,
            });
            let filed = sources.iter().flat_map(|source| {
                let whole = source.address().map_or_else(|| source.clone(), Source::Contract);
                let is_plain = matches!(source, Source::Plain(_));
                let entries = self.by_source.get(&whole).into_iter().flatten();
                entries.filter(move |(is_proxy, _)| *is_proxy || !is_plain)
            });
            let mut filed: Vec<_> = filed
                .map(|&(is_proxy, at)| {
                    (is_proxy, self.filed.get_index(at).expect("filed").0.as_str())
                })
                .collect();
            filed.sort_unstable();
            texts.extend(
                names.chain(filed.into_iter().map(|(_, json)| std::borrow::Cow::from(json))),
            );
        }
        format!("[{}]", texts.join(","))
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
        for (abi, is_catalogue) in registered.chain([("known".into(), true)]) {
            let excerpts = self.excerpts_of(abi.as_bytes(), lookups);
            for (key, text) in excerpts.pairs() {
                let (start, fits) = (start_of(key), key[size_of::<Start>()]);
                for topics in (0..u8::BITS as usize).filter(|topics| fits >> topics & 1 == 1) {
                    let excerpt = || SharedExcerpt { is_catalogue, text: text.into() };
                    shared.entry((topics, start)).or_insert_with(excerpt);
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
