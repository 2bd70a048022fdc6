//! Seeded property tests.

#[path = "support/checks.rs"]
mod checks;
#[path = "support/reference.rs"]
mod reference;
#[path = "support/streams.rs"]
mod streams;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, I256, U256, hex, keccak256};
use arrow_ipc::CompressionType;
use checks::{check_abi, check_data, check_stream, random_type, random_types, texts};
use evm_decode::internals::{Decoder, Params, Wire};
use fastrand::Rng;
use streams::{Log, arrow_columns, arrow_stream, native_block};

fn random_value(rng: &mut Rng, ty: &DynSolType) -> DynSolValue {
    let word = B256::from(std::array::from_fn::<u8, 32, _>(|_| rng.u8(..)));
    let number = U256::from_be_bytes(word.0);
    let shift =
        |rng: &mut Rng, bits| if rng.bool() { 256 - bits } else { rng.usize(256 - bits..=256) };
    let items = |rng: &mut Rng, ty, len| (0..len).map(|_| random_value(rng, ty)).collect();
    let len = rng.usize(..4);
    match ty {
        DynSolType::Uint(bits) => DynSolValue::Uint(number >> shift(rng, bits), *bits),
        DynSolType::Int(bits) => {
            DynSolValue::Int(I256::from_raw(number).asr(shift(rng, bits)), *bits)
        }
        DynSolType::FixedBytes(len) => {
            DynSolValue::FixedBytes(B256::right_padding_from(&word[..*len]), *len)
        }
        DynSolType::Address => DynSolValue::Address(Address::from_word(word)),
        DynSolType::Bool => DynSolValue::Bool(rng.bool()),
        DynSolType::Function => DynSolValue::Function(alloy_primitives::Function::from_word(word)),
        DynSolType::Bytes => DynSolValue::Bytes(word[..rng.usize(..=32)].repeat(len)),
        DynSolType::String => {
            let letter =
                |byte: &u8| if *byte < 200 { char::from(byte % 128) } else { rng.char(..) };
            DynSolValue::String(word[..10 * len].iter().map(letter).collect())
        }
        DynSolType::Array(ty) => DynSolValue::Array(items(rng, ty, len)),
        DynSolType::FixedArray(ty, len) => DynSolValue::FixedArray(items(rng, ty, *len)),
        DynSolType::Tuple(types) => {
            DynSolValue::Tuple(types.iter().map(|ty| random_value(rng, ty)).collect())
        }
    }
}

fn random_call(rng: &mut Rng) -> (Vec<DynSolType>, Vec<DynSolValue>, Vec<u8>) {
    let types = random_types(rng, 3);
    let values: Vec<_> = types.iter().map(|ty| random_value(rng, ty)).collect();
    let data = DynSolValue::Tuple(values.clone()).abi_encode_params();
    (types, values, data)
}

fn damage(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..4) {
        let Some(at) = rng.choice(0..bytes.len()) else { break };
        let word_end = (at | 31).min(bytes.len() - 1);
        match rng.u8(..6) {
            0 => bytes.truncate(at),
            1 => bytes.insert(at, bytes[rng.usize(..bytes.len())]),
            2 => drop(bytes.remove(at)),
            3 => bytes[word_end] = rng.u8(..),
            4 => bytes[at..=word_end].fill(0xff),
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
    }
    bytes
}

#[test]
fn what_alloy_encodes_decodes_to_the_same_values() {
    let (mut rng, mut decoder) = (Rng::with_seed(1), Decoder::default());
    for _ in 0..3000 {
        let (types, values, data) = random_call(&mut rng);
        assert_eq!(check_data(&mut decoder, &types, &data), Ok((texts(&values), Vec::new())));
    }
}

#[test]
fn indexed_values_come_from_their_topics() {
    let (mut rng, mut decoder) = (Rng::with_seed(2), Decoder::default());
    for _ in 0..2000 {
        let ty = random_type(&mut rng, 1);
        let value = random_value(&mut rng, &ty);
        let topic = value.as_word().unwrap_or(keccak256(value.abi_encode()));
        let expected =
            value.as_word().map_or(hex::encode_prefixed(topic), |_| texts(&[value]).remove(0));
        let name = reference::type_list(&[ty]);
        let (hash, abi) = (keccak256(format!("E({name})")), format!("E({name} indexed)"));
        let mut out = Params::default();
        decoder.log([&hash[..], &topic[..]].into_iter(), b"", abi.as_bytes(), &mut out).unwrap();
        assert_eq!(out.values.get(0), expected.as_bytes());
    }
}

#[test]
fn damaged_data_decodes_as_in_alloy_or_fails_cleanly() {
    let (mut rng, mut decoder) = (Rng::with_seed(3), Decoder::default());
    let mut decoded = 0;
    for _ in 0..6000 {
        let (types, _, data) = random_call(&mut rng);
        decoded += usize::from(check_data(&mut decoder, &types, &damage(&mut rng, &data)).is_ok());
    }
    assert!((1000..5000).contains(&decoded), "{decoded}");
}

#[test]
fn damaged_abis_are_read_consistently() {
    let mut rng = Rng::with_seed(4);
    for line in include_str!("cases/field_cases.jsonl").lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let abi = case["abi"].as_str().unwrap().as_bytes();
        for _ in 0..30 {
            check_abi(&damage(&mut rng, abi), &vec![0; rng.usize(..200)]);
        }
    }
}

#[test]
fn damaged_streams_are_refused_or_answered() {
    let mut rng = Rng::with_seed(5);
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
        let refused = (0..1500).filter(|_| !check_stream(wire, &damage(&mut rng, &stream))).count();
        assert!(refused > 300, "{refused}");
    }
}
