//! Writes a Solidity declaration as a signature that holds only the ABI's own types.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::names::{Names, Piece};
use crate::abi::Type;
use crate::registry::source::syntax::MAX_DEPTH;

/// Types and constants for one contract. Structs that hold each other twice would never end.
const MAX_STEPS: usize = 1_000_000;

pub(super) struct Writer<'n, 'a> {
    names: &'n Names<'a>,
    steps: usize,
    /// Names like `IERC20` that no file declares.
    pub taken_for_interfaces: BTreeSet<&'a str>,
}

impl<'n, 'a> Writer<'n, 'a> {
    pub fn new(names: &'n Names<'a>) -> Self {
        Self { names, steps: 0, taken_for_interfaces: BTreeSet::new() }
    }

    /// `None` for what is not in an ABI.
    pub fn signature(&mut self, member: Piece<'a>) -> Result<Option<String>> {
        let name = member.name();
        let visibility = member.part("visibility").map(Piece::text);
        let signature = match (member.kind(), visibility) {
            ("event_definition", _) => {
                let anonymous = member.part("anonymous").map_or("", Piece::text);
                format!("event {name}{} {anonymous}", self.params(member.parts(), 0)?)
            }
            ("error_declaration", _) => format!("error {name}{}", self.params(member.parts(), 0)?),
            // Before Solidity 0.5, a function with no visibility was public.
            ("function_definition", None | Some("public" | "external")) => self.function(member)?,
            ("state_variable_declaration", Some("public")) => self.getter(member)?,
            _ => return Ok(None),
        };
        Ok(Some(signature))
    }

    fn function(&mut self, function: Piece<'a>) -> Result<String> {
        if function.contract.is_some_and(|around| around.kind() == "library_declaration") {
            self.refuse_own_selector(function)?;
        }
        let is_mutability =
            |part: &Piece| part.kind() == "state_mutability" || part.text() == "constant";
        let mutability = function.parts().find(is_mutability).map_or("", Piece::text);
        let returns = function.field("return_type").into_iter().flat_map(Piece::parts);
        let (inputs, outputs) = (self.params(function.parts(), 0)?, self.params(returns, 0)?);
        Ok(format!("function {}{inputs} {mutability} returns {outputs}", function.name()))
    }

    /// A library's selector spells these types by their names, which no ABI entry can.
    fn refuse_own_selector(&self, function: Piece<'a>) -> Result<()> {
        for param in function.parts().filter(|part| part.field("type").is_some()) {
            let mut ty = type_of(param)?;
            while let Some(element) = element_of(ty) {
                ty = element;
            }
            let is_named = ty.part("user_defined_type").is_some_and(|path| {
                let declared = self.names.resolve(path).first();
                let is_value_type = |one: &Piece| one.kind() == "user_defined_type_definition";
                Type::named(path.text()).is_none() && !declared.is_some_and(is_value_type)
            });
            ensure!(
                !is_named && param.part("storage").is_none(),
                "a library's function that takes a struct, an enum, a contract or a storage \
                reference has a selector that no ABI can state, so it is left out"
            );
        }
        Ok(())
    }

    /// The function that the compiler makes for a public variable: an argument for each key or
    /// index, and of a struct only the fields that are neither mappings nor arrays.
    fn getter(&mut self, variable: Piece<'a>) -> Result<String> {
        let (mut ty, mut inputs, mut name) = (type_of(variable)?, Vec::new(), "");
        while let Some(inner) = element_of(ty) {
            let label = |field| ty.field(field).map_or("", Piece::text);
            let key = ty.field("key_type").map_or(Ok("uint256".into()), |key| self.ty(key, 0))?;
            inputs.push(format!("{key} {}", label("key_identifier")));
            (name, ty) = (label("value_identifier"), inner);
        }
        let declared =
            ty.part("user_defined_type").and_then(|path| self.names.resolve(path).first());
        let outputs = match declared.filter(|declared| declared.kind() == "struct_declaration") {
            Some(declared) => {
                let is_returned =
                    |field: &Piece| field.field("type").and_then(element_of).is_none();
                self.params(declared.members().filter(is_returned), 0)?
            }
            None => format!("({} {name})", self.ty(ty, 0)?),
        };
        Ok(format!("function {}({}) view returns {outputs}", variable.name(), inputs.join(",")))
    }

