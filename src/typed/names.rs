//! Names of views and of columns.

use std::collections::HashSet;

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
pub(super) struct Names(HashSet<String>);

impl FromIterator<String> for Names {
    fn from_iter<T: IntoIterator<Item = String>>(taken: T) -> Self {
        Self(taken.into_iter().collect())
    }
}

impl Names {
    /// `name`, or `name_2`, `name_3` and so on: the first that is free with every suffix.
    pub fn claim(&mut self, name: &str, suffixes: &[&str]) -> String {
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
