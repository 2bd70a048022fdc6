//! One log or call, from the fields of a JSON object.

use serde::Serialize;
use serde_json::Value;

use crate::registry::{is_blank, whole_number};

/// The hex digits of a topic.
const TOPIC_DIGITS: usize = 64;

pub struct Record {
    pub origin: Origin,
    pub payload: Payload,
}

/// Hex with `0x`, which the decoder cannot take for raw bytes.
pub enum Payload {
    Log { topics: Vec<String>, data: String },
    Call { input: String },
}

/// Where on the chain a record is, as far as the input says.
#[derive(Default, Serialize)]
pub struct Origin {
    #[serde(skip)]
    pub chain_id: Option<u64>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub block_number: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub transaction_hash: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub log_index: Value,
    /// The contract that wrote the log, or that was called.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub address: Value,
    /// A node sends a log again with this flag when a reorg drops it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
}

impl Record {
    pub fn call(input: &str) -> Self {
        Self { origin: Origin::default(), payload: Payload::Call { input: prefixed(input) } }
    }
}

/// The fields that we read. `None` is an absent one.
#[derive(Default)]
pub(super) struct Fields {
    chain_id: Option<Value>,
    address: Option<Value>,
    contract_address: Option<Value>,
    to: Option<Value>,
    topics: Option<Value>,
    topic_columns: [Option<Value>; 4],
    data: Option<Value>,
    input: Option<Value>,
    block_number: Option<Value>,
    transaction_hash: Option<Value>,
    hash: Option<Value>,
    log_index: Option<Value>,
    index: Option<Value>,
    block: Option<Value>,
    removed: Option<Value>,
    error: Option<Value>,
}

impl Fields {
    /// `key` is in lower case, without underscores.
    pub fn slot(&mut self, key: &str) -> Option<&mut Option<Value>> {
        Some(match key {
            "chainid" => &mut self.chain_id,
            "address" => &mut self.address,
            "contractaddress" | "senderaddress" => &mut self.contract_address,
            "to" | "toaddress" => &mut self.to,
            "topics" | "rawlogtopics" => &mut self.topics,
            "topic0" => &mut self.topic_columns[0],
            "topic1" => &mut self.topic_columns[1],
            "topic2" => &mut self.topic_columns[2],
            "topic3" => &mut self.topic_columns[3],
            "data" | "rawlogdata" => &mut self.data,
            "input" | "rawinput" => &mut self.input,
            "block" => &mut self.block,
            "blocknumber" | "blockheight" => &mut self.block_number,
            "transactionhash" | "txhash" => &mut self.transaction_hash,
            "hash" => &mut self.hash,
            "index" => &mut self.index,
            "logindex" | "logoffset" => &mut self.log_index,
            "removed" => &mut self.removed,
            "error" => &mut self.error,
            _ => return None,
        })
    }

    pub fn is_log(&self) -> bool {
        self.topics.is_some() || self.topic_columns[0].is_some()
    }

    /// Whether it is a log or a call. ethers and `eth_call` say `data` for a transaction's input.
    pub fn is_record(&self) -> bool {
        self.is_log() || self.input.is_some() || (self.to.is_some() && self.data.is_some())
    }

    /// The same, for an object that need not be one. Much other JSON has a key `topics` or `input`.
    pub fn is_plainly_a_record(&self, is_in_list: bool) -> bool {
        let is_text = |field: &Option<Value>| field.as_ref().is_some_and(Value::is_string);
        let is_hex = |field: &Option<Value>| {
            field.as_ref().and_then(Value::as_str).and_then(digits).is_some()
        };
        let is_addressed = is_in_list && self.to.is_some();
        match self.is_log() {
            true => self.data.is_some() || self.address.is_some(),
            false => {
                is_hex(&self.input) || is_addressed && (is_text(&self.input) || self.data.is_some())
            }
        }
    }

