//! One word to text.

use alloy_primitives::hex;

use super::Texts;
use super::decimal::{Digits, Limbs, format_fixed, format_integer};
use super::hex::encode_sixteen;
use crate::abi::Scalar;

pub(super) type Word = [u8; 32];

/// The room that any scalar needs: a sign, and its digits.
pub(super) const ROOM: usize = 1 + size_of::<Digits>();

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

/// Returns whether bits outside the type were set.
#[inline(always)]
pub(super) fn write_scalar(out: &mut Texts, scalar: Scalar, word: &Word) -> bool {
    let (len, dirty) = format_scalar(out.spare(ROOM).try_into().expect("ROOM"), &scalar, word);
    out.advance(len);
    dirty
}

/// Writes the value that a contract would see. Returns its length, and whether it was dirty.
#[inline(always)]
pub(super) fn format_scalar(text: &mut [u8; ROOM], scalar: &Scalar, word: &Word) -> (usize, bool) {
    match *scalar {
        Scalar::Address => {
            // The last 20 bytes: 16 at once, and 4 before them.
            text[10..42].copy_from_slice(&encode_sixteen(&word[16..]));
            text[2..10].copy_from_slice(&encode_sixteen(&word[12..])[..8]);
            text[..2].copy_from_slice(b"0x");
            (42, word[..12] != [0; 12])
        }
        Scalar::Uint { bits } => {
            let (value, dirty) = unsigned(word, bits);
            (format_integer(digits_at(text, 0), value), dirty)
        }
        _ => format_rarer(text, scalar, word),
    }
}

/// Out of line, so that the common types are told apart by two branches and not by a jump table.
#[inline(never)]
fn format_rarer(text: &mut [u8; ROOM], scalar: &Scalar, word: &Word) -> (usize, bool) {
    text[0] = b'-';
    match *scalar {
        Scalar::Address | Scalar::Uint { .. } => unreachable!("these are common"),
        Scalar::Int { bits } => {
            let (sign, (magnitude, dirty)) = sign_and_magnitude(word, bits);
            (sign + format_integer(digits_at(text, sign), magnitude), dirty)
        }
        Scalar::Bool => {
            let [low, a, b, c] = limbs(word);
            text[0] = b'0' + u8::from(low | a | b | c != 0);
            (1, (low >> 1) | a | b | c != 0)
        }
        Scalar::Bytes { len } => format_left_aligned(text, word, len.into()),
        Scalar::Function => {
            format_left_aligned(text, word, size_of::<alloy_primitives::Function>())
        }
        Scalar::Fixed { signed, bits, decimals } => {
            let (sign, (magnitude, dirty)) =
                if signed { sign_and_magnitude(word, bits) } else { (0, unsigned(word, bits)) };
            (sign + format_fixed(digits_at(text, sign), magnitude, decimals.into()), dirty)
        }
    }
}

pub fn write_hex(out: &mut Texts, bytes: &[u8]) {
    let len = 2 + 2 * bytes.len();
    let text = out.spare(len);
    text[..2].copy_from_slice(b"0x");
    hex::encode_to_slice(bytes, &mut text[2..]).expect("two digits for each byte");
    out.advance(len);
}

#[inline(always)]
fn digits_at(text: &mut [u8; ROOM], at: usize) -> &mut Digits {
    text[at..].first_chunk_mut().expect("a sign takes one byte")
}

#[inline(always)]
fn format_left_aligned(text: &mut [u8; ROOM], word: &Word, len: usize) -> (usize, bool) {
    text[..2].copy_from_slice(b"0x");
    text[2..34].copy_from_slice(&encode_sixteen(word));
    text[34..66].copy_from_slice(&encode_sixteen(&word[16..]));
    (2 + 2 * len, any_bit(zip(limbs(word), LOW_BYTES[32 - len], |limb, mask| limb & mask)))
}

#[inline(always)]
fn unsigned(word: &Word, bits: u16) -> (Limbs, bool) {
    let value = limbs(word);
    if bits == 256 {
        return (value, false);
    }
    let mask = LOW_BYTES[usize::from(bits / 8)];
    let outside = zip(value, mask, |limb, mask| limb & !mask);
    (zip(value, mask, |limb, mask| limb & mask), any_bit(outside))
}

/// The length of the sign, and the magnitude as `unsigned` gives it.
#[inline(always)]
fn sign_and_magnitude(word: &Word, bits: u16) -> (usize, (Limbs, bool)) {
    if word[32 - usize::from(bits / 8)] < 0x80 {
        return (0, unsigned(word, bits));
    }
    let (mut magnitude, dirty) = unsigned(&word.map(|byte| !byte), bits);
    let mut carry = true;
    for limb in &mut magnitude {
        (*limb, carry) = limb.overflowing_add(carry.into());
    }
    (1, (magnitude, dirty))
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
