//! The senders of logs that were stored without. No log is read from the node again.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use anyhow::{Context as _, Result};

use super::{Context, Dataset, Kind, logs};
use crate::scan::fill::Piece;
use crate::scan::fill::coverage::Gap;
use crate::scan::fill::rows::Rows;
use crate::scan::node::{Log, Refusal, Remedy, Sizing};

const LACKS_SENDER: &str = "tx_from IS NULL AND notEmpty(transaction_hash)";

/// As a node would send it, which is what pieces are sized by.
const BYTES_OF_A_LOG: usize = 700;
const MAX_LOGS_IN_A_PIECE: usize = 20_000;

pub struct Senders<'a> {
    context: Context<'a>,
    gaps: Arc<[Gap]>,
    sizing: Mutex<Sizing>,
}

impl<'a> Senders<'a> {
    pub fn new(context: Context<'a>) -> Result<Self> {
        let gaps = Gap::for_all_contracts(context.store.stretches_with_logs(LACKS_SENDER)?);
        Ok(Self { context, gaps, sizing: Default::default() })
    }
}

impl Dataset for Senders<'_> {
    type Reply = Vec<(Log, u64)>;

    fn wanted(&self) -> Arc<[Gap]> {
        self.gaps.clone()
    }

    fn sizing(&self) -> &Mutex<Sizing> {
        &self.sizing
    }

    fn fetch(&self, piece: &Piece) -> Result<(Self::Reply, usize)> {
        let limit = (piece.width() > 1).then_some(MAX_LOGS_IN_A_PIECE);
        let logs = self.context.store.logs(&piece.blocks, LACKS_SENDER, limit)?;
        if limit == Some(logs.len()) {
            return Err(Refusal::new(Remedy::AskForLess(None), "the blocks have many logs").into());
        }
        let bytes = logs.len() * BYTES_OF_A_LOG;
        Ok((logs, bytes))
    }

    fn rows(&self, piece: &Piece, mut logs: Self::Reply) -> Result<Rows> {
        let added = add(self.context, &piece.blocks, &mut logs);
        added.context("cannot read the senders of stored logs")?;
        logs.retain(|(log, _)| log.tx_from.is_some());
        let mut rows = Rows::default();
        logs::push(&mut rows, self.context, &logs);
        Ok(rows)
    }
}

/// From the rows of `transactions` if the scan keeps those, and else from the node.
pub(super) fn add(context: Context, blocks: &Range<u64>, logs: &mut [(Log, u64)]) -> Result<()> {
    if context.options.selection.reads(Kind::Transactions) && !logs.is_empty() {
        let stored = context.store.parties(blocks)?;
        for (log, _) in logs.iter_mut() {
            if let Some(&(from, to)) = stored.get(&log.transaction_hash) {
                (log.tx_from, log.tx_to) = (Some(from), to);
            }
        }
    }
    Ok(context.node.add_senders(logs)?)
}
