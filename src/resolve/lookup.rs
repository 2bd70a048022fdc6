//! Cuts a contract's ABIs into excerpts for the views' join, which picks the nearest key.
//!
//! A row whose selector no entry has lands on a neighbour's excerpt, and so each has the fallback.

use std::collections::BTreeMap;

use alloy_primitives::B256;

use super::excerpt::Fallback;
use crate::abi::{Abi, Entry, Kind, moves_a_name};
use crate::decode::{CACHE_BYTES, Cache, Params, Weigh};

/// A log has at most this many topics.
const MAX_TOPICS: usize = 4;

/// If repeating the fallback would take more, there is one excerpt for all rows.
const MAX_REPEATED_BYTES: usize = 16 << 20;

/// The start of a topic, or a selector padded with zeros.
pub type Start = [u8; 8];

pub(super) fn start_of(selector: &[u8]) -> Start {
    std::array::from_fn(|at| selector.get(at).copied().unwrap_or(0))
}

/// Remembers look-ups, as every query of a view asks for the same ones.
pub struct Lookups {
    cache: Cache<Params>,
}

impl Default for Lookups {
    fn default() -> Self {
        Self { cache: Cache::new(CACHE_BYTES) }
    }
}

impl Lookups {
    /// Each key is a `Start`, and a byte with a bit for each count of topics that the excerpt's
    /// entries fit. Bit 0 stands for a function or an error. An entry of `others` is kept only if
    /// none of `versions` rivals it.
    pub(super) fn get(&mut self, kind: Kind, versions: &[u8], others: &[u8]) -> &Params {
        let texts = [&[kind as u8][..], &versions.len().to_le_bytes(), versions, others].concat();
        self.cache.get_or_make(&texts, || lookup(kind, &Abi::parse(versions), &Abi::parse(others)))
    }
}

/// The excerpt that the views' join gives a row with this selector.
#[cfg(feature = "cli")]
pub fn excerpt_for<'a>(excerpts: &'a Params, selector: &[u8]) -> &'a [u8] {
    let own = excerpts.pairs().find(|(key, _)| start_of(key) == start_of(selector));
    own.map_or(excerpts.values.get(0), |(_, excerpt)| excerpt)
}

/// Entries are rivals if one row can pick either.
#[derive(PartialEq, Eq, Hash)]
struct Rivalry {
    selector: Vec<u8>,
    /// 0 for a function or an error.
    topics: usize,
}

#[derive(Default)]
struct Excerpt {
    entries: Vec<String>,
    fits: u8,
}

struct Rivals {
    is_of_version: bool,
    kept: foldhash::HashSet<Unnamed>,
}

/// All of an entry but the names of its parameters.
#[derive(PartialEq, Eq, Hash)]
struct Unnamed {
    hash: B256,
    indexed: Vec<bool>,
    outputs: Vec<String>,
}

fn lookup(kind: Kind, versions: &Abi, others: &Abi) -> Params {
    let mut excerpts = BTreeMap::from([(Start::default(), Excerpt::default())]);
    let mut all_rivals = foldhash::HashMap::default();
    for (abi, is_of_version) in [(versions, true), (others, false)] {
        for entry in abi.of_kind(kind).filter(|entry| !entry.anonymous) {
            let (rivalry, unnamed) = (Rivalry::of(entry), Unnamed::of(entry));
            let key = start_of(&rivalry.selector);
            let bit = if rivalry.topics <= MAX_TOPICS { 1 << rivalry.topics } else { 0 };
            let rivals = all_rivals
                .entry(rivalry)
                .or_insert_with(|| Rivals { is_of_version, kept: Default::default() });
            if rivals.is_of_version == is_of_version && rivals.kept.insert(unnamed) {
                let excerpt = excerpts.entry(key).or_default();
                excerpt.entries.push(entry.to_compact_json());
                excerpt.fits |= bit;
            }
        }
    }
    let fallback = Fallback::new(&[versions, others], kind);
    let mut lookup = Params::default();
    if excerpts.len() * fallback.after(Vec::new()).len() > MAX_REPEATED_BYTES {
        excerpts = BTreeMap::from([(Start::default(), excerpts.into_values().collect())]);
    }
    for (key, Excerpt { entries, fits }) in &excerpts {
        let excerpt = fallback.after(entries.iter().map(String::as_str).collect());
        lookup.push(&[&key[..], &[*fits]].concat(), excerpt.as_bytes());
    }
    lookup
}

