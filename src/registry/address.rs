//! Addresses as people type them. `{:#x}` writes one in lower case, as our files have it.

use alloy_primitives::Address;
use anyhow::{Result, anyhow};

/// Reads any letter case, with or without `0x`.
pub fn parse_address(text: &str) -> Result<Address> {
    let address = without_invisible(text).to_ascii_lowercase().parse();
    let shown = || text.chars().take(60).collect::<String>();
    address.map_err(|_| anyhow!("{:?} is not an address of 40 hex digits", shown()))
}

/// Text that is copied from a page or a chat brings along characters that have no width. They are
/// dropped wherever they stand, and spaces at the ends.
pub(super) fn without_invisible(text: &str) -> String {
    let is_invisible = |c: char| {
        matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}'
            | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
    };
    text.replace(is_invisible, "").trim().to_owned()
}
