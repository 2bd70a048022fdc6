//! Collects what tells a proxy's implementations: its logs, and the node's word for the time before.
//!
//! The views' resolver turns these sightings into ABIs, and `doubts` asks that same resolver.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use alloy_primitives::{Address, B256, b256};
use anyhow::Result;
use serde::Deserialize;

use super::children::Children;
use super::contracts::Factory;
use super::node::{Log, Node, Question, Refusal};
use super::store::Store;
use super::tables::is_migrated;
use crate::clickhouse::Client;
use crate::registry::{read_upgrade, upgrade_topics};
use crate::resolve::{self, Sighting, Sign, Source, Version};

/// The index of a sighting at the end of a block.
const AFTER_ALL_LOGS: u64 = u32::MAX as u64;

/// Where a proxy keeps its target, in the order of their precedence.
const PLACES: [(Question, Sign); 4] = [
    // ERC-1967's two slots, and that of ZeppelinOS, which USDC has.
    (
        Question::Slot(b256!("360894a13ba1a3210667c828492db98dca3e2076cc3735a920a3ca505d382bbc")),
        Sign::HadImplementation,
    ),
    (
        Question::Slot(b256!("a3f0ad74e5423aebfd80d3ef4346578335a9a72aeaee59ff6cb3582b35133d50")),
        Sign::HadBeacon,
    ),
    (
        Question::Slot(b256!("7050c9e0f4ca769c69bd3a8ef740bc37934f8e2c036e5a723fd8ee048ed3f8c3")),
        Sign::HadImplementation,
    ),
    // A beacon, or a proxy of ERC-897.
    (Question::Call("implementation()"), Sign::HadImplementation),
];

const PROXIES_AT_ONCE: usize = 10;

/// An implementation that ran, and whose ABI the registry lacks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Doubt {
    pub chain: u64,
    pub proxy: Address,
    pub implementation: Address,
    /// 0 for the first implementation.
    pub block: u64,
}

pub fn in_log(chain: u64, log: &Log) -> Option<Sighting> {
    let (sign, target) = read_upgrade(&log.topics, &log.data)?;
    let position = (log.block_number, log.log_index);
    Some(Sighting { proxy: log.address, chain, position, sign, target })
}

pub fn in_stored_logs(store: Store) -> Result<Vec<Sighting>> {
    let topics = Vec::from_iter(upgrade_topics().map(|topic| format!("unhex('{topic:x}')")));
    let logs = store.logs(&(0..u64::MAX), &format!("topic0 IN ({})", topics.join(", ")))?;
    Ok(logs.iter().filter_map(|(log, _)| in_log(store.chain, log)).collect())
}

/// All that a scan into this database has seen on a chain, if there has been one.
pub fn sightings(client: &Client, chain: u64) -> Result<Option<Vec<Sighting>>> {
    is_migrated(client)?.then(|| Store { client, chain }.sightings()).transpose()
}

/// What a scan keeps in mind of the sightings.
#[derive(Default)]
pub struct Proxies {
    earliest: BTreeMap<Address, Sighting>,
    beacons: BTreeSet<Address>,
    /// The node is not asked the same twice.
    asked: HashSet<(Address, Option<u64>)>,
    has_changed: bool,
}

impl Proxies {
    pub fn new(sightings: Vec<Sighting>) -> Self {
        let mut proxies = Self { has_changed: true, ..Self::default() };
        proxies.add(sightings);
        proxies
    }

    pub fn add(&mut self, sightings: Vec<Sighting>) {
        for sighting in sightings {
            let earliest = self.earliest.entry(sighting.proxy).or_insert(sighting);
            *earliest = sighting.min(*earliest);
            self.beacons.extend(sighting.sign.names_beacon().then_some(sighting.target));
            self.has_changed = true;
        }
    }

    pub fn beacons(&self) -> &BTreeSet<Address> {
        &self.beacons
    }

    pub fn has_changed(&self) -> bool {
        self.has_changed
    }

