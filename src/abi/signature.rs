//! Reads Solidity signatures and type names.
//!
//! alloy's parser drops the names of tuple components and refuses `indexed` before the type,
//! `address payable[]`, `T[0]` and fixed-point types, all of which occur in real ABIs.

use super::problem::quote;
use super::{Entry, Kind, Param, Problem, Type};

/// Keeps recursion off the end of the stack. It is above the decoder's limit so that an entry
/// that is a little too deep still gets a selector, and fails only its own rows.
const MAX_READ_DEPTH: usize = 60;

const MUTABILITIES: [&str; 4] = ["pure", "view", "payable", "nonpayable"];
const MODIFIERS: [&str; 7] =
    ["external", "public", "virtual", "override", "constant", "returns", "anonymous"];
const LOCATIONS: [&str; 3] = ["memory", "calldata", "storage"];

/// The signatures of a text in turn. After a bad one, reading resumes on a later line.
pub(super) fn read_all(text: &str) -> impl Iterator<Item = Result<Vec<Entry>, Problem>> {
    let mut parser = Parser { text, at: 0 };
    std::iter::from_fn(move || {
        while parser.eat(";") || parser.eat(",") {}
        parser.skip_space();
        let start = parser.at;
        if start == text.len() {
            return None;
        }
        Some(parser.declaration().map_err(|problem| {
            let line_end = text[start..].find('\n').map_or(text.len(), |len| start + len);
            let last_line = text[start..parser.at].rfind('\n').map_or(start, |len| start + len);
            parser.at = line_end.max(last_line);
            problem.within(quote(text[start..line_end].trim_end()))
        }))
    })
}

/// The `type` of a JSON parameter. `components` are what `tuple` stands for.
pub(super) fn read_type(text: &str, components: Option<Vec<Param>>) -> Result<Type, Problem> {
    let mut parser = Parser { text, at: 0 };
    let ty = match components {
        Some(fields) if parser.eat("tuple") => parser.arrays_of(tuple(fields))?,
        _ => parser.ty(0)?,
    };
    if parser.peek().is_empty() { Ok(ty) } else { Err(unknown_type(text)) }
}

fn tuple(mut fields: Vec<Param>) -> Type {
    fields.iter_mut().for_each(|field| field.indexed = false);
    Type::Tuple(fields)
}

