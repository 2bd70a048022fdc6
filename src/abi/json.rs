//! Takes JSON apart one level at a time, without building its values.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess};
use serde_json::value::RawValue;

use super::AbiProblem;
use super::budget::{MAX_ENTRIES, too_many_entries};

pub(super) fn first_element(array: &str) -> Option<&str> {
    let mut rest = serde_json::Deserializer::from_str(&array[1..]);
    <&RawValue>::deserialize(&mut rest).ok().map(RawValue::get)
}

/// The JSON of each element, of which there are at most as many as an ABI may have entries.
pub(super) fn elements(array: &str) -> Result<Vec<&str>, AbiProblem> {
    let Members(elements) = from_json(array)?;
    if elements.len() > MAX_ENTRIES {
        return Err(too_many_entries());
    }
    Ok(elements.into_iter().map(|(_, json)| json).collect())
}

pub(super) fn from_json<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, AbiProblem> {
    serde_json::from_str(text).map_err(AbiProblem::from_json)
}

/// An object's keys and values, or an array's values, up to one more than `MAX_ENTRIES`.
pub(super) struct Members<'a>(pub Vec<(String, &'a str)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(Self(Vec::new()))
    }
}

impl<'a> de::Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array or an object")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut array: A) -> Result<Self, A::Error> {
        while let Some(value) = array.next_element::<&RawValue>()? {
            self.0.push((String::new(), value.get()));
            if self.0.len() > MAX_ENTRIES {
                return IgnoredAny.visit_seq(array).map(|_| self);
            }
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = object.next_entry::<String, &RawValue>()? {
            self.0.push((key, value.get()));
            if self.0.len() > MAX_ENTRIES {
                return Err(de::Error::custom("an object has too many keys"));
            }
        }
        Ok(self)
    }
}
