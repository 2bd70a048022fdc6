//! Reads ABI-encoded fields in place. A field that is out of bounds is `None`.

use alloy_primitives::{Address, U256};

const WORD: usize = 32;

/// A tuple's head, and all the bytes after it. Fields are named by their position.
#[derive(Clone, Copy)]
pub(super) struct Tuple<'a>(pub &'a [u8]);

impl<'a> Tuple<'a> {
    pub fn word(self, field: usize) -> Option<&'a [u8; WORD]> {
        self.0.get(field.checked_mul(WORD)?..)?.first_chunk()
    }

    pub fn uint(self, field: usize) -> Option<U256> {
        self.word(field).map(|word| U256::from_be_bytes(*word))
    }

    pub fn size(self, field: usize) -> Option<usize> {
        self.uint(field)?.try_into().ok()
    }

    pub fn address(self, field: usize) -> Option<Address> {
        self.word(field).map(|word| Address::from_word(word.into()))
    }

    /// A field that is a dynamic tuple.
    pub fn tuple(self, field: usize) -> Option<Self> {
        self.0.get(self.size(field)?..).map(Self)
    }

    pub fn bytes(self, field: usize) -> Option<&'a [u8]> {
        let (len, rest) = self.counted(field)?;
        rest.0.get(..len)
    }

    /// An array's length, and its elements as the fields of a tuple.
    pub fn array(self, field: usize) -> Option<(usize, Self)> {
        self.counted(field).filter(|(len, elements)| *len <= elements.0.len() / WORD)
    }

    /// Visits an array of dynamic tuples, until `visit` returns `None`.
    pub fn each(self, field: usize, mut visit: impl FnMut(Self) -> Option<()>) -> Option<()> {
        let (len, elements) = self.array(field)?;
        (0..len).try_for_each(|position| visit(elements.tuple(position)?))
    }

    fn counted(self, field: usize) -> Option<(usize, Self)> {
        let start = self.tuple(field)?;
        Some((start.size(0)?, Self(&start.0[WORD..])))
    }
}
