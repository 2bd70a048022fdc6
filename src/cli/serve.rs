//! `serve`

use std::io::IsTerminal;

use anyhow::{Result, ensure};

use crate::udf::{self, Function, Wire};

#[derive(clap::Args)]
pub struct Args {
    /// The function to serve
    function: Function,
    /// The format on standard input and output
    #[arg(long, default_value = "arrow")]
    wire: Wire,
}

pub fn run(args: &Args) -> Result<()> {
    let (input, output) = udf::pipes()?;
    ensure!(!input.is_terminal(), "`serve` is for ClickHouse to start; see `evm-decode install`");
    // The query shows what we write here, so it is one line and no backtrace.
    std::panic::set_hook(Box::new(|panic| {
        super::report(&format!("cannot answer this block: {panic}").replace('\n', " "));
        std::process::exit(1);
    }));
    udf::serve(args.function, args.wire, input, output)
}
