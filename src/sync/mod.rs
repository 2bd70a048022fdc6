//! Brings a database in step with a folder and with the flags that it remembers: the functions,
//! the registry, the views, and then the stored tables.
//!
//! All that can be refused is checked before the first write. Each step then looks at what is
//! there, so a run that was killed is finished by the next.

mod flags;
mod follow;
mod ledger;
mod objects;
mod plan;
mod tables;
mod typed;

use std::collections::{BTreeSet, HashSet};
use std::time::Instant;

use alloy_primitives::Address;
use anyhow::{Result, bail, ensure};
use serde_json::Value;

pub use flags::{Flags, Given};
pub use follow::Synced;

use crate::clickhouse::installation::Installation;
use crate::clickhouse::{Client, memory};
use crate::registry::{Folder, Notice};
use crate::sql::{self, ChildrenRefresh, Pipeline, Script, Target};
use crate::status;
use crate::store::{self, Estimate, Lease, Progress, Stored};
use ledger::Ledger;
use plan::Plan;
use typed::Typed;

pub enum Change<'a> {
    /// `kind` is `function`, `table` or `view`.
    Created {
        kind: &'static str,
        names: &'a [&'a str],
    },
    Replaced {
        kind: &'static str,
        names: &'a [&'a str],
    },
    Dropped {
        names: &'a [&'a str],
    },
    /// `new` may name several views.
    Renamed {
        old: &'a str,
        new: &'a str,
    },
    Columns {
        view: &'a str,
        added: Vec<String>,
        removed: Vec<String>,
    },
    Flag {
        name: &'a str,
        old: &'a Value,
        new: &'a Value,
    },
    Rows {
        table: &'a str,
        added: usize,
        removed: usize,
    },
    Storing {
        table: &'a str,
        progress: &'a Progress,
    },
    Stored {
        table: &'a str,
        progress: &'a Progress,
    },
    /// `None` if the table's view is not there yet.
    WouldStore {
        table: &'a str,
        estimate: Option<Estimate>,
    },
    /// The table stays as it is, under a name that no flag has any more.
    NoLongerKept {
        table: &'a str,
    },
    /// Another process is the writer.
    Waiting,
    Notice(Notice),
}

pub struct Syncer<'a> {
    pub client: &'a Client,
    pub dry_run: bool,
    pub report: &'a mut dyn FnMut(Change),
    /// The tables that this run has created, or would have.
    pub created: HashSet<String>,
}

pub struct Request<'a> {
    pub folder: &'a Folder,
    /// Makes this run's flags from the remembered ones.
    pub flags: &'a dyn Fn(Flags) -> Result<Flags>,
    pub reset: bool,
    /// A query of a scan's rows for `decode_status`.
    pub datasets: Option<String>,
    /// A follower makes this run, and another soon.
    pub follows: bool,
    /// Called once the folder and the flags have passed their checks.
    pub on_accepted: &'a dyn Fn(),
}

/// The flags of a run, and what they come to.
struct Wanted {
    old: Flags,
    flags: Flags,
    views: Script,
    /// One for each stored table.
    pipelines: Vec<Pipeline>,
}

