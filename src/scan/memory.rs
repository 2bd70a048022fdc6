//! What one pass over a chain leaves for the next, so that a follower's step is short.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::after::children::{self, Children};
use super::after::tokens::Tokens;
use super::after::upgrades::Proxies;
use super::contracts::Factory;
use super::fill::coverage::Coverage;
use super::store::{GapCounts, Samples, Store};
use crate::resolve::MissingAbi;

/// Another writer, such as a repair, may have stored something that was missing.
const REFRESH_EVERY: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Memory {
    /// `None` until it is read, and after any error.
    pub stored: Option<Stored>,
    pub family: Family,
    pub tokens: Tokens,
    pub told_of_abis: HashSet<MissingAbi>,
    pub has_told_of_finality: bool,
    /// The first block that has not been read a second time since it became final.
    pub reread_from: Option<u64>,
    /// What this repair has read, by the coverage's key.
    pub repaired: HashMap<String, Coverage>,
    /// The lowest block that a reorg took while we ran.
    pub replaced_from: Option<u64>,
    pub is_known_healthy: bool,
    pub has_all_senders: bool,
    /// Whether a stored log has proved to have the hash of its block's header.
    pub logs_have_true_hashes: bool,
}

/// A copy of the small tables, for one version of the checkpoint.
pub struct Stored {
    version: u64,
    read_at: Instant,
    /// By its key.
    coverage: HashMap<String, Coverage>,
    pub samples: Samples,
    pub proxies: Proxies,
    pub finalized: Option<u64>,
    pub gap_counts: GapCounts,
    /// Whether blocks that a reorg replaced may still lack their new hashes.
    pub may_lack_hashes: bool,
    /// The node would not look for some senders. They are asked for when this copy is renewed.
    pub owes_senders: bool,
}

impl Stored {
    pub fn read(store: Store, version: u64) -> Result<Self> {
        Ok(Self {
            version,
            read_at: Instant::now(),
            coverage: HashMap::new(),
            samples: Samples::read(store)?,
            proxies: Proxies::new(store.upgrades()?),
            finalized: store.finalized()?,
            gap_counts: store.gap_counts()?,
            may_lack_hashes: true,
            owes_senders: false,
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
        factories: &[Factory],
        first: u64,
        end: u64,
    ) -> Result<()> {
        let recent = self.searched.filter(|(at, _)| at.elapsed() < REFRESH_EVERY);
        if recent.is_none() {
            self.children.clear();
        }
        let (at, from) = recent.unwrap_or((Instant::now(), 0));
        children::find(store, factories, from.max(first)..end, &mut self.children)?;
        self.searched = Some((at, end));
        Ok(())
    }
}