    /// Of `parts`, those that have a type are the parameters.
    fn params(&mut self, parts: impl Iterator<Item = Piece<'a>>, depth: usize) -> Result<String> {
        let mut params = Vec::new();
        for param in parts {
            if let Some(ty) = param.field("type") {
                let indexed = param.part("indexed").map_or("", Piece::text);
                self.steps += param.name().len() / 16;
                params.push(format!("{} {indexed} {}", self.ty(ty, depth)?, param.name()));
            }
        }
        Ok(format!("({})", params.join(",")))
    }

    fn step(&mut self, depth: usize) -> Result<usize> {
        self.steps += 1;
        ensure!(depth < MAX_DEPTH, "a type contains itself, or nests too deeply");
        ensure!(self.steps < MAX_STEPS, "the contract's types are too large");
        Ok(depth + 1)
    }

    fn ty(&mut self, ty: Piece<'a>, depth: usize) -> Result<String> {
        let depth = self.step(depth)?;
        let first = ty.parts().next().context("a type is missing")?;
        match (ty.kind(), first.kind()) {
            ("primitive_type", _) => Ok(first.text().into()),
            ("user_defined_type", _) => self.declared(ty, depth),
            (_, "function") => Ok("function".into()),
            (_, "mapping") => bail!("a mapping cannot be a parameter"),
            (_, "type_name") => {
                let len = ty.part("expression").map(|len| self.number(len, depth)).transpose()?;
                let len = len.map_or(String::new(), |len| len.to_string());
                Ok(format!("{}[{len}]", self.ty(first, depth)?))
            }
            _ => self.ty(first, depth),
        }
    }

    fn declared(&mut self, path: Piece<'a>, depth: usize) -> Result<String> {
        let name = path.text();
        let Some(&declared) = self.names.resolve(path).first() else {
            if Type::named(name).is_some() {
                return Ok(name.into());
            }
            ensure!(is_named_as_interface(name), "unknown type `{name:.80}`");
            self.taken_for_interfaces.insert(name);
            return Ok("address".into());
        };
        match declared.kind() {
            "struct_declaration" => {
                ensure!(!declared.node.has_error(), "`{name:.80}` cannot be parsed");
                self.params(declared.members(), depth)
            }
            "enum_declaration" => Ok("uint8".into()),
            _ if declared.is_contract() => Ok("address".into()),
            "user_defined_type_definition" => {
                self.ty(declared.part("primitive_type").context("a type is missing")?, depth)
            }
            _ => bail!("`{name:.80}` is no type"),
        }
    }

    /// An array's length, which may be worked out from constants.
    fn number(&mut self, expression: Piece<'a>, depth: usize) -> Result<u128> {
        let depth = self.step(depth)?;
        let parts: Vec<_> =
            expression.parts().filter(|part| !matches!(part.kind(), "(" | ")")).collect();
        let number = match (expression.kind(), &parts[..]) {
            ("number_literal", _) => {
                let digits = expression.text().replace('_', "");
                let hex = digits.strip_prefix("0x").map(|hex| u128::from_str_radix(hex, 16));
                hex.unwrap_or_else(|| digits.parse()).ok()
            }
            ("identifier" | "user_defined_type" | "member_expression", _) => {
                let value = self.names.resolve(expression).first().and_then(|c| c.field("value"));
                value.map(|value| self.number(value, depth)).transpose()?
            }
            ("binary_expression", &[left, operator, right]) => {
                let (left, right) = (self.number(left, depth)?, self.number(right, depth)?);
                calculate(left, operator.text(), right)
            }
            ("expression" | "parenthesized_expression", &[inner]) => {
                Some(self.number(inner, depth)?)
            }
            _ => None,
        };
        number.with_context(|| {
            format!("cannot work out the array length `{:.80}`", expression.text())
        })
    }
}

fn calculate(left: u128, operator: &str, right: u128) -> Option<u128> {
    match operator {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        // Solidity keeps a fraction of literals, and rounds one of typed constants.
        "/" => left.checked_div(right).filter(|quotient| quotient * right == left),
        "**" => left.checked_pow(right.try_into().ok()?),
        "<<" => left.checked_mul(calculate(2, "**", right)?),
        _ => None,
    }
}

fn type_of(declaration: Piece<'_>) -> Result<Piece<'_>> {
    declaration.field("type").context("a type is missing")
}

/// What a mapping or an array holds.
fn element_of(ty: Piece<'_>) -> Option<Piece<'_>> {
    ty.field("value_type").or_else(|| ty.parts().next().filter(|first| first.kind() == "type_name"))
}

/// Solidity's custom: `I` and a capital, as in `IERC20`.
fn is_named_as_interface(name: &str) -> bool {
    matches!(name.as_bytes(), [b'I', b'A'..=b'Z', _, ..]) && !name.contains('.')
}
