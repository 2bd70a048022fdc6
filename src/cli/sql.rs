//! `sql`

use std::io::{self, Write};

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the statements that create the SQL functions
    Functions,
}

pub fn run(_command: &Command) -> Result<()> {
    Ok(io::stdout().write_all(include_bytes!("../../sql/functions.sql"))?)
}
