//! Statements, each with a name.

use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Function,
    /// It is created if it is missing, and otherwise left as it is.
    Table,
    View,
    /// Brings the table of factories' children up to date. See [`super::ChildrenRefresh`].
    Refresh,
}

pub struct Statement {
    pub kind: Kind,
    pub name: String,
    pub sql: String,
}

impl Statement {
    /// The query of a view.
    pub fn query(&self) -> Option<&str> {
        self.sql.split_once(" AS\n").map(|(_, query)| query).filter(|_| self.kind == Kind::View)
    }
}

/// It is displayed as text that a client can run.
#[derive(Default)]
pub struct Script(pub Vec<Statement>);

impl Script {
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Statement> {
        self.0.iter().filter(move |statement| statement.kind == kind)
    }
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<_> =
            self.0.iter().map(|statement| format!("{};\n", statement.sql)).collect();
        f.write_str(&texts.join("\n"))
    }
}
