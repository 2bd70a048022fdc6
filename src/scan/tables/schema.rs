//! The tables that a scan keeps beside those of its datasets.

use super::types::{ADDRESS, HASH, MAYBE_TEXT, MOMENT, NUMBER, TEXT};
use crate::sql::Declared;

/// The columns that a table of an earlier release lacks.
pub const ADDED_LATER: [(&str, &str); 3] =
    [("logs", "tx_from"), ("logs", "tx_to"), ("scan_marks", "dataset")];

/// Those that release 0.2 has too. A database that holds them and `logs` is a scan's.
pub const ESSENTIAL: [Declared; 4] = [
    Declared {
        name: "canonical_blocks",
        columns: &[
            ("chain_id", NUMBER),
            ("block_number", NUMBER),
            ("block_hash", HASH),
            ("insert_version", NUMBER),
        ],
        indexes: &[],
        key: &["chain_id", "block_number"],
        version: Some("insert_version"),
    },
    // Only a reorg starts a new insert_version. Within one the highest block wins, so that a slow
    // writer cannot move the checkpoint back. A row of another table that has a checkpoint_version
    // holds only below the reorg_from of every later version.
    Declared {
        name: "checkpoints",
        columns: &[
            ("chain_id", NUMBER),
            ("block_number", NUMBER),
            ("insert_version", NUMBER),
            ("reorg_from", NUMBER),
            ("updated_at", MOMENT),
        ],
        indexes: &[],
        key: &["chain_id", "insert_version", "reorg_from"],
        version: Some("block_number"),
    },
    Declared {
        name: "scan_coverage",
        columns: &[
            ("chain_id", NUMBER),
            ("address", ADDRESS),
            ("topics", TEXT),
            ("from_block", NUMBER),
            ("to_block", NUMBER),
            ("checkpoint_version", NUMBER),
            ("precedence", PRECEDENCE),
        ],
        indexes: &[],
        key: &["chain_id", "address", "topics", "from_block"],
        version: Some("precedence"),
    },
    Declared {
        name: "scan_failures",
        columns: &[("chain_id", NUMBER), ("failed_at", MOMENT), ("cause", TEXT)],
        indexes: &[],
        key: &["chain_id"],
        version: Some("failed_at"),
    },
];

const PRECEDENCE: &str =
    "UInt128 MATERIALIZED bitShiftLeft(toUInt128(checkpoint_version), 64) + to_block";

pub const FURTHER: [Declared; 6] = [
    Declared {
        name: "finalized_blocks",
        columns: &[("chain_id", NUMBER), ("block_number", NUMBER)],
        indexes: &[],
        key: &["chain_id"],
        version: Some("block_number"),
    },
    Declared {
        name: "scan_sets",
        columns: &[("chain_id", NUMBER), ("id", ADDRESS), ("address", ADDRESS)],
        indexes: &[],
        key: &["chain_id", "id", "address"],
        version: None,
    },
    SAMPLES,
    Declared {
        name: "scan_nodes",
        columns: &[("chain_id", NUMBER), ("url_hash", NUMBER), ("seen_at", MOMENT)],
        indexes: &[],
        key: &["chain_id", "url_hash"],
        version: Some("seen_at"),
    },
    Declared {
        name: "scan_upgrades",
        columns: &[
            ("chain_id", NUMBER),
            ("address", ADDRESS),
            ("block_number", NUMBER),
            ("log_index", NUMBER),
            ("kind", TEXT),
            ("target", ADDRESS),
            ("checkpoint_version", NUMBER),
        ],
        indexes: &[],
        key: &["chain_id", "address", "block_number", "log_index", "kind", "target"],
        version: Some("checkpoint_version"),
    },
    Declared {
        name: "scan_tokens",
        columns: &[
            ("chain_id", NUMBER),
            ("address", ADDRESS),
            ("block_number", NUMBER),
            ("checkpoint_version", NUMBER),
            ("asked_at", "DateTime64(6, 'UTC') DEFAULT now64(6)"),
        ],
        indexes: &[],
        key: &["chain_id", "address"],
        version: Some("asked_at"),
    },
];

pub const SAMPLES: Declared = Declared {
    name: "scan_marks",
    columns: &[
        ("chain_id", NUMBER),
        ("block_number", NUMBER),
        ("checkpoint_version", NUMBER),
        ("dataset", TEXT),
    ],
    indexes: &[],
    key: &["chain_id", "block_number", "dataset"],
    version: Some("checkpoint_version"),
};

/// A scan goes on without this one if a user's table has its name.
pub const TOKENS: Declared = Declared {
    name: "tokens",
    columns: &[
        ("chain_id", NUMBER),
        ("address", TEXT),
        ("symbol", MAYBE_TEXT),
        ("name", MAYBE_TEXT),
        ("decimals", "Nullable(UInt8)"),
    ],
    indexes: &[],
    key: &["chain_id", "address"],
    version: None,
};
