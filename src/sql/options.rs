//! What a user's flags say about the views. `sync` remembers these, as JSON.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{RawKind, Table};

/// Which rows views read, and which columns they add.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sources {
    pub logs: Option<Table>,
    pub transactions: Option<Table>,
    pub traces: Option<Table>,
    /// The tables' own names for our columns.
    pub columns: BTreeMap<String, String>,
    /// Addresses are raw bytes or lower-case hex, so that an index on them can be used.
    pub lower_case: bool,
    pub chain: Option<u64>,
    pub canonical_blocks: Option<Table>,
    pub checkpoints: Option<Table>,
    pub include_failed: bool,
    pub factories_from_block: u64,
    pub extra_columns: Vec<String>,
}

impl Sources {
    pub fn table(&self, kind: RawKind) -> Option<&Table> {
        match kind {
            RawKind::Logs => self.logs.as_ref(),
            RawKind::Transactions => self.transactions.as_ref(),
            RawKind::Traces => self.traces.as_ref(),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Views {
    #[serde(flatten)]
    pub sources: Sources,
    /// Shows addresses and hashes as `0x` and lower-case hex.
    pub hex_text: bool,
    pub all_contracts: bool,
    pub public_signatures: bool,
}
