//! Whole blocks are costly, so each is fetched once, for all contracts and for both of the
//! datasets that need it.

use std::sync::{Arc, Mutex};

use alloy_primitives::Address;
use anyhow::Result;

use super::{Context, Dataset, traces, transactions};
use crate::scan::fill::Piece;
use crate::scan::fill::coverage::Gap;
use crate::scan::fill::rows::{Place, Rows};
use crate::scan::node::{Sizing, Transaction, WholeBlock, changed};

/// What one dataset lacks.
pub(super) struct Wanted {
    /// In the order of their addresses.
    by_contract: Arc<[Gap]>,
    /// The same blocks for all contracts together, in order.
    together: Arc<[Gap]>,
}

impl Wanted {
    fn new(by_contract: Arc<[Gap]>) -> Self {
        let together = Gap::for_all_contracts(by_contract.iter().map(|gap| gap.blocks.clone()));
        Self { by_contract, together }
    }

    pub fn has(&self, contract: Option<Address>, block: &WholeBlock) -> bool {
        contract.is_some_and(|contract| Gap::any_holds(&self.by_contract, contract, block.number))
    }

    /// Moves the blocks that it lacks to the front, and returns those.
    fn among<'b>(&self, blocks: &'b mut [WholeBlock]) -> &'b mut [WholeBlock] {
        let is_wanted = |block: &WholeBlock| {
            let at = self.together.partition_point(|gap| gap.blocks.end <= block.number);
            self.together.get(at).is_some_and(|gap| gap.blocks.contains(&block.number))
        };
        blocks.sort_by_key(|block| (!is_wanted(block), block.number));
        let count = blocks.partition_point(is_wanted);
        &mut blocks[..count]
    }
}

pub struct WholeBlocks<'a> {
    context: Context<'a>,
    transactions: Wanted,
    traces: Wanted,
    gaps: Arc<[Gap]>,
    /// The highest block that had traces before this reading.
    last_with_traces: Option<u64>,
}

impl<'a> WholeBlocks<'a> {
    pub fn new(context: Context<'a>, transactions: Arc<[Gap]>, traces: Arc<[Gap]>) -> Result<Self> {
        let (transactions, traces) = (Wanted::new(transactions), Wanted::new(traces));
        let both = transactions.together.iter().chain(&*traces.together);
        let gaps = Gap::for_all_contracts(both.map(|gap| gap.blocks.clone()));
        let last_with_traces = match traces.together.first() {
            Some(first) => context.store.last_with_traces(first.blocks.start)?,
            None => None,
        };
        Ok(Self { context, transactions, traces, gaps, last_with_traces })
    }

    /// One for each block, and one for each dataset that lacks it. An empty block takes only the first.
    pub fn requests(&self) -> u64 {
        let all = [&self.gaps, &self.transactions.together, &self.traces.together];
        all.into_iter().flat_map(|gaps| &**gaps).map(|gap| gap.blocks.end - gap.blocks.start).sum()
    }
}

impl Dataset for WholeBlocks<'_> {
    type Reply = Vec<WholeBlock>;

    fn wanted(&self) -> Arc<[Gap]> {
        self.gaps.clone()
    }

    fn sizing(&self) -> &Mutex<Sizing> {
        &self.context.node.sizings.whole_blocks
    }

    fn fetch(&self, piece: &Piece) -> Result<(Self::Reply, usize)> {
        let node = self.context.node;
        let mut blocks = node.whole_blocks(&piece.numbers())?;
        node.add_receipts(self.transactions.among(&mut blocks))?;
        node.add_traces(self.traces.among(&mut blocks))?;
        let bytes = blocks.iter().map(WholeBlock::bytes).sum();
        Ok((blocks, bytes))
    }

    /// Behind a load balancer, a block may be of another fork than its logs were.
    fn check(&self, _: &Piece, blocks: &mut Self::Reply) -> Result<()> {
        match blocks.iter().find(|block| self.context.tip.contradicts(block.number, block.hash)) {
            Some(block) => Err(changed(block.number).into()),
            None => Ok(()),
        }
    }

    fn rows(&self, piece: &Piece, mut blocks: Self::Reply) -> Result<Rows> {
        let hashes = blocks.iter().map(|block| (block.number, block.hash)).collect();
        let (mut rows, Context { store, stamp, .. }) =
            (Rows { hashes, ..Rows::default() }, self.context);
        let wanted = &self.transactions;
        transactions::push(&mut rows, stamp, wanted, wanted.among(&mut blocks));
        let stored = match self.last_with_traces {
            Some(last) if piece.blocks.start <= last => store.stored_calls(&piece.blocks)?,
            _ => Default::default(),
        };
        traces::push(&mut rows, stamp, &self.traces, self.traces.among(&mut blocks), &stored);
        Ok(rows)
    }
}

/// The fingerprint keeps apart the system transactions that share an index.
pub(super) fn place(block: &WholeBlock, transaction: &Transaction) -> Place {
    let words = transaction.hash.as_chunks().0.iter().copied().map(u64::from_le_bytes);
    Place {
        block_number: block.number,
        block_hash: block.hash,
        block_timestamp: block.timestamp,
        transaction_index: transaction.transaction_index.unwrap_or_default(),
        transaction_hash: transaction.hash,
        fingerprint: words.fold(0, |all, word| all.rotate_left(16) ^ word),
    }
}
