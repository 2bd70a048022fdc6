//! The ABI of a contract, from its Solidity source.

mod files;
mod names;
mod signatures;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use serde_json::Value;

use super::Warn;
use super::syntax::{line_of, line_of_error};
use crate::abi::wrapper::Found;
use crate::abi::{Abi, Entry};
use files::Files;
use names::{Names, Piece, base_names};
use signatures::Writer;

/// No name of an event, an error or a function is longer, with those of its library and file.
const MAX_PATH_BYTES: usize = 200;

/// With no `contract` given: the file's contracts that it does not merely use. Only if there is
/// one are its warnings of interest.
pub(super) fn find_abis(
    path: &Path,
    text: &str,
    contract: Option<&str>,
    warn: Warn,
) -> Result<Vec<Found<'static>>> {
    let files = Files::read(path, text)?;
    let (names, file) = (Names::new(&files.all), Piece::whole(&files.all[0]));
    if let Some(broken) = file.parts().find(|unit| unit.node.is_error()) {
        bail!("line {} cannot be parsed as Solidity", line_of_error(broken.node).unwrap_or(1));
    }
    let all: Vec<_> = file.members().filter(|unit| unit.is_contract()).collect();
    let mut read: Vec<_> = match all.iter().find(|one| Some(one.name()) == contract) {
        Some(wanted) => vec![Contract::read(&names, *wanted)],
        None if contract.is_some() && !all.is_empty() => {
            all.iter().map(|one| Contract::read(&names, *one)).collect()
        }
        None => outermost(&names, &all),
    };
    if read.is_empty() {
        read.push(Contract::read(&names, file));
    }
    if let [only] = &mut read[..] {
        if !only.warnings.is_empty() && !files.missing.is_empty() {
            only.warnings
                .push(format!("these imports are not found: {}", files.missing.join(", ")));
        }
        only.warnings.drain(..).for_each(warn);
        ensure!(!only.entries.is_empty(), "it has no readable event, error or public function");
    }
    Ok(read.into_iter().map(Contract::into_found).collect())
}

/// Of those that nothing inherits from: the contracts, or else the interfaces, or the libraries.
fn outermost<'a>(names: &Names<'a>, all: &[Piece<'a>]) -> Vec<Contract<'a>> {
    let bases = all.iter().flat_map(|one| base_names(*one)).filter_map(|name| names.base(name));
    let bases: HashSet<_> = bases.map(|base| base.node).collect();
    let of_kind = |keyword| {
        let starts_so =
            |one: &&Piece| one.parts().next().is_some_and(|first| first.kind() == keyword);
        let leaves = all.iter().filter(starts_so).filter(|one| !bases.contains(&one.node));
        let read = leaves.map(|leaf| Contract::read(names, *leaf));
        read.filter(|one| !one.entries.is_empty() || !one.warnings.is_empty()).collect::<Vec<_>>()
    };
    let kinds = ["contract", "abstract", "interface", "library"].into_iter().map(of_kind);
    kinds.into_iter().find(|read| !read.is_empty()).unwrap_or_default()
}

struct Contract<'a> {
    name: &'a str,
    /// By kind, signature and `indexed` flags, so that an override hides what it overrides.
    entries: IndexMap<(&'static str, String, Vec<bool>), Entry>,
    warnings: Vec<String>,
}

impl<'a> Contract<'a> {
    fn read(names: &Names<'a>, contract: Piece<'a>) -> Self {
        let mut read =
            Self { name: contract.name(), entries: IndexMap::new(), warnings: Vec::new() };
        let (lineage, mut members) = (names.lineage(contract), Vec::new());
        for &one in lineage.iter().filter(|one| one.is_contract()) {
            if let Some(line) = line_of_error(one.node) {
                let place = place(one, line);
                read.warnings.push(format!("{place} cannot be parsed; entries may be missing"));
            }
            for base in base_names(one).filter(|base| names.base(*base).is_none()) {
                let name = base.text();
                read.warnings.push(format!("`{name}` is not found, so its entries are missing"));
            }
            // Before Solidity 0.4.22, a constructor had its contract's name.
            members.extend(one.members().filter(|member| member.name() != one.name()));
        }
        members
            .extend(Piece::whole(contract.file).members().filter(|unit| is_event_or_error(*unit)));
        members.extend(used_elsewhere(names, &lineage));
        let (mut writer, mut seen) = (Writer::new(names), HashSet::new());
        for member in members.into_iter().filter(|member| seen.insert(member.node)) {
            if let Err(cause) = read.add(&mut writer, member) {
                let (place, name) = (place(member, line_of(member.node)), member.name());
                read.warnings.push(format!("cannot read {place}, `{name:.80}`: {cause}"));
            }
        }
        for name in writer.taken_for_interfaces {
            read.warnings.push(format!("`{name}` is not found, and is taken for an interface"));
        }
        read
    }

    fn add(&mut self, writer: &mut Writer<'_, 'a>, member: Piece<'a>) -> Result<()> {
        let Some(signature) = writer.signature(member)? else { return Ok(()) };
        let is_sound = |part: Piece| part.kind() == "function_body" || !part.node.has_error();
        ensure!(member.parts().all(is_sound), "it cannot be parsed");
        for entry in Abi::parse_usable(&signature).map_err(|problem| anyhow!(problem))?.entries {
            let flags = entry.inputs.iter().map(|param| param.indexed).collect();
            self.entries.entry((entry.kind.keyword(), entry.signature(), flags)).or_insert(entry);
        }
        Ok(())
    }

    fn into_found(self) -> Found<'static> {
        let abi = self.entries.values().map(Entry::to_json).collect::<Value>().to_string();
        Found { name: self.name.into(), path: self.name.into(), abi: abi.into() }
    }
}

