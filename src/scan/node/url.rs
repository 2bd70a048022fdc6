//! A node's address, whose path, query or login may hold a key.

use alloy_primitives::keccak256;
use anyhow::{Result, bail};
use percent_encoding::percent_decode_str;
use url::Position;

const MAX_CAUSE_CHARS: usize = 300;

/// Parts of a URL that are shorter, such as `v2` and `eth`, are no keys.
const MIN_KEY_CHARS: usize = 4;

/// It has no `Debug` or `Display`, so that no key can be printed by accident.
pub struct Url {
    pub(super) whole: url::Url,
    /// The host and the port.
    pub host: String,
    secrets: Vec<String>,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self> {
        let whole = match url::Url::parse(text.trim()) {
            Ok(url) if ["http", "https"].contains(&url.scheme()) => url,
            Err(url::ParseError::InvalidPort) => bail!("the URL's port is not a number"),
            _ => bail!("expected a URL that starts with http:// or https://"),
        };
        let private =
            [whole.username(), whole.password().unwrap_or(""), &whole[Position::BeforePath..]];
        let parts = private.into_iter().flat_map(|text| text.split(['/', ':', '?', '&', '=']));
        let spellings =
            |part: &str| [part.into(), percent_decode_str(part).decode_utf8_lossy().into()];
        let secrets =
            parts.filter(|part| part.len() >= MIN_KEY_CHARS).flat_map(spellings).collect();
        Ok(Self { host: whole[Position::BeforeHost..Position::AfterPort].into(), secrets, whole })
    }

    /// Tells it from other URLs, and is too short to give a key away.
    pub fn hash(&self) -> u64 {
        let hash = keccak256(self.whole.as_str());
        u32::from_le_bytes(*hash.first_chunk().expect("a hash has 32 bytes")).into()
    }

    /// Providers quote the key in their errors.
    pub(super) fn printable(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, key| text.replace(key, "…"));
        let words = text.split(|c: char| c.is_whitespace() || c.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        line.chars().take(MAX_CAUSE_CHARS).collect()
    }
}
