//! Tells what a sync does.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use super::abi::print_notice;
use super::flags::as_typed;
use crate::store::{Estimate, Progress, Reason, Span};
use crate::sync::Change;

const MAX_NAMES_SHOWN: usize = 8;

#[derive(Default)]
pub struct Printer {
    pub dry_run: bool,
    pub has_changed: bool,
    bar: Option<ProgressBar>,
}

impl Printer {
    pub fn print(&mut self, change: Change) {
        let dry_run = self.dry_run;
        let verb = |done, planned| if dry_run { planned } else { done };
        let lines = match change {
            Change::Created { kind, names } => {
                vec![format!("{} {}", verb("Created", "Would create"), listed(kind, names))]
            }
            Change::Replaced { kind, names } => {
                vec![format!("{} {}", verb("Replaced", "Would replace"), listed(kind, names))]
            }
            Change::Dropped { names } => {
                let views = counted(names.len(), "view");
                vec![format!("{} {views}: {}", verb("Dropped", "Would drop"), names.join(", "))]
            }
            Change::Renamed { old, new } => {
                vec![format!("{} the view {old} to {new}", verb("Renamed", "Would rename"))]
            }
            Change::Columns { view, added, removed } => {
                let added = added.iter().map(|one| format!("Would add to {view} the column {one}"));
                let lost = |one| format!("Would remove from {view} the column {one}");
                added.chain(removed.iter().map(lost)).collect()
            }
            Change::Flag { name, old, new } => {
                let (old, new) = (as_typed(name, old), as_typed(name, new));
                vec![format!("{} {new}, in place of {old}", verb("Now using", "Would use"))]
            }
            Change::Rows { table, added, removed } => {
                let adds = format!("{} {} to", verb("Added", "Would add"), counted(added, "row"));
                let rows = counted(removed, "row");
                let removes = format!("{} {rows} from", verb("Removed", "Would remove"));
                let both = [(added, adds), (removed, removes)].into_iter();
                both.filter(|(count, _)| *count > 0)
                    .map(|(_, line)| format!("{line} {table}"))
                    .collect()
            }
            Change::Storing { table, progress } => return self.show(table, progress),
            Change::Stored { table, progress } => {
                self.bar.take().inspect(|bar| bar.finish_and_clear());
                mended(table, progress).chain(stored(table, progress)).collect()
            }
            Change::NoLongerKept { table } => {
                let is = verb("is no longer", "would no longer be");
                vec![format!(
                    "The table {table} {is} kept, and will fall behind; drop it if nothing reads it"
                )]
            }
            Change::WouldStore { table, estimate } => Vec::from_iter(would_store(table, estimate)),
            Change::Waiting => {
                return eprintln!("Waiting for another sync or scan to finish its writes");
            }
            Change::Notice(notice) => return print_notice(notice),
        };
        self.has_changed |= !lines.is_empty();
        lines.iter().for_each(|line| say(line));
    }

    fn show(&mut self, table: &str, progress: &Progress) {
        let (steps_done, steps) = (progress.slices_done, progress.slices);
        if steps < 2 {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{bar:20} {pos} of {len} steps, {eta} left");
            ProgressBar::new(steps as u64).with_style(style.expect("the template is valid"))
        });
        bar.set_position(steps_done as u64);
        if bar.is_hidden() {
            eprintln!("{table}: step {} of {steps}", steps_done + 1);
        }
    }
}

fn mended(table: &str, progress: &Progress) -> impl Iterator<Item = String> {
    let blocks = progress.mended.iter().map(move |&Span { chain, first, last }| {
        format!(
            "Mended blocks {first} to {last}{} of {table}, which an audit found wrong",
            of_chain(chain)
        )
    });
    let projections = progress.mended_projections.iter();
    blocks.chain(projections.map(move |name| format!("Rebuilt the projection {name} of {table}")))
}

fn stored(table: &str, &Progress { reached, written, .. }: &Progress) -> Option<String> {
    let Span { chain, last, .. } = reached?;
    let rows = |count| counted(HumanCount(count), "row");
    let removed = (written.removed > 0).then(|| format!(" in place of {}", rows(written.removed)));
    Some(format!(
        "Stored {}{} in {table}, up to block {last}{}",
        rows(written.added),
        removed.unwrap_or_default(),
        of_chain(chain)
    ))
}

fn would_store(table: &str, estimate: Option<Estimate>) -> Option<String> {
    let Some(Estimate { raw_rows, reasons }) = estimate else {
        return Some(format!("Would decode all raw rows into {table}, as its view is new"));
    };
    let why = |reason: &Reason| match reason {
        Reason::NewTable => "the table is new",
        Reason::Definition => "a flag, the program or a raw table's definition has changed",
        Reason::Tampering => "someone else, or a run that was killed, has written to the table",
        Reason::NoParts => "a pass of checksums found changes",
        Reason::RawRows => "raw rows have changed",
        Reason::Registry => "contracts or their ABIs have changed",
        Reason::Audit => "an audit found differences",
    };
    let (rows, why) =
        (counted(HumanCount(raw_rows), "raw row"), Vec::from_iter(reasons.iter().map(why)));
    (!why.is_empty())
        .then(|| format!("Would decode {rows} into {table}, as {}", why.join(", and ")))
}

pub fn of_chain(chain: u64) -> String {
    if chain == 0 { String::new() } else { format!(" of chain {chain}") }
}

/// Internal names are only counted.
fn listed(kind: &str, names: &[&str]) -> String {
    let public = names.iter().filter(|name| !name.starts_with('_'));
    let mut shown: Vec<_> = public.take(MAX_NAMES_SHOWN).copied().collect();
    if shown.is_empty() {
        return counted(names.len(), &format!("internal {kind}"));
    }
    shown.extend((shown.len() < names.len()).then_some("…"));
    format!("{}: {}", counted(names.len(), kind), shown.join(", "))
}

pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// A reader that leaves early must not stop the work.
pub fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}