fn unknown_type(name: &str) -> Problem {
    Problem::unreadable(format!("unknown type {}", quote(name)))
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Parser<'a> {
    fn declaration(&mut self) -> Result<Vec<Entry>, Problem> {
        let first = self.word().ok_or_else(|| self.expected("a signature"))?;
        let keyword = Kind::named(first).filter(|kind| kind.has_selector());
        let (keyword, name) = match keyword.and_then(|_| self.word()) {
            Some(name) => (keyword, name),
            None => (None, first),
        };
        let inputs = self.params(0)?;
        let kinds = match (keyword, name) {
            (Some(kind), _) => vec![kind],
            (None, "constructor") => vec![Kind::Constructor],
            (None, "fallback") if inputs.is_empty() => vec![Kind::Fallback],
            (None, "receive") if inputs.is_empty() => vec![Kind::Receive],
            (None, _) => vec![Kind::Event, Kind::Function],
        };
        let mut entry = Entry::new(kinds[0], name, inputs);
        self.modifiers(&mut entry, keyword == Some(Kind::Function))?;
        Ok(kinds.into_iter().map(|kind| Entry { kind, ..entry.clone() }.normalized()).collect())
    }

    /// What follows the parameters, up to the end of the signature.
    fn modifiers(&mut self, entry: &mut Entry, allow_custom: bool) -> Result<(), Problem> {
        loop {
            let before = self.at;
            let token = self.peek();
            let known = MODIFIERS.contains(&token) || MUTABILITIES.contains(&token);
            let on_new_line = self.text[before..self.at].contains('\n');
            if matches!(token, "" | ";" | ",") || (on_new_line && !known) {
                return Ok(());
            }
            let custom = allow_custom && token.starts_with(is_word_char);
            if !known && !custom {
                return Err(self.expected("the end of the signature"));
            }
            self.at += token.len();
            match token {
                "returns" => entry.outputs = self.params(0)?,
                "anonymous" => entry.anonymous = true,
                "constant" => entry.state_mutability = "view".into(),
                _ if MUTABILITIES.contains(&token) => entry.state_mutability = token.into(),
                _ => {}
            }
        }
    }

    fn params(&mut self, depth: usize) -> Result<Vec<Param>, Problem> {
        if depth > MAX_READ_DEPTH {
            return Err(Problem::too_deep());
        }
        if !self.eat("(") {
            return Err(self.expected("`(`"));
        }
        let mut params = Vec::new();
        while !self.eat(")") {
            if !params.is_empty() && !self.eat(",") {
                return Err(self.expected("`,` or `)`"));
            }
            params.push(self.param(depth)?);
        }
        Ok(params)
    }

    fn param(&mut self, depth: usize) -> Result<Param, Problem> {
        let mut indexed = self.eat("indexed");
        let ty = self.ty(depth)?;
        indexed |= self.eat("indexed");
        let _ = LOCATIONS.iter().any(|location| self.eat(location));
        let name = self.word().unwrap_or_default().to_owned();
        Ok(Param { name, ty, indexed })
    }

    fn ty(&mut self, depth: usize) -> Result<Type, Problem> {
        if self.eat("tuple") && self.peek() != "(" {
            return Err(Problem::unreadable("a tuple has no components"));
        }
        if self.peek() == "(" {
            let fields = self.params(depth + 1)?;
            return self.arrays_of(tuple(fields));
        }
        let name = self.word().ok_or_else(|| self.expected("a type"))?;
        if name == "address" {
            self.eat("payable");
        }
        self.arrays_of(Type::named(name).ok_or_else(|| unknown_type(name))?)
    }

    fn arrays_of(&mut self, mut ty: Type) -> Result<Type, Problem> {
        let mut depth = ty.depth();
        while depth <= MAX_READ_DEPTH && self.eat("[") {
            let len = self.word().map(array_length).transpose()?;
            if !self.eat("]") {
                return Err(self.expected("`]`"));
            }
            ty = Type::Array(Box::new(ty), len);
            depth += 1;
        }
        if depth > MAX_READ_DEPTH { Err(Problem::too_deep()) } else { Ok(ty) }
    }

    fn expected(&mut self, what: &str) -> Problem {
        let found = match self.peek() {
            "" => "the end".to_owned(),
            token => quote(token),
        };
        Problem::unreadable(format!("expected {what}, found {found}"))
    }

    fn skip_space(&mut self) {
        let mut rest = self.text[self.at..].trim_start();
        while let Some((_, end)) =
            [("//", "\n"), ("/*", "*/")].into_iter().find(|(start, _)| rest.starts_with(start))
        {
            rest = rest[2..].split_once(end).map_or("", |(_, after)| after.trim_start());
        }
        self.at = self.text.len() - rest.len();
    }

    /// The next word or sign; empty at the end.
    fn peek(&mut self) -> &'a str {
        self.skip_space();
        let rest = &self.text[self.at..];
        match rest.char_indices().find(|&(_, c)| !is_word_char(c)) {
            Some((0, sign)) => &rest[..sign.len_utf8()],
            Some((len, _)) => &rest[..len],
            None => rest,
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.at += token.len();
        }
        found
    }

    fn word(&mut self) -> Option<&'a str> {
        let word = Some(self.peek()).filter(|token| token.starts_with(is_word_char))?;
        self.at += word.len();
        Some(word)
    }
}

fn array_length(word: &str) -> Result<u64, Problem> {
    word.parse().map_err(|error: std::num::ParseIntError| match error.kind() {
        std::num::IntErrorKind::PosOverflow => Problem::over_limit("an array length passes 2^64"),
        _ => Problem::unreadable(format!("expected an array length, found {}", quote(word))),
    })
}
