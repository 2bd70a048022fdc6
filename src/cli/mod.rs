//! The command line: one thin module for each command.

mod abi;
mod changes;
mod check;
mod connection;
mod dbt_package;
mod decode;
mod flags;
mod install;
mod keeper;
mod manual;
mod scan;
mod serve;
mod signatures;
mod sql;
mod status;
mod sync;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use clap::error::{ContextKind, ContextValue};

const EXAMPLES: &str = "\
Get started on a ClickHouse server:
  sudo evm-decode install --wire native
  evm-decode sql functions | clickhouse client
Fetch a contract's ABI, and then its logs:
  evm-decode abi fetch ADDRESS --chain 1
  evm-decode scan --rpc NODE_URL --url http://localhost:8123
Or decode a table that you have, in SQL:
  SELECT evm_decode_log([topic0, topic1, topic2, topic3], data,
    'event Transfer(address indexed from, address indexed to, uint256 value)') FROM logs";

/// Decode Ethereum logs, calls, return data and reverts inside ClickHouse
#[derive(Parser)]
#[command(name = "evm-decode", version, after_help = EXAMPLES)]
enum Command {
    /// Read the logs of a folder's contracts from a node, and decode them in ClickHouse
    Scan(scan::Args),
    /// Bring the functions, the registry and the views in step with a folder
    Sync(sync::Args),
    /// Put this program and its configuration where ClickHouse looks for them
    Install(install::Args),
    /// Tell whether a server has the UDF and the SQL functions, and what to run if not
    Check(check::Args),
    /// Print SQL to pipe into `clickhouse client`
    Sql(sql::Args),
    /// Keep contracts' ABIs in contracts_abi.csv
    #[command(subcommand)]
    Abi(abi::Command),
    /// Write the event, function and error signature files from contracts_abi.csv
    Signatures(signatures::Args),
    /// Decode logs or calldata from a file, with no server
    Decode(decode::Args),
    /// Write the dbt package into a folder of your dbt project
    DbtPackage(dbt_package::Args),
    /// Print the script that completes these commands in a shell
    Completions(manual::Completions),
    /// Print the manual page
    Man(manual::Man),
    /// Answer ClickHouse on standard input and output; ClickHouse starts this itself
    Serve(serve::Args),
}

pub fn run() -> ExitCode {
    let result = match Command::try_parse().unwrap_or_else(|error| without_url(error).exit()) {
        Command::Scan(args) => scan::run(&args),
        Command::Sync(args) => sync::run(&args),
        Command::Install(args) => install::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Sql(args) => sql::run(&args),
        Command::Abi(command) => abi::run(command),
        Command::Signatures(args) => signatures::run(&args),
        Command::Decode(args) => decode::run(&args),
        Command::DbtPackage(args) => dbt_package::run(&args),
        Command::Completions(args) => manual::completions(&args),
        Command::Man(args) => manual::man(&args),
        Command::Serve(args) => serve::run(&args),
    };
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            report(&format!("{error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

/// clap repeats an argument that it refuses, and a URL may hold a key.
fn without_url(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        if let Some((scheme, _)) = error.get(kind).and_then(|text| match text {
            ContextValue::String(text) => text.split_once("://"),
            _ => None,
        }) {
            error.insert(kind, ContextValue::String(format!("{scheme}://…")));
        }
    }
    error
}

/// One write, because older ClickHouse shows a query only what its first read of stderr returns.
fn report(cause: &str) {
    let _ = io::stderr().write_all(format!("evm-decode: {cause}\n").as_bytes());
}

/// Whoever read our output has all that they wanted.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
