//! A contract's address.

use std::fmt;
use std::str::FromStr;

use alloy_primitives::hex;

/// Read in any letter case, with or without `0x`. Written in lower case with `0x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address([u8; 20]);

impl Address {
    pub fn digits(&self) -> String {
        hex::encode(self.0)
    }

    pub fn is_zero(&self) -> bool {
        self.0 == [0; 20]
    }
}

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let bytes = hex::decode_to_array(text.trim().to_ascii_lowercase());
        let shown: String = text.chars().take(60).collect();
        bytes.map(Self).map_err(|_| anyhow::anyhow!("{shown:?} is not an address of 40 hex digits"))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0x{}", self.digits())
    }
}
