//! Random ABI types and values, and damage to bytes.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, Function, I256, U256};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

pub fn ty(depth: u32) -> impl Strategy<Value = DynSolType> {
    let leaf = prop_oneof![
        (1..=32usize).prop_map(|bytes| DynSolType::Uint(8 * bytes)),
        (1..=32usize).prop_map(|bytes| DynSolType::Int(8 * bytes)),
        (1..=32usize).prop_map(DynSolType::FixedBytes),
        Just(DynSolType::Address),
        Just(DynSolType::Bool),
        Just(DynSolType::Function),
        Just(DynSolType::Bytes),
        Just(DynSolType::String),
    ];
    leaf.prop_recursive(depth, 8, 3, |inner| {
        prop_oneof![
            2 => inner.clone().prop_map(|ty| DynSolType::Array(ty.into())),
            1 => (inner.clone(), 1..4usize).prop_map(|(ty, len)| DynSolType::FixedArray(ty.into(), len)),
            2 => vec(inner, 1..5).prop_map(DynSolType::Tuple),
        ]
    })
}

pub fn types() -> impl Strategy<Value = Vec<DynSolType>> {
    vec(ty(3), 1..5)
}

pub fn value(ty: &DynSolType) -> BoxedStrategy<DynSolValue> {
    let word = any::<[u64; 4]>().prop_map(U256::from_limbs);
    // Half of the numbers fill their type, and the rest have any length.
    let number = |bits: usize| (word.clone(), prop_oneof![Just(256 - bits), 256 - bits..=256]);
    match *ty {
        DynSolType::Uint(bits) => {
            number(bits).prop_map(move |(n, shift)| DynSolValue::Uint(n >> shift, bits)).boxed()
        }
        DynSolType::Int(bits) => number(bits)
            .prop_map(move |(n, shift)| DynSolValue::Int(I256::from_raw(n).asr(shift), bits))
            .boxed(),
        DynSolType::FixedBytes(len) => word
            .prop_map(move |n| B256::right_padding_from(&B256::from(n)[..len]))
            .prop_map(move |word| DynSolValue::FixedBytes(word, len))
            .boxed(),
        DynSolType::Address => word.prop_map(|n| Address::from_word(n.into()).into()).boxed(),
        DynSolType::Function => {
            word.prop_map(|n| DynSolValue::Function(Function::from_word(n.into()))).boxed()
        }
        DynSolType::Bool => any::<bool>().prop_map(DynSolValue::Bool).boxed(),
        DynSolType::Bytes => vec(any::<u8>(), 0..70).prop_map(DynSolValue::Bytes).boxed(),
        DynSolType::String => {
            vec(any::<char>(), 0..30).prop_map(|text| String::from_iter(text).into()).boxed()
        }
        DynSolType::Array(ref ty) => vec(value(ty), 0..4).prop_map(DynSolValue::Array).boxed(),
        DynSolType::FixedArray(ref ty, len) => {
            vec(value(ty), len).prop_map(DynSolValue::FixedArray).boxed()
        }
        DynSolType::Tuple(ref types) => values(types).prop_map(DynSolValue::Tuple).boxed(),
    }
}

pub fn values(types: &[DynSolType]) -> impl Strategy<Value = Vec<DynSolValue>> + use<> {
    types.iter().map(value).collect::<Vec<_>>()
}

#[derive(Clone, Copy, Debug)]
pub enum Damage {
    Truncate,
    Insert(u8),
    Remove,
    /// Changes the lowest byte of a word, and so an offset or a length by a little.
    EndWordWith(u8),
    FillWord,
    FlipBit(u8),
}

pub fn damages() -> impl Strategy<Value = Vec<(Index, Damage)>> {
    let damage = prop_oneof![
        Just(Damage::Truncate),
        any::<u8>().prop_map(Damage::Insert),
        Just(Damage::Remove),
        any::<u8>().prop_map(Damage::EndWordWith),
        Just(Damage::FillWord),
        (0..8u8).prop_map(Damage::FlipBit),
    ];
    vec((any::<Index>(), damage), 1..4)
}

pub fn damaged(bytes: &[u8], damages: &[(Index, Damage)]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for (place, damage) in damages {
        let Some(last) = bytes.len().checked_sub(1) else { break };
        let at = place.index(bytes.len());
        let word_end = (at | 31).min(last);
        match *damage {
            Damage::Truncate => bytes.truncate(at),
            Damage::Insert(byte) => bytes.insert(at, byte),
            Damage::Remove => drop(bytes.remove(at)),
            Damage::EndWordWith(byte) => bytes[word_end] = byte,
            Damage::FillWord => bytes[at..=word_end].fill(0xff),
            Damage::FlipBit(bit) => bytes[at] ^= 1 << bit,
        }
    }
    bytes
}
