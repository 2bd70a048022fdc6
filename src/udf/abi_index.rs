//! Cuts a constant ABI into a hash table of excerpts, from which SQL sends each row its own.

use alloy_primitives::hex;
use indexmap::IndexMap;

use crate::abi::{Abi, Kind};
use crate::decode::{CACHE_BYTES, Cache, Texts, Weigh};
use crate::resolve::Fallback;

/// Spare buckets keep rows from being sent entries that they do not need.
const BUCKETS_PER_SELECTOR: usize = 16;

/// The bound on what an index spends on repeating the entries that every bucket needs.
const MAX_REPEATED_BYTES: usize = 1 << 20;

/// An ABI this short, such as a standard's name, is cheaper to send whole than any excerpt of it.
const SHORT_ABI_BYTES: usize = 32;

/// The entries of one kind, as JSON values.
pub struct Excerpts {
    by_selector: IndexMap<Vec<u8>, Vec<String>>,
    fallback: Fallback,
}

impl Excerpts {
    pub fn new(abi: &[u8], kind: Kind) -> Self {
        let abi = Abi::parse(abi);
        let mut by_selector = IndexMap::<_, Vec<_>>::new();
        for entry in abi.of_kind(kind).filter(|entry| !entry.anonymous) {
            by_selector.entry(entry.selector()).or_default().push(entry.to_compact_json());
        }
        Self { by_selector, fallback: Fallback::new(&[&abi], kind) }
    }

    /// Each selector with its excerpt, and then the empty selector with that for all other rows.
    pub fn by_selector(&self) -> impl Iterator<Item = (&[u8], String)> {
        let named = self.by_selector.iter();
        let named = named.map(|(selector, list)| (&selector[..], format!("[{}]", list.join(","))));
        named.chain([(&[][..], self.fallback.after(Vec::new()))])
    }

    /// A hash table of excerpts: a row's is at `bucket_key(topic0 or calldata) % count`.
    fn index(&self) -> Texts {
        let mut everywhere = Vec::new();
        let mut keyed = Vec::new();
        for (selector, list) in &self.by_selector {
            let entries = list.iter().map(String::as_str);
            // The key of such raw calldata runs past the selector, into the arguments.
            if selector.len() == 4 && seems_prefixed(folded_start(selector)) {
                everywhere.extend(entries);
            } else {
                keyed.push((
                    [bucket_key(selector), bucket_key(hex::encode(selector).as_bytes())],
                    list,
                ));
            }
        }
        let repeated = self.fallback.after(everywhere.clone()).len();
        let count = (BUCKETS_PER_SELECTOR * keyed.len()).min(MAX_REPEATED_BYTES / repeated) | 1;
        let mut buckets = vec![everywhere; count];
        for (keys, list) in keyed {
            let [raw, hex] = keys.map(|key| key as usize % count);
            for bucket in [raw].into_iter().chain((hex != raw).then_some(hex)) {
                buckets[bucket].extend(list.iter().map(String::as_str));
            }
        }
        buckets.into_iter().map(|entries| self.fallback.after(entries)).collect()
    }
}

/// Four bytes after any `0x`, with letter case folded. `_evm_bucket_key` in
/// `wrappers.rs` is the same function, and stored views hold a copy: it cannot change.
fn bucket_key(text: &[u8]) -> u32 {
    let start = folded_start(text);
    (if seems_prefixed(start) { start >> 16 } else { start }) as u32
}

fn folded_start(text: &[u8]) -> u64 {
    u64::from_le_bytes(std::array::from_fn(|at| text.get(at).unwrap_or(&0) | 0x20))
}

fn seems_prefixed(folded_start: u64) -> bool {
    folded_start as u16 == u16::from_le_bytes(*b"0x")
}

/// Remembers indexes, as ClickHouse asks again for every block.
pub struct Indexer {
    cache: Cache<Texts>,
}

impl Default for Indexer {
    fn default() -> Self {
        Self { cache: Cache::new(CACHE_BYTES) }
    }
}

impl Indexer {
    pub fn index(&mut self, abi: &[u8], kind: Kind) -> &Texts {
        let key = [&[kind as u8], abi].concat();
        self.cache.get_or_make(&key, || match abi.len() {
            ..=SHORT_ABI_BYTES => Texts::from_iter([abi]),
            _ => Excerpts::new(abi, kind).index(),
        })
    }
}

impl Weigh for Texts {
    fn heap_bytes(&self) -> usize {
        Texts::heap_bytes(self)
    }
}
