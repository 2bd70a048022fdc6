//! The process that ClickHouse starts: blocks of arguments in, blocks of results out.

mod abi_index;
pub mod answer;
mod arrow;
pub mod block;
#[cfg(feature = "cloud")]
pub mod cloud;
#[cfg(feature = "cli")]
mod config;
mod inner_calls;
mod native;
mod pipe;
mod registry;
mod table;
mod worker;
#[cfg(feature = "cli")]
mod wrappers;

use std::io::Write;

use anyhow::Result;

#[cfg(feature = "internals")]
pub use abi_index::Excerpts;
use answer::Values;
use block::Block;
#[cfg(feature = "cli")]
pub use config::config_xml;
pub use pipe::{Input, pipes};
#[cfg(any(feature = "cli", feature = "internals"))]
pub use table::{Argument, FUNCTIONS};
pub use table::{Function, Holds, Returns};
pub use worker::Worker;
#[cfg(feature = "cli")]
pub use wrappers::sql_functions;

/// What `_evm_version` and `_evm_sql_version` report.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The format on the pipes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "Cloud takes only Native"))]
    Arrow,
    Native,
}

pub trait BlockReader {
    /// The next block, or `None` when the input ends between two blocks.
    /// If none comes for a while, the reader frees its buffers, calls `on_idle`, and waits on.
    fn next_block(&mut self, on_idle: &mut dyn FnMut()) -> Result<Option<Block<'_>>>;
}

pub trait BatchWriter {
    /// Writes part of an answer. `first` is set on the first part for a block that begins a stream.
    fn write(&mut self, values: &Values, first: bool, output: &mut dyn Write) -> Result<()>;

    fn release_buffers(&mut self) {}
}

impl Wire {
    #[cfg(feature = "cli")]
    pub const ALL: [Self; 2] = [Self::Arrow, Self::Native];

    pub fn name(self) -> &'static str {
        match self {
            Self::Arrow => "arrow",
            Self::Native => "native",
        }
    }

    #[cfg(feature = "cli")]
    pub fn clickhouse_format(self) -> &'static str {
        match self {
            Self::Arrow => "ArrowStream",
            Self::Native => "Native",
        }
    }

    pub fn reader<'a>(self, input: impl Input + 'a) -> Box<dyn BlockReader + 'a> {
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

/// Takes a batch of results.
pub type Emit<'a> = dyn FnMut(&Values) -> Result<()> + 'a;

/// Answers blocks until the input ends.
#[cfg(any(feature = "cli", feature = "internals"))]
pub fn serve(function: &Function, wire: Wire, input: impl Input, output: impl Write) -> Result<()> {
    serve_with(wire, input, output, |worker, block, emit| worker.answer(function, block, emit))
}

/// Like `serve`, for a caller that picks the function by the block.
pub fn serve_with(
    wire: Wire,
    input: impl Input,
    mut output: impl Write,
    mut answer: impl FnMut(&mut Worker, &Block, &mut Emit) -> Result<()>,
) -> Result<()> {
    let mut reader = wire.reader(input);
    let (mut worker, mut writer) = (Worker::new(wire), wire.writer());
    while let Some(block) = reader.next_block(&mut || {
        worker = Worker::new(wire);
        writer.release_buffers();
        pipe::return_freed_memory();
    })? {
        let mut first = block.begins_stream;
        answer(&mut worker, &block, &mut |values| {
            writer.write(values, std::mem::take(&mut first), &mut output)
        })?;
        output.flush()?;
    }
    Ok(())
}
