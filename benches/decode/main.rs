//! The decoder alone and the whole serve loop, each beside `alloy-dyn-abi`.

mod baseline;
#[path = "../../tests/support/reference.rs"]
mod reference;
#[path = "../../tests/support/streams.rs"]
mod streams;
mod workloads;

use std::hint::black_box;
use std::time::{Duration, Instant};

use baseline::Baseline;
use criterion::{Criterion, Throughput};
use evm_decode::internals::{Decoder, Function, Params, Wire, serve};
use streams::{Log, arrow_columns, arrow_stream, native_block};
use workloads::{Row, as_hex, in_columns};

fn ours(decoder: &mut Decoder, row: &Row, out: &mut Params) {
    black_box(decoder.log(row.topics.iter().copied(), row.data, row.abi.as_bytes(), out).is_ok());
}

/// Drains the output about as often as the serve loop does.
fn decode_all(rows: &[Row], out: &mut Params, mut decode: impl FnMut(&Row, &mut Params)) {
    for batch in rows.chunks(1000) {
        out.truncate(0);
        batch.iter().for_each(|row| decode(row, out));
    }
}

fn workload(criterion: &mut Criterion, name: &str, logs: &[Log], rows: &[Row]) {
    let (mut decoder, mut baseline) = (Decoder::default(), Baseline::default());
    let [mut out, mut expected] = <[Params; 2]>::default();
    let mut compared = 0;
    for log in rows {
        out.truncate(0);
        expected.truncate(0);
        ours(&mut decoder, log, &mut out);
        if baseline.log(log, &mut expected).is_some() {
            assert_eq!(out.values.bytes(), expected.values.bytes(), "both must do the same work");
            compared += 1;
        }
    }
    assert!(compared > 0, "{name}: alloy decodes no row");
    let (mut group, mut ratios) = (criterion.benchmark_group(name), Vec::new());
    group.throughput(Throughput::Elements(logs.len() as u64));
    group.bench_function("decoder", |bench| {
        bench.iter(|| decode_all(rows, &mut out, |log, out| ours(&mut decoder, log, out)));
    });
    group.bench_function("alloy", |bench| {
        bench.iter(|| decode_all(rows, &mut out, |log, out| _ = black_box(baseline.log(log, out))));
    });
    group.bench_function("in_turns", |bench| {
        // Criterion times one after the other, and a machine's speed drifts in between.
        bench.iter(|| {
            let start = Instant::now();
            decode_all(rows, &mut out, |log, out| ours(&mut decoder, log, out));
            let middle = Instant::now();
            decode_all(rows, &mut out, |log, out| _ = black_box(baseline.log(log, out)));
            ratios.push(middle.elapsed().div_duration_f64(middle - start));
        });
    });
    ratios.sort_by(f64::total_cmp);
    if let Some(median) = ratios.get(ratios.len() / 2) {
        println!(
            "{name}: {median:.2} times as fast as alloy, the median of {} turns",
            ratios.len()
        );
    }
    // Ten blocks for each start, whose cache is cold.
    group.throughput(Throughput::Elements(10 * logs.len() as u64));
    let function = Function::named("evm_decode_log").unwrap();
    let arrow = arrow_stream(arrow_columns(logs), None);
    for (name, wire, block) in
        [("serve_arrow", Wire::Arrow, arrow), ("serve_native", Wire::Native, native_block(logs))]
    {
        let input = block.repeat(10);
        group.bench_function(name, |bench| {
            bench.iter(|| serve(function, wire, &input[..], std::io::sink()).unwrap());
        });
    }
}

fn cold_compile(criterion: &mut Criterion, logs: &[Log]) {
    let entries: Vec<_> = logs.iter().take(30).map(|log| &log.abi[1..log.abi.len() - 1]).collect();
    let abi = format!("[{}]", entries.join(","));
    let log = Row { topics: &[], data: &[], abi: &abi };
    let mut group = criterion.benchmark_group("cold_compile");
    group.bench_function("decoder", |bench| {
        bench.iter(|| ours(&mut Decoder::default(), &log, &mut Params::default()));
    });
    group.bench_function("alloy", |bench| bench.iter(|| baseline::resolve(&abi)));
}

fn main() {
    let criterion = Criterion::default().warm_up_time(Duration::from_millis(300)).sample_size(20);
    let mut criterion = criterion.measurement_time(Duration::from_secs(1)).configure_from_args();
    for (name, logs) in workloads::all() {
        for (form, logs) in [("raw", &logs), ("hex", &as_hex(&logs))] {
            in_columns(logs, |rows| {
                workload(&mut criterion, &format!("{name}/{form}"), logs, rows)
            });
        }
        if name == "1000_abis" {
            cold_compile(&mut criterion, &logs);
        }
    }
    criterion.final_summary();
}
