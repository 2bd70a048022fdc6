//! The floor: a UDF that decodes nothing, and answers every row with a map of a Transfer's size.
//!
//! Its time inside ClickHouse is what no decoder can save. It uses none of the product's code,
//! which would hide the cost of the product's own reading and writing.

#![allow(unsafe_code, reason = "a floor must skip every check that it can")]

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::{io, iter};

use arrow_array::{ArrayRef, BinaryArray, MapArray, RecordBatch, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{DataType, Field, Fields, Schema};

type Row = [&'static [u8]; 3];
const KEYS: Row = [b"from", b"to", b"value"];
const VALUES: Row = [
    b"0x1111111111111111111111111111111111111111",
    b"0x2222222222222222222222222222222222222222",
    b"123456789012345678901",
];

fn main() -> anyhow::Result<()> {
    keep_freed_memory();
    let is_native = std::env::args().any(|arg| arg == "native");
    let mut input = BufReader::with_capacity(1 << 17, enlarged(&io::stdin())?);
    let (mut output, mut buffer) = (enlarged(&io::stdout())?, Vec::new());
    while !input.fill_buf()?.is_empty() {
        if is_native {
            buffer.clear();
            write_native(skip_native(&mut input)?, &mut buffer);
            output.write_all(&buffer)?;
        } else {
            answer_arrow(&mut input, &mut output)?;
        }
    }
    Ok(())
}

fn enlarged(pipe: &impl AsFd) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
    pipe.as_fd().try_clone_to_owned().map(File::from)
}

/// Otherwise each Arrow block pays for fresh pages.
fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        const M_TRIM_THRESHOLD: i32 = -1;
        const M_MMAP_THRESHOLD: i32 = -3;
        unsafe extern "C" {
            safe fn mallopt(parameter: i32, value: i32) -> i32;
        }
        mallopt(M_MMAP_THRESHOLD, 32 << 20);
        mallopt(M_TRIM_THRESHOLD, 1 << 30);
    }
}

fn answer_arrow(input: &mut impl BufRead, output: &mut File) -> anyhow::Result<()> {
    let pair = ["key", "value"].map(|name| Field::new(name, DataType::Binary, false));
    let pair = Fields::from(pair.to_vec());
    let entries = Arc::new(Field::new("entries", DataType::Struct(pair.clone()), false));
    let result = Field::new("result", DataType::Map(entries.clone(), false), false);
    let schema = Arc::new(Schema::new(vec![result]));
    // SAFETY: only the count of rows is read.
    let reader = unsafe { StreamReader::try_new(input, None)?.with_skip_validation(true) };
    let mut writer = StreamWriter::try_new(BufWriter::new(output), &schema)?;
    for batch in reader {
        let rows = batch?.num_rows();
        let columns = vec![arrow_column(rows, KEYS), arrow_column(rows, VALUES)];
        let pairs = StructArray::new(pair.clone(), columns, None);
        let offsets = OffsetBuffer::from_lengths(iter::repeat_n(KEYS.len(), rows));
        let map = MapArray::new(entries.clone(), offsets, pairs, None, false);
        writer.write(&RecordBatch::try_new(schema.clone(), vec![Arc::new(map)])?)?;
        writer.flush()?;
    }
    Ok(())
}

fn arrow_column(rows: usize, row: Row) -> ArrayRef {
    let mut offsets = Vec::with_capacity(row.len() * rows + 1);
    let mut bytes = Vec::with_capacity(row.concat().len() * rows);
    offsets.push(0);
    for text in (0..rows).flat_map(|_| row) {
        bytes.extend_from_slice(text);
        offsets.push(bytes.len() as i32);
    }
    // SAFETY: the offsets ascend from 0 to the length of the bytes.
    Arc::new(unsafe {
        BinaryArray::new_unchecked(OffsetBuffer::new_unchecked(offsets.into()), bytes.into(), None)
    })
}

/// Each column is a `String` or an `Array(String)`. Returns the count of rows.
fn skip_native(input: &mut impl BufRead) -> io::Result<usize> {
    let (columns, rows) = (number(input)?, number(input)?);
    for _ in 0..columns {
        skip_strings(input, 1)?;
        let mut ty = vec![0; number(input)?];
        input.read_exact(&mut ty)?;
        let mut count = rows;
        if ty.starts_with(b"Array") {
            let mut ends = vec![0; 8 * rows];
            input.read_exact(&mut ends)?;
            count = ends.last_chunk().map_or(0, |end| u64::from_le_bytes(*end) as usize);
        }
        skip_strings(input, count)?;
    }
    Ok(rows)
}

fn skip_strings(input: &mut impl BufRead, count: usize) -> io::Result<()> {
    for _ in 0..count {
        let mut left = number(input)?;
        while left > 0 {
            let step = arrived(input)?.len().min(left);
            input.consume(step);
            left -= step;
        }
    }
    Ok(())
}

#[inline(always)]
fn number(input: &mut impl BufRead) -> io::Result<usize> {
    let (mut value, mut shift) = (0, 0);
    loop {
        let byte = arrived(input)?[0];
        input.consume(1);
        value |= usize::from(byte & 0x7f) << shift;
        shift += 7;
        if byte < 0x80 {
            return Ok(value);
        }
    }
}

#[inline(always)]
fn arrived(input: &mut impl BufRead) -> io::Result<&[u8]> {
    Some(input.fill_buf()?)
        .filter(|bytes| !bytes.is_empty())
        .ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

fn write_native(rows: usize, out: &mut Vec<u8>) {
    out.push(1);
    let mut left = rows;
    while left >= 0x80 {
        out.push(left as u8 | 0x80);
        left >>= 7;
    }
    out.push(left as u8);
    out.extend(b"\x06result\x13Map(String, String)");
    out.extend((1..=rows).flat_map(|row| ((KEYS.len() * row) as u64).to_le_bytes()));
    for row in [KEYS, VALUES] {
        for text in (0..rows).flat_map(|_| row) {
            out.push(text.len() as u8);
            out.extend_from_slice(text);
        }
    }
}
