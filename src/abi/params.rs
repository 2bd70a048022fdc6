//! Reads parameter lists and types, and the structs and enums that a list of signatures declares.

use std::collections::HashMap;

use super::budget::{Budget, MAX_ENTRIES, cost_of_copy};
use super::problem::quote;
use super::tokens::Tokens;
use super::types::TRC_TOKEN;
use super::{AbiProblem, Param, Scalar, Type};

/// Keeps recursion off the end of the stack. It is above the decoder's limit so that an entry
/// that is a little too deep still gets a selector, and fails only its own rows.
pub(super) const MAX_READ_DEPTH: usize = 60;

const LOCATIONS: [&str; 3] = ["memory", "calldata", "storage"];

/// The types that a text declares, above or below their use.
#[derive(Default)]
pub(super) struct Definitions<'a>(HashMap<&'a str, Definition<'a>>);

enum Definition<'a> {
    /// Stands at the declaration's keyword.
    Unread(Tokens<'a>),
    Read(Result<Param, AbiProblem>),
}

/// The name in `struct Leg {`, `enum Side {` or `type Price is`.
pub(super) fn defined_name(mut tokens: Tokens<'_>) -> Option<&str> {
    let opener = match tokens.peek() {
        "struct" | "enum" => "{",
        "type" => "is",
        _ => return None,
    };
    tokens.take();
    tokens.word().filter(|_| tokens.peek() == opener)
}

impl<'a> Definitions<'a> {
    pub fn collect(&mut self, text: &'a str) {
        if !text.contains('{') && !text.contains(" is ") {
            return;
        }
        let mut tokens = Tokens::new(text);
        while !tokens.peek().is_empty() && self.0.len() <= MAX_ENTRIES {
            if let Some(name) = defined_name(tokens) {
                let twice = || AbiProblem::unreadable(format!("{} is declared twice", quote(name)));
                let definition =
                    self.0.entry(name).and_modify(|old| *old = Definition::Read(Err(twice())));
                definition.or_insert(Definition::Unread(tokens));
            }
            tokens.take();
        }
    }
}

/// A parameter of the `type` that JSON gives. `components` are what `tuple` stands for.
pub(super) fn read_json_type(
    text: &str,
    components: Option<Vec<Param>>,
    budget: &mut Budget,
) -> Result<Param, AbiProblem> {
    let (tokens, definitions) = (&mut Tokens::new(text), &mut Definitions::default());
    budget.count_params(1)?;
    let mut reader = ParamReader { definitions, budget };
    let param = match components {
        Some(fields) if tokens.eat("tuple") => reader.arrays_of(tuple(fields), tokens)?,
        _ => reader.ty(tokens, 0)?,
    };
    if tokens.peek().is_empty() { Ok(param) } else { Err(unknown_type(text)) }
}

pub(super) struct ParamReader<'r, 'a> {
    pub definitions: &'r mut Definitions<'a>,
    pub budget: &'r mut Budget,
}

impl ParamReader<'_, '_> {
    /// A list in parentheses.
    pub fn params(&mut self, tokens: &mut Tokens, depth: usize) -> Result<Vec<Param>, AbiProblem> {
        tokens.expect("(")?;
        let mut params = Vec::new();
        while !tokens.eat(")") {
            if !params.is_empty() && !tokens.eat(",") {
                return Err(tokens.expected("`,` or `)`"));
            }
            params.push(self.param(tokens, depth)?);
        }
        Ok(params)
    }

    fn param(&mut self, tokens: &mut Tokens, depth: usize) -> Result<Param, AbiProblem> {
        self.budget.count_params(1)?;
        let mut indexed = tokens.eat("indexed");
        let unnamed = self.ty(tokens, depth)?;
        indexed |= tokens.eat("indexed");
        let _ = LOCATIONS.iter().any(|location| tokens.eat(location));
        Ok(Param { name: tokens.word().unwrap_or_default().into(), indexed, ..unnamed })
    }

    /// A parameter that has only its type so far.
    fn ty(&mut self, tokens: &mut Tokens, depth: usize) -> Result<Param, AbiProblem> {
        if depth > MAX_READ_DEPTH {
            return Err(AbiProblem::too_deep());
        }
        if tokens.eat("tuple") && tokens.peek() != "(" {
            return Err(AbiProblem::unreadable("a tuple has no components"));
        }
        if tokens.peek() == "(" {
            let fields = self.params(tokens, depth + 1)?;
            return self.arrays_of(tuple(fields), tokens);
        }
        let name = tokens.word().ok_or_else(|| tokens.expected("a type"))?;
        if name == "address" {
            tokens.eat("payable");
        }
        let element = match Type::named(name) {
            Some(ty) => Param { is_trc_token: name == TRC_TOKEN, ..unnamed(ty) },
            None => self.defined(name, depth)?,
        };
        self.arrays_of(element, tokens)
    }

    fn defined(&mut self, name: &str, depth: usize) -> Result<Param, AbiProblem> {
        let definition = self.definitions.0.get_mut(name).ok_or_else(|| unknown_type(name))?;
        match *definition {
            Definition::Read(ref read) => {
                self.budget.count_params(read.as_ref().map_or(0, cost_of_copy))?;
                read.clone()
            }
            Definition::Unread(tokens) => {
                let circular = format!("{} contains itself", quote(name));
                *definition = Definition::Read(Err(AbiProblem::unreadable(circular)));
                let read = self.definition(tokens, depth + 1);
                *self.definitions.0.get_mut(name).expect("found above") = Definition::Read(read);
                self.defined(name, depth)
            }
        }
    }

    fn definition(&mut self, mut tokens: Tokens, depth: usize) -> Result<Param, AbiProblem> {
        let [keyword, _name, _opener] = [(); 3].map(|()| tokens.take());
        match keyword {
            "enum" => Ok(unnamed(Type::Scalar(Scalar::Uint { bits: 8 }))),
            "type" => self.ty(&mut tokens, depth),
            _ => {
                let mut fields = Vec::new();
                while !tokens.eat("}") {
                    fields.push(self.param(&mut tokens, depth)?);
                    if tokens.peek() != "}" && !tokens.eat(",") {
                        tokens.expect(";")?;
                    }
                }
                Ok(tuple(fields))
            }
        }
    }

    fn arrays_of(&mut self, mut param: Param, tokens: &mut Tokens) -> Result<Param, AbiProblem> {
        let mut depth = param.ty.depth();
        while depth <= MAX_READ_DEPTH && tokens.eat("[") {
            self.budget.count_params(1)?;
            let len = tokens.word().map(array_length).transpose()?;
            tokens.expect("]")?;
            param.ty = Type::Array(Box::new(param.ty), len);
            depth += 1;
        }
        if depth > MAX_READ_DEPTH { Err(AbiProblem::too_deep()) } else { Ok(param) }
    }
}

fn unnamed(ty: Type) -> Param {
    Param { name: String::new(), ty, indexed: false, is_trc_token: false }
}

fn tuple(mut fields: Vec<Param>) -> Param {
    fields.iter_mut().for_each(|field| field.indexed = false);
    unnamed(Type::Tuple(fields))
}

fn unknown_type(name: &str) -> AbiProblem {
    AbiProblem::unreadable(format!("unknown type {}", quote(name)))
}

fn array_length(word: &str) -> Result<u64, AbiProblem> {
    word.parse().map_err(|error: std::num::ParseIntError| match error.kind() {
        std::num::IntErrorKind::PosOverflow => {
            AbiProblem::over_limit("an array length passes 2^64")
        }
        _ => AbiProblem::unreadable(format!("expected an array length, found {}", quote(word))),
    })
}
