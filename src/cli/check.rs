//! `check`

use std::io::{self, Write};

use anyhow::{Result, bail};

use super::connection::Connection;
use crate::clickhouse::installation::{Installation, Udf};
use crate::udf::VERSION;

const INSTALL: &str = "on each node, run
  sudo evm-decode install --wire native
  clickhouse client --query 'SYSTEM RELOAD FUNCTIONS'
and then
  evm-decode sql functions | clickhouse client";
const CREATE: &str = "run
  evm-decode sql functions | clickhouse client";
const UPLOAD: &str = "upload and attach this version's bundle (`make cloud`), and then run
  clickhouse client < functions.sql";
const CREATE_ON_CLOUD: &str = "in the folder of this version's bundle (`make cloud`), run
  clickhouse client < functions.sql";

const MAX_NAMES_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
}

pub fn run(args: &Args) -> Result<()> {
    let installation = Installation::of(&args.connection.required_client()?)?;
    let place = if installation.is_cloud { ", set up as on Cloud" } else { "" };
    // The exit code is the verdict, so a reader that leaves early must not turn it into success.
    let _ = writeln!(
        io::stdout(),
        "ClickHouse:     {}{place}\nThis program:   {VERSION}\nUDF:            {}\nSQL functions:  {}",
        installation.clickhouse_version,
        udf_line(&installation.udf),
        sql_line(&installation),
    );
    match cure(&installation) {
        Some(cure) => bail!("to bring the server in step with this program, {cure}"),
        None => Ok(()),
    }
}

pub(super) fn udf_line(udf: &Udf) -> String {
    match udf {
        Udf::Absent => "not loaded".into(),
        Udf::Unwrapped => "attached, but functions.sql has not been run".into(),
        Udf::Unversioned => "loaded, from a release before 0.2.0".into(),
        Udf::Failing(error) => format!("declared, but it does not run. {error}"),
        Udf::Running { version, wire, lacks } => {
            let without = counted(lacks, "missing").map(|text| format!("; {text}"));
            format!("{version}, loaded, on the {wire} wire{}", without.unwrap_or_default())
        }
    }
}

fn sql_line(installation: &Installation) -> String {
    let faults =
        [counted(&installation.missing, "missing"), counted(&installation.different, "different")];
    match faults.into_iter().flatten().collect::<Vec<_>>() {
        _ if installation.missing.len() == installation.expected_count => "not created".into(),
        faults if faults.is_empty() => format!("{VERSION}, all match"),
        faults => faults.join("; "),
    }
}

fn counted(names: &[String], state: &str) -> Option<String> {
    let shown = names[..names.len().min(MAX_NAMES_SHOWN)].join(", ");
    let more = if names.len() > MAX_NAMES_SHOWN { ", …" } else { "" };
    (!names.is_empty()).then(|| format!("{} {state} ({shown}{more})", names.len()))
}

pub(super) fn cure(installation: &Installation) -> Option<&'static str> {
    let (install, create) =
        if installation.is_cloud { (UPLOAD, CREATE_ON_CLOUD) } else { (INSTALL, CREATE) };
    match &installation.udf {
        Udf::Running { version, lacks, .. } if version == VERSION && lacks.is_empty() => {
            (!installation.missing.is_empty() || !installation.different.is_empty())
                .then_some(create)
        }
        Udf::Unwrapped => Some(create),
        _ => Some(install),
    }
}
