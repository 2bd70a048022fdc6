//! How each function answers a block.

use alloy_primitives::B256;
use anyhow::{Context, Result, bail, ensure};

use super::abi_index::{Excerpts, Indexer};
use super::answer::{Answer, Report, Values};
use super::block::{Block, Column};
use super::table::Job;
use super::{Function, Holds, Returns, VERSION, Wire, inner_calls};
use crate::abi::Kind;
use crate::decode::Decoder;
use crate::resolve::{Lookups, addresses_at};
use crate::typed;

/// Rows that fail answer next to nothing, however long they take. So a batch also goes out after
/// this much input, or ClickHouse would take the silence for a stuck process.
const BATCH_INPUT_BYTES: usize = 8 << 20;

/// Keeps compiled ABIs and its buffers from block to block.
pub struct Worker {
    wire: Wire,
    answer: Answer,
    decoder: Decoder,
    indexer: Indexer,
    lookups: Lookups,
}

impl Worker {
    pub fn new(wire: Wire) -> Self {
        let (decoder, indexer, lookups) = Default::default();
        Self { wire, answer: Answer::new(Returns::Map), decoder, indexer, lookups }
    }

    /// Calls `emit` with the results, a batch at a time.
    pub fn answer(
        &mut self,
        function: &Function,
        block: &Block,
        emit: impl FnMut(&Values) -> Result<()>,
    ) -> Result<()> {
        let Self { wire, answer, decoder, indexer, lookups } = self;
        check_arguments(function, block)?;
        decoder.forget_labels();
        answer.returns = function.returns;
        let rows = Rows { count: block.rows, answer, emit };
        match (function.job, &block.columns[..]) {
            (Job::Log, &[topics, data, abi]) => rows.each(|row, answer| {
                let (data, abi) = (data.string(row), abi.labelled(row));
                let outcome = decoder.log(topics.list(row), data, abi, &mut answer.params);
                answer.end_decoded_row(outcome, Report::Whole);
                data.len() + abi.text.len()
            }),
            (Job::LogColumns(report), &[t0, t1, t2, t3, data, abi]) => rows.each(|row, answer| {
                let topics = [t0.string(row), t1.string(row), t2.string(row), t3.string(row)];
                let (data, abi) = (data.string(row), abi.labelled(row));
                let data = if topics[0].len() > size_of::<B256>() {
                    without_postgres_prefix(data)
                } else {
                    data
                };
                let topics = topics.into_iter().map(topic_without_postgres_prefix);
                let outcome = decoder.log(topics, data, abi, &mut answer.params);
                answer.end_decoded_row(outcome, report);
                data.len() + abi.text.len()
            }),
            (Job::Call, &[input, abi]) => rows.each(|row, answer| {
                let (input, abi) = (input.string(row), abi.labelled(row));
                let outcome = decoder.call(input, abi, &mut answer.params);
                answer.end_decoded_row(outcome, Report::Whole);
                input.len() + abi.text.len()
            }),
            (Job::Output, &[input, output, abi]) => rows.each(|row, answer| {
                let (input, output, abi) =
                    (input.string(row), output.string(row), abi.labelled(row));
                let outcome = decoder.output(input, output, abi, &mut answer.params);
                answer.end_decoded_row(outcome, Report::Whole);
                input.len() + output.len() + abi.text.len()
            }),
            (Job::Revert, &[data, abi]) => rows.each(|row, answer| {
                let (data, abi) = (data.string(row), abi.labelled(row));
                let outcome = decoder.revert(data, abi, &mut answer.params);
                answer.end_decoded_row(outcome, Report::Whole);
                data.len() + abi.text.len()
            }),
            (Job::Params, &[data, types]) => rows.each(|row, answer| {
                let (data, types) = (data.string(row), types.string(row));
                let outcome = decoder.params(data, types, &mut answer.params);
                answer.end_decoded_row(outcome, Report::Whole);
                data.len() + types.len()
            }),
            (Job::InnerCalls, &[to, input]) => rows.each(|row, answer| {
                let input = input.string(row);
                inner_calls::write(&decoder.inner_calls(to.string(row), input), &mut answer.params);
                answer.end_row();
                input.len()
            }),
            (Job::AbiIndex, &[kind, abi]) => {
                let kind = entry_kind(kind, block.rows)?;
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
            (Job::AbiExcerpts, &[kind, abi]) => {
                let kind = entry_kind(kind, block.rows)?;
                rows.each(|row, answer| {
                    for (selector, excerpt) in Excerpts::new(abi.string(row), kind).by_selector() {
                        answer.params.push(selector, excerpt.as_bytes());
                    }
                    answer.end_row();
                    abi.string(row).len()
                })
            }
            (Job::Registry(question), &[kind, facts]) => {
                let (kind, mut emit) = (entry_kind(kind, block.rows)?, rows.emit);
                // A block with no rows is answered too.
                for row in 0..block.rows.max(1) {
                    let facts = (row < block.rows).then(|| facts.string(row));
                    emit(&question.answer(kind, facts, lookups)?.values())?;
                }
                Ok(())
            }
            (Job::AddressesAt, &[value, path]) => rows.each(|row, answer| {
                let (value, path) = (value.string(row), String::from_utf8_lossy(path.string(row)));
                for address in addresses_at(value, &path) {
                    answer.params.values.push(format!("{address:#x}").as_bytes());
                }
                answer.end_row();
                value.len()
            }),
            (Job::TypedPlans, &[request, abi]) => rows.try_each(|row, answer| {
                let plans = typed::plans_as_json(request.string(row), abi.string(row));
                for plan in plans.context("cannot read the request")? {
                    answer.params.values.push(plan.as_bytes());
                }
                answer.end_row();
                Ok(abi.string(row).len())
            }),
            (Job::Version, _) => rows.each(|_, answer| {
                answer.params.push(b"version", VERSION.as_bytes());
                answer.params.push(b"wire", wire.name().as_bytes());
                answer.end_row();
                0
            }),
            _ => bail!("the arguments of {} do not fit its job", function.name),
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
    fn each(self, mut append: impl FnMut(usize, &mut Answer) -> usize) -> Result<()> {
        self.try_each(|row, answer| Ok(append(row, answer)))
    }

    /// An error fails the whole block.
    fn try_each(
        mut self,
        mut append: impl FnMut(usize, &mut Answer) -> Result<usize>,
    ) -> Result<()> {
        let mut input_len = 0;
        for row in 0..self.count {
            if self.answer.is_full() || input_len >= BATCH_INPUT_BYTES {
                self.send()?;
                input_len = 0;
            }
            input_len += append(row, self.answer)?;
        }
        self.send()
    }

    fn send(&mut self) -> Result<()> {
        (self.emit)(&self.answer.values())?;
        self.answer.clear();
        Ok(())
    }
}

fn check_arguments(function: &Function, block: &Block) -> Result<()> {
    let (expected, found) = (function.arguments, block.columns.len());
    if expected.len() != found {
        let names: Vec<_> = expected.iter().map(|argument| argument.name).collect();
        bail!("expected the {} arguments {}, found {found}", names.len(), names.join(", "));
    }
    for (argument, column) in expected.iter().zip(&block.columns) {
        let is_list = argument.holds == Holds::Topics;
        let expected = if is_list { "an array of strings" } else { "a string" };
        ensure!(column.cells.is_list == is_list, "{} must be {expected}", argument.name);
    }
    Ok(())
}

/// Postgres writes hex after `\x`.
#[inline(always)]
fn without_postgres_prefix(hex: &[u8]) -> &[u8] {
    hex.strip_prefix(br"\x").unwrap_or(hex)
}

/// A raw topic may start with any bytes. Some tables write an absent one as a bare prefix.
#[inline(always)]
fn topic_without_postgres_prefix(topic: &[u8]) -> &[u8] {
    match topic {
        b"0x" | b"0X" => b"",
        _ if topic.len() == size_of::<B256>() => topic,
        _ => without_postgres_prefix(topic),
    }
}

/// The kind is a constant of the SQL function that calls us.
fn entry_kind(column: Column, rows: usize) -> Result<Kind> {
    let keyword = if rows == 0 { b"event" } else { column.string(0) };
    Kind::named(str::from_utf8(keyword)?).context("unknown kind of ABI entry")
}
