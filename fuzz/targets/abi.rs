//! ABI text.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    evm_decode_fuzz::checks::check_abi(text, &[0; 256][..text.len() % 256]);
});
