//! The result column of a batch of rows, in the one shape that both wires are written from.

use std::fmt::Write;

use super::Returns;
use crate::decode::{Outcome, Params, Texts};

/// A batch goes out at this size: it is still in the processor's cache, ClickHouse reads it while
/// we decode the next, and 32-bit offsets cannot overflow.
pub const BATCH_BYTES: usize = 256 << 10;

/// Buffers that one huge row made larger than this are given back.
pub(super) const MAX_KEPT_BATCH_BYTES: usize = 16 * BATCH_BYTES;

/// Offsets start with 0 and have one more for each row.
pub enum Values<'a> {
    Strings(&'a Texts),
    Numbers(&'a [u64]),
    Flags(&'a [bool]),
    Arrays(&'a [i32], Box<Values<'a>>),
    Maps(&'a [i32], &'a Params),
    Tuples(Vec<(&'static str, Values<'a>)>),
}

impl<'a> Values<'a> {
    fn arrays_of(offsets: &'a [i32], texts: &'a Texts) -> Self {
        Self::Arrays(offsets, Box::new(Self::Strings(texts)))
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Strings(texts) => texts.count(),
            Self::Numbers(numbers) => numbers.len(),
            Self::Flags(flags) => flags.len(),
            Self::Arrays(offsets, _) | Self::Maps(offsets, _) => offsets.len() - 1,
            Self::Tuples(fields) => fields[0].1.rows(),
        }
    }
}

/// What an inspection holds. Most views have no use for the signature, which is long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    Whole,
    WithoutSignature,
}

pub struct Answer {
    pub returns: Returns,
    pub params: Params,
    param_offsets: Vec<i32>,
    names: Texts,
    signatures: Texts,
    warnings: Texts,
    warning_offsets: Vec<i32>,
    errors: Texts,
}

impl Answer {
    pub fn new(returns: Returns) -> Self {
        let (params, names, signatures, warnings, errors) = Default::default();
        let (param_offsets, warning_offsets) = (vec![0], vec![0]);
        Self {
            returns,
            params,
            param_offsets,
            names,
            signatures,
            warnings,
            warning_offsets,
            errors,
        }
    }

    pub fn rows(&self) -> usize {
        self.param_offsets.len() - 1
    }

    /// Ends the row whose parameters were just appended.
    #[inline]
    pub fn end_row(&mut self) {
        self.param_offsets.push(self.params.values.count() as i32);
    }

    #[inline(always)]
    pub fn end_decoded_row(&mut self, outcome: Outcome, report: Report) {
        self.end_row();
        if self.returns == Returns::Inspection {
            self.describe(outcome, report);
        }
    }

    fn describe(&mut self, outcome: Outcome, report: Report) {
        match outcome {
            Ok(decoded) => {
                self.names.write(decoded.name().as_bytes());
                if report != Report::WithoutSignature {
                    self.signatures.write(decoded.signature.as_bytes());
                }
                decoded.warning_names().for_each(|name| self.warnings.push(name.as_bytes()));
            }
            Err(failure) => write!(self.errors, "{failure}").expect("writing to memory"),
        }
        self.names.finish();
        self.signatures.finish();
        self.errors.finish();
        self.warning_offsets.push(self.warnings.count() as i32);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.byte_len() >= BATCH_BYTES
    }

    /// Rows count too, by the offset that each has on the wire, as they may all be empty.
    #[inline]
    fn byte_len(&self) -> usize {
        let texts =
            [&self.params.keys, &self.params.values, &self.names, &self.signatures, &self.errors];
        texts.map(Texts::byte_len).iter().sum::<usize>() + size_of::<u64>() * self.rows()
    }

    pub fn values(&self) -> Values<'_> {
        let params = Values::Maps(&self.param_offsets, &self.params);
        match self.returns {
            Returns::Map | Returns::Tuples(_) => params,
            Returns::Array => Values::arrays_of(&self.param_offsets, &self.params.values),
            Returns::Inspection => Values::Tuples(vec![
                ("name", Values::Strings(&self.names)),
                ("signature", Values::Strings(&self.signatures)),
                ("params", params),
                ("warnings", Values::arrays_of(&self.warning_offsets, &self.warnings)),
                ("error", Values::Strings(&self.errors)),
            ]),
        }
    }

    pub fn clear(&mut self) {
        if self.byte_len().max(self.params.values.heap_bytes()) > MAX_KEPT_BATCH_BYTES {
            *self = Self::new(self.returns);
        }
        self.params.truncate(0);
        for texts in [&mut self.names, &mut self.signatures, &mut self.warnings, &mut self.errors] {
            texts.truncate(0);
        }
        self.param_offsets.truncate(1);
        self.warning_offsets.truncate(1);
    }
}
