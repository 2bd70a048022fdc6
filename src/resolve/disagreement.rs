//! Input that tells no chain takes every row of its address, which is safe only if they agree.

use std::collections::HashMap;
use std::fmt;

use alloy_primitives::Address;
use indexmap::IndexSet;

use super::lookup::Rivalry;
use super::{Chain, Entries, Held};

/// Two chains on which an address reads one event or function differently.
#[derive(Clone)]
pub struct Disagreement {
    contract: Address,
    chains: [Chain; 2],
    entry_name: String,
}

impl Disagreement {
    /// An entry that only one chain has is no disagreement.
    pub fn find(contract: Address, held: &Held, entries: &Entries) -> Option<Self> {
        let Held::ByPeriod(periods) = held else { return None };
        let known = Vec::from_iter(periods.iter().filter(|one| one.chain != Chain::Unknown));
        let listed = known.iter().filter(|period| period.sources.is_some());
        if IndexSet::<_>::from_iter(listed.map(|period| period.chain)).len() < 2 {
            return None;
        }
        let mut seen = HashMap::new();
        for on_chain in known.chunk_by(|a, b| a.chain == b.chain) {
            let chain = on_chain[0].chain;
            // The entries that each selector has over time.
            let mut readings = indexmap::IndexMap::<_, (String, IndexSet<String>)>::new();
            for sources in on_chain.iter().filter_map(|period| period.sources.as_ref()) {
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
