//! `completions` and `man`

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::Command;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that will load them
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Man {
    /// Write a page for every command into this folder instead
    dir: Option<PathBuf>,
}

pub fn completions(args: &Completions) -> Result<()> {
    // The generator panics when a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Command::command(), "evm-decode", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub fn man(args: &Man) -> Result<()> {
    let Some(dir) = &args.dir else {
        let command = Command::command().disable_help_subcommand(true);
        return Ok(clap_mangen::Man::new(command).render(&mut io::stdout())?);
    };
    fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(Command::command(), dir))
        .with_context(|| format!("cannot write into {}", dir.display()))
}
