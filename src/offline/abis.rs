//! The ABIs that a record is tried with, in order.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use alloy_primitives::{Address, hex};
use anyhow::Result;

use super::{Payload, Record};
use crate::abi::Kind;
use crate::registry::{Folder, Notify};
use crate::resolve::{
    Chain, Combination, Disagreement, Entries, Excerpt, Lookups, Resolver, Shared, excerpt_for,
};

/// A label for the row, and ABI text.
type Candidate<'a> = (&'a str, &'a [u8]);

pub struct Abis {
    registry: Option<Registry>,
    /// Labels and texts of the ABIs that serve any contract.
    general: Vec<(String, String)>,
}

struct Registry {
    contracts: Resolver,
    events: OfKind,
    functions: OfKind,
}

struct OfKind {
    entries: Entries,
    shared: Shared,
    excerpts: HashMap<Combination, Vec<Excerpt>>,
    lookups: Lookups,
    /// The contracts whose rows need not tell their chain.
    agree: HashSet<Address>,
}

impl Abis {
    /// These alone, for every contract.
    pub fn given(labelled_texts: Vec<(String, String)>) -> Self {
        Self { registry: None, general: labelled_texts }
    }

    /// The registry's files in `dir`, such as it has, and then the catalogue.
    pub fn of_folder(dir: &Path, notify: Notify) -> Result<Self> {
        let general = vec![("known".into(), "known".into())];
        if !Folder::is_at(dir) {
            return Ok(Self::given(general));
        }
        let folder = Folder::read(dir, notify)?;
        let [events, functions] = [Kind::Event, Kind::Function].map(|kind| {
            let (entries, mut lookups) = (folder.entries(kind)?, Lookups::default());
            let shared = entries.shared(&mut lookups);
            anyhow::Ok(OfKind {
                entries,
                shared,
                excerpts: HashMap::new(),
                lookups,
                agree: HashSet::new(),
            })
        });
        let registry =
            Registry { contracts: folder.contracts()?, events: events?, functions: functions? };
        Ok(Self { registry: Some(registry), general })
    }

    /// A record that tells no chain takes every ABI of its address, so those must agree.
    pub(super) fn check_chain(&mut self, record: &Record) -> Result<(), Disagreement> {
        let Record { origin, payload } = record;
        let Some(Registry { contracts, events, functions }) = &mut self.registry else {
            return Ok(());
        };
        let of_kind = if let Payload::Log { .. } = payload { events } else { functions };
        if Chain::new(origin.chain_id.unwrap_or_default()) == Chain::Unknown
            && let Some(address) = origin.address.as_str().and_then(|text| text.parse().ok())
            && !of_kind.agree.contains(&address)
            && let Some(held) = contracts.held_by(address)
        {
            Disagreement::find(address, &held, &of_kind.entries).map_or(Ok(()), Err)?;
            of_kind.agree.insert(address);
        }
        Ok(())
    }

    pub(super) fn candidates(&mut self, record: &Record) -> impl Iterator<Item = Candidate<'_>> {
        let registered = self.registry.as_mut().map(|registry| registry.candidates(record));
        let general = self.general.iter().map(|(label, abi)| (label.as_str(), abi.as_bytes()));
        registered.into_iter().flatten().flatten().chain(general)
    }
}

impl Registry {
    fn candidates(&mut self, Record { origin, payload }: &Record) -> [Option<Candidate<'_>>; 2] {
        let (of_kind, topics, selector) = match payload {
            Payload::Log { topics, .. } => {
                let count = topics.iter().filter(|topic| !topic.is_empty()).count();
                (&mut self.events, count, topics.first().map(String::as_str))
            }
            Payload::Call { input } => (&mut self.functions, 0, input.get(.."0x12345678".len())),
        };
        let OfKind { entries, shared, excerpts, lookups, .. } = of_kind;
        let selector = selector.and_then(|text| hex::decode(text).ok()).unwrap_or_default();
        let own = origin.address.as_str().and_then(|text| text.parse().ok()).and_then(|address| {
            let chain = Chain::new(origin.chain_id.unwrap_or_default());
            let held = self.contracts.at(address, chain, origin.block_number.as_u64())?;
            if !excerpts.contains_key(&held) {
                excerpts.insert(held.clone(), entries.excerpts(&held, &[], lookups)?.to_vec());
            }
            Some(held)
        });
        let shared = shared.get(topics, &selector).filter(|excerpt| !excerpt.is_catalogued);
        [
            own.map(|held| ("contract", excerpt_for(&excerpts[&held], &selector).as_bytes())),
            shared.map(|excerpt| ("registry", excerpt.text.as_bytes())),
        ]
    }
}
