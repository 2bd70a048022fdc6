//! The ABI in a file that a user names.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::{Notice, Notify, read_text, source};
use crate::abi::wrapper::{Found, list_names, only_one};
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
    pub fn read(path: &Path, contract: Option<&str>, notify: Notify) -> Result<Self> {
        let built_in = path.to_str().and_then(standards::named).filter(|_| !path.is_file());
        let text = built_in.map_or_else(|| read_text(path), |text| Ok(text.into()))?;
        let mut warn = |text| notify(Notice::Warning(format!("{}: {text}", path.display())));
        let mut read = || {
            let found = pick(source::find_abis(path, &text, contract, &mut warn)?, contract)?;
            let abi = Abi::parse_usable(&found.abi)?;
            abi.problems.iter().for_each(|problem| warn(format!("cannot read {problem}")));
            let name = match found.name.as_str() {
                "" => path.file_stem().unwrap_or_default().to_string_lossy().into(),
                _ => found.name,
            };
            anyhow::Ok(Self { name, text: found.abi.into(), abi })
        };
        read().with_context(|| format!("cannot read the ABI in {}", path.display()))
    }
}

fn pick<'a>(mut found: Vec<Found<'a>>, contract: Option<&str>) -> Result<Found<'a>> {
    let is_unnamed = matches!(&found[..], [only] if only.name.is_empty());
    if let Some(wanted) = contract.filter(|_| !is_unnamed) {
        let exact = |one: &Found| {
            one.name == wanted || format!(":{}", one.path).ends_with(&format!(":{wanted}"))
        };
        let loose = |one: &Found| loose_name(&one.name) == loose_name(wanted);
        if found.iter().any(exact) {
            found.retain(exact);
        } else {
            let names = || list_names(&found);
            ensure!(found.iter().any(loose), "it has no contract {wanted:?}, but {}", names());
            found.retain(loose);
        }
    }
    only_one(found).or_else(|several| bail!("{several}; pick one with --contract NAME"))
}

/// `Vault` is `vaultAbi` or `VAULT_ABI` in a script.
fn loose_name(name: &str) -> String {
    source::without_abi_suffix(name).replace('_', "").to_lowercase()
}
