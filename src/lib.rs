//! The `evm-decode` program. Its interface is its command line and its SQL; it has no Rust API.

mod abi;
mod cli;
mod decode;
mod inner;
mod registry;
mod sql;
mod staged;
mod udf;

#[doc(hidden)]
pub use cli::run;

/// For this repository's benches, tests and fuzz targets. Any release may change it.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    pub use crate::abi::{Abi, Entry, Kind};
    pub use crate::decode::{Decoder, Outcome, Params};
    pub use crate::udf::answer::*;
    pub use crate::udf::*;
}
