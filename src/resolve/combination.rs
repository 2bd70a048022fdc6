//! The sources of the one ABI that holds for a row.

use alloy_primitives::Keccak256;

use super::{Chain, Source, SourceOnChain};

/// Among rivals the decoder takes the first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Combination {
    /// Those that a record names, the latest first. They shut out the others' rival entries.
    pub versions: Vec<SourceOnChain>,
    pub borrowed: Vec<SourceOnChain>,
    pub own: Option<SourceOnChain>,
    /// The registry lacks the ABI of the implementation that ran, so these sources may be wrong.
    pub lacks_abi: bool,
}

impl Combination {
    /// One source's ABI.
    pub fn of(source: Source, chain: Chain) -> Self {
        Self { own: Some(SourceOnChain { source, chain }), ..Self::default() }
    }

    /// Those that hold wherever no version does.
    pub(super) fn usual_sources(&self) -> impl Iterator<Item = &SourceOnChain> {
        self.borrowed.iter().chain(&self.own)
    }

    #[cfg(feature = "cli")]
    pub(super) fn all(&self) -> impl Iterator<Item = &SourceOnChain> {
        self.versions.iter().chain(self.usual_sources())
    }

    /// A name for it that separate processes agree on. It is never 0, which stands for none.
    pub fn key(&self) -> u64 {
        let mut hasher = Keccak256::new();
        hasher.update([u8::from(self.lacks_abi)]);
        for sources in [&self.versions[..], &self.borrowed, self.own.as_slice()] {
            hasher.update(sources.len().to_le_bytes());
            for SourceOnChain { source, chain } in sources {
                let (tag, text) = match source {
                    Source::Contract(address) => (b'a', address.as_slice()),
                    Source::Plain(address) => (b'p', address.as_slice()),
                    Source::Name(name) => (b'n', name.as_bytes()),
                };
                hasher.update([tag, u8::from(*chain == Chain::Other)]);
                hasher.update(chain.id().to_le_bytes());
                hasher.update(text.len().to_le_bytes());
                hasher.update(text);
            }
        }
        let start = *hasher.finalize().first_chunk().expect("a hash has 32 bytes");
        u64::from_le_bytes(start).max(1)
    }
}
