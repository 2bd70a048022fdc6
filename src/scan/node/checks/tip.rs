//! Near the head, a list that ends early may have come from a node that is behind.
//!
//! A log proves that its sender had that block and all before it. After a list's last log, the
//! headers say which blocks may hold one that is wanted, and those are looked into.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use alloy_primitives::{B256, Bloom, BloomInput};

use super::lacks_logs;
use crate::scan::Topics;
use crate::scan::node::{Filter, Header, Log, Logs, Node, Refusal, Remedy};

/// A load balancer drops a node that is further behind.
pub const DOUBTFUL_BLOCKS: u64 = 32;

const HEADERS_AT_ONCE: usize = 16;

/// Up to this many blocks are looked into one by one.
const FEW_BLOCKS: u64 = 3;

/// The newest blocks, as one pass has seen them. Requests for different contracts share them.
pub struct Tip<'a> {
    node: &'a Node<'a>,
    pub first_doubtful: u64,
    /// `None` for a height that has no block.
    headers: Mutex<BTreeMap<u64, Option<Header>>>,
    logs: Mutex<HashMap<u64, Option<Arc<[Log]>>>>,
}

impl<'a> Tip<'a> {
    pub fn new(node: &'a Node<'a>, head: Header, first_replaceable: u64) -> Self {
        let first_doubtful =
            first_replaceable.min((head.number + 1).saturating_sub(DOUBTFUL_BLOCKS));
        let headers = BTreeMap::from([(head.number, Some(head))]).into();
        Self { node, first_doubtful, headers, logs: Default::default() }
    }

    /// As `Node::headers`, but those of the tip are asked for only once.
    pub fn headers(&self, numbers: &[u64]) -> Result<BTreeMap<u64, Header>, Refusal> {
        let (near, far): (Vec<_>, Vec<_>) =
            numbers.iter().partition(|&&n| n >= self.first_doubtful);
        let mut found = self.node.headers(&far)?;
        if !near.is_empty() {
            let mut known = self.headers.lock().unwrap();
            let missing = Vec::from_iter(near.iter().copied().filter(|n| !known.contains_key(n)));
            let fetched = self.node.headers(&missing)?;
            known.extend(missing.iter().map(|number| (*number, fetched.get(number).copied())));
            found.extend(near.iter().filter_map(|number| Some((*number, known[number]?))));
        }
        Ok(found)
    }

    /// Whether this pass has seen another hash at that height.
    pub fn contradicts(&self, number: u64, hash: B256) -> bool {
        let known = self.headers.lock().unwrap();
        known.get(&number).is_some_and(|header| header.is_none_or(|header| header.hash != hash))
    }

    pub fn check(&self, filter: &Filter, reply: &Logs) -> Result<(), Refusal> {
        let after_logs = reply.logs.iter().map(|log| log.block_number + 1).max().unwrap_or(0);
        let first = after_logs.max(filter.blocks.start).max(self.first_doubtful).max(1);
        let tail = Vec::from_iter(first..filter.blocks.end);
        let Some((&last, earlier)) = tail.split_last() else { return Ok(()) };
        self.headers.lock().unwrap().insert(reply.last_header.number, Some(reply.last_header));
        let blooms = filter.addresses.iter().map(|one| BloomInput::Raw(one.as_slice()).into());
        let blooms: Vec<Bloom> = blooms.collect();
        let may_hold = |bloom: &Bloom| {
            (blooms.is_empty() || blooms.iter().any(|wanted| bloom.contains(wanted)))
                && filter.topics.may_be_in(bloom)
        };
        for numbers in [&[last][..]].into_iter().chain(earlier.rchunks(HEADERS_AT_ONCE)) {
            let headers = self.headers(numbers)?;
            for header in headers.values().rev().filter(|h| h.bloom().is_some_and(may_hold)) {
                let witness = self.look_into(filter, header)?;
                if let Some(witness) = witness.filter(|_| header.number - first >= FEW_BLOCKS)
                    && self.check_beside(filter, first..header.number + 1, &witness)?
                {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Fails if the block has a log that is wanted. Returns one of its others, of the contract that
    /// has the fewest.
    fn look_into(&self, filter: &Filter, header: &Header) -> Result<Option<Log>, Refusal> {
        let logs = {
            let mut known = self.logs.lock().unwrap();
            match known.get(&header.number) {
                Some(logs) => logs.clone(),
                None => {
                    let logs = self.node.promised_logs(header)?.map(Arc::<[Log]>::from);
                    if logs.as_ref().is_some_and(|logs| logs.is_empty()) {
                        return Err(lacks_logs(header.number));
                    }
                    known.entry(header.number).or_insert(logs).clone()
                }
            }
        };
        let Some(logs) = logs else {
            return match self.node.logs_by_hash(filter, header) {
                Ok(logs) if !logs.is_empty() => Err(lacks_logs(header.number)),
                Err(refusal) if !refusal.is_answer || refusal.remedy == Remedy::AwaitBlock => {
                    Err(refusal)
                }
                _ => Ok(None),
            };
        };
        if logs.iter().any(|log| filter.passes(log)) {
            return Err(lacks_logs(header.number));
        }
        let mut counts = HashMap::<_, usize>::new();
        logs.iter().for_each(|log| *counts.entry(log.address).or_default() += 1);
        Ok(logs.iter().min_by_key(|log| counts[&log.address]).cloned())
    }

    /// Asks for the blocks again, beside a log that is known to be in the last. A list that holds
    /// it came from a node that has them all. Returns whether the node took the question.
    fn check_beside(
        &self,
        filter: &Filter,
        blocks: Range<u64>,
        witness: &Log,
    ) -> Result<bool, Refusal> {
        let mut addresses = filter.addresses.clone();
        if let (Err(at), false) = (addresses.binary_search(&witness.address), addresses.is_empty())
        {
            addresses.insert(at, witness.address);
        }
        let wider = Filter { blocks, addresses, topics: Topics::ALL };
        let Ok(logs) = self.node.logs_alone(&wider) else { return Ok(false) };
        if let Some(log) = logs.iter().find(|log| filter.passes(log)) {
            return Err(lacks_logs(log.block_number));
        }
        Ok(logs.iter().any(|log| log.block_number == witness.block_number))
    }
}
