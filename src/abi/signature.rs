//! Reads Solidity signatures.
//!
//! alloy's parser drops the names of tuple components and refuses `indexed` before the type,
//! `address payable[]`, `T[0]` and fixed-point types, all of which occur in real ABIs.

use super::budget::Budget;
use super::entry::{MUTABILITIES, is_identifier};
use super::params::{Definitions, ParamReader, defined_name};
use super::problem::quote;
use super::tokens::{Tokens, is_word};
use super::{AbiProblem, Entry, Kind, Type};

const VISIBILITIES: [&str; 4] = ["external", "public", "internal", "private"];
const OTHER_MODIFIERS: [&str; 5] = ["virtual", "override", "constant", "returns", "anonymous"];

/// Words of Solidity that a parenthesis follows, and that name no entry.
const RESERVED: [&str; 10] = [
    "returns", "return", "override", "mapping", "event", "function", "modifier", "if", "for",
    "while",
];

/// Declarations whose braces hold further declarations, and no statements.
const CONTAINERS: [&str; 4] = ["contract", "interface", "library", "abstract"];

/// Gives each signature of a text to `visit`. One without a keyword is an event and a function.
pub(super) fn read_all(
    text: &str,
    definitions: &mut Definitions,
    budget: &mut Budget,
    mut visit: impl FnMut(Result<Vec<Entry>, AbiProblem>),
) -> Result<(), AbiProblem> {
    let mut tokens = Tokens::new(text);
    loop {
        while tokens.eat(";") || tokens.eat(",") {}
        if tokens.peek().is_empty() {
            return Ok(());
        }
        let (start, position) = (tokens, budget.count_entry()?);
        let read = declaration(&mut tokens, &mut ParamReader { definitions, budget });
        budget.check()?;
        visit(read.map_err(|problem| {
            tokens = after_unreadable(start);
            let skipped = &start.rest()[..start.rest().len() - tokens.rest().len()];
            let first_line = skipped.lines().next().unwrap_or_default();
            problem.within(quote(first_line.trim_end())).in_entry(position)
        }));
    }
}

fn declaration(tokens: &mut Tokens, reader: &mut ParamReader) -> Result<Vec<Entry>, AbiProblem> {
    if defined_name(*tokens).is_some() {
        return skip_definition(tokens).map(|()| Vec::new());
    }
    let first = tokens.word().ok_or_else(|| tokens.expected("a signature"))?;
    let keyword = Kind::named(first).filter(|kind| kind.has_selector());
    let (keyword, name) = match keyword.and_then(|_| tokens.word()) {
        Some(name) => (keyword, name),
        None => (None, first),
    };
    let before = tokens.rest();
    let inputs = reader.params(tokens, 0)?;
    let mut list = Tokens::new(&before[..before.len() - tokens.rest().len()]);
    let takes_storage = std::iter::repeat_with(|| list.take())
        .take_while(|token| !token.is_empty())
        .any(|token| token == "storage");
    let kinds = match (keyword, name) {
        _ if !is_identifier(name) => return Err(AbiProblem::no_identifier()),
        (Some(kind), _) => vec![kind],
        (None, "constructor") => vec![Kind::Constructor],
        (None, "fallback" | "function") if inputs.is_empty() => vec![Kind::Fallback],
        (None, "receive") if inputs.is_empty() => vec![Kind::Receive],
        _ if RESERVED.contains(&name) => {
            return Err(AbiProblem::unreadable(format!(
                "{} is a keyword, not a name",
                quote(name)
            )));
        }
        (None, _) => vec![Kind::Event, Kind::Function],
    };
    let mut entry = Entry::new(kinds[0], name, inputs);
    let visibility = modifiers(tokens, reader, &mut entry, keyword == Some(Kind::Function))?;
    if tokens.peek() == "{" {
        if !tokens.skip_block() {
            return Err(tokens.expected("`}`"));
        }
        if matches!(visibility, Some("internal" | "private")) {
            return Ok(Vec::new());
        }
    }
    if takes_storage && keyword == Some(Kind::Function) {
        let cause = "a library's function that takes a storage reference has no ABI";
        return Err(AbiProblem::unreadable(cause));
    }
    Ok(kinds.into_iter().map(|kind| Entry { kind, ..entry.clone() }.normalized()).collect())
}

