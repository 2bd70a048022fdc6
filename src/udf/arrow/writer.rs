//! Writes answers as Arrow streams.
//!
//! No stream gets an end marker. ClickHouse stops reading at the last row, and would take a marker
//! left in the pipe for the answer to its next block.

use std::io::{self, IoSlice, Write};
use std::sync::Arc;

use anyhow::Result;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, ListArray, MapArray, RecordBatch, StructArray, UInt64Array,
};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_ipc::writer::StreamEncoder;
use arrow_schema::{Field, FieldRef};

use crate::decode::Texts;
use crate::udf::BatchWriter;
use crate::udf::answer::Values;

#[derive(Default)]
pub struct Writer {
    stream: Option<StreamEncoder>,
}

impl BatchWriter for Writer {
    fn write(&mut self, values: &Values, first: bool, output: &mut dyn Write) -> Result<()> {
        let batch = RecordBatch::try_from_iter([("result", array(values))])?;
        let stream = match &mut self.stream {
            Some(stream) if !first => stream,
            slot => slot.insert(StreamEncoder::try_new(&batch.schema())?),
        };
        Ok(write_all(&stream.encode(&batch)?, output)?)
    }
}

fn write_all(buffers: &[Buffer], output: &mut dyn Write) -> io::Result<()> {
    let mut slices: Vec<_> = buffers.iter().map(|buffer| IoSlice::new(buffer)).collect();
    let mut rest = &mut slices[..];
    while !rest.is_empty() {
        match output.write_vectored(rest)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => IoSlice::advance_slices(&mut rest, written),
        }
    }
    Ok(())
}

fn array(values: &Values) -> ArrayRef {
    match values {
        Values::Strings(texts) => strings(texts),
        Values::Numbers(numbers) => Arc::new(UInt64Array::from(numbers.to_vec())),
        Values::Flags(flags) => Arc::new(BooleanArray::from(flags.to_vec())),
        Values::Arrays(ends, items) => {
            let (field, items) = named("item", array(items));
            Arc::new(ListArray::new(field, offsets(ends), items, None))
        }
        Values::Maps(ends, params) => {
            let pairs = [("key", &params.keys), ("value", &params.values)];
            let pairs = pairs.map(|(name, texts)| named(name, strings(texts)));
            let entries = StructArray::from(Vec::from(pairs));
            let (field, _) = named("entries", Arc::new(entries.clone()));
            Arc::new(MapArray::new(field, offsets(ends), entries, None, false))
        }
        Values::Tuples(fields) => {
            let fields = fields.iter().map(|(name, values)| named(name, array(values)));
            Arc::new(StructArray::from(fields.collect::<Vec<_>>()))
        }
    }
}

/// ClickHouse reads binary as `String`, and it spares both sides a UTF-8 check.
fn strings(texts: &Texts) -> ArrayRef {
    Arc::new(BinaryArray::new(offsets(texts.offsets()), texts.bytes().into(), None))
}

fn offsets(offsets: &[i32]) -> OffsetBuffer<i32> {
    OffsetBuffer::new(offsets.to_vec().into())
}

fn named(name: &str, array: ArrayRef) -> (FieldRef, ArrayRef) {
    (Arc::new(Field::new(name, array.data_type().clone(), false)), array)
}
