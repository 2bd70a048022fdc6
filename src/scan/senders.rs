//! Gives senders to the logs that were stored without. No log is read from the node again.

use std::ops::Range;

use anyhow::{Context, Result};

use super::node::Node;
use super::rows::{Rows, Stamp};
use super::store::Store;
use super::{Notice, Report, parallel};

const LACKS_SENDER: &str = "tx_from IS NULL AND notEmpty(transaction_hash)";

/// Logs are counted by stretches of blocks, which are put together into pages of about this many.
const STRETCH: u64 = 20;
const PAGE_LOGS: u64 = 5000;

pub fn fill_history(
    store: Store,
    node: &Node,
    stamp: Stamp,
    threads: usize,
    report: Report,
) -> Result<()> {
    let mut pages = Vec::<(Range<u64>, u64)>::new();
    for [first, logs] in store.counts(STRETCH, LACKS_SENDER)? {
        match pages.last_mut() {
            Some((blocks, count)) if *count < PAGE_LOGS => {
                (blocks.end, *count) = (first + STRETCH, *count + logs);
            }
            _ => pages.push((first..first + STRETCH, logs)),
        }
    }
    let (total, told) = (pages.iter().map(|(_, logs)| logs).sum(), std::sync::Once::new());
    let fill = |(blocks, _): (Range<u64>, u64)| {
        let (mut logs, mut rows) = (store.logs(&blocks, LACKS_SENDER)?, Rows::default());
        // The count takes in logs that a reorg replaced.
        if !logs.is_empty() {
            told.call_once(|| report(Notice::FillingSenders { logs: total }));
        }
        node.add_senders(&mut logs).context("cannot read the senders of stored logs")?;
        logs.retain(|(log, _)| log.parties[0].is_some());
        rows.push_logs(stamp, &logs);
        store.write_logs(&rows, stamp)
    };
    parallel::map(pages, threads, fill).map(drop)
}
