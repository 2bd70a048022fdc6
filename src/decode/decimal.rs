//! 256-bit integers as decimal text.

use super::Texts;

/// Least significant first.
pub(super) type Limbs = [u64; 4];

const TEN_POW_8: u64 = 100_000_000;
const TEN_POW_16: u64 = TEN_POW_8 * TEN_POW_8;
/// The largest power of ten in a limb. Its top bit is set, as `divide` needs.
const TEN_POW_19: u64 = TEN_POW_16 * 1000;
const RECIPROCAL: u64 = (u128::MAX / TEN_POW_19 as u128) as u64;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The digits of 2^256, and room for the last store of eight.
const ROOM: usize = 78 + 8;

#[inline]
pub(super) fn write_integer(out: &mut Texts, value: Limbs) {
    let len = format(out.spare(ROOM), value);
    out.advance(len);
}

/// `value / 10^decimals`, with exactly that many digits after the point.
pub(super) fn write_fixed(out: &mut Texts, value: Limbs, decimals: usize) {
    let mut buffer = [0; ROOM];
    let len = format(&mut buffer, value);
    let (whole, fraction) = buffer[..len].split_at(len.saturating_sub(decimals));
    out.write(if whole.is_empty() { b"0" } else { whole });
    if decimals > 0 {
        out.write(b".");
        out.write(&[b'0'; 80][..decimals - fraction.len()]);
        out.write(fraction);
    }
}

#[inline(always)]
fn format(buffer: &mut [u8], mut value: Limbs) -> usize {
    if value[1] | value[2] | value[3] == 0 {
        return format_limb(buffer, value[0]);
    }
    let mut groups = [0; 4];
    let mut count = 0;
    let mut top = value.iter().rposition(|&limb| limb != 0).unwrap_or(0);
    while top > 0 {
        let mut remainder = 0;
        for limb in value[..=top].iter_mut().rev() {
            (*limb, remainder) = divide(remainder, *limb);
        }
        groups[count] = remainder;
        count += 1;
        top -= usize::from(value[top] == 0);
    }
    let mut len = format_limb(buffer, value[0]);
    for &group in groups[..count].iter().rev() {
        store(buffer, len, eight_digits(group / TEN_POW_16) >> 40);
        store_sixteen(buffer, len + 3, group % TEN_POW_16);
        len += 19;
    }
    len
}

#[inline(always)]
fn format_limb(buffer: &mut [u8], value: u64) -> usize {
    if value < TEN_POW_8 {
        store_leading(buffer, value)
    } else if value < TEN_POW_16 {
        let len = store_leading(buffer, value / TEN_POW_8);
        store(buffer, len, eight_digits(value % TEN_POW_8));
        len + 8
    } else {
        let len = store_leading(buffer, value / TEN_POW_16);
        store_sixteen(buffer, len, value % TEN_POW_16);
        len + 16
    }
}

/// Up to eight digits, without leading zeros.
#[inline(always)]
fn store_leading(buffer: &mut [u8], value: u64) -> usize {
    let digits = eight_digits(value);
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    store(buffer, 0, digits >> (8 * zeros));
    8 - zeros as usize
}

#[inline(always)]
fn store_sixteen(buffer: &mut [u8], at: usize, value: u64) {
    store(buffer, at, eight_digits(value / TEN_POW_8));
    store(buffer, at + 8, eight_digits(value % TEN_POW_8));
}

#[inline(always)]
fn store(buffer: &mut [u8], at: usize, digits: u64) {
    buffer[at..at + 8].copy_from_slice(&(digits | ZEROS).to_le_bytes());
}

/// One digit a byte, the first in the lowest. Each step halves all lanes with one multiplication.
#[inline(always)]
fn eight_digits(value: u64) -> u64 {
    let fours = (value / 10_000) | (value % 10_000) << 32;
    let high = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let twos = high | (fours - high * 100) << 16;
    let high = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    high | (twos - high * 10) << 8
}

/// Divides `high:low` by 10^19 with a multiplication (Möller and Granlund's two-by-one division).
#[inline(always)]
fn divide(high: u64, low: u64) -> (u64, u64) {
    let dividend = u128::from(high) << 64 | u128::from(low);
    let estimate = u128::from(RECIPROCAL) * u128::from(high) + dividend;
    let mut quotient = ((estimate >> 64) as u64).wrapping_add(1);
    let mut remainder = low.wrapping_sub(quotient.wrapping_mul(TEN_POW_19));
    if remainder > estimate as u64 {
        quotient = quotient.wrapping_sub(1);
        remainder = remainder.wrapping_add(TEN_POW_19);
    }
    if remainder >= TEN_POW_19 {
        quotient += 1;
        remainder -= TEN_POW_19;
    }
    (quotient, remainder)
}

#[cfg(test)]
mod tests {
    use alloy_primitives::U256;

    use super::*;

    #[test]
    fn agrees_with_alloy_at_every_length() {
        let mut rng = fastrand::Rng::with_seed(1);
        let tens = (0..78).map(|n| U256::from(10).pow(U256::from(n)));
        let twos = (0..=256).map(|n| U256::ONE << n);
        let edges = tens.chain(twos).flat_map(|n| [n.wrapping_sub(U256::ONE), n, n + U256::ONE]);
        let random =
            (0..50_000).map(|n| U256::from_limbs([(); 4].map(|()| rng.u64(..))) >> (n % 256));
        for value in edges.chain(random) {
            let mut out = Texts::default();
            write_integer(&mut out, value.into_limbs());
            assert_eq!(out.bytes(), value.to_string().as_bytes());
        }
    }
}
