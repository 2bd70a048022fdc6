//! Which of the registry's rows hold for a log or a call, by their `chain_id`.

/// The `chain_id` of a row that holds on every chain.
pub const ANY_CHAIN: u64 = 0;

/// The chain of a log or a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Chain {
    /// Any chain that no row of the contract names.
    Other,
    /// The input does not say, and so takes every row.
    Unknown,
    Id(u64),
}

impl Chain {
    /// 0 is no chain.
    pub fn new(id: u64) -> Self {
        if id == ANY_CHAIN { Self::Unknown } else { Self::Id(id) }
    }

    /// Whether a row of the registry with this `chain_id` holds here.
    pub fn takes(self, chain_id: u64) -> bool {
        chain_id == ANY_CHAIN || self == Self::Unknown || self == Self::Id(chain_id)
    }

    /// As the column `chain_id` has it.
    pub fn id(self) -> u64 {
        match self {
            Self::Id(id) => id,
            Self::Other | Self::Unknown => ANY_CHAIN,
        }
    }
}
