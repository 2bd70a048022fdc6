//! Blocks with all their transactions, and a receipt for each.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use alloy_primitives::B256;
use foldhash::{HashMap, HashSet};
use serde_json::json;

use super::blocks::whole_block_call;
use super::checks::DOUBTFUL_BLOCKS;
use super::http::{Answer, Call};
use super::reply::{Block, Receipt, Transaction};
use super::traces::{Tracing, Tree};
use super::{Cause, Node, Refusal, Remedy, changed, lacks};

/// While searching, so many blocks in a row are tried for one that has a transaction.
const SEARCH_WIDTH: u64 = 16;

/// About what the JSON of a transaction, a log or a call takes besides its data.
const BYTES_OF_AN_ITEM: usize = 700;

pub struct WholeBlock {
    pub number: u64,
    pub hash: B256,
    pub timestamp: u64,
    /// Each has its index.
    pub transactions: Vec<Transaction>,
    /// By the transaction's hash, once they have been added.
    pub(super) receipts: HashMap<B256, Receipt>,
    pub trees: HashMap<B256, Tree>,
    /// It lists no transaction and used no gas, so there is nothing more to ask.
    pub(super) is_idle: bool,
}

/// What a node has shown of how it gives whole blocks.
#[derive(Default)]
pub(super) struct Abilities {
    has_block_receipts: AtomicBool,
    lacks_block_receipts: AtomicBool,
    first_with_receipts: Mutex<Option<u64>>,
    pub tracing: Tracing,
}

/// How some blocks fared in a search for the first that works.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trial {
    Passed,
    Failed,
    /// None had a transaction, so they prove little.
    Idle,
}

impl WholeBlock {
    fn new(mut block: Block<Transaction>) -> Self {
        for (transaction, position) in block.transactions.iter_mut().zip(0..) {
            transaction.transaction_index.get_or_insert(position);
        }
        Self {
            number: block.number,
            hash: block.hash,
            timestamp: block.timestamp,
            is_idle: block.transactions.is_empty() && block.gas_used == 0,
            transactions: block.transactions,
            receipts: Default::default(),
            trees: Default::default(),
        }
    }

    pub fn receipt_of(&self, transaction: &Transaction) -> &Receipt {
        self.receipts.get(&transaction.hash).expect("the block's receipts have been added")
    }

    /// About how much JSON it came from.
    pub fn bytes(&self) -> usize {
        let inputs = self.transactions.iter().map(|one| one.input.len());
        let logs = self.receipts.values().flat_map(|one| &one.logs).map(|log| log.data.len());
        let calls = self.trees.values().flatten().map(|call| call.input.len() + call.output.len());
        inputs.chain(logs).chain(calls).map(|data| BYTES_OF_AN_ITEM + 2 * data).sum()
    }

    /// For a reply that has no error, but lacks something.
    pub(super) fn incomplete(&self, lack: &'static str) -> Refusal {
        let cause = Cause::new("the node's reply for block {} lacks {}", &[&self.number, &lack]);
        Refusal::new(Remedy::AwaitContent, cause)
    }
}

