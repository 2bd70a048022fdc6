//! Hex for single words, in SSE2 or NEON, which every x86-64 or arm64 machine has. At this size
//! they beat a call of the library's routines, which are chosen at run time and take longer text.

use bytemuck::cast;
use wide::{i8x16, i16x8, u8x16, u16x8};

/// The digits of sixteen bytes.
#[inline(always)]
pub(super) fn encode_sixteen(bytes: &[u8]) -> [u8; 32] {
    let bytes: [u8; 16] = *bytes.first_chunk().expect("sixteen bytes");
    let nibbles = |lanes: u16x8| cast::<_, i8x16>(lanes) & i8x16::splat(15);
    let (high, low) = (nibbles(cast::<_, u16x8>(bytes) >> 4), nibbles(cast(bytes)));
    let digits = |nibbles: i8x16| {
        let to_letter = nibbles.simd_gt(i8x16::splat(9)) & i8x16::splat((b'a' - b'0' - 10) as i8);
        nibbles + i8x16::splat(b'0' as i8) + to_letter
    };
    cast([digits(high.interleave_low(low)), digits(high.interleave_high(low))])
}

/// Returns whether all 64 are hex digits.
#[inline(always)]
pub(super) fn decode_word(digits: &[u8; 64], word: &mut [u8; 32]) -> bool {
    let splat = u8x16::splat;
    let mut highest = splat(0);
    let pairs = cast::<_, [u8x16; 4]>(*digits).map(|text| {
        // Each is the digit's value for its own kind of digit, and over 15 for any other byte.
        // A number is moved up to 246..=255, where only it survives the loss of 6 and of 240.
        let number = (text + splat(255 - b'9')).saturating_sub(splat(6)) - splat(240);
        // Clearing the bit 0x20 makes a letter a capital.
        let letter = ((text & splat(!0x20)) - splat(b'A')).saturating_add(splat(10));
        let nibbles = number.min(letter);
        highest = highest.max(nibbles);
        // The product puts a pair's first nibble above its second, in the high byte.
        cast::<_, i16x8>((cast::<_, u16x8>(nibbles) * u16x8::splat(0x1001)) >> 8)
    });
    *word =
        cast([u8x16::narrow_i16x8(pairs[0], pairs[1]), u8x16::narrow_i16x8(pairs[2], pairs[3])]);
    // Anything over 15 reaches the top bit.
    highest.saturating_add(splat(127 - 15)).to_bitmask() == 0
}

#[cfg(test)]
mod tests {
    use alloy_primitives::hex;

    use super::*;

    #[test]
    fn agrees_with_the_library_on_every_byte_in_every_place() {
        for (byte, at) in (0..=255).flat_map(|byte| (0..64).map(move |at| (byte, at))) {
            let (mut text, mut word) = ([b'c'; 64], [0; 32]);
            text[at] = byte;
            let decoded = decode_word(&text, &mut word).then_some(word);
            assert_eq!(decoded, hex::decode_to_array(text).ok());
            let half = &text[at / 16 * 16..][..16];
            assert_eq!(encode_sixteen(half), hex::encode(half).as_bytes());
        }
    }
}
