//! `install`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use rustix::fs::Mode;

use crate::registry::atomic_file::{AtomicFile, folder_of};
use crate::udf::{Wire, config_xml};

const NEXT_STEPS: &str = "\
Next, load the functions (running queries finish on the old version):
  clickhouse client --query 'SYSTEM RELOAD FUNCTIONS'
  evm-decode sql functions | clickhouse client";

#[derive(clap::Args)]
pub struct Args {
    /// Where ClickHouse looks for *_function.xml
    #[arg(long, value_name = "DIR", default_value = "/etc/clickhouse-server")]
    config_dir: PathBuf,
    /// ClickHouse's user_scripts_path
    #[arg(long, value_name = "DIR", default_value = "/var/lib/clickhouse/user_scripts")]
    scripts_dir: PathBuf,
    /// The format between ClickHouse and this program
    #[arg(long, default_value = "arrow")]
    wire: Wire,
}

pub fn run(args: &Args) -> Result<()> {
    let binary = args.scripts_dir.join("evm-decode");
    let config = args.config_dir.join("evm_decode_function.xml");
    // The server runs as another user, who must be able to enter the folders that we make.
    rustix::process::umask(Mode::from_raw_mode(0o022));
    let program = env::current_exe().and_then(fs::read).context("cannot read this program")?;
    let staged = stage(&binary, &program, 0o755)
        .and_then(|binary| Ok([binary, stage(&config, config_xml(args.wire).as_bytes(), 0o644)?]))
        .map_err(explain)?;
    // A rename leaves running processes their old file. The binary goes first, as the server
    // may load the configuration at any moment.
    staged.into_iter().try_for_each(AtomicFile::commit)?;
    let (binary, config) = (binary.display(), config.display());
    Ok(writeln!(io::stdout(), "Installed {binary}\nInstalled {config}\n\n{NEXT_STEPS}")?)
}

fn stage(path: &Path, content: &[u8], mode: u32) -> Result<AtomicFile> {
    let folder = folder_of(path);
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    AtomicFile::new(path, content, mode)
}

fn explain(error: anyhow::Error) -> anyhow::Error {
    let advice = match error.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::PermissionDenied) => {
            "; run with sudo, or pass --config-dir and --scripts-dir"
        }
        _ => "",
    };
    anyhow::anyhow!("{error:#}. Nothing was changed{advice}")
}
