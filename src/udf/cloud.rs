//! The one executable function that is uploaded to ClickHouse Cloud.
//!
//! Each upload is a chore and a pool, and Cloud is only known to pass plain strings. So this takes
//! the name of the function to stand in for and its arguments as strings, and answers with a SQL
//! literal. `deploy/cloud.py` writes the SQL functions that pack the one and read the other.

use anyhow::{Context, Result, ensure};

use crate::decode::Texts;
use crate::udf::answer::{BATCH_BYTES, Values};
use crate::udf::block::{Block, Cells, Column};
use crate::udf::{self, Function, Holds, VERSION, Wire};

/// Answers blocks until standard input ends.
pub fn serve() -> Result<()> {
    let (input, output) = udf::pipes()?;
    let (mut topics, mut literals) = (Cells::default(), Texts::default());
    udf::serve_with(Wire::Native, input, output, |worker, block, emit| {
        if block.rows == 0 {
            return emit(&Values::Strings(&literals));
        }
        let (function, block) = unpack(block, &mut topics)?;
        worker.answer(function, &block, |values| {
            for row in 0..values.rows() {
                // ClickHouse reads a map from text only inside a tuple.
                literals.write(b"(");
                write_literal(values, row, &mut literals);
                literals.push(b")");
            }
            emit(&Values::Strings(&literals))?;
            literals.truncate(0);
            if literals.heap_bytes() > 16 * BATCH_BYTES {
                literals = Texts::default();
            }
            Ok(())
        })
    })
}

fn unpack<'a>(block: &Block<'a>, topics: &'a mut Cells) -> Result<(&'static Function, Block<'a>)> {
    let (name, slots) = block.columns.split_first().context("expected a function's name")?;
    ensure!(block.columns.iter().all(|column| !column.cells.is_list), "expected only strings");
    let name = String::from_utf8_lossy(name.string(0));
    let function = Function::named(&name).with_context(|| {
        format!("version {VERSION} has no function {name:?}; upload the bundle of functions.sql")
    })?;
    let mut columns: Vec<_> = slots.iter().take(function.arguments.len()).copied().collect();
    let mut declared = function.arguments.iter().zip(&mut columns);
    if let Some((_, column)) = declared.find(|(argument, _)| argument.holds == Holds::Topics) {
        let lengths =
            slots.get(function.arguments.len()).context("expected the topics' lengths")?;
        split_topics(*column, *lengths, topics)?;
        column.cells = topics;
    }
    Ok((function, Block { columns, ..*block }))
}

/// Raw topics may hold any separator, so they come end to end. Their lengths, such as
/// `[32,32,NULL]`, follow the last argument.
fn split_topics(joined: Column, lengths: Column, topics: &mut Cells) -> Result<()> {
    topics.reset(true);
    for (row, whole) in joined.cells.strings.iter().enumerate() {
        let (first, mut start, mut len) = (topics.strings.len(), whole.start, 0_usize);
        let lengths = lengths.string(row);
        for &byte in if lengths == b"[]" { &[] } else { lengths } {
            match byte {
                b'0'..=b'9' => len = len.saturating_mul(10).saturating_add((byte - b'0').into()),
                b',' | b']' => {
                    let end = start.saturating_add(std::mem::take(&mut len));
                    topics.strings.push(start..end);
                    start = end;
                }
                _ => {}
            }
        }
        ensure!(start == whole.end, "the topics do not have the stated lengths");
        topics.lists.push(first..topics.strings.len());
    }
    Ok(())
}

fn write_literal(values: &Values, row: usize, out: &mut Texts) {
    let items = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
    match values {
        Values::Strings(texts) => write_string(texts.get(row), out),
        Values::Numbers(numbers) => out.write(numbers[row].to_string().as_bytes()),
        Values::Flags(flags) => out.write(if flags[row] { b"true" } else { b"false" }),
        Values::Arrays(offsets, values) => write_list(*b"[]", items(offsets), out, |item, out| {
            write_literal(values, item, out);
        }),
        Values::Maps(offsets, params) => write_list(*b"{}", items(offsets), out, |item, out| {
            write_string(params.keys.get(item), out);
            out.write(b":");
            write_string(params.values.get(item), out);
        }),
        Values::Tuples(fields) => write_list(*b"()", fields, out, |(_, field), out| {
            write_literal(field, row, out);
        }),
    }
}

fn write_list<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Texts,
    write_item: impl Fn(T, &mut Texts),
) {
    out.write(&[open]);
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.write(b",");
        }
        write_item(item, out);
    }
    out.write(&[close]);
}

#[inline]
fn write_string(mut text: &[u8], out: &mut Texts) {
    out.write(b"'");
    while let Some(at) = memchr::memchr2(b'\'', b'\\', text) {
        out.write(&text[..at]);
        out.write(&[b'\\', text[at]]);
        text = &text[at + 1..];
    }
    out.write(text);
    out.write(b"'");
}
