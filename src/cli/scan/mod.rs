//! `scan`

mod display;
mod status;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use indicatif::MultiProgress;

use super::abi::print_notice;
use super::changes::{counted, say};
use super::connection::Connection;
use super::flags::{Rows, Storing, StoringCalls, Strangers, given};
use super::keeper::Keeper;
use crate::clickhouse::Client;
use crate::registry::Folder;
use crate::scan::{self, Contracts, Kind, Mode, Options, Roster, Scope, Selection, Topics, Url};
use crate::sync::{Flags, Given};
use display::Display;

const WATCH_EVERY: Duration = Duration::from_millis(10);

/// A scan that ends this soon after its sync leaves the stored tables to one last step.
const SHORT_SCAN: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// A node's JSON-RPC address; further nodes of a chain are its fallbacks
    // Plain text, because clap would repeat a value that it cannot parse, key and all.
    #[arg(long, value_name = "URL", num_args = 1.., value_delimiter = ' ')]
    #[arg(env = "ETH_RPC_URL", hide_env_values = true, required_unless_present = "status")]
    rpc: Vec<String>,
    /// The folder of contracts_abi.csv and the registry's other CSV files
    #[arg(long, value_name = "DIR", default_value = ".")]
    dir: PathBuf,
    /// What to read: logs, transactions or traces [default: as last time, or logs]
    #[arg(long, value_name = "DATASET", value_delimiter = ',')]
    read: Vec<Kind>,
    /// Also ask for the tokens that events' parameters with these names hold; '' stops that
    #[arg(long, value_name = "PARAMETER", value_delimiter = ',')]
    tokens_in: Vec<String>,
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
    /// With --status, print a line of JSON for each dataset and stored table
    #[arg(long, requires = "status")]
    json: bool,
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
    storing_calls: StoringCalls,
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
    let given = given_flags(args)?;
    let mut keeper = Keeper::new(&client, &args.dir, given.clone(), args.storing.reset);
    let folder = Folder::read(&args.dir, &mut print_notice)?;
    let contracts = Contracts::of(&folder)?;
    ensure!(
        !contracts.is_empty(),
        "the folder lists no contract; add one with `evm-decode abi fetch`"
    );
    let (flags, remembered) = match args.storing.reset {
        true => (Flags::defaults(), Selection::default()),
        false => (Flags::recall(&client)?, Selection::recall(&client)?),
    };
    let flags = flags.with(&given)?;
    let selection = selection(args, &contracts, &flags, remembered.clone())?;
    let options = options(args, &contracts, &flags, selection)?;
    create_tables(&client, &options.selection)?;

    let (contracts, bars) = (RwLock::new(Arc::new(contracts)), MultiProgress::new());
    let roster = Roster::new(&urls);
    let scan = |place: usize| {
        let display = Display::new(&urls[place].host, &bars, &options);
        let outcome =
            scan::scan(&client, &roster, place, &contracts, &options, &|n| display.show(n));
        display.finish(outcome)
    };
    let first_sync = |keeper: &mut Keeper| {
        // A follower that has stored a row must outlast any failure, and the first sync's ends the run.
        let on_accepted = || {
            if !args.follow {
                options.first_sync.accept();
            }
        };
        keeper.sync_beside_scan(&folder, &on_accepted)?;
        scan::forget_silent_nodes(&client);
        if options.selection != remembered && !args.repair {
            options.selection.remember(&client)?;
        }
        anyhow::Ok(())
    };
    let failed = thread::scope(|scope| {
        let scans: Vec<_> = (0..urls.len()).map(|place| scope.spawn(move || scan(place))).collect();
        let synced = first_sync(&mut keeper);
        options.first_sync.end(synced.is_ok());
        synced?;
        let are_finished = || scans.iter().all(|scan| scan.is_finished());
        let synced_at = Instant::now();
        while !args.follow && !are_finished() && synced_at.elapsed() < SHORT_SCAN {
            thread::sleep(WATCH_EVERY);
        }
        while !are_finished() {
            keeper.follow(&mut |folder| {
                let changed = Contracts::of(folder)?;
                if args.follow && changed != **contracts.read().unwrap() {
                    *contracts.write().unwrap() = Arc::new(changed);
                }
                Ok(())
            });
            options.senders.store(shows_senders(&keeper.synced.flags), Relaxed);
            thread::sleep(WATCH_EVERY);
        }
        let outcomes = scans.into_iter().map(|scan| scan.join());
        anyhow::Ok(outcomes.filter(|done| !matches!(done, Ok(true))).count())
    })?;
    keeper.finish()?;
    ensure!(failed == 0, "the scan failed on {failed} of {}", counted(urls.len(), "node"));
    Ok(())
}

