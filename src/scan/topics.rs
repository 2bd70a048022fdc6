//! A filter on topics, which the node applies.

use std::collections::BTreeSet;

use alloy_primitives::{B256, hex};
use anyhow::{Result, bail};
use serde_json::Value;

use crate::abi::{Abi, Entry, Kind};

/// For each of the four positions, the values that pass. With none, all pass.
#[derive(Default)]
pub struct Topics([BTreeSet<B256>; 4]);

impl Topics {
    /// A topic is 32 bytes or an address in hex. The first may also be the name of one of `events`,
    /// or a signature.
    pub fn parse<'a>(
        texts: [&[String]; 4],
        events: impl Iterator<Item = &'a Entry>,
    ) -> Result<Self> {
        let (events, mut topics) = (Vec::from_iter(events), Self::default());
        for (position, text) in
            (0..4).flat_map(|n| texts[n].iter().map(move |text| (n, text.trim())))
        {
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
            topics.0[position].extend(found);
        }
        Ok(topics)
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
