//! Plain SQL that reads a value of a fixed size from its words, as the decoder would.

use alloy_primitives::U256;

use super::from_text::{column_type, decimals};
use crate::abi::{Entry, Kind, Param, Scalar, Type};
use crate::typed::quote::literal;

pub(super) const WORD: u64 = 32;

/// A value of more words is left to the decoder, as its SQL would take longer to plan than to run.
const MAX_WORDS: u64 = 32;

/// Where a value, or the offset to it, lies.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Topic(usize),
    /// Counts bytes of the data, from 0.
    Data(u64),
}

impl Place {
    /// Part of the word that starts here.
    fn bytes(self, skip: u64, len: u64) -> String {
        match self {
            Self::Topic(n) => format!("substring(_evm_word{n}, {}, {len})", skip + 1),
            Self::Data(at) => {
                format!("substring(_evm_bytes, {}, {len})", at.saturating_add(skip + 1))
            }
        }
    }

    fn after(self, len: u64) -> Self {
        match self {
            Self::Data(at) => Self::Data(at.saturating_add(len)),
            topic => topic,
        }
    }
}

/// One for each parameter.
pub(super) fn places(entry: &Entry) -> impl Iterator<Item = Place> {
    let (mut topics, mut at) = (usize::from(entry.kind == Kind::Event && !entry.anonymous).., 0u64);
    entry.inputs.iter().map(move |param| {
        if param.indexed {
            return Place::Topic(topics.next().expect("the range has no end"));
        }
        let start = at;
        at = at.saturating_add(size(&param.ty).unwrap_or(WORD));
        Place::Data(start)
    })
}

/// An indexed value that is no scalar is stored as its hash.
pub(super) fn stored_type(param: &Param) -> Type {
    match param.ty {
        Type::Scalar(_) => param.ty.clone(),
        _ if param.indexed => Type::Scalar(Scalar::Bytes { len: 32 }),
        _ => param.ty.clone(),
    }
}

/// The bytes of a type that has a fixed size.
pub(super) fn size(ty: &Type) -> Option<u64> {
    match ty {
        Type::Scalar(_) => Some(WORD),
        Type::Array(element, Some(len)) => Some(size(element)?.saturating_mul(*len)),
        Type::Tuple(fields) => {
            fields.iter().try_fold(0u64, |sum, field| Some(sum.saturating_add(size(&field.ty)?)))
        }
        _ => None,
    }
}

/// The parts of a small array or tuple of a fixed size.
fn parts(ty: &Type, mut place: Place) -> Option<Vec<(&Type, Place)>> {
    size(ty).filter(|size| (1..=MAX_WORDS * WORD).contains(size))?;
    let types: Vec<_> = match ty {
        Type::Array(element, len) => (0..(*len)?).map(|_| &**element).collect(),
        Type::Tuple(fields) => fields.iter().map(|field| &field.ty).collect(),
        _ => return None,
    };
    let placed = |ty| {
        let start = place;
        place = place.after(size(ty)?);
        Some((ty, start))
    };
    types.into_iter().map(placed).collect()
}

/// A value of `column_type(ty)`, or `None` if only the decoder can make it.
pub(super) fn from_words(ty: &Type, place: Place) -> Option<String> {
    if let Type::Scalar(scalar) = ty {
        return Some(read_scalar(*scalar, place));
    }
    let values = parts(ty, place)?.into_iter().map(|(ty, place)| from_words(ty, place));
    let values = values.collect::<Option<Vec<_>>>()?.join(", ");
    let function = if matches!(ty, Type::Tuple(_)) { "tuple" } else { "array" };
    Some(format!("CAST({function}({values}), {})", literal(&column_type(ty))))
}

/// Conditions that hold if no bit is set outside the type.
pub(super) fn clean_padding(ty: &Type, place: Place) -> Option<Vec<String>> {
    let Type::Scalar(scalar) = *ty else {
        let conditions = parts(ty, place)?.into_iter().map(|(ty, place)| clean_padding(ty, place));
        return Some(conditions.collect::<Option<Vec<_>>>()?.concat());
    };
    let zeros = |skip, len| format!("reinterpretAsUInt256({}) = 0", place.bytes(skip, len));
    Some(vec![match scalar {
        Scalar::Uint { bits } | Scalar::Fixed { signed: false, bits, .. } => {
            zeros(0, WORD - u64::from(bits / 8))
        }
        Scalar::Int { bits } | Scalar::Fixed { bits, .. } => {
            format!("{} = {}", signed(place, 256), signed(place, bits))
        }
        Scalar::Address => zeros(0, 12),
        Scalar::Bool => format!("{} <= 1", unsigned(place, 256)),
        Scalar::Bytes { len } => zeros(len.into(), WORD - u64::from(len)),
        Scalar::Function => zeros(24, 8),
    }])
}

fn read_scalar(scalar: Scalar, place: Place) -> String {
    let ty = Type::Scalar(scalar);
    let hex = |skip, len| format!("concat('0x', lower(hex({})))", place.bytes(skip, len));
    match scalar {
        Scalar::Uint { bits } => format!("to{}({})", column_type(&ty), unsigned(place, bits)),
        Scalar::Int { bits } => format!("to{}({})", column_type(&ty), signed(place, bits)),
        Scalar::Bool => format!("toBool({} != 0)", unsigned(place, 256)),
        Scalar::Address => hex(12, 20),
        Scalar::Bytes { len } => hex(0, len.into()),
        Scalar::Function => hex(0, 24),
        Scalar::Fixed { signed: is_signed, bits, decimals: places } => {
            let number = if is_signed { signed(place, bits) } else { unsigned(place, bits) };
            match decimals(&ty) {
                Some(_) => format!("reinterpret(toInt256({number}), '{}')", column_type(&ty)),
                None => with_point(&format!("toString({number})"), places),
            }
        }
    }
}

/// The low `bits` of a word. A shorter string is read as if zeros followed it.
fn unsigned(place: Place, bits: u16) -> String {
    let len = u64::from(bits / 8);
    let width = if bits <= 32 { 32 } else { 256 };
    format!("reinterpretAsUInt{width}(reverse({}))", place.bytes(WORD - len, len))
}

/// Flipping the sign bit and then subtracting it extends the sign.
fn signed(place: Place, bits: u16) -> String {
    if bits == 256 {
        return format!("reinterpretAsInt256(reverse({}))", place.bytes(0, WORD));
    }
    let width = if bits <= 32 { 64 } else { 256 };
    let sign = format!("toInt{width}('{}')", U256::ONE << (bits - 1));
    format!("(bitXor(toInt{width}({}), {sign}) - {sign})", unsigned(place, bits))
}

/// An integer's text with a point before its last `places` digits, and a digit before the point.
fn with_point(integer: &str, places: u8) -> String {
    let padded =
        format!("replaceRegexpOne({integer}, '^(-?)', '\\\\1#{}')", "0".repeat(places.into()));
    let point = if places == 0 { "" } else { "." };
    format!(r"replaceRegexpOne({padded}, '#0*([0-9]+)([0-9]{{{places}}})$', '\\1{point}\\2')")
}
