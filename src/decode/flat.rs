//! The short way for a layout of scalars alone, which most rows have: every word's place is known.

use super::Texts;
use super::layout::{Encoding, Field, Node};
use super::outcome::Warnings;
use super::scalar::{ROOM, Word, format_scalar};
use super::walk::Row;
use crate::abi::Scalar;

#[derive(Debug)]
pub(super) struct Flat {
    steps: Box<[Step]>,
    data_len: usize,
}

#[derive(Debug)]
struct Step {
    scalar: Scalar,
    is_topic: bool,
    word: u32,
}

impl Flat {
    pub fn new(fields: &[Field]) -> Option<Self> {
        let mut words = [0u32; 2];
        let step = |field: &Field| {
            let (scalar, is_topic) = match *field {
                Field::Topic(scalar) => (scalar, true),
                Field::Data(Node { encoding: Encoding::Scalar(scalar), .. }) => (scalar, false),
                Field::Data(_) => return None,
            };
            let count = &mut words[usize::from(is_topic)];
            *count += 1;
            Some(Step { scalar, is_topic, word: *count - 1 })
        };
        Some(Self {
            steps: fields.iter().map(step).collect::<Option<_>>()?,
            data_len: size_of::<Word>() * words[0] as usize,
        })
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.steps)
    }

    /// Writes nothing if the data is too short. No scalar's text comes near a row's limit.
    #[inline(always)]
    pub fn write(&self, row: Row, out: &mut Texts) -> Option<Warnings> {
        let (data, _) = row.data.get(..self.data_len)?.as_chunks();
        let (sources, mut dirty_padding) = ([data, row.topics], false);
        out.push_each::<ROOM, _>(
            &self.steps,
            #[inline(always)]
            |step, text| {
                let word = &sources[usize::from(step.is_topic)][step.word as usize];
                let (len, dirty) = format_scalar(text, &step.scalar, word);
                dirty_padding |= dirty;
                len
            },
        );
        let trailing_bytes = row.data.len() > self.data_len;
        Some(Warnings { dirty_padding, trailing_bytes, unpadded_tail: false })
    }
}
