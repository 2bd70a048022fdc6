//! Finds a factory's children in a decoded parameter of its creation event.

use alloy_primitives::Address;
use serde_json::Value;

/// The addresses in the text of a parameter, at a path such as `market.share` that starts with the
/// parameter's name. A number picks an element of an array, from 0; otherwise every element counts.
pub fn addresses_at(value: &[u8], path: &str) -> Vec<Address> {
    let steps = steps(path);
    let is_compound = matches!(value.first(), Some(b'[' | b'{'));
    let compound = is_compound.then(|| serde_json::from_slice(value).ok()).flatten();
    let mut found = Vec::new();
    descend(&compound.unwrap_or_else(|| String::from_utf8_lossy(value).into()), &steps, &mut found);
    found
}

/// Whether `addresses_at` can find any in a value of this parameter.
#[cfg(feature = "cli")]
pub fn can_hold_address(param: &crate::abi::Param, path: &str) -> bool {
    use crate::abi::{Scalar, Type, keys};

    fn reaches(ty: &Type, steps: &[&str]) -> bool {
        match (ty, steps) {
            (Type::Array(item, _), [at, rest @ ..]) if at.parse::<usize>().is_ok() => {
                reaches(item, rest)
            }
            (Type::Array(item, _), _) => reaches(item, steps),
            (Type::Tuple(fields), [name, rest @ ..]) => {
                keys(fields).iter().zip(fields).any(|(key, f)| key == name && reaches(&f.ty, rest))
            }
            (Type::Scalar(Scalar::Address | Scalar::Bytes { len: 20.. }), []) => true,
            (Type::Bytes | Type::String, []) => true,
            _ => false,
        }
    }
    reaches(&param.ty, &steps(path))
}

/// What follows the parameter's name.
fn steps(path: &str) -> Vec<&str> {
    path.split(['.', '[', ']']).map(str::trim).filter(|step| !step.is_empty()).skip(1).collect()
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
