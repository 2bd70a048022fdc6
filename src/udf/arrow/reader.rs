//! Reads the messages of one Arrow stream after another.
//!
//! Arrow's own reader refuses the raw bytes that ClickHouse labels as UTF-8, and it decompresses
//! into fresh memory, whose page faults cost about as much as the decoding.

use std::io::{self, Read};

use anyhow::{Context, Result, ensure};
use arrow_schema::Schema;

use super::batch;
use crate::udf::block::{Block, Cells, Column, MAX_KEPT_BYTES};
use crate::udf::pipe::IDLE_AFTER;
use crate::udf::{BlockReader, Input};

const CONTINUATION: [u8; 4] = [0xff; 4];

/// Real headers have a few hundred bytes. Waiting for a length read from junk would be a hang.
const MAX_HEADER_BYTES: u32 = 1 << 20;

pub struct Reader<R> {
    input: R,
    schema: Option<Schema>,
    header: Vec<u8>,
    body: Vec<u8>,
    decompressed: Vec<u8>,
    cells: Vec<Cells>,
}

impl<R: Input> Reader<R> {
    pub fn new(input: R) -> Self {
        let (schema, header, body, decompressed, cells) = Default::default();
        Self { input, schema, header, body, decompressed, cells }
    }

    fn next_batch(&mut self, on_idle: &mut dyn FnMut()) -> Result<Option<Block<'_>>> {
        if self.body.capacity().max(self.decompressed.capacity()) > MAX_KEPT_BYTES {
            self.release_buffers();
        }
        let mut begins_stream = false;
        while self.next_header(on_idle)? {
            let message = arrow_ipc::root_as_message(&self.header);
            let message = message.ok().context("a message has an invalid header")?;
            read_exactly(&mut self.input, message.bodyLength().try_into()?, &mut self.body)?;
            if let Some(schema) = message.header_as_schema() {
                self.schema = Some(arrow_ipc::convert::try_fb_to_schema(schema)?);
                begins_stream = true;
                continue;
            }
            let header = message.header_as_record_batch().context("expected a record batch")?;
            let schema = self.schema.as_ref().context("a record batch came before its schema")?;
            let bytes =
                batch::locate(header, schema, &self.body, &mut self.decompressed, &mut self.cells)?;
            let columns = self.cells.iter().map(|cells| Column { bytes, cells }).collect();
            return Ok(Some(Block { rows: header.length().try_into()?, begins_stream, columns }));
        }
        Ok(None)
    }

    fn release_buffers(&mut self) {
        (self.body, self.decompressed, self.cells) = Default::default();
    }

    /// Passes over end markers. Returns false at the end of the input.
    fn next_header(&mut self, on_idle: &mut dyn FnMut()) -> Result<bool> {
        loop {
            if self.input.stays_silent(IDLE_AFTER) {
                self.release_buffers();
                on_idle();
            }
            self.header.clear();
            if self.input.by_ref().take(8).read_to_end(&mut self.header)? == 0 {
                return Ok(false);
            }
            let len = self.header.strip_prefix(&CONTINUATION).context("expected a message")?;
            let len = u32::from_le_bytes(len.try_into().map_err(|_| cut_short())?);
            ensure!(len <= MAX_HEADER_BYTES, "a message has a header of {len} bytes");
            if len > 0 {
                read_exactly(&mut self.input, len.into(), &mut self.header)?;
                return Ok(true);
            }
            self.schema = None;
        }
    }
}

impl<R: Input> BlockReader for Reader<R> {
    fn next_block(&mut self, on_idle: &mut dyn FnMut()) -> Result<Option<Block<'_>>> {
        self.next_batch(on_idle).context("cannot read the Arrow stream on standard input")
    }
}

/// The buffer grows with what arrives, not with what a header claims.
fn read_exactly(input: &mut impl Read, len: u64, buffer: &mut Vec<u8>) -> io::Result<()> {
    buffer.clear();
    if (input.take(len).read_to_end(buffer)? as u64) < len { Err(cut_short()) } else { Ok(()) }
}

fn cut_short() -> io::Error {
    io::Error::other("it ends in the middle of a message")
}
