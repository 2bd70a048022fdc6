//! The types of the columns that a scan writes.

pub const NUMBER: &str = "UInt64";
pub const MAYBE_NUMBER: &str = "Nullable(UInt64)";
pub const WEI: &str = "UInt256";
pub const ADDRESS: &str = "FixedString(20)";
pub const MAYBE_ADDRESS: &str = "Nullable(FixedString(20))";
pub const HASH: &str = "FixedString(32)";
pub const BYTES: &str = "String";
pub const TEXT: &str = "String";
pub const MAYBE_TEXT: &str = "Nullable(String)";
pub const TIME: &str = "DateTime('UTC')";
pub const MOMENT: &str = "DateTime64(6, 'UTC')";

/// The index of each dataset's table.
pub const BY_TIME: &str = "INDEX by_time block_timestamp TYPE minmax GRANULARITY 1";
