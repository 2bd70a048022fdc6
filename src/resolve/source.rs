//! Where an ABI comes from.

use alloy_primitives::{Address, hex};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Contract(Address),
    /// A contract's ABI without those of its implementations.
    Plain(Address),
    /// In lower case. Text that names no built-in ABI has no entries.
    Name(Box<str>),
}

/// As a cell of the registry has it.
impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Contract(address) | Self::Plain(address) => write!(f, "{address:#x}"),
            Self::Name(name) => f.write_str(name),
        }
    }
}

impl Source {
    /// An address as people type it or as raw bytes, or else a name.
    pub fn read(text: impl AsRef<[u8]>) -> Self {
        let text = text.as_ref();
        let digits = text.trim_ascii_end().last_chunk::<40>();
        let bytes = text.try_into().ok().or_else(|| hex::decode_to_array(digits?).ok());
        bytes.map(|bytes| Self::Contract(Address::new(bytes))).unwrap_or_else(|| {
            Self::Name(String::from_utf8_lossy(text).trim().to_lowercase().into())
        })
    }

    pub fn address(&self) -> Option<Address> {
        match self {
            Self::Contract(address) | Self::Plain(address) => Some(*address),
            Self::Name(_) => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Name(name) if name.is_empty())
    }
}