    /// Takes from the object around it what it does not say itself, as the `raw` log of a web3.js
    /// event and the `action` of a trace need.
    pub fn inherit(&mut self, outer: &Self) {
        let inherited = [
            (&mut self.chain_id, &outer.chain_id),
            (&mut self.address, &outer.address),
            (&mut self.block_number, &outer.block_number),
            (&mut self.transaction_hash, &outer.transaction_hash),
            (&mut self.log_index, &outer.log_index),
            (&mut self.removed, &outer.removed),
        ];
        for (own, outer) in inherited.into_iter().filter(|(own, _)| own.is_none()) {
            own.clone_from(outer);
        }
    }

    /// What a node or an explorer answered in place of a result.
    pub fn complaint(&self) -> Option<String> {
        let error = self
            .error
            .as_ref()
            .filter(|error| !error.is_null() && **error != false && **error != "")?;
        let message = error.get("message").unwrap_or(error).to_string();
        Some(format!("the node answered with an error: {message:.300}"))
    }

    pub fn into_record(mut self) -> Result<Record, String> {
        let (payload, address, log_index) = if self.is_log() {
            (self.log()?, self.address.or(self.contract_address), self.log_index.or(self.index))
        } else {
            let input = hex_text(self.input.or(self.data).unwrap_or_default(), "input")?;
            (Payload::Call { input }, self.to, self.log_index)
        };
        let origin = Origin {
            chain_id: quantity(self.chain_id).as_u64().filter(|chain| *chain != 0),
            block_number: quantity(
                self.block_number.or(self.block.filter(|block| !block.is_array())),
            ),
            transaction_hash: lower_hex(self.transaction_hash.or(self.hash)),
            log_index: quantity(log_index),
            address: lower_hex(address.map(address_inside)),
            removed: self.removed.is_some_and(|flag| flag == true || flag == 1),
        };
        Ok(Record { origin, payload })
    }

    fn log(&mut self) -> Result<Payload, String> {
        let topics = match self.topics.take() {
            Some(Value::Array(topics)) => topics,
            Some(Value::String(joined)) => joined.split(',').map(Value::from).collect(),
            Some(Value::Null) | None => {
                self.topic_columns.iter_mut().map(|t| t.take().unwrap_or_default()).collect()
            }
            Some(_) => return Err("`topics` should be an array".into()),
        };
        let topics = topics.into_iter().map(topic).collect::<Result<_, _>>()?;
        Ok(Payload::Log { topics, data: hex_text(self.data.take().unwrap_or_default(), "data")? })
    }
}

fn topic(value: Value) -> Result<String, String> {
    let topic = hex_text(value, "topics")?;
    match topic.len() - "0x".len() {
        0 => Ok(String::new()),
        TOPIC_DIGITS => Ok(topic),
        found => Err(format!("a topic should have {TOPIC_DIGITS} hex digits, but has {found}")),
    }
}

fn hex_text(value: Value, key: &str) -> Result<String, String> {
    match value {
        Value::Null => Ok(prefixed("")),
        Value::String(text) if text.is_ascii() => Ok(prefixed(&text)),
        _ => Err(format!("`{key}` should be hex in a string")),
    }
}

fn prefixed(text: &str) -> String {
    format!("0x{}", digits(text.trim()).unwrap_or(text.trim()))
}

fn digits(text: &str) -> Option<&str> {
    text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"))
}

fn lower_hex(value: Option<Value>) -> Value {
    match value.unwrap_or_default() {
        Value::String(text) if !text.is_empty() => prefixed(&text).to_ascii_lowercase().into(),
        other => other,
    }
}

/// Explorers give an address as an object, with much else in it.
fn address_inside(value: Value) -> Value {
    ["hash", "address"].iter().find_map(|key| value.get(key)).cloned().unwrap_or(value)
}

/// A number, from any of its spellings. What is none stays as it came.
fn quantity(value: Option<Value>) -> Value {
    let value = value.unwrap_or_default();
    let number = match &value {
        // Etherscan writes zero so.
        Value::String(text) if text == "0x" => Some(0),
        Value::String(text) if !is_blank(text) => whole_number(text).ok(),
        // Data frames write 12 as 12.0.
        Value::Number(number) if number.is_f64() => {
            number.as_f64().and_then(|n| n.to_string().parse().ok())
        }
        _ => None,
    };
    number.map_or(value, Value::from)
}
