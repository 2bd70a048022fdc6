//! Reads Native blocks, for a client of any protocol revision.
//!
//! An HTTP client that sends `client_protocol_version`, as clickhouse-go does, changes the form of
//! the blocks that ClickHouse sends us. The revision is nowhere in the block, so it is inferred.

use anyhow::{Context, Result, bail, ensure};

use super::column::{ColumnReader, Revision};
use super::column_type::ColumnType;
use super::source::{NotYet, Source};
use crate::udf::block::{Block, Cells, Column, MAX_KEPT_BYTES};
use crate::udf::pipe::IDLE_AFTER;
use crate::udf::{BlockReader, Input};

/// Waiting for a count that was read from junk would be a hang.
const MAX_COLUMNS: usize = 16;

/// Such a client's blocks start with numbered fields: 1, "no overflow", and 2, "bucket -1".
/// The first would otherwise read as a block of one column and no rows, which is never sent.
const BLOCK_INFO: [u8; 7] = [1, 0, 2, 0xff, 0xff, 0xff, 0xff];
const END_OF_INFO: u8 = 0;
/// An empty list, from revision 54480 on.
const DELAYED_BUCKETS: u8 = 3;

pub struct Reader<I> {
    source: Source<I>,
    cells: Vec<Cells>,
}

impl<I: Input> Reader<I> {
    pub fn new(input: I) -> Self {
        Self { source: Source::new(input), cells: Vec::new() }
    }

    fn read_block(&mut self, on_idle: &mut dyn FnMut()) -> Result<Option<usize>> {
        let source = &mut self.source;
        source.drop_used_bytes();
        let is_idle = source.is_used_up() && source.input.stays_silent(IDLE_AFTER);
        if is_idle || source.capacity() > MAX_KEPT_BYTES {
            source.shrink();
            self.cells.clear();
        }
        if is_idle {
            on_idle();
        }
        if source.is_used_up() && source.read_more()? == 0 {
            return Ok(None);
        }
        let mut candidates = read_block_info(source)?;
        let (columns, rows) = (source.number()?, source.number()?);
        ensure!((1..=MAX_COLUMNS).contains(&columns), "a block has {columns} columns");
        self.cells.resize_with(columns, Cells::default);
        for position in 0..columns {
            if let [revision] = candidates[..] {
                ColumnReader::new(&mut self.source, revision)
                    .read(rows, &mut self.cells[position])?;
            } else {
                candidates = self.read_in_doubt(candidates, position, rows)?;
            }
        }
        Ok(Some(rows))
    }

    /// Reads a column in the revision in which it ends right before the next one's name and type.
    /// Returns the revisions that are still possible.
    fn read_in_doubt(
        &mut self,
        candidates: Vec<Revision>,
        position: usize,
        rows: usize,
    ) -> Result<Vec<Revision>> {
        let start = self.source.at;
        let mut pending = candidates.clone();
        loop {
            let mut refusal = None;
            for revision in std::mem::take(&mut pending) {
                (self.source.at, self.source.may_wait) = (start, false);
                let tried = self.try_column(revision, position, rows);
                self.source.may_wait = true;
                match tried {
                    // The two newest differ only in their strings, and a column may have none.
                    Ok(false) if !candidates.contains(&Revision::Original) => {
                        return Ok(candidates);
                    }
                    Ok(_) => return Ok(vec![revision]),
                    Err(error) if error.is::<NotYet>() => pending.push(revision),
                    Err(error) => refusal = Some(error),
                }
            }
            match refusal {
                Some(error) if pending.is_empty() => return Err(error),
                _ => self.source.read_much_more()?,
            }
        }
    }

    /// Returns whether the column has strings.
    fn try_column(&mut self, revision: Revision, position: usize, rows: usize) -> Result<bool> {
        let mut reader = ColumnReader::new(&mut self.source, revision);
        let ty = reader.read(rows, &mut self.cells[position])?;
        let (has_strings, source) = (reader.has_read_strings, &mut self.source);
        if position + 1 == self.cells.len() {
            // ClickHouse sends nothing more until it has its answer.
            ensure!(source.is_used_up(), "bytes follow the last column");
        } else {
            let end = source.at;
            let next = ColumnType::read_after_name(source)?;
            ensure!(next.is_tagged == ty.is_tagged, "the columns' types differ in form");
            source.at = end;
        }
        Ok(has_strings)
    }
}

/// Returns the revisions that the block can be in, by the fields before it.
fn read_block_info(source: &mut Source<impl Input>) -> Result<Vec<Revision>> {
    if !BLOCK_INFO.starts_with(&source.peek::<2>()?) {
        return Ok(vec![Revision::Original]);
    }
    let info = source.take(BLOCK_INFO.len())?;
    ensure!(source.bytes()[info] == BLOCK_INFO, "unknown block information");
    Ok(match source.byte()? {
        END_OF_INFO => vec![Revision::From54454, Revision::Original],
        DELAYED_BUCKETS if [source.byte()?, source.byte()?] == [0, END_OF_INFO] => {
            vec![Revision::From54492, Revision::From54454]
        }
        _ => bail!("unknown block information"),
    })
}

impl<I: Input> BlockReader for Reader<I> {
    fn next_block(&mut self, on_idle: &mut dyn FnMut()) -> Result<Option<Block<'_>>> {
        let rows = self.read_block(on_idle);
        let rows = rows.context("cannot read the Native block on standard input")?;
        let bytes = self.source.bytes();
        let columns = self.cells.iter().map(|cells| Column { bytes, cells }).collect();
        Ok(rows.map(|rows| Block { rows, begins_stream: true, columns }))
    }
}
