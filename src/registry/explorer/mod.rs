//! Asks block explorers for a contract's ABI, and follows proxies to their implementations.

mod http;
mod services;

use std::collections::{HashSet, VecDeque};

use alloy_primitives::Address;

use super::Contract;
use crate::abi::{self, Abi};
use services::Reply;
pub use services::Services;

/// The largest diamonds have about a hundred facets.
const MAX_IMPLEMENTATIONS: usize = 500;

pub struct Explorers {
    client: services::Client,
}

/// What was found for one address.
#[derive(Default)]
pub struct Fetched {
    pub contracts: Vec<Contract>,
    /// The implementation without an ABI, or `None` for the contract itself, and why.
    pub missing: Vec<(Option<Address>, String)>,
    pub warnings: Vec<String>,
}

impl Explorers {
    pub fn new(services: Services) -> Self {
        Self { client: services::Client::new(services) }
    }

    pub fn fetch(&mut self, address: Address) -> Fetched {
        let mut fetched = Fetched::default();
        let mut seen = HashSet::from([address]);
        let mut queue = VecDeque::from([None]);
        while let Some(implementation) = queue.pop_front() {
            let target = implementation.unwrap_or(address);
            if seen.len() > MAX_IMPLEMENTATIONS {
                let cause = format!("  it has over {MAX_IMPLEMENTATIONS} implementations");
                fetched.missing.push((implementation, cause));
                break;
            }
            let found = self.look_up(target);
            match found.abi {
                Some((abi_json, name, source)) => {
                    fetched.contracts.push(Contract {
                        address,
                        implementation,
                        abi_json,
                        name,
                        source,
                    });
                    if found.implementations.is_none() {
                        fetched
                            .warnings
                            .push(format!("no service could tell whether {target:#x} is a proxy"));
                    }
                }
                None => fetched.missing.push((implementation, found.causes.join("\n"))),
            }
            let next = found.implementations.into_iter().flatten();
            queue.extend(next.filter(|next| !next.is_zero() && seen.insert(*next)).map(Some));
        }
        fetched
    }

    /// Asks the services in turn, until the ABI and the implementations are both known.
    fn look_up(&mut self, address: Address) -> Found {
        let mut found = Found::default();
        for (source, ask) in services::IN_ORDER {
            let abi = ask(&mut self.client, address).and_then(|reply: Reply| {
                // A later service may know a proxy that one without the source took for none.
                if found.implementations.as_ref().is_none_or(Vec::is_empty) {
                    found.implementations = reply.implementations.or(found.implementations.take());
                }
                let text = reply.abi.ok_or("the contract is not verified")?;
                let parsed = Abi::parse(text.as_bytes());
                match parsed.main_problem() {
                    Some(problem) if parsed.entries.is_empty() => Err(problem.clone()),
                    _ => abi::to_json_array(&text).map(|json| (json, reply.name, source)),
                }
                .map_err(|problem| format!("cannot read its ABI: {problem}"))
            });
            match abi {
                Ok(abi) => drop(found.abi.get_or_insert(abi)),
                Err(cause) => {
                    found.causes.push(format!("  {source}: {}", self.client.redact(&cause)))
                }
            }
            if found.abi.is_some() && found.implementations.is_some() {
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
    implementations: Option<Vec<Address>>,
    causes: Vec<String>,
}