/// What a contract's versions say of the one event that a typed view reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// They have no rival of it, or have it among others.
    Open,
    /// Logs that look like it index other parameters, or have them in another order.
    Barred,
    Chosen,
}

impl Verdict {
    pub(super) fn on(event: &Entry, versions: &Abi) -> Self {
        let rivals = versions.of_kind(Kind::Event).filter(|entry| !entry.anonymous);
        let rivals = rivals.filter(|entry| Rivalry::of(entry) == Rivalry::of(event));
        let (same, others): (Vec<_>, Vec<_>) = rivals.partition(|entry| {
            Unnamed::of(entry) == Unnamed::of(event) && !moves_a_name(&entry.inputs, &event.inputs)
        });
        match (same.is_empty(), others.is_empty()) {
            (true, false) => Self::Barred,
            (false, true) => Self::Chosen,
            _ => Self::Open,
        }
    }
}

impl FromIterator<Excerpt> for Excerpt {
    fn from_iter<I: IntoIterator<Item = Self>>(excerpts: I) -> Self {
        excerpts.into_iter().fold(Self::default(), |mut all, excerpt| {
            all.entries.extend(excerpt.entries);
            Self { fits: all.fits | excerpt.fits, ..all }
        })
    }
}

impl Rivalry {
    fn of(entry: &Entry) -> Self {
        let indexed = entry.inputs.iter().filter(|param| param.indexed).count();
        Self {
            selector: entry.selector(),
            topics: indexed + usize::from(entry.kind == Kind::Event),
        }
    }
}

impl Unnamed {
    fn of(entry: &Entry) -> Self {
        Self {
            hash: entry.hash(),
            indexed: entry.inputs.iter().map(|param| param.indexed).collect(),
            outputs: entry.outputs.iter().map(|param| param.ty.to_string()).collect(),
        }
    }
}

impl Weigh for Params {
    fn heap_bytes(&self) -> usize {
        self.keys.heap_bytes() + self.values.heap_bytes()
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::hex;

    use super::*;

    const TOKEN: &str = "event Transfer(address indexed a,address indexed b,uint256 c)";
    const RENAMED: &str = "event Transfer(address indexed x,address indexed y,uint256 z)";
    const OTHER_FLAGS: &str = "event Transfer(address indexed a,address b,uint256 indexed c)";
    const NFT: &str = "event Transfer(address indexed a,address indexed b,uint256 indexed c)";
    const ANONYMOUS: &str = "event Note(uint8 n) anonymous";

    /// Each key in hex, with its excerpt's entries.
    fn assert_pairs(versions: &[&str], others: &[&str], expected: &[(&str, &[&str])]) {
        let [versions, others] = [versions, others].map(|entries| entries.join("\n"));
        let mut lookups = Lookups::default();
        let pairs = lookups.get(Kind::Event, versions.as_bytes(), others.as_bytes());
        assert_eq!(pairs.keys.count(), expected.len());
        for (at, (key, entries)) in expected.iter().enumerate() {
            assert_eq!(hex::encode(pairs.keys.get(at)), *key);
            assert_eq!(
                serde_json::from_slice::<Vec<&str>>(pairs.values.get(at)).unwrap(),
                *entries
            );
        }
    }

    const ZERO: &str = "000000000000000000";
    const THREE_TOPICS: &str = "ddf252ad1be2c89b08";
    const THREE_OR_FOUR: &str = "ddf252ad1be2c89b18";

    #[test]
    fn a_versions_entries_shut_out_their_rivals_and_other_names_count_once() {
        let first = (ZERO, &["fallback()"][..]);
        assert_pairs(&[TOKEN], &[OTHER_FLAGS, NFT], &[first, (THREE_OR_FOUR, &[TOKEN, NFT])]);
        assert_pairs(
            &[],
            &[TOKEN, RENAMED, OTHER_FLAGS],
            &[first, (THREE_TOPICS, &[TOKEN, OTHER_FLAGS])],
        );
    }

    #[test]
    fn every_excerpt_has_the_fallback() {
        assert_pairs(
            &[TOKEN],
            &[ANONYMOUS],
            &[(ZERO, &[ANONYMOUS]), (THREE_TOPICS, &[TOKEN, ANONYMOUS])],
        );
        assert_pairs(&[], &["[]"], &[(ZERO, &[])]);
    }
}
