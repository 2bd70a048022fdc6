//! The views through which the decoded views read the registry. They keep its tables out of the
//! pipeline's text, and ClickHouse plans each only once in a query.

use anyhow::Result;
use minijinja::{Value, context};

use super::{RawTable, Statement, Target};

const ENTRY_KINDS: [&str; 3] = ["event", "function", "error"];

pub(super) fn statements(target: &Target, tables: &[&RawTable]) -> Result<Vec<Statement>> {
    let (macros, mut all) = (&target.macros, Vec::new());
    for raw in tables {
        let facts = macros.sql("_listing_facts", &[tables_of(raw, WITH_CHILDREN)?])?;
        all.push(target.view(&listings(raw), "", &facts, "")?);
    }
    for kind in ENTRY_KINDS {
        let facts =
            macros.sql("_entries", &[context! { signatures => signatures() }, kind.into()])?;
        all.push(target.view(&entries(kind), "", &facts, "")?);
    }
    let labels = macros.sql("_labels", &["factory_children".into()])?;
    all.push(target.view("_evm_labels", "", &labels, "")?);
    Ok(all)
}

/// The registry as the macros take it, through these views.
pub(super) fn abis(raw: &RawTable) -> Result<Value> {
    let views = ENTRY_KINDS.map(|kind| (kind, entries(kind))).into_iter();
    let views = Value::from_iter(views.chain([("listings", listings(raw))]));
    Ok(context! { views, labels => "SELECT * FROM _evm_labels", ..tables_of(raw, WITH_CHILDREN)? })
}

/// The same straight from the tables, and without the factories' children.
pub(super) fn abis_of_tables(raw: &RawTable) -> Result<Value> {
    tables_of(raw, &["contracts_registry"])
}

const WITH_CHILDREN: &[&str] = &["contracts_registry", "factory_children"];

fn tables_of(raw: &RawTable, lists: &[&str]) -> Result<Value> {
    let listed = lists.iter().map(|&table| raw.macros.sql("_listed", &[table.into()]));
    Ok(context! {
        listed => listed.collect::<Result<Vec<_>>>()?.join("\nUNION ALL\n"),
        lists_owners => true,
        versions => "abi_versions",
        signatures => signatures(),
        upgrades => raw.description.upgrades,
    })
}

fn signatures() -> Value {
    Value::from_iter(ENTRY_KINDS.map(|kind| (kind, format!("{kind}_signatures"))))
}

/// Each table has its own, as only some know of upgrades.
fn listings(raw: &RawTable) -> String {
    format!("_evm_listings_for_{}", raw.kind())
}

fn entries(kind: &str) -> String {
    format!("_evm_{kind}_entries")
}
