//! One event, function or error, with its selector and its written forms.

use std::collections::HashMap;

use alloy_primitives::{B256, keccak256};
use serde_json::{Value, json};

use super::Abi;
use super::types::{NamePlaces, Param, ParamList};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Event,
    Function,
    Error,
    Constructor,
    Fallback,
    Receive,
}

impl Kind {
    const ALL: [Self; 6] = [
        Self::Event,
        Self::Function,
        Self::Error,
        Self::Constructor,
        Self::Fallback,
        Self::Receive,
    ];

    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.keyword().eq_ignore_ascii_case(word))
    }

    pub fn keyword(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Function => "function",
            Self::Error => "error",
            Self::Constructor => "constructor",
            Self::Fallback => "fallback",
            Self::Receive => "receive",
        }
    }

    pub(super) fn has_selector(self) -> bool {
        matches!(self, Self::Event | Self::Function | Self::Error)
    }
}

pub(super) const MUTABILITIES: [&str; 4] = ["pure", "view", "payable", "nonpayable"];

/// Whether Solidity would take this for a name.
pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$'))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub kind: Kind,
    pub name: String,
    pub inputs: Vec<Param>,
    pub outputs: Vec<Param>,
    pub anonymous: bool,
    /// Empty where the ABI does not say.
    pub state_mutability: String,
}

impl Entry {
    pub(super) fn new(kind: Kind, name: &str, inputs: Vec<Param>) -> Self {
        let (outputs, state_mutability) = Default::default();
        Self { kind, name: name.into(), inputs, outputs, anonymous: false, state_mutability }
    }

    /// Clears what does not apply to this kind, so that equal entries compare equal.
    pub(super) fn normalized(mut self) -> Self {
        if self.kind != Kind::Event {
            self.anonymous = false;
            self.inputs.iter_mut().for_each(|param| param.indexed = false);
        }
        if self.kind != Kind::Function {
            self.outputs.clear();
            self.state_mutability.clear();
        }
        self.outputs.iter_mut().for_each(|param| param.indexed = false);
        self
    }

    /// The canonical signature, such as `transfer(address,uint256)`.
    pub fn signature(&self) -> String {
        format!("{}{}", self.name, ParamList(&self.inputs))
    }

    pub fn hash(&self) -> B256 {
        keccak256(self.signature())
    }

    /// An event's whole hash, or the first four bytes of another entry's.
    pub fn selector(&self) -> Vec<u8> {
        self.hash()[..if self.kind == Kind::Event { 32 } else { 4 }].to_vec()
    }

    /// How many topics its logs have. It is 0 for a function or an error.
    pub fn topic_count(&self) -> usize {
        let indexed = self.inputs.iter().filter(|param| param.indexed).count();
        indexed + usize::from(self.kind == Kind::Event && !self.anonymous)
    }

    /// Whether the two read the same bytes as the same values, whatever they call them.
    pub fn has_layout_of(&self, other: &Self) -> bool {
        self.signature() == other.signature()
            && self.flags().eq(other.flags())
            && ParamList(&self.outputs).to_string() == ParamList(&other.outputs).to_string()
    }

    /// Whether two of these can fit one row, and would then put a value under another's name.
    pub fn any_conflict<'a>(entries: impl IntoIterator<Item = &'a Self>) -> bool {
        let mut seen = HashMap::<_, (&Self, NamePlaces, NamePlaces)>::new();
        entries.into_iter().any(|entry| {
            let (first, inputs, outputs) = (seen.entry((entry.signature(), entry.topic_count())))
                .or_insert_with(|| (entry, NamePlaces::default(), NamePlaces::default()));
            first.flags().ne(entry.flags())
                || !inputs.admit(&entry.inputs)
                || !outputs.admit(&entry.outputs)
        })
    }

    fn flags(&self) -> impl Iterator<Item = bool> {
        self.inputs.iter().map(|param| param.indexed)
    }

    pub fn mutability(&self) -> &str {
        match self.state_mutability.as_str() {
            "" => "nonpayable",
            stated => stated,
        }
    }

    pub fn to_json(&self) -> Value {
        let is_event = self.kind == Kind::Event;
        let mut json = json!({
            "type": self.kind.keyword(),
            "name": self.name,
            "inputs": params_json(&self.inputs, is_event),
        });
        if is_event {
            json["anonymous"] = self.anonymous.into();
        } else if self.kind == Kind::Function {
            json["outputs"] = params_json(&self.outputs, false);
            json["stateMutability"] = self.mutability().into();
        }
        json
    }

    /// The shortest JSON value that decodes as this entry does: a signature in a string, or
    /// an object where a parameter's name would not survive as part of a signature.
    pub fn to_compact_json(&self) -> String {
        let mut text =
            format!("{} {}{:#}", self.kind.keyword(), self.name, ParamList(&self.inputs));
        if self.anonymous {
            text += " anonymous";
        }
        if !self.outputs.is_empty() {
            text += &format!("returns{:#}", ParamList(&self.outputs));
        }
        let expected = Self { state_mutability: String::new(), ..self.clone() };
        let read_back = Abi::parse(text.as_bytes());
        if read_back.problems.is_empty() && read_back.entries.iter().eq([&expected]) {
            Value::String(text).to_string()
        } else {
            self.to_json().to_string()
        }
    }
}

fn params_json(params: &[Param], with_indexed: bool) -> Value {
    let one = |param: &Param| {
        let (ty, components) = param.json_parts();
        let mut json = json!({ "name": param.name, "type": ty });
        if with_indexed {
            json["indexed"] = param.indexed.into();
        }
        if let Some(components) = components {
            json["components"] = params_json(components, false);
        }
        json
    };
    params.iter().map(one).collect()
}
