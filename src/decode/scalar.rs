//! One word to text.

use alloy_primitives::hex;

use super::Texts;
use super::decimal::{Limbs, write_fixed, write_integer};
use crate::abi::Scalar;

pub(super) type Word = [u8; 32];

/// `LOW_BYTES[n]` selects the `n` least significant bytes of a word.
static LOW_BYTES: [Limbs; 33] = {
    let mut masks = [[0; 4]; 33];
    let mut byte = 0;
    while byte < 32 {
        masks[byte + 1] = masks[byte];
        masks[byte + 1][byte / 8] |= 0xff << (byte % 8 * 8);
        byte += 1;
    }
    masks
};

/// Writes the value that a contract would see. Returns whether bits outside the type were set.
#[inline(always)]
pub(super) fn write_scalar(out: &mut Texts, scalar: Scalar, word: &Word) -> bool {
    match scalar {
        Scalar::Address => {
            write_halves(out, [&word[12..], &word[16..]], 4, 20);
            word[..12] != [0; 12]
        }
        Scalar::Uint { bits } => {
            let (value, dirty) = unsigned(word, bits);
            write_integer(out, value);
            dirty
        }
        Scalar::Int { bits } => {
            let (magnitude, dirty) = write_sign(out, word, bits);
            write_integer(out, magnitude);
            dirty
        }
        Scalar::Bool => {
            let [low, a, b, c] = limbs(word);
            out.write(if low | a | b | c == 0 { b"0" } else { b"1" });
            (low >> 1) | a | b | c != 0
        }
        Scalar::Bytes { len } => write_left_aligned(out, word, len.into()),
        Scalar::Function => write_left_aligned(out, word, 24),
        Scalar::Fixed { signed, bits, decimals } => {
            let (magnitude, dirty) =
                if signed { write_sign(out, word, bits) } else { unsigned(word, bits) };
            write_fixed(out, magnitude, decimals.into());
            dirty
        }
    }
}

pub(super) fn write_hex(out: &mut Texts, bytes: &[u8]) {
    let len = 2 + 2 * bytes.len();
    let text = out.spare(len);
    text[..2].copy_from_slice(b"0x");
    hex::encode_to_slice(bytes, &mut text[2..]).expect("two digits for each byte");
    out.advance(len);
}

/// Writes `0x` and `len` bytes, given as their first sixteen and the sixteen from `second_at` on.
#[inline(always)]
fn write_halves(out: &mut Texts, halves: [&[u8]; 2], second_at: usize, len: usize) {
    let text = out.spare(66);
    text[..2].copy_from_slice(b"0x");
    text[2..34].copy_from_slice(&hex_of_sixteen(halves[0]));
    text[2 + 2 * second_at..][..32].copy_from_slice(&hex_of_sixteen(halves[1]));
    out.advance(2 + 2 * len);
}

/// Compiles to a few SSE2 or NEON instructions, which for one word beat a dispatched call.
#[inline(always)]
fn hex_of_sixteen(bytes: &[u8]) -> [u8; 32] {
    let digit = |nibble: u8| nibble + if nibble > 9 { b'a' - 10 } else { b'0' };
    let mut text = [0; 32];
    for (at, byte) in bytes[..16].iter().enumerate() {
        text[2 * at] = digit(byte >> 4);
        text[2 * at + 1] = digit(byte & 15);
    }
    text
}

#[inline(always)]
fn write_left_aligned(out: &mut Texts, word: &Word, len: usize) -> bool {
    write_halves(out, [word, &word[16..]], 16, len);
    any_bit(zip(limbs(word), LOW_BYTES[32 - len], |limb, mask| limb & mask))
}

#[inline(always)]
fn unsigned(word: &Word, bits: u16) -> (Limbs, bool) {
    let (value, mask) = (limbs(word), LOW_BYTES[usize::from(bits / 8)]);
    let outside = zip(value, mask, |limb, mask| limb & !mask);
    (zip(value, mask, |limb, mask| limb & mask), any_bit(outside))
}

/// Writes `-` for a negative value, and returns its magnitude.
#[inline(always)]
fn write_sign(out: &mut Texts, word: &Word, bits: u16) -> (Limbs, bool) {
    let bytes = usize::from(bits / 8);
    if word[32 - bytes] < 0x80 {
        return unsigned(word, bits);
    }
    out.write(b"-");
    let (mut magnitude, dirty) = unsigned(&word.map(|byte| !byte), bits);
    let mut carry = true;
    for limb in &mut magnitude {
        (*limb, carry) = limb.overflowing_add(carry.into());
    }
    (magnitude, dirty)
}

#[inline(always)]
pub(super) fn limbs(word: &Word) -> Limbs {
    let (parts, _) = word.as_chunks();
    [parts[3], parts[2], parts[1], parts[0]].map(u64::from_be_bytes)
}

#[inline(always)]
fn zip(a: Limbs, b: Limbs, op: impl Fn(u64, u64) -> u64) -> Limbs {
    [op(a[0], b[0]), op(a[1], b[1]), op(a[2], b[2]), op(a[3], b[3])]
}

#[inline(always)]
fn any_bit([a, b, c, d]: Limbs) -> bool {
    a | b | c | d != 0
}