/// `Definitions` has it already, and reads it when an entry needs it.
fn skip_definition(tokens: &mut Tokens) -> Result<(), AbiProblem> {
    let [keyword, _name] = [(); 2].map(|()| tokens.take());
    if keyword == "type" {
        let [_is, _type] = [(); 2].map(|()| tokens.take());
    } else if !tokens.skip_block() {
        return Err(tokens.expected("`}`"));
    }
    Ok(())
}

fn is_modifier(word: &str) -> bool {
    [&VISIBILITIES[..], &OTHER_MODIFIERS, &MUTABILITIES].iter().any(|list| list.contains(&word))
}

/// Whether `event Paid`, `struct Leg {` or the like comes next.
fn starts_with_keyword(tokens: Tokens) -> bool {
    let has_keyword = Kind::named(tokens.peek()).is_some_and(Kind::has_selector);
    (has_keyword && is_word(tokens.second())) || defined_name(tokens).is_some()
}

/// Reads what follows the parameters, up to the end of the signature. Returns the visibility.
fn modifiers<'a>(
    tokens: &mut Tokens<'a>,
    reader: &mut ParamReader,
    entry: &mut Entry,
    allow_custom: bool,
) -> Result<Option<&'a str>, AbiProblem> {
    let mut visibility = None;
    loop {
        let token = tokens.peek();
        if matches!(token, "" | ";" | "," | "{" | "}") || starts_with_keyword(*tokens) {
            return Ok(visibility);
        }
        if !is_modifier(token) {
            let after = after_custom_modifiers(*tokens, visibility.is_some());
            match after.filter(|_| allow_custom) {
                Some(after) => *tokens = after,
                None if tokens.starts_line() => return Ok(visibility),
                None => return Err(tokens.expected("the end of the signature")),
            }
            continue;
        }
        match tokens.take() {
            "returns" => entry.outputs = reader.params(tokens, 0)?,
            "anonymous" => entry.anonymous = true,
            "constant" => entry.state_mutability = "view".into(),
            "override" => *tokens = after_arguments(*tokens).unwrap_or(*tokens),
            _ if MUTABILITIES.contains(&token) => entry.state_mutability = token.into(),
            _ if VISIBILITIES.contains(&token) => visibility = Some(token),
            _ => {}
        }
    }
}

/// Skips `onlyOwner` or `onlyRole(ADMIN)`. On a line of its own such a word could also be the
/// next signature, so there it counts only if the function plainly goes on after it.
fn after_custom_modifiers(mut tokens: Tokens<'_>, allow_arguments: bool) -> Option<Tokens<'_>> {
    let on_own_line = tokens.starts_line();
    loop {
        tokens.word()?;
        let has_arguments = tokens.peek() == "(";
        if has_arguments {
            tokens = after_arguments(tokens).filter(|_| allow_arguments)?;
        }
        let next = tokens.peek();
        let could_be_its_own = has_arguments && !tokens.starts_line();
        if !on_own_line || next == "{" || (is_modifier(next) && !could_be_its_own) {
            return Some(tokens);
        }
        if is_modifier(next) || starts_with_keyword(tokens) {
            return None;
        }
    }
}

/// Skips parentheses that close on their line, unless they start as a list of parameters does.
fn after_arguments(mut tokens: Tokens<'_>) -> Option<Tokens<'_>> {
    if !tokens.eat("(") || (Type::named(tokens.peek()).is_some() && tokens.second() != "(") {
        return None;
    }
    let mut depth = 1;
    while depth > 0 && !tokens.starts_line() {
        match tokens.take() {
            "(" => depth += 1,
            ")" => depth -= 1,
            "" | ";" | "function" => return None,
            _ => {}
        }
    }
    (depth == 0).then_some(tokens)
}

/// Where the next signature starts, after one that cannot be read. A body is skipped whole, as
/// the calls in it look like signatures.
fn after_unreadable(mut tokens: Tokens<'_>) -> Tokens<'_> {
    let is_container = CONTAINERS.contains(&tokens.peek());
    let mut depth = 0_usize;
    loop {
        if tokens.peek() == "{" && !is_container {
            tokens.skip_block();
            return tokens;
        }
        match tokens.take() {
            "" | ";" | "{" => return tokens,
            "(" => depth += 1,
            ")" if depth == 1 && tokens.peek() == "," => return tokens,
            ")" => depth = depth.saturating_sub(1),
            _ => {}
        }
        let next = tokens.peek();
        let is_name = is_word(next) && !RESERVED.contains(&next) && next != "tuple";
        if tokens.starts_line()
            && (starts_with_keyword(tokens) || (is_name && tokens.second() == "("))
        {
            return tokens;
        }
    }
}
