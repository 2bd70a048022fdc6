//! Finds the children of factories in the stored logs.

use std::collections::BTreeMap;
use std::ops::Range;

use alloy_primitives::{Address, hex};
use anyhow::Result;
use serde::Deserialize;

use crate::decode::{Decoder, Params};
use crate::resolve::addresses_at;
use crate::scan::contracts::Factory;
use crate::scan::store::Store;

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
