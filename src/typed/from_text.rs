//! An ABI type as a ClickHouse type, and the SQL that makes it from the decoder's text.

use crate::abi::{Scalar, Type, keys};
use crate::typed::quote::{identifier, literal};

/// `Decimal256` holds any value of this many bits.
const MAX_DECIMAL_BITS: u16 = 248;
const MAX_DECIMAL_DIGITS: u8 = 76;

/// Makes a value of `column_type(ty)` from the SQL string `text`. The expression never throws:
/// ClickHouse may evaluate it on rows that the view's filter then drops.
pub(super) fn from_text(ty: &Type, text: &str) -> String {
    match ty {
        _ if has_empty_tuple(ty) => text.into(),
        Type::Array(..) | Type::Tuple(_) => {
            let extracted = format!("JSONExtract({text}, {})", literal(&json_type(ty)));
            // The lambda names the extracted value, which a tuple uses once for each component.
            let converted =
                format!("arrayMap(_evm_v -> {}, [{extracted}])[1]", convert(ty, "_evm_v", 0));
            format!("CAST({converted}, {})", literal(&type_name(ty)))
        }
        _ => convert(ty, text, 0),
    }
}

/// ClickHouse has no empty tuple, so a value that holds one stays JSON.
pub(super) fn column_type(ty: &Type) -> String {
    if has_empty_tuple(ty) { "String".into() } else { type_name(ty) }
}

fn type_name(ty: &Type) -> String {
    // `sum` wraps at 64 bits or at its argument's width, so all but small integers get 256.
    let width = |bits: u16| if bits <= 32 { bits.next_power_of_two() } else { 256 };
    match ty {
        Type::Scalar(Scalar::Uint { bits }) => format!("UInt{}", width(*bits)),
        Type::Scalar(Scalar::Int { bits }) => format!("Int{}", width(*bits)),
        Type::Scalar(Scalar::Bool) => "Bool".into(),
        Type::Array(element, _) => format!("Array({})", type_name(element)),
        Type::Tuple(fields) => {
            let mut names = keys(fields);
            // ClickHouse keeps this name for a subcolumn.
            while let Some(at) = names.iter().position(|name| name == "null") {
                names[at] = (1..)
                    .map(|n| format!("null{}", "_".repeat(n)))
                    .find(|name| !names.contains(name))
                    .expect("endless");
            }
            let fields = names.iter().zip(fields);
            let fields = fields
                .map(|(name, field)| format!("{} {}", identifier(name), type_name(&field.ty)));
            format!("Tuple({})", fields.collect::<Vec<_>>().join(", "))
        }
        _ => decimals(ty).map_or("String".into(), |scale| format!("Decimal(76, {scale})")),
    }
}

/// The type of the JSON: the same nesting, with strings at the leaves.
fn json_type(ty: &Type) -> String {
    match ty {
        Type::Array(element, _) => format!("Array({})", json_type(element)),
        Type::Tuple(fields) => {
            let fields: Vec<_> = fields.iter().map(|field| json_type(&field.ty)).collect();
            format!("Tuple({})", fields.join(", "))
        }
        _ => "String".into(),
    }
}

fn convert(ty: &Type, value: &str, depth: usize) -> String {
    match ty {
        Type::Scalar(Scalar::Uint { .. } | Scalar::Int { .. }) => {
            format!("to{}OrZero({value})", type_name(ty))
        }
        Type::Scalar(Scalar::Bool) => format!("toBool({value} = '1')"),
        Type::Array(element, _) => {
            let item = format!("_evm_v{depth}");
            format!("arrayMap({item} -> {}, {value})", convert(element, &item, depth + 1))
        }
        Type::Tuple(fields) => {
            let fields = fields.iter().zip(1..).map(|(field, position)| {
                convert(&field.ty, &format!("tupleElement({value}, {position})"), depth)
            });
            format!("tuple({})", fields.collect::<Vec<_>>().join(", "))
        }
        _ => decimals(ty)
            .map_or(value.into(), |scale| format!("toDecimal256OrZero({value}, {scale})")),
    }
}

/// The scale of a fixed-point type that fits in a `Decimal`.
pub(super) fn decimals(ty: &Type) -> Option<u8> {
    match *ty {
        Type::Scalar(Scalar::Fixed { bits: ..=MAX_DECIMAL_BITS, decimals, .. }) => {
            (decimals <= MAX_DECIMAL_DIGITS).then_some(decimals)
        }
        _ => None,
    }
}

fn has_empty_tuple(ty: &Type) -> bool {
    match ty {
        Type::Array(element, _) => has_empty_tuple(element),
        Type::Tuple(fields) => fields.is_empty() || fields.iter().any(|f| has_empty_tuple(&f.ty)),
        _ => false,
    }
}
