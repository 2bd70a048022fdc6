//! Seeded property tests.

#[path = "support/checks.rs"]
mod checks;
#[path = "support/reference.rs"]
mod reference;
#[path = "support/strategies.rs"]
mod strategies;
#[path = "support/streams.rs"]
mod streams;

use std::cell::Cell;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{hex, keccak256};
use arrow_ipc::CompressionType;
use checks::{check_abi, check_data, check_stream, texts};
use evm_decode::internals::{Decoder, Params, Wire};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use strategies::{damaged, damages};
use streams::{Log, arrow_columns, arrow_stream, native_block};

fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

fn arguments() -> impl Strategy<Value = (Vec<DynSolType>, Vec<DynSolValue>)> {
    strategies::types().prop_flat_map(|types| (Just(types.clone()), strategies::values(&types)))
}

fn encode(values: &[DynSolValue]) -> Vec<u8> {
    DynSolValue::Tuple(values.into()).abi_encode_params()
}

#[test]
fn what_alloy_encodes_decodes_to_the_same_values() {
    proptest!(seeded(1500), |((types, values) in arguments())| {
        let row = check_data(&mut Decoder::default(), &types, &encode(&values));
        assert_eq!(row, Ok((texts(&values), Vec::new())));
    });
}

#[test]
fn indexed_values_come_from_their_topics() {
    let values = strategies::ty(1).prop_flat_map(|ty| (Just(ty.clone()), strategies::value(&ty)));
    proptest!(seeded(1000), |((ty, value) in values)| {
        let topic = value.as_word().unwrap_or(keccak256(value.abi_encode()));
        let expected =
            value.as_word().map_or(hex::encode_prefixed(topic), |_| texts(&[value]).remove(0));
        let name = reference::type_list(&[ty]);
        let (hash, abi) = (keccak256(format!("E({name})")), format!("E({name} indexed)"));
        let (topics, mut out) = ([&hash[..], &topic[..]], Params::default());
        Decoder::default().log(topics.into_iter(), b"", &abi, &mut out).unwrap();
        assert_eq!(out.values.get(0), expected.as_bytes());
    });
}

#[test]
fn damaged_data_decodes_as_in_alloy_or_fails_cleanly() {
    let decoded = Cell::new(0);
    proptest!(seeded(3000), |((types, values) in arguments(), damages in damages())| {
        let data = damaged(&encode(&values), &damages);
        let row = check_data(&mut Decoder::default(), &types, &data);
        decoded.set(decoded.get() + usize::from(row.is_ok()));
    });
    assert!((500..2500).contains(&decoded.get()), "{decoded:?}");
}

#[test]
fn damaged_abis_are_read_consistently() {
    let abi = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["abi"].clone();
    let abis: Vec<_> = include_str!("cases/field_cases.jsonl").lines().map(abi).collect();
    proptest!(seeded(2500), |(abi in select(abis), damages in damages(), data_len in 0..200usize)| {
        check_abi(&damaged(abi.as_str().unwrap().as_bytes(), &damages), &vec![0; data_len]);
    });
}

#[test]
fn damaged_streams_are_refused_or_answered() {
    let log = Log {
        topics: vec![keccak256("E(bool)").to_vec()],
        data: vec![0; 32],
        abi: "E(bool)".into(),
    };
    let logs = vec![log; 20];
    let arrow = |codec| (Wire::Arrow, arrow_stream(arrow_columns(&logs), codec));
    let codecs = [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)];
    for (wire, stream) in codecs.map(arrow).into_iter().chain([(Wire::Native, native_block(&logs))])
    {
        assert!(check_stream(wire, &stream));
        let refused = Cell::new(0);
        proptest!(seeded(1000), |(damages in damages())| {
            let is_answered = check_stream(wire, &damaged(&stream, &damages));
            refused.set(refused.get() + usize::from(!is_answered));
        });
        assert!(refused.get() > 200, "{refused:?}");
    }
}
