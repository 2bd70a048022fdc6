//! The SQL that picks an alias's contracts.
//!
//! A view over a stored table reads nothing else where it can, so that its readers need no other
//! grant. `SQL SECURITY DEFINER` would do that too, but ClickHouse uses no index through such a view.

use super::aliases::{Alias, Factory};
use crate::resolve::ANY_CHAIN;
use crate::typed::quote::{identifier, literal};

/// With more, a view's statement would pass ClickHouse's 256 KiB.
const MAX_SPELLED_OUT: usize = 1000;

/// Where a view finds the factories' children.
#[derive(Clone, Copy)]
pub(super) enum Children<'a> {
    /// As soon as the raw table has their creation.
    Live,
    /// As of the last sync.
    Synced,
    /// In the creation events of this stored table of logs.
    Created { table: &'a str, contract: &'a str },
}

pub(super) struct Members<'a> {
    pub name: &'a str,
    pub alias: &'a Alias<'a>,
    pub children: Children<'a>,
}

impl Members<'_> {
    /// A query of `chain_id`, which is 0 for any, and `address`.
    pub fn all(&self) -> String {
        let listed = (!self.alias.members.is_empty()).then(|| self.listed());
        let children = self.alias.factories.iter().map(|factory| self.children_of(factory));
        Vec::from_iter(listed.into_iter().chain(children)).join("\nUNION ALL\n")
    }

    /// Leaves out the rows of a member's address on other chains. A row that tells no chain stays.
    pub fn chain_conditions(&self, address: &str) -> Vec<String> {
        let Alias { members, exceptions, factories, .. } = self.alias;
        let on_all_chains = members.iter().filter(|(_, chain)| *chain == ANY_CHAIN).count();
        let mut conditions = Vec::new();
        if on_all_chains < members.len() || !factories.is_empty() {
            let pairs = format!("SELECT arrayJoin([chain_id, 0]), address FROM ({})", self.all());
            let mut is_here = format!("(_evm_chain, {address}) IN ({pairs})");
            if on_all_chains > 0 {
                let listed = self.listed();
                is_here += &format!(
                    " OR {address} IN (SELECT address FROM ({listed}) WHERE chain_id = 0)"
                );
            }
            conditions.push(format!("({is_here})"));
        }
        if !exceptions.is_empty() {
            conditions
                .push(format!("NOT has({}, (_evm_chain, {address}))", spelled_out(exceptions)));
        }
        conditions
    }

    fn listed(&self) -> String {
        if self.alias.members.len() > MAX_SPELLED_OUT {
            return format!(
                "SELECT chain_id, address FROM _evm_aliases WHERE alias = {}",
                literal(self.name)
            );
        }
        format!(
            "SELECT toUInt64(member.1) AS chain_id, member.2 AS address FROM system.one ARRAY JOIN {} AS member",
            spelled_out(&self.alias.members)
        )
    }

    fn children_of(&self, factory: &Factory) -> String {
        let Factory { address, chain, event, path, child_type, child_source, .. } = *factory;
        let (table, contract) = match self.children {
            Children::Created { table, contract } if factory.is_decoded => (table, contract),
            found => {
                return format!(
                    "SELECT chain_id, address FROM {} WHERE (contract_type, abi_source_address) = ({}, {})",
                    if let Children::Live = found {
                        "factory_children"
                    } else {
                        "_evm_stored_children"
                    },
                    literal(child_type),
                    literal(child_source)
                );
            }
        };
        let value = format!(
            "decoded_params[{}]",
            literal(path.split(['.', '[']).next().unwrap_or(path).trim())
        );
        let child = match factory.is_plain_address {
            true => value,
            false => format!("arrayJoin(_evm_addresses_at({value}, {}))", literal(path)),
        };
        let on_chain =
            if chain == ANY_CHAIN { "".into() } else { format!(" AND _evm_chain IN (0, {chain})") };
        format!(
            "SELECT _evm_chain AS chain_id, {child} AS address FROM {}
            WHERE {contract} = '{address}' AND event_name = {}{on_chain}",
            identifier(table),
            literal(event)
        )
    }
}

fn spelled_out<'a>(contracts: impl IntoIterator<Item = &'a (&'a str, u64)>) -> String {
    let pairs = contracts.into_iter().map(|(address, chain)| format!("({chain}, '{address}')"));
    format!("[{}]", Vec::from_iter(pairs).join(", "))
}
