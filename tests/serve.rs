//! The `serve` process, driven through its pipes.

#[path = "support/streams.rs"]
mod streams;

use std::io::{Read, Seek, Write};
use std::process::{Command, Output};
use std::sync::Arc;

use alloy_primitives::keccak256;
use arrow_array::builder::{FixedSizeBinaryBuilder, LargeListBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, LargeBinaryArray, LargeStringArray};
use arrow_ipc::CompressionType;
use arrow_ipc::reader::StreamReader;
use evm_decode::internals as udf;
use streams::{Log, arrow_columns, arrow_stream, native_block};

const ABI: &str = "event E(uint8 n)";

fn logs(count: usize) -> Vec<Log> {
    let log =
        |n| Log { topics: vec![keccak256("E(uint8)").to_vec()], data: word(n), abi: ABI.into() };
    (0..count).map(log).collect()
}

fn word(n: usize) -> Vec<u8> {
    [&[0; 31][..], &[n as u8]].concat()
}

fn serve(wire: &str, input: &[u8]) -> Output {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).and_then(|()| file.rewind()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_evm-decode"));
    command.args(["serve", "evm_decode_log", "--wire", wire]).stdin(file).output().unwrap()
}

/// The values of each batch of one answer.
fn batches(answer: &[u8]) -> Vec<Vec<String>> {
    let values = |batch: arrow_array::RecordBatch| {
        let values = batch.column(0).as_map().values().as_binary::<i32>();
        values.iter().map(|value| String::from_utf8(value.unwrap().into()).unwrap()).collect()
    };
    StreamReader::try_new(answer, None).unwrap().map(|batch| values(batch.unwrap())).collect()
}

#[test]
fn each_stream_gets_its_own_answer_without_an_end_marker() {
    let codecs = [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)];
    let streams = codecs.map(|codec| arrow_stream(arrow_columns(&logs(3)), codec));
    let one = serve("arrow", &streams[0]).stdout;
    assert_eq!(batches(&one), [["0", "1", "2"]]);
    assert!(!one.ends_with(&[0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0]));
    let all = serve("arrow", &streams.concat());
    assert_eq!((all.status.code(), all.stdout, all.stderr), (Some(0), one.repeat(3), Vec::new()));
}

#[test]
fn large_fixed_size_and_nullable_columns() {
    let mut topics = LargeListBuilder::new(FixedSizeBinaryBuilder::new(32));
    for valid in [true, false, true] {
        topics.values().append_value(keccak256("E(uint8)")).unwrap();
        topics.values().append_null();
        topics.append(valid);
    }
    let columns: Vec<ArrayRef> = vec![
        Arc::new(topics.finish()),
        Arc::new(LargeBinaryArray::from_iter_values([word(7), word(8), word(9)])),
        Arc::new(LargeStringArray::from(vec![Some(ABI), Some(ABI), None])),
    ];
    assert_eq!(batches(&serve("arrow", &arrow_stream(columns, None)).stdout), [["7"]]);
}

#[test]
fn a_large_answer_goes_out_in_batches() {
    let batches =
        batches(&serve("arrow", &arrow_stream(arrow_columns(&logs(60_000)), None)).stdout);
    assert!(batches.len() > 1);
    assert!(batches.concat().into_iter().eq((0..60_000).map(|n| (n % 256).to_string())));
}

#[test]
fn much_input_that_fails_is_answered_in_batches_too() {
    let log = |_| Log { topics: vec![word(1)], data: vec![0; 1 << 20], abi: ABI.into() };
    let stream = arrow_stream(arrow_columns(&(0..20).map(log).collect::<Vec<_>>()), None);
    assert_eq!(batches(&serve("arrow", &stream).stdout).len(), 3);
}

#[test]
fn native_blocks_may_have_the_block_info_of_http_clients() {
    let block = native_block(&logs(1));
    let with_info = [&[1, 0, 2, 0xff, 0xff, 0xff, 0xff, 0], &block[..], &block].concat();
    let answer = b"\x01\x01\x06result\x13Map(String, String)\x01\0\0\0\0\0\0\0\x01n\x010";
    assert_eq!(serve("native", &with_info).stdout, answer.repeat(2));
}

#[test]
fn a_broken_stream_is_one_line_and_a_failure() {
    let whole = [
        ("arrow", arrow_stream(arrow_columns(&logs(9)), None)),
        ("native", native_block(&logs(9))),
    ];
    for (wire, stream) in whole {
        for broken in [&stream[..2], &stream[..30], &stream[..stream.len() - 20], b"some text\n"] {
            let Output { status, stdout, stderr } = serve(wire, broken);
            let message = String::from_utf8(stderr).unwrap();
            assert_eq!((status.code(), stdout.len(), message.lines().count()), (Some(1), 0, 1));
            assert!(message.starts_with("evm-decode: cannot read the "), "{message}");
        }
    }
}

#[test]
fn a_compressed_buffer_must_have_the_size_that_it_states_within_a_limit() {
    const LEN: u64 = 100_003;
    let log = Log { topics: Vec::new(), data: vec![0; LEN as usize], abi: ABI.into() };
    for codec in [CompressionType::LZ4_FRAME, CompressionType::ZSTD] {
        let stream = arrow_stream(arrow_columns(std::slice::from_ref(&log)), Some(codec));
        let at = stream.windows(8).rposition(|bytes| bytes == LEN.to_le_bytes()).unwrap();
        let wrong_size = "does not have the size that it states";
        for (claim, cause) in
            [(LEN - 1, wrong_size), (LEN + 1, wrong_size), (3 << 30, "over 2 GiB")]
        {
            let forged = [&stream[..at], &claim.to_le_bytes(), &stream[at + 8..]].concat();
            let message = String::from_utf8(serve("arrow", &forged).stderr).unwrap();
            assert!(message.contains(cause), "{message}");
        }
    }
}

/// Before each read, it has been silent for as long as anyone waits.
struct Idle<'a>(&'a [u8]);

impl Read for Idle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(buffer)
    }
}

impl udf::Input for Idle<'_> {
    fn stays_silent(&mut self, _: std::time::Duration) -> bool {
        true
    }
}

#[test]
fn a_process_that_was_idle_answers_as_before() {
    let function = udf::Function::named("evm_decode_log").unwrap();
    let input = arrow_stream(arrow_columns(&logs(3)), Some(CompressionType::LZ4_FRAME)).repeat(3);
    let mut answers = Vec::new();
    udf::serve(function, udf::Wire::Arrow, Idle(&input), &mut answers).unwrap();
    assert_eq!(answers, serve("arrow", &input).stdout);
}
