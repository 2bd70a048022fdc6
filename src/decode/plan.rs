//! One entry of an ABI, compiled for decoding.

use super::Params;
use super::layout::{ALLOCATION_OVERHEAD, Layout};
use super::outcome::{Decoded, Outcome, RowFailure, Warnings};
use super::scalar::Word;
use super::walk::{Row, write_values};
use crate::abi::Entry;

/// The plan that decoded a row.
pub(super) type Picked<'a> = Result<(&'a Plan, Warnings), RowFailure<'a>>;

pub(super) struct Plan {
    pub hash: Word,
    pub indexed: usize,
    pub inputs: Layout,
    pub outputs: Option<Box<Layout>>,
    pub is_ambiguous: bool,
    name_len: usize,
    pub signature: Box<str>,
}

impl Plan {
    pub fn new(entry: &Entry) -> Self {
        Self {
            hash: entry.hash().0,
            indexed: entry.inputs.iter().filter(|param| param.indexed).count(),
            inputs: Layout::new(&entry.inputs),
            outputs: (!entry.outputs.is_empty()).then(|| Box::new(Layout::new(&entry.outputs))),
            is_ambiguous: false,
            name_len: entry.name.len(),
            signature: entry.signature().into(),
        }
    }

    /// For a list of types, which has no name.
    pub fn drop_name(&mut self) {
        self.signature = self.signature[std::mem::take(&mut self.name_len)..].into();
    }

    pub fn heap_bytes(&self) -> usize {
        let outputs = self.outputs.as_ref().map_or(0, |l| size_of::<Layout>() + l.heap_bytes());
        2 * ALLOCATION_OVERHEAD + self.signature.len() + self.inputs.heap_bytes() + outputs
    }

    #[inline(always)]
    pub fn decoded(&self, warnings: Warnings) -> Decoded<'_> {
        Decoded {
            signature: &self.signature,
            name_len: self.name_len,
            warnings,
            is_ambiguous: self.is_ambiguous,
        }
    }

    pub fn output(&self, data: &[u8], out: &mut Params) -> Picked<'_> {
        let warnings = match &self.outputs {
            Some(layout) => self.write(layout, Row::new(&[], data, 0), out)?,
            None => Warnings { trailing_bytes: !data.is_empty(), ..Warnings::default() },
        };
        Ok((self, warnings))
    }

    pub fn params(&self, data: &[u8], out: &mut Params) -> Outcome<'_> {
        self.attempt(Row::new(&[], data, 0), out).map(|(_, warnings)| self.decoded(warnings))
    }

    /// Appends a whole row, or nothing.
    #[inline(always)]
    pub fn write<'a>(
        &'a self,
        layout: &'a Layout,
        row: Row,
        out: &mut Params,
    ) -> Result<Warnings, RowFailure<'a>> {
        let warnings = match layout.flat.as_ref().and_then(|flat| flat.write(row, &mut out.values))
        {
            Some(warnings) => warnings,
            None => write_values(layout, row, &mut out.values).map_err(|(position, fault)| {
                out.values.truncate(out.keys.count());
                let key = layout.keys.texts.get(position);
                RowFailure::Parameter { signature: &self.signature, key, fault }
            })?,
        };
        out.keys.append_keys(&layout.keys);
        Ok(warnings)
    }

    /// Where rows are rare, so that `write` is not inlined there too.
    #[inline(never)]
    pub fn attempt(&self, row: Row, out: &mut Params) -> Picked<'_> {
        Ok((self, self.write(&self.inputs, row, out)?))
    }
}
