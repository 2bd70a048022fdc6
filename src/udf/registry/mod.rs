//! Turns the registry's rows into the small tables that a view joins its rows with.
//!
//! In SQL this took ClickHouse longer to plan than a small query takes to run. The tables come from
//! separate calls, so a combination of ABI sources is named by a hash of them, and not by a number.
//! `sql/dbt/macros/pipeline/registry.sql` is the other half.

mod column;
mod facts;

use alloy_primitives::Address;
use anyhow::{Context, Result};

use crate::abi::{Abi, Kind};
use crate::resolve::{
    Chain, Combination, Disagreement, Excerpt, Held, LayoutMatch, Lookups, Period,
};
use column::Column;
use facts::Registry;

/// The `abi_key` of an address that is not listed on a chain, and of an ABI that holds for all rows.
const NO_KEY: u64 = 0;

/// Each has an executable function, which answers with an array of named tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    Contracts,
    Excerpts,
    SharedEntries,
    LayoutMatches,
    ChainConflicts,
}

impl Question {
    #[cfg(feature = "cli")]
    pub fn sql_type(self) -> &'static str {
        match self {
            Self::Contracts => {
                "Array(Tuple(contract String, only_chain UInt64, abi_key UInt64, \
                periods Array(Tuple(chain_id UInt64, is_any_chain Bool, from_block UInt64, \
                from_log_index UInt64, abi_key UInt64))))"
            }
            Self::Excerpts => {
                "Array(Tuple(abi_key UInt64, selector_start UInt64, topic_counts Array(UInt64), \
                excerpt String, is_ambiguous Bool))"
            }
            Self::SharedEntries => {
                "Array(Tuple(topic_count UInt64, selector_start UInt64, excerpt String, \
                is_catalogued Bool))"
            }
            Self::LayoutMatches => {
                "Array(Tuple(contract String, periods Array(Tuple(chain_id UInt64, \
                is_any_chain Bool, from_block UInt64, from_log_index UInt64, layout String))))"
            }
            Self::ChainConflicts => "Array(Tuple(conflict String))",
        }
    }

    /// A column with one array, or with none if there are no `facts`.
    pub(super) fn answer(
        self,
        kind: Kind,
        facts: Option<&[u8]>,
        lookups: &mut Lookups,
    ) -> Result<Column> {
        let registry = Registry::read(kind, facts.unwrap_or_default())?;
        let tuples = match self {
            Self::Contracts => contracts(registry),
            Self::Excerpts => excerpts(registry, lookups),
            Self::SharedEntries => shared_entries(&registry, facts.map(|_| lookups)),
            Self::LayoutMatches => layout_matches(registry)?,
            Self::ChainConflicts => chain_conflicts(registry),
        };
        Ok(Column::lists(facts.map(|_| tuples.len()), tuples))
    }
}

fn contracts(mut registry: Registry) -> Column {
    struct Row {
        contract: Address,
        only_chain: u64,
        abi_key: u64,
        periods: Vec<Period>,
    }
    let mut keys = foldhash::HashMap::<Combination, u64>::default();
    let mut rows = Vec::new();
    registry.contracts.each(|contract, held| {
        rows.push(match held {
            Held::Always { only_chain, sources } => {
                let abi_key = *keys.entry(sources).or_insert_with_key(Combination::key);
                Row { contract, only_chain, abi_key, periods: Vec::new() }
            }
            Held::ByPeriod(periods) => Row { contract, only_chain: 0, abi_key: NO_KEY, periods },
        });
    });
    let periods = || rows.iter().map(|row| &row.periods[..]);
    let key_of = |period: &Period| period.sources.as_ref().map_or(NO_KEY, Combination::key);
    let abi_keys = Column::numbers(periods().flatten().map(key_of));
    Column::Tuples(vec![
        ("contract", Column::texts(rows.iter().map(|row| row.contract))),
        ("only_chain", Column::numbers(rows.iter().map(|row| row.only_chain))),
        ("abi_key", Column::numbers(rows.iter().map(|row| row.abi_key))),
        ("periods", period_lists(periods(), ("abi_key", abi_keys))),
    ])
}

/// Where each period starts, and then what holds in it.
fn period_lists<'a>(
    lists: impl Iterator<Item = &'a [Period]> + Clone,
    held: (&'static str, Column),
) -> Column {
    let periods = || lists.clone().flatten();
    let tuples = Column::Tuples(vec![
        ("chain_id", Column::numbers(periods().map(|period| period.chain.id()))),
        ("is_any_chain", Column::flags(periods().map(|period| period.chain == Chain::Other))),
        ("from_block", Column::numbers(periods().map(|period| period.start.0))),
        ("from_log_index", Column::numbers(periods().map(|period| period.start.1))),
        held,
    ]);
    Column::lists(lists.map(<[Period]>::len), tuples)
}

