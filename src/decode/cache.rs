//! What was made from each ABI text, within a bound in bytes.

use indexmap::IndexMap;

use super::layout::ALLOCATION_OVERHEAD;

const GUESS_BITS: u32 = 12;
/// Each eviction forgets the labels, so their table must be quick to make again.
const MAX_LABELS: usize = 1 << 14;
const UNSEEN: u32 = u32::MAX;

/// 2^64 over the golden ratio. A product with it has all of the factor in its top bits.
const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;

pub trait Weigh {
    fn heap_bytes(&self) -> usize;
}

/// A text to look up. Any bytes will do.
pub trait CacheKey: Copy {
    fn text(&self) -> &[u8];

    fn label(&self) -> Option<usize> {
        None
    }
}

impl<T: AsRef<[u8]> + ?Sized> CacheKey for &T {
    fn text(&self) -> &[u8] {
        (*self).as_ref()
    }
}

/// A text that need not be compared again: until `forget_labels`, one label means one text.
#[derive(Clone, Copy)]
pub struct Labelled<'a> {
    pub text: &'a [u8],
    /// A small number, such as the text's place in a dictionary.
    pub label: Option<usize>,
}

impl CacheKey for Labelled<'_> {
    fn text(&self) -> &[u8] {
        self.text
    }

    fn label(&self) -> Option<usize> {
        self.label
    }
}

/// Keyed on the whole text. When full it evicts at random: with more ABIs in turn than fit,
/// that keeps most look-ups as hits, where evicting the oldest would make every one a miss.
pub struct Cache<T> {
    entries: IndexMap<Box<[u8]>, T, foldhash::fast::RandomState>,
    /// For each `guess`, the entry that it last stood for.
    recent: Box<[u32; 1 << GUESS_BITS]>,
    /// For each label, its entry, or `UNSEEN`.
    labelled: Vec<u32>,
    bytes: usize,
    max_bytes: usize,
    random: fastrand::Rng,
}

impl<T: Weigh> Cache<T> {
    pub fn new(max_bytes: usize) -> Self {
        let random = fastrand::Rng::with_seed(0);
        let recent = Box::new([0; _]);
        Self {
            entries: IndexMap::default(),
            recent,
            labelled: Vec::new(),
            bytes: 0,
            max_bytes,
            random,
        }
    }

    pub fn forget_labels(&mut self) {
        self.labelled.clear();
    }

    #[inline(always)]
    pub fn get_or_make(&mut self, key: impl CacheKey, make: impl FnOnce() -> T) -> &T {
        let index = match key.label() {
            None => self.index_by_text(key.text(), make),
            Some(label) => match self.labelled.get(label) {
                Some(&index) if index != UNSEEN => index as usize,
                _ => self.learn_label(label, key.text(), make),
            },
        };
        &self.entries[index]
    }

    #[inline(always)]
    fn index_by_text(&mut self, text: &[u8], make: impl FnOnce() -> T) -> usize {
        let guess = guess(text);
        let mut index = self.recent[guess] as usize;
        if self.entries.get_index(index).is_none_or(|(key, _)| **key != *text) {
            index = self.find_or_make(text, make);
            self.recent[guess] = index as u32;
        }
        index
    }

    #[inline(never)]
    fn learn_label(&mut self, label: usize, text: &[u8], make: impl FnOnce() -> T) -> usize {
        let index = self.find_or_make(text, make);
        if label < MAX_LABELS {
            self.labelled.resize(self.labelled.len().max(label + 1), UNSEEN);
            self.labelled[label] = index as u32;
        }
        index
    }

    #[inline(never)]
    fn find_or_make(&mut self, text: &[u8], make: impl FnOnce() -> T) -> usize {
        self.entries.get_index_of(text).unwrap_or_else(|| self.insert(text, make()))
    }

    /// A value heavier than the bound is kept alone, so that a run of its rows compiles once.
    #[cold]
    fn insert(&mut self, text: &[u8], value: T) -> usize {
        self.bytes += Self::weight(text, &value);
        while self.bytes > self.max_bytes && !self.entries.is_empty() {
            self.forget_labels();
            let victim = self.random.usize(..self.entries.len());
            let (text, value) = self.entries.swap_remove_index(victim).expect("in range");
            self.bytes -= Self::weight(&text, &value);
        }
        self.entries.insert_full(text.into(), value).0
    }

    fn weight(text: &[u8], value: &T) -> usize {
        // The map's tables can be half empty.
        let slot = 2 * (size_of::<(Box<[u8]>, T)>() + 2 * size_of::<usize>());
        slot + text.len() + ALLOCATION_OVERHEAD + value.heap_bytes()
    }
}

/// A hash of a few of the text's bytes. It is usually enough to spare a hash of them all.
#[inline(always)]
fn guess(text: &[u8]) -> usize {
    let sample = |at: usize| text[at..].first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes));
    let [early, middle] = [text.len() / 8, text.len() / 2].map(sample);
    // The rotation keeps equal samples from cancelling out.
    let mixed = (early ^ middle.rotate_left(29)).wrapping_add(text.len() as u64);
    (mixed.wrapping_mul(SCATTER) >> (64 - GUESS_BITS)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Weigh for usize {
        fn heap_bytes(&self) -> usize {
            1000
        }
    }

    #[test]
    fn stays_in_its_bound_and_never_mixes_up_texts() {
        let mut cache = Cache::new(100_000);
        for n in (0..5000).chain(0..5000) {
            assert_eq!(*cache.get_or_make(&n.to_string(), || n), n);
            assert!(cache.entries.len() < 100);
        }
    }

    #[test]
    fn a_label_outlives_neither_an_eviction_nor_its_block() {
        let mut cache = Cache::new(100_000);
        for block in 0..3 {
            cache.forget_labels();
            for label in (0..2000).map(|row| row * row % 150) {
                let text = (block + label).to_string();
                let key = Labelled { text: text.as_bytes(), label: Some(label) };
                assert_eq!(*cache.get_or_make(key, || block + label), block + label);
            }
        }
    }

    #[test]
    fn interleaved_texts_are_made_once() {
        let mut cache = Cache::new(100_000);
        let mut made = 0;
        for n in 0..1000 {
            cache.get_or_make(&[n as u8 % 10], || {
                made += 1;
                n
            });
        }
        assert_eq!(made, 10);
    }
}
