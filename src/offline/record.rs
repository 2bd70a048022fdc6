//! One log or call, from the fields of a JSON object.

use serde::Serialize;
use serde_json::Value;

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
    removed: Option<Value>,
    error: Option<Value>,
}

impl Fields {
    /// `key` is in lower case, without underscores.
    pub fn slot(&mut self, key: &str) -> Option<&mut Option<Value>> {
        Some(match key {
            "chainid" => &mut self.chain_id,
            "address" => &mut self.address,
            "contractaddress" => &mut self.contract_address,
            "to" | "toaddress" => &mut self.to,
            "topics" => &mut self.topics,
            "topic0" => &mut self.topic_columns[0],
            "topic1" => &mut self.topic_columns[1],
            "topic2" => &mut self.topic_columns[2],
            "topic3" => &mut self.topic_columns[3],
            "data" => &mut self.data,
            "input" => &mut self.input,
            "blocknumber" => &mut self.block_number,
            "transactionhash" => &mut self.transaction_hash,
            "hash" => &mut self.hash,
            "logindex" => &mut self.log_index,
            "removed" => &mut self.removed,
            "error" => &mut self.error,
            _ => return None,
        })
    }

    /// `None` if the object is neither a log, nor a transaction, nor an error.
    pub fn into_record(mut self) -> Option<Result<Record, String>> {
        let is_log = self.topics.is_some() || self.topic_columns[0].is_some();
        // ethers and `eth_call` say `data` for a transaction's input.
        let is_call = self.input.is_some() || (self.to.is_some() && self.data.is_some());
        let (payload, address) = if is_log {
            (self.log(), self.address.or(self.contract_address))
        } else if is_call {
            let input = hex_text(self.input.or(self.data).unwrap_or_default(), "input");
            (input.map(|input| Payload::Call { input }), self.to)
        } else {
            let error = self.error.filter(|error| !error.is_null())?;
            let message = error.get("message").unwrap_or(&error).to_string();
            return Some(Err(format!("the node answered with an error: {message:.300}")));
        };
        let origin = Origin {
            chain_id: quantity(self.chain_id).as_u64().filter(|chain| *chain != 0),
            block_number: quantity(self.block_number),
            transaction_hash: lower_hex(self.transaction_hash.or(self.hash)),
            log_index: quantity(self.log_index),
            address: lower_hex(address),
            removed: self.removed.is_some_and(|flag| flag == true || flag == 1),
        };
        Some(payload.map(|payload| Record { origin, payload }))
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

/// A number, from hex or decimal text. What is neither stays as it came.
fn quantity(value: Option<Value>) -> Value {
    let number = |text: &str| match digits(text) {
        // Etherscan writes zero so.
        Some("") => Some(0),
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    };
    let value = value.unwrap_or_default();
    // Data frames write 12 as 12.0.
    let whole = value.as_f64().filter(|_| value.is_f64()).and_then(|n| n.to_string().parse().ok());
    value.as_str().and_then(number).or(whole).map_or(value, Value::from)
}