/// A combination without entries gets no row, unless its rows need a warning.
fn excerpts(registry: Registry, lookups: &mut Lookups) -> Column {
    struct Row {
        abi_key: u64,
        excerpt: Excerpt,
        is_ambiguous: bool,
    }
    let Registry { mut contracts, entries, spare, source_of_all, abi_of_all } = registry;
    let mut rows = Vec::new();
    let mut add = |abi_key, excerpts: &[Excerpt], is_ambiguous| {
        rows.extend(excerpts.iter().cloned().map(|excerpt| Row { abi_key, excerpt, is_ambiguous }));
    };
    if let Some(abi) = abi_of_all {
        add(NO_KEY, entries.excerpts_of(abi.as_bytes(), lookups), false);
    } else if let Some(source) = source_of_all {
        let sources = Combination::of(source, Chain::Unknown);
        add(NO_KEY, entries.excerpts(&sources, &spare, lookups).unwrap_or_default(), false);
    } else {
        let mut seen = foldhash::HashSet::default();
        contracts.each(|_, held| {
            for sources in held.combinations() {
                if seen.contains(sources) {
                    continue;
                }
                seen.insert(sources.clone());
                match entries.excerpts(sources, &spare, lookups) {
                    Some(excerpts) => add(sources.key(), excerpts, sources.lacks_abi),
                    None if sources.lacks_abi => {
                        add(sources.key(), entries.excerpts_of(b"[]", lookups), true);
                    }
                    None => {}
                }
            }
        });
    }
    let counts = || rows.iter().map(|row| &row.excerpt.topic_counts);
    let each_count = Column::numbers(counts().flatten().map(|&count| count as u64));
    Column::Tuples(vec![
        ("abi_key", Column::numbers(rows.iter().map(|row| row.abi_key))),
        ("selector_start", Column::numbers(rows.iter().map(|row| row.excerpt.selector_start))),
        ("topic_counts", Column::lists(counts().map(|counts| counts.len()), each_count)),
        ("excerpt", Column::texts(rows.iter().map(|row| &row.excerpt.text))),
        ("is_ambiguous", Column::flags(rows.iter().map(|row| row.is_ambiguous))),
    ])
}

fn shared_entries(registry: &Registry, lookups: Option<&mut Lookups>) -> Column {
    let shared = lookups.map(|lookups| registry.entries.shared(lookups).0).unwrap_or_default();
    Column::Tuples(vec![
        ("topic_count", Column::numbers(shared.keys().map(|&(topics, _)| topics as u64))),
        ("selector_start", Column::numbers(shared.keys().map(|&(_, start)| start))),
        ("excerpt", Column::texts(shared.values().map(|excerpt| &excerpt.text))),
        ("is_catalogued", Column::flags(shared.values().map(|excerpt| excerpt.is_catalogued))),
    ])
}

/// What the versions of each contract say of the one event of the fact `abi`.
fn layout_matches(registry: Registry) -> Result<Column> {
    let Registry { mut contracts, entries, abi_of_all, .. } = registry;
    let abi = Abi::parse(abi_of_all.unwrap_or_default().as_bytes());
    let mut rows = Vec::new();
    contracts.each(|contract, held| rows.push((contract, held.into_periods())));
    rows.retain(|(_, periods)| periods.iter().any(|period| !period.versions().is_empty()));

    let mut known = foldhash::HashMap::<_, LayoutMatch>::default();
    let mut layouts = Vec::new();
    for period in rows.iter().flat_map(|(_, periods)| periods) {
        let event = abi.entries.first().context("no event is given to match")?;
        let judge = || entries.layout_match(period.versions(), event);
        layouts.push(known.entry(period.versions()).or_insert_with(judge).name());
    }
    let periods = rows.iter().map(|(_, periods)| &periods[..]);
    Ok(Column::Tuples(vec![
        ("contract", Column::texts(rows.iter().map(|(contract, _)| contract))),
        ("periods", period_lists(periods, ("layout", Column::texts(layouts)))),
    ]))
}

fn chain_conflicts(Registry { mut contracts, entries, .. }: Registry) -> Column {
    let mut found = Vec::new();
    contracts.each(|contract, held| found.extend(Disagreement::find(contract, &held, &entries)));
    Column::Tuples(vec![("conflict", Column::texts(found.iter().map(Disagreement::to_string)))])
}
