//! Writes answers as Native blocks.

use std::io::Write;

use anyhow::Result;

use crate::decode::Texts;
use crate::udf::BatchWriter;
use crate::udf::answer::{MAX_KEPT_BATCH_BYTES, Values};

/// A copy of a fixed size needs no call. Nearly all keys fit the first, and values the second.
const SHORT_KEY: usize = 16;
const SHORT_VALUE: usize = 48;

/// A count or a length in a batch has at most 32 bits, and a byte holds seven.
const MAX_NUMBER_BYTES: usize = 5;

#[derive(Default)]
pub struct Writer {
    block: Texts,
}

impl BatchWriter for Writer {
    fn write(&mut self, values: &Values, _first: bool, output: &mut dyn Write) -> Result<()> {
        self.number(1);
        self.number(values.rows());
        self.string(b"result");
        self.string(type_name(values).as_bytes());
        self.values(values);
        output.write_all(self.block.bytes())?;
        self.block.truncate(0);
        if self.block.heap_bytes() > MAX_KEPT_BATCH_BYTES {
            self.release_buffers();
        }
        Ok(())
    }

    fn release_buffers(&mut self) {
        self.block = Texts::default();
    }
}

impl Writer {
    fn values(&mut self, values: &Values) {
        match values {
            Values::Strings(texts) => self.strings::<SHORT_VALUE>(texts),
            Values::Numbers(numbers) => {
                numbers.iter().for_each(|number| self.block.write(&number.to_le_bytes()));
            }
            Values::Flags(flags) => flags.iter().for_each(|&flag| self.block.write(&[flag.into()])),
            Values::Arrays(offsets, items) => {
                self.ends(offsets);
                self.values(items);
            }
            Values::Maps(offsets, params) => {
                self.ends(offsets);
                self.strings::<SHORT_KEY>(&params.keys);
                self.strings::<SHORT_VALUE>(&params.values);
            }
            Values::Tuples(fields) => fields.iter().for_each(|(_, values)| self.values(values)),
        }
    }

    fn ends(&mut self, offsets: &[i32]) {
        let len = size_of::<u64>() * (offsets.len() - 1);
        for (out, &end) in self.block.spare(len).as_chunks_mut().0.iter_mut().zip(&offsets[1..]) {
            *out = (end as u64).to_le_bytes();
        }
        self.block.advance(len);
    }

    fn strings<const SHORT: usize>(&mut self, texts: &Texts) {
        let bytes = texts.bytes();
        let out = self.block.spare(bytes.len() + MAX_NUMBER_BYTES * texts.count() + SHORT);
        let mut at = 0;
        for pair in texts.offsets().windows(2) {
            let (start, len) = (pair[0] as usize, (pair[1] - pair[0]) as usize);
            match (bytes.get(start..start + SHORT), out.get_mut(at..at + 1 + SHORT)) {
                (Some(padded), Some([length, room @ ..])) if len <= SHORT => {
                    *length = len as u8;
                    room.copy_from_slice(padded);
                    at += 1;
                }
                _ => {
                    at += put_number(&mut out[at..], len);
                    out[at..at + len].copy_from_slice(&bytes[start..start + len]);
                }
            }
            at += len;
        }
        self.block.advance(at);
    }

    fn string(&mut self, text: &[u8]) {
        self.number(text.len());
        self.block.write(text);
    }

    fn number(&mut self, number: usize) {
        let len = put_number(self.block.spare(MAX_NUMBER_BYTES), number);
        self.block.advance(len);
    }
}

#[inline(always)]
fn put_number(out: &mut [u8], mut number: usize) -> usize {
    let mut len = 0;
    while number >= 0x80 {
        out[len] = number as u8 | 0x80;
        (number, len) = (number >> 7, len + 1);
    }
    out[len] = number as u8;
    len + 1
}

fn type_name(values: &Values) -> String {
    match values {
        Values::Strings(_) => "String".into(),
        Values::Numbers(_) => "UInt64".into(),
        Values::Flags(_) => "Bool".into(),
        Values::Arrays(_, items) => format!("Array({})", type_name(items)),
        Values::Maps(..) => "Map(String, String)".into(),
        Values::Tuples(fields) => {
            let fields =
                fields.iter().map(|(name, values)| format!("{name} {}", type_name(values)));
            format!("Tuple({})", fields.collect::<Vec<_>>().join(", "))
        }
    }
}
