//! Picks the ABI entries that a row may match, from its contract, chain and block.
//!
//! It takes two steps. [`Contracts`] gives the row a [`Combination`]: the sources of ABIs that hold
//! for it. [`Entries`] turns that into excerpts, one for each selector, of which the row takes one.
//! The views get both steps as tables to join, from the UDF; `decode` asks row by row.
//!
//! Among entries that one row could pick:
//! 1. those of a version in `abi_versions`, or of the implementation that a scan has seen the proxy
//!    run, shut out all others;
//! 2. those of the ABIs that the contract borrows come next, and then those of its own;
//! 3. within one ABI, an implementation's come before its proxy's.

mod children;
mod contracts;
mod entries;
mod excerpt;
mod lookup;
mod periods;
mod source;
mod upgrades;

pub use children::addresses_at;
#[cfg(feature = "cli")]
pub use children::can_hold_address;
pub use contracts::{Combination, Contracts};
#[cfg(feature = "cli")]
pub use entries::Shared;
pub use entries::{Entries, Signature};
pub use excerpt::Fallback;
#[cfg(feature = "cli")]
pub use lookup::excerpt_for;
pub use lookup::{Lookups, Verdict};
pub use periods::{Period, Version};
pub use source::Source;
#[cfg(feature = "cli")]
pub use upgrades::Upgrades;
pub use upgrades::{Sighting, Sign};
