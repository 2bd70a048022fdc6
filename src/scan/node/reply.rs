//! What a node's JSON says, with every odd spelling that some chain has.

use std::fmt;

use alloy_primitives::{Address, B256, Bloom, FixedBytes, hex};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// In seconds this is the year 5138, and in milliseconds 1973.
const MAX_SECONDS: u64 = 100_000_000_000;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    #[serde(deserialize_with = "quantity")]
    pub number: u64,
    #[serde(deserialize_with = "word")]
    pub hash: B256,
    #[serde(default, deserialize_with = "word_or_zero")]
    pub parent_hash: B256,
    #[serde(deserialize_with = "seconds")]
    pub timestamp: u64,
    #[serde(default, deserialize_with = "bloom")]
    logs_bloom: Bloom,
    gas_used: Option<Quantity>,
}

impl Header {
    /// There if the header promises a log of some contract. Its lack proves nothing.
    pub(super) fn bloom(&self) -> Option<&Bloom> {
        // Filecoin sets every bit, even for an empty block.
        let is_idle = matches!(self.gas_used, Some(Quantity(0)));
        Some(&self.logs_bloom).filter(|bloom| !bloom.is_zero() && !is_idle)
    }
}

/// A system log may lack a transaction, and an old client's logs lack the time. Those read as 0.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    #[serde(deserialize_with = "quantity")]
    pub block_number: u64,
    #[serde(deserialize_with = "word")]
    pub block_hash: B256,
    #[serde(default, deserialize_with = "seconds")]
    pub block_timestamp: u64,
    #[serde(default, deserialize_with = "quantity_or_zero")]
    pub transaction_index: u64,
    #[serde(default, deserialize_with = "word_or_zero")]
    pub transaction_hash: B256,
    #[serde(default, deserialize_with = "quantity_or_zero")]
    pub log_index: u64,
    #[serde(deserialize_with = "address")]
    pub address: Address,
    #[serde(deserialize_with = "topics")]
    pub topics: Vec<B256>,
    #[serde(deserialize_with = "bytes")]
    pub data: Vec<u8>,
    pub removed: Option<bool>,
    /// The sender and the recipient of its transaction, once they have been asked for.
    #[serde(skip)]
    pub parties: [Option<Address>; 2],
}

#[derive(Deserialize)]
pub(super) struct Receipt {
    pub logs: Vec<Log>,
}

#[derive(Deserialize)]
pub(super) struct Transaction {
    #[serde(deserialize_with = "word")]
    pub hash: B256,
    #[serde(default, deserialize_with = "address_or_none")]
    pub from: Option<Address>,
    #[serde(default, deserialize_with = "address_or_none")]
    pub to: Option<Address>,
}

#[derive(Deserialize)]
pub(super) struct Block {
    #[serde(deserialize_with = "word")]
    pub hash: B256,
    pub transactions: Vec<Transaction>,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Quantity(#[serde(deserialize_with = "quantity")] pub u64);

#[derive(Deserialize)]
pub(super) struct Bytes(#[serde(deserialize_with = "bytes")] pub Vec<u8>);

/// A result whose JSON type tells what it is, so that a mixed batch is read only once.
pub(super) enum Mixed {
    Quantity(u64),
    Header(Box<Header>),
    Logs(Vec<Log>),
}

impl<'de> Deserialize<'de> for Mixed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(MixedVisitor)
    }
}

struct MixedVisitor;

impl<'de> Visitor<'de> for MixedVisitor {
    type Value = Mixed;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a number, a block or logs")
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Mixed, E> {
        Ok(Mixed::Quantity(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Mixed, E> {
        let number = text.strip_prefix("0x").map_or(text.parse(), |x| u64::from_str_radix(x, 16));
        let number = if text == "0x" { Ok(0) } else { number };
        number.map(Mixed::Quantity).map_err(|_| E::custom("expected a number"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Mixed, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Mixed::Logs)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Mixed, A::Error> {
        Box::deserialize(MapAccessDeserializer::new(fields)).map(Mixed::Header)
    }
}

fn quantity<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    match Mixed::deserialize(from)? {
        Mixed::Quantity(number) => Ok(number),
        _ => Err(D::Error::custom("expected a number")),
    }
}

fn quantity_or_zero<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    Ok(Option::deserialize(from)?.map_or(0, |Quantity(number)| number))
}

/// Some chains count milliseconds, or finer still.
fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    let mut time = quantity_or_zero(from)?;
    while time >= MAX_SECONDS {
        time /= 1000;
    }
    Ok(time)
}

/// Some nodes leave out leading zeros, up to all of them.
fn padded<E: Error>(text: &str) -> Result<B256, E> {
    let short = || hex::decode_to_array(format!("{:0>64}", text.trim_start_matches("0x")));
    hex::decode_to_array(text).or_else(|_| short()).map(FixedBytes).map_err(E::custom)
}

fn word<'de, D: Deserializer<'de>>(from: D) -> Result<B256, D::Error> {
    padded(<&str>::deserialize(from)?)
}

fn word_or_zero<'de, D: Deserializer<'de>>(from: D) -> Result<B256, D::Error> {
    Option::<&str>::deserialize(from)?.map_or(Ok(B256::ZERO), padded)
}

fn bloom<'de, D: Deserializer<'de>>(from: D) -> Result<Bloom, D::Error> {
    let text = Option::<&str>::deserialize(from)?.unwrap_or("");
    Ok(hex::decode_to_array(text).map(Bloom::new).unwrap_or_default())
}

fn address<'de, D: Deserializer<'de>>(from: D) -> Result<Address, D::Error> {
    address_or_none(from)?.ok_or_else(|| D::Error::custom("expected an address"))
}

/// The XDC network writes `xdc` for `0x`.
fn address_or_none<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Address>, D::Error> {
    let text = Option::<&str>::deserialize(from)?.filter(|text| !["", "0x"].contains(text));
    let read = |text: &str| {
        let is_xdc = text.get(..3).is_some_and(|start| start.eq_ignore_ascii_case("xdc"));
        hex::decode_to_array(if is_xdc { &text[3..] } else { text }).map(Address::new)
    };
    text.map(read).transpose().map_err(D::Error::custom)
}

fn bytes<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    hex::decode(Option::<&str>::deserialize(from)?.unwrap_or("")).map_err(D::Error::custom)
}

/// Blockscout pads the list with nulls.
fn topics<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<B256>, D::Error> {
    let listed = Option::<Vec<Option<&str>>>::deserialize(from)?.unwrap_or_default();
    if listed.len() > 4 {
        return Err(D::Error::custom("a log has over four topics"));
    }
    listed.into_iter().flatten().filter(|text| !text.is_empty()).map(padded).collect()
}
