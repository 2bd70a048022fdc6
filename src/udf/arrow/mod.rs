//! The ArrowStream wire. ClickHouse sends each block as a stream of its own.

mod batch;
mod compression;
mod lz4;
mod reader;
mod writer;

pub(super) use reader::Reader;
pub(super) use writer::Writer;
