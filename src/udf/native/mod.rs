//! ClickHouse's Native wire: a count of columns and of rows, then each column's name, type and data.

mod column;
mod column_type;
mod reader;
mod source;
mod writer;

pub(super) use reader::Reader;
pub(super) use writer::Writer;
