//! The form of `trace_block`: one flat list of a block's calls.

use std::borrow::Cow;

use alloy_primitives::{Address, B256, U256};
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Action, Trace, Tree, Trees};
use crate::scan::node::http::parse;
use crate::scan::node::reply::{address_or_none, amount, bytes, quantity_or_none, word_or_zero};
use crate::scan::node::{Refusal, Url, WholeBlock, changed};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    action: Asked<'a>,
    result: Option<Outcome>,
    error: Option<Cow<'a, str>>,
    #[serde(default)]
    subtraces: usize,
    #[serde(default)]
    trace_address: Vec<u32>,
    #[serde(default, deserialize_with = "word_or_zero")]
    transaction_hash: B256,
    #[serde(default, deserialize_with = "word_or_zero")]
    block_hash: B256,
}

/// A creation and a self-destruct have names of their own for the fields of a call.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Asked<'a> {
    call_type: Option<&'a str>,
    #[serde(deserialize_with = "address_or_none")]
    from: Option<Address>,
    #[serde(deserialize_with = "address_or_none")]
    address: Option<Address>,
    #[serde(deserialize_with = "address_or_none")]
    to: Option<Address>,
    #[serde(deserialize_with = "address_or_none")]
    refund_address: Option<Address>,
    #[serde(deserialize_with = "amount")]
    value: Option<U256>,
    #[serde(deserialize_with = "amount")]
    balance: Option<U256>,
    #[serde(deserialize_with = "bytes")]
    input: Vec<u8>,
    #[serde(deserialize_with = "bytes")]
    init: Vec<u8>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Outcome {
    #[serde(deserialize_with = "quantity_or_none")]
    gas_used: Option<u64>,
    #[serde(deserialize_with = "bytes")]
    output: Vec<u8>,
    #[serde(deserialize_with = "bytes")]
    code: Vec<u8>,
    #[serde(deserialize_with = "address_or_none")]
    address: Option<Address>,
}

pub fn trees(url: &Url, block: &WholeBlock, json: &RawValue) -> Result<Trees, Refusal> {
    let mut lists = HashMap::<B256, Vec<Item>>::default();
    for item in parse::<Vec<Item>>(url, json)? {
        // The call asks by number, so the reply may be about another fork.
        if !item.block_hash.is_zero() && item.block_hash != block.hash {
            return Err(changed(block.number));
        }
        if item.r#type != "reward" && !item.transaction_hash.is_zero() {
            lists.entry(item.transaction_hash).or_default().push(item);
        }
    }
    let tree = |(hash, mut items): (B256, Vec<Item>)| {
        items.sort_by(|a, b| a.trace_address.cmp(&b.trace_address));
        if !is_whole(&items) {
            return Err(block.incomplete("a call of a transaction, or has one twice"));
        }
        Ok((hash, Tree::from_iter(items.into_iter().map(|item| item.into_trace(url)))))
    };
    lists.into_iter().map(tree).collect()
}

/// Whether items that are sorted by their paths are one root, with as many calls under each item
/// as that item says.
fn is_whole(items: &[Item]) -> bool {
    // The callers of the present item, each with the count of its calls that are still to come.
    let mut callers = Vec::<(&[u32], usize)>::new();
    for (at, item) in items.iter().enumerate() {
        let path = &item.trace_address[..];
        let is_in_place = match (path.split_last(), callers.last_mut()) {
            (None, _) => at == 0,
            (Some((_, caller)), Some((expected, to_come))) if caller == *expected => {
                *to_come -= 1;
                path != items[at - 1].trace_address
            }
            _ => false,
        };
        if !is_in_place {
            return false;
        }
        callers.push((path, item.subtraces));
        while callers.pop_if(|(_, to_come)| *to_come == 0).is_some() {}
    }
    callers.is_empty()
}

impl Item<'_> {
    fn into_trace(self, url: &Url) -> Trace {
        let (asked, outcome) = (self.action, self.result.unwrap_or_default());
        let error = Trace::error(url, self.error.as_deref());
        let (action, to) = match self.r#type {
            "create" | "create2" => (Action::Create, outcome.address.filter(|_| error.is_none())),
            "suicide" | "selfdestruct" => (Action::SelfDestruct, asked.refund_address.or(asked.to)),
            other => (Action::call(asked.call_type.unwrap_or(other)), asked.to),
        };
        let either = |usual: Vec<u8>, other| if usual.is_empty() { other } else { usual };
        Trace {
            path: self.trace_address,
            action,
            from: asked.address.or(asked.from).unwrap_or_default(),
            to,
            value: asked.balance.or(asked.value).unwrap_or_default(),
            input: either(asked.input, asked.init),
            output: either(outcome.output, outcome.code),
            gas_used: outcome.gas_used.filter(|_| action != Action::SelfDestruct),
            error,
        }
    }
}
