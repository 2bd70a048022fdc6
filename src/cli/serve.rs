//! `serve`

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::udf::{self, FUNCTIONS, Function, Wire};

#[derive(clap::Args)]
pub struct Args {
    /// The function to serve
    #[arg(value_parser = function_parser())]
    function: &'static Function,
    /// The format on standard input and output
    #[arg(long, default_value = "arrow")]
    wire: Wire,
}

fn function_parser() -> impl TypedValueParser<Value = &'static Function> {
    let value = |function: &Function| PossibleValue::new(function.name).hide(!function.is_public());
    PossibleValuesParser::new(FUNCTIONS.iter().map(value))
        .map(|name| Function::named(&name).expect("one of the possible values"))
}

impl clap::ValueEnum for Wire {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()).help(match self {
            Self::Arrow => "ArrowStream",
            Self::Native => "ClickHouse's own format, which is faster",
        }))
    }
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
