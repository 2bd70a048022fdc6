//! `scan`

mod display;
mod status;

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::MultiProgress;

use super::abi::print_notice;
use super::changes::{counted, say};
use super::connection::Connection;
use super::flags::{Rows, Storing, Strangers, given};
use super::keeper::Keeper;
use crate::registry::Folder;
use crate::scan::{self, Contracts, Mode, Options, Roster, Scope, Topics, Url};
use display::Display;

const WATCH_EVERY: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Args {
    /// A node's JSON-RPC address; nodes of one chain stand in for each other
    // Plain text, because clap would repeat a value that it cannot parse, key and all.
    #[arg(long, value_name = "URL", num_args = 1.., value_delimiter = ' ')]
    #[arg(env = "ETH_RPC_URL", hide_env_values = true, required_unless_present = "status")]
    rpc: Vec<String>,
    /// The folder of contracts_abi.csv and the registry's other CSV files
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    rows: Rows,
    #[command(flatten)]
    strangers: Strangers,
    /// Keep up with the head of the chain, and with changes to the folder
    #[arg(long, conflicts_with_all = ["repair", "status"])]
    follow: bool,
    /// Read blocks again, without moving the checkpoint
    #[arg(long, conflicts_with_all = ["status", "confirmations"])]
    repair: bool,
    /// Show each chain's checkpoint, gaps and last failure; exit with 1 if one is unhealthy
    #[arg(long)]
    status: bool,
    /// With --status, the oldest checkpoint that is healthy
    #[arg(long, value_name = "SECONDS", default_value = "900", value_parser = seconds)]
    max_age: Duration,

    /// The first block to read [default: as last time, or 0]
    #[arg(long, value_name = "NUMBER", help_heading = "Blocks")]
    from_block: Option<u64>,
    /// The last block to read [default: the finalized one, or the head with --follow]
    #[arg(long, value_name = "NUMBER", help_heading = "Blocks")]
    to_block: Option<u64>,
    /// Stay this many blocks behind the head
    #[arg(long, value_name = "COUNT", help_heading = "Blocks")]
    confirmations: Option<u64>,

    /// Read only this event, by name, signature or hash; may be repeated. '' ends the filter
    #[arg(long, value_name = "EVENT", help_heading = "Topics")]
    topic0: Vec<String>,
    /// Read only logs with this first indexed value, as 32 bytes or an address; may be repeated
    #[arg(long, value_name = "HEX", help_heading = "Topics", value_delimiter = ',')]
    topic1: Vec<String>,
    /// The same for the second indexed value
    #[arg(long, value_name = "HEX", help_heading = "Topics", value_delimiter = ',')]
    topic2: Vec<String>,
    /// The same for the third
    #[arg(long, value_name = "HEX", help_heading = "Topics", value_delimiter = ',')]
    topic3: Vec<String>,

    /// How many requests to have in flight on each chain
    #[arg(long, value_name = "COUNT", default_value_t = 12, help_heading = "Node")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=64))]
    requests: u8,
    /// How long a request may take
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds, help_heading = "Node")]
    timeout: Duration,
    /// How often --follow looks for a new block
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = seconds, help_heading = "Node")]
    poll_interval: Duration,
    /// Give up after failing for this long; --follow never does
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds, help_heading = "Node")]
    retry_for: Duration,

    #[command(flatten)]
    storing: Storing,
    #[command(flatten)]
    connection: Connection,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds")
}

pub fn run(args: &Args) -> Result<()> {
    let client = args.connection.required_client()?;
    if args.status {
        return status::run(&client, args);
    }
    let parse = |(url, place): (&String, usize)| {
        Url::parse(url).with_context(|| format!("--rpc number {place}"))
    };
    let urls = args.rpc.iter().zip(1..).map(parse).collect::<Result<Vec<_>>>()?;
    let logs = serde_json::json!({"logs": {"name": "logs"}});
    let given = given((logs, &args.rows, &args.strangers, &args.storing))?;
    let mut keeper = Keeper::new(&client, &args.dir, given, args.storing.reset);
    let folder = Folder::read(&args.dir, &mut print_notice)?;
    let contracts = Contracts::of(&folder)?;
    ensure!(
        !contracts.is_empty(),
        "the folder lists no contract; add one with `evm-decode abi fetch`"
    );
    let mut options = options(args, &contracts)?;
    let created = scan::create_tables(&client)?;
    if !created.is_empty() {
        say(&format!("Created {}: {}", counted(created.len(), "table"), created.join(", ")));
    }
    keeper.sync(&folder)?;
    options.factories_from_block = keeper.synced.flags.views.sources.factories_from_block;
    let note_senders = |keeper: &Keeper| {
        let columns = &keeper.synced.flags.views.sources.extra_columns;
        options.senders.store(columns.iter().any(|column| column.starts_with("tx_")), Relaxed);
    };
    note_senders(&keeper);
    scan::forget_silent_nodes(&client);

    let (contracts, bars) = (RwLock::new(Arc::new(contracts)), MultiProgress::new());
    let roster = Roster::new(&urls);
    let scan = |place: usize| {
        let display = Display::new(&urls[place].host, &bars, &options);
        let outcome =
            scan::scan(&client, &roster, place, &contracts, &options, &|n| display.show(n));
        display.finish(outcome)
    };
    let failed = thread::scope(|scope| {
        let scans: Vec<_> = (0..urls.len()).map(|place| scope.spawn(move || scan(place))).collect();
        while !scans.iter().all(|scan| scan.is_finished()) {
            thread::sleep(WATCH_EVERY);
            keeper.follow(&mut |folder| {
                let changed = Contracts::of(folder)?;
                if args.follow && changed != **contracts.read().unwrap() {
                    *contracts.write().unwrap() = Arc::new(changed);
                }
                Ok(())
            });
            note_senders(&keeper);
        }
        scans.into_iter().map(|scan| scan.join()).filter(|done| !matches!(done, Ok(true))).count()
    });
    keeper.finish()?;
    ensure!(failed == 0, "the scan failed on {failed} of {}", counted(urls.len(), "node"));
    Ok(())
}

fn options(args: &Args, contracts: &Contracts) -> Result<Options> {
    let is_in_order = args.from_block.zip(args.to_block).is_none_or(|(from, to)| from <= to);
    ensure!(is_in_order, "--from-block is above --to-block");
    let mut scope = Scope { from_block: args.from_block, ..Scope::default() };
    for (at, texts) in [&args.topic0, &args.topic1, &args.topic2, &args.topic3].iter().enumerate() {
        let parse = || Topics::parse(at, texts, &contracts.events);
        scope.topics[at] = (!texts.is_empty()).then(parse).transpose()?;
    }
    Ok(Options {
        mode: match (args.follow, args.repair) {
            (true, _) => Mode::Follow,
            (_, true) => Mode::Repair,
            _ => Mode::Once,
        },
        scope,
        from_block: 0,
        to_block: args.to_block,
        confirmations: args.confirmations,
        topics: Topics::default(),
        factories_from_block: 0,
        senders: Arc::default(),
        authorities: args.connection.authorities(args.rpc.iter().map(String::as_str))?,
        requests: args.requests.into(),
        chains: args.rpc.len(),
        timeout: args.timeout,
        poll_interval: args.poll_interval,
        retry_for: args.retry_for,
    })
}
