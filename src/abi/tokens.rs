//! The words and signs of a signature, without the spaces and comments between them.

use super::AbiProblem;
use super::problem::quote;

/// Solidity's comments, and those of the shell scripts and SQL that lists of signatures come in.
const COMMENTS: [(&str, &str); 4] = [("//", "\n"), ("/*", "*/"), ("#", "\n"), ("--", "\n")];

pub(super) fn is_word(token: &str) -> bool {
    token.starts_with(is_word_char)
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// A place in a text. A copy of it looks ahead.
#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    /// The text from the next token on.
    rest: &'a str,
    token_len: usize,
    starts_line: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut tokens = Self { rest: text, token_len: 0, starts_line: false };
        tokens.take();
        tokens
    }

    /// The next word or sign; empty at the end.
    pub fn peek(&self) -> &'a str {
        &self.rest[..self.token_len]
    }

    /// The token after the next.
    pub fn second(mut self) -> &'a str {
        self.take();
        self.peek()
    }

    pub fn starts_line(&self) -> bool {
        self.starts_line
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }

    pub fn take(&mut self) -> &'a str {
        let (token, after) = self.rest.split_at(self.token_len);
        let mut rest = after.trim_start();
        while let Some((start, end)) = COMMENTS.iter().find(|(start, _)| rest.starts_with(start)) {
            rest = rest[start.len()..].split_once(end).map_or("", |(_, after)| after.trim_start());
        }
        self.starts_line = after[..after.len() - rest.len()].contains('\n');
        self.token_len = match rest.char_indices().find(|&(_, c)| !is_word_char(c)) {
            Some((0, sign)) => sign.len_utf8(),
            Some((len, _)) => len,
            None => rest.len(),
        };
        self.rest = rest;
        token
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.take();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<(), AbiProblem> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&quote(token))) }
    }

    pub fn word(&mut self) -> Option<&'a str> {
        is_word(self.peek()).then(|| self.take())
    }

    /// Skips the `{ … }` that comes next. Returns false at the end of a text that leaves it open.
    pub fn skip_block(&mut self) -> bool {
        let (mut depth, mut at) = (0_usize, 0);
        while let Some(found) = self.rest[at..].find(['{', '}', '"', '\'', '/']) {
            let (sign, after) = self.rest[at + found..].split_at(1);
            let until = |end: &[char]| after.find(end).map_or(after.len(), |len| len + 1);
            at += found + 1;
            match sign {
                "{" => depth += 1,
                "}" => depth -= 1,
                "\"" => at += until(&['"', '\n']),
                "'" => at += until(&['\'', '\n']),
                _ if after.starts_with('/') => at += until(&['\n']),
                _ if after.starts_with('*') => {
                    at += after.find("*/").map_or(after.len(), |n| n + 2)
                }
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
        self.token_len = if depth == 0 { at } else { self.rest.len() };
        self.take();
        depth == 0
    }

    pub fn expected(&self, what: &str) -> AbiProblem {
        let found = match self.peek() {
            "" => "the end".to_owned(),
            token => quote(token),
        };
        AbiProblem::unreadable(format!("expected {what}, found {found}"))
    }
}
