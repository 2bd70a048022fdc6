//! `dbt-package`

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};

static PACKAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/sql/dbt");

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder, or one that this command wrote before
    #[arg(default_value = "vendor/evm_decode")]
    dir: PathBuf,
}

pub fn run(Args { dir }: &Args) -> Result<()> {
    let shown = dir.display();
    let cannot_write = || format!("cannot write into {shown}");
    fs::create_dir_all(dir).with_context(cannot_write)?;
    ensure!(
        fs::read_dir(dir).with_context(cannot_write)?.next().is_none() || holds_the_package(dir),
        "{shown} holds other files; name a folder for the package alone, such as vendor/evm_decode"
    );
    replace_package(dir).with_context(cannot_write)?;
    let path = serde_json::to_string(dir)?;
    Ok(writeln!(
        io::stdout(),
        "# Wrote the dbt package. Put this in packages.yml, and run `dbt deps`.\n\
         packages:\n  - local: {path}"
    )?)
}

fn holds_the_package(dir: &Path) -> bool {
    fs::read_to_string(dir.join("dbt_project.yml"))
        .is_ok_and(|project| project.lines().any(|line| line == "name: evm_decode"))
}

/// Whole folders are swapped, since dbt would load a macro that only an older release had.
fn replace_package(dir: &Path) -> io::Result<()> {
    let (new, old) = (tempfile::tempdir_in(dir)?, tempfile::tempdir_in(dir)?);
    PACKAGE.extract(&new)?;
    for name in PACKAGE.entries().iter().map(|entry| entry.path()) {
        if dir.join(name).is_dir() {
            fs::rename(dir.join(name), old.path().join(name))?;
        }
        fs::rename(new.path().join(name), dir.join(name))?;
    }
    Ok(())
}
