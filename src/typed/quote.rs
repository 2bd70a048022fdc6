//! Keeps outside text as text in SQL.

use std::fmt::Write;

pub fn literal(text: &str) -> String {
    quoted(text, '\'')
}

pub fn identifier(name: &str) -> String {
    quoted(name, '`')
}

/// Semicolons and quotes are written as codes, for tools that split scripts without parsing them.
fn quoted(text: &str, quote: char) -> String {
    let mut out = String::from(quote);
    for c in text.chars() {
        match c {
            '\n' => out.push_str("\\n"),
            '\0'..' ' | '\\' | '\'' | '`' | ';' => {
                write!(out, "\\x{:02X}", c as u8).expect("writing to memory");
            }
            _ => out.push(c),
        }
    }
    out.push(quote);
    out
}
