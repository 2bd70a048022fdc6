//! Why an ABI, or one entry of it, could not be read.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct AbiProblem {
    pub cause: String,
    /// The text may be valid, but it is past a stated limit.
    pub over_limit: bool,
}

impl AbiProblem {
    pub(super) fn unreadable(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), over_limit: false }
    }

    pub(super) fn over_limit(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), over_limit: true }
    }

    pub(super) fn too_deep() -> Self {
        Self::over_limit("types nest deeper than 32")
    }

    pub(super) fn no_identifier() -> Self {
        Self::unreadable("the name is no Solidity identifier")
    }

    pub(super) fn from_json(error: serde_json::Error) -> Self {
        let cause = error.to_string();
        if cause.starts_with("recursion limit") {
            return Self::too_deep();
        }
        Self::unreadable(format!("invalid JSON: {}", shorten(&cause, 160)))
    }

    pub(super) fn within(self, place: impl fmt::Display) -> Self {
        Self { cause: format!("{place}: {}", self.cause), ..self }
    }

    pub(super) fn in_entry(self, position: usize) -> Self {
        self.within(format_args!("entry {position}"))
    }

    /// An ABI entry that reads back as this problem, so that an excerpt fails like its whole ABI.
    pub fn to_fragment(&self) -> String {
        serde_json::json!({ "evm_decode_problem": self }).to_string()
    }
}

impl fmt::Display for AbiProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for AbiProblem {}

/// Quotes a user's text in a message, at a bounded length and on one line.
pub fn quote(text: &str) -> String {
    format!("`{}`", shorten(text, 80))
}

fn shorten(text: &str, most: usize) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = chars.by_ref().take(most).collect();
    if chars.next().is_some() { start + "…" } else { start }
}