impl Syncer<'_> {
    /// `earlier` is what this process's last run left.
    pub fn run(
        &mut self,
        request: &Request,
        installed: &Installation,
        mut earlier: Synced,
    ) -> Result<Synced> {
        let client = self.client;
        let target = Target::new(Some(client), None)?;
        let mut wanted = self.wanted(request, &target)?;
        let mut lease = earlier.lease.take().filter(|lease| !lease.is_wanted().unwrap_or(true));
        let stores = wanted.old.stored().chain(wanted.flags.stored()).next().is_some();
        if lease.is_none() && stores && !self.dry_run {
            lease = Some(self.take_lease(&target)?);
            if !self.has_flags(&wanted.old)? {
                wanted = self.wanted(request, &target)?;
            }
        }
        let Wanted { old, flags, views, pipelines } = wanted;
        // Taking the lease does this too.
        if !self.dry_run && lease.is_none() {
            store::catch_up_replica(client)?;
        }

        let notify = &mut |notice| (self.report)(Change::Notice(notice));
        let typed = Typed::plan(request.folder, &flags, &target, notify)?;
        if !self.dry_run {
            crate::registry::tables::upgrade(client, &target)?;
        }
        let mut owned = Ledger::read(client)?;
        let plan = |table| Plan::new(client, table, owned.remove(table.name).unwrap_or_default());
        let plans = request.folder.tables.iter().map(plan).collect::<Result<Vec<_>>>()?;
        if !request.reset && old.folder != flags.folder {
            check_folder(&plans, &old)?;
        }
        (request.on_accepted)();

        let functions = sql::functions(&target);
        self.functions(&functions, installed)?;
        let mut tables = tables::script(&target, !pipelines.is_empty());
        tables.0.extend(sql::registry(&target)?.0);
        self.objects(&tables, &functions)?;
        let changed_contracts = self.rows(&plans, request.folder)?;
        if !self.dry_run {
            sql::check_chains(&flags.views, &target)?;
        }
        self.objects(&views, &functions)?;
        let children = ChildrenRefresh::of(&views);
        if !self.dry_run {
            children.run(client)?;
        }
        self.remember(&old, &flags, request.reset)?;

        let mut stored = Vec::new();
        for ((name, _), pipeline) in flags.stored().zip(pipelines) {
            let opened = Stored::open(client, &target, pipeline, name);
            let Some(lease) = &lease else {
                let estimate = opened.ok().map(|mut table| table.estimate(&changed_contracts));
                (self.report)(Change::WouldStore { table: name, estimate: estimate.transpose()? });
                continue;
            };
            let mut table = opened.inspect_err(|error| store::note_failure(client, name, error))?;
            match earlier.stored.extract_if(.., |earlier| earlier.name == name).next() {
                Some(earlier) => table.take_over(earlier),
                None if request.follows => table.audit_last_write()?,
                None => {}
            }
            self.store(&mut table, |table, report| table.keep(lease, request.follows, report))?;
            stored.push(table);
        }
        self.typed_views(typed, &target, &functions)?;
        let lease = lease.filter(|_| !stored.is_empty());
        Ok(Synced { flags, stored, children, lease, worked_at: Some(Instant::now()) })
    }

    /// It refuses flags that cannot work, and writes nothing.
    fn wanted(&mut self, request: &Request, target: &Target) -> Result<Wanted> {
        let old = Flags::recall(self.client)?;
        let flags = (request.flags)(if request.reset { old.reset() } else { old.clone() })?;
        flags.check()?;
        let notify = &mut |notice| (self.report)(Change::Notice(notice));
        let mut views = match flags.kinds().next() {
            Some(_) => sql::views(&flags.views, target, notify)?,
            None => Script::default(),
        };
        let names = Vec::from_iter(flags.stored().map(|(name, _)| name));
        let health = status::query(request.datasets.as_deref(), &names, status::MAX_AGE);
        views.0.push(target.view(status::VIEW, "", &health, "")?);

        let all = if names.is_empty() { Vec::new() } else { Pipeline::all(target, &flags.views)? };
        let is_stored = |one: &Pipeline| flags.stored().any(|(_, kind)| kind == one.kind());
        let pipelines = Vec::from_iter(all.into_iter().filter(is_stored));
        for (name, pipeline) in names.into_iter().zip(&pipelines) {
            let is_ours = views.0.iter().any(|statement| statement.name == name);
            ensure!(
                !is_ours,
                "{name} is the name of a table or a view of ours; choose another name"
            );
            store::check_name(self.client, name)?;
            let mut lost = old.views.sources.extra_columns.clone();
            lost.extend(old.views.all_contracts.then(|| "abi_origin".into()));
            lost.extend(old.views.sources.include_failed.then(|| "success".into()));
            lost.retain(|column| !pipeline.extra_columns.contains(column));
            store::check_lost_columns(self.client, name, &lost)?;
        }
        Ok(Wanted { old, flags, views, pipelines })
    }

    fn take_lease(&mut self, target: &Target) -> Result<Lease> {
        Lease::take(self.client, target, &mut || (self.report)(Change::Waiting))
    }

    /// Does some work on a stored table, and tells how that goes.
    fn store(
        &mut self,
        stored: &mut Stored,
        work: impl FnOnce(&mut Stored, &mut dyn FnMut(&Progress)) -> Result<Progress>,
    ) -> Result<()> {
        let table = &stored.name.clone();
        let done = work(stored, &mut |progress| (self.report)(Change::Storing { table, progress }));
        let progress = &done.inspect_err(|error| store::note_failure(self.client, table, error))?;
        (self.report)(Change::Stored { table, progress });
        Ok(())
    }

    /// All new rows go in before any old one goes out, so no query sees a contract with neither.
    /// A dry run returns the contracts whose ABI would change.
    fn rows(&mut self, plans: &[Plan], folder: &Folder) -> Result<Vec<Address>> {
        let mut changed = BTreeSet::new();
        for plan in plans {
            if self.dry_run {
                changed.extend(plan.added_contracts().chain(plan.removed_contracts()?));
            } else {
                plan.add()?;
            }
        }
        for plan in plans {
            let table = plan.table.name;
            let (added, removed) = (plan.added(), plan.removed().len());
            let not_kept = if self.dry_run { 0 } else { plan.remove()? };
            if added + removed > 0 {
                (self.report)(Change::Rows { table, added, removed });
            }
            ensure!(
                not_kept == 0,
                "{table} did not keep {not_kept} of its rows as written: two rows share its \
                sorting key, or its columns are not those of `sql registry`"
            );
        }
        let borrowed = folder.cells("contracts_registry", ["address", "abi_source_address"]);
        let borrowed = borrowed
            .filter(|[_, source]| source.parse::<Address>().is_ok_and(|s| changed.contains(&s)));
        let borrowers =
            Vec::from_iter(borrowed.filter_map(|[address, _]| address.parse::<Address>().ok()));
        changed.extend(borrowers);
        Ok(Vec::from_iter(changed))
    }

    fn remember(&mut self, old: &Flags, flags: &Flags, reset: bool) -> Result<()> {
        let differences = old.differences(flags);
        for (name, old, new) in differences.iter().filter(|_| old.folder.is_some()) {
            (self.report)(Change::Flag { name, old, new });
        }
        for (table, _) in old.stored() {
            if flags.stored().all(|(name, _)| name != table) {
                (self.report)(Change::NoLongerKept { table });
            }
        }
        if self.dry_run || differences.is_empty() && !reset {
            return Ok(());
        }
        if reset {
            memory::forget_flags(self.client)?;
        }
        memory::remember(self.client, memory::FLAGS, flags)
    }
}

/// A run in the wrong folder must not take away the contracts of the right one. Release 0.2
/// remembered no folder, so there another one shows by keeping none of the contracts.
fn check_folder(plans: &[Plan], remembered: &Flags) -> Result<()> {
    let rows = plans.iter().flat_map(|plan| &plan.table.rows);
    let listed: HashSet<Address> = rows.filter_map(|row| row[0].parse().ok()).collect();
    let mut lost = BTreeSet::new();
    for plan in plans {
        lost.extend(plan.removed_contracts()?.into_iter().filter(|one| !listed.contains(one)));
    }
    let keeps_some = plans.iter().any(|plan| plan.added() < plan.table.rows.len());
    match lost.first() {
        Some(first) if remembered.folder.is_some() || !keeps_some => bail!(
            "this database was last synced from {}, and this folder lacks {} of its contracts, such as \
            {first:#x}; to remove them and forget the remembered flags, pass --reset",
            remembered.folder.as_ref().map_or("another folder".into(), |dir| dir.to_string_lossy()),
            lost.len(),
        ),
        _ => Ok(()),
    }
}
