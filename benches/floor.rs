//! The floor: a UDF that reads its block, decodes nothing, and answers with maps of a given size.
//!
//! It has the product's reader and pipes. Its answer is encoded once, so that a block costs it
//! only the writes.

use std::io::Write;

use clap::Parser;
use evm_decode::internals::{Answer, Returns, Wire, pipes};

/// The sizes are averages.
#[derive(Parser)]
struct Args {
    wire: Wire,
    entries_per_row: f64,
    key_bytes: f64,
    value_bytes: f64,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let (input, mut output) = pipes()?;
    let (mut reader, mut writer) = (args.wire.reader(input), args.wire.writer());
    let full = answer(&args, usize::MAX);
    let [mut first, mut later] = [Vec::new(), Vec::new()];
    writer.write(&full.values(), true, &mut first)?;
    writer.write(&full.values(), false, &mut later)?;
    let mut rest = answer(&args, 0);
    while let Some(block) = reader.next_block(&mut || {})? {
        let batches = block.rows / full.rows();
        for batch in 0..batches {
            output.write_all(if batch == 0 { &first } else { &later })?;
        }
        if rest.rows() != block.rows % full.rows() {
            rest = answer(&args, block.rows % full.rows());
        }
        if rest.rows() > 0 {
            writer.write(&rest.values(), batches == 0, &mut output)?;
        }
    }
    Ok(())
}

/// One batch, of at most `rows` rows.
fn answer(args: &Args, rows: usize) -> Answer {
    let share = |average: f64, index: usize| {
        (average * (index + 1) as f64) as usize - (average * index as f64) as usize
    };
    let filler = vec![b'7'; args.key_bytes.max(args.value_bytes) as usize + 1];
    let mut answer = Answer::new(Returns::Map);
    while answer.rows() < rows && !answer.is_full() {
        for _ in 0..share(args.entries_per_row, answer.rows()) {
            let entry = answer.params.keys.count();
            answer.params.keys.push(&filler[..share(args.key_bytes, entry)]);
            answer.params.values.push(&filler[..share(args.value_bytes, entry)]);
        }
        answer.end_row();
    }
    answer
}
