//! A column of an answer that is put together at once.

use crate::decode::Texts;
use crate::udf::answer::Values;

pub(in crate::udf) enum Column {
    Texts(Texts),
    Numbers(Vec<u64>),
    Flags(Vec<bool>),
    /// The offsets start with 0, and have one more for each list.
    Lists(Vec<i32>, Box<Column>),
    Tuples(Vec<(&'static str, Column)>),
}

impl Column {
    pub fn texts(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self::Texts(texts.into_iter().collect())
    }

    pub fn numbers(numbers: impl IntoIterator<Item = u64>) -> Self {
        Self::Numbers(numbers.into_iter().collect())
    }

    pub fn flags(flags: impl IntoIterator<Item = bool>) -> Self {
        Self::Flags(flags.into_iter().collect())
    }

    /// Cuts `items` into lists of these lengths.
    pub fn lists(lengths: impl IntoIterator<Item = usize>, items: Self) -> Self {
        let mut offsets = vec![0];
        for len in lengths {
            offsets.push(offsets[offsets.len() - 1] + len as i32);
        }
        Self::Lists(offsets, Box::new(items))
    }

    pub fn len(&self) -> usize {
        self.values().rows()
    }

    pub fn values(&self) -> Values<'_> {
        match self {
            Self::Texts(texts) => Values::Strings(texts),
            Self::Numbers(numbers) => Values::Numbers(numbers),
            Self::Flags(flags) => Values::Flags(flags),
            Self::Lists(offsets, items) => Values::Arrays(offsets, Box::new(items.values())),
            Self::Tuples(fields) => {
                Values::Tuples(fields.iter().map(|(name, field)| (*name, field.values())).collect())
            }
        }
    }
}
