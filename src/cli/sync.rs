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
use crate::clickhouse::Client;
use crate::registry::{Folder, Notice};
use crate::scan;
use crate::sql::Target;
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
    /// Compare each stored table with its view, change nothing, and exit with 1 if one differs
    #[arg(long, conflicts_with_all = ["dry_run", "follow", "reset"])]
    verify: bool,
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
        return verify(&client, &given);
    }
    let mut keeper = Keeper::new(&client, &args.dir, given, args.storing.reset);
    keeper.printer.dry_run = args.dry_run;
    let folder = Folder::read(&args.dir, &mut print_notice)?;
    if let Err(error) = scan::Contracts::of(&folder) {
        // The factory's ABI may have reached the database by other means.
        print_notice(Notice::Warning(format!("{error:#}")));
    }
    keeper.sync(&folder)?;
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
    for (name, kind) in flags.stored() {
        let spans = Stored::open(client, &target, kind, name, &flags.views)?.verify()?;
        for &Span { chain, first, last } in spans.iter().take(MAX_RANGES_SHOWN) {
            say(&format!("{name} differs in blocks {first} to {last}{}", of_chain(chain)));
        }
        match spans.len() {
            0 => say(&format!("{name} equals its view")),
            ranges => differing.push(format!("{name} differs in {}", counted(ranges, "range"))),
        }
    }
    ensure!(
        differing.is_empty(),
        "{}. Run sync; if a range still differs, DELETE its rows and run sync again",
        differing.join("; ")
    );
    Ok(())
}
