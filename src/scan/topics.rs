//! A filter on topics, which the node applies.

use std::collections::BTreeSet;

use alloy_primitives::{B256, Bloom, BloomInput, hex};
use anyhow::{Result, bail};
use indexmap::IndexSet;
use serde_json::Value;

use crate::abi::{Abi, Entry, Kind};

/// For each of the four positions, the values that pass. With none, all pass.
#[derive(Clone, Default)]
pub struct Topics([BTreeSet<B256>; 4]);

impl Topics {
    /// The values for one position, in hex. Each text is 32 bytes, an address, or nothing. At the
    /// first position it may also be the name of one of `events`, or a signature.
    pub fn parse(
        position: usize,
        texts: &[String],
        events: &IndexSet<Entry>,
    ) -> Result<Vec<String>> {
        let mut values = Vec::new();
        for text in texts.iter().map(|text| text.trim()).filter(|text| !text.is_empty()) {
            let found: Vec<_> = match hex::decode(text.to_ascii_lowercase()) {
                Ok(bytes) if [20, 32].contains(&bytes.len()) => {
                    vec![B256::left_padding_from(&bytes)]
                }
                _ if position > 0 => {
                    bail!("--topic{position}: {text:?} is not 32 bytes or an address")
                }
                _ if text.contains('(') => {
                    let signature = format!("event {}", text.trim_start_matches("event "));
                    Abi::parse(signature.as_bytes()).of_kind(Kind::Event).map(Entry::hash).collect()
                }
                _ => events.iter().filter(|event| event.name == text).map(|e| e.hash()).collect(),
            };
            if found.is_empty() {
                bail!(
                    "--topic0: {text:?} is not a hash, a signature or an event of the folder's ABIs"
                );
            }
            values.extend(found.iter().map(B256::to_string));
        }
        Ok(values)
    }

    pub fn let_pass(&mut self, position: usize, value: B256) {
        self.0[position].insert(value);
    }

    /// A filter that every log passes.
    pub const ALL: &Self = &Self([const { BTreeSet::new() }; 4]);

    pub fn of_events(hashes: impl IntoIterator<Item = B256>) -> Self {
        let mut topics = Self::default();
        topics.0[0].extend(hashes);
        topics
    }

    /// A filter that also passes these events, whatever their other topics, if there can be one.
    pub fn with_events(&self, hashes: impl IntoIterator<Item = B256>) -> Option<Self> {
        let mut wider = self.clone();
        if !wider.0[0].is_empty() {
            wider.0[0].extend(hashes);
        }
        self.0[1..].iter().all(BTreeSet::is_empty).then_some(wider)
    }

    pub fn passes(&self, topics: &[B256]) -> bool {
        let passes = |(at, values): (usize, &BTreeSet<B256>)| {
            values.is_empty() || topics.get(at).is_some_and(|topic| values.contains(topic))
        };
        self.0.iter().enumerate().all(passes)
    }

    pub fn may_be_in(&self, bloom: &Bloom) -> bool {
        let is_in = |topic: &B256| bloom.contains_input(BloomInput::Raw(topic.as_slice()));
        self.0.iter().all(|values| values.is_empty() || values.iter().any(is_in))
    }

    pub fn to_json(&self) -> Option<Value> {
        let last = self.0.iter().rposition(|values| !values.is_empty())?;
        let position = |values: &BTreeSet<B256>| match values.len() {
            0 => Value::Null,
            _ => values.iter().map(B256::to_string).collect(),
        };
        Some(self.0[..=last].iter().map(position).collect())
    }

    /// What coverage is filed under. It is empty if all logs pass.
    pub fn key(&self) -> String {
        self.to_json().map_or(String::new(), |json| json.to_string())
    }
}
