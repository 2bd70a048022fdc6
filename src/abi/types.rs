//! ABI types and parameters.

use std::collections::{HashMap, HashSet};
use std::fmt;

/// A type that fills one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)] // A tag of its own is quicker to match.
pub enum Scalar {
    Uint { bits: u16 },
    Int { bits: u16 },
    Fixed { signed: bool, bits: u16, decimals: u8 },
    Address,
    Bool,
    Bytes { len: u8 },
    Function,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Scalar(Scalar),
    Bytes,
    String,
    /// `T[k]` with a length, `T[]` without.
    Array(Box<Type>, Option<u64>),
    Tuple(Vec<Param>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    pub name: String,
    pub ty: Type,
    pub indexed: bool,
    /// Tron's `trcToken` is a `uint256` that keeps its own name in a signature.
    pub(super) is_trc_token: bool,
}

pub(super) const TRC_TOKEN: &str = "trcToken";

impl Param {
    /// The `type` of a JSON ABI, and the `components` that go with it.
    pub fn json_parts(&self) -> (String, Option<&[Param]>) {
        let (name, components) = self.ty.json_parts();
        (if self.is_trc_token { name.replace("uint256", TRC_TOKEN) } else { name }, components)
    }
}

impl Type {
    /// The type with this name, aliases included.
    pub fn named(name: &str) -> Option<Self> {
        let scalar = match name {
            "bytes" => return Some(Self::Bytes),
            "string" => return Some(Self::String),
            "uint" | TRC_TOKEN => return Self::named("uint256"),
            "int" => return Self::named("int256"),
            "byte" => return Self::named("bytes1"),
            "fixed" => return Self::named("fixed128x18"),
            "ufixed" => return Self::named("ufixed128x18"),
            "address" => Scalar::Address,
            "bool" => Scalar::Bool,
            "function" => Scalar::Function,
            _ => Scalar::sized(name)?,
        };
        Some(Self::Scalar(scalar))
    }

    /// How many arrays and tuples enclose the innermost value.
    pub fn depth(&self) -> usize {
        match self {
            Self::Array(element, _) => 1 + element.depth(),
            Self::Tuple(fields) => 1 + fields.iter().map(|f| f.ty.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }

    pub fn json_parts(&self) -> (String, Option<&[Param]>) {
        match self {
            Self::Tuple(fields) => ("tuple".into(), Some(fields)),
            Self::Array(element, len) => {
                let (name, components) = element.json_parts();
                (format!("{name}{}", Brackets(*len)), components)
            }
            _ => (self.to_string(), None),
        }
    }
}

impl Scalar {
    fn sized(name: &str) -> Option<Self> {
        let (stem, size) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let bits = |text: &str| text.parse().ok().filter(|n| n % 8 == 0 && (8..=256).contains(n));
        Some(match stem {
            "uint" => Self::Uint { bits: bits(size)? },
            "int" => Self::Int { bits: bits(size)? },
            "bytes" => Self::Bytes { len: size.parse().ok().filter(|n| (1..=32).contains(n))? },
            "fixed" | "ufixed" => {
                let (width, decimals) = size.split_once('x')?;
                let decimals = decimals.parse().ok().filter(|&n| n <= 80)?;
                Self::Fixed { signed: stem == "fixed", bits: bits(width)?, decimals }
            }
            _ => return None,
        })
    }
}

/// The canonical form, which selectors are hashed from. `{:#}` adds names and `indexed`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(Scalar::Uint { bits }) => write!(f, "uint{bits}"),
            Self::Scalar(Scalar::Int { bits }) => write!(f, "int{bits}"),
            Self::Scalar(Scalar::Fixed { signed, bits, decimals }) => {
                write!(f, "{}fixed{bits}x{decimals}", if *signed { "" } else { "u" })
            }
            Self::Scalar(Scalar::Address) => f.write_str("address"),
            Self::Scalar(Scalar::Bool) => f.write_str("bool"),
            Self::Scalar(Scalar::Bytes { len }) => write!(f, "bytes{len}"),
            Self::Scalar(Scalar::Function) => f.write_str("function"),
            Self::Bytes => f.write_str("bytes"),
            Self::String => f.write_str("string"),
            Self::Array(element, len) => element.fmt(f).and_then(|()| Brackets(*len).fmt(f)),
            Self::Tuple(fields) => ParamList(fields).fmt(f),
        }
    }
}

/// Parameters in parentheses, printed as `Type` is.
pub(super) struct ParamList<'a>(pub &'a [Param]);

impl fmt::Display for ParamList<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(")?;
        for (position, param) in self.0.iter().enumerate() {
            if position > 0 {
                f.write_str(",")?;
            }
            if param.is_trc_token {
                f.write_str(&param.json_parts().0)?;
            } else {
                param.ty.fmt(f)?;
            }
            if f.alternate() && param.indexed {
                f.write_str(" indexed")?;
            }
            if f.alternate() && !param.name.is_empty() {
                write!(f, " {}", param.name)?;
            }
        }
        f.write_str(")")
    }
}

struct Brackets(Option<u64>);

impl fmt::Display for Brackets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(len) => write!(f, "[{len}]"),
            None => f.write_str("[]"),
        }
    }
}

/// Whether a name stands in one place here and in another there, so that to read the one list by
/// the other's names would swap values. The components of tuples count too.
pub fn moves_a_name(here: &[Param], there: &[Param]) -> bool {
    let mut places = NamePlaces::default();
    !(places.admit(here) && places.admit(there))
}

/// Where each name stands in some lists of parameters, and in the tuples among them.
#[derive(Default)]
pub(super) struct NamePlaces {
    places: HashMap<String, usize>,
    inside: HashMap<usize, NamePlaces>,
}

impl NamePlaces {
    /// False if an earlier list has one of these names in another place.
    pub fn admit(&mut self, params: &[Param]) -> bool {
        keys(params).into_iter().zip(params).enumerate().all(|(at, (key, param))| {
            let components = param.ty.json_parts().1;
            *self.places.entry(key).or_insert(at) == at
                && components.is_none_or(|fields| self.inside.entry(at).or_default().admit(fields))
        })
    }
}

/// A distinct key for each parameter: its name or `argN`, with `_N` added while that is taken.
pub fn keys(params: &[Param]) -> Vec<String> {
    let mut taken = HashSet::with_capacity(params.len());
    let key = |(position, param): (usize, &Param)| {
        let mut key = match param.name.as_str() {
            "" => format!("arg{position}"),
            name => name.to_owned(),
        };
        while !taken.insert(key.clone()) {
            key = format!("{key}_{position}");
        }
        key
    };
    params.iter().enumerate().map(key).collect()
}
