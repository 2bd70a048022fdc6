//! The SQL that the program prints, from the templates in `sql/`.

mod column_type;
mod events;
mod quote;

use anyhow::Result;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

pub use events::{EventView, event_views, schema_json};
pub use quote::Table;

use crate::registry::{Address, STANDARDS};

const TEMPLATES: [(&str, &str); 5] = [
    ("rules.sql", include_str!("../../sql/rules.sql")),
    ("registry.sql", include_str!("../../sql/registry.sql")),
    ("sources.sql", include_str!("../../sql/sources.sql")),
    ("views.sql", include_str!("../../sql/views.sql")),
    ("events.sql", include_str!("../../sql/events.sql")),
];

/// Which rows views read.
#[derive(clap::Args, Serialize)]
pub struct Source {
    /// The table of raw logs, as TABLE or DATABASE.TABLE
    #[arg(long, value_name = "TABLE")]
    logs: Table,
    /// Keep this chain's rows, where a table has a chain_id column
    #[arg(long, value_name = "ID", help_heading = "Reorgs")]
    chain: Option<u64>,
    /// Show only rows of the blocks in this table of chain_id, block_number and block_hash
    #[arg(long, value_name = "TABLE", requires_all = ["chain", "checkpoints"], help_heading = "Reorgs")]
    canonical_blocks: Option<Table>,
    /// Show only rows up to the block in this table of chain_id and block_number
    #[arg(long, value_name = "TABLE", requires = "canonical_blocks", help_heading = "Reorgs")]
    checkpoints: Option<Table>,
}

#[derive(clap::Args, Serialize)]
pub struct Views {
    #[command(flatten)]
    #[serde(flatten)]
    source: Source,
    /// The table of raw transactions, for decoded_calls
    #[arg(long, value_name = "TABLE", help_heading = None)]
    transactions: Option<Table>,
    /// The table of raw traces, for decoded_traces
    #[arg(long, value_name = "TABLE", help_heading = None)]
    traces: Option<Table>,
    /// Look for factories' children only from this block on
    #[arg(long, value_name = "NUMBER", default_value_t = 0, help_heading = None)]
    factories_from_block: u64,
}

pub fn functions(cluster: Option<&str>) -> Result<String> {
    let rules = render("rules.sql", cluster, context! { standards => STANDARDS })?;
    Ok(crate::udf::sql_functions(&on_cluster(cluster)) + "\n" + &rules)
}

pub fn registry(cluster: Option<&str>) -> Result<String> {
    render("registry.sql", cluster, context! {})
}

pub fn views(views: &Views, cluster: Option<&str>) -> Result<String> {
    render("views.sql", cluster, Value::from_serialize(views))
}

pub fn events(
    event_views: &[EventView],
    source: &Source,
    addresses: &[Address],
    cluster: Option<&str>,
) -> Result<String> {
    let addresses: Vec<_> = addresses.iter().map(Address::digits).collect();
    let (rival_key, source) = (events::RIVAL_KEY, Value::from_serialize(source));
    render("events.sql", cluster, context! { event_views, addresses, rival_key, ..source })
}

fn on_cluster(cluster: Option<&str>) -> String {
    cluster.map(|name| format!(" ON CLUSTER {}", quote::literal(name))).unwrap_or_default()
}

fn render(template: &str, cluster: Option<&str>, values: Value) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    templates.add_filter("literal", quote::literal);
    templates.add_filter("identifier", quote::identifier);
    templates.add_global("on_cluster", on_cluster(cluster));
    for (name, source) in TEMPLATES {
        templates.add_template(name, source)?;
    }
    Ok(templates.get_template(template)?.render(values)?.trim().to_owned() + "\n")
}
