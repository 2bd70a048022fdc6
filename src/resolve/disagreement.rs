//! Input that tells no chain takes every row of its address, which is safe only if they agree.

use std::collections::HashMap;
use std::fmt;

use alloy_primitives::Address;
use indexmap::IndexSet;

use super::lookup::Rivalry;
use super::{Chain, Combination, Entries, Held};

/// Two chains on which an address reads one event or function differently.
#[derive(Clone)]
pub struct Disagreement {
    contract: Address,
    chains: [Chain; 2],
    entry_name: String,
}

impl Disagreement {
    /// An entry that only one chain has is no disagreement, and neither is a version that only one
    /// chain has a record of.
    pub fn find(contract: Address, held: &Held, entries: &Entries) -> Option<Self> {
        let Held::ByPeriod(periods) = held else { return None };
        let listed = || periods.iter().filter_map(|one| Some((one.chain, one.sources.clone()?)));
        let on_named_chains = listed().filter(|(chain, _)| matches!(chain, Chain::Id(_)));
        let usual = listed()
            .filter(|(chain, _)| *chain != Chain::Unknown)
            .map(|(chain, sources)| (chain, Combination { versions: Vec::new(), ..sources }));
        Self::among(contract, &Vec::from_iter(on_named_chains), entries)
            .or_else(|| Self::among(contract, &Vec::from_iter(usual), entries))
    }

    /// `periods` are sorted by chain.
    fn among(
        contract: Address,
        periods: &[(Chain, Combination)],
        entries: &Entries,
    ) -> Option<Self> {
        let is_one_chain = periods.iter().all(|(chain, _)| *chain == periods[0].0);
        if is_one_chain || periods.iter().all(|(_, sources)| *sources == periods[0].1) {
            return None;
        }
        let mut seen = HashMap::new();
        for on_chain in periods.chunk_by(|a, b| a.0 == b.0) {
            let chain = on_chain[0].0;
            // The entries that each selector has over time.
            let mut readings = indexmap::IndexMap::<_, (String, IndexSet<String>)>::new();
            for (_, sources) in on_chain {
                for rivals in entries.rivals(sources) {
                    let new = || (rivals[0].name.clone(), IndexSet::new());
                    let (_, texts) = readings.entry(Rivalry::of(&rivals[0])).or_insert_with(new);
                    texts.extend(rivals.iter().map(|entry| entry.to_compact_json()));
                }
            }
            for (rivalry, (entry_name, texts)) in readings {
                let (first_chain, first_texts) =
                    seen.entry(rivalry).or_insert_with(|| (chain, texts.clone()));
                if *first_texts != texts {
                    return Some(Self { contract, chains: [chain, *first_chain], entry_name });
                }
            }
        }
        None
    }
}

impl fmt::Display for Disagreement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [here, there] = self.chains.map(|chain| match chain {
            Chain::Id(id) => format!("chain {id}"),
            Chain::Other | Chain::Unknown => "other chains".into(),
        });
        let Self { contract, entry_name, .. } = self;
        write!(f, "{contract:#x} has one {entry_name} on {here} and another on {there}")
    }
}
