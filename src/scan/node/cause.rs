//! The text of a message about a node, which cannot hold the node's key.

use std::fmt::{self, Display};

use super::Url;

const MAX_QUOTED_CHARS: usize = 300;

/// Providers repeat the key in errors and results. So a cause is made only of text that is in the
/// program, of numbers, and of text that [`Cause::quoting`] has cleared. No `String` converts to one.
#[derive(Clone, Debug)]
pub struct Cause(String);

/// A value that cannot spell a key.
pub trait Harmless: Display {}

impl Harmless for u64 {}
impl Harmless for usize {}
impl Harmless for u16 {}
impl Harmless for &'static str {}
impl Harmless for Cause {}

impl Cause {
    /// Each `{}` in the template stands for the next value.
    pub fn new(template: &'static str, values: &[&dyn Harmless]) -> Self {
        let values = values.iter().map(|value| value.to_string()).chain([String::new()]);
        Self(
            template.split("{}").zip(values).map(|(text, value)| [text, &value].concat()).collect(),
        )
    }

    /// Text that came from the node, or that may repeat its URL, as one short line.
    pub(super) fn quoting(url: &Url, text: impl Display) -> Self {
        let text = url.without_secrets(text.to_string());
        let words = text.split(|c: char| c.is_whitespace() || c.is_control());
        let line = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
        Self(line.chars().take(MAX_QUOTED_CHARS).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&'static str> for Cause {
    fn from(text: &'static str) -> Self {
        Self(text.into())
    }
}

impl Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_in_any_case_and_spelling() {
        let url = Url::parse("http://me:p%40ss@127.0.0.1/main/main-Key1?token=Key2").unwrap();
        let quoted = Cause::quoting(&url, "no MAIN-KEY1,\n key2, p@ss or p%40ss");
        assert_eq!(
            Cause::new("{} said: {}", &[&7_u64, &quoted]).as_str(),
            "7 said: no …, …, … or …"
        );
    }
}
