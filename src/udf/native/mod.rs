//! ClickHouse's Native wire: a count of columns and of rows, then each column's name, type and data.

mod reader;
mod writer;

pub(super) use reader::Reader;
pub(super) use writer::Writer;
