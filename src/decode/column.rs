//! The buffers that decoded text is appended to.

/// Strings laid end to end. The last one is open until `finish` is called.
#[derive(Clone, Debug)]
pub struct Texts {
    /// Initialised past `len`, so that a value can be written in place without `unsafe`.
    bytes: Vec<u8>,
    len: usize,
    /// Starts with 0. Callers drain a column long before it holds 2 GiB. As with `bytes`, there is
    /// room past the `count + 1` that are in use.
    offsets: Vec<i32>,
    count: usize,
}

impl Default for Texts {
    fn default() -> Self {
        Self { bytes: Vec::new(), len: 0, offsets: vec![0], count: 0 }
    }
}

impl Texts {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub fn byte_len(&self) -> usize {
        self.len
    }

    pub fn offsets(&self) -> &[i32] {
        &self.offsets[..=self.count]
    }

    pub fn get(&self, index: usize) -> &[u8] {
        let offsets = self.offsets();
        &self.bytes[offsets[index] as usize..offsets[index + 1] as usize]
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.capacity() + size_of::<i32>() * self.offsets.capacity()
    }

    /// At least `len` bytes to write into; `advance` then keeps those that were used.
    #[inline(always)]
    pub fn spare(&mut self, len: usize) -> &mut [u8] {
        if self.bytes.len() - self.len < len {
            self.grow(len);
        }
        &mut self.bytes[self.len..self.len + len]
    }

    #[inline(always)]
    pub fn advance(&mut self, len: usize) {
        self.len += len;
    }

    #[cold]
    fn grow(&mut self, len: usize) {
        self.bytes.resize(self.len + len + self.len / 4, 0);
    }

    #[inline(always)]
    pub fn write(&mut self, text: &[u8]) {
        self.spare(text.len()).copy_from_slice(text);
        self.len += text.len();
    }

    #[inline(always)]
    pub fn finish(&mut self) {
        self.spare_ends(1)[0] = self.len as i32;
        self.count += 1;
    }

    /// Room for the ends of `count` more strings.
    #[inline(always)]
    fn spare_ends(&mut self, count: usize) -> &mut [i32] {
        if self.offsets.len() - self.count <= count {
            self.grow_ends(count);
        }
        &mut self.offsets[self.count + 1..][..count]
    }

    #[cold]
    fn grow_ends(&mut self, count: usize) {
        self.offsets.resize(self.count + 1 + count + self.count / 4, 0);
    }

    #[inline]
    pub fn push(&mut self, text: &[u8]) {
        self.write(text);
        self.finish();
    }

    /// Adds a string for each item. `write` gets `N` bytes, and returns how many it used.
    #[inline(always)]
    pub(super) fn push_each<const N: usize, T>(
        &mut self,
        items: &[T],
        mut write: impl FnMut(&T, &mut [u8; N]) -> usize,
    ) {
        self.spare(N * items.len());
        self.spare_ends(items.len());
        let (bytes, mut len) = (&mut self.bytes[..], self.len);
        for (item, end) in items.iter().zip(&mut self.offsets[self.count + 1..]) {
            len += write(item, bytes[len..].first_chunk_mut().expect("room was made"));
            *end = len as i32;
        }
        (self.len, self.count) = (len, self.count + items.len());
    }

    #[inline(always)]
    pub(super) fn append_keys(&mut self, keys: &Keys) {
        if keys.texts.len > SHORT_KEYS_BYTES || keys.texts.count() > SHORT_KEYS {
            return self.append(&keys.texts);
        }
        let base = self.len as i32;
        self.spare(SHORT_KEYS_BYTES).copy_from_slice(&keys.bytes);
        self.spare_ends(SHORT_KEYS).copy_from_slice(&keys.ends.map(|end| base + end));
        self.len += keys.texts.len;
        self.count += keys.texts.count;
    }

    pub fn append(&mut self, other: &Self) {
        let base = self.len as i32;
        self.write(other.bytes());
        let ends = self.spare_ends(other.count).iter_mut().zip(&other.offsets()[1..]);
        ends.for_each(|(end, own)| *end = base + own);
        self.count += other.count;
    }

    /// Keeps the first `count` strings.
    #[inline]
    pub fn truncate(&mut self, count: usize) {
        self.len = self.offsets()[count] as usize;
        self.count = count;
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(strings: I) -> Self {
        let mut texts = Self::default();
        strings.into_iter().for_each(|string| texts.push(string.as_ref()));
        texts
    }
}

impl std::fmt::Write for Texts {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.write(text.as_bytes());
        Ok(())
    }
}

const SHORT_KEYS: usize = 8;
const SHORT_KEYS_BYTES: usize = 64;

/// The keys of one row. Few and short ones are also kept padded, as a copy of a fixed size is cheaper.
#[derive(Debug)]
pub(super) struct Keys {
    pub texts: Texts,
    bytes: [u8; SHORT_KEYS_BYTES],
    ends: [i32; SHORT_KEYS],
}

impl Keys {
    pub fn new(keys: &[String]) -> Self {
        let texts = Texts::from_iter(keys);
        let bytes = std::array::from_fn(|at| texts.bytes().get(at).copied().unwrap_or(0));
        let ends = std::array::from_fn(|at| texts.offsets().get(at + 1).copied().unwrap_or(0));
        Self { texts, bytes, ends }
    }
}

/// The keys and values of many rows. Where a row ends is the caller's to record.
#[derive(Clone, Debug, Default)]
pub struct Params {
    pub keys: Texts,
    pub values: Texts,
}

impl Params {
    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        self.keys.push(key);
        self.values.push(value);
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        (0..self.keys.count()).map(|at| (self.keys.get(at), self.values.get(at)))
    }

    pub fn truncate(&mut self, count: usize) {
        self.keys.truncate(count);
        self.values.truncate(count);
    }
}
