//! Keeps outside text as text in SQL.

use std::fmt::Write;
use std::str::FromStr;

use serde::Serialize;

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

/// A table's name, quoted. It is read from `table` or `database.table`, either part in
/// backticks or double quotes if it has a dot.
#[derive(Clone, Debug, Serialize)]
pub struct Table(String);

impl FromStr for Table {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = match first_name(text.trim()) {
            (table, "") => vec![table],
            (database, rest) => match rest.strip_prefix('.').map(first_name) {
                Some((table, "")) => vec![database, table],
                _ => vec![""],
            },
        };
        if parts.contains(&"") {
            return Err("expected TABLE or DATABASE.TABLE");
        }
        Ok(Self(parts.into_iter().map(identifier).collect::<Vec<_>>().join(".")))
    }
}

fn first_name(text: &str) -> (&str, &str) {
    let quoted =
        ['`', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.split_once(quote));
    quoted.unwrap_or_else(|| text.split_at(text.find('.').unwrap_or(text.len())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn table_names() {
        let read = |text: &str| text.parse().map(|Table(quoted)| quoted).ok();
        assert_eq!(read("raw.logs").unwrap(), "`raw`.`logs`");
        assert_eq!(read("`a.b`.\"c d\"").unwrap(), "`a.b`.`c d`");
        assert_eq!(read("x; DROP TABLE y").unwrap(), "`x\\x3B DROP TABLE y`");
        assert_eq!([read(""), read("a."), read("a.b.c")], [None, None, None]);
    }
}
