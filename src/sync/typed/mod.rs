//! `--typed`: a view for each event and function of each alias, and `typed_views`, which lists them.
//!
//! New views are made before old ones go, and so are their rows in the tables, so that no view is
//! ever empty for want of a member.

mod abis;
mod aliases;
mod members;
mod plan;
mod views;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::ledger::Ledger;
use super::plan::Plan;
use super::{Change, Syncer};
use crate::clickhouse::Code;
use crate::clickhouse::memory::{recall, remember};
use crate::registry::folder::Table;
use crate::sql::{Declared, Script, Statement, Target};
use crate::typed::quote::identifier;

/// Under this key, the database remembers which views are ours.
const MADE: &str = "typed views";

const LIST: &str = "typed_views";

const MEMBERS: Declared = Declared {
    name: "_evm_aliases",
    columns: &[("address", "String"), ("alias", "String"), ("chain_id", "UInt64")],
    indexes: &[],
    key: &["alias", "address", "chain_id"],
    version: None,
};

const VIEWS: Declared = Declared {
    name: "_evm_typed_views",
    columns: &[("name", "String"), ("alias", "String"), ("signature", "String")],
    indexes: &[],
    key: &["name", "alias", "signature"],
    version: None,
};

#[derive(Default)]
pub(super) struct Typed {
    views: Vec<Statement>,
    listed: Vec<Listed>,
    /// The rows of `MEMBERS`.
    members: Vec<Vec<String>>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    alias: String,
    signature: String,
}

impl Syncer<'_> {
    /// The views are remembered before they are made, so that none is left behind.
    pub(super) fn typed_views(
        &mut self,
        typed: Typed,
        target: &Target,
        functions: &Script,
    ) -> Result<()> {
        let client = self.client;
        let old: BTreeSet<String> = recall(client, MADE)?;
        let new = BTreeSet::from_iter(typed.views.iter().map(|view| view.name.clone()));
        if old.is_empty() && new.is_empty() {
            return Ok(());
        }
        let gone = Vec::from_iter(old.difference(&new).map(String::as_str));
        let renamed = self.renamed(&gone, &old, &typed)?;

        let Typed { views, listed, members } = typed;
        let listed = listed.into_iter().map(|view| vec![view.name, view.alias, view.signature]);
        let tables = [rows_of(MEMBERS, members), rows_of(VIEWS, listed.collect())];
        let mut plans = Vec::new();
        if !self.dry_run {
            MEMBERS.create_or_upgrade(client, target)?;
            VIEWS.create_or_upgrade(client, target)?;
            let mut owned = Ledger::read(client)?;
            for table in &tables {
                plans.push(Plan::new(client, table, owned.remove(table.name).unwrap_or_default())?);
            }
            if !new.is_subset(&old) {
                remember(client, MADE, &Vec::from_iter(old.union(&new)))?;
            }
        }
        plans.iter().try_for_each(Plan::add)?;
        self.objects(&Script(views), functions)?;
        if !self.dry_run && !gone.is_empty() {
            let drop = |name: &&str| format!("DROP VIEW IF EXISTS {}", identifier(name));
            gone.iter().try_for_each(|name| client.execute(&drop(name)))?;
        }
        plans.iter().try_for_each(|plan| plan.remove().map(drop))?;
        if !self.dry_run && !gone.is_empty() {
            remember(client, MADE, &new)?;
        }

        let mut dropped = Vec::new();
        for old in gone.into_iter().filter(|name| *name != LIST) {
            match renamed.get(old) {
                Some(new) => (self.report)(Change::Renamed { old, new }),
                None => dropped.push(old),
            }
        }
        if !dropped.is_empty() {
            (self.report)(Change::Dropped { names: &dropped });
        }
        Ok(())
    }

    /// A view that goes is renamed if a new one has its entry, for its alias or one of its contracts.
    fn renamed(
        &self,
        gone: &[&str],
        old: &BTreeSet<String>,
        typed: &Typed,
    ) -> Result<HashMap<String, String>> {
        #[derive(Deserialize)]
        struct Member {
            address: String,
            alias: String,
        }
        if gone.is_empty() {
            return Ok(HashMap::new());
        }
        let mut now_in = HashMap::<_, Vec<_>>::new();
        typed.members.iter().for_each(|row| now_in.entry(&row[0]).or_default().push(&*row[1]));
        let mut successors = HashMap::<_, BTreeSet<_>>::new();
        for Member { address, alias } in self.rows_if_any(MEMBERS.name, "address, alias")? {
            successors
                .entry(alias)
                .or_default()
                .extend(now_in.get(&address).into_iter().flatten().copied());
        }
        let listed: Vec<Listed> = self.rows_if_any(VIEWS.name, "*")?;
        let signatures =
            HashMap::<_, _>::from_iter(listed.iter().map(|view| (&*view.name, &view.signature)));
        let created = Vec::from_iter(typed.listed.iter().filter(|view| !old.contains(&view.name)));

        let successor = |name: &str| {
            let (alias, entry) = name.split_once("__")?;
            let is_successor = |view: &&&Listed| {
                let has_contract =
                    successors.get(alias).is_some_and(|all| all.contains(&*view.alias));
                // Release 0.3 kept no signatures.
                let has_entry = match signatures.get(name) {
                    Some(signature) => {
                        **signature == view.signature && kind_of(name) == kind_of(&view.name)
                    }
                    None => view.name.split_once("__").is_some_and(|(_, own)| own == entry),
                };
                has_entry && (view.alias == alias || has_contract)
            };
            let names = Vec::from_iter(created.iter().filter(is_successor).map(|view| &*view.name));
            (!names.is_empty()).then(|| (name.to_owned(), names.join(" and ")))
        };
        Ok(gone.iter().filter_map(|name| successor(name)).collect())
    }

    fn rows_if_any<T: DeserializeOwned>(&self, table: &str, columns: &str) -> Result<Vec<T>> {
        match self.client.rows(&format!("SELECT {columns} FROM {table}")) {
            Err(error) if error.code == Some(Code::UnknownTable) => Ok(Vec::new()),
            rows => Ok(rows?),
        }
    }
}

/// A function has one signature in its view of calls and in that of traces.
fn kind_of(view: &str) -> Option<&'static str> {
    ["_call", "_trace"].into_iter().find(|suffix| view.ends_with(suffix))
}

fn rows_of(table: Declared<'static>, rows: Vec<Vec<String>>) -> Table {
    let columns = table.columns.iter().map(|(name, _)| name.to_string()).collect();
    Table { name: table.name, columns, rows }
}
