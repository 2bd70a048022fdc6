//! ABI text to entries. Reading is lenient: an entry that cannot be read spoils only itself.

mod budget;
mod document;
mod entry;
mod fragment;
mod guess;
mod json;
mod keyed;
mod params;
mod problem;
mod signature;
pub mod standards;
mod tokens;
mod types;
pub mod wrapper;

use indexmap::IndexSet;

pub use entry::{Entry, Kind};
pub use problem::AbiProblem;
pub use types::{Param, Scalar, Type, keys, moves_a_name};

/// The longest ABI text that is read.
pub const MAX_ABI_BYTES: usize = 16 << 20;

/// Text that is all junk must not turn into thousands of messages.
const MAX_PROBLEMS: usize = 100;

/// The entries of one ABI, each once, in the order of the text.
#[derive(Debug, Default)]
pub struct Abi {
    pub entries: IndexSet<Entry, foldhash::fast::RandomState>,
    /// Why entries were left out.
    pub problems: Vec<AbiProblem>,
}

impl Abi {
    /// Reads an ABI in any supported form, or the name of a built-in one. An empty one has
    /// neither entries nor problems, and one that is too large as a whole has no entries.
    pub fn parse(text: &[u8]) -> Self {
        if text.len() > MAX_ABI_BYTES {
            return Self::refused(AbiProblem::over_limit("it is over 16 MiB"));
        }
        let mut abi = Self::default();
        let walked = document::walk(&String::from_utf8_lossy(text), &mut |_, read| match read {
            Ok(entries) => abi.entries.extend(entries),
            Err(problem) => abi.note(problem),
        });
        walked.map_or_else(Self::refused, |()| abi)
    }

    /// Like `parse`, for commands that have no use for an ABI without entries.
    #[cfg(feature = "cli")]
    pub fn parse_usable(text: &str) -> Result<Self, AbiProblem> {
        let abi = Self::parse(text.as_bytes());
        if !abi.entries.is_empty() {
            return Ok(abi);
        }
        let problem = abi.main_problem().cloned();
        Err(problem.unwrap_or_else(|| AbiProblem::unreadable("the ABI is empty")))
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.kind == kind)
    }

    /// The problem that a failed row reports. A limit comes first, as it has its own error code.
    pub fn main_problem(&self) -> Option<&AbiProblem> {
        let over_limit = self.problems.iter().find(|problem| problem.over_limit);
        over_limit.or(self.problems.first())
    }

    fn refused(problem: AbiProblem) -> Self {
        Self { problems: vec![problem], ..Self::default() }
    }

    fn note(&mut self, problem: AbiProblem) {
        if self.problems.len() == MAX_PROBLEMS && problem.over_limit {
            self.problems.pop();
        }
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(problem);
        }
    }
}

/// Rewrites an ABI of any form as one compact JSON array. JSON entries keep all their fields.
#[cfg(feature = "cli")]
pub fn to_json_array(text: &str) -> Result<String, AbiProblem> {
    let mut entries = Vec::new();
    document::walk(text, &mut |json, read| match json {
        Some(json) => entries.extend(serde_json::from_str(json).ok()),
        None => entries.extend(read.iter().flatten().map(Entry::to_json)),
    })?;
    Ok(serde_json::Value::Array(entries).to_string())
}

#[cfg(test)]
mod tests;
