//! `_evm_registry`: turns the registry's rows into the two tables that a view joins its rows with.
//!
//! In SQL this took ClickHouse longer to plan than a small query takes to run. The tables come from
//! separate calls, so a combination of ABI sources is named by a hash of them, and not by a number.
//!
//! A row is a JSON array of strings, the first a tag:
//!
//! | Tag | Then |
//! |---|---|
//! | `listed` | a source, and the contracts that use it. An empty source is each one's own ABI. |
//! | `filed` | contracts that have signatures, and so are listed with their own ABI |
//! | `owns` | contracts that have signatures, which count only if another row lists them |
//! | `version` | the columns of `abi_versions` |
//! | `upgrade` | a row of a scan's `proxy_upgrades`: proxy, chain, block, log index, kind and target |
//! | `events` | a contract, its implementation, and the names of that ABI's events; for upgrades |
//! | `spare` | a source for the contracts that have no entries otherwise |
//! | `all`, `abi` | the source, or the text, of every row's ABI |
//! | `entry` | four columns of a signature table, and each contract and implementation that has it |

use std::fmt;

use alloy_primitives::Address;
use anyhow::{Context, Result, bail};
use serde::de::{Deserialize, Deserializer, Visitor};

use crate::abi::{Abi, Kind};
use crate::decode::Params;
use crate::resolve::{
    Combination, Contracts, Entries, Lookups, Period, Sighting, Sign, Signature, Source, Verdict,
    Version,
};

/// The key of an ABI that holds for all rows.
const KEY_OF_ALL: [u8; 8] = [0; 8];

/// Appends the pairs that answer a question about `rows`.
///
/// - `contracts`: an address, and its key, followed by its periods as JSON if it has any: a chain,
///   a block, a key and a log index. An odd key puts its rows in doubt.
/// - `verdicts`: the same for the contracts that have periods, with a `Verdict` on the one event of
///   the `abi` row for each key.
/// - `excerpts`: a key followed by the start of a selector, and the entries to try there.
/// - `shared`: the same for any contract, with a count of topics for the key. A last byte is 1 for
///   entries of the catalogue, and 0 for registered ones.
pub(super) fn answer(
    question: &[u8],
    kind: Kind,
    rows: &[u8],
    lookups: &mut Lookups,
    out: &mut Params,
) -> Result<()> {
    let (contracts, spare, source_of_all, abi_of_all) = Default::default();
    let entries = Entries::new(kind);
    let mut registry = Registry { contracts, entries, spare, source_of_all, abi_of_all };
    for row in serde_json::Deserializer::from_slice(rows).into_iter::<Vec<Cell>>() {
        registry.add(&row.context("cannot read the registry's rows")?)?;
    }
    match question {
        b"contracts" => registry.write_contracts(out),
        b"verdicts" => registry.write_verdicts(out)?,
        b"excerpts" => registry.write_excerpts(lookups, out),
        b"shared" => registry.write_shared(lookups, out),
        _ => bail!("unknown question about the registry"),
    }
    Ok(())
}

struct Registry {
    contracts: Contracts,
    entries: Entries,
    spare: Vec<Source>,
    source_of_all: Option<Source>,
    abi_of_all: Option<String>,
}

impl Registry {
    fn add(&mut self, row: &[Cell]) -> Result<()> {
        let (Cell(tag), cells) = row.split_first().context("a row of the registry is empty")?;
        match (&tag[..], cells) {
            (b"listed", [source, cells @ ..]) => {
                self.contracts.list(source.source(), addresses(cells));
            }
            (b"filed", cells) => self.contracts.list(Source::read(""), addresses(cells)),
            (b"owns", cells) => self.contracts.add_owners(addresses(cells)),
            (b"version", [contract, source, chain, from, to]) => {
                let (chain, from_block, to_block) = (chain.number()?, from.number()?, to.number()?);
                let version = Version { from_block, chain, to_block, source: source.source() };
                if let Some(contract) = contract.source().address() {
                    self.contracts.histories.add_version(contract, version);
                }
            }
            (b"upgrade", [proxy, chain, block, index, sign, target]) => {
                let (chain, position) = (chain.number()?, (block.number()?, index.number()?));
                let [proxy, target] = [proxy, target].map(|cell| cell.source().address());
                if let (Some(proxy), Some(sign), Some(target)) =
                    (proxy, Sign::named(&sign.text()), target)
                {
                    let sighting = Sighting { proxy, chain, position, sign, target };
                    self.contracts.histories.add_sighting(sighting);
                }
            }
            (b"events", [contract, implementation, names @ ..]) => {
                if let Some(contract) = contract.source().address() {
                    let (implementation, names) =
                        (implementation.source(), names.iter().map(Cell::text));
                    self.contracts.histories.add_abi(contract, implementation.address(), names);
                }
            }
            (b"spare", [source]) => self.spare.push(source.source()),
            (b"all", [source]) => self.source_of_all = Some(source.source()),
            (b"abi", [abi]) => self.abi_of_all = Some(abi.text().into()),
            (b"entry", [name, anonymous, inputs, outputs, owners @ ..]) => {
                let texts = [name, anonymous, inputs, outputs].map(Cell::text);
                let [name, anonymous, inputs, outputs] = texts.each_ref().map(|text| &**text);
                let owners =
                    owners.as_chunks().0.iter().map(|pair| pair.each_ref().map(Cell::source));
                self.entries.add(Signature { name, anonymous, inputs, outputs }, owners);
            }
            (b"error", [cause]) => bail!("{}", cause.text()),
            _ => bail!("a row of the registry has an unknown form"),
        }
        Ok(())
    }

