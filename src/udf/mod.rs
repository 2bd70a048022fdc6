//! The process that ClickHouse starts: blocks of arguments in, blocks of results out.

pub mod answer;
mod arrow;
pub mod block;
mod config;
mod excerpt;
mod native;
mod table;
mod worker;
mod wrappers;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;

use anyhow::Result;

use answer::Values;
use block::Block;
pub use config::config_xml;
pub use excerpt::Excerpts;
pub use table::{Argument, FUNCTIONS, Function, Holds, Returns};
pub use worker::Worker;
pub use wrappers::sql_functions;

/// What `_evm_version` and `_evm_sql_version` report.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Four times the default. Linux gives a user 64 MiB of pipes in all and then only tiny ones,
/// so a larger size would slow down a server with a full pool.
const PIPE_BYTES: usize = 256 << 10;

/// The format on the pipes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Arrow,
    Native,
}

pub trait BlockReader {
    /// The next block, or `None` when the input ends between two blocks.
    fn next_block(&mut self) -> Result<Option<Block<'_>>>;
}

pub trait BatchWriter {
    /// Writes part of an answer. `first` is set on the first part for a block that begins a stream.
    fn write(&mut self, values: &Values, first: bool, output: &mut dyn Write) -> Result<()>;
}

impl Wire {
    pub const ALL: [Self; 2] = [Self::Arrow, Self::Native];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|wire| wire.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Arrow => "arrow",
            Self::Native => "native",
        }
    }

    pub fn clickhouse_format(self) -> &'static str {
        match self {
            Self::Arrow => "ArrowStream",
            Self::Native => "Native",
        }
    }

    pub fn reader<'a>(self, input: impl Read + 'a) -> Box<dyn BlockReader + 'a> {
        match self {
            Self::Arrow => Box::new(arrow::Reader::new(input)),
            Self::Native => Box::new(native::Reader::new(input)),
        }
    }

    pub fn writer(self) -> Box<dyn BatchWriter> {
        match self {
            Self::Arrow => Box::new(arrow::Writer::default()),
            Self::Native => Box::new(native::Writer::default()),
        }
    }
}

/// Answers blocks until the input ends.
pub fn serve(
    function: &'static Function,
    wire: Wire,
    input: impl Read,
    mut output: impl Write,
) -> Result<()> {
    let (mut reader, mut writer) = (wire.reader(input), wire.writer());
    let mut worker = Worker::new(wire);
    while let Some(block) = reader.next_block()? {
        let mut first = block.begins_stream;
        worker.answer(function, &block, |values| {
            writer.write(values, std::mem::take(&mut first), &mut output)
        })?;
        output.flush()?;
    }
    Ok(())
}

/// Standard input and output without the standard library's buffers, on enlarged pipes.
pub fn pipes() -> io::Result<(File, File)> {
    let open = |stream: &dyn AsFd| {
        // A refusal costs only speed.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(stream, PIPE_BYTES);
        stream.as_fd().try_clone_to_owned().map(File::from)
    };
    Ok((open(&io::stdin())?, open(&io::stdout())?))
}
