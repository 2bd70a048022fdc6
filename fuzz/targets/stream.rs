//! Native blocks and Arrow streams.

#![no_main]

use evm_decode::internals::Wire;

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let wire = if stream.starts_with(&[0xff; 4]) { Wire::Arrow } else { Wire::Native };
    evm_decode_fuzz::checks::check_stream(wire, stream);
});
