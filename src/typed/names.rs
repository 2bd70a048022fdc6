//! Names of views and of columns.

use std::collections::HashSet;

use alloy_primitives::{hex, keccak256};

use crate::abi::Entry;

/// ClickHouse names a file for a view and its database, and a file's name has 255 bytes at most.
const MAX_VIEW_BYTES: usize = 165;

/// `is_shared` says that other entries have this one's name.
pub(super) fn view_name(prefix: &str, entry: &Entry, is_shared: bool, suffix: &str) -> String {
    let hash = if is_shared { format!("_{}", hex::encode(&entry.hash()[..2])) } else { "".into() };
    let name = format!("{prefix}{}{hash}", snake_case(&entry.name));
    shortened(&name, MAX_VIEW_BYTES) + suffix
}

/// A name that takes too many bytes in a file's name is cut, and ends in a hash of the whole.
pub fn shortened(name: &str, max_bytes: usize) -> String {
    // ClickHouse writes each byte of any other character as `%XX`.
    let bytes = |c: char| if c.is_ascii_alphanumeric() || c == '_' { 1 } else { 3 * c.len_utf8() };
    if name.chars().map(bytes).sum::<usize>() <= max_bytes {
        return name.into();
    }
    let end = format!("_{}", hex::encode(&keccak256(name)[..3]));
    let mut used = end.len();
    let start = name.chars().take_while(|&c| {
        used += bytes(c);
        used <= max_bytes
    });
    format!("{}{end}", String::from_iter(start).trim_end_matches('_'))
}

/// As nuthatch does it, acronyms too: `URI` is `u_r_i`.
pub(super) fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for c in name.chars() {
        if c.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(c.to_ascii_lowercase());
    }
    snake
}

/// The names that are taken.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl FromIterator<String> for Names {
    fn from_iter<T: IntoIterator<Item = String>>(taken: T) -> Self {
        Self(taken.into_iter().collect())
    }
}

impl Names {
    pub(super) fn claim_column(&mut self, name: &str) -> String {
        // A view's own aliases start with this.
        let name = name.strip_prefix("_evm_").map_or(name.into(), |rest| format!("evm_{rest}"));
        self.claim(&name, &[""])
    }

    /// `name`, or `name_2`, `name_3` and so on: the first that is free with every suffix.
    pub(super) fn claim(&mut self, name: &str, suffixes: &[&str]) -> String {
        let all = |name: &str| {
            suffixes.iter().map(|suffix| format!("{name}{suffix}")).collect::<Vec<_>>()
        };
        let numbered = (2..).map(|n| format!("{name}_{n}"));
        let mut candidates = std::iter::once(name.to_owned()).chain(numbered);
        let free = candidates.find(|name| all(name).iter().all(|n| !self.0.contains(n)));
        let free = free.expect("the candidates never end");
        self.0.extend(all(&free));
        free
    }
}
