//! `alloy-dyn-abi` doing our job: resolved types cached by ABI text, and the same text written out.

use alloy_dyn_abi::{DynSolEvent, Specifier};
use alloy_json_abi::{Event, JsonAbi};
use alloy_primitives::{B256, hex};
use evm_decode::internals::Params;
use foldhash::HashMap;

use crate::reference::write_value;
use crate::workloads::Row;

#[derive(Default)]
pub struct Baseline {
    cache: HashMap<Box<str>, Vec<(Event, DynSolEvent)>>,
    topics: Vec<B256>,
    data: Vec<u8>,
    text: String,
}

/// Takes a JSON ABI, or a JSON array of signatures. alloy reads no names inside a signature's tuples.
pub fn resolve(abi: &str) -> Vec<(Event, DynSolEvent)> {
    let abi = match serde_json::from_str::<Vec<&str>>(abi) {
        Ok(signatures) => JsonAbi::parse(signatures).expect("alloy reads the signatures"),
        Err(_) if abi.is_empty() => JsonAbi::new(),
        Err(_) => serde_json::from_str(abi).expect("alloy reads the ABI"),
    };
    abi.events().map(|event| (event.clone(), event.resolve().unwrap())).collect()
}

impl Baseline {
    pub fn log(&mut self, log: &Row, out: &mut Params) -> Option<()> {
        let events = match self.cache.get(log.abi) {
            Some(events) => events,
            None => self.cache.entry(log.abi.into()).or_insert(resolve(log.abi)),
        };
        let is_hex = log.topics.first()?.len() > 32;
        self.topics.clear();
        for topic in log.topics {
            self.topics.push(if is_hex {
                hex::decode_to_array(topic).ok()?.into()
            } else {
                B256::from_slice(topic)
            });
        }
        if is_hex {
            self.data.resize(log.data.len() / 2 - 1, 0);
            hex::decode_to_slice(log.data, &mut self.data).ok()?;
        }
        let (event, resolved) = events.iter().find(|(_, event)| {
            event.topic_0() == Some(self.topics[0])
                && event.indexed().len() + 1 == self.topics.len()
        })?;
        let data = if is_hex { &self.data } else { log.data };
        let decoded = resolved.decode_log_parts(self.topics.iter().copied(), data).ok()?;
        let (mut indexed, mut body) = (decoded.indexed.iter(), decoded.body.iter());
        for param in &event.inputs {
            let value = if param.indexed { indexed.next() } else { body.next() }?;
            self.text.clear();
            write_value(&mut self.text, value, &param.components, false);
            out.keys.push(param.name.as_bytes());
            out.values.push(self.text.as_bytes());
        }
        Some(())
    }
}
