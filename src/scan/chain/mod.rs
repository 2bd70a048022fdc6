//! Heads, reorgs, canonical blocks and fallback nodes. It knows nothing but block hashes.
//!
//! `roster` sorts the nodes by chain, and `run` keeps one chain going on whichever of its
//! `fallback` nodes works. Each pass begins at a `start`, which undoes any reorg.

mod fallback;
mod roster;
mod run;
mod start;

use anyhow::{Result, bail};

pub use roster::Roster;
pub use run::{forget_silent_nodes, scan};
pub use start::{MAX_REPLACEABLE, Occasion, Start};

use super::memory::Memory;
use super::scope::Scope;
use super::store::Store;
use super::{Options, Progress, Report};

pub struct Chain<'a> {
    pub store: Store<'a>,
    pub options: &'a Options,
    pub report: Report<'a>,
    pub progress: Progress,
    pub memory: Memory,
    /// This run's flags, while the database has others.
    unremembered: Option<Scope>,
}

impl Chain<'_> {
    /// A scan fetches while its first `sync` runs. That may refuse the folder or the flags, so no
    /// row is stored and nothing is remembered before it has succeeded.
    pub fn await_sync(&mut self) -> Result<()> {
        if !self.options.has_synced.wait() {
            bail!("the sync has failed");
        }
        if let Some(scope) = &self.unremembered {
            scope.remember(self.store)?;
        }
        self.unremembered = None;
        Ok(())
    }
}
