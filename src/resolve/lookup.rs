//! Cuts a contract's ABIs into excerpts for the views' join, which picks the nearest key.
//!
//! A row whose selector no entry has lands on a neighbour's excerpt, and so each has the fallback.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::excerpt::Fallback;
use crate::abi::{Abi, Entry, Kind};
use crate::decode::{CACHE_BYTES, Cache, Weigh};

/// If repeating the fallback would take more, there is one excerpt for all rows.
const MAX_REPEATED_BYTES: usize = 16 << 20;

/// The first eight bytes of a topic or a selector, as `reinterpretAsUInt64` reads them.
pub fn start_of(selector: &[u8]) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|at| selector.get(at).copied().unwrap_or(0)))
}

/// The entries for the rows whose selector starts so.
#[derive(Clone)]
pub struct Excerpt {
    pub selector_start: u64,
    /// The counts of topics that its entries fit. 0 stands for a function or an error.
    pub topic_counts: BTreeSet<usize>,
    pub text: String,
}

/// Remembers look-ups, as every query of a view asks for the same ones.
pub struct Lookups {
    cache: Cache<Vec<Excerpt>>,
}

impl Default for Lookups {
    fn default() -> Self {
        Self { cache: Cache::new(CACHE_BYTES) }
    }
}

impl Lookups {
    /// The first excerpt starts at 0, and serves the rows that no other does.
    pub(super) fn get(&mut self, kind: Kind, versions: &[u8], others: &[u8]) -> &[Excerpt] {
        let texts = [&[kind as u8][..], &versions.len().to_le_bytes(), versions, others].concat();
        self.cache.get_or_make(&texts, || cut(kind, &Abi::parse(versions), &Abi::parse(others)))
    }
}

/// The excerpt that the views' join gives a row with this selector.
#[cfg(feature = "cli")]
pub fn excerpt_for<'a>(excerpts: &'a [Excerpt], selector: &[u8]) -> &'a str {
    let later = excerpts.partition_point(|one| one.selector_start <= start_of(selector));
    &excerpts[later - 1].text
}

/// Entries are rivals if one row can pick either.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Rivalry {
    selector: Vec<u8>,
    /// 0 for a function or an error.
    topics: usize,
}

impl Rivalry {
    pub fn of(entry: &Entry) -> Self {
        Self { selector: entry.selector(), topics: entry.topic_count() }
    }
}

/// The entries that a row can pick, in the order in which it tries them. An entry of `others` is
/// kept only if none of `versions` rivals it.
pub(super) fn rivals<'a>(
    kind: Kind,
    versions: &'a Abi,
    others: &'a Abi,
) -> IndexMap<Rivalry, Vec<&'a Entry>> {
    let grouped = |abi: &'a Abi| {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for entry in abi.of_kind(kind).filter(|entry| !entry.anonymous) {
            groups.entry(Rivalry::of(entry)).or_default().push(entry);
        }
        groups
    };
    let mut all = grouped(versions);
    for (rivalry, entries) in grouped(others) {
        all.entry(rivalry).or_insert(entries);
    }
    all
}

/// An entry that only renames an earlier one's parameters is never picked. It stays if there is a
/// conflict, so that the decoder warns.
fn needed<'a>(rivals: &[&'a Entry]) -> impl Iterator<Item = &'a Entry> {
    let conflict = rivals.len() > 1 && Entry::any_conflict(rivals.iter().copied());
    let is_needed = move |(at, entry): &(usize, &&Entry)| {
        conflict || !rivals[..*at].iter().any(|earlier| earlier.has_layout_of(entry))
    };
    rivals.iter().enumerate().filter(is_needed).map(|(_, entry)| *entry)
}

