//! Finds the strings of one column, in each form that ClickHouse writes.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::column_type::{ColumnType, Container, Item};
use super::source::Source;
use crate::udf::Input;
use crate::udf::block::Cells;

type Ranges = Vec<Range<usize>>;

/// The rows that a sparse column leaves out take no bytes, so nothing else bounds them.
/// It is 64 times ClickHouse's default block.
const MAX_SPARSE_ROWS: usize = 1 << 22;

/// How columns are written for a client. Each is named after the first protocol revision with it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Revision {
    Original,
    /// A marker after the type says whether the column is sparse or replicated.
    From54454,
    /// Strings are all their ends and then all their bytes, and no longer each after its length.
    From54492,
}

pub(super) struct ColumnReader<'a, I> {
    pub source: &'a mut Source<I>,
    pub revision: Revision,
}

impl<I: Input> ColumnReader<'_, I> {
    pub fn read(&mut self, rows: usize, cells: &mut Cells) -> Result<ColumnType> {
        const SPARSE: u8 = 1;
        const REPLICATED: u8 = 4;
        let ty = ColumnType::read_after_name(self.source)?;
        cells.reset(ty.container == Container::Array);
        let marker = if self.revision >= Revision::From54454 { self.source.byte()? } else { 0 };
        ensure!(marker <= 1, "a column has the marker {marker}");
        match ((marker == 1).then(|| self.source.byte()).transpose()?, ty.container) {
            (None, _) => self.dense(ty, rows, cells),
            (Some(SPARSE), Container::None) => self.sparse(ty.item, rows, &mut cells.strings),
            (Some(REPLICATED), Container::None | Container::Array) => {
                self.replicated(ty, rows, cells)
            }
            (Some(kind), _) => bail!("a column has the unknown serialization {kind}"),
        }?;
        Ok(ty)
    }

    fn dense(&mut self, ty: ColumnType, rows: usize, cells: &mut Cells) -> Result<()> {
        let count = match ty.container {
            Container::None => rows,
            Container::Array => self.ends(rows, false, &mut cells.lists)?,
            Container::LowCardinality => return self.dictionary(ty.item, rows, cells),
        };
        let nulls = self.source.take(if ty.is_nullable { count } else { 0 })?;
        self.items(ty.item, count, &mut cells.strings)?;
        let nulls = &self.source.bytes()[nulls];
        let any_null = nulls.iter().fold(0, |any, null| any | null);
        ensure!(any_null <= 1, "a NULL flag is neither 0 nor 1");
        if any_null == 1 {
            for (string, &null) in cells.strings.iter_mut().zip(nulls) {
                string.end = if null == 0 { string.end } else { string.start };
            }
        }
        Ok(())
    }

    fn items(&mut self, item: Item, count: usize, out: &mut Ranges) -> Result<()> {
        match item {
            Item::String if self.revision < Revision::From54492 => {
                self.source.strings(count, out)?
            }
            Item::String => {
                let len = self.ends(count, true, out)?;
                self.source.take(len)?;
            }
            Item::Nothing => out.extend(self.source.take(count)?.map(|_| 0..0)),
            Item::FixedString(0) => bail!("a FixedString has no length"),
            Item::FixedString(len) => {
                let bytes = self.source.take(count.saturating_mul(len))?;
                out.extend(bytes.step_by(len).map(|start| start..start + len));
            }
        }
        Ok(())
    }

    /// Reads where each of `count` parts ends, and returns their total length. The ranges count
    /// from zero, or are those of the bytes that follow.
    fn ends(&mut self, count: usize, of_bytes: bool, out: &mut Ranges) -> Result<usize> {
        let ends = self.source.take(count.saturating_mul(8))?;
        let base = if of_bytes { ends.end } else { 0 };
        let (mut previous, mut ascending) = (0, true);
        out.extend(self.source.bytes()[ends].as_chunks().0.iter().map(|end| {
            let end = u64::from_le_bytes(*end) as usize;
            ascending &= previous <= end;
            base.wrapping_add(std::mem::replace(&mut previous, end))..base.wrapping_add(end)
        }));
        ensure!(ascending, "the offsets of a column go backwards");
        Ok(previous)
    }

    /// The gap before each value that is not empty or NULL, and then those values.
    fn sparse(&mut self, item: Item, rows: usize, out: &mut Ranges) -> Result<()> {
        const LAST_GAP: usize = 1 << 62;
        ensure!(rows <= MAX_SPARSE_ROWS, "a sparse column has {rows} rows");
        // Left out, it would stand for zeros that are nowhere in the block.
        ensure!(!matches!(item, Item::FixedString(_)), "a column of FixedString is sparse");
        let (mut positions, mut row) = (Vec::new(), 0);
        loop {
            let gap = self.source.number()?;
            ensure!(gap & !LAST_GAP <= rows - row, "a sparse column has too many rows");
            row += gap & !LAST_GAP;
            if gap & LAST_GAP != 0 {
                break;
            }
            ensure!(row < rows, "a sparse column has too many rows");
            positions.push(row);
            row += 1;
        }
        ensure!(row == rows, "a sparse column has too few rows");
        let mut values = Vec::new();
        self.items(item, positions.len(), &mut values)?;
        out.resize(rows, 0..0);
        positions.into_iter().zip(values).for_each(|(row, value)| out[row] = value);
        Ok(())
    }

    /// An index for each row, and then the values that they pick.
    fn replicated(&mut self, ty: ColumnType, rows: usize, cells: &mut Cells) -> Result<()> {
        ensure!(self.source.number()? == rows, "a replicated column has another count of rows");
        let (width, mut indexes) = (self.source.byte()?, Vec::new());
        self.indexes(rows, width.into(), &mut indexes)?;
        let count = self.source.number()?;
        self.dense(ty, count, cells)?;
        let out = if cells.is_list { &mut cells.lists } else { &mut cells.strings };
        let values = std::mem::take(out);
        pick(&values, &indexes, out)
    }

    /// The distinct values, and then an index for each row. NULL is an empty value.
    fn dictionary(&mut self, item: Item, rows: usize, cells: &mut Cells) -> Result<()> {
        const VERSION: usize = 1;
        /// The values are in this block, and replace any before them.
        const FLAGS: usize = 0x600;
        ensure!(self.source.u64()? == VERSION, "a dictionary has an unknown version");
        let width_log2 = self.source.u64()?.checked_sub(FLAGS).filter(|&rest| rest <= 3);
        let width = 1 << width_log2.context("a dictionary has unknown flags")?;
        let (count, mut values) = (self.source.u64()?, Vec::new());
        // A dictionary's strings keep their old form in every revision.
        ColumnReader { source: self.source, revision: Revision::Original }.items(
            item,
            count,
            &mut values,
        )?;
        ensure!(self.source.u64()? == rows, "a dictionary has another count of rows");
        self.indexes(rows, width, &mut cells.labels)?;
        pick(&values, &cells.labels, &mut cells.strings)
    }

    /// An index is `width` bytes, lowest first.
    fn indexes(&mut self, rows: usize, width: usize, out: &mut Vec<usize>) -> Result<()> {
        let bytes = self.source.take(rows.saturating_mul(width))?;
        let bytes = &self.source.bytes()[bytes];
        let index =
            |bytes: &[u8]| bytes.iter().rfold(0, |index, &byte| index << 8 | usize::from(byte));
        match width {
            1 => out.extend(bytes.iter().map(|&byte| usize::from(byte))),
            2 => out.extend(bytes.as_chunks::<2>().0.iter().map(|bytes| index(bytes))),
            4 | 8 => out.extend(bytes.chunks(width).map(index)),
            _ => bail!("an index has {width} bytes"),
        }
        Ok(())
    }
}

fn pick(values: &[Range<usize>], indexes: &[usize], out: &mut Ranges) -> Result<()> {
    ensure!(indexes.iter().all(|&index| index < values.len()), "an index points past its values");
    out.extend(indexes.iter().map(|&index| values[index].clone()));
    Ok(())
}
