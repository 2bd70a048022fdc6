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
        let is_idle = source.is_used_up() && source.input.stays_silent(IDLE_AFTER);
        if is_idle || source.capacity() > MAX_KEPT_BYTES {
            source.shrink();
            self.cells.clear();
        }
        if is_idle {
            on_idle();
        }
        source.drop_used_bytes();
        if source.is_used_up() && source.read_more()? == 0 {
            return Ok(None);
        }
        let candidates = read_block_info(source)?;
        let (columns, rows) = (source.number()?, source.number()?);
        ensure!((1..=MAX_COLUMNS).contains(&columns), "a block has {columns} columns");
        self.cells.resize_with(columns, Cells::default);
        let revision = self.infer_revision(candidates, rows)?;
        let mut reader = ColumnReader { source: &mut self.source, revision };
        for cells in &mut self.cells {
            reader.read(rows, cells)?;
        }
        Ok(Some(rows))
    }

    /// Tries the first column in each revision, and one more column while both fit.
    fn infer_revision(&mut self, mut candidates: Vec<Revision>, rows: usize) -> Result<Revision> {
        let (start, mut columns) = (self.source.at, 1);
        while candidates.len() > 1 && columns <= self.cells.len() {
            let (mut fitting, mut pending, mut refusal) = (Vec::new(), false, None);
            for &revision in &candidates {
                self.source.may_wait = false;
                match self.try_columns(revision, columns, rows) {
                    Ok(()) => fitting.push(revision),
                    Err(error) if error.is::<NotYet>() => pending = true,
                    Err(error) => refusal = Some(error),
                }
                (self.source.at, self.source.may_wait) = (start, true);
            }
            match refusal {
                _ if !fitting.is_empty() => (candidates, columns) = (fitting, columns + 1),
                Some(error) if !pending => return Err(error),
                _ => self.source.read_much_more()?,
            }
        }
        Ok(candidates[0])
    }

    /// The first columns fit if they end right before the next one's name and type.
    fn try_columns(&mut self, revision: Revision, columns: usize, rows: usize) -> Result<()> {
        let mut reader = ColumnReader { source: &mut self.source, revision };
        let mut is_tagged = false;
        for cells in &mut self.cells[..columns] {
            is_tagged = reader.read(rows, cells)?.is_tagged;
        }
        if columns == self.cells.len() {
            // ClickHouse sends nothing more until it has its answer.
            ensure!(self.source.is_used_up(), "bytes follow the last column");
        } else {
            let next = ColumnType::read_after_name(&mut self.source)?;
            ensure!(next.is_tagged == is_tagged, "the columns' types differ in form");
        }
        Ok(())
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
