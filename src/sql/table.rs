//! A table's name, as a user gives it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::typed::quote::identifier;

/// It is read from `table` or `database.table`, either part in backticks or double quotes if it
/// has a dot, and is displayed quoted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub database: Option<String>,
    pub name: String,
}

impl FromStr for Table {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let first_word = text.split_whitespace().next().filter(|word| word.len() < text.len());
        let is_query = |word: &str| ["select", "with"].contains(&&*word.to_lowercase());
        if text.ends_with(')') || first_word.is_some_and(is_query) {
            return Err("a table function or a subquery cannot be a source; \
                 run CREATE VIEW name AS SELECT … and pass that name");
        }
        let (database, name) = match first_name(text) {
            (name, "") => (None, name),
            (database, rest) => match rest.strip_prefix('.').map(first_name) {
                Some((name, "")) => (Some(database), name),
                _ => (None, ""),
            },
        };
        if name.is_empty() || database == Some("") {
            return Err("expected TABLE or DATABASE.TABLE");
        }
        Ok(Self { database: database.map(String::from), name: name.into() })
    }
}

fn first_name(text: &str) -> (&str, &str) {
    let quoted =
        ['`', '"'].into_iter().find_map(|quote| text.strip_prefix(quote)?.split_once(quote));
    quoted.unwrap_or_else(|| text.split_at(text.find('.').unwrap_or(text.len())))
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(database) = &self.database {
            write!(f, "{}.", identifier(database))?;
        }
        f.write_str(&identifier(&self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn table_names() {
        let read = |text: &str| text.parse().map(|table: Table| table.to_string()).ok();
        assert_eq!(read("raw.logs").unwrap(), "`raw`.`logs`");
        assert_eq!(read("`a.b`.\"c (d)\"").unwrap(), "`a.b`.`c (d)`");
        assert_eq!(read("x; DROP TABLE y").unwrap(), "`x\\x3B DROP TABLE y`");
        for refused in ["", "a.", "a.b.c", "file('logs.parquet')", "(SELECT 1)", "select * from a"]
        {
            assert_eq!(read(refused), None, "{refused}");
        }
    }
}
