//! A choice between queries of children, of which ClickHouse plans only the one that is picked.
//!
//! Planning a search takes longer than a small query runs, and a `Merge` table plans only the
//! tables that `_table` picks. So each query becomes a view under one.

use anyhow::Result;

use super::{COLUMNS, LIST_OF_CHILDREN};
use crate::sql::{Kind, Statement, Target};

pub(super) struct Lazy<'a> {
    /// That of the `Merge` table.
    pub name: &'a str,
    /// The name and the query of each.
    pub views: &'a [(&'a str, &'a str)],
    /// SQL for the name of one of the views, or an empty string for no children.
    pub pick: &'a str,
}

impl Lazy<'_> {
    pub(super) fn statements(&self, target: &Target) -> Result<Vec<Statement>> {
        let mut all = Vec::new();
        for (view, query) in self.views {
            let one_row = format!(
                "SELECT CAST(groupArray(({COLUMNS})) AS {LIST_OF_CHILDREN}) AS children FROM (
                    {query}
                )"
            );
            all.push(target.view(view, "", &one_row, "")?);
        }
        let (name, cluster) = (self.name, target.on_cluster());
        let sql = format!(
            "CREATE TABLE IF NOT EXISTS {name}{cluster} (children {LIST_OF_CHILDREN})\n\
            ENGINE = Merge(currentDatabase(), '^_evm_children_(now|searched|unchanged)$')"
        );
        all.push(Statement { kind: Kind::Table, name: name.into(), sql });
        Ok(all)
    }

    /// A `Merge` table skips a view that the user may not see. Each has one row, so that shows.
    pub(super) fn query(&self) -> String {
        let Self { name, pick, .. } = self;
        format!(
            "SELECT {}
            FROM (
                SELECT groupArrayArray(children) AS picked FROM {name} WHERE _table = {pick}
                HAVING NOT throwIf(count() = 0 AND {pick} != '', 'This user may not read the views _evm_children_*')
            )
            ARRAY JOIN picked AS child",
            fields_of_child()
        )
    }
}

/// The tuple `child`, as columns.
pub(super) fn fields_of_child() -> String {
    Vec::from_iter(COLUMNS.split(", ").map(|name| format!("child.{name} AS {name}"))).join(", ")
}
