//! The database that statements are made for.

use anyhow::{Context, Result, ensure};

use super::layout::laid_out;
use super::{Kind, Macros, Statement};
use crate::clickhouse::{Client, Code};
use crate::typed::quote::{identifier, literal};

#[derive(Clone)]
pub struct Target<'a> {
    client: Option<&'a Client>,
    pub macros: Macros,
    /// Its name, which is empty with no client.
    pub(super) database: String,
    /// Empty, or ` ON CLUSTER 'name'`.
    pub(super) cluster: String,
    /// The database replicates its tables itself.
    pub is_replicated: bool,
    /// The user may read `system.parts`.
    pub sees_parts: bool,
    /// The names that a view must not take: tables, and users' own views that look like typed ones.
    tables: Vec<String>,
}

impl<'a> Target<'a> {
    /// With no client, only the functions and the registry can be made.
    pub fn new(client: Option<&'a Client>, cluster: Option<&str>) -> Result<Self> {
        let cluster = cluster.map(|name| format!(" ON CLUSTER {}", literal(name)));
        let mut target = Self {
            client,
            macros: Macros::new(client)?,
            database: String::new(),
            cluster: cluster.unwrap_or_default(),
            is_replicated: false,
            sees_parts: false,
            tables: Vec::new(),
        };
        if let Some(client) = client {
            target.database = client.value("SELECT currentDatabase() AS value")?;
            target.is_replicated = client.value(
                "SELECT toBool(engine IN ('Replicated', 'Shared')) AS value
                FROM system.databases WHERE name = currentDatabase()",
            )?;
            target.tables = client.values(
                "SELECT name AS value FROM system.tables WHERE database = currentDatabase() AND (
                    engine != 'View'
                    OR (position(name, '__') OR startsWith(name, 'native_transfers'))
                        AND NOT position(as_select, '_evm_')
                )",
            )?;
            target.sees_parts =
                match client.value::<u8>("SELECT active AS value FROM system.parts LIMIT 0") {
                    Err(error) if error.code == Some(Code::AccessDenied) => false,
                    other => other.map(|_| true)?,
                };
        }
        Ok(target)
    }

    pub fn client(&self) -> Option<&'a Client> {
        self.client
    }

    pub(super) fn connection(&self) -> Result<&'a Client> {
        self.client.context("this needs a connection")
    }

    /// A `Replicated` or `Shared` database runs each statement on all its replicas itself, and
    /// refuses `ON CLUSTER`.
    pub fn on_cluster(&self) -> &str {
        if self.is_replicated { "" } else { &self.cluster }
    }

    /// Whether a table or a view of the user's own has this name.
    pub fn is_taken(&self, name: &str) -> bool {
        self.tables.iter().any(|table| table == name)
    }

    /// The statement that makes a view. `clauses` follow its name, and `tail` its query.
    pub fn view(&self, name: &str, clauses: &str, query: &str, tail: &str) -> Result<Statement> {
        // `CREATE OR REPLACE VIEW` would drop a table of that name, with its rows.
        ensure!(
            !self.is_taken(name),
            "{name} is a table or a view of your own, and a view of ours would replace it; \
            rename it, or use another --database"
        );
        let is_internal = name.starts_with("_evm_") && !name.contains("__");
        let quoted = if is_internal { name.into() } else { identifier(name) };
        let (cluster, query) = (self.on_cluster(), laid_out(query));
        let sql = format!("CREATE OR REPLACE VIEW {quoted}{cluster}{clauses} AS\n{query}{tail}");
        Ok(Statement { kind: Kind::View, name: name.into(), sql })
    }
}
