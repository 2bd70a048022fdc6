//! `sync`

use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::abi::print_notice;
use super::changes::{counted, of_chain, say};
use super::connection::Connection;
use super::flags::{Storing, StoringCalls, Views, given};
use super::keeper::{Keeper, complete};
use super::status;
use crate::clickhouse::Client;
use crate::registry::{Folder, Notice};
use crate::scan;
use crate::sql::{Pipeline, Target};
use crate::status::MAX_AGE;
use crate::store::{Span, Stored};
use crate::sync::{Flags, Given};

const WATCH_EVERY: Duration = Duration::from_millis(50);
const MAX_RANGES_SHOWN: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of contracts_abi.csv and the registry's other CSV files
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Keep up with the raw tables and the folder, until stopped
    #[arg(long, conflicts_with = "dry_run")]
    follow: bool,
    /// Compare each stored table with its view, and exit with 1 if one differs; the next sync mends it
    #[arg(long, conflicts_with_all = ["dry_run", "follow", "reset"])]
    verify: bool,
    /// Show the health of each stored table and dataset; exit with 1 if one is unhealthy
    #[arg(long, conflicts_with_all = ["dry_run", "follow", "reset", "verify"])]
    status: bool,
    /// With --status, print a line of JSON for each
    #[arg(long, requires = "status")]
    json: bool,
    /// With --status, how long ago the last sync may be
    #[arg(long, value_name = "SECONDS", default_value_t = MAX_AGE.as_secs())]
    max_age: u64,
    #[command(flatten)]
    views: Views,
    #[command(flatten)]
    storing: Storing,
    #[command(flatten)]
    storing_calls: StoringCalls,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: &Args) -> Result<()> {
    let client = args.connection.required_client()?;
    let given = given((&args.views, &args.storing, &args.storing_calls))?;
    if args.verify {
        return verify(&client.on_one_server()?, &given);
    }
    if args.status {
        let rows = status::rows(&client, Duration::from_secs(args.max_age))?;
        ensure!(!rows.is_empty(), "this database has no stored table and no scan");
        status::print(&rows, args.json)?;
        return status::verdict(&rows);
    }
    let mut keeper = Keeper::new(&client, &args.dir, given, args.storing.reset);
    keeper.printer.dry_run = args.dry_run;
    let folder = Folder::read(&args.dir, &mut print_notice)?;
    if let Err(error) = scan::Contracts::of(&folder) {
        // The factory's ABI may have reached the database by other means.
        print_notice(Notice::Warning(format!("{error:#}")));
    }
    keeper.sync(&folder)?;
    keeper.warn_of_ambiguous_abis(&folder)?;
    if !keeper.printer.has_changed {
        say("Nothing to change.");
    }
    if keeper.synced.flags.kinds().next().is_none() {
        eprintln!("note: no table is named with --logs, so no view was created or changed");
    }
    if args.follow {
        loop {
            sleep(WATCH_EVERY);
            keeper.follow(&mut |_| Ok(()));
        }
    }
    Ok(())
}

fn verify(client: &Client, given: &Given) -> Result<()> {
    let flags = complete(client, Flags::recall(client)?.with(given)?)?;
    flags.check()?;
    ensure!(flags.stored().next().is_some(), "there is no stored table; make one with --into");
    let (target, mut differing) = (Target::new(Some(client), None)?, Vec::new());
    let mut cure = "Run sync, which mends that".to_owned();
    for (name, kind) in flags.stored() {
        let pipeline = Pipeline::of(&target, &flags.views, kind)?;
        let table = Stored::open(client, &target, pipeline, name)?;
        let found = table.verify()?;
        for &Span { chain, first, last } in found.spans.iter().take(MAX_RANGES_SHOWN) {
            say(&format!("{name} differs in blocks {first} to {last}{}", of_chain(chain)));
        }
        for projection in &found.projections {
            say(&format!("the projection {projection} of {name} differs from its rows"));
        }
        match found.spans.len() + found.projections.len() {
            0 => say(&format!("{name} equals its view")),
            places => differing.push(format!("{name} differs in {}", counted(places, "place"))),
        }
        if let Err(error) = table.remember_verified(&found)
            && !found.is_empty()
        {
            cure = format!("Run --verify as a user who may write, and then sync: {error:#}");
        }
    }
    ensure!(differing.is_empty(), "{}. {cure}", differing.join("; "));
    Ok(())
}
