//! The form of geth's `callTracer`: for each transaction, a call with its own calls inside.

use std::borrow::Cow;

use alloy_primitives::{Address, B256, U256};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Action, Trace, Tree, Trees};
use crate::scan::node::http::{Call, parse, words};
use crate::scan::node::reply::{address_or_none, amount, bytes, quantity_or_none, word_or_zero};
use crate::scan::node::{Cause, Refusal, Remedy, Url, WholeBlock};

/// geth gives up on a transaction after five seconds, unless it is told otherwise.
const TIME_FOR_A_TRANSACTION: &str = "30s";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    /// Zero before geth 1.12.
    #[serde(default, deserialize_with = "word_or_zero")]
    tx_hash: B256,
    #[serde(borrow)]
    result: Option<Frame<'a>>,
    error: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Frame<'a> {
    r#type: &'a str,
    #[serde(default, deserialize_with = "address_or_none")]
    from: Option<Address>,
    #[serde(default, deserialize_with = "address_or_none")]
    to: Option<Address>,
    #[serde(default, deserialize_with = "amount")]
    value: Option<U256>,
    #[serde(default, deserialize_with = "bytes")]
    input: Vec<u8>,
    #[serde(default, deserialize_with = "bytes")]
    output: Vec<u8>,
    #[serde(default, deserialize_with = "quantity_or_none")]
    gas_used: Option<u64>,
    error: Option<Cow<'a, str>>,
    /// Read one level at a time, as calls nest deeper than the parser goes.
    #[serde(borrow)]
    calls: Option<Vec<&'a RawValue>>,
}

/// The reply names no block, so the call does, by its hash.
pub fn call(block: &WholeBlock) -> Call {
    let mut options = json!({"tracer": "callTracer", "timeout": TIME_FOR_A_TRANSACTION});
    if block.transactions.iter().any(|one| one.is_state_sync()) {
        options["borTraceEnabled"] = true.into();
    }
    ("debug_traceBlockByHash", json!([block.hash.to_string(), options]))
}

pub fn trees(url: &Url, block: &WholeBlock, json: &RawValue) -> Result<Trees, Refusal> {
    let mut trees = Trees::default();
    for (position, item) in parse::<Vec<Item>>(url, json)?.into_iter().enumerate() {
        let Some(root) = item.result.filter(|_| item.error.is_none()) else {
            return Err(untraced(url, block, item.error.as_ref()));
        };
        let hash = match block.transactions.get(position) {
            _ if !item.tx_hash.is_zero() => item.tx_hash,
            Some(listed) if listed.is_state_sync() || listed.from == root.from => listed.hash,
            _ => return Err(block.incomplete("traces in the order of its transactions")),
        };
        trees.insert(hash, flatten(url, root)?);
    }
    Ok(trees)
}

/// For one transaction's error in a reply that has none of its own.
fn untraced(url: &Url, block: &WholeBlock, error: Option<&Value>) -> Refusal {
    let lack = block.incomplete("a transaction's trace");
    let Some(error) = error else { return lack };
    let said = Refusal::of(url, 200, &words(error), None);
    let remedy = if said.remedy == Remedy::Pruned { said.remedy } else { lack.remedy };
    Refusal::new(remedy, Cause::new("{}: {}", &[&lack.cause, &said.cause]))
}

fn flatten(url: &Url, root: Frame) -> Result<Tree, Refusal> {
    let (mut tree, mut waiting) = (Tree::new(), vec![(Vec::new(), root)]);
    while let Some((path, frame)) = waiting.pop() {
        for (at, json) in frame.calls.as_deref().unwrap_or_default().iter().enumerate().rev() {
            let mut call: Frame = parse(url, json)?;
            if call.r#type.eq_ignore_ascii_case("delegatecall") {
                call.value = call.value.or(frame.value);
            }
            waiting.push(([&path[..], &[at as u32]].concat(), call));
        }
        tree.push(frame.into_trace(url, path));
    }
    Ok(tree)
}

impl Frame<'_> {
    fn into_trace(self, url: &Url, path: Vec<u32>) -> Trace {
        let is = |names: [&str; 2]| names.iter().any(|name| name.eq_ignore_ascii_case(self.r#type));
        let action = match self.r#type {
            _ if is(["create", "create2"]) => Action::Create,
            _ if is(["selfdestruct", "suicide"]) => Action::SelfDestruct,
            other => Action::call(other),
        };
        let error = Trace::error(url, self.error.as_deref());
        Trace {
            path,
            action,
            from: self.from.unwrap_or_default(),
            to: self.to.filter(|_| action != Action::Create || error.is_none()),
            value: self.value.unwrap_or_default(),
            input: self.input,
            output: self.output,
            gas_used: self.gas_used.filter(|_| action != Action::SelfDestruct),
            error,
        }
    }
}