fn place(piece: Piece, line: usize) -> String {
    format!("line {line} of {}", piece.file.path.file_name().unwrap_or_default().display())
}

fn is_event_or_error(declaration: Piece) -> bool {
    matches!(declaration.kind(), "event_definition" | "error_declaration")
}

/// The events and errors that these contracts' code names, itself or through the functions of
/// libraries and files. Its logs and reverts have them, wherever they are declared.
fn used_elsewhere<'a>(names: &Names<'a>, lineage: &[Piece<'a>]) -> Vec<Piece<'a>> {
    let (mut used, mut unread, mut seen) = (Vec::new(), lineage.to_vec(), HashSet::new());
    while let Some(piece) = unread.pop() {
        if piece.is_contract() {
            unread.extend(piece.members());
            continue;
        }
        let is_path = matches!(piece.kind(), "identifier" | "member_expression" | "type_alias");
        let named =
            if is_path { names.resolve_text(path_at_end(piece.text()), piece) } else { &[] };
        if let Some(&first) = named.first() {
            let is_attached = piece.kind() == "type_alias" && first.is_contract();
            let is_called = first.field("body").is_some_and(is_code);
            if is_event_or_error(first) && seen.insert(first.node) {
                used.extend(named);
            } else if (is_attached || is_called) && is_inlined(first) && seen.insert(first.node) {
                unread.extend(named);
            }
        }
        unread.extend(piece.parts().filter(|part| part.node.is_named()));
    }
    used
}

/// The parser takes all of `a == Lib.check` for a member of `a == Lib`.
fn path_at_end(text: &str) -> &str {
    let is_in_path = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$.".contains(byte);
    &text[text.len() - text.bytes().rev().take(MAX_PATH_BYTES).take_while(is_in_path).count()..]
}

fn is_code(body: Piece) -> bool {
    body.kind() == "function_body"
}

/// Whether this code becomes part of its caller's, as that of another contract does not.
fn is_inlined(declaration: Piece) -> bool {
    declaration.contract.is_none_or(|contract| contract.kind() == "library_declaration")
}
