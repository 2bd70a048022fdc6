//! `signatures`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::abi::print_notice;
use crate::registry::{ContractsFile, write_seeds};

#[derive(clap::Args)]
pub struct Args {
    /// A contracts_abi.csv
    csv: PathBuf,
    /// Where the three signature files go
    #[arg(long, value_name = "DIR")]
    out_dir: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    write(&args.csv, &args.out_dir)
}

pub fn write(csv: &Path, folder: &Path) -> Result<()> {
    let summary = write_seeds(&ContractsFile::read(csv)?, folder, &mut print_notice)?;
    Ok(writeln!(io::stdout(), "{summary}")?)
}
