//! Brings a database in step with a folder and with the flags that it remembers: the functions,
//! the registry, the views, and then the stored tables.
//!
//! All that can be refused is checked before the first write. Each step then looks at what is
//! there, so a run that was killed is finished by the next.

mod aliases;
mod flags;
mod ledger;
mod objects;
mod plan;

use std::collections::{BTreeSet, HashSet};

use alloy_primitives::Address;
use anyhow::{Result, bail, ensure};
use minijinja::context;
use serde_json::Value;

pub use flags::{Flags, Given};

use crate::clickhouse::installation::Installation;
use crate::clickhouse::{Client, memory};
use crate::registry::{Folder, Notice};
use crate::sql::{self, Kind, Script, Target};
use crate::store::{self, Estimate, Lease, Progress, Stored};
use ledger::Ledger;
use plan::Plan;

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
        progress: Progress,
    },
    Stored {
        table: &'a str,
        progress: Progress,
    },
    /// `None` if the table's view is not there yet.
    WouldStore {
        table: &'a str,
        estimate: Option<Estimate>,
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
}

/// What a run leaves for a follower.
#[derive(Default)]
pub struct Synced {
    pub flags: Flags,
    pub stored: Vec<Stored>,
    /// Statements that bring tables of ours up to date, such as that of factories' children.
    refreshes: Vec<String>,
}

impl Synced {
    pub fn refresh(&self, client: &Client) -> Result<()> {
        Ok(self.refreshes.iter().try_for_each(|statement| client.execute(statement))?)
    }
}

impl Syncer<'_> {
    pub fn run(&mut self, request: &Request, installed: &Installation) -> Result<Synced> {
        let client = self.client;
        let flags_now = || -> Result<(Flags, Flags)> {
            let old = Flags::recall(client)?;
            let new = (request.flags)(if request.reset { old.reset() } else { old.clone() })?;
            Ok((old, new))
        };
        let (mut old, mut flags) = flags_now()?;
        let mut lease = None;
        if !self.dry_run && old.stored().chain(flags.stored()).next().is_some() {
            lease = Some(Lease::take(client, &mut || (self.report)(Change::Waiting))?);
            (old, flags) = flags_now()?;
        }

        let target = Target::new(Some(client), None)?;
        let views = self.views(&flags, &target)?;
        let notify = &mut |notice| (self.report)(Change::Notice(notice));
        let (aliases, members) = aliases::of(request.folder, flags.typed.as_deref(), notify);
        let typed = match aliases.is_empty() {
            true => Script::default(),
            false => sql::typed_aliases(aliases, &flags.views, &flags.into, &target)?,
        };
        if !self.dry_run {
            crate::registry::tables::upgrade(client, &target)?;
        }
        let mut owned = Ledger::read(client)?;
        let plan = |table| Plan::new(client, table, owned.remove(table.name).unwrap_or_default());
        let plans =
            request.folder.tables.iter().chain([&members]).map(plan).collect::<Result<Vec<_>>>()?;
        if !request.reset && old.folder != flags.folder {
            check_folder(&plans, &old)?;
        }

        let functions = sql::functions(&target);
        self.functions(&functions, installed)?;
        self.objects(&target.render("sync.sql", context! {}, &mut drop)?, &functions)?;
        self.objects(&sql::registry(&target)?, &functions)?;
        let changed_contracts = self.rows(&plans, request.folder)?;
        self.objects(&views, &functions)?;
        self.remember(&old, &flags, request.reset)?;

        let mut stored = Vec::new();
        for (name, kind) in flags.stored() {
            let opened = Stored::open(client, &target, kind, name, &flags.views);
            let Some(lease) = &lease else {
                let estimate = opened.ok().map(|table| table.estimate(&changed_contracts));
                (self.report)(Change::WouldStore { table: name, estimate: estimate.transpose()? });
                continue;
            };
            let mut table = opened?;
            let report = &mut |progress| (self.report)(Change::Storing { table: name, progress });
            let progress = table.keep(lease, report)?;
            (self.report)(Change::Stored { table: name, progress });
            stored.push(table);
        }
        self.typed_views(&typed, &functions)?;
        let refreshes = views.of_kind(Kind::Refresh).chain(typed.of_kind(Kind::Refresh));
        let refreshes = refreshes.map(|statement| statement.sql.clone()).collect();
        Ok(Synced { flags, stored, refreshes })
    }

    /// A follower's step. Returns false, and does nothing, if another run has changed the flags.
    pub fn follow(&mut self, synced: &Synced) -> Result<bool> {
        let mut lease = None;
        let has_same_flags = || -> Result<bool> {
            Ok(Flags::recall(self.client)?.differences(&synced.flags).is_empty())
        };
        for table in &synced.stored {
            // A table of other columns fails the look, and is a matter for a whole run too.
            if lease.is_none() && table.is_behind()? {
                lease = Some(Lease::take(self.client, &mut || {})?);
                if !has_same_flags()? {
                    return Ok(false);
                }
                synced.refresh(self.client)?;
            }
            if let Some(lease) = &lease {
                let name = &*table.name;
                let report =
                    &mut |progress| (self.report)(Change::Storing { table: name, progress });
                let progress = table.catch_up(lease, false, report)?;
                (self.report)(Change::Stored { table: name, progress });
            }
        }
        Ok(true)
    }

    /// With no table named, there are none.
    fn views(&mut self, flags: &Flags, target: &Target) -> Result<Script> {
        flags.check()?;
        let notify = &mut |notice| (self.report)(Change::Notice(notice));
        let views = match flags.kinds().next() {
            Some(_) => sql::views(&flags.views, target, notify)?,
            None => Script::default(),
        };
        for (name, _) in flags.stored() {
            let is_ours = views.0.iter().any(|statement| statement.name == name);
            ensure!(
                !is_ours,
                "{name} is the name of a table or a view of ours; choose another name"
            );
            store::check_name(self.client, name)?;
        }
        Ok(views)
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
            if added + removed > 0 && !table.starts_with('_') {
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
