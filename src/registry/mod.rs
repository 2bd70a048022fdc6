//! The files that users keep, and the explorers that fill them.

mod address;
mod contracts;
mod explorer;
mod seeds;
mod sheet;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use address::Address;
pub use contracts::{Contract, ContractsFile};
pub use explorer::{Explorers, Services};
pub use seeds::write_seeds;

use crate::abi::Abi;

/// ABIs that can be named in place of a file, or of an `abi_source_address`.
pub const STANDARDS: [(&str, &str); 5] = [
    ("erc20", include_str!("../../seeds/erc20.abi")),
    ("erc721", include_str!("../../seeds/erc721.abi")),
    ("erc1155", include_str!("../../seeds/erc1155.abi")),
    ("erc4626", include_str!("../../seeds/erc4626.abi")),
    ("weth", include_str!("../../seeds/weth.abi")),
];

/// An ABI file's text and entries. Entries that cannot be read are reported.
pub fn read_abi(path: &Path) -> Result<(String, Abi)> {
    let text = match STANDARDS.iter().find(|(name, _)| path == Path::new(name)) {
        Some((_, text)) if !path.is_file() => text.to_string(),
        _ => read_text(path)?,
    };
    let abi = Abi::parse_usable(&text)
        .with_context(|| format!("cannot read the ABI in {}", path.display()))?;
    for problem in &abi.problems {
        eprintln!("warning: {}: cannot read {problem}", path.display());
    }
    Ok((text, abi))
}

fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{} is not UTF-8 text; save it as UTF-8", path.display());
    Ok(text.into_owned())
}
