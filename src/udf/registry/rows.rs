//! The registry's rows as SQL sends them: a JSON array of strings on each line, the first a tag.

use std::fmt;

use alloy_primitives::{Address, hex};
use anyhow::{Context, Result, bail};
use serde::de::{Deserialize, Deserializer, Visitor};

pub(super) enum Row<'a> {
    Listing(Listing<'a>),
    Entry(Entry<'a>),
}

pub(super) enum Listing<'a> {
    /// `listed`, a source, and addresses. An empty source is each contract's own ABI.
    Listed(Source, &'a [Cell]),
    /// `filed`, and addresses that have signatures. They use those unless they are listed.
    Filed(&'a [Cell]),
    /// `version`, and the columns of `abi_versions`.
    Version(Source, Version),
    /// `spare`, and a source for the contracts that have no entries otherwise.
    Spare(Source),
    /// `all`, and the source of every row's ABI.
    ForAll(Source),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version {
    pub from_block: u64,
    /// 0 is any chain.
    pub chain: u64,
    /// Included. 0 is no end.
    pub to_block: u64,
    pub source: Source,
}

pub(super) enum Entry<'a> {
    /// `entry`, four columns of a signature table, and each contract and implementation that has it.
    Filed {
        name: &'a Cell,
        anonymous: &'a Cell,
        inputs: &'a Cell,
        outputs: &'a Cell,
        owners: &'a [Cell],
    },
    /// `abi`, and the text of every row's ABI.
    ForAll(&'a Cell),
}

/// Where an ABI comes from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Source {
    Contract(Address),
    /// In lower case. Text that names no built-in ABI has no entries.
    Name(Box<str>),
}

impl Source {
    /// An address as people type it or as raw bytes, or else a name.
    pub fn read(Cell(text): &Cell) -> Self {
        let digits = text.trim_ascii_end().last_chunk::<40>();
        let bytes = text[..].try_into().ok().or_else(|| hex::decode_to_array(digits?).ok());
        bytes.map(|bytes| Self::Contract(Address::new(bytes))).unwrap_or_else(|| {
            Self::Name(String::from_utf8_lossy(text).trim().to_lowercase().into())
        })
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Name(name) if name.is_empty())
    }
}

pub(super) fn read(text: &[u8], mut visit: impl FnMut(Row)) -> Result<()> {
    for cells in serde_json::Deserializer::from_slice(text).into_iter::<Vec<Cell>>() {
        let cells = cells.context("cannot read the registry's rows")?;
        let (Cell(tag), cells) = cells.split_first().context("a row of the registry is empty")?;
        visit(match (&tag[..], cells) {
            (b"listed", [source, addresses @ ..]) => {
                Row::Listing(Listing::Listed(Source::read(source), addresses))
            }
            (b"filed", addresses) => Row::Listing(Listing::Filed(addresses)),
            (b"version", [address, source, chain, from, to]) => {
                let (chain, from_block, to_block) = (chain.number()?, from.number()?, to.number()?);
                let version = Version { from_block, chain, to_block, source: Source::read(source) };
                Row::Listing(Listing::Version(Source::read(address), version))
            }
            (b"spare", [source]) => Row::Listing(Listing::Spare(Source::read(source))),
            (b"all", [source]) => Row::Listing(Listing::ForAll(Source::read(source))),
            (b"entry", [name, anonymous, inputs, outputs, owners @ ..]) => {
                Row::Entry(Entry::Filed { name, anonymous, inputs, outputs, owners })
            }
            (b"abi", [abi]) => Row::Entry(Entry::ForAll(abi)),
            (b"error", [cause]) => bail!("{}", cause.text()),
            _ => bail!("a row of the registry has an unknown form"),
        });
    }
    Ok(())
}

/// A string of any bytes. NULL is an empty one.
pub(super) struct Cell(Vec<u8>);

impl Cell {
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.0.trim_ascii())
    }

    fn number(&self) -> Result<u64> {
        let text = self.text();
        let number = if text.is_empty() { Ok(0) } else { text.parse() };
        number.with_context(|| format!("abi_versions has {text:.40} for a chain or a block"))
    }
}

impl<'de> Deserialize<'de> for Cell {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_option(Cell(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Cell {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or null")
    }

    fn visit_none<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(self)
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(bytes.into()))
    }
}
