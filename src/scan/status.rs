//! How each chain's scan stands, from the tables alone.

use std::collections::BTreeMap;
use std::ops::Range;

use alloy_primitives::Address;
use anyhow::Result;
use serde::Deserialize;

use super::children::{self, Children};
use super::contracts::Contracts;
use super::coverage::Coverage;
use super::scope::Scope;
use super::store::{Marks, Store};
use super::tables::is_migrated;
use super::upgrades::{Doubt, doubts};
use crate::clickhouse::Client;

#[derive(Deserialize)]
pub struct Status {
    pub chain: u64,
    pub checkpoint: Option<u64>,
    pub checkpoint_age_seconds: Option<f64>,
    pub failure: Option<String>,
    pub failure_age_seconds: Option<f64>,
    #[serde(skip)]
    pub contracts: usize,
    /// How many of them have blocks that were read only with a topic filter.
    #[serde(skip)]
    pub filtered: usize,
    /// Blocks up to the checkpoint, and the contracts for which they have not been read.
    #[serde(skip)]
    pub gaps: Vec<(Range<u64>, Vec<Address>)>,
    /// From this block on, logs that were stored are gone.
    #[serde(skip)]
    pub lost_from: Option<u64>,
    #[serde(skip)]
    pub doubts: Vec<Doubt>,
}

/// With no `contracts`, those that have ever been scanned are checked, each from its first block.
/// With no `from_block`, given or remembered, history starts at the first block that was read for any contract.
pub fn statuses(
    client: &Client,
    contracts: Option<&Contracts>,
    from_block: Option<u64>,
    factories_from_block: u64,
) -> Result<Vec<Status>> {
    let mut statuses: Vec<Status> = client.rows(
        "SELECT chain_id AS chain, max(block) AS checkpoint, max(cause) AS failure,
            toFloat64(now64(6)) - toFloat64(max(updated)) AS checkpoint_age_seconds,
            toFloat64(now64(6)) - toFloat64(max(failed)) AS failure_age_seconds
        FROM (
            SELECT chain_id, argMax(block_number, (insert_version, block_number)) AS block,
                max(updated_at) AS updated, NULL AS cause, NULL AS failed
            FROM checkpoints GROUP BY chain_id
            UNION ALL
            SELECT chain_id, NULL, NULL, argMax(cause, failed_at), max(failed_at)
            FROM scan_failures GROUP BY chain_id HAVING argMax(cause, failed_at) != ''
        )
        GROUP BY chain ORDER BY chain",
    )?;
    let is_migrated = is_migrated(client)?;
    for status in &mut statuses {
        let Some(end) = status.checkpoint.map(|block| block + 1) else { continue };
        let store = Store { client, chain: status.chain };
        let sets = if is_migrated { store.sets()? } else { Default::default() };
        let coverage = store.coverage(None, sets.clone())?;
        let unfiltered = store.coverage(Some(""), sets)?;
        let start =
            from_block.or(Scope::recall(store)?.from_block).or(store.first_covered()?).unwrap_or(0);
        if is_migrated {
            status.lost_from = Marks::read(store)?.first_lost(store, start, true)?;
        }
        let (mut wanted, mut children) = (BTreeMap::new(), Children::new());
        let factories = contracts.map_or(&[][..], |contracts| &contracts.factories);
        children::find(store, factories, factories_from_block..end, &mut children)?;
        if is_migrated {
            status.doubts = doubts(store, &children, factories)?;
        }
        match contracts {
            Some(contracts) => {
                let all = children.into_keys().chain(contracts.on_chain(store.chain));
                wanted.extend(all.map(|address| (address, 0)));
            }
            None => wanted.extend(coverage.starts()),
        }
        status.contracts = wanted.len();
        let mut gaps = BTreeMap::<_, Vec<_>>::new();
        for (address, from) in wanted {
            let lacks = |read: &Coverage| read.gaps(address, start.max(from)..end, &(0..0));
            status.filtered += usize::from(lacks(&unfiltered) != lacks(&coverage));
            for gap in lacks(&coverage) {
                gaps.entry((gap.blocks.start, gap.blocks.end)).or_default().push(address);
            }
        }
        status.gaps =
            gaps.into_iter().map(|((start, end), lacking)| (start..end, lacking)).collect();
    }
    Ok(statuses)
}
