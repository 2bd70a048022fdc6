//! Reads Native blocks. A block does not state its size, so it is parsed as it arrives.

use std::io::Read;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use crate::udf::BlockReader;
use crate::udf::block::{Block, Cells, Column, MAX_KEPT_BYTES};

const READ_BYTES: usize = 256 << 10;

/// Waiting for a count that was read from junk would be a hang, so the header's are bounded.
const MAX_COLUMNS: usize = 16;
const MAX_NAME_BYTES: usize = 255;

/// Precedes each block when the query came over HTTP with `client_protocol_version`, as
/// clickhouse-connect's do. It would otherwise read as a block of no rows, which is never sent.
const BLOCK_INFO: [u8; 8] = [1, 0, 2, 0xff, 0xff, 0xff, 0xff, 0];

pub struct Reader<R> {
    source: Source<R>,
    cells: Vec<Cells>,
}

/// The current block's bytes, read on demand.
struct Source<R> {
    input: R,
    buffer: Vec<u8>,
    filled: usize,
    at: usize,
}

impl<R: Read> Reader<R> {
    pub fn new(input: R) -> Self {
        Self { source: Source { input, buffer: Vec::new(), filled: 0, at: 0 }, cells: Vec::new() }
    }

    fn read_block(&mut self) -> Result<Option<usize>> {
        let source = &mut self.source;
        source.buffer.copy_within(source.at..source.filled, 0);
        (source.filled, source.at) = (source.filled - source.at, 0);
        if source.buffer.len() > MAX_KEPT_BYTES {
            source.buffer = source.buffer[..source.filled].to_vec();
            self.cells.clear();
        }
        if source.filled == 0 && source.read_more()? == 0 {
            return Ok(None);
        }
        let (mut columns, mut rows) = (source.number()?, source.number()?);
        if (columns, rows) == (1, 0) {
            let info = 0..source.take(BLOCK_INFO.len() - 2)?.end;
            ensure!(source.buffer[info] == BLOCK_INFO, "unknown block information");
            (columns, rows) = (source.number()?, source.number()?);
        }
        ensure!((1..=MAX_COLUMNS).contains(&columns), "a block has {columns} columns");
        self.cells.resize_with(columns, Cells::default);
        for cells in &mut self.cells {
            source.name()?;
            let type_name = source.name()?;
            source.column(&type_name, rows, cells)?;
        }
        Ok(Some(rows))
    }
}

impl<R: Read> BlockReader for Reader<R> {
    fn next_block(&mut self) -> Result<Option<Block<'_>>> {
        let rows = self.read_block().context("cannot read the Native block on standard input")?;
        let bytes = &self.source.buffer;
        let columns = self.cells.iter().map(|cells| Column { bytes, cells }).collect();
        Ok(rows.map(|rows| Block { rows, begins_stream: true, columns }))
    }
}

impl<R: Read> Source<R> {
    fn column(&mut self, type_name: &str, rows: usize, cells: &mut Cells) -> Result<()> {
        let item_type = argument_of("Array", type_name);
        cells.reset(item_type.is_some());
        let Some(item_type) = item_type else {
            return self.strings(type_name, rows, &mut cells.strings);
        };
        let ends = self.take(rows.saturating_mul(8))?;
        let mut start = 0;
        for end in self.buffer[ends].as_chunks().0 {
            let end = usize::try_from(u64::from_le_bytes(*end))?;
            ensure!(start <= end, "the offsets of an array go backwards");
            cells.lists.push(start..end);
            start = end;
        }
        self.strings(item_type, start, &mut cells.strings)
    }

    fn strings(
        &mut self,
        type_name: &str,
        count: usize,
        out: &mut Vec<Range<usize>>,
    ) -> Result<()> {
        let (type_name, nulls) = match argument_of("Nullable", type_name) {
            Some(inner) => (inner, self.take(count)?),
            None => (type_name, 0..0),
        };
        let fixed_len = argument_of("FixedString", type_name).and_then(|len| len.parse().ok());
        match (type_name, fixed_len) {
            ("String", _) => {
                for _ in 0..count {
                    let len = self.number()?;
                    out.push(self.take(len)?);
                }
            }
            // The type of NULL and of the items of `[]` has one byte for each value.
            ("Nothing", _) => out.extend(self.take(count)?.map(|_| 0..0)),
            (_, Some(len @ 1..)) => {
                let bytes = self.take(count.saturating_mul(len))?;
                out.extend(bytes.step_by(len).map(|start| start..start + len));
            }
            _ => bail!("expected a column of strings, found {type_name:?}"),
        }
        for (string, &null) in out.iter_mut().zip(&self.buffer[nulls]) {
            string.end = if null == 0 { string.end } else { string.start };
        }
        Ok(())
    }

    fn name(&mut self) -> Result<String> {
        let len = self.number()?;
        ensure!(len <= MAX_NAME_BYTES, "a column's name or type has {len} bytes");
        let name = self.take(len)?;
        Ok(String::from_utf8_lossy(&self.buffer[name]).into())
    }

    /// Seven bits a byte, lowest first; the top bit says that more follow.
    #[inline(always)]
    fn number(&mut self) -> Result<usize> {
        let mut number = 0;
        for shift in (0..usize::BITS).step_by(7) {
            let at = self.take(1)?.start;
            number |= usize::from(self.buffer[at] & 0x7f) << shift;
            if self.buffer[at] < 0x80 {
                return Ok(number);
            }
        }
        bail!("a number has too many bytes")
    }

    #[inline(always)]
    fn take(&mut self, len: usize) -> Result<Range<usize>> {
        while self.filled - self.at < len {
            ensure!(self.read_more()? > 0, "it ends in the middle of a block");
        }
        self.at += len;
        Ok(self.at - len..self.at)
    }

    /// The buffer grows with what arrives, not with what a length claims.
    #[inline(never)]
    fn read_more(&mut self) -> Result<usize> {
        let end = self.filled + READ_BYTES;
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        let read = self.input.read(&mut self.buffer[self.filled..end])?;
        self.filled += read;
        Ok(read)
    }
}

/// `T` of `Wrapper(T)`.
fn argument_of<'a>(wrapper: &str, type_name: &'a str) -> Option<&'a str> {
    type_name.strip_prefix(wrapper)?.strip_prefix('(')?.strip_suffix(')')
}
