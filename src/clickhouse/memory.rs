//! What the program remembers in a database: the table `_evm_memory`, with JSON under each key.

use std::hash::Hasher;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Client, Code};
use crate::typed::quote::literal;

/// Keys that start with this hold flags, which `--reset` forgets.
pub const FLAGS: &str = "flags";

/// The default if nothing is remembered.
pub fn recall<T: DeserializeOwned + Default>(client: &Client, key: &str) -> Result<T> {
    let query = format!(
        "SELECT value FROM _evm_memory WHERE key = {} ORDER BY written_at DESC LIMIT 1",
        literal(key)
    );
    let text: String = match client.value(&query) {
        Err(error) if error.code == Some(Code::UnknownTable) => String::new(),
        text => text?,
    };
    if text.is_empty() {
        return Ok(T::default());
    }
    serde_json::from_str(&text).with_context(|| format!("cannot read {key:?} in _evm_memory"))
}

pub fn remember(client: &Client, key: &str, value: &impl Serialize) -> Result<()> {
    let row = serde_json::to_vec(&[key, &serde_json::to_string(value)?])?;
    Ok(client.insert("INSERT INTO _evm_memory (key, value) FORMAT JSONCompactEachRow", &row)?)
}

pub fn forget_flags(client: &Client) -> Result<()> {
    Ok(client.execute(&format!(
        "INSERT INTO _evm_memory (key) SELECT DISTINCT key FROM _evm_memory WHERE startsWith(key, '{FLAGS}')"
    ))?)
}

/// The same as ClickHouse's `sipHash64` of the parts, joined by zero bytes.
#[expect(deprecated, reason = "its successor does not promise to stay SipHash-2-4")]
pub fn hash_of(parts: &[impl AsRef<str>]) -> u64 {
    let mut hasher = std::hash::SipHasher::new();
    hasher.write(parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join("\0").as_bytes());
    hasher.finish()
}
