//! The ABI in a file that a user names.

use std::path::Path;

use anyhow::{Context, Result};

use super::{Notice, Notify, read_text};
use crate::abi::{Abi, standards};

pub struct AbiFile {
    /// The contract's name, or else the file's.
    pub name: String,
    /// The ABI alone, in a form that the SQL functions read.
    pub text: String,
    pub abi: Abi,
}

impl AbiFile {
    /// `path` may also be the name of a built-in ABI. `contract` picks one of several.
    pub fn read(path: &Path, _contract: Option<&str>, notify: Notify) -> Result<Self> {
        let built_in = path.to_str().and_then(standards::named).filter(|_| !path.is_file());
        let text = built_in.map_or_else(|| read_text(path), |text| Ok(text.into()))?;
        let abi = Abi::parse_usable(&text)
            .with_context(|| format!("cannot read the ABI in {}", path.display()))?;
        for problem in &abi.problems {
            notify(Notice::Warning(format!("{}: cannot read {problem}", path.display())));
        }
        Ok(Self { name: path.file_stem().unwrap_or_default().to_string_lossy().into(), text, abi })
    }
}
