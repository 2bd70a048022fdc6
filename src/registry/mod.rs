//! The files that users keep, and the explorers that fill them.

mod abi_file;
mod address;
mod ambiguity;
pub mod atomic_file;
mod contracts;
mod explorer;
pub mod folder;
mod listing;
mod notice;
mod number;
mod raw_log;
mod removal;
mod resolving;
mod seeds;
mod sheet;
mod signatures;
mod source;
pub mod tables;
mod upgrades;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use abi_file::AbiFile;
pub use address::parse_address;
pub use alloy_primitives::Address;
pub use ambiguity::ambiguous_abis;
pub use contracts::{Contract, ContractsFile, MANUAL};
pub use explorer::{Explorers, Services, is_explorer};
pub use folder::Folder;
pub use notice::{Notice, Notify};
pub use number::{is_blank, whole_number};
pub use raw_log::{RawLog, diamond_cut_topics};
pub use removal::remove_contracts;
pub use seeds::write_seeds;
pub use sheet::{Row, Sheet};
pub use signatures::{SignatureTable, Signatures};
pub use upgrades::{Histories, read_upgrade, upgrade_topics};

fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{} is not UTF-8 text; save it as UTF-8", path.display());
    Ok(text.into_owned())
}
