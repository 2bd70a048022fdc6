//! Finds a factory's children in a decoded parameter of its creation event.

use alloy_primitives::Address;
use serde_json::Value;

/// The addresses in the text of a parameter, at a path such as `market.share` that starts with the
/// parameter's name. A number picks an element of an array, from 0; otherwise every element counts.
pub fn addresses_at(value: &[u8], path: &str) -> Vec<Address> {
    let steps: Vec<_> = path
        .split(['.', '[', ']'])
        .map(str::trim)
        .filter(|step| !step.is_empty())
        .skip(1)
        .collect();
    let is_compound = matches!(value.first(), Some(b'[' | b'{'));
    let compound = is_compound.then(|| serde_json::from_slice(value).ok()).flatten();
    let mut found = Vec::new();
    descend(&compound.unwrap_or_else(|| String::from_utf8_lossy(value).into()), &steps, &mut found);
    found
}

fn descend(value: &Value, steps: &[&str], found: &mut Vec<Address>) {
    match (value, steps) {
        (Value::Array(items), _) => match steps.first().and_then(|step| step.parse::<usize>().ok())
        {
            Some(at) => descend(&value[at], &steps[1..], found),
            None => items.iter().for_each(|item| descend(item, steps, found)),
        },
        (Value::Object(_), [field, rest @ ..]) => descend(&value[field], rest, found),
        // Some factories log the address as a `bytes32`, padded on the left.
        (Value::String(text), []) => {
            let digits =
                text.get(text.len().saturating_sub(40)..).filter(|_| text.starts_with("0x"));
            found.extend(digits.and_then(|digits| digits.parse::<Address>().ok()));
        }
        _ => {}
    }
}
