//! Syncs a database for `sync` and `scan`, and then keeps it in step for as long as they follow.

use std::collections::HashSet;
use std::mem;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};

use super::abi::print_notice;
use super::changes::Printer;
use super::check;
use crate::clickhouse::Client;
use crate::clickhouse::installation::{Installation, Udf};
use crate::registry::{Folder, Notice, ambiguous_abis};
use crate::sync::{Change, Flags, Given, Request, Synced, Syncer};
use crate::udf::VERSION;
use crate::{scan, status, store};

/// A whole sync notices what a follower's step does not, such as a changed raw table or UDF.
const SYNC_EVERY: Duration = Duration::from_secs(60);
const AFTER_FAILURE: Duration = Duration::from_secs(5);
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

pub struct Keeper<'a> {
    client: &'a Client,
    /// The client of the last sync, which stays on its server. A failure ends it.
    session: Option<Client>,
    dir: &'a Path,
    /// They hold for the first sync. After it the database's do, which another run may change.
    given: Given,
    reset: bool,
    pub printer: Printer,
    pub synced: Synced,
    stamp: Vec<Option<(SystemTime, u64)>>,
    sync_at: Instant,
    step_at: Instant,
    last_warning: String,
    /// A follower tells of each conflict once.
    told_conflicts: HashSet<String>,
}

impl<'a> Keeper<'a> {
    /// The folder is read after this, so that no change to it is missed.
    pub fn new(client: &'a Client, dir: &'a Path, given: Given, reset: bool) -> Self {
        let (printer, synced, last_warning, told_conflicts) = Default::default();
        let (stamp, now) = (Folder::stamp(dir).into(), Instant::now());
        Self {
            client,
            session: None,
            dir,
            given,
            reset,
            printer,
            synced,
            stamp,
            sync_at: now,
            step_at: now,
            last_warning,
            told_conflicts,
        }
    }

    pub fn sync(&mut self, folder: &Folder) -> Result<()> {
        self.sync_whole(folder, false, &|| {})
    }

    /// `on_accepted` is called once the folder and the flags have passed their checks.
    pub fn sync_beside_scan(&mut self, folder: &Folder, on_accepted: &dyn Fn()) -> Result<()> {
        self.sync_whole(folder, false, on_accepted)
    }

    fn sync_whole(&mut self, folder: &Folder, follows: bool, on_accepted: &dyn Fn()) -> Result<()> {
        let client = &match self.session.take() {
            Some(session) => session,
            None => self.client.on_one_server()?,
        };
        let installed = Installation::of(client)?;
        if !matches!(&installed.udf, Udf::Running { version, lacks, .. } if version == VERSION && lacks.is_empty())
        {
            let (state, cure) = (check::udf_line(&installed.udf), check::cure(&installed));
            bail!(
                "this program is {VERSION}, and the server's UDF is {state}; {}",
                cure.unwrap_or_default()
            );
        }
        let (given, dir) = (&self.given, self.dir.canonicalize()?);
        let flags = &|remembered: Flags| {
            complete(client, Flags { folder: Some(dir.clone()), ..remembered.with(given)? })
        };
        let datasets = scan::status_rows(client, status::MAX_AGE)?;
        let request = Request { folder, flags, reset: self.reset, datasets, follows, on_accepted };
        let (dry_run, report) =
            (self.printer.dry_run, &mut |change: Change| self.printer.print(change));
        let mut syncer = Syncer { client, dry_run, report, created: Default::default() };
        // A scan goes on by these flags even if this run fails.
        let flags = self.synced.flags.clone();
        let earlier = mem::replace(&mut self.synced, Synced::with(flags));
        self.synced = syncer.run(&request, &installed, earlier)?;
        (self.given, self.reset, self.sync_at) = (Given::new(), false, Instant::now() + SYNC_EVERY);
        self.session = Some(client.clone());
        Ok(())
    }

    /// A scan waits with this until it has read the upgrades, which may settle them.
    pub fn warn_of_ambiguous_abis(&mut self, folder: &Folder) -> Result<()> {
        let sources = &self.synced.flags.views.sources;
        for warning in ambiguous_abis(folder, sources, self.client)? {
            if self.told_conflicts.insert(warning.clone()) {
                print_notice(Notice::Warning(warning));
            }
        }
        Ok(())
    }

