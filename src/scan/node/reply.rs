//! What a node's JSON says, with every odd spelling that some chain has.

use std::fmt;

use alloy_primitives::{Address, B256, Bloom, FixedBytes, U256, hex};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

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
    pub tx_from: Option<Address>,
    #[serde(skip)]
    pub tx_to: Option<Address>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    #[serde(default, deserialize_with = "word_or_zero")]
    pub transaction_hash: B256,
    #[serde(default, deserialize_with = "word_or_zero")]
    pub block_hash: B256,
    pub logs: Vec<Log>,
    /// Receipts from before Byzantium have none.
    #[serde(default, deserialize_with = "quantity_or_none")]
    pub status: Option<u64>,
    #[serde(default, deserialize_with = "quantity_or_zero")]
    pub gas_used: u64,
    #[serde(default, deserialize_with = "amount")]
    pub effective_gas_price: Option<U256>,
    #[serde(default, deserialize_with = "amount")]
    pub blob_gas_used: Option<U256>,
    #[serde(default, deserialize_with = "amount")]
    pub blob_gas_price: Option<U256>,
    /// What a rollup charges for its data on Ethereum.
    #[serde(default, deserialize_with = "amount")]
    pub l1_fee: Option<U256>,
    #[serde(default, deserialize_with = "recipient")]
    pub contract_address: Option<Address>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Transaction {
    #[serde(deserialize_with = "word")]
    pub hash: B256,
    #[serde(default, deserialize_with = "word_or_zero")]
    pub block_hash: B256,
    #[serde(default, deserialize_with = "quantity_or_none")]
    pub transaction_index: Option<u64>,
    #[serde(default, deserialize_with = "address_or_none")]
    pub from: Option<Address>,
    #[serde(default, deserialize_with = "recipient")]
    pub to: Option<Address>,
    #[serde(default, deserialize_with = "bytes")]
    pub input: Vec<u8>,
    #[serde(default, deserialize_with = "amount")]
    pub value: Option<U256>,
    #[serde(default, deserialize_with = "amount")]
    pub nonce: Option<U256>,
    #[serde(default, deserialize_with = "quantity_or_none")]
    pub gas: Option<u64>,
    #[serde(default, deserialize_with = "amount")]
    pub gas_price: Option<U256>,
}

impl Transaction {
    /// Polygon's message from Ethereum, which nobody sent and which a node need not trace.
    pub(super) fn is_state_sync(&self) -> bool {
        [self.from, self.to].iter().all(|party| party.is_none_or(|address| address.is_zero()))
    }
}

/// As much of a transaction as its logs need.
#[derive(Deserialize)]
pub(super) struct Parties {
    #[serde(deserialize_with = "word")]
    pub hash: B256,
    #[serde(default, deserialize_with = "address_or_none")]
    pub from: Option<Address>,
    #[serde(default, deserialize_with = "recipient")]
    pub to: Option<Address>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Block<T> {
    #[serde(deserialize_with = "quantity")]
    pub number: u64,
    #[serde(deserialize_with = "word")]
    pub hash: B256,
    #[serde(deserialize_with = "seconds")]
    pub timestamp: u64,
    #[serde(default, deserialize_with = "quantity_or_zero")]
    pub gas_used: u64,
    pub transactions: Vec<T>,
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
    Ok(quantity_or_none(from)?.unwrap_or(0))
}

pub(super) fn quantity_or_none<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<u64>, D::Error> {
    Ok(Option::deserialize(from)?.map(|Quantity(number)| number))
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

pub(super) fn word_or_zero<'de, D: Deserializer<'de>>(from: D) -> Result<B256, D::Error> {
    Option::<&str>::deserialize(from)?.map_or(Ok(B256::ZERO), padded)
}

fn bloom<'de, D: Deserializer<'de>>(from: D) -> Result<Bloom, D::Error> {
    let text = Option::<&str>::deserialize(from)?.unwrap_or("");
    Ok(hex::decode_to_array(text).map(Bloom::new).unwrap_or_default())
}

fn address<'de, D: Deserializer<'de>>(from: D) -> Result<Address, D::Error> {
    address_or_none(from)?.ok_or_else(|| D::Error::custom("expected an address"))
}

pub(super) fn address_or_none<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<Address>, D::Error> {
    address_digits(from)?.map(padded_address).transpose()
}

/// Some nodes write `0x0` where there is none, as for a deployment.
fn recipient<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Address>, D::Error> {
    let is_short_zero = |digits: &&str| digits.len() < 40 && digits.bytes().all(|d| d == b'0');
    address_digits(from)?.filter(|digits| !is_short_zero(digits)).map(padded_address).transpose()
}

/// The XDC network writes `xdc` for `0x`.
fn address_digits<'de, D: Deserializer<'de>>(from: D) -> Result<Option<&'de str>, D::Error> {
    let text = Option::<&str>::deserialize(from)?.unwrap_or("");
    let mut prefixes = ["0x", "0X", "xdc", "XDC"].into_iter();
    let digits = prefixes.find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
    Ok(Some(digits).filter(|digits| !digits.is_empty()))
}

fn padded_address<E: Error>(digits: &str) -> Result<Address, E> {
    let short = || hex::decode_to_array(format!("{digits:0>40}"));
    hex::decode_to_array(digits).or_else(|_| short()).map(Address::new).map_err(E::custom)
}

pub(super) fn bytes<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    hex::decode(Option::<&str>::deserialize(from)?.unwrap_or("")).map_err(D::Error::custom)
}

/// In hex or in decimal, as text or as a number.
pub(super) fn amount<'de, D: Deserializer<'de>>(from: D) -> Result<Option<U256>, D::Error> {
    let read = |json: &RawValue| json.get().trim_matches('"').parse().map_err(D::Error::custom);
    Option::<&RawValue>::deserialize(from)?.map(read).transpose()
}

/// Blockscout pads the list with nulls.
fn topics<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<B256>, D::Error> {
    let listed = Option::<Vec<Option<&str>>>::deserialize(from)?.unwrap_or_default();
    if listed.len() > 4 {
        return Err(D::Error::custom("a log has over four topics"));
    }
    listed.into_iter().flatten().filter(|text| !text.is_empty()).map(padded).collect()
}
