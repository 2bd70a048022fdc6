//! `sync`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};

use super::abi::print_notice;
use super::check;
use super::connection::Connection;
use crate::clickhouse::Client;
use crate::clickhouse::installation::{Installation, Udf};
use crate::registry::{Folder, Notice};
use crate::sync::{Change, Syncer};
use crate::udf::VERSION;
use crate::{scan, sql};

const MAX_NAMES_SHOWN: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of contracts_abi.csv and the registry's other CSV files
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also store the rows of decoded_logs, and show them under this name
    #[arg(long, value_name = "TABLE", value_parser = plain_name)]
    into: Option<String>,
    #[command(flatten)]
    views: super::sql::Views,
    #[command(flatten)]
    connection: Connection,
}

fn plain_name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !is_plain || text.is_empty() {
        return Err("expected letters, digits and _; name the database with --database");
    }
    Ok(text.into())
}

pub fn run(args: &Args) -> Result<()> {
    let client = args.connection.required_client()?;
    let folder = Folder::read(&args.dir, &mut print_notice)?;
    if let Err(error) = scan::Contracts::of(&folder) {
        // The factory's ABI may have reached the database by other means.
        print_notice(Notice::Warning(format!("{error:#}")));
    }
    let views = views(args, &client)?;
    let (client, dry_run, created) = (&client, args.dry_run, Default::default());
    let syncer = Syncer { client, dry_run, report: &mut |_| {}, created };
    let into = args.into.as_deref().map(|name| {
        let views = views.as_ref().filter(|views| views.sources.logs.is_some());
        views.map(|views| (name, views)).context("--into needs --logs")
    });
    let into = into.transpose()?;
    into.map(|(name, _)| syncer.check_stored(name)).transpose()?;
    let mut changed = sync(client, &folder, "", views.as_ref(), dry_run)?;
    if let Some((name, views)) = into {
        changed |= store(&syncer, name, views)?;
    }
    if !changed {
        say("Nothing to change.");
    }
    if views.is_none() {
        eprintln!("note: no table is named with --logs, so no view was created or changed");
    }
    Ok(())
}

/// Returns whether there was anything to store.
fn store(syncer: &Syncer, name: &str, views: &sql::Views) -> Result<bool> {
    // The sync may have just created a view of this name.
    syncer.check_stored(name)?;
    if syncer.dry_run {
        say(&format!("Would store the blocks that {name} lacks"));
        return Ok(true);
    }
    let style = ProgressStyle::with_template("{bar:20} {pos} of {len} ranges, {eta} left")?;
    let bar = ProgressBar::no_length().with_style(style);
    let blocks = syncer.stored(name, views, &|done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        if bar.is_hidden() && done > 0 {
            eprintln!("{name}: {done} of {total} ranges are stored");
        }
    });
    bar.finish_and_clear();
    let blocks = blocks?;
    if blocks > 0 {
        say(&format!("Stored {} in {name}", counted(blocks, "block")));
    }
    Ok(blocks > 0)
}

/// Where a scan keeps its tables, these are the views that it would create.
fn views(args: &Args, client: &Client) -> Result<Option<sql::Views>> {
    let views = sql::Views::from(&args.views);
    let sql::Sources { logs, transactions, traces, canonical_blocks, .. } = &views.sources;
    if canonical_blocks.is_none() && scan::is_source(client, logs.as_ref())? {
        return Ok(Some(scan::views(views)));
    }
    Ok([logs, transactions, traces].iter().any(|table| table.is_some()).then_some(views))
}

/// `tables` is a script of further tables to create. Returns whether anything changed.
pub fn sync(
    client: &Client,
    folder: &Folder,
    tables: &str,
    views: Option<&sql::Views>,
    dry_run: bool,
) -> Result<bool> {
    let installation = Installation::of(client)?;
    if !matches!(&installation.udf, Udf::Running { version, lacks, .. } if version == VERSION && lacks.is_empty())
    {
        let (state, cure) =
            (check::udf_line(&installation.udf), check::cure(&installation).unwrap_or_default());
        bail!("this program is {VERSION}, and the server's UDF is {state}; {cure}");
    }
    let mut changed = false;
    let report = &mut |change: Change| {
        changed = true;
        print_change(change, dry_run);
    };
    let mut syncer = Syncer { client, dry_run, report, created: Default::default() };
    syncer.functions(&installation)?;
    let target = sql::Target { client: Some(client), ..Default::default() };
    syncer.tables(&(sql::registry(target)? + tables))?;
    syncer.rows(folder)?;
    if let Some(views) = views {
        syncer.views(&sql::views(views, target, &mut print_notice)?)?;
    }
    Ok(changed)
}

fn print_change(change: Change, dry_run: bool) {
    let verb = |done, planned| if dry_run { planned } else { done };
    match change {
        Change::Created { kind, names } => {
            say(&format!("{} {}", verb("Created", "Would create"), listed(kind, names)));
        }
        Change::Replaced { kind, names } => {
            say(&format!("{} {}", verb("Replaced", "Would replace"), listed(kind, names)));
        }
        Change::Rows { table, added, removed } => {
            if added > 0 {
                say(&format!(
                    "{} {} to {table}",
                    verb("Added", "Would add"),
                    counted(added, "row")
                ));
            }
            if removed > 0 {
                let rows = counted(removed, "row");
                say(&format!("{} {rows} from {table}", verb("Removed", "Would remove")));
            }
        }
        Change::NotKept { table, rows } => eprintln!(
            "warning: {table} did not keep {} as written: two rows share its sorting key, \
            or its columns are not those of `sql registry`",
            counted(rows, "row")
        ),
    }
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

pub fn counted<N: std::fmt::Display>(count: N, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// A reader that leaves early must not stop the work.
pub fn say(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}
