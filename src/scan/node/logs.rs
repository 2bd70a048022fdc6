//! `eth_getLogs`, in the dialect that the node speaks.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use alloy_primitives::{Address, hex};
use serde_json::json;

use super::blocks::numbered_call;
use super::http::{Answer, Call};
use super::reply::{Mixed, Receipt};
use super::{Header, Log, MAX_INDIVISIBLE_REPLY_BYTES, MAX_REPLY_BYTES, Node, Refusal, Remedy};
use crate::scan::Topics;

#[derive(Clone)]
pub struct Filter<'a> {
    pub blocks: Range<u64>,
    /// In order. With none, every contract's logs pass.
    pub addresses: Vec<Address>,
    pub topics: &'a Topics,
}

impl Filter<'_> {
    pub(super) fn open(blocks: Range<u64>) -> Self {
        Self { blocks, addresses: Vec::new(), topics: Topics::ALL }
    }

    pub(super) fn within(&self, blocks: Range<u64>) -> Self {
        Self { blocks, ..self.clone() }
    }

    pub(super) fn passes(&self, log: &Log) -> bool {
        self.blocks.contains(&log.block_number)
            && log.removed != Some(true)
            && (self.addresses.is_empty() || self.addresses.binary_search(&log.address).is_ok())
            && self.topics.passes(&log.topics)
    }

    pub(super) fn is_divisible(&self) -> bool {
        self.blocks.end - self.blocks.start > 1 || self.addresses.len() != 1
    }
}

pub struct Logs {
    pub logs: Vec<Log>,
    /// Of the filter's last block, or the next if the chain made none there.
    pub last_header: Header,
    pub bytes: usize,
}

/// What has been learned from the node's replies.
#[derive(Default)]
pub(super) struct Dialect {
    pub lacks_block_zero: AtomicBool,
    /// A count of blocks that it refuses whatever their logs, or 0.
    pub refused_width: AtomicU64,
    takes_no_list: AtomicBool,
    longest_list_taken: AtomicUsize,
    null_is_empty: AtomicBool,
}

