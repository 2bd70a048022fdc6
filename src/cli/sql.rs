//! `sql`

use std::io::{self, Write};
use std::path::PathBuf;

use alloy_primitives::Address;
use anyhow::Result;

use super::abi::print_notice;
use super::connection::Connection;
use crate::registry::atomic_file::AtomicFile;
use crate::registry::{AbiFile, parse_address};
use crate::sql::{self, Table, Target};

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
#[command(next_help_heading = "Tables")]
pub struct Sources {
    /// The table of raw logs, as TABLE or DATABASE.TABLE
    #[arg(long, value_name = "TABLE")]
    logs: Option<Table>,
    /// The table of raw transactions
    #[arg(long, value_name = "TABLE")]
    transactions: Option<Table>,
    /// The table of raw traces
    #[arg(long, value_name = "TABLE")]
    traces: Option<Table>,
    /// A table's own name for one of our columns, such as address=emitter or logs.block_timestamp=at
    #[arg(long = "column", value_name = "OURS=YOURS", value_delimiter = ',', value_parser = parse_pair)]
    columns: Vec<(String, String)>,
    /// Every address is raw bytes or lower-case hex, so an index on it can be used; others are then missed
    #[arg(long)]
    lower_case: bool,
    /// Keep this chain's rows; where a table has no chain_id column, this is its chain
    #[arg(long, value_name = "ID")]
    chain: Option<u64>,
    /// Show only rows of the blocks in this table of chain_id, block_number and block_hash
    #[arg(long, value_name = "TABLE", requires = "checkpoints")]
    canonical_blocks: Option<Table>,
    /// Show only rows up to the block in this table of chain_id and block_number
    #[arg(long, value_name = "TABLE", requires = "canonical_blocks")]
    checkpoints: Option<Table>,
    /// Keep the traces that failed, or whose caller did
    #[arg(long)]
    include_failed: bool,
    /// Look for factories' children only from this block on
    #[arg(long, value_name = "NUMBER", default_value_t = 0)]
    factories_from_block: u64,
    /// More columns, such as chain_id, block_hash, signature, from_address or success
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    extra_columns: Vec<String>,
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    let (ours, yours) =
        text.split_once('=').ok_or("expected OURS=YOURS, such as address=emitter")?;
    Ok((ours.trim().to_lowercase(), yours.trim().into()))
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Views {
    #[command(flatten)]
    sources: Sources,
    /// Show addresses and hashes as 0x and lower-case hex, whatever the table holds
    #[arg(long)]
    hex_text: bool,
    /// Also decode contracts that are not registered, by other contracts' ABIs and the built-in catalogue
    #[arg(long)]
    all_contracts: bool,
    /// As the last resort, guess from the table public_signatures
    #[arg(long, requires = "all_contracts")]
    public_signatures: bool,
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
        Command::Registry(connection)
        | Command::Views { connection, .. }
        | Command::Events(Typed { connection, .. }) => connection.client()?,
    };
    let cluster = args.cluster.as_deref();
    let target =
        Target { cluster, is_replicated: args.replicated_database, client: client.as_ref() };
    let script = match &args.command {
        Command::Functions => sql::functions(cluster),
        Command::Registry(_) => sql::registry(target),
        Command::Views { views, .. } => sql::views(&views.into(), target, &mut print_notice),
        Command::Events(typed) => typed.script(target),
    };
    Ok(io::stdout().write_all(script?.as_bytes())?)
}

impl Typed {
    fn script(&self, target: Target) -> Result<String> {
        let views = sql::TypedViews {
            sources: (&self.sources).into(),
            alias: self.alias.clone(),
            abi: AbiFile::read(&self.abi_file, self.contract.as_deref(), &mut print_notice)?.abi,
            addresses: self.address.clone(),
            contract_types: self.contract_type.clone(),
            decimal_columns: self.decimal_columns,
            standalone: self.standalone,
        };
        let (script, schema) = sql::typed_views(views, target, &mut print_notice)?;
        if let Some(path) = &self.schema {
            AtomicFile::user_file(path, schema.as_bytes())?.commit()?;
        }
        Ok(script)
    }
}

impl From<&Sources> for sql::Sources {
    fn from(given: &Sources) -> Self {
        Self {
            logs: given.logs.clone(),
            transactions: given.transactions.clone(),
            traces: given.traces.clone(),
            columns: given.columns.iter().cloned().collect(),
            lower_case: given.lower_case,
            chain: given.chain,
            canonical_blocks: given.canonical_blocks.clone(),
            checkpoints: given.checkpoints.clone(),
            include_failed: given.include_failed,
            factories_from_block: given.factories_from_block,
            extra_columns: given
                .extra_columns
                .iter()
                .map(|name| name.trim().to_lowercase())
                .collect(),
        }
    }
}

impl From<&Views> for sql::Views {
    fn from(given: &Views) -> Self {
        let Views { ref sources, hex_text, all_contracts, public_signatures } = *given;
        Self { sources: sources.into(), hex_text, all_contracts, public_signatures }
    }
}
