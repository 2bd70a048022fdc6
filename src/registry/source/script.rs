//! ABIs as literals of JavaScript and TypeScript. Nothing is run: only constants are read.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use tree_sitter::Node;
use tree_sitter_typescript::LANGUAGE_TYPESCRIPT;

use super::syntax::{MAX_DEPTH, line_of, line_of_error, named_parts, parse};
use super::{Warn, find_in};
use crate::abi::wrapper::Found;
use crate::abi::{AbiProblem, MAX_ABI_BYTES};

/// Calls whose result is the ABI that is their argument: viem's, ethers' and the language's.
const PASS_THROUGH: [&str; 6] =
    ["parseAbi", "parseAbiItem", "narrow", "Interface", "parse", "freeze"];

/// Methods that add to a list.
const ADDING: [&str; 4] = ["concat", "push", "unshift", "splice"];

/// Constants that refer to each other could otherwise grow without bound.
const MAX_COPIED_BYTES: usize = 4 * MAX_ABI_BYTES;

/// Every ABI in a script, under the name of the constant that holds it.
pub(super) fn find_abis(text: &str, warn: Warn) -> Result<Vec<Found<'static>>> {
    let tree = parse(LANGUAGE_TYPESCRIPT, text)?;
    let mut script = Script { text, constants: HashMap::new(), copied_bytes: 0 };
    let (mut found, mut unread) = (Vec::new(), vec![(tree.root_node(), "")]);
    while let Some((node, name)) = unread.pop() {
        // Half of a broken list must not pass for the whole.
        if node.is_error() && text[node.byte_range()].contains('[') {
            bail!("line {} cannot be parsed", line_of_error(node).unwrap_or_default());
        }
        if script.adds_to_an_abi(node)? {
            warn(format!("line {}: the entries that it adds are left out", line_of(node)));
        }
        let Some(value) = script.literal(node)? else {
            let declared = node.child_by_field_name("name").or(node.child_by_field_name("left"));
            let name = declared.map_or(name, |declared| script.last_name(declared));
            unread.extend(named_parts(node).into_iter().rev().map(|part| (part, name)));
            continue;
        };
        let own = abis_in_constant(name, &value);
        if let Some(line) = line_of_error(node).filter(|_| !own.is_empty()) {
            bail!("line {line} cannot be parsed");
        }
        found.extend(own);
        script.constants.entry(name).or_insert(value);
    }
    ensure!(!found.is_empty(), "no constant of this script is an ABI");
    Ok(found)
}

fn abis_in_constant(name: &str, value: &Value) -> Vec<Found<'static>> {
    let contract = without_abi_suffix(name);
    // The name vouches for signatures without a keyword, which look like any other strings.
    let is_vouched_for = name.to_lowercase().ends_with("abi") && value[0].is_string();
    let value = if is_vouched_for { &json!({ "abi": value }) } else { value };
    // Beside another key, neither a constant nor its name can pass for an entry of an ABI.
    let beside = |key: &str, value: &Value| json!({ key: value, " ": null });
    find_in(&json!({ "script": beside("constant", &beside(contract, value)) })).unwrap_or_default()
}

/// The values of a text that is only literals, with commas between them.
pub(super) fn literals(text: &str) -> Option<Vec<Value>> {
    let text = &format!("[{}\n]", text.trim_end_matches(';'));
    let tree =
        parse(LANGUAGE_TYPESCRIPT, text).ok().filter(|tree| !tree.root_node().has_error())?;
    let [statement] = named_parts(tree.root_node())[..] else { return None };
    let mut script = Script { text, constants: HashMap::new(), copied_bytes: 0 };
    let values = script.value(*named_parts(statement).first()?, 0).ok()?;
    values.as_array().cloned()
}

/// `vault` for `vaultAbi`. Names that say nothing of the contract become empty.
pub fn without_abi_suffix(name: &str) -> &str {
    let stem = ["Abi", "ABI", "_abi"].iter().find_map(|suffix| name.strip_suffix(suffix));
    if matches!(name, "abi" | "exports" | "default") {
        ""
    } else {
        stem.unwrap_or(name).trim_matches('_')
    }
}

struct Script<'a> {
    text: &'a str,
    constants: HashMap<&'a str, Value>,
    copied_bytes: usize,
}