impl Node<'_> {
    /// A node that lags answers with the logs that it has, so it must first show the range's last
    /// header. In one batch, the two calls reach the same node behind most load balancers.
    pub fn logs(&self, filter: &Filter, max_bytes: usize) -> Result<Logs, Refusal> {
        let max_bytes = if filter.is_divisible() { max_bytes } else { MAX_INDIVISIBLE_REPLY_BYTES };
        let ask = |filter: &Filter| self.persist(|| self.logs_with_header(filter, max_bytes));
        let refusal = match ask(filter) {
            Err(refusal) => refusal,
            reply => return reply,
        };
        let Range { start, end } = filter.blocks;
        match refusal.remedy {
            Remedy::Skipped => {
                let [first, last] = [self.header(start)?, self.header(end - 1)?];
                ask(&filter.within(first.number..last.number + 1))
            }
            Remedy::Pruned | Remedy::AskAgain | Remedy::AskForLess(_) | Remedy::AwaitBlock
                if start == 0 && refusal.is_answer && self.refuses_block_zero(filter) =>
            {
                self.logs(filter, max_bytes)
            }
            Remedy::Pruned => Err(self.pruned_by_its_word(filter).unwrap_or(refusal)),
            Remedy::AskAgain | Remedy::FewerAddresses if self.refuses_list(filter) => {
                if filter.addresses.len() > 1 {
                    return Err(Refusal { remedy: Remedy::FewerAddresses, ..refusal });
                }
                self.dialect.takes_no_list.store(true, Relaxed);
                ask(filter)
            }
            _ => Err(refusal),
        }
    }

    fn logs_with_header(&self, filter: &Filter, max_bytes: usize) -> Result<Logs, Refusal> {
        let mut last = filter.blocks.end - 1;
        loop {
            let calls = [numbered_call(last), self.logs_call(filter)];
            let (mut answers, mut bytes) = (Vec::new(), 0);
            for batch in calls.chunks(if self.takes_batches { 2 } else { 1 }) {
                let replies = self.post(batch, max_bytes)?;
                answers.extend(replies.answers);
                bytes = replies.bytes;
            }
            let header = answers.remove(0).map(|answer| match answer {
                Some(Mixed::Header(header)) => Some(*header),
                _ => None,
            });
            let last_header = self.at_or_above(last, header)?;
            if last_header.number == last {
                let logs = self.as_logs(filter, answers.remove(0))?;
                return Ok(Logs { logs, last_header, bytes });
            }
            last = last_header.number;
        }
    }

    /// The logs of each filter, with no header beside them.
    pub(super) fn logs_of(&self, filters: &[Filter]) -> Result<Vec<Vec<Log>>, Refusal> {
        let mut lists = Vec::new();
        for filters in filters.chunks(if self.takes_batches { 2 } else { 1 }) {
            lists.extend(self.persist(|| {
                let calls = Vec::from_iter(filters.iter().map(|filter| self.logs_call(filter)));
                let answers = filters.iter().zip(self.post(&calls, MAX_REPLY_BYTES)?.answers);
                let lists = answers.map(|(filter, answer)| self.as_logs(filter, answer));
                lists.collect::<Result<Vec<_>, _>>()
            })?);
        }
        Ok(lists)
    }

    pub(super) fn logs_alone(&self, filter: &Filter) -> Result<Vec<Log>, Refusal> {
        Ok(self.logs_of(std::slice::from_ref(filter))?.remove(0))
    }

    /// Unlike a range, this fails on a node that lacks the block.
    pub(super) fn logs_by_hash(
        &self,
        filter: &Filter,
        block: &Header,
    ) -> Result<Vec<Log>, Refusal> {
        let (method, mut params) = self.logs_call(filter);
        let fields = params[0].as_object_mut().expect("a filter is an object");
        fields.retain(|name, _| !name.ends_with("Block"));
        fields.insert("blockHash".into(), block.hash.to_string().into());
        Ok(self.persist(|| self.ask((method, params.clone())))?.unwrap_or_default())
    }

    /// A second source of a block's logs, which not every node has.
    pub(super) fn receipts(&self, block: u64) -> Answer<Vec<Receipt>> {
        self.persist(|| self.ask(("eth_getBlockReceipts", json!([format!("{block:#x}")]))))
    }

    fn logs_call(&self, filter: &Filter) -> Call {
        // Block 0 holds no transaction, and so no log.
        let lowest = u64::from(self.dialect.lacks_block_zero.load(Relaxed));
        let ends = [filter.blocks.start, filter.blocks.end - 1];
        let [from, to] = ends.map(|number| format!("{:#x}", number.max(lowest)));
        let mut json = json!({"fromBlock": from, "toBlock": to});
        match &Vec::from_iter(filter.addresses.iter().map(hex::encode_prefixed))[..] {
            [] => {}
            [only] if self.dialect.takes_no_list.load(Relaxed) => json["address"] = json!(only),
            list => json["address"] = json!(list),
        }
        if let Some(topics) = filter.topics.to_json() {
            json["topics"] = topics;
        }
        ("eth_getLogs", json!([json]))
    }

    fn as_logs(&self, filter: &Filter, answer: Answer<Mixed>) -> Result<Vec<Log>, Refusal> {
        let null_is_empty = &self.dialect.null_is_empty;
        let logs = match answer? {
            Some(Mixed::Logs(logs)) => {
                null_is_empty.fetch_and(!logs.is_empty(), Relaxed);
                logs
            }
            None if null_is_empty.load(Relaxed) => Vec::new(),
            other => {
                // A null is a fault, unless the node also says it where no log can be.
                let (first, addresses) = (filter.blocks.start, vec![Address::with_last_byte(1)]);
                let nothing = Filter { addresses, ..Filter::open(first..first + 1) };
                if other.is_none() && self.ask::<Mixed>(self.logs_call(&nothing))?.is_none() {
                    null_is_empty.store(true, Relaxed);
                }
                return Err(Refusal::new(Remedy::AskAgain, "the node sent no list of logs"));
            }
        };
        self.dialect.longest_list_taken.fetch_max(filter.addresses.len(), Relaxed);
        self.evidence.saw_length(logs.len());
        self.pace.served();
        Ok(logs)
    }

    fn refuses_block_zero(&self, filter: &Filter) -> bool {
        let takes = |block| self.ask::<Mixed>(self.logs_call(&filter.within(block..block + 1)));
        let refuses = !self.dialect.lacks_block_zero.load(Relaxed)
            && takes(0).is_err_and(|refusal| refusal.is_answer)
            && takes(1).is_ok();
        self.dialect.lacks_block_zero.fetch_or(refuses, Relaxed);
        refuses
    }

    /// Whether it is the list of addresses that the node minds, whatever its words.
    fn refuses_list(&self, filter: &Filter) -> bool {
        let taken = &self.dialect.longest_list_taken;
        if filter.addresses.len() <= taken.load(Relaxed) {
            return false;
        }
        let last = filter.blocks.end - 1;
        let (method, mut params) = self.logs_call(&filter.within(last..last + 1));
        if self.ask::<Mixed>((method, params.clone())).is_ok() {
            taken.fetch_max(filter.addresses.len(), Relaxed);
            return false;
        }
        params[0]["address"] = hex::encode_prefixed(filter.addresses[0]).into();
        self.ask::<Mixed>((method, params)).is_ok()
    }
}
