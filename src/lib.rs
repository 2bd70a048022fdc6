//! The `evm-decode` program. Its interface is its command line and its SQL; it has no Rust API.

mod abi;
mod decode;
mod resolve;
mod typed;
mod udf;

#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod clickhouse;
#[cfg(feature = "cli")]
mod http;
#[cfg(feature = "cli")]
mod offline;
#[cfg(feature = "cli")]
mod registry;
#[cfg(feature = "cli")]
mod scan;
#[cfg(feature = "cli")]
mod sql;
#[cfg(feature = "cli")]
mod status;
#[cfg(feature = "cli")]
mod store;
#[cfg(feature = "cli")]
mod sync;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::run;
#[cfg(feature = "cloud")]
#[doc(hidden)]
pub use udf::cloud::serve as serve_cloud;

/// For this repository's benches, tests and fuzz targets. Any release may change it.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    pub use crate::abi::{Abi, Entry, Kind};
    pub use crate::decode::{Decoder, Outcome, Params};
    pub use crate::udf::answer::*;
    pub use crate::udf::*;
}
