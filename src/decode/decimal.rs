//! 256-bit integers as decimal text.

/// Least significant first.
pub(super) type Limbs = [u64; 4];

/// The digits of 2^256, and what is written past the last of them.
pub(super) type Digits = [u8; 96];

const TEN_POW_8: u64 = 100_000_000;
const TEN_POW_16: u64 = TEN_POW_8 * TEN_POW_8;
/// The largest power of ten in a limb. Its top bit is set, as `divide` needs.
const TEN_POW_19: u64 = TEN_POW_16 * 1000;
const RECIPROCAL: u64 = (u128::MAX / TEN_POW_19 as u128) as u64;
/// The high limb of 10^38.
const TWO_GROUPS: u64 = ((TEN_POW_19 as u128).pow(2) >> 64) as u64;

static POWERS: [u64; 20] = {
    let mut powers = [1; 20];
    let mut n = 1;
    while n < 20 {
        powers[n] = 10 * powers[n - 1];
        n += 1;
    }
    powers
};

static FOUR_DIGITS: [[u8; 4]; 10_000] = {
    let mut table = [[0; 4]; 10_000];
    let mut at = 0;
    while at < 40_000 {
        table[at / 4][at % 4] = b'0' + (at as u64 / 4 / POWERS[3 - at % 4] % 10) as u8;
        at += 1;
    }
    table
};

/// Returns the count of digits.
#[inline(always)]
pub(super) fn format_integer(text: &mut Digits, [low, high, a, b]: Limbs) -> usize {
    if high | a | b == 0 && low < TEN_POW_19 {
        format_leading(text, low)
    } else if a | b == 0 && high < TWO_GROUPS {
        let (leading, group) = divide(high, low);
        let len = format_leading(text, leading);
        store_group(&mut text[len..], group);
        len + 19
    } else {
        format_wide(text, [low, high, a, b])
    }
}

/// `value / 10^decimals`, with exactly that many digits after the point.
pub(super) fn format_fixed(text: &mut Digits, value: Limbs, decimals: usize) -> usize {
    let len = format_integer(text, value);
    let padded = len.max(decimals + 1);
    text.copy_within(..len, padded - len);
    text[..padded - len].fill(b'0');
    text.copy_within(padded - decimals..padded, padded - decimals + 1);
    text[padded - decimals] = b'.';
    padded + usize::from(decimals > 0)
}

#[inline(never)]
fn format_wide(text: &mut Digits, mut value: Limbs) -> usize {
    let mut groups = [0; 4];
    let mut count = 0;
    while value[1] | value[2] | value[3] != 0 || value[0] >= TEN_POW_19 {
        for limb in value.iter_mut().rev().skip_while(|limb| **limb == 0) {
            (*limb, groups[count]) = divide(groups[count], *limb);
        }
        count += 1;
    }
    let mut len = format_leading(text, value[0]);
    for &group in groups[..count].iter().rev() {
        store_group(&mut text[len..], group);
        len += 19;
    }
    len
}

/// A value below 10^19, without leading zeros. Real amounts have any length, so a branch on it
/// would often be mispredicted: the value is scaled up to 19 digits instead.
#[inline(always)]
fn format_leading(text: &mut Digits, value: u64) -> usize {
    let at_least = (((value | 1).ilog2() as usize + 1) * 1233) >> 12;
    let len = at_least + usize::from(value | 1 >= POWERS[at_least]);
    store_group(text, value * POWERS[19 - len]);
    len
}

/// Exactly 19 digits.
#[inline(always)]
fn store_group(text: &mut [u8], value: u64) {
    let text = &mut text[..19];
    let (top, rest) = (value / TEN_POW_16, value % TEN_POW_16);
    let three = u32::from_le_bytes(FOUR_DIGITS[top as usize]) >> 8;
    text[..4].copy_from_slice(&three.to_le_bytes());
    for (at, eight) in [(3, (rest / TEN_POW_8) as u32), (11, (rest % TEN_POW_8) as u32)] {
        text[at..at + 4].copy_from_slice(&FOUR_DIGITS[(eight / 10_000) as usize]);
        text[at + 4..at + 8].copy_from_slice(&FOUR_DIGITS[(eight % 10_000) as usize]);
    }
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
            let mut text = [0; 96];
            let len = format_integer(&mut text, value.into_limbs());
            assert_eq!(&text[..len], value.to_string().as_bytes());
        }
    }
}
