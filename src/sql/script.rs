//! What a template comes to: statements, each with a name.

use std::fmt;

use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Function,
    /// It is created if it is missing, and otherwise left as it is.
    Table,
    View,
    /// Brings a table of ours up to date, and is run each time.
    Refresh,
    /// For the program to run when it needs to. Each view has its own, under the same name.
    Query,
    /// JSON that describes a typed view.
    Schema,
}

pub struct Statement {
    pub kind: Kind,
    pub name: String,
    pub sql: String,
}

/// It is displayed as the statements that change a database, for a client to run.
#[derive(Default)]
pub struct Script(pub Vec<Statement>);

impl Script {
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Statement> {
        self.0.iter().filter(move |statement| statement.kind == kind)
    }

    pub fn query(&self, name: &str) -> &str {
        let found = self.of_kind(Kind::Query).find(|statement| statement.name == name);
        found.map_or("", |statement| &statement.sql)
    }
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let changing = self.0.iter().filter(|s| !matches!(s.kind, Kind::Query | Kind::Schema));
        let texts: Vec<_> = changing.map(|statement| format!("{};\n", statement.sql)).collect();
        f.write_str(&texts.join("\n"))
    }
}
