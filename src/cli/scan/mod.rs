//! `scan`

mod display;
mod status;

use std::path::PathBuf;
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Result, ensure};
use indicatif::MultiProgress;

use super::abi::print_notice;
use super::connection::Connection;
use super::sync::{counted, say, sync};
use crate::clickhouse::Client;
use crate::registry::Folder;
use crate::scan::{self, Contracts, Mode, Options, Topics, Url};
use crate::sql;
use display::Display;

const WATCH_EVERY: Duration = Duration::from_millis(500);
const SYNC_AGAIN_AFTER: Duration = Duration::from_secs(30);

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
    /// More columns for the views, such as tx_from, tx_to or block_hash
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    extra_columns: Vec<String>,
    /// Decode a log that its contract's ABI lacks by other contracts' ABIs and the built-in catalogue
    #[arg(long)]
    all_contracts: bool,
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

    /// The first block to read [default: 0]
    #[arg(long, value_name = "NUMBER", help_heading = "Blocks")]
    from_block: Option<u64>,
    /// The last block to read [default: the finalized one, or the head with --follow]
    #[arg(long, value_name = "NUMBER", help_heading = "Blocks")]
    to_block: Option<u64>,
    /// Stay this many blocks behind the head
    #[arg(long, value_name = "COUNT", help_heading = "Blocks")]
    confirmations: Option<u64>,
    /// Look for factories' children only from this block on
    #[arg(long, value_name = "NUMBER", default_value_t = 0, help_heading = "Blocks")]
    factories_from_block: u64,

    /// Read only this event, by name, signature or hash; may be repeated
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
    let mut stamp = Folder::stamp(&args.dir);
    let folder = Folder::read(&args.dir, &mut print_notice)?;
    let contracts = Contracts::of(&folder)?;
    ensure!(
        !contracts.is_empty(),
        "the folder lists no contract; add one with `evm-decode abi fetch`"
    );
    let options = options(args, &contracts)?;
    prepare(args, &client, folder)?;
    scan::forget_silent_nodes(&client);

    let (contracts, bars) = (RwLock::new(Arc::new(contracts)), MultiProgress::new());
    let scan = |url: &Url| {
        let display = Display::new(&url.host, &bars, &options);
        let outcome = scan::scan(&client, url, &contracts, &options, &|n| display.show(n));
        display.finish(outcome)
    };
    let failed = thread::scope(|scope| {
        let scans: Vec<_> = urls.iter().map(|url| scope.spawn(move || scan(url))).collect();
        let mut failed_at: Option<Instant> = None;
        while args.follow && !scans.iter().all(|scan| scan.is_finished()) {
            thread::sleep(WATCH_EVERY);
            let is_changed = mem::replace(&mut stamp, Folder::stamp(&args.dir)) != stamp;
            if is_changed || failed_at.is_some_and(|at| at.elapsed() >= SYNC_AGAIN_AFTER) {
                let warn = |error| eprintln!("warning: the folder's changes must wait: {error:#}");
                let outcome = bars.suspend(|| reload(args, &client, &contracts).map_err(warn));
                failed_at = outcome.is_err().then(Instant::now);
            }
        }
        scans.into_iter().map(|scan| scan.join()).filter(|done| !matches!(done, Ok(true))).count()
    });
    ensure!(failed == 0, "the scan failed on {failed} of {}", counted(urls.len(), "node"));
    Ok(())
}

fn options(args: &Args, contracts: &Contracts) -> Result<Options> {
    let from_block = args.from_block.unwrap_or(0);
    ensure!(args.to_block.is_none_or(|to| from_block <= to), "--from-block is above --to-block");
    let topics = [&args.topic0, &args.topic1, &args.topic2, &args.topic3].map(Vec::as_slice);
    Ok(Options {
        mode: match (args.follow, args.repair) {
            (true, _) => Mode::Follow,
            (_, true) => Mode::Repair,
            _ => Mode::Once,
        },
        from_block,
        to_block: args.to_block,
        confirmations: args.confirmations,
        topics: Topics::parse(topics, contracts.events.iter())?,
        factories_from_block: args.factories_from_block,
        senders: (args.extra_columns.iter())
            .any(|column| matches!(&*column.trim().to_lowercase(), "tx_from" | "tx_to")),
        authorities: args.connection.authorities(args.rpc.iter().map(String::as_str))?,
        requests: args.requests.into(),
        chains: args.rpc.len(),
        timeout: args.timeout,
        poll_interval: args.poll_interval,
        retry_for: args.retry_for,
    })
}

fn prepare(args: &Args, client: &Client, folder: Folder) -> Result<()> {
    let created = scan::create_tables(client)?;
    if !created.is_empty() {
        say(&format!("Created {}: {}", counted(created.len(), "table"), created.join(", ")));
    }
    let mut views = sql::Views { all_contracts: args.all_contracts, ..Default::default() };
    views.sources.extra_columns =
        args.extra_columns.iter().map(|c| c.trim().to_lowercase()).collect();
    views.sources.factories_from_block = args.factories_from_block;
    let views = scan::views(views);
    sync(client, &folder, "", Some(&views), false).map(drop)
}

fn reload(args: &Args, client: &Client, contracts: &RwLock<Arc<Contracts>>) -> Result<()> {
    let folder = Folder::read(&args.dir, &mut print_notice)?;
    let changed = Contracts::of(&folder)?;
    prepare(args, client, folder)?;
    *contracts.write().unwrap() = Arc::new(changed);
    Ok(())
}
