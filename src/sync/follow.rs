//! Keeps the stored tables in step between two whole syncs.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Flags, Syncer};
use crate::sql::{ChildrenRefresh, Target};
use crate::store::{Lease, Pace, Stored};

/// A follower keeps the lease and its staging table from block to block, but not when none comes.
const IDLE_LEASE: Duration = Duration::from_secs(30);

/// What a run leaves for a follower.
#[derive(Default)]
pub struct Synced {
    pub flags: Flags,
    pub stored: Vec<Stored>,
    pub(super) children: ChildrenRefresh,
    pub(super) lease: Option<Lease>,
    pub(super) worked_at: Option<Instant>,
}

impl Synced {
    /// One with nothing to follow.
    pub fn with(flags: Flags) -> Self {
        Self { flags, ..Self::default() }
    }
}

impl Syncer<'_> {
    /// A follower's step. Returns false, and does nothing, if another run has changed the flags.
    pub fn follow(&mut self, synced: &mut Synced) -> Result<bool> {
        if let Some(lease) = &synced.lease {
            let is_idle = synced.worked_at.is_some_and(|at| at.elapsed() > IDLE_LEASE);
            if is_idle || lease.is_wanted()? {
                synced.lease = None;
            }
        }
        let mut is_behind = false;
        for table in &synced.stored {
            is_behind = is_behind || table.is_behind()?;
        }
        if is_behind && synced.lease.is_none() {
            synced.lease = Lease::take_if_free(self.client)?;
            if !self.has_flags(&synced.flags)? {
                return Ok(false);
            }
        }
        if is_behind && synced.lease.is_some() {
            if synced.stored[0].has_factories()? {
                synced.children.run(self.client)?;
            }
            self.catch_up(synced, Pace { is_thorough: false, follows: true })?;
        }
        Ok(true)
    }

    /// The last step, which leaves nothing for later. It returns false as `follow` does.
    pub fn finish(&mut self, synced: &mut Synced) -> Result<bool> {
        synced.lease.take_if(|lease| lease.is_wanted().unwrap_or(true));
        if synced.lease.is_none() && !synced.stored.is_empty() {
            let target = Target::new(Some(self.client), None)?;
            synced.lease = Some(self.take_lease(&target)?);
            if !self.has_flags(&synced.flags)? {
                return Ok(false);
            }
        }
        synced.children.run(self.client)?;
        self.catch_up(synced, Pace { is_thorough: true, follows: false })?;
        Ok(true)
    }

    fn catch_up(&mut self, synced: &mut Synced, pace: Pace) -> Result<()> {
        let Some(lease) = &synced.lease else { return Ok(()) };
        for table in &mut synced.stored {
            self.store(table, |table, report| table.catch_up(lease, pace, report))?;
        }
        synced.worked_at = Some(Instant::now());
        Ok(())
    }

    pub(super) fn has_flags(&self, flags: &Flags) -> Result<bool> {
        Ok(Flags::recall(self.client)?.differences(flags).is_empty())
    }
}
