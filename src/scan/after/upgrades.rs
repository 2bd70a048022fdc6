//! Collects what tells a proxy's implementations: its logs, and the node's word for the time before.
//!
//! The views' resolver turns these upgrades into ABIs.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use alloy_primitives::{Address, B256, b256};
use anyhow::Result;

use super::children::Children;
use crate::clickhouse::Client;
use crate::registry::{read_upgrade, upgrade_topics};
use crate::resolve::{Sign, Upgrade};
use crate::scan::node::{Asked, Log, Node, Question, Refusal, Remedy};
use crate::scan::store::Store;
use crate::scan::tables::has_upgrades;

/// The index of an upgrade at the end of a block.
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

pub fn in_log(chain: u64, log: &Log) -> Option<Upgrade> {
    let (sign, target) = read_upgrade(&log.topics, &log.data)?;
    let position = (log.block_number, log.log_index);
    Some(Upgrade { proxy: log.address, chain, position, sign, target })
}

/// Any contract may log `Upgraded` about a user. One that names an address with no code is no
/// upgrade, if the contract's own state agrees. Where the node cannot tell, it stays.
pub fn keep_true_ones(node: &Node, upgrades: &mut Vec<Upgrade>) -> Result<(), Refusal> {
    // Many proxies share an implementation, and code that was there stays.
    let mut first_named = BTreeMap::new();
    for upgrade in upgrades.iter() {
        let block = first_named.entry(upgrade.target).or_insert(upgrade.position.0);
        *block = upgrade.position.0.min(*block);
    }
    let first_named = Vec::from_iter(first_named);
    let answers = first_named.iter().zip(node.had_code(&first_named));
    let coded =
        HashSet::<_>::from_iter(answers.filter(|one| one.1 == Some(true)).map(|one| one.0.0));
    let mut true_ones = Vec::new();
    for &upgrade in upgrades.iter() {
        if coded.contains(&upgrade.target) || !is_about_a_user(node, upgrade)? {
            true_ones.push(upgrade);
        }
    }
    *upgrades = true_ones;
    Ok(())
}

fn is_about_a_user(node: &Node, upgrade: Upgrade) -> Result<bool, Refusal> {
    // What the emitter was, if the target had no code. The emitter's own code shows that the node
    // has that state.
    let emitter_at = |block| -> Result<Option<(Sign, Address)>, Refusal> {
        let mut questions = Vec::from_iter(questions(upgrade.proxy, block));
        questions.push((upgrade.target, Question::Code, block));
        let mut answers = match node.state(&questions) {
            Err(refusal) if refusal.remedy == Remedy::Nothing => return Ok(None),
            answers => answers?,
        };
        let has_no_code = answers.pop().is_some_and(|code| code.is_ok_and(|code| code.is_empty()));
        Ok(read_state(&answers).filter(|(sign, _)| has_no_code && *sign != Sign::HadNoCode))
    };
    let has_code = |address| node.had_code(&[(address, upgrade.position.0)]) == [Some(true)];
    Ok(match emitter_at(Some(upgrade.position.0))? {
        Some((sign, running)) => sign == Sign::WasNoProxy || has_code(running),
        // An old implementation may have destroyed itself, but then its proxy has another.
        None => {
            !has_code(upgrade.target)
                && emitter_at(None)?.is_some_and(|(sign, _)| sign == Sign::WasNoProxy)
        }
    })
}

pub fn in_stored_logs(store: Store) -> Result<Vec<Upgrade>> {
    let topics = Vec::from_iter(upgrade_topics().map(|topic| format!("unhex('{topic:x}')")));
    let logs = store.logs(&(0..u64::MAX), &format!("topic0 IN ({})", topics.join(", ")), None)?;
    Ok(logs.iter().filter_map(|(log, _)| in_log(store.chain, log)).collect())
}

/// All that a scan into this database has seen on a chain, if there has been one.
pub fn seen_upgrades(client: &Client, chain: u64) -> Result<Option<Vec<Upgrade>>> {
    has_upgrades(client)?.then(|| Store { client, chain }.upgrades()).transpose()
}

