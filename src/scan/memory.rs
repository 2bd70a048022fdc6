//! What one pass over a chain leaves for the next, so that a follower's step is short.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::children::{self, Children};
use super::contracts::Contracts;
use super::coverage::Coverage;
use super::store::{Marks, Store};
use super::tokens::Tokens;
use super::upgrades::{Doubt, Proxies};

/// Another writer, such as a repair, may have stored something that was missing.
const REFRESH_EVERY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Memory {
    /// `None` until it is read, and after any error.
    pub stored: Option<Stored>,
    pub family: Family,
    pub tokens: Tokens,
    pub told_doubts: HashSet<Doubt>,
    pub has_told_of_finality: bool,
    /// The first block that has not been read a second time since it was settled.
    pub reread_from: Option<u64>,
    /// How far a repair has come, for the other contracts and for the factories.
    pub repaired_until: [u64; 2],
    /// The lowest block that a reorg took while we ran.
    pub replaced_from: Option<u64>,
    pub is_known_healthy: bool,
    pub has_all_senders: bool,
}

/// A copy of the small tables, for one version of the checkpoint.
pub struct Stored {
    version: u64,
    read_at: Instant,
    /// By the key of a filter.
    coverage: HashMap<String, Coverage>,
    pub marks: Marks,
    pub proxies: Proxies,
    pub finalized: Option<u64>,
}

impl Stored {
    pub fn read(store: Store, version: u64) -> Result<Self> {
        Ok(Self {
            version,
            read_at: Instant::now(),
            coverage: HashMap::new(),
            marks: Marks::read(store)?,
            proxies: Proxies::new(store.sightings()?),
            finalized: store.finalized()?,
        })
    }

    pub fn holds_for(&self, version: u64) -> bool {
        self.version == version && self.read_at.elapsed() < REFRESH_EVERY
    }

    pub fn coverage(&mut self, store: Store, key: &str) -> Result<&mut Coverage> {
        Ok(match self.coverage.entry(key.into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(store.coverage(Some(key), store.sets()?)?),
        })
    }
}

/// The factories' children.
#[derive(Default)]
pub struct Family {
    pub children: Children,
    /// When all stored logs were last searched, and the first block not searched since.
    searched: Option<(Instant, u64)>,
}

impl Family {
    pub fn search_again_from(&mut self, block: u64) {
        if let Some((_, first)) = &mut self.searched {
            *first = block.min(*first);
        }
    }

    pub fn search(
        &mut self,
        store: Store,
        contracts: &Contracts,
        first: u64,
        end: u64,
    ) -> Result<()> {
        let recent = self.searched.filter(|(at, _)| at.elapsed() < REFRESH_EVERY);
        if recent.is_none() {
            self.children.clear();
        }
        let (at, from) = recent.unwrap_or((Instant::now(), 0));
        children::find(store, &contracts.factories, from.max(first)..end, &mut self.children)?;
        self.searched = Some((at, end));
        Ok(())
    }
}
