//! Finds the children of factories in the stored logs, and how far back each must be read.
//!
//! A "factory" may also list contracts that are older than its event. So a child's earlier blocks
//! are skipped only where the node says that it had no code then.

use std::collections::BTreeMap;
use std::ops::Range;

use alloy_primitives::{Address, hex};
use anyhow::Result;
use serde::Deserialize;

use super::contracts::Factory;
use super::node::Node;
use super::store::Store;
use crate::decode::{Decoder, Params};
use crate::resolve::addresses_at;

const PAGE_ROWS: usize = 20_000;

pub type Children = BTreeMap<Address, Child>;

#[derive(Clone, Copy)]
pub struct Child {
    /// The block in which a factory first named it, and that factory's place in the folder.
    pub named_at: u64,
    pub factory: usize,
    pub is_token: bool,
}

#[derive(Deserialize)]
struct Creation {
    block_number: u64,
    factory: String,
    topics: [String; 4],
    body: String,
}

/// Adds the children created in `blocks`. A child from a replaced block may be among them: it is
/// then read for nothing, and the views leave it out.
pub fn find(
    store: Store,
    factories: &[Factory],
    mut blocks: Range<u64>,
    children: &mut Children,
) -> Result<()> {
    let creates = |factory: &Factory| {
        let (address, topics) = (hex::encode(factory.address), &factory.topics);
        let topics: Vec<_> = topics.iter().map(|topic| format!("unhex('{topic:x}')")).collect();
        let topics = topics.join(", ");
        let by_topic =
            if topics.is_empty() { topics } else { format!(" AND topic0 IN ({topics})") };
        format!("(address = toFixedString(unhex('{address}'), 20){by_topic})")
    };
    let wanted = factories.iter().map(creates).collect::<Vec<_>>().join(" OR ");
    let (mut decoder, mut params) = (Decoder::default(), Params::default());
    while !factories.is_empty() {
        let page: Vec<Creation> = store.client.rows(&format!(
            "SELECT block_number, hex(address) AS factory,
                arrayMap(t -> hex(t), [topic0, topic1, topic2, topic3]) AS topics, hex(data) AS body
            FROM logs WHERE {} AND ({wanted}) ORDER BY block_number LIMIT {PAGE_ROWS} WITH TIES",
            store.within(&blocks)
        ))?;
        for log in &page {
            let address: Address = log.factory.parse()?;
            for (place, factory) in
                factories.iter().enumerate().filter(|(_, one)| one.address == address)
            {
                for abi in &factory.events {
                    params.truncate(0);
                    let topics = log.topics.iter().map(String::as_bytes);
                    if decoder.log(topics, log.body.as_bytes(), abi.as_bytes(), &mut params).is_ok()
                    {
                        let (named_at, is_token) = (log.block_number, factory.makes_tokens);
                        for child in addresses(&params, factory) {
                            let new = Child { named_at, factory: place, is_token };
                            let known = children.entry(child).or_insert(new);
                            known.is_token |= is_token;
                            if named_at < known.named_at {
                                (known.named_at, known.factory) = (named_at, place);
                            }
                        }
                    }
                }
            }
        }
        match page.last() {
            Some(last) if page.len() >= PAGE_ROWS => blocks.start = last.block_number + 1,
            _ => break,
        }
    }
    Ok(())
}

fn addresses(params: &Params, factory: &Factory) -> Vec<Address> {
    let at =
        (0..params.keys.count()).find(|&at| params.keys.get(at) == factory.parameter.as_bytes());
    at.map(|at| addresses_at(params.values.get(at), &factory.path)).unwrap_or_default()
}

/// Those that had no code before they were named, or `None` if the node cannot say for any of
/// them. They are in the order of their blocks.
pub fn newborn(
    node: &Node,
    factories: &[Factory],
    children: &[(Address, Child)],
) -> Option<Vec<(Address, Child)>> {
    // A node may answer "no code" for a state that it lacks. The factory was there, as it logged.
    let has_state = |(_, child): &(Address, Child)| {
        node.had_code(&[(factories[child.factory].address, child.named_at)]) == [Some(true)]
    };
    let first = children.first()?;
    let known = match has_state(first) {
        true => children,
        false => &children[children.partition_point(|child| !has_state(child))..],
    };
    let before = known.iter().map(|(address, child)| (*address, child.named_at - 1));
    let answers = known.iter().zip(node.had_code(&Vec::from_iter(before)));
    let newborn = answers.filter(|(_, had_code)| *had_code == Some(false));
    (!known.is_empty()).then(|| newborn.map(|(child, _)| *child).collect())
}

/// The first of `blocks` in which the contract may have had code, or else their end.
pub fn first_with_code(node: &Node, address: Address, blocks: Range<u64>) -> u64 {
    let had_none = |block| node.had_code(&[(address, block)]) == [Some(false)];
    if blocks.is_empty() || had_none(blocks.end - 1) {
        return blocks.end;
    }
    let mut unknown = blocks.start..blocks.end - 1;
    while !unknown.is_empty() {
        let middle = unknown.start.midpoint(unknown.end);
        if had_none(middle) { unknown.start = middle + 1 } else { unknown.end = middle }
    }
    unknown.start
}
