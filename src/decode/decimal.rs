//! 256-bit integers as decimal text, in groups of 19 digits.

/// Least significant first.
pub(super) type Limbs = [u64; 4];

/// The 78 digits of 2^256, and the rest of a group that is written past the last of them.
pub(super) type Digits = [u8; 96];

const GROUP_DIGITS: usize = 19;
/// The largest power of ten in a limb. Its top bit is set, as `divide` needs.
const GROUP: u64 = 10u64.pow(GROUP_DIGITS as u32);
const RECIPROCAL: u64 = (u128::MAX / GROUP as u128) as u64;
/// The high limb of the first number with three groups.
const THREE_GROUPS: u64 = ((GROUP as u128).pow(2) >> 64) as u64;

/// 2^256 - 1, which an approval without a limit has.
const LARGEST: &[u8; 78] =
    b"115792089237316195423570985008687907853269984665640564039457584007913129639935";

static POWERS: [u64; GROUP_DIGITS + 1] = {
    let mut powers = [1; _];
    let mut n = 1;
    while n <= GROUP_DIGITS {
        powers[n] = 10 * powers[n - 1];
        n += 1;
    }
    powers
};

/// Each number below 10,000, with leading zeros.
static FOUR_DIGITS: [[u8; 4]; 10_000] = {
    let mut table = [[0; 4]; _];
    let mut at = 0;
    while at < 4 * table.len() {
        let (number, place) = (at / 4, at % 4);
        table[number][place] = b'0' + (number as u64 / POWERS[3 - place] % 10) as u8;
        at += 1;
    }
    table
};

/// Returns the count of digits.
#[inline(always)]
pub(super) fn format_integer(text: &mut Digits, [low, high, a, b]: Limbs) -> usize {
    if high | a | b == 0 && low < GROUP {
        format_leading(text, low)
    } else if a | b == 0 && high < THREE_GROUPS {
        let (leading, group) = divide(high, low);
        let len = format_leading(text, leading);
        store_group(&mut text[len..], group);
        len + GROUP_DIGITS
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
    if value == [u64::MAX; 4] {
        text[..LARGEST.len()].copy_from_slice(LARGEST);
        return LARGEST.len();
    }
    let mut groups = [0; 4];
    let mut count = 0;
    while value[1] | value[2] | value[3] != 0 || value[0] >= GROUP {
        for limb in value.iter_mut().rev().skip_while(|limb| **limb == 0) {
            (*limb, groups[count]) = divide(groups[count], *limb);
        }
        count += 1;
    }
    let mut len = format_leading(text, value[0]);
    for &group in groups[..count].iter().rev() {
        store_group(&mut text[len..], group);
        len += GROUP_DIGITS;
    }
    len
}

/// The first group, without leading zeros. Real amounts have any length, so a branch on it
/// would often be mispredicted: the value is scaled up to a whole group instead.
#[inline(always)]
fn format_leading(text: &mut Digits, value: u64) -> usize {
    /// log10(2), in 4096ths.
    const DIGITS_PER_BIT: usize = 1233;
    // The lowest bit gives zero one digit, and changes no other length.
    let bits = (value | 1).ilog2() as usize + 1;
    let at_least = bits * DIGITS_PER_BIT / 4096;
    let len = at_least + usize::from(value | 1 >= POWERS[at_least]);
    store_group(text, value * POWERS[GROUP_DIGITS - len]);
    len
}

/// Three digits, and twice eight.
#[inline(always)]
fn store_group(text: &mut [u8], value: u64) {
    const EIGHT: u64 = 10u64.pow(8);
    let text = &mut text[..GROUP_DIGITS];
    let (top, rest) = (value / (EIGHT * EIGHT), value % (EIGHT * EIGHT));
    // The shift drops the first of four digits, which is a zero.
    let three = u32::from_le_bytes(FOUR_DIGITS[top as usize]) >> u8::BITS;
    text[..4].copy_from_slice(&three.to_le_bytes());
    for (at, eight) in [(3, (rest / EIGHT) as u32), (11, (rest % EIGHT) as u32)] {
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
    let mut remainder = low.wrapping_sub(quotient.wrapping_mul(GROUP));
    if remainder > estimate as u64 {
        quotient = quotient.wrapping_sub(1);
        remainder = remainder.wrapping_add(GROUP);
    }
    if remainder >= GROUP {
        quotient += 1;
        remainder -= GROUP;
    }
    (quotient, remainder)
}

#[cfg(test)]
mod tests {
    use alloy_primitives::U256;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn assert_agrees_with_alloy(value: U256) {
        let mut text = [0; _];
        let len = format_integer(&mut text, value.into_limbs());
        assert_eq!(&text[..len], value.to_string().as_bytes());
    }

    #[test]
    fn at_the_edges_of_every_length() {
        let tens = (0..78).map(|n| U256::from(10).pow(U256::from(n)));
        let twos = (0..=256).map(|n| U256::ONE << n);
        let edges = tens.chain(twos).flat_map(|n| [n.wrapping_sub(U256::ONE), n, n + U256::ONE]);
        edges.for_each(assert_agrees_with_alloy);
    }

    #[test]
    fn every_four_digits_in_every_place() {
        (0..10_000u64).for_each(|n| assert_agrees_with_alloy(U256::from(n * 1_0001_0001_0001)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn at_any_length(limbs: Limbs, shift in 0..256usize) {
            assert_agrees_with_alloy(U256::from_limbs(limbs) >> shift);
        }
    }
}
