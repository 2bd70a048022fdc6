//! The ABI that each combination of sources comes to, cut into excerpts.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::KEY_OF_ALL;
use super::contracts::{Combination, Key};
use super::rows::{Cell, Entry, Source};
use crate::abi::{Kind, standards};
use crate::decode::Params;
use crate::udf::lookup::Lookups;

/// In a key of `Lookups`, the start of a selector comes before the bits of the topic counts that fit.
const START_BYTES: usize = 8;

pub(super) struct Entries {
    kind: Kind,
    filed: Vec<Filed>,
    /// Whether it is a proxy's own entry, and an index of `filed`.
    by_source: foldhash::HashMap<Source, Vec<(bool, usize)>>,
    for_all: Option<String>,
}

struct Filed {
    name: String,
    json: String,
    is_anonymous: bool,
    owners: usize,
}

impl Entries {
    pub fn new(kind: Kind) -> Self {
        Self { kind, filed: Vec::new(), by_source: Default::default(), for_all: None }
    }

    pub fn add(&mut self, entry: Entry) {
        let (name, anonymous, inputs, outputs, owners) = match entry {
            Entry::ForAll(abi) => return self.for_all = Some(abi.text().into()),
            Entry::Filed { name, anonymous, inputs, outputs, owners } => {
                (name.text(), anonymous, inputs, outputs, owners)
            }
        };
        let is_anonymous = matches!(&*anonymous.text().to_lowercase(), "1" | "true");
        let json = format!(
            r#"{{"type":"{}","name":{},"anonymous":{is_anonymous},"inputs":{},"outputs":{}}}"#,
            self.kind.keyword(),
            Value::from(&*name),
            params(inputs),
            params(outputs),
        );
        // An implementation's entries are filed under its proxy, and serve under either address.
        for [contract, implementation] in
            owners.as_chunks().0.iter().map(|pair: &[_; 2]| pair.each_ref().map(Source::read))
        {
            let entry = (implementation.is_empty(), self.filed.len());
            for source in [contract, implementation].into_iter().filter(|source| !source.is_empty())
            {
                self.by_source.entry(source).or_default().push(entry);
            }
        }
        self.filed.push(Filed { name: name.into(), json, is_anonymous, owners: owners.len() });
    }

    /// A combination without entries gets no pair.
    pub fn write(
        &self,
        combinations: &[(Key, Combination)],
        spare: &[Source],
        lookups: &mut Lookups,
        out: &mut Params,
    ) {
        let mut write = |key: &Key, settled: &str, others: &str| {
            let excerpts = lookups.get(self.kind, settled.as_bytes(), others.as_bytes());
            for at in 0..excerpts.keys.count() {
                out.push(&[key, excerpts.keys.get(at)].concat(), excerpts.values.get(at));
            }
        };
        if let Some(abi) = &self.for_all {
            return write(&KEY_OF_ALL, "", abi);
        }
        for (key, Combination { settled, borrowed, own }) in combinations {
            let (settled, others) =
                (self.abi(settled.chunks(1)), self.abi([borrowed, own.as_slice()]));
            if [&settled, &others] != ["[]"; 2] {
                write(key, &settled, &others);
            } else if !spare.is_empty() {
                write(key, "", &self.abi([spare]));
            }
        }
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
                Source::Contract(_) => None,
            });
            let filed = sources.iter().filter_map(|source| self.by_source.get(source)).flatten();
            let mut filed: Vec<_> =
                filed.map(|&(is_proxy, at)| (is_proxy, self.filed[at].json.as_str())).collect();
            filed.sort_unstable();
            texts.extend(
                names.chain(filed.into_iter().map(|(_, json)| std::borrow::Cow::from(json))),
            );
        }
        format!("[{}]", texts.join(","))
    }

    /// Of rival entries, that which most contracts have comes first, and the catalogue's only
    /// where no contract has one.
    pub fn write_shared(mut self, lookups: &mut Lookups, out: &mut Params) {
        // An anonymous event could claim the logs of any contract.
        self.filed.retain(|entry| !entry.is_anonymous);
        self.filed.sort_by(|a, b| {
            (&a.name, Reverse(a.owners), &a.json).cmp(&(&b.name, Reverse(b.owners), &b.json))
        });
        // Each name is an ABI of its own, as all together could pass the limits on one.
        let mut by_name: Vec<_> = self.filed.chunk_by(|a, b| a.name == b.name).collect();
        by_name.sort_by_key(|entries| Reverse(entries[0].owners));
        let registered = by_name.into_iter().map(|entries| {
            let texts: Vec<_> = entries.iter().map(|entry| entry.json.as_str()).collect();
            (format!("[{}]", texts.join(",")), false)
        });
        let mut shared = BTreeMap::new();
        for (abi, is_catalogue) in registered.chain([("known".into(), true)]) {
            let excerpts = lookups.get(self.kind, b"", abi.as_bytes());
            for at in 0..excerpts.keys.count() {
                let (start, fits) = excerpts.keys.get(at).split_at(START_BYTES);
                for topics in (0..u64::from(u8::BITS)).filter(|topics| fits[0] >> topics & 1 == 1) {
                    let key = [&topics.to_le_bytes(), start].concat();
                    shared
                        .entry(key)
                        .or_insert_with(|| (is_catalogue, excerpts.values.get(at).to_vec()));
                }
            }
        }
        for (key, (is_catalogue, excerpt)) in shared {
            out.push(&[&key[..], &[is_catalogue.into()]].concat(), &excerpt);
        }
    }
}

/// Text that is not JSON becomes a value that spoils only its own entry.
fn params(cell: &Cell) -> String {
    match &*cell.text() {
        "" => "[]".into(),
        json if serde_json::from_str::<IgnoredAny>(json).is_ok() => json.into(),
        _ => "0".into(),
    }
}
