//! Which rows decode as an entry, in plain SQL wherever that can say what the decoder would.

use super::RIVAL_KEY;
use super::from_words::{Place, WORD, clean_padding, places, size, stored_type};
use crate::abi::{Entry, Type};
use crate::decode::{MAX_DATA_BYTES, MAX_DEPTH, TEXT_PER_INPUT_BYTE};
use crate::typed::quote::literal;

const LENGTH: &str = "length(_evm_bytes)";

/// The longest text of a scalar, with its quotes and its comma.
const SCALAR_TEXT_BYTES: u64 = 96;

/// True where the decoder picks `entry` among its `rivals`, which include it and keep the ABI's
/// order. `None` if only the decoder can tell.
pub(super) fn is_picked(entry: &Entry, rivals: &[&Entry]) -> Option<String> {
    if rivals.len() == 1 && !entry.anonymous {
        return decodes(entry);
    }
    let none_of = |test: fn(&Entry) -> Option<String>, entries: &[&Entry]| {
        let others = entries.iter().filter(|other| **other != entry);
        others.map(|other| Some(format!(" AND NOT ({})", test(other)?))).collect::<Option<String>>()
    };
    let (is_clean, no_other_is_clean) =
        (decodes_cleanly(entry)?, none_of(decodes_cleanly, rivals)?);
    if entry.anonymous {
        return Some(is_clean + &no_other_is_clean);
    }
    // That of the contract's version, else the first that decodes with no warning, else the first
    // that decodes.
    let earlier = &rivals[..rivals.iter().position(|other| *other == entry)?];
    let first_clean = is_clean + &none_of(decodes_cleanly, earlier)?;
    let first = decodes(entry)? + &none_of(decodes, earlier)?;
    let chosen = format!("_evm_is_chosen AND {}", decodes(entry)?);
    Some(format!("({chosen} OR {first_clean} OR {first}{no_other_is_clean})"))
}

pub(super) fn decoder_picked(entry: &Entry) -> String {
    let signature = literal(&entry.signature());
    format!("_evm_decoded.2 = {signature} AND NOT mapContains(_evm_decoded.3, '{RIVAL_KEY}')")
}

/// A log whose first topic is some event's hash is not tried as an anonymous one.
pub(super) fn and_is_not_named(entry: &Entry, hashes: &[&str]) -> String {
    if !entry.anonymous || hashes.is_empty() || entry.topic_count() == 0 {
        return String::new();
    }
    format!(" AND lower(hex(_evm_word0)) NOT IN ('{}')", hashes.join("', '"))
}

fn decodes(entry: &Entry) -> Option<String> {
    let mut conditions = vec![format!("{LENGTH} >= {}", head_size(entry)?)];
    // Dynamic values may all point at the same bytes, so their growth adds up.
    let (mut fixed_growth, mut dynamic_growth) = (growth(&Type::named("bool")?)?, 0u64);
    for (param, place) in entry.inputs.iter().zip(places(entry)) {
        let Place::Data(head) = place else { continue };
        let (item_size, item_growth) = match &param.ty {
            // An invalid byte becomes U+FFFD, which has three.
            Type::Bytes | Type::String => (1, 3),
            Type::Array(element, None) => (size(element)?, growth(element)?),
            ty => {
                fixed_growth = fixed_growth.max(growth(ty)?);
                continue;
            }
        };
        dynamic_growth = dynamic_growth.saturating_add(item_growth);
        let offset = number_at(&head.to_string());
        let items = number_at(&offset);
        conditions.push(format!("{offset} + {WORD} + {items} * {item_size} <= {LENGTH}"));
    }
    let stays_in_limit = fixed_growth.saturating_add(dynamic_growth) <= TEXT_PER_INPUT_BYTE as u64;
    stays_in_limit.then(|| conditions.join(" AND "))
}

/// Only for entries of a fixed size.
fn decodes_cleanly(entry: &Entry) -> Option<String> {
    decodes(entry)?;
    let mut conditions = vec![format!("{LENGTH} = {}", head_size(entry)?)];
    for (param, place) in entry.inputs.iter().zip(places(entry)) {
        conditions.extend(clean_padding(&stored_type(param), place)?);
    }
    Some(conditions.join(" AND "))
}

/// `None` for an entry that is past the decoder's limits.
fn head_size(entry: &Entry) -> Option<u64> {
    let in_data = entry.inputs.iter().filter(|param| !param.indexed);
    let head = in_data.map(|param| size(&param.ty).unwrap_or(WORD)).fold(0, u64::saturating_add);
    let is_shallow = entry.inputs.iter().all(|param| param.ty.depth() <= MAX_DEPTH);
    (is_shallow && head <= MAX_DATA_BYTES as u64).then_some(head)
}

/// An offset or a length. It is capped far past any data, where sums of it cannot overflow.
fn number_at(at: &str) -> String {
    let word = format!("reinterpretAsUInt256(reverse(substring(_evm_bytes, {at} + 1, {WORD})))");
    format!("toInt64(least({word}, {}))", u32::MAX)
}

/// At most how many bytes of text one byte of a fixed-size value becomes.
fn growth(ty: &Type) -> Option<u64> {
    let size = size(ty).filter(|size| (1..=MAX_DATA_BYTES as u64).contains(size))?;
    Some(longest_text(ty).div_ceil(size))
}

fn longest_text(ty: &Type) -> u64 {
    let punctuation = r#"{"":},"#.len() as u64;
    match ty {
        Type::Array(element, len) => {
            longest_text(element).saturating_mul(len.unwrap_or(0)).saturating_add(punctuation)
        }
        Type::Tuple(fields) => {
            let keys = crate::abi::keys(fields).into_iter().map(serde_json::Value::from);
            let labels = keys.map(|key| key.to_string().len() as u64 + punctuation);
            let values = fields.iter().map(|field| longest_text(&field.ty));
            labels.chain(values).fold(punctuation, u64::saturating_add)
        }
        _ => SCALAR_TEXT_BYTES,
    }
}
