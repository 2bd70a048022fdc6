//! Addresses as people type them. `{:#x}` writes one in lower case, as our files have it.

use alloy_primitives::Address;
use anyhow::{Result, anyhow};

/// Reads any letter case, with or without `0x`.
pub fn parse_address(text: &str) -> Result<Address> {
    let address = text.trim().to_ascii_lowercase().parse();
    let shown = || text.chars().take(60).collect::<String>();
    address.map_err(|_| anyhow!("{:?} is not an address of 40 hex digits", shown()))
}
