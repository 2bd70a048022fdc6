//! `sql`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::registry::{Address, read_abi};
use crate::sql;
use crate::staged::Staged;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Add ON CLUSTER to every statement
    #[arg(long, value_name = "NAME", global = true)]
    cluster: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// The SQL functions, such as evm_decode_log
    Functions,
    /// The tables of ABIs, signatures, contracts and factories
    Registry,
    /// The views decoded_logs, decoded_calls, decoded_traces and decode_coverage
    Views(sql::Views),
    /// One view for each event of an ABI, with a typed column for each parameter
    Events(Events),
}

#[derive(clap::Args)]
struct Events {
    /// The start of each view's name
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    alias: String,
    /// An ABI in any form, or one of erc20, erc721, erc1155, erc4626 and weth
    abi_file: PathBuf,
    /// Show only this contract's logs; may be repeated
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',')]
    address: Vec<Address>,
    /// Add NAME_dec and NAME_overflow for integers of over 64 bits, as nuthatch does
    #[arg(long)]
    decimal_columns: bool,
    /// Also describe the views in this JSON file
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    #[command(flatten)]
    source: sql::Source,
}

pub fn run(args: &Args) -> Result<()> {
    let cluster = args.cluster.as_deref();
    let script = match &args.command {
        Command::Functions => sql::functions(cluster),
        Command::Registry => sql::registry(cluster),
        Command::Views(views) => sql::views(views, cluster),
        Command::Events(args) => events(args, cluster),
    };
    Ok(io::stdout().write_all(script?.as_bytes())?)
}

fn events(args: &Events, cluster: Option<&str>) -> Result<String> {
    let (_, abi) = read_abi(&args.abi_file)?;
    let views = sql::event_views(&args.alias, &abi, args.decimal_columns);
    ensure!(!views.is_empty(), "{} has no events", args.abi_file.display());
    if let Some(path) = &args.schema {
        Staged::user_file(path, sql::schema_json(&views).as_bytes())?.commit()?;
    }
    sql::events(&views, &args.source, &args.address, cluster)
}
