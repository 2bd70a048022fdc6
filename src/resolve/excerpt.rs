//! An excerpt is a short ABI on which a row decodes, or fails, as on the whole.
//!
//! ClickHouse copies an argument for every row, so SQL sends each row only its excerpt.
//! It is plain ABI text, and so processes need share no state and no version.

use crate::abi::{Abi, Entry, Kind};

/// An entry that matches no row, to tell "no such entry" from "no ABI".
const PLACEHOLDER: &str = r#""fallback()""#;

/// What a row needs when no entry has its selector, as JSON values.
pub struct Fallback {
    entries: Vec<String>,
    needs_placeholder: bool,
}

impl Fallback {
    /// `abis` are read as one.
    pub fn new(abis: &[&Abi], kind: Kind) -> Self {
        let anonymous =
            abis.iter().flat_map(|abi| abi.of_kind(kind)).filter(|entry| entry.anonymous);
        let mut entries: Vec<_> = anonymous.map(Entry::to_compact_json).collect();
        let needs_placeholder =
            entries.is_empty() && abis.iter().any(|abi| !abi.entries.is_empty());
        let problems = abis.iter().filter_map(|abi| abi.main_problem());
        entries.extend(
            problems.min_by_key(|problem| !problem.over_limit).map(|problem| problem.to_fragment()),
        );
        Self { entries, needs_placeholder }
    }

    /// An excerpt of these entries, on which any other row fares as on the whole ABI.
    pub fn after<'a>(&'a self, mut entries: Vec<&'a str>) -> String {
        if entries.is_empty() && self.needs_placeholder {
            entries.push(PLACEHOLDER);
        }
        entries.extend(self.entries.iter().map(String::as_str));
        format!("[{}]", entries.join(","))
    }
}
