//! `decode`

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use alloy_primitives::Address;
use anyhow::{Context, Result, ensure};

use super::abi::print_notice;
use crate::offline::{self, Abis, Record, Row, RowDecoder};
use crate::registry::{AbiFile, parse_address};
use crate::resolve::Disagreement;

#[derive(clap::Args)]
pub struct Args {
    /// A node's reply, a receipt or JSON lines; or calldata as hex [default: standard input]
    #[arg(value_name = "FILE|CALLDATA")]
    input: Option<PathBuf>,
    /// Use only this ABI: a file, a standard such as erc20, or `known`; may be repeated
    #[arg(long, value_name = "FILE", conflicts_with_all = ["dir", "chain"])]
    abi: Vec<PathBuf>,
    /// The contract to take from an ABI file that holds several
    #[arg(long, value_name = "NAME", requires = "abi")]
    contract: Option<String>,
    /// The folder that holds contracts_abi.csv [default: this one]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// The chain, where the input names none
    #[arg(long, value_name = "ID")]
    chain: Option<u64>,
    /// The contract, where the input names none
    #[arg(long, visible_alias = "to", value_parser = parse_address)]
    address: Option<Address>,
}

pub fn run(args: &Args) -> Result<()> {
    let mut decoder = RowDecoder::new(read_abis(args)?);
    let completed = |mut record: Record| {
        if let Some(address) = args.address.filter(|_| record.origin.address.is_null()) {
            record.origin.address = format!("{address:#x}").into();
        }
        record.origin.chain_id = record.origin.chain_id.or(args.chain);
        record
    };
    let output = RefCell::new(BufWriter::new(io::stdout().lock()));
    let print = |row: Row| {
        let mut output = output.borrow_mut();
        serde_json::to_writer(&mut *output, &row)?;
        writeln!(output)
    };
    let path = args.input.as_deref().filter(|path| *path != Path::new("-"));
    let mut unreadable = 0;
    if let Some(calldata) = path.and_then(as_calldata) {
        print(decoder.decode(completed(Record::call(calldata))).map_err(ask_for_chain)?)?;
    } else {
        let name = path.map_or("standard input".into(), Path::to_string_lossy);
        let mut sink = |line, record: Result<Record, String>| match record {
            Ok(record) => {
                let row = decoder.decode(completed(record)).map_err(ask_for_chain)?;
                print(Row { line: Some(line), ..row })
            }
            Err(cause) => {
                unreadable += 1;
                print(Row::unreadable(line, &cause))
            }
        };
        open(path)
            .and_then(|input| offline::read(Flushing { input, output: &output }, &mut sink))
            .with_context(|| format!("cannot decode {name}"))?;
    }
    output.borrow_mut().flush()?;
    ensure!(
        unreadable == 0,
        "some input was unreadable; rows with the error bad_input: {unreadable}"
    );
    Ok(())
}

fn ask_for_chain(disagreement: Disagreement) -> io::Error {
    io::Error::other(format!("{disagreement}, and the input tells no chain; name it with --chain"))
}

fn read_abis(args: &Args) -> Result<Abis> {
    if args.abi.is_empty() {
        let folder = args.dir.as_deref().unwrap_or(Path::new("."));
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        return Abis::of_folder(folder, &mut print_notice);
    }
    let read = |path: &PathBuf| {
        let file = AbiFile::read(path, args.contract.as_deref(), &mut print_notice)?;
        Ok((path.display().to_string(), file.text))
    };
    args.abi.iter().map(read).collect::<Result<_>>().map(Abis::given)
}

/// A file of that name comes first. With `0x`, a wrong digit is the decoder's to point out.
fn as_calldata(argument: &Path) -> Option<&str> {
    let text = argument.to_str().filter(|_| !argument.exists())?.trim();
    let is_hex = match text.to_ascii_lowercase().strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        None => text.len() >= 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit()),
    };
    is_hex.then_some(text)
}

fn open(path: Option<&Path>) -> Result<Box<dyn Read>> {
    Ok(match path {
        Some(path) => Box::new(File::open(path)?),
        None => Box::new(io::stdin().lock()),
    })
}

/// Sends the rows so far before it waits for more input.
struct Flushing<'a, W> {
    input: Box<dyn Read>,
    output: &'a RefCell<W>,
}

impl<W: Write> Read for Flushing<'_, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.output.borrow_mut().flush()?;
        self.input.read(buffer)
    }
}
