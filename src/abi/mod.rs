//! ABI text to entries. Reading is lenient: an entry that cannot be read spoils only itself.

mod document;
mod entry;
mod fragment;
mod problem;
mod signature;
mod types;

use indexmap::IndexSet;

pub use entry::{Entry, Kind};
pub use problem::Problem;
pub use types::{Param, Scalar, Type, keys};

use document::Item;

/// The longest ABI text that is read.
pub const MAX_ABI_BYTES: usize = 16 << 20;

/// Text that is all junk must not turn into millions of messages.
const MAX_PROBLEMS: usize = 100;

/// The entries of one ABI, each once, in the order of the text.
#[derive(Debug, Default)]
pub struct Abi {
    pub entries: IndexSet<Entry, foldhash::fast::RandomState>,
    /// Why entries were left out.
    pub problems: Vec<Problem>,
}

impl Abi {
    /// Reads an ABI in any supported form. An empty one has neither entries nor problems.
    pub fn parse(text: &[u8]) -> Self {
        let mut abi = Self::default();
        if text.len() > MAX_ABI_BYTES {
            abi.note(Problem::over_limit("it is over 16 MiB"));
            return abi;
        }
        let mut position = 0;
        let walked = document::walk(&String::from_utf8_lossy(text), &mut |item| {
            position += 1;
            let read = match item {
                Item::Fragment(json) => fragment::read(json, position).map(|entry| vec![entry]),
                Item::Signature(read) => read.map_err(|problem| problem.in_entry(position)),
            };
            match read {
                Ok(entries) => abi.entries.extend(entries),
                Err(problem) => abi.note(problem),
            }
        });
        if let Err(problem) = walked {
            abi.note(problem);
        }
        abi
    }

    /// Like `parse`, for commands that have no use for an ABI without entries.
    pub fn parse_usable(text: &str) -> Result<Self, Problem> {
        let abi = Self::parse(text.as_bytes());
        if !abi.entries.is_empty() {
            return Ok(abi);
        }
        let problem = abi.main_problem().cloned();
        Err(problem.unwrap_or_else(|| Problem::unreadable("the ABI is empty")))
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.kind == kind)
    }

    /// The problem that a failed row reports. A limit comes first, as it has its own error code.
    pub fn main_problem(&self) -> Option<&Problem> {
        let over_limit = self.problems.iter().find(|problem| problem.over_limit);
        over_limit.or(self.problems.first())
    }

    fn note(&mut self, problem: Problem) {
        if self.problems.len() == MAX_PROBLEMS && problem.over_limit {
            self.problems.pop();
        }
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(problem);
        }
    }
}

/// Rewrites an ABI of any form as one compact JSON array. JSON entries keep all their fields.
pub fn to_json_array(text: &str) -> Result<String, Problem> {
    let mut entries = Vec::new();
    document::walk(text, &mut |item| match item {
        Item::Fragment(json) => entries.extend(serde_json::from_str(json).ok()),
        Item::Signature(read) => entries.extend(read.iter().flatten().map(Entry::to_json)),
    })?;
    Ok(serde_json::Value::Array(entries).to_string())
}

#[cfg(test)]
mod tests;
