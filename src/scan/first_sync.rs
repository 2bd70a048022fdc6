//! A scan begins while its first `sync` runs, and waits for that only where it must.

use std::sync::OnceLock;

use anyhow::{Result, ensure};

#[derive(Default)]
pub struct FirstSync {
    has_accepted: OnceLock<bool>,
    has_succeeded: OnceLock<bool>,
}

impl FirstSync {
    /// The sync has checked the folder and the flags, and refuses neither.
    pub fn accept(&self) {
        self.has_accepted.get_or_init(|| true);
    }

    pub fn end(&self, has_succeeded: bool) {
        self.has_succeeded.get_or_init(|| has_succeeded);
        self.has_accepted.get_or_init(|| has_succeeded);
    }

    pub fn has_failed(&self) -> bool {
        self.has_succeeded.get() == Some(&false)
    }

    /// No row is stored before this.
    pub(super) fn await_acceptance(&self) -> Result<()> {
        ensure!(*self.has_accepted.wait() && !self.has_failed(), "the sync has failed");
        Ok(())
    }

    /// Nothing is remembered before this, as the sync makes that table and `--reset` empties it.
    pub(super) fn await_success(&self) -> Result<()> {
        ensure!(*self.has_succeeded.wait(), "the sync has failed");
        Ok(())
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_succeeded.get().is_some()
    }
}
