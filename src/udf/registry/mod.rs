//! Turns the registry's rows into the two tables that a view joins its rows with.
//!
//! In SQL this took ClickHouse longer to plan than a small query takes to run. The tables come from
//! separate calls, so a combination of ABI sources is named by a hash of them, and not by a number.

mod children;
mod contracts;
mod entries;
mod rows;

use anyhow::{Result, bail};

use super::lookup::Lookups;
use crate::abi::Kind;
use crate::decode::Params;
pub use children::addresses_at;
#[cfg(feature = "cli")]
pub use children::can_hold_address;
use contracts::Contracts;
use entries::Entries;

/// The key of an ABI that holds for all rows.
const KEY_OF_ALL: [u8; 8] = [0; 8];

/// Appends the pairs that answer a question about the registry's `rows`; see `rows::Row`.
///
/// - `contracts`: an address, and its key, followed by its periods as JSON if it has versions.
/// - `excerpts`: a key followed by the start of a selector, and the entries to try there.
/// - `shared`: the same for any contract, with a count of topics for the key. A last byte is 1 for
///   entries of the catalogue, and 0 for registered ones.
pub(super) fn answer(
    question: &[u8],
    kind: Kind,
    rows: &[u8],
    lookups: &mut Lookups,
    out: &mut Params,
) -> Result<()> {
    let (mut contracts, mut entries) = (Contracts::default(), Entries::new(kind));
    rows::read(rows, |row| match row {
        rows::Row::Entry(entry) => entries.add(entry),
        rows::Row::Listing(listing) => contracts.add(listing),
    })?;
    match question {
        b"contracts" => contracts.write(out),
        b"excerpts" => entries.write(&contracts.combinations(), &contracts.spare, lookups, out),
        b"shared" => entries.write_shared(lookups, out),
        _ => bail!("unknown question about the registry"),
    }
    Ok(())
}