/// What a scan keeps in mind of the upgrades.
#[derive(Default)]
pub struct Proxies {
    earliest: BTreeMap<Address, Upgrade>,
    beacons: BTreeSet<Address>,
    /// The block of each contract's last upgrade, and the beacons that each proxy has had.
    last_upgrades: HashMap<Address, u64>,
    beacons_of: HashMap<Address, BTreeSet<Address>>,
    /// The node is not asked the same twice.
    asked: HashSet<(Address, Option<u64>)>,
    has_changed: bool,
}

impl Proxies {
    pub fn new(upgrades: Vec<Upgrade>) -> Self {
        let mut proxies = Self { has_changed: true, ..Self::default() };
        proxies.add(upgrades);
        proxies
    }

    pub fn add(&mut self, upgrades: Vec<Upgrade>) {
        for upgrade in upgrades {
            let earliest = self.earliest.entry(upgrade.proxy).or_insert(upgrade);
            *earliest = upgrade.min(*earliest);
            if upgrade.sign.names_beacon() {
                self.beacons.insert(upgrade.target);
                self.beacons_of.entry(upgrade.proxy).or_default().insert(upgrade.target);
            }
            if upgrade.sign.is_log() {
                let last = self.last_upgrades.entry(upgrade.proxy).or_default();
                *last = upgrade.position.0.max(*last);
            }
            self.has_changed = true;
        }
    }

    pub fn beacons(&self) -> &BTreeSet<Address> {
        &self.beacons
    }

    /// The block in which a contract, or a beacon of its, was last upgraded.
    pub fn last_upgrade(&self, contract: Address) -> Option<u64> {
        let beacons = self.beacons_of.get(&contract).into_iter().flatten();
        beacons.chain([&contract]).filter_map(|one| self.last_upgrades.get(one)).max().copied()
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
        store: Store,
        declared: impl Iterator<Item = Address>,
        children: &Children,
        last: u64,
    ) -> Result<Vec<Upgrade>> {
        let at_end = |proxy, block, (sign, target)| Upgrade {
            proxy,
            chain: store.chain,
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
            let asked = proxies.iter().flat_map(|&(proxy, at)| questions(proxy, at.or(Some(last))));
            let Ok(answers) = node.state(&Vec::from_iter(asked)) else { break };
            for (&(proxy, block), answers) in proxies.iter().zip(answers.chunks(PLACES.len() + 1)) {
                let Some(state) = read_state(answers) else { continue };
                // A contract that is still to come is asked again another time.
                let is_a_record = match block {
                    _ if state != no_code => true,
                    Some(block) => was_created_after(node, store, proxy, block)?,
                    None => false,
                };
                found.extend(is_a_record.then(|| at_end(proxy, block.unwrap_or(last), state)));
            }
            if answers.iter().all(Result::is_err) {
                break;
            }
        }
        Ok(found)
    }
}

/// A pruned node says "no code" of every contract, even in a block in which that logged.
fn was_created_after(node: &Node, store: Store, proxy: Address, block: u64) -> Result<bool> {
    Ok(node.had_code(&[(proxy, block + 1)]) == [Some(true)]
        && !store.has_logs(proxy, &(0..block + 1))?)
}

fn questions(proxy: Address, block: Option<u64>) -> impl Iterator<Item = Asked> {
    let all = [Question::Code].into_iter().chain(PLACES.map(|place| place.0));
    all.map(move |question| (proxy, question, block))
}

/// From the answers to `questions`.
fn read_state(answers: &[Result<Vec<u8>, Refusal>]) -> Option<(Sign, Address)> {
    if answers[0].as_ref().ok()?.is_empty() {
        return Some((Sign::HadNoCode, Address::ZERO));
    }
    for (answer, (question, sign)) in answers[1..].iter().zip(PLACES) {
        let bytes = answer.as_ref().ok()?;
        // An empty slot is a word of zeros. No bytes at all come from a node that has pruned it.
        if bytes.is_empty() && matches!(question, Question::Slot(_)) {
            return None;
        }
        let word = (bytes.len() <= B256::len_bytes()).then(|| B256::left_padding_from(bytes));
        let target = word.map(Address::from_word).filter(|target| Some(target.into_word()) == word);
        if let Some(target) = target.filter(|target| !target.is_zero()) {
            return Some((sign, target));
        }
    }
    Some((Sign::WasNoProxy, Address::ZERO))
}
