//! Finds the strings in the body of an Arrow record batch.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use arrow_ipc::{FieldNode, RecordBatch};
use arrow_schema::{DataType, Schema};

use super::compression::decompress_all;
use crate::udf::block::Cells;

type Ranges = Vec<Range<usize>>;

/// They take no bytes, so nothing else bounds them. Our SQL functions never send any.
const MAX_UNTYPED_NULLS: usize = 1 << 20;

const DAMAGED: &str = "a record batch does not match its header";

/// Fills `cells`, and returns the bytes that they point into.
pub(super) fn locate<'a>(
    header: RecordBatch,
    schema: &Schema,
    body: &'a [u8],
    decompressed: &'a mut Vec<u8>,
    cells: &mut Vec<Cells>,
) -> Result<&'a [u8]> {
    let mut buffers = Vec::new();
    for buffer in header.buffers().context(DAMAGED)? {
        let start = usize::try_from(buffer.offset())?;
        let range = start..start + usize::try_from(buffer.length())?;
        ensure!(range.end <= body.len(), DAMAGED);
        buffers.push(range);
    }
    let codec = header.compression().map(|compression| compression.codec());
    if let Some(codec) = codec {
        decompress_all(codec, body, &mut buffers, decompressed)?;
    }
    let bytes = if codec.is_some() { decompressed } else { body };
    let nodes: Vec<_> = header.nodes().context(DAMAGED)?.iter().copied().collect();
    let mut parts = Parts { bytes, nodes: nodes.into_iter(), buffers: buffers.into_iter() };
    cells.resize_with(schema.fields().len(), Cells::default);
    for (field, cells) in schema.fields().iter().zip(cells) {
        ensure!(parts.column(field.data_type(), cells)? as i64 == header.length(), DAMAGED);
    }
    Ok(bytes)
}

/// A batch lists its arrays, and their buffers, depth first.
struct Parts<'a> {
    bytes: &'a [u8],
    nodes: std::vec::IntoIter<FieldNode>,
    buffers: std::vec::IntoIter<Range<usize>>,
}

impl Parts<'_> {
    /// Returns the count of rows.
    fn column(&mut self, data_type: &DataType, cells: &mut Cells) -> Result<usize> {
        let item = match data_type {
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
                item
            }
            _ => {
                cells.reset(false);
                return self.strings(data_type, &mut cells.strings);
            }
        };
        cells.reset(true);
        let (count, validity) = self.node()?;
        let split = self.split(data_type)?;
        let items = 0..self.strings(item.data_type(), &mut cells.strings)?;
        self.cut(items, split, count, validity, &mut cells.lists)
    }

    fn strings(&mut self, data_type: &DataType, out: &mut Ranges) -> Result<usize> {
        use DataType::*;
        if *data_type == Null {
            let count = usize::try_from(self.nodes.next().context(DAMAGED)?.length())?;
            ensure!(count <= MAX_UNTYPED_NULLS, "a column has {count} NULLs and no type");
            out.resize(count, 0..0);
            return Ok(out.len());
        }
        if !matches!(data_type, Utf8 | Binary | LargeUtf8 | LargeBinary | FixedSizeBinary(_)) {
            bail!("expected a column of strings, found {data_type}");
        }
        let (count, validity) = self.node()?;
        let (split, whole) = (self.split(data_type)?, self.buffer()?);
        self.cut(whole, split, count, validity, out)
    }

    /// An array's length, and its validity bits if it has NULLs.
    fn node(&mut self) -> Result<(usize, Option<Range<usize>>)> {
        let node = self.nodes.next().context(DAMAGED)?;
        let validity = self.buffer()?;
        Ok((node.length().try_into()?, (node.null_count() > 0).then_some(validity)))
    }

    fn buffer(&mut self) -> Result<Range<usize>> {
        self.buffers.next().context(DAMAGED)
    }

    fn split(&mut self, data_type: &DataType) -> Result<Split> {
        use DataType::*;
        Ok(match *data_type {
            FixedSizeBinary(len) | FixedSizeList(_, len) => Split::Every(len.try_into()?),
            LargeUtf8 | LargeBinary | LargeList(_) => Split::Offsets64(self.buffer()?),
            _ => Split::Offsets32(self.buffer()?),
        })
    }

    /// Cuts `whole` into `count` ranges.
    fn cut(
        &self,
        whole: Range<usize>,
        split: Split,
        count: usize,
        validity: Option<Range<usize>>,
        out: &mut Ranges,
    ) -> Result<usize> {
        let inside = match split {
            Split::Every(len) => {
                ensure!(count <= whole.len() / len.max(1), DAMAGED);
                between((0..=count).map(|index| index * len), whole, out)
            }
            Split::Offsets32(buffer) => {
                let offsets = self.bytes[buffer].as_chunks().0.iter().take(count + 1);
                between(offsets.map(|offset| u32::from_le_bytes(*offset) as usize), whole, out)
            }
            Split::Offsets64(buffer) => {
                let offsets = self.bytes[buffer].as_chunks().0.iter().take(count + 1);
                between(offsets.map(|offset| u64::from_le_bytes(*offset) as usize), whole, out)
            }
        };
        ensure!(inside && out.len() == count, DAMAGED);
        if let Some(validity) = validity {
            let bits = self.bytes[validity].get(..count.div_ceil(8)).context(DAMAGED)?;
            for (index, range) in out.iter_mut().enumerate() {
                range.end =
                    if bits[index / 8] >> (index % 8) & 1 == 1 { range.end } else { range.start };
            }
        }
        Ok(count)
    }
}

enum Split {
    Every(usize),
    Offsets32(Range<usize>),
    Offsets64(Range<usize>),
}

/// Returns whether the offsets ascend and stay inside `whole`.
fn between(
    mut offsets: impl Iterator<Item = usize>,
    whole: Range<usize>,
    out: &mut Ranges,
) -> bool {
    let mut previous = offsets.next().unwrap_or(0);
    let mut ascending = true;
    out.extend(offsets.map(|offset| {
        ascending &= previous <= offset;
        let start = std::mem::replace(&mut previous, offset);
        whole.start.wrapping_add(start)..whole.start.wrapping_add(offset)
    }));
    ascending && previous <= whole.len()
}
