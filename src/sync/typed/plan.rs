//! What `--typed` comes to: its statements, and the rows of its tables.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};
use indexmap::IndexSet;

use super::abis::Abis;
use super::aliases::{self, Alias, alias_name};
use super::members::{Children, Members};
use super::views::Source;
use super::{LIST, Listed, Typed};
use crate::registry::{Folder, Notice, Notify};
use crate::resolve::ANY_CHAIN;
use crate::sql::{Pipeline, RawKind, Statement, Target};
use crate::sync::Flags;
use crate::typed::Names;
use crate::typed::from_maps::{Request, form, plans};
use crate::typed::quote::literal;

type Aliases<'a> = BTreeMap<String, Alias<'a>>;

impl Typed {
    pub fn plan(folder: &Folder, flags: &Flags, target: &Target, notify: Notify) -> Result<Self> {
        let Some(wanted) = &flags.typed else { return Ok(Self::default()) };
        let abis = Abis::of(folder);
        let mut aliases = aliases::of(folder, &abis);
        let differing = differs_by_chain(&aliases);
        keep_wanted(&mut aliases, wanted, notify);
        if aliases.is_empty() {
            return Ok(Self::default());
        }
        let mut sources = Vec::new();
        for pipeline in Pipeline::all(target, &flags.views)? {
            let stored = match pipeline.kind() {
                RawKind::Logs => &flags.into,
                RawKind::Transactions => &flags.calls_into,
                RawKind::Traces => &flags.traces_into,
            };
            sources.push(Source::new(target, pipeline, stored)?);
        }
        if let Some(address) = differing.filter(|_| !sources.iter().all(Source::tells_chain)) {
            bail!(
                "--typed: {address} has different names or types on different chains, and the table \
                does not say which chain it holds; name it with --chain"
            );
        }

        let mut known = HashMap::<_, Vec<_>>::new();
        for entry in IndexSet::<_>::from_iter(abis.all_entries()) {
            known.entry(form(entry)).or_default().push(entry);
        }
        let versions = aliases::versions_of_unlisted(folder, &abis);
        let stored_children = stored_children(&sources, target)?;
        let (mut typed, mut names) = (Self::default(), Names::default());
        for source in &sources {
            let children = if source.stored.is_some() { stored_children } else { Children::Live };
            for (name, alias) in &aliases {
                let request = Request {
                    prefix: &format!("{name}__"),
                    suffix: source.suffix(),
                    other_columns: &source.other_columns(),
                    has_outputs: source.has_outputs(),
                    known: &known,
                    looks_up_keys: source.stored.is_some() && !flags.views.all_contracts,
                };
                let entries = alias.entries(source.entry_kind(), &abis, &versions);
                for plan in plans(&entries, &request, &mut names) {
                    typed.views.push(source.view(&plan, &Members { name, alias, children })?);
                    let (alias, signature) = (name.clone(), plan.entry.signature());
                    typed.listed.push(Listed { name: plan.view, alias, signature });
                }
            }
        }
        typed.views.push(list(&aliases, target)?);
        for (name, alias) in &aliases {
            let row = |(address, chain): &(&str, u64)| {
                vec![address.to_string(), name.clone(), chain.to_string()]
            };
            typed.members.extend(alias.members.iter().map(row));
        }
        Ok(typed)
    }
}

/// `wanted` is empty for all.
fn keep_wanted(aliases: &mut Aliases, wanted: &[String], notify: Notify) {
    let letters = |name: &str| alias_name(name).unwrap_or_default().replace('_', "");
    let is_same = |name: &str, alias: &str| letters(name) == letters(alias);
    let known = Vec::from_iter(aliases.keys().map(String::as_str)).join(", ");
    for name in wanted.iter().filter(|name| !aliases.keys().any(|alias| is_same(name, alias))) {
        notify(Notice::Warning(format!(
            "--typed: no contract has the alias {name}; there are: {known:.500}"
        )));
    }
    if aliases.is_empty() {
        notify(Notice::Warning(
            "--typed: no contract has a contract_type or a contract_name".into(),
        ));
    }
    aliases.retain(|alias, _| wanted.is_empty() || wanted.iter().any(|name| is_same(name, alias)));
}

/// An address that is in one alias on one chain, and in another on another.
fn differs_by_chain(aliases: &Aliases) -> Option<String> {
    let mut by_address = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
    for (name, alias) in aliases {
        if let Some((address, _)) = alias.exceptions.first() {
            return Some(address.to_string());
        }
        for (address, chain) in alias.members.iter().filter(|(_, chain)| *chain != ANY_CHAIN) {
            by_address.entry(address).or_default().entry(chain).or_default().push(name);
        }
    }
    let differs = |by_chain: &BTreeMap<_, _>| by_chain.values().min() != by_chain.values().max();
    by_address
        .iter()
        .find(|(_, by_chain)| differs(by_chain))
        .map(|(address, _)| address.to_string())
}

/// Where the views over stored tables find children. A TTL may have taken a creation event.
fn stored_children<'a>(sources: &'a [Source], target: &Target) -> Result<Children<'a>> {
    let logs = sources.iter().find(|source| source.kind() == RawKind::Logs);
    let (Some(Source { stored: Some(table), contract, .. }), Some(client)) =
        (logs, target.client())
    else {
        return Ok(Children::Synced);
    };
    let expires: bool = client.value(&format!(
        "SELECT toBool(position(engine_full, ' TTL ')) AS value
        FROM system.tables WHERE database = currentDatabase() AND name = {}",
        literal(table)
    ))?;
    Ok(if expires { Children::Synced } else { Children::Created { table, contract } })
}

/// The view that lists the others. No index matters to it, so it can spare its readers the grants.
fn list(aliases: &Aliases, target: &Target) -> Result<Statement> {
    let mut members = vec!["SELECT alias, address FROM _evm_aliases".to_owned()];
    for (name, alias) in aliases {
        members.extend(alias.factories.iter().map(|factory| {
            format!(
                "SELECT {}, address FROM _evm_stored_children WHERE (contract_type, abi_source_address) = ({}, {})",
                literal(name),
                literal(factory.child_type),
                literal(factory.child_source)
            )
        }));
    }
    let query = format!(
        "SELECT name, alias, signature, contracts
        FROM (SELECT DISTINCT name, alias, signature FROM _evm_typed_views) AS views
        LEFT JOIN (
            SELECT alias, arraySort(groupUniqArray(address)) AS contracts FROM (
                {}
            )
            GROUP BY alias
        ) AS members USING alias
        ORDER BY name",
        members.join("\nUNION ALL\n")
    );
    target.view(LIST, " DEFINER = CURRENT_USER SQL SECURITY DEFINER", &query, "")
}
