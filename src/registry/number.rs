//! Block numbers and chain ids, as spreadsheets and data frames save them.

use anyhow::{Context, Result, bail, ensure};

/// What may stand between the groups of `19,000,000`. The last three are spaces.
const GROUP_MARKS: [char; 8] = [',', '.', '_', '\'', '’', ' ', '\u{a0}', '\u{202f}'];

/// What R, pandas and databases write into an empty cell.
const BLANKS: [&str; 8] = ["", "na", "n/a", "<na>", "nan", "null", "none", "\\n"];

pub fn is_blank(cell: &str) -> bool {
    BLANKS.iter().any(|blank| cell.trim().eq_ignore_ascii_case(blank))
}

/// An empty cell is 0. Text that may stand for two numbers is refused.
pub fn whole_number(cell: &str) -> Result<u64> {
    let text = cell.trim();
    let quoted = || format!("{:?}", format!("{text:.60}"));
    let number = if is_blank(text) {
        Some(0)
    } else if let Some(digits) = text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        u64::from_str_radix(digits, 16).ok()
    } else if let Some((mantissa, exponent)) = text.split_once(['e', 'E']) {
        let number = scientific(mantissa, exponent);
        // Only a spreadsheet writes `E+`, and it drops the digits that the cell does not show.
        let shown = mantissa.bytes().filter(u8::is_ascii_digit).count();
        let is_rounded = text.contains("E+") && number.is_some_and(|n| shown < n.to_string().len());
        ensure!(!is_rounded, "{} may be rounded; save the number with all its digits", quoted());
        number
    } else {
        let is_zeros = |(_, fraction): &(&str, &str)| fraction.bytes().all(|byte| byte == b'0');
        let before_point = text.rsplit_once(['.', ',']).filter(is_zeros).and_then(|(whole, _)| {
            let point = &text[whole.len()..=whole.len()];
            grouped(whole).filter(|_| !whole.contains(point))
        });
        match (grouped(text), before_point) {
            (Some(a), Some(b)) if a != b => {
                bail!("{} may be {b} or {a}; write only digits", quoted())
            }
            (a, b) => a.or(b),
        }
    };
    number.with_context(|| format!("{} is not a whole number", quoted()))
}

/// Digits, in groups or not. India's groups have two digits, but for the last.
fn grouped(text: &str) -> Option<u64> {
    let mark = text.chars().find(|c| GROUP_MARKS.contains(c)).unwrap_or(',');
    let groups: Vec<_> = text.split(mark).collect();
    let is_regular = match &groups[..] {
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| matches!(group.len(), 2 | 3))
                && last.len() == 3
        }
        _ => true,
    };
    groups.concat().parse().ok().filter(|_| is_regular)
}

fn scientific(mantissa: &str, exponent: &str) -> Option<u64> {
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let fraction = fraction.trim_end_matches('0');
    let zeros = exponent.parse::<u32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
    [whole, fraction].concat().parse::<u64>().ok()?.checked_mul(10u64.checked_pow(zeros)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_number() {
        let spellings = "19000000|19000000.0|19000000,00|19000000.000|19,000,000|19.000.000|\
            19,000,000.00|19.000.000,00|19 000 000|19\u{a0}000\u{a0}000|19'000'000|19_000_000|\
            1,90,00,000|1.9e+07|1.9E7|1.9000000E+07|1,9000000E+07|1.900000000000000000e+07|0x121EAC0";
        for text in spellings.split('|') {
            assert_eq!(whole_number(text).unwrap(), 19_000_000, "{text}");
        }
        for (text, number) in [("1,200", 1200), ("1.0", 1), ("0.000", 0), ("NA", 0), (" ", 0)] {
            assert_eq!(whole_number(text).unwrap(), number, "{text}");
        }
        assert_eq!(whole_number("18446744073709551615.0").unwrap(), u64::MAX);
    }

    #[test]
    fn what_is_not_certain_is_refused() {
        let cause = |text| whole_number(text).unwrap_err().to_string();
        assert!(cause("1.90E+07").contains("rounded"));
        assert!(cause("12,000").contains("12 or 12000"));
        for text in ["1.5", "-1", "1,2,3", "1.200,300", "0.500", "1.25e1", "1e30", "latest", "."] {
            assert!(cause(text).contains("not a whole number"), "{text}");
        }
    }
}
