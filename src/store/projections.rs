//! Checks that a user's projections answer as the table's rows do.

use anyhow::Result;
use serde::Deserialize;

use super::Stored;
use super::table::Definition;
use crate::clickhouse::Code;
use crate::typed::quote::identifier;

/// Aggregates whose result does not depend on the order of the rows, unless it is a float.
const EXACT_AGGREGATES: [&str; 5] = ["count", "sum", "min", "max", "uniqExact"];

impl Stored {
    pub(super) fn wrong_projections(&self) -> Result<Vec<String>> {
        let mut wrong = Vec::new();
        for (name, select) in self.projections()? {
            let query = self.checksum_of_answer(&select)?;
            let from_rows =
                self.client.with_setting("optimize_use_projections", 0).value::<String>(&query)?;
            let client = (self.client.with_setting("optimize_use_projections", 1))
                .with_setting("optimize_functions_to_subcolumns", 0)
                .with_setting("preferred_optimize_projection_name", &name);
            if client.value::<String>(&query)? != from_rows {
                wrong.push(name);
            }
        }
        Ok(wrong)
    }

    pub(super) fn rebuild_projections(&self, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let table = identifier(&self.table);
        self.client.execute(&format!("ALTER TABLE {table} APPLY DELETED MASK"))?;
        for (name, _) in self.projections()?.iter().filter(|(name, _)| names.contains(name)) {
            for action in ["CLEAR", "MATERIALIZE"] {
                let name = identifier(name);
                self.client.execute(&format!("ALTER TABLE {table} {action} PROJECTION {name}"))?;
            }
        }
        Ok(())
    }

    /// Each one's name and query.
    fn projections(&self) -> Result<Vec<(String, String)>> {
        let items = Definition::read(&self.client, &self.table)?.map(|table| table.items());
        let parsed = |item: String| {
            let (name, rest) = item.strip_prefix("PROJECTION ")?.split_once(" ( ")?;
            let select = rest.split(" WITH SETTINGS").next()?.trim_end().strip_suffix(')')?;
            Some((name.trim_matches('`').to_owned(), select.to_owned()))
        };
        Ok(items.into_iter().flatten().filter_map(parsed).collect())
    }

    /// A query that sums up what a projection's own query answers.
    fn checksum_of_answer(&self, select: &str) -> Result<String> {
        #[derive(Deserialize)]
        struct Column {
            name: String,
            r#type: String,
        }
        let end = [" WHERE ", " GROUP BY ", " ORDER BY "]
            .iter()
            .filter_map(|word| select.find(word))
            .min();
        let (list, clauses) = select.split_at(end.unwrap_or(select.len()));
        let answer = format!("{list} FROM {}{clauses}", identifier(&self.table));
        let columns: Vec<Column> = match self.client.rows(&format!("DESCRIBE ({answer})")) {
            Err(error) if error.code == Some(Code::Other) => Vec::new(),
            columns => columns?,
        };
        let is_exact = |Column { name, r#type: ty }: &&Column| {
            let function =
                name.split_once('(').map(|(function, _)| function.trim_end_matches("If"));
            let is_aggregate =
                function.is_some_and(|function| EXACT_AGGREGATES.contains(&function));
            // A column with an alias of its own could be any aggregate.
            let is_key = clauses.contains(name.as_str()) || clauses.starts_with(" ORDER BY ");
            (is_aggregate || is_key) && !ty.contains("Float")
        };
        let exact =
            columns.iter().filter(is_exact).map(|column| format!(", {}", identifier(&column.name)));
        // A plain count may be answered from a projection too.
        Ok(format!(
            "SELECT toString((count(), sum(cityHash64(toString(tuple(0{})))),
                (SELECT count() FROM {}))) AS value FROM ({answer})",
            String::from_iter(exact),
            identifier(&self.table)
        ))
    }
}
