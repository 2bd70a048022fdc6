//! Log and calldata bytes. The first two bytes pick the types.

#![no_main]

use evm_decode::internals::{Decoder, Params};
use evm_decode_fuzz::checks::check_data;
use evm_decode_fuzz::strategies;
use proptest::prelude::{ProptestConfig, Strategy};
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((seed, data)) = input.split_first_chunk() else { return };
    let rng_seed = RngSeed::Fixed(u16::from_le_bytes(*seed).into());
    let mut runner = TestRunner::new(ProptestConfig { rng_seed, ..ProptestConfig::default() });
    let types = strategies::types().new_tree(&mut runner).unwrap().current();
    let mut decoder = Decoder::default();
    let _ = check_data(&mut decoder, &types, data);
    // The same with each byte widened to a word, which makes valid offsets and lengths common.
    let words: Vec<_> =
        data.iter().take(200).flat_map(|&byte| [&[0; 31][..], &[byte]].concat()).collect();
    let _ = check_data(&mut decoder, &types, &words);

    let (abi, mut out) = (b"event E(int8 indexed, fixed8x80) anonymous", Params::default());
    let mut parts = data.split(|&byte| byte == b',');
    let first = parts.next().unwrap_or_default();
    let _ = decoder.log(parts, first, abi, &mut out).map_err(|failure| failure.to_string());
    let _ = decoder.revert(data, abi, &mut out).map_err(|failure| failure.to_string());
});