impl Node<'_> {
    /// Leaves out the heights that have no block.
    pub fn whole_blocks(&self, numbers: &[u64]) -> Result<Vec<WholeBlock>, Refusal> {
        let calls = Vec::from_iter(numbers.iter().copied().map(whole_block_call));
        let mut blocks = Vec::new();
        for (&number, answer) in numbers.iter().zip(self.ask_all::<Block<_>>(&calls)?) {
            match answer {
                Ok(Some(block)) if block.number == number => blocks.push(WholeBlock::new(block)),
                other => match self.header(number) {
                    Ok(header) if header.number > number => {}
                    Ok(_) => return Err(other.err().unwrap_or_else(|| lacks(number))),
                    Err(refusal) => {
                        let works =
                            |number| self.header(number).map_or(Trial::Failed, |_| Trial::Passed);
                        let known = &self.abilities.first_with_receipts;
                        return Err(self.with_first_that_works(refusal, number, known, works));
                    }
                },
            }
        }
        Ok(blocks)
    }

    pub fn add_receipts(&self, blocks: &mut [WholeBlock]) -> Result<(), Refusal> {
        let mut busy = Vec::from_iter(blocks.iter_mut().filter(|block| !block.is_idle));
        self.add_receipts_by_block(&mut busy)?;
        for block in busy {
            self.complete_receipts(block).map_err(|refusal| {
                let has_receipts = |block: &mut WholeBlock| {
                    self.add_receipts_by_block(&mut [block]).is_ok()
                        && self.complete_receipts(block).is_ok()
                };
                let works = |number| self.works_from(number, has_receipts);
                let known = &self.abilities.first_with_receipts;
                self.with_first_that_works(refusal, block.number, known, works)
            })?;
        }
        Ok(())
    }

    /// A node that has never answered this call is not asked again once it has refused it.
    fn add_receipts_by_block(&self, blocks: &mut [&mut WholeBlock]) -> Result<(), Refusal> {
        let Abilities { has_block_receipts: has, lacks_block_receipts: lacks, .. } =
            &self.abilities;
        if lacks.load(Relaxed) && !has.load(Relaxed) {
            return Ok(());
        }
        let call = |number: u64| ("eth_getBlockReceipts", json!([format!("{number:#x}")]));
        let calls = Vec::from_iter(blocks.iter().map(|block| call(block.number)));
        let answers = match self.ask_all_unless::<Vec<Receipt>>(&calls, |_| false) {
            Err(refusal) if refusal.is_answer || refusal.is_final() => vec![Err(refusal)],
            other => other?,
        };
        for (block, answer) in blocks.iter_mut().zip(answers) {
            match answer {
                Ok(receipts) => {
                    has.store(true, Relaxed);
                    let receipts = receipts.into_iter().flatten();
                    block.receipts.extend(receipts.map(|one| (one.transaction_hash, one)));
                }
                Err(refusal) => _ = lacks.fetch_or(refusal.remedy != Remedy::Pruned, Relaxed),
            }
        }
        Ok(())
    }

    /// Asks by hash for each receipt that is missing, and for each transaction that only a receipt names.
    fn complete_receipts(&self, block: &mut WholeBlock) -> Result<(), Refusal> {
        let hashes = block.transactions.iter().map(|one| one.hash);
        let missing = Vec::from_iter(hashes.filter(|hash| !block.receipts.contains_key(hash)));
        let answers = self.ask_all(&by_hash("eth_getTransactionReceipt", &missing))?;
        for (hash, answer) in missing.into_iter().zip(answers) {
            let receipt = answer?.ok_or_else(|| block.incomplete("a transaction's receipt"))?;
            block.receipts.insert(hash, receipt);
        }
        if block.receipts.values().any(|receipt| receipt.block_hash != block.hash) {
            return Err(changed(block.number));
        }
        self.add_unlisted(block, Vec::from_iter(block.receipts.keys().copied()))
    }

    /// A block's list may lack system transactions, which have receipts or traces all the same.
    pub(super) fn add_unlisted(
        &self,
        block: &mut WholeBlock,
        mut hashes: Vec<B256>,
    ) -> Result<(), Refusal> {
        let listed = HashSet::from_iter(block.transactions.iter().map(|one| one.hash));
        hashes.retain(|hash| !hash.is_zero() && !listed.contains(hash));
        let answers: Vec<Answer<Transaction>> =
            self.ask_all(&by_hash("eth_getTransactionByHash", &hashes))?;
        for answer in answers {
            let found = answer?.filter(|one| one.transaction_index.is_some());
            let found = found.ok_or_else(|| block.incomplete("a transaction that it names"))?;
            if found.block_hash != block.hash {
                return Err(changed(block.number));
            }
            block.transactions.push(found);
        }
        Ok(())
    }

    /// Whether this block passes the test, and so does the next one that has a transaction.
    pub(super) fn works_from(&self, number: u64, test: impl Fn(&mut WholeBlock) -> bool) -> Trial {
        for height in number..(number + SEARCH_WIDTH).min(self.highest_seen() + 1) {
            let Ok(Some(block)) = self.persist(|| self.ask(whole_block_call(height))) else {
                return if height > number { Trial::Idle } else { Trial::Failed };
            };
            let mut block = WholeBlock::new(block);
            if (height == number || !block.is_idle) && !test(&mut block) {
                return Trial::Failed;
            }
            if !block.is_idle {
                return Trial::Passed;
            }
        }
        Trial::Idle
    }

    /// Where an old block fails and newer ones work, the refusal also names the first of those.
    /// `known` keeps the result of the search.
    pub(super) fn with_first_that_works(
        &self,
        refusal: Refusal,
        failed: u64,
        known: &Mutex<Option<u64>>,
        works: impl Fn(u64) -> Trial,
    ) -> Refusal {
        let (head, is_pruned) = (self.highest_seen(), refusal.remedy == Remedy::Pruned);
        let is_lasting = refusal.is_answer
            || matches!(refusal.remedy, Remedy::AwaitContent | Remedy::AwaitBlock);
        if !(is_pruned || is_lasting && failed + DOUBTFUL_BLOCKS < head) {
            return refusal;
        }
        let mut known = known.lock().unwrap();
        if known.is_none_or(|first| first <= failed) {
            let (mut unknown, mut has_proof) = (failed + 1..head + 1, is_pruned);
            while !unknown.is_empty() {
                let middle = unknown.start.midpoint(unknown.end - 1);
                let trial = works(middle);
                has_proof |= trial == Trial::Passed;
                match trial {
                    Trial::Failed => unknown.start = middle + 1,
                    Trial::Passed | Trial::Idle => unknown.end = middle,
                }
            }
            *known = Some(if has_proof { unknown.start } else { u64::MAX });
        }
        let Some(first) = known.filter(|first| *first <= head) else { return refusal };
        let cause = Cause::new(
            "{}. The first block that works is {}: give an archive node with --rpc, \
            or leave out the rest with --from-block {}",
            &[&refusal.cause, &first, &first],
        );
        Refusal { cause, ..refusal }
    }
}

fn by_hash(method: &'static str, hashes: &[B256]) -> Vec<Call> {
    hashes.iter().map(|hash| (method, json!([hash.to_string()]))).collect()
}
