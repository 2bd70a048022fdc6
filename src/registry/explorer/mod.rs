//! Asks block explorers for a contract's ABI, and follows proxies to their implementations.

mod http;
mod services;

use std::collections::{HashSet, VecDeque};

use alloy_primitives::Address;

use super::Contract;
use crate::abi::{self, Abi, Kind};
use crate::http::Authorities;
use crate::resolve::Filing;
use services::Reply;
pub use services::Services;

/// The largest diamonds have about a hundred facets.
const MAX_IMPLEMENTATIONS: usize = 500;

pub struct Explorers {
    client: services::Client,
    pub chain_id: u64,
}

/// What was found for one address.
#[derive(Default)]
pub struct Fetched {
    pub contracts: Vec<Contract>,
    /// The implementation without an ABI, or `None` for the contract itself, and why.
    pub missing: Vec<(Option<Address>, String)>,
    pub warnings: Vec<String>,
    /// Its ABI has no fallback, so it runs no other contract's code, whatever its logs say.
    pub is_no_proxy: bool,
}

impl Fetched {
    /// A proxy's own name is that of a library, which unrelated contracts use too.
    fn name_proxy_for(&mut self, implementation: Address) {
        let is_named = |one: &&Contract| {
            one.filing.implementation == Some(implementation) && !one.name.is_empty()
        };
        if let Some(name) = self.contracts.iter().find(is_named).map(|one| one.name.clone())
            && self.contracts[0].filing.implementation.is_none()
        {
            self.contracts[0].name = name;
        }
    }

    /// A clone has no source to verify, and its implementation's ABI is all that it needs.
    fn excuse_clone(&mut self, address: Address) {
        if matches!(self.missing[..], [(None, _)]) && !self.contracts.is_empty() {
            self.missing.clear();
            self.warnings.push(format!(
                "{address:#x} has no ABI of its own, as a clone has none; its implementation's is used"
            ));
        }
    }
}

/// Whether a row's `source` says that it was fetched.
pub fn is_explorer(source: &str) -> bool {
    services::IN_ORDER.iter().any(|(name, _)| name.eq_ignore_ascii_case(source))
}

impl Explorers {
    pub fn new(services: Services, authorities: Authorities) -> Self {
        Self { chain_id: services.chain, client: services::Client::new(services, authorities) }
    }

    /// `history` is the implementations and facets that the contract's logs name, oldest first.
    pub fn fetch(&mut self, address: Address, history: &[Address]) -> Fetched {
        let mut fetched = Fetched::default();
        let mut seen = HashSet::from([address]);
        let mut queue = VecDeque::from([None]);
        let mut present = Vec::new();
        while let Some(implementation) = queue.pop_front() {
            let target = implementation.unwrap_or(address);
            if seen.len() > MAX_IMPLEMENTATIONS {
                let cause = format!("  it has over {MAX_IMPLEMENTATIONS} implementations");
                fetched.missing.push((implementation, cause));
                break;
            }
            let mut found = self.look_up(target);
            if implementation.is_none() {
                present.clone_from(&found.implementations);
                fetched.is_no_proxy =
                    found.abi.is_some() && !found.has_fallback && present.is_empty();
            }
            let history =
                if implementation.is_none() && !fetched.is_no_proxy { history } else { &[] };
            if let Some((abi_json, name, source)) = found.abi.take() {
                fetched.contracts.push(Contract {
                    filing: Filing { contract: address, implementation, chain_id: self.chain_id },
                    abi_json,
                    name,
                    is_name_chosen: false,
                    source,
                });
                fetched.warnings.extend(found.warning(target, history));
            } else {
                fetched.missing.push((implementation, found.causes.join("\n")));
            }
            let next = found.implementations.into_iter().chain(history.iter().rev().copied());
            queue.extend(next.filter(|next| !next.is_zero() && seen.insert(*next)).map(Some));
        }
        // A diamond keeps its name, as none of its facets stands for the whole.
        if let [implementation] = present[..] {
            fetched.name_proxy_for(implementation);
        }
        fetched.excuse_clone(address);
        fetched
    }

    /// Asks the services in turn, until the ABI and the implementations are both known.
    fn look_up(&mut self, address: Address) -> Found {
        let mut found = Found::default();
        for (source, ask) in services::IN_ORDER {
            let taken = ask(&mut self.client, address).and_then(|reply| found.take(reply, source));
            if let Err(cause) = taken {
                found.causes.push(format!("  {source}: {}", self.client.redact(&cause)));
            }
            // Each service knows only some kinds of proxy, and every kind needs a fallback.
            let is_no_proxy = found.opinions > 0 && !found.has_fallback;
            if found.abi.is_some() && (is_no_proxy || !found.implementations.is_empty()) {
                break;
            }
        }
        found
    }
}

#[derive(Default)]
struct Found {
    /// The JSON, the contract's name and the service.
    abi: Option<(String, String, &'static str)>,
    has_fallback: bool,
    implementations: Vec<Address>,
    /// How many services said whether it is a proxy.
    opinions: usize,
    causes: Vec<String>,
}

impl Found {
    fn take(&mut self, reply: Reply, source: &'static str) -> Result<(), String> {
        self.opinions += usize::from(reply.implementations.is_some());
        if self.implementations.is_empty() {
            self.implementations = reply.implementations.unwrap_or_default();
        }
        if self.abi.is_some() {
            return Ok(());
        }
        let text = reply.abi.ok_or("the contract is not verified")?;
        let parsed = Abi::parse(text.as_bytes());
        let json = match parsed.main_problem() {
            Some(problem) if parsed.entries.is_empty() => Err(problem.clone()),
            _ => abi::to_json_array(&text),
        };
        let json = json.map_err(|problem| format!("cannot read its ABI: {problem}"))?;
        self.abi = Some((json, reply.name, source));
        self.has_fallback = parsed.of_kind(Kind::Fallback).next().is_some();
        Ok(())
    }

    fn warning(&self, address: Address, history: &[Address]) -> Option<String> {
        if !history.is_empty() {
            let present = self.implementations.iter().find(|one| !history.contains(one));
            return present.map(|present| {
                format!("the logs lack the upgrade of {address:#x} to {present:#x}; fetch again when they have it")
            });
        }
        match self.opinions {
            0 => Some(format!("no service could tell whether {address:#x} is a proxy")),
            1 if self.has_fallback && self.implementations.is_empty() => Some(format!(
                "{address:#x} has a fallback function, and only one service said that it is no proxy"
            )),
            _ => None,
        }
    }
}