    /// After a scan, the stored tables get its last blocks, and the views its factories' children.
    pub fn finish(&mut self) -> Result<()> {
        if !self.step(|syncer, synced| syncer.finish(synced))? {
            self.sync(&Folder::read(self.dir, &mut drop)?)?;
        }
        // A follower has said so already if the folder cannot be read.
        Folder::read(self.dir, &mut drop)
            .map_or(Ok(()), |folder| self.warn_of_ambiguous_abis(&folder))
    }

    /// Returns false if it takes a whole sync to bring the stored tables in step.
    fn step(&mut self, step: impl Fn(&mut Syncer, &mut Synced) -> Result<bool>) -> Result<bool> {
        let Some(client) = &self.session else { return Ok(false) };
        let report = &mut |change: Change| self.printer.print(change);
        let mut syncer = Syncer { client, dry_run: false, report, created: Default::default() };
        step(&mut syncer, &mut self.synced)
    }

    /// Does what is due, if anything is. `on_folder` gets the folder whenever it has been read
    /// again, and may refuse it. A failure is a warning, and is tried again.
    pub fn follow(&mut self, on_folder: &mut dyn FnMut(&Folder) -> Result<()>) {
        let (started, stamp) = (Instant::now(), Vec::from(Folder::stamp(self.dir)));
        let outcome =
            if mem::replace(&mut self.stamp, stamp.clone()) != stamp || started >= self.sync_at {
                self.sync_again(on_folder)
            } else if started >= self.step_at {
                self.step_and_audit().inspect_err(|_| self.end_session())
            } else {
                Ok(())
            };
        if let Err(error) = outcome {
            self.sync_at = Instant::now() + AFTER_FAILURE;
            for (table, _) in self.synced.flags.stored() {
                store::note_failure(self.client, table, &error);
            }
            let warning = format!("warning: the database must wait for its sync: {error:#}");
            if mem::replace(&mut self.last_warning, warning.clone()) != warning {
                eprintln!("{warning}");
            }
        }
    }

    /// While the folder cannot be read, the steps go on with the last one.
    fn sync_again(&mut self, on_folder: &mut dyn FnMut(&Folder) -> Result<()>) -> Result<()> {
        let folder = Folder::read(self.dir, &mut |notice| {
            if matches!(notice, Notice::Error(_)) {
                print_notice(notice);
            }
        })?;
        self.sync_whole(&folder, true, &|| {}).inspect_err(|_| self.end_session())?;
        on_folder(&folder)?;
        self.warn_of_ambiguous_abis(&folder)
    }

    fn step_and_audit(&mut self) -> Result<()> {
        if self.session.is_none() {
            return Ok(());
        }
        let started = Instant::now();
        if !self.step(|syncer, synced| syncer.follow(synced))? {
            self.sync_at = started;
            return Ok(());
        }
        // Where each step is a pass of checksums, it leaves the server half of the time.
        let is_cheap = self.synced.stored.iter().all(store::Stored::has_short_steps);
        let rest = if is_cheap { Duration::ZERO } else { started.elapsed() };
        self.step_at = Instant::now() + rest.max(SHORTEST_PAUSE);
        self.synced.stored.iter_mut().try_for_each(store::Stored::audit)
    }

    /// The server may have restarted, and the staging tables may hold half a step.
    fn end_session(&mut self) {
        (self.session, self.synced) = (None, Synced::with(self.synced.flags.clone()));
    }
}

/// Adds what the database's own tables say: those of a scan, and a stored table of release 0.2.
pub fn complete(client: &Client, mut flags: Flags) -> Result<Flags> {
    if flags
        .views
        .sources
        .canonical_blocks
        .as_ref()
        .is_none_or(|table| table.name == "canonical_blocks")
        && scan::is_source(client, flags.views.sources.logs.as_ref())?
    {
        flags.views = scan::views(client, flags.views)?;
    }
    if flags.into.is_empty() && flags.views.sources.logs.is_some() {
        flags.into = store::tables_of_release_2(client)?.into_iter().next().unwrap_or_default();
    }
    Ok(flags)
}
