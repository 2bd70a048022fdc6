//! `sql`

use std::io::{self, Write};
use std::path::PathBuf;

use alloy_primitives::Address;
use anyhow::{Context, Result};

use super::abi::print_notice;
use super::connection::Connection;
use super::flags::{Sources, Views, alone};
use crate::registry::atomic_file::AtomicFile;
use crate::registry::{AbiFile, parse_address};
use crate::sql::{self, ChildrenRefresh, Script, Target};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Add ON CLUSTER to every statement
    #[arg(long, value_name = "NAME", global = true)]
    cluster: Option<String>,
    /// The database is a Replicated or a Shared one, as on ClickHouse Cloud [default: looked up at --url]
    #[arg(long, global = true)]
    replicated_database: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// The SQL functions, such as evm_decode_log
    Functions,
    /// The tables of ABIs, signatures, contracts and factories
    Registry(Connection),
    /// The views decoded_logs, decoded_calls, decoded_traces and decode_coverage
    #[command(group = some_table())]
    Views {
        #[command(flatten)]
        views: Views,
        #[command(flatten)]
        connection: Connection,
    },
    /// One view for each event or function of an ABI, with a typed column for each parameter
    #[command(group = some_table(), visible_alias = "calls")]
    Events(Typed),
}

fn some_table() -> clap::ArgGroup {
    clap::ArgGroup::new("table")
        .args(["logs", "transactions", "traces"])
        .multiple(true)
        .required(true)
}

#[derive(clap::Args)]
struct Typed {
    /// The start of each view's name
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    alias: String,
    /// An ABI in any form, or the name of a built-in one, such as erc20
    abi_file: PathBuf,
    /// The contract to take from a file that holds several
    #[arg(long, value_name = "NAME")]
    contract: Option<String>,
    /// Show only this contract's rows; may be repeated
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', value_parser = parse_address)]
    address: Vec<Address>,
    /// Show only the rows of the registry's contracts of this type, factories' children included
    #[arg(long, value_name = "TYPE")]
    contract_type: Vec<String>,
    /// Add NAME_dec and NAME_overflow for integers of over 64 bits, as nuthatch does
    #[arg(long)]
    decimal_columns: bool,
    /// Use none of our functions, so that any ClickHouse runs the views; what needs them is left out
    #[arg(long, conflicts_with = "contract_type")]
    standalone: bool,
    /// Also describe the views in this JSON file
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: &Args) -> Result<()> {
    let client = match &args.command {
        Command::Functions => None,
        Command::Registry(connection) => connection.client()?,
        Command::Views { connection, .. } | Command::Events(Typed { connection, .. }) => {
            Some(connection.client()?.context(
                "the SQL is made for your table's columns and engine, so this needs a connection: \
                give ClickHouse's address with --url or CLICKHOUSE_URL",
            )?)
        }
    };
    let mut target = Target::new(client.as_ref(), args.cluster.as_deref())?;
    target.is_replicated |= args.replicated_database;
    let script = match &args.command {
        Command::Functions => sql::functions(&target),
        Command::Registry(_) => sql::registry(&target)?,
        Command::Views { views, .. } => {
            let views = alone(views)?.views;
            sql::check_chains(&views, &target)?;
            let script = sql::views(&views, &target, &mut print_notice)?;
            ChildrenRefresh::left_out_if_idle(script, &target)?
        }
        Command::Events(typed) => typed.script(&target)?,
    };
    Ok(io::stdout().write_all(script.to_string().as_bytes())?)
}

impl Typed {
    fn script(&self, target: &Target) -> Result<Script> {
        let views = sql::TypedViews {
            sources: alone(&self.sources)?.views.sources,
            alias: self.alias.clone(),
            abi: AbiFile::read(&self.abi_file, self.contract.as_deref(), &mut print_notice)?.abi,
            addresses: self.address.clone(),
            contract_types: self.contract_type.clone(),
            decimal_columns: self.decimal_columns,
            standalone: self.standalone,
        };
        let (script, descriptions) = views.script(target, &mut print_notice)?;
        if let Some(path) = &self.schema {
            let schema = serde_json::json!({"views": descriptions});
            AtomicFile::user_file(path, format!("{schema:#}\n").as_bytes())?.commit()?;
        }
        Ok(script)
    }
}
