//! A node's address, whose path, query or login may hold a key.

use alloy_primitives::keccak256;
use anyhow::{Result, bail};
use percent_encoding::percent_decode_str;
use url::Position;

/// Parts of a URL that are shorter, such as `v2` and `eth`, are no keys.
const MIN_KEY_CHARS: usize = 4;

/// It has no `Debug` or `Display`, so that no key can be printed by accident.
pub struct Url {
    pub(super) whole: url::Url,
    /// The host and the port.
    pub host: String,
    /// In lower case, and the longest first.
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
        let spellings = |part: &str| {
            [part, &percent_decode_str(part).decode_utf8_lossy()].map(str::to_ascii_lowercase)
        };
        let keys = parts.filter(|part| part.len() >= MIN_KEY_CHARS);
        let mut secrets = Vec::from_iter(keys.flat_map(spellings));
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Ok(Self { host: whole[Position::BeforeHost..Position::AfterPort].into(), secrets, whole })
    }

    /// Tells it from other URLs, and is too short to give a key away.
    pub fn hash(&self) -> u64 {
        let hash = keccak256(self.whole.as_str());
        u32::from_le_bytes(*hash.first_chunk().expect("a hash has 32 bytes")).into()
    }

    pub(super) fn without_secrets(&self, mut text: String) -> String {
        for secret in &self.secrets {
            let lower = text.to_ascii_lowercase();
            let (mut hidden, mut copied) = (String::new(), 0);
            for (at, _) in lower.match_indices(secret) {
                hidden.extend([&text[copied..at], "…"]);
                copied = at + secret.len();
            }
            text = hidden + &text[copied..];
        }
        text
    }
}
