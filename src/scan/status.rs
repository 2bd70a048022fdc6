//! How each chain's scan stands, from the tables alone.
//!
//! The view `decode_status` shows the gaps that a scan last counted. [`statuses`] counts them anew,
//! for the contracts that the folder has now.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use alloy_primitives::Address;
use anyhow::Result;
use serde::Deserialize;

use super::after::children::{self, Children};
use super::after::missing_abis::missing_abis;
use super::contracts::Contracts;
use super::datasets::Kind;
use super::fill::coverage::Coverage;
use super::scope::{Scope, Selection};
use super::store::{GAPS_OF_CHAIN, Samples, Store};
use super::tables::{has_tables, has_upgrades};
use crate::clickhouse::Client;
use crate::resolve::MissingAbi;

/// A checkpoint is written again by the first success after a failure.
const CHAINS: &str = "
    SELECT chain_id, max(block) AS checkpoint, toFloat64(now64(6)) - toFloat64(max(updated)) AS age,
        ifNull(max(cause), '') AS failure, max(failed) AS failure_at,
        toBool(ifNull(failure_at > max(updated), failure != '')) AS is_failing
    FROM (
        SELECT chain_id, argMax(block_number, (insert_version, block_number)) AS block,
            max(updated_at) AS updated, NULL AS cause, NULL AS failed
        FROM checkpoints GROUP BY chain_id
        UNION ALL
        SELECT chain_id, NULL, NULL, argMax(cause, failed_at), max(failed_at)
        FROM scan_failures GROUP BY chain_id HAVING argMax(cause, failed_at) != ''
    )
    GROUP BY chain_id";

#[derive(Deserialize)]
pub struct Status {
    pub chain_id: u64,
    pub checkpoint: Option<u64>,
    /// Of the checkpoint, in seconds.
    pub age: Option<f64>,
    /// Empty if there has been none.
    pub failure: String,
    pub failure_time: Option<String>,
    /// Nothing has succeeded since the last failure.
    pub is_failing: bool,
    #[serde(skip)]
    pub contracts: usize,
    /// How many of them have blocks whose logs were read only with a topic filter.
    #[serde(skip)]
    pub filtered: usize,
    #[serde(skip)]
    pub datasets: BTreeMap<Kind, Lack>,
    #[serde(skip)]
    pub missing_abis: Vec<MissingAbi>,
}

/// What one dataset lacks up to the checkpoint.
#[derive(Default)]
pub struct Lack {
    /// Blocks, and the contracts for which they have not been read.
    pub gaps: Vec<(Range<u64>, Vec<Address>)>,
    /// From this block on, rows that were stored are gone.
    pub lost_from: Option<u64>,
}

/// A query of the rows that `decode_status` has for a scan's datasets, if there is a scan.
pub fn status_rows(client: &Client, max_age: Duration) -> Result<Option<String>> {
    let (selection, max_age) = (Selection::key(), max_age.as_secs_f64());
    Ok(has_tables(client)?.then(|| {
        format!(
            "WITH (
                SELECT mapFromArrays(groupArray(key), groupArray(value)) FROM _evm_memory FINAL
                WHERE key = '{selection}' OR startsWith(key, '{GAPS_OF_CHAIN}')
            ) AS remembered,
            JSONExtract(remembered['{selection}'], 'datasets', 'Array(String)') AS selected
            SELECT 'dataset' AS kind, arrayJoin(if(empty(selected), ['logs'], selected)) AS name, chain_id,
                checkpoint AS block_number, toUInt64(abs(age)) AS age_seconds,
                JSONExtractUInt(remembered[concat('{GAPS_OF_CHAIN}', toString(chain_id))], name) AS gaps,
                failure AS last_failure, failure_at AS last_failure_at, NULL AS last_audit_at,
                ifNull(age <= {max_age}, 0) AND gaps = 0 AND NOT is_failing AS is_healthy
            FROM ({CHAINS}\n)"
        )
    }))
}

/// With no `contracts`, those that have ever been scanned are checked, each from its first block.
/// With no `from_block`, given or remembered, history starts at the first block that was read for any contract.
pub fn statuses(
    client: &Client,
    contracts: Option<&Contracts>,
    from_block: Option<u64>,
    factories_from_block: u64,
) -> Result<Vec<Status>> {
    let mut statuses: Vec<Status> = client.rows(&format!(
        "SELECT *, formatDateTime(failure_at, '%FT%TZ') AS failure_time FROM ({CHAINS}) ORDER BY chain_id"
    ))?;
    let (kinds, is_migrated) = (Selection::recall(client)?.datasets, has_upgrades(client)?);
    for status in &mut statuses {
        status.datasets = kinds.iter().map(|kind| (*kind, Lack::default())).collect();
        let Some(end) = status.checkpoint.map(|block| block + 1) else { continue };
        let store = Store { client, chain: status.chain_id };
        let remembered = Scope::recall(store)?.from_block;
        let start = from_block.or(remembered).or(store.first_covered()?).unwrap_or(0);
        let contracts = contracts.map(|contracts| contracts.on_chain(store.chain));
        let factories = contracts.map_or(&[][..], |contracts| &contracts.factories);
        let mut children = Children::new();
        children::find(store, factories, factories_from_block..end, &mut children)?;
        if is_migrated {
            status.missing_abis = missing_abis(store, &children, factories)?;
            let samples = Samples::read(store)?;
            for (kind, lack) in &mut status.datasets {
                let loss = samples.first_loss(store, &[*kind].into(), start, true)?;
                lack.lost_from = loss.map(|loss| loss.first);
            }
        }
        let listed =
            contracts.map(|own| own.listed.iter().chain(children.keys()).copied().collect());
        status.find_gaps(store, listed, start..end, is_migrated)?;
    }
    Ok(statuses)
}

impl Status {
    fn find_gaps(
        &mut self,
        store: Store,
        listed: Option<BTreeSet<Address>>,
        blocks: Range<u64>,
        has_sets: bool,
    ) -> Result<()> {
        let sets = if has_sets { store.sets()? } else { Default::default() };
        for (&kind, lack) in &mut self.datasets {
            let is_logs = kind == Kind::Logs;
            let coverage = store.coverage((!is_logs).then_some(kind.name()), sets.clone())?;
            let unfiltered = is_logs.then(|| store.coverage(Some(""), sets.clone())).transpose()?;
            let wanted: BTreeMap<_, _> = match &listed {
                Some(listed) => listed.iter().map(|address| (*address, 0)).collect(),
                None => coverage.starts().collect(),
            };
            self.contracts = self.contracts.max(wanted.len());
            let mut gaps = BTreeMap::<_, Vec<_>>::new();
            for (address, from) in wanted {
                let lacks =
                    |read: &Coverage| read.gaps(address, blocks.start.max(from)..blocks.end);
                let own = lacks(&coverage);
                self.filtered +=
                    usize::from(unfiltered.as_ref().is_some_and(|all| lacks(all) != own));
                for gap in own {
                    gaps.entry((gap.blocks.start, gap.blocks.end)).or_default().push(address);
                }
            }
            lack.gaps = gaps.into_iter().map(|((start, end), all)| (start..end, all)).collect();
        }
        Ok(())
    }
}
