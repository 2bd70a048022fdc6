//! Picks the ABI entries that a row may match, from its contract, chain and block.
//!
//! It takes two steps. [`Resolver`] gives the row a [`Combination`]: the sources of ABIs that hold
//! for it. [`Entries`] turns that into excerpts, one for each selector, of which the row takes one.
//! The views get both steps as tables to join, from the UDF; `decode` asks row by row.
//!
//! Among entries that one row could pick:
//! 1. those of a version in `abi_versions`, or of the implementation that a scan has seen the proxy
//!    run, shut out all others;
//! 2. those of the ABIs that the contract borrows come next, and then those of its own;
//! 3. within one ABI, an implementation's come before its proxy's.
//!
//! If those that are left conflict, the decoder warns of it with `ambiguous_abi`.

mod chain;
mod children;
mod combination;
mod contracts;
mod disagreement;
mod entries;
mod excerpt;
mod filings;
mod lookup;
mod periods;
mod source;
mod upgrades;

pub use chain::{ANY_CHAIN, Chain};
pub use children::addresses_at;
#[cfg(feature = "cli")]
pub use children::can_hold_address;
pub use combination::Combination;
#[cfg(feature = "cli")]
pub use contracts::MissingAbi;
pub use contracts::{Held, Resolver};
pub use disagreement::Disagreement;
#[cfg(feature = "cli")]
pub use entries::Shared;
pub use entries::{Entries, Signature};
pub use excerpt::Fallback;
pub use filings::{Filing, SourceOnChain};
#[cfg(feature = "cli")]
pub use lookup::excerpt_for;
pub use lookup::{Excerpt, LayoutMatch, Lookups};
pub use periods::{Period, Version};
pub use source::Source;
#[cfg(feature = "cli")]
pub use upgrades::Upgrades;
pub use upgrades::{Sign, Upgrade};