    fn write_contracts(mut self, out: &mut Params) {
        let mut keys = foldhash::HashMap::<Combination, _>::default();
        self.contracts.each(|address, usual, periods| {
            let known = keys.get(usual).copied();
            let key = known.unwrap_or_else(|| *keys.entry(usual.clone()).or_insert(usual.key()));
            let key_of = |held: &Combination| u64::from_le_bytes(held.key());
            out.push(address.as_slice(), &with_periods(key, periods, key_of));
        });
    }

    fn write_verdicts(mut self, out: &mut Params) -> Result<()> {
        let abi = Abi::parse(self.abi_of_all.unwrap_or_default().as_bytes());
        let event = abi.entries.first().context("no event is given for a verdict")?;
        let mut verdicts = foldhash::HashMap::default();
        self.contracts.each(|address, _, periods| {
            let verdict_of = |held: &Combination| {
                let judge = || self.entries.verdict(&held.versions, event);
                *verdicts.entry(held.versions.clone()).or_insert_with(judge) as u64
            };
            if !periods.is_empty() {
                let usual = (Verdict::Open as u64).to_le_bytes();
                out.push(address.as_slice(), &with_periods(usual, periods, verdict_of));
            }
        });
        Ok(())
    }

    /// A combination without entries gets no pair.
    fn write_excerpts(mut self, lookups: &mut Lookups, out: &mut Params) {
        let mut write = |key: [u8; 8], excerpts: Option<&Params>| {
            for (start, excerpt) in excerpts.into_iter().flat_map(Params::pairs) {
                out.push(&[&key, start].concat(), excerpt);
            }
        };
        if let Some(abi) = self.abi_of_all {
            return write(KEY_OF_ALL, Some(self.entries.excerpts_of(abi.as_bytes(), lookups)));
        }
        if self.source_of_all.is_some() {
            let only = Combination { own: self.source_of_all, ..Combination::default() };
            return write(KEY_OF_ALL, self.entries.excerpts(&only, &self.spare, lookups));
        }
        let mut seen = foldhash::HashSet::default();
        self.contracts.each(|_, usual, periods| {
            for held in [usual].into_iter().chain(periods.iter().map(|period| &period.held)) {
                if !seen.contains(held) {
                    seen.insert(held.clone());
                    write(held.key(), self.entries.excerpts(held, &self.spare, lookups));
                }
            }
        });
    }

    fn write_shared(self, lookups: &mut Lookups, out: &mut Params) {
        for ((topics, start), excerpt) in self.entries.shared(lookups).0 {
            let key = [&(topics as u64).to_le_bytes()[..], &start, &[excerpt.is_catalogue.into()]];
            out.push(&key.concat(), &excerpt.text);
        }
    }
}

fn with_periods(
    usual: [u8; 8],
    periods: &[Period],
    mut key_of: impl FnMut(&Combination) -> u64,
) -> Vec<u8> {
    let mut value = usual.to_vec();
    if !periods.is_empty() {
        let keyed =
            periods.iter().map(|one| (one.chain, one.start.0, key_of(&one.held), one.start.1));
        serde_json::to_writer(&mut value, &Vec::from_iter(keyed)).expect("writing to memory");
    }
    value
}

fn addresses(cells: &[Cell]) -> impl Iterator<Item = Address> {
    cells.iter().filter_map(|cell| cell.source().address())
}

/// A string of any bytes. NULL is an empty one.
struct Cell(Vec<u8>);

impl Cell {
    fn source(&self) -> Source {
        Source::read(&self.0)
    }

    fn text(&self) -> std::borrow::Cow<'_, str> {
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
