//! The functions that a process can serve, and how each answers a block.

use anyhow::{Context, Result, bail, ensure};

use super::answer::{Answer, Shape, Values};
use super::block::{Block, Column};
use crate::abi::Kind;
use crate::decode::{Decoder, Excerpts, Indexer};

/// Rows that fail answer next to nothing, however long they take. So a batch also goes out after
/// this much input, or ClickHouse would take the silence for a stuck process.
const BATCH_INPUT_BYTES: usize = 8 << 20;

/// Each has a `<function>` in `udf_config/`.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
#[allow(clippy::enum_variant_names, reason = "they are the names in SQL")]
pub enum Function {
    EvmDecodeLog,
    EvmDecodeCall,
    EvmDecodeOutput,
    EvmDecodeRevert,
    EvmInspectLog,
    EvmInspectCall,
    EvmInspectOutput,
    EvmInspectRevert,
    #[value(hide = true)]
    EvmAbiIndex,
    #[value(hide = true)]
    EvmAbiExcerpts,
}

pub(super) struct Worker {
    function: Function,
    answer: Answer,
    decoder: Decoder,
    indexer: Indexer,
}

impl Worker {
    pub fn new(function: Function) -> Self {
        use Function::*;
        let shape = match function {
            EvmInspectLog | EvmInspectCall | EvmInspectOutput | EvmInspectRevert => {
                Shape::Inspection
            }
            EvmAbiIndex => Shape::Array,
            _ => Shape::Map,
        };
        let (decoder, indexer) = Default::default();
        Self { function, answer: Answer::new(shape), decoder, indexer }
    }

    /// Calls `emit` with the results, a batch at a time.
    pub fn answer(&mut self, block: &Block, emit: impl FnMut(&Values) -> Result<()>) -> Result<()> {
        use Function::*;
        let Self { function, answer, decoder, indexer } = self;
        let rows = Rows { count: block.rows, answer, emit };
        match function {
            EvmDecodeLog | EvmInspectLog => {
                let [topics, data, abi] = arguments(block, ["topics", "data", "abi_json"])?;
                rows.each(|row, answer| {
                    let (data, abi) = (data.string(row), abi.string(row));
                    let outcome = decoder.log(topics.list(row), data, abi, &mut answer.params);
                    answer.end_decoded_row(outcome);
                    data.len() + abi.len()
                })
            }
            EvmDecodeCall | EvmInspectCall => {
                let [input, abi] = arguments(block, ["input", "abi_json"])?;
                rows.each(|row, answer| {
                    let (input, abi) = (input.string(row), abi.string(row));
                    let outcome = decoder.call(input, abi, &mut answer.params);
                    answer.end_decoded_row(outcome);
                    input.len() + abi.len()
                })
            }
            EvmDecodeOutput | EvmInspectOutput => {
                let columns = arguments(block, ["input", "output", "abi_json"])?;
                rows.each(|row, answer| {
                    let [input, output, abi] = columns.map(|column| column.string(row));
                    let outcome = decoder.output(input, output, abi, &mut answer.params);
                    answer.end_decoded_row(outcome);
                    input.len() + output.len() + abi.len()
                })
            }
            EvmDecodeRevert | EvmInspectRevert => {
                let [data, abi] = arguments(block, ["data", "abi_json"])?;
                rows.each(|row, answer| {
                    let (data, abi) = (data.string(row), abi.string(row));
                    let outcome = decoder.revert(data, abi, &mut answer.params);
                    answer.end_decoded_row(outcome);
                    data.len() + abi.len()
                })
            }
            EvmAbiIndex => {
                let (kind, abi) = kind_and_abi(block)?;
                rows.each(|row, answer| {
                    // A constant arrives as one row. More mean that ClickHouse evaluates the
                    // branch not taken, and one bucket with the whole ABI is right and cheap.
                    match block.rows {
                        1 => answer.params.values.append(indexer.index(abi.string(row), kind)),
                        _ => answer.params.values.push(abi.string(row)),
                    }
                    answer.end_row();
                    abi.string(row).len()
                })
            }
            EvmAbiExcerpts => {
                let (kind, abi) = kind_and_abi(block)?;
                rows.each(|row, answer| {
                    for (selector, excerpt) in Excerpts::new(abi.string(row), kind).by_selector() {
                        answer.params.keys.push(selector);
                        answer.params.values.push(excerpt.as_bytes());
                    }
                    answer.end_row();
                    abi.string(row).len()
                })
            }
        }
    }
}

struct Rows<'a, Emit> {
    count: usize,
    answer: &'a mut Answer,
    emit: Emit,
}

impl<Emit: FnMut(&Values) -> Result<()>> Rows<'_, Emit> {
    /// `append` returns the length of the row's input.
    fn each(mut self, mut append: impl FnMut(usize, &mut Answer) -> usize) -> Result<()> {
        let mut input_len = 0;
        for row in 0..self.count {
            if self.answer.is_full() || input_len >= BATCH_INPUT_BYTES {
                self.send()?;
                input_len = 0;
            }
            input_len += append(row, self.answer);
        }
        self.send()
    }

    fn send(&mut self) -> Result<()> {
        (self.emit)(&self.answer.values())?;
        self.answer.clear();
        Ok(())
    }
}

fn arguments<'a, const N: usize>(block: &Block<'a>, names: [&str; N]) -> Result<[Column<'a>; N]> {
    let Ok(columns) = <[Column; N]>::try_from(&block.columns[..]) else {
        bail!("expected the {N} arguments {}, found {}", names.join(", "), block.columns.len());
    };
    for (name, column) in names.into_iter().zip(columns) {
        let expected = if name == "topics" { "an array of strings" } else { "a string" };
        ensure!(column.cells.is_list == (name == "topics"), "{name} must be {expected}");
    }
    Ok(columns)
}

/// The kind is a constant of the SQL function that calls us.
fn kind_and_abi<'a>(block: &Block<'a>) -> Result<(Kind, Column<'a>)> {
    let [kind, abi] = arguments(block, ["kind", "abi_json"])?;
    let kind = if block.rows == 0 { b"event" } else { kind.string(0) };
    Ok((Kind::named(str::from_utf8(kind)?).context("unknown kind of ABI entry")?, abi))
}