/// Those for the scan's `sync`. The views are to read each table that `--read` names.
fn given_flags(args: &Args) -> Result<Given> {
    let named = args.read.iter().chain([&Kind::Logs]).map(|kind| kind.name());
    let tables = BTreeMap::from_iter(named.map(|name| (name, serde_json::json!({"name": name}))));
    given((tables, &args.rows, &args.strangers, &args.storing, &args.storing_calls))
}

/// A stored table implies its dataset, unless it is kept from a table of the user's own.
fn selection(
    args: &Args,
    contracts: &Contracts,
    flags: &Flags,
    mut selection: Selection,
) -> Result<Selection> {
    if !args.read.is_empty() {
        selection.datasets = args.read.iter().copied().collect();
    }
    let sources = &flags.views.sources;
    for (kind, into, source) in [
        (Kind::Logs, &flags.into, &sources.logs),
        (Kind::Transactions, &flags.calls_into, &sources.transactions),
        (Kind::Traces, &flags.traces_into, &sources.traces),
    ] {
        if !into.is_empty() && source.as_ref().is_none_or(|table| kind.is(table)) {
            selection.datasets.insert(kind);
        }
    }
    if !args.tokens_in.is_empty() {
        let names = args.tokens_in.iter().map(|name| name.trim()).filter(|name| !name.is_empty());
        selection.tokens_in = names.map(String::from).collect();
        for name in &selection.tokens_in {
            ensure!(
                contracts.has_event_with(name),
                "--tokens-in: no event in the folder has a parameter {name:?}"
            );
        }
    }
    Ok(selection)
}

fn create_tables(client: &Client, selection: &Selection) -> Result<()> {
    let created = scan::create_tables(client, &selection.datasets)?;
    if !created.is_empty() {
        say(&format!("Created {}: {}", counted(created.len(), "table"), created.join(", ")));
    }
    Ok(())
}

fn shows_senders(flags: &Flags) -> bool {
    flags.views.sources.extra_columns.iter().any(|column| column.starts_with("tx_"))
}

fn options(
    args: &Args,
    contracts: &Contracts,
    flags: &Flags,
    selection: Selection,
) -> Result<Options> {
    let is_in_order = args.from_block.zip(args.to_block).is_none_or(|(from, to)| from <= to);
    ensure!(is_in_order, "--from-block is above --to-block");
    let mut scope = Scope { from_block: args.from_block, ..Scope::default() };
    for (at, texts) in [&args.topic0, &args.topic1, &args.topic2, &args.topic3].iter().enumerate() {
        let parse = || Topics::parse(at, texts, &contracts.events());
        scope.topics[at] = (!texts.is_empty()).then(parse).transpose()?;
    }
    Ok(Options {
        mode: match (args.follow, args.repair) {
            (true, _) => Mode::Follow,
            (_, true) => Mode::Repair,
            _ => Mode::Once,
        },
        selection,
        resets: args.storing.reset,
        first_sync: Arc::default(),
        scope,
        from_block: 0,
        to_block: args.to_block,
        confirmations: args.confirmations,
        topics: Topics::default(),
        factories_from_block: flags.views.sources.factories_from_block,
        senders: Arc::new(shows_senders(flags).into()),
        authorities: args.connection.authorities(args.rpc.iter().map(String::as_str))?,
        requests: args.requests.into(),
        chains: args.rpc.len(),
        timeout: args.timeout,
        poll_interval: args.poll_interval,
        retry_for: args.retry_for,
    })
}
