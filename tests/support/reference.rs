//! The value format, written from `alloy-dyn-abi`'s values: the second opinion of the tests and
//! of the fuzz targets, and the baseline of the benches.

use std::fmt::Write;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_json_abi::Param;
use alloy_primitives::{I256, U256, hex};

/// Appends a value's text. `components` name a tuple's fields; where they run out, keys are `argN`.
pub fn write_value(out: &mut String, value: &DynSolValue, components: &[Param], nested: bool) {
    let quote = if nested { "\"" } else { "" };
    match value {
        DynSolValue::Array(items) | DynSolValue::FixedArray(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index > 0 { "," } else { "" });
                write_value(out, item, components, true);
            }
            out.push(']');
        }
        DynSolValue::Tuple(fields) => {
            out.push('{');
            for (index, field) in fields.iter().enumerate() {
                out.push_str(if index > 0 { ",\"" } else { "\"" });
                let param = components.get(index);
                match param.filter(|param| !param.name.is_empty()) {
                    Some(param) => out.push_str(&param.name),
                    None => write!(out, "arg{index}").unwrap(),
                }
                out.push_str("\":");
                write_value(out, field, param.map_or(&[], |param| &param.components), true);
            }
            out.push('}');
        }
        DynSolValue::String(text) if nested => {
            out.push_str(&serde_json::to_string(&text.replace('\0', "")).unwrap());
        }
        DynSolValue::String(text) => out.extend(text.split('\0')),
        scalar => {
            out.push_str(quote);
            write_scalar(out, scalar);
            out.push_str(quote);
        }
    }
}

/// alloy keeps bits outside a type; the contract does not see them.
fn write_scalar(out: &mut String, value: &DynSolValue) {
    match value {
        DynSolValue::Bool(flag) => out.push(if *flag { '1' } else { '0' }),
        DynSolValue::Uint(n, bits) => write!(out, "{}", *n & (U256::MAX >> (256 - bits))).unwrap(),
        DynSolValue::Int(n, bits) => {
            let shifted = I256::from_raw(n.into_raw() << (256 - bits));
            write!(out, "{}", shifted.asr(256 - bits)).unwrap();
        }
        DynSolValue::Address(address) => {
            out.push_str(hex::Buffer::<20, true>::new().format(&address.0.0));
        }
        DynSolValue::FixedBytes(word, len) => {
            out.push_str(&hex::Buffer::<32, true>::new().format(&word.0)[..2 + 2 * len]);
        }
        DynSolValue::Function(function) => out.push_str(&hex::encode_prefixed(function)),
        DynSolValue::Bytes(bytes) => out.push_str(&hex::encode_prefixed(bytes)),
        other => unreachable!("{other:?} is no scalar"),
    }
}

/// alloy's `Display` is for people; a signature needs this.
#[allow(dead_code, reason = "the benches have real ABIs")]
pub fn type_list(types: &[DynSolType]) -> String {
    let name = |ty: &DynSolType| ty.sol_type_name().replace(",)", ")");
    types.iter().map(name).collect::<Vec<_>>().join(",")
}