fn cut(kind: Kind, versions: &Abi, others: &Abi) -> Vec<Excerpt> {
    let fallback = Fallback::new(&[versions, others], kind);
    let rivals = rivals(kind, versions, others);
    let is_one_for_all = rivals.len() * fallback.after(Vec::new()).len() > MAX_REPEATED_BYTES;
    let mut by_start = BTreeMap::from([(0, (BTreeSet::new(), Vec::new()))]);
    for (Rivalry { selector, topics }, entries) in rivals {
        let start = if is_one_for_all { 0 } else { start_of(&selector) };
        let (topic_counts, texts) = by_start.entry(start).or_default();
        topic_counts.insert(topics);
        texts.extend(needed(&entries).map(Entry::to_compact_json));
    }
    let excerpt = |(selector_start, (topic_counts, texts)): (_, (_, Vec<String>))| {
        let text = fallback.after(texts.iter().map(String::as_str).collect());
        Excerpt { selector_start, topic_counts, text }
    };
    by_start.into_iter().map(excerpt).collect()
}

/// What a contract's versions say of the one event that a typed view reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LayoutMatch {
    /// They have no rival of it, or have it among others.
    Open,
    /// Logs that look like it index other parameters, or have them in another order.
    Other,
    This,
}

impl LayoutMatch {
    pub(super) fn of(event: &Entry, versions: &Abi) -> Self {
        let rivals = versions.of_kind(Kind::Event).filter(|entry| !entry.anonymous);
        let rivals = rivals.filter(|entry| Rivalry::of(entry) == Rivalry::of(event));
        let (others, same): (Vec<_>, Vec<_>) =
            rivals.partition(|one| Entry::any_conflict([one, event]));
        match (same.is_empty(), others.is_empty()) {
            (true, false) => Self::Other,
            (false, true) => Self::This,
            _ => Self::Open,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Other => "other",
            Self::This => "this",
        }
    }
}

impl Weigh for Vec<Excerpt> {
    fn heap_bytes(&self) -> usize {
        /// About a node of the set, and the allocator's own.
        const OVERHEAD: usize = 160;
        self.iter().map(|one| size_of::<Excerpt>() + one.text.capacity() + OVERHEAD).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKEN: &str = "event Transfer(address indexed a,address indexed b,uint256 c)";
    const RENAMED: &str = "event Transfer(address indexed x,address indexed y,uint256 z)";
    const SWAPPED: &str = "event Transfer(address indexed y,address indexed x,uint256 z)";
    const OTHER_FLAGS: &str = "event Transfer(address indexed a,address b,uint256 indexed c)";
    const NFT: &str = "event Transfer(address indexed a,address indexed b,uint256 indexed c)";
    const ANONYMOUS: &str = "event Note(uint8 n) anonymous";

    /// Each excerpt's counts of topics, and its entries.
    fn assert_excerpts(versions: &[&str], others: &[&str], expected: &[(&[usize], &[&str])]) {
        let [versions, others] = [versions, others].map(|entries| entries.join("\n"));
        let mut lookups = Lookups::default();
        let excerpts = lookups.get(Kind::Event, versions.as_bytes(), others.as_bytes());
        assert_eq!(excerpts.len(), expected.len());
        for (excerpt, (topic_counts, entries)) in excerpts.iter().zip(expected) {
            assert!(excerpt.topic_counts.iter().eq(*topic_counts));
            assert_eq!(serde_json::from_str::<Vec<&str>>(&excerpt.text).unwrap(), *entries);
        }
    }

    const NO_ENTRY: (&[usize], &[&str]) = (&[], &["fallback()"]);

    #[test]
    fn a_versions_entries_shut_out_their_rivals() {
        assert_excerpts(&[TOKEN], &[OTHER_FLAGS, NFT], &[NO_ENTRY, (&[3, 4], &[TOKEN, NFT])]);
    }

    #[test]
    fn other_names_count_once_unless_entries_conflict() {
        assert_excerpts(&[], &[TOKEN, RENAMED], &[NO_ENTRY, (&[3], &[TOKEN])]);
        for conflicting in [SWAPPED, OTHER_FLAGS] {
            let others = [TOKEN, RENAMED, conflicting];
            assert_excerpts(&[], &others, &[NO_ENTRY, (&[3], &others)]);
        }
    }

    #[test]
    fn every_excerpt_has_the_fallback() {
        assert_excerpts(
            &[TOKEN],
            &[ANONYMOUS],
            &[(&[], &[ANONYMOUS]), (&[3], &[TOKEN, ANONYMOUS])],
        );
        assert_excerpts(&[], &["[]"], &[(&[], &[])]);
    }
}
