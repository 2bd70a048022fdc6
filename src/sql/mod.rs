//! The SQL that the program prints or runs.
//!
//! The pipeline from a raw row to a decoded one is Jinja, in the dbt package's own files, so that
//! both give the same rows. [`Macros`] calls it, and [`Pipeline`] is that call for one table. All
//! that only the program needs is made here, and comes to a [`Script`] of named statements.

mod children;
mod declared;
mod layout;
mod macros;
mod native_transfers;
mod options;
mod pipeline;
mod ranges;
mod raw_table;
mod registry_views;
mod script;
mod table;
mod target;
mod typed;
mod views;

use anyhow::Result;

pub use children::ChildrenRefresh;
pub use declared::Declared;
pub use macros::Macros;
pub use options::{Sources, Views};
pub use pipeline::Pipeline;
pub use raw_table::{Filter, Named, RawKind, RawTable};
pub use script::{Kind, Script, Statement};
pub use table::Table;
pub use target::Target;
pub use typed::TypedViews;
pub use views::{check_chains, views};

pub fn functions(target: &Target) -> Script {
    let create = |(name, lambda): (&str, String)| Statement {
        kind: Kind::Function,
        name: name.into(),
        sql: format!("CREATE OR REPLACE FUNCTION {name}{} AS {lambda}", target.cluster),
    };
    Script(crate::udf::sql_functions().into_iter().map(create).collect())
}

pub fn registry(target: &Target) -> Result<Script> {
    crate::registry::tables::script(target)
}
