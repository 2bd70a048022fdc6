//! Heads, reorgs, canonical blocks and fallback nodes. It knows nothing but block hashes.
//!
//! `roster` sorts the nodes by chain, and `run` keeps one chain going on whichever of its
//! `fallback` nodes works. Each pass begins at a `start`, which undoes any reorg.

mod fallback;
mod roster;
mod run;
mod start;

use anyhow::Result;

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
    /// Rows may be stored while the first sync still makes its views.
    pub fn await_leave_to_store(&mut self) -> Result<()> {
        self.options.first_sync.await_acceptance()?;
        if self.options.first_sync.has_ended() { self.await_sync() } else { Ok(()) }
    }

    /// Then remembers this run's flags.
    pub fn await_sync(&mut self) -> Result<()> {
        self.options.first_sync.await_success()?;
        if let Some(scope) = &self.unremembered {
            scope.remember(self.store)?;
        }
        self.unremembered = None;
        Ok(())
    }
}