impl<'a> Script<'a> {
    /// `abi` in `exports.abi`.
    fn last_name(&self, node: Node) -> &'a str {
        self.text[node.byte_range()].rsplit('.').next().unwrap_or_default()
    }

    /// The value of a node that could hold an ABI.
    fn literal(&mut self, node: Node) -> Result<Option<Value>> {
        let is_literal = match node.kind() {
            "array" | "object" | "string" | "template_string" => true,
            _ => self.passed_through(node).is_some(),
        };
        is_literal.then(|| self.value(node, 0)).transpose()
    }

    fn adds_to_an_abi(&mut self, node: Node) -> Result<bool> {
        let list = node.child_by_field_name("object");
        let Some(list) = list.filter(|_| ADDING.contains(&self.last_name(node))) else {
            return Ok(false);
        };
        let value = self.value(list, 0)?;
        Ok(value.is_array() && !abis_in_constant(self.last_name(list), &value).is_empty())
    }

    fn passed_through<'t>(&self, call: Node<'t>) -> Option<Node<'t>> {
        let callee =
            call.child_by_field_name("function").or(call.child_by_field_name("constructor"));
        callee.filter(|callee| PASS_THROUGH.contains(&self.last_name(*callee)))?;
        named_parts(call.child_by_field_name("arguments")?).first().copied()
    }

    fn value(&mut self, node: Node, depth: usize) -> Result<Value> {
        ensure!(depth < MAX_DEPTH, "line {} nests too deeply", line_of(node));
        let (text, parts) = (&self.text[node.byte_range()], named_parts(node));
        Ok(match (node.kind(), text) {
            (_, "true" | "True" | "!0") => true.into(),
            (_, "false" | "False" | "!1") => false.into(),
            (_, "null" | "None" | "undefined") => Value::Null,
            ("number", _) => serde_json::from_str(text).unwrap_or_default(),
            ("string" | "template_string", _) => {
                self.string(&parts).unwrap_or_else(|| computed(node))
            }
            ("array", _) => self.array(&parts, depth + 1)?,
            ("object", _) => self.object(&parts, depth + 1)?,
            ("identifier" | "shorthand_property_identifier", _) => self.constant(node)?,
            ("as_expression" | "satisfies_expression" | "parenthesized_expression", _)
            | ("spread_element", _) => {
                self.value(*parts.first().context("no value")?, depth + 1)?
            }
            _ => match self.passed_through(node) {
                Some(argument) => self.value(argument, depth + 1)?,
                None => computed(node),
            },
        })
    }

    fn constant(&mut self, name: Node) -> Result<Value> {
        let value = self.constants.get(&self.text[name.byte_range()]);
        self.copied_bytes += value.map_or(0, |value| value.to_string().len());
        ensure!(self.copied_bytes <= MAX_COPIED_BYTES, "its constants are too large");
        Ok(value.cloned().unwrap_or_else(|| computed(name)))
    }

    fn array(&mut self, elements: &[Node], depth: usize) -> Result<Value> {
        let mut values = Vec::new();
        for &element in elements {
            match self.value(element, depth)? {
                Value::Array(spread) if element.kind() == "spread_element" => values.extend(spread),
                value => values.push(value),
            }
        }
        Ok(values.into())
    }

    fn object(&mut self, members: &[Node], depth: usize) -> Result<Value> {
        let mut object = Map::new();
        for &member in members {
            let field = |name| member.child_by_field_name(name).unwrap_or(member);
            let key = self.text[field("key").byte_range()].trim_matches(['"', '\'']);
            match self.value(field("value"), depth)? {
                Value::Object(spread) if member.kind() == "spread_element" => object.extend(spread),
                value => drop(object.insert(key.into(), value)),
            }
        }
        Ok(object.into())
    }

    /// `None` for a template with `${…}` in it.
    fn string(&self, parts: &[Node]) -> Option<Value> {
        let piece = |part: &Node| {
            let text = &self.text[part.byte_range()];
            match part.kind() {
                "string_fragment" => Some(text.into()),
                // JSON has the same escapes, but for those that stand for their own sign.
                "escape_sequence" => Some(
                    serde_json::from_str(&format!("\"{text}\"")).unwrap_or(text[1..].to_owned()),
                ),
                _ => None,
            }
        };
        parts.iter().map(piece).collect::<Option<String>>().map(Value::from)
    }
}

/// Stands for what only running the script would tell, and makes its entry unreadable.
fn computed(node: Node) -> Value {
    let cause = format!("line {}: the value is imported or computed", line_of(node));
    serde_json::from_str(&AbiProblem { cause, over_limit: false }.to_fragment()).unwrap_or_default()
}