    pub fn take_change(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    /// Asks what each proxy had before its first log, or in the `last` block if it has no such log.
    pub fn ask(
        &mut self,
        node: &Node,
        chain: u64,
        declared: impl Iterator<Item = Address>,
        children: &Children,
        last: u64,
    ) -> Vec<Sighting> {
        let at_end = |proxy, block, (sign, target)| Sighting {
            proxy,
            chain,
            position: (block, AFTER_ALL_LOGS),
            sign,
            target,
        };
        let logged = self.earliest.values().filter(|first| first.sign.is_log());
        let logged = logged.map(|first| (first.proxy, Some(first.position.0.saturating_sub(1))));
        let unseen = declared.chain(self.beacons.iter().copied());
        let unseen = unseen.filter(|one| !self.earliest.contains_key(one)).map(|one| (one, None));
        let open = logged.chain(unseen).filter(|question| self.asked.insert(*question));
        let (newborn, mut open): (Vec<_>, Vec<_>) = open.partition(|&(proxy, block)| {
            children.get(&proxy).is_some_and(|child| block == child.named_at.checked_sub(1))
        });
        let no_code = (Sign::HadNoCode, Address::ZERO);
        let found =
            newborn.into_iter().map(|(proxy, block)| at_end(proxy, block.unwrap_or(0), no_code));
        let mut found = Vec::from_iter(found);
        // A node that cannot say for some blocks cannot for older ones.
        open.sort_by_key(|(_, block)| block.unwrap_or(last));
        for proxies in open.rchunks(PROXIES_AT_ONCE) {
            let questions = proxies.iter().flat_map(|&(proxy, block)| {
                let all = [Question::Code].into_iter().chain(PLACES.map(|place| place.0));
                all.map(move |question| (proxy, question, Some(block.unwrap_or(last))))
            });
            let Ok(answers) = node.state(&Vec::from_iter(questions)) else { break };
            for (&(proxy, block), answers) in proxies.iter().zip(answers.chunks(PLACES.len() + 1)) {
                // A contract that is still to come is asked again another time.
                let state =
                    read_state(answers).filter(|state| block.is_some() || *state != no_code);
                found.extend(state.map(|state| at_end(proxy, block.unwrap_or(last), state)));
            }
            if answers.iter().all(Result::is_err) {
                break;
            }
        }
        found
    }
}

/// From a contract's code, and then each of `PLACES`.
fn read_state(answers: &[Result<Vec<u8>, Refusal>]) -> Option<(Sign, Address)> {
    if answers[0].as_ref().ok()?.is_empty() {
        return Some((Sign::HadNoCode, Address::ZERO));
    }
    for (answer, (_, sign)) in answers[1..].iter().zip(PLACES) {
        let bytes = answer.as_ref().ok()?;
        let word = (bytes.len() <= B256::len_bytes()).then(|| B256::left_padding_from(bytes));
        let target = word.map(Address::from_word).filter(|target| Some(target.into_word()) == word);
        if let Some(target) = target.filter(|target| !target.is_zero()) {
            return Some((sign, target));
        }
    }
    Some((Sign::WasNoProxy, Address::ZERO))
}

/// By the registry's tables, as the views see them.
pub fn doubts(store: Store, children: &Children, factories: &[Factory]) -> Result<Vec<Doubt>> {
    #[derive(Deserialize)]
    struct Row {
        contract: String,
        source: String,
        #[serde(default)]
        events: Vec<String>,
        #[serde(default)]
        numbers: [u64; 3],
    }
    let sightings = store.sightings()?;
    if sightings.is_empty() {
        return Ok(Vec::new());
    }
    let rows = |query: &str| -> Result<Vec<(Address, Source, Row)>> {
        let read = |row: Row| {
            Some((Source::read(&row.contract).address()?, Source::read(&row.source), row))
        };
        Ok(store.client.rows(query)?.into_iter().filter_map(read).collect())
    };
    let mut registry = resolve::Contracts::default();
    for (contract, implementation, row) in rows(
        "SELECT contract_address AS contract, implementation_address AS source, groupArray(name) AS events
        FROM (
            SELECT contract_address, implementation_address, event_name AS name FROM event_signatures
            UNION ALL SELECT DISTINCT contract_address, implementation_address, '' FROM function_signatures
        ) GROUP BY contract, source",
    )? {
        registry.list(Source::read(""), [contract]);
        registry.histories.add_abi(contract, implementation.address(), row.events);
    }
    let borrowers = "SELECT address AS contract, abi_source_address AS source";
    for (contract, source, _) in rows(&format!("{borrowers} FROM contracts_registry"))? {
        registry.list(source, [contract]);
    }
    let numbers = "[chain_id, from_block, to_block] AS numbers";
    for (contract, source, row) in rows(&format!("{borrowers}, {numbers} FROM abi_versions"))? {
        let [chain, from_block, to_block] = row.numbers;
        registry.list(Source::read(""), [contract]);
        registry.histories.add_version(contract, Version { from_block, chain, to_block, source });
    }
    for sighting in sightings {
        if let Some(child) = children.get(&sighting.proxy) {
            registry.list(factories[child.factory].child_source.clone(), [sighting.proxy]);
        }
        registry.histories.add_sighting(sighting);
    }
    let mut doubts = Vec::new();
    registry.each(|&proxy, _, periods| {
        for period in periods {
            let (chain, block) = (store.chain, period.start.0);
            doubts.extend(period.lacking.map(|implementation| Doubt {
                chain,
                proxy,
                implementation,
                block,
            }));
        }
    });
    // A beacon's upgrade puts all its proxies in doubt, and one ABI mends them all.
    let mut told = HashSet::new();
    doubts.retain(|doubt| told.insert(doubt.implementation));
    Ok(doubts)
}
