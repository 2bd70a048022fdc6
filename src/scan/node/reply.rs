//! What a node's JSON says.

use std::fmt;

use alloy_primitives::{Address, B256, FixedBytes, hex};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Clone, Copy, Deserialize)]
pub struct Header {
    #[serde(deserialize_with = "quantity")]
    pub number: u64,
    #[serde(deserialize_with = "fixed")]
    pub hash: B256,
    #[serde(deserialize_with = "quantity")]
    pub timestamp: u64,
}

/// A system log may lack a transaction, and an old client's logs lack the time. Those read as 0.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    #[serde(deserialize_with = "quantity")]
    pub block_number: u64,
    #[serde(deserialize_with = "fixed")]
    pub block_hash: B256,
    #[serde(default, deserialize_with = "quantity_or_zero")]
    pub block_timestamp: u64,
    #[serde(default, deserialize_with = "quantity_or_zero")]
    pub transaction_index: u64,
    #[serde(default)]
    pub transaction_hash: Option<Word>,
    #[serde(default, deserialize_with = "quantity_or_zero")]
    pub log_index: u64,
    #[serde(deserialize_with = "address")]
    pub address: Address,
    #[serde(deserialize_with = "topics")]
    pub topics: Vec<Word>,
    #[serde(deserialize_with = "bytes")]
    pub data: Vec<u8>,
    pub removed: Option<bool>,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Word(#[serde(deserialize_with = "fixed")] pub B256);

#[derive(Deserialize)]
pub(super) struct Envelope {
    #[serde(default)]
    pub id: Value,
    pub result: Option<Answer>,
    pub error: Option<Value>,
}

/// A result of any method that we call. Its JSON type tells which, so a reply is read only once.
pub(super) enum Answer {
    Quantity(u64),
    Header(Header),
    Logs(Vec<Log>),
}

impl<'de> Deserialize<'de> for Answer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnswerVisitor)
    }
}

struct AnswerVisitor;

impl<'de> Visitor<'de> for AnswerVisitor {
    type Value = Answer;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a number, a block or logs")
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Answer, E> {
        Ok(Answer::Quantity(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Answer, E> {
        let number = text.strip_prefix("0x").map_or(text.parse(), |x| u64::from_str_radix(x, 16));
        number.map(Answer::Quantity).map_err(|_| E::custom("expected a number"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Answer, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Answer::Logs)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Answer, A::Error> {
        Header::deserialize(MapAccessDeserializer::new(fields)).map(Answer::Header)
    }
}

fn quantity<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    match Answer::deserialize(deserializer)? {
        Answer::Quantity(number) => Ok(number),
        _ => Err(D::Error::custom("expected a number")),
    }
}

fn quantity_or_zero<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    #[derive(Deserialize)]
    struct Quantity(#[serde(deserialize_with = "quantity")] u64);
    Ok(Option::deserialize(deserializer)?.map_or(0, |Quantity(number)| number))
}

fn fixed<'de, D: Deserializer<'de>, const N: usize>(from: D) -> Result<FixedBytes<N>, D::Error> {
    hex::decode_to_array(<&str>::deserialize(from)?).map(FixedBytes).map_err(D::Error::custom)
}

fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Address, D::Error> {
    fixed(deserializer).map(Address)
}

fn bytes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    hex::decode(Option::<&str>::deserialize(deserializer)?.unwrap_or("")).map_err(D::Error::custom)
}

/// Blockscout pads the list with nulls.
fn topics<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Word>, D::Error> {
    let listed = Option::<Vec<Option<Word>>>::deserialize(deserializer)?.unwrap_or_default();
    if listed.len() > 4 {
        return Err(D::Error::custom("a log has over four topics"));
    }
    Ok(listed.into_iter().flatten().collect())
}
