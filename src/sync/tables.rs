//! The tables in which `sync` remembers its own work.

use crate::sql::{Declared, Script, Target};
use crate::store;

const LEDGER: Declared = Declared {
    name: "_evm_synced",
    columns: &[("owner", "String"), ("hash", "UInt64")],
    indexes: &[],
    key: &["owner", "hash"],
    version: None,
};

const MEMORY: Declared = Declared {
    name: "_evm_memory",
    columns: &[
        ("key", "String"),
        ("value", "String"),
        ("written_at", "DateTime64(6, 'UTC') DEFAULT now64(6)"),
    ],
    indexes: &[],
    key: &["key"],
    version: Some("written_at"),
};

pub fn script(target: &Target, stores: bool) -> Script {
    let for_stored = store::TABLES.into_iter().filter(|_| stores);
    let all = [LEDGER, MEMORY].into_iter().chain(for_stored);
    Script(all.map(|table| table.creation(target)).collect())
}
