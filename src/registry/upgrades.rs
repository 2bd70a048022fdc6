//! Reads the logs of upgrades, and writes which implementation a proxy had in which blocks.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use alloy_primitives::{Address, B256, keccak256};
use anyhow::Result;

use super::sheet::{Row, Sheet, lock_folder_of};
use super::{Notify, RawLog, parse_address, whole_number};
use crate::resolve::{ANY_CHAIN, Sign, Upgrade, Upgrades};

const COLUMNS: [&str; 5] = ["address", "abi_source_address", "chain_id", "from_block", "to_block"];

/// The `to_block` of a version that still holds.
const NO_END: u64 = 0;

/// ERC-1967's, and the two of the proxies that number their versions, as on Gnosis's bridges. The
/// number is where the address is in the data of a proxy that indexes nothing, as USDC's.
const EVENTS: [(&str, Sign, usize); 4] = [
    ("Upgraded(address)", Sign::Upgraded, 0),
    ("BeaconUpgraded(address)", Sign::BeaconUpgraded, 0),
    ("Upgraded(uint256,address)", Sign::Upgraded, 1),
    ("Upgraded(string,address)", Sign::Upgraded, 1),
];

static TOPICS: LazyLock<[B256; 4]> = LazyLock::new(|| EVENTS.map(|event| keccak256(event.0)));

pub fn upgrade_topics() -> impl Iterator<Item = B256> {
    TOPICS.iter().copied()
}

/// `None` for a log of another event, or one that does not hold an address where it should.
pub fn read_upgrade(topics: &[B256], data: &[u8]) -> Option<(Sign, Address)> {
    let (topic, indexed) = topics.split_first()?;
    let (_, sign, at) = EVENTS[TOPICS.iter().position(|known| known == topic)?];
    let in_data = || data.chunks(B256::len_bytes()).nth(at)?.try_into().ok();
    let word = indexed.last().copied().or_else(in_data)?;
    Some(Address::from_word(word)).filter(|one| one.into_word() == word).map(|one| (sign, one))
}

/// The implementations that each proxy has had, and the facets of each diamond.
pub struct Histories {
    chain: u64,
    upgrades: BTreeMap<Address, Vec<Start>>,
    facets: HashMap<Address, Vec<Address>>,
}

/// The first block of an implementation.
struct Start {
    proxy: Address,
    implementation: Address,
    block: u64,
}

impl Histories {
    /// Takes the upgrades of one chain, and the logs of `DiamondCut`.
    pub fn new(proxies: &[Address], chain: u64, seen: Vec<Upgrade>, cuts: &[RawLog]) -> Self {
        let mut all = Upgrades::default();
        seen.into_iter().for_each(|upgrade| all.add(upgrade));
        let history = |&proxy: &Address| {
            let starts = all.ranges(proxy, chain).into_iter().filter_map(|range| {
                Some(Start { proxy, implementation: range.implementation?, block: range.start.0 })
            });
            (proxy, starts.collect())
        };
        let mut facets = HashMap::<_, Vec<_>>::new();
        for log in cuts {
            facets.entry(log.address).or_default().extend(log.facets());
        }
        Self { chain, upgrades: proxies.iter().map(history).collect(), facets }
    }

    /// Oldest first, and then the facets.
    pub fn implementations(&self, proxy: Address) -> Vec<Address> {
        let upgrades = self.upgrades.get(&proxy).into_iter().flatten();
        let facets = self.facets.get(&proxy).into_iter().flatten().copied();
        upgrades.map(|start| start.implementation).chain(facets).collect()
    }

    /// For a contract that is no proxy, and logs `Upgraded` about something else.
    pub fn forget(&mut self, contract: Address) {
        self.upgrades.remove(&contract);
    }

    /// Each upgrade with its last block. A block belongs to the implementation that it ends with.
    fn versions(&self) -> impl Iterator<Item = (&Start, u64)> {
        let versions = self.upgrades.values().flat_map(|history| {
            let next_blocks = history.iter().skip(1).map(|next| Some(next.block)).chain([None]);
            history.iter().zip(next_blocks)
        });
        versions.filter_map(|(upgrade, next_block)| match next_block {
            None => Some((upgrade, NO_END)),
            Some(next) => (next > upgrade.block.max(1)).then(|| (upgrade, next - 1)),
        })
    }

    /// Adds the versions to an `abi_versions.csv`, and ends earlier ones where a later one starts.
    /// Other rows stay. Returns how many rows were added or changed.
    pub fn store(&self, path: &Path, notify: Notify) -> Result<usize> {
        let _lock = lock_folder_of(path)?;
        let mut sheet = Sheet::read_or_new(path, &COLUMNS[..2])?;
        let columns = COLUMNS.map(|name| sheet.column_or_new(name));
        let [proxy, source, chain, from, to] = columns.map(Some);
        let number = |row: &Row, column| whole_number(row.get(column)).ok();
        let address = |row: &Row, column| parse_address(row.get(column)).ok();
        let key = |row: &Row| {
            Some((
                address(row, proxy)?,
                address(row, source)?,
                number(row, chain)?,
                number(row, from)?,
            ))
        };
        let places = sheet.rows.iter().enumerate().filter_map(|(at, row)| Some((key(row)?, at)));
        let (places, mut changed): (HashMap<_, _>, _) = (places.collect(), 0);
        for (&Start { proxy, implementation, block }, end) in self.versions() {
            let at = |chain| Some((chain, *places.get(&(proxy, implementation, chain, block))?));
            let (chain, at) = at(self.chain).or(at(ANY_CHAIN)).unzip();
            let chain = chain.unwrap_or(self.chain);
            let old_end = at.and_then(|at| number(&sheet.rows[at], to));
            // A table that lacks the later logs must not undo an end that is known.
            if old_end.is_some_and(|old| end == NO_END || (old != NO_END && old <= end)) {
                continue;
            }
            let [proxy, implementation] = [proxy, implementation].map(|one| format!("{one:#x}"));
            let [chain, block, end] = [chain, block, end].map(|number| number.to_string());
            sheet.put(at, columns, [proxy, implementation, chain, block, end]);
            changed += 1;
        }
        if changed > 0 {
            sheet.save(path, &COLUMNS, notify)?;
        }
        Ok(changed)
    }
}
