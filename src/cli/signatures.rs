//! `signatures`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::registry::{ContractsFile, write_seeds};

#[derive(clap::Args)]
pub struct Args {
    /// A contracts_abi.csv
    csv: PathBuf,
    /// Where the two seeds go
    #[arg(long, value_name = "DIR")]
    out_dir: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    write(&args.csv, &args.out_dir)
}

pub fn write(csv: &Path, folder: &Path) -> Result<()> {
    let summary = write_seeds(&ContractsFile::read(csv)?, folder)?;
    Ok(writeln!(io::stdout(), "{summary}")?)
}
