//! Reads the logs of upgrades, and writes which implementation a proxy had in which blocks.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::LazyLock;

use alloy_primitives::{Address, B256, hex, keccak256};
use anyhow::Result;
use serde::Deserialize;

use super::sheet::{Row, Sheet, lock_folder_of};
use super::{Notify, parse_address, whole_number};
use crate::resolve::{Sighting, Sign, Upgrades};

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

/// A log, with its bytes as hex.
#[derive(Deserialize)]
pub struct Log {
    chain_id: Option<u64>,
    block_number: Option<u64>,
    log_index: Option<u64>,
    address: String,
    topics: Vec<String>,
    data: Option<String>,
}

impl Log {
    /// Its chain is 0 if the table does not say.
    pub fn upgrade_on(&self, chain: u64) -> Option<Sighting> {
        let topics = Vec::from_iter(self.topics.iter().filter_map(|topic| topic.parse().ok()));
        let data = self.data.as_ref().and_then(|data| hex::decode(data).ok()).unwrap_or_default();
        let (sign, target) = read_upgrade(&topics, &data)?;
        Some(Sighting {
            proxy: parse_address(&self.address).ok()?,
            chain: Some(self.chain_id.unwrap_or(0)).filter(|own| [0, chain].contains(own))?,
            position: (self.block_number?, self.log_index.unwrap_or(0)),
            sign,
            target,
        })
    }
}

struct Upgrade {
    proxy: Address,
    implementation: Address,
    chain: u64,
    block: u64,
}

/// Each proxy's upgrades, in order.
pub struct Histories(BTreeMap<Address, Vec<Upgrade>>);

impl Histories {
    pub fn new(proxies: &[Address], sightings: Vec<Sighting>) -> Self {
        let mut upgrades = Upgrades::default();
        sightings.into_iter().for_each(|sighting| upgrades.add(sighting));
        let history = |&proxy: &Address| {
            let chain = upgrades.of(proxy).last()?.chain;
            let reigns = upgrades.ranges(proxy, chain).into_iter();
            let known = reigns.filter_map(|reign| {
                Some(Upgrade {
                    proxy,
                    implementation: reign.implementation?,
                    chain,
                    block: reign.start.0,
                })
            });
            Some((proxy, known.collect()))
        };
        Self(proxies.iter().filter_map(history).collect())
    }

    /// Oldest first.
    pub fn implementations(&self, proxy: Address) -> Vec<Address> {
        self.0.get(&proxy).into_iter().flatten().map(|upgrade| upgrade.implementation).collect()
    }

    /// Each upgrade with its last block. A block belongs to the implementation that it ends with.
    fn versions(&self) -> impl Iterator<Item = (&Upgrade, u64)> {
        let versions = self.0.values().flat_map(|history| {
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
        for (&Upgrade { proxy, implementation, chain, block }, end) in self.versions() {
            let at = places.get(&(proxy, implementation, chain, block)).copied();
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
