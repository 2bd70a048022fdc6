//! Which implementation a proxy had in which blocks, by its own `Upgraded` events.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use alloy_primitives::{Address, B256, hex, keccak256};
use anyhow::Result;
use serde::Deserialize;

use super::sheet::{Row, Sheet, lock_folder_of};
use super::{Notify, parse_address};

const COLUMNS: [&str; 5] = ["address", "abi_source_address", "chain_id", "from_block", "to_block"];

/// The `to_block` of a version that still holds.
const NO_END: u64 = 0;

pub struct UpgradeEvent {
    signature: &'static str,
    /// Where the implementation is in the data of a proxy that indexes nothing, as USDC's.
    word: usize,
}

/// ERC-1967's, and the two of the proxies that number their versions, as on Gnosis's bridges.
pub const UPGRADE_EVENTS: [UpgradeEvent; 3] = [
    UpgradeEvent { signature: "Upgraded(address)", word: 0 },
    UpgradeEvent { signature: "Upgraded(uint256,address)", word: 1 },
    UpgradeEvent { signature: "Upgraded(string,address)", word: 1 },
];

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

#[derive(Clone, Copy)]
pub struct Upgrade {
    pub proxy: Address,
    pub implementation: Address,
    /// 0 if the table does not say.
    chain: u64,
    block: u64,
    log_index: u64,
}

impl UpgradeEvent {
    pub fn topic(&self) -> B256 {
        keccak256(self.signature)
    }

    /// `None` for a log that does not hold an address where this event has one.
    pub fn read(&self, log: &Log) -> Option<Upgrade> {
        let topic = log.topics.iter().skip(1).rfind(|topic| topic.len() > "0x".len());
        let word: B256 = match topic {
            Some(topic) => topic.parse().ok()?,
            None => {
                let data = hex::decode(log.data.as_ref()?).ok()?;
                data.chunks(B256::len_bytes()).nth(self.word)?.try_into().ok()?
            }
        };
        let implementation =
            Some(Address::from_word(word)).filter(|one| one.into_word() == word)?;
        Some(Upgrade {
            proxy: parse_address(&log.address).ok()?,
            implementation,
            chain: log.chain_id.unwrap_or(0),
            block: log.block_number?,
            log_index: log.log_index.unwrap_or(0),
        })
    }
}

impl Log {
    pub fn may_be_of(&self, chain: u64) -> bool {
        self.chain_id.is_none_or(|own| own == 0 || own == chain)
    }
}

/// Each proxy's upgrades, in order.
#[derive(Default)]
pub struct Histories(BTreeMap<Address, Vec<Upgrade>>);

impl Histories {
    pub fn new(mut upgrades: Vec<Upgrade>) -> Self {
        upgrades.sort_by_key(|upgrade| (upgrade.block, upgrade.log_index));
        let mut histories = Self::default();
        for upgrade in upgrades {
            let history = histories.0.entry(upgrade.proxy).or_default();
            if history.last().is_none_or(|last| last.implementation != upgrade.implementation) {
                history.push(upgrade);
            }
        }
        histories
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
            _ if upgrade.implementation.is_zero() => None,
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
        let number = |row: &Row, column| match row.get(column) {
            "" => Some(0),
            text => text.parse::<u64>().ok(),
        };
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
        for (&Upgrade { proxy, implementation, chain, block, .. }, end) in self.versions() {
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
