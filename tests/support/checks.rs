//! What must hold for any bytes at all. The seeded tests and the fuzz targets both drive these.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{hex, keccak256};
use evm_decode::internals::{Abi, Decoder, Excerpts, Function, Kind, Outcome, Params, Wire, serve};

use super::reference::{type_list, write_value};

/// The values and the warnings, or the error. A failed row must have left nothing behind.
type Row = Result<(Vec<String>, Vec<&'static str>), String>;

fn row(outcome: Outcome, out: &Params) -> Row {
    assert_eq!(out.keys.count(), out.values.count());
    assert!(outcome.is_ok() || out.values.byte_len() == 0);
    let warnings = outcome.map_err(|failure| failure.to_string())?.warnings;
    let text = |index| String::from_utf8(out.values.get(index).into()).unwrap();
    Ok(((0..out.values.count()).map(text).collect(), warnings.names().collect()))
}

pub fn texts(values: &[DynSolValue]) -> Vec<String> {
    let text = |value| {
        let mut text = String::new();
        write_value(&mut text, value, &[], false);
        text
    };
    values.iter().map(text).collect()
}

/// Decodes `data` as a call and as a log, which must agree, and which must decode as in alloy
/// whatever alloy accepts.
pub fn check_data(decoder: &mut Decoder, types: &[DynSolType], data: &[u8]) -> Row {
    let signature = format!("f({})", type_list(types));
    let (abi, hash) = (signature.as_bytes(), keccak256(&signature));
    let [mut call_out, mut log_out] = <[Params; 2]>::default();
    let input = hex::encode_prefixed([&hash[..4], data].concat());
    let call = row(decoder.call(input.as_bytes(), abi, &mut call_out), &call_out);
    let (topic, log_data) = (hex::encode_upper(hash), hex::encode(data));
    let topics = [topic.as_bytes()].into_iter();
    let log = row(decoder.log(topics, log_data.as_bytes(), abi, &mut log_out), &log_out);
    // A topic is longer than a selector, so a log may become more text than a call.
    let is_over_limit = |row: &Row| row.as_ref().is_err_and(|e| e.starts_with("limit_exceeded"));
    assert!(call == log || is_over_limit(&call), "{call:?} {log:?}");
    if let Ok(DynSolValue::Tuple(expected)) =
        DynSolType::Tuple(types.into()).abi_decode_params(data)
    {
        let expected = texts(&expected);
        let text_limit = 4096 + 32 * data.len();
        // Dropped NULs count towards the limit, and alloy's text does not show them.
        let may_be_over = expected.concat().len() > text_limit || signature.contains("string");
        for row in [&call, &log].into_iter().filter(|row| !(may_be_over && is_over_limit(row))) {
            assert_eq!(
                row.as_ref().map(|(values, _)| values),
                Ok(&expected),
                "{signature} {input}"
            );
        }
    }
    call
}

/// Each entry must survive being rewritten, decode any data, and fare the same in its excerpt.
pub fn check_abi(text: &[u8], data: &[u8]) {
    let abi = Abi::parse(text);
    let mut decoder = Decoder::default();
    for kind in [Kind::Event, Kind::Function] {
        for (selector, excerpt) in Excerpts::new(text, kind).by_selector().take(8) {
            let selector = if selector.is_empty() { &[0xfe; 32] } else { selector };
            let [whole, part] = [text, excerpt.as_bytes()].map(|abi| {
                let mut out = Params::default();
                let input = [selector, data].concat();
                let topics = [selector, &[0xfd; 32], &[0; 32]].into_iter().take(1 + data.len() % 3);
                let outcome = match kind {
                    Kind::Event => decoder.log(topics, data, abi, &mut out),
                    _ => decoder.output(&input, data, abi, &mut out),
                };
                (row(outcome, &out), out.keys.bytes().to_vec())
            });
            assert_eq!(whole, part, "{excerpt}");
        }
    }
    for entry in abi.of_kind(Kind::Function).take(8) {
        let rewritten = Abi::parse(entry.to_json().to_string().as_bytes());
        assert_eq!(rewritten.entries[0].inputs, entry.inputs);
        // alloy hashes an alias such as `uint` as it is written, so it is given the full names.
        // It cuts a name at a dot, and takes an empty tuple for the type `tuple`.
        if let Ok(theirs) =
            alloy_json_abi::Function::parse(&format!("function {}", entry.signature()))
            && theirs.name == entry.name
            && !entry.signature().contains("()")
        {
            assert_eq!(theirs.selector()[..], entry.selector());
        }
    }
}

/// Any stream is answered or refused.
pub fn check_stream(wire: Wire, stream: &[u8]) -> bool {
    let served = ["evm_inspect_log", "evm_decode_call"]
        .map(|name| serve(Function::named(name).unwrap(), wire, stream, std::io::sink()).is_ok());
    served.contains(&true)
}
