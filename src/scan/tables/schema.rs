//! The columns, engines and keys of the tables that a scan writes.

pub struct Declared {
    pub name: &'static str,
    /// Names and types. Every table also starts with `chain_id`, and so does its key.
    columns: &'static [(&'static str, &'static str)],
    /// An index or a computed column.
    more: Option<&'static str>,
    /// Of rows with one key, that which is highest in this column counts.
    pub version: Option<&'static str>,
    key: &'static [&'static str],
}

const NUMBER: &str = "UInt64";
const ADDRESS: &str = "FixedString(20)";
const HASH: &str = "FixedString(32)";
const BYTES: &str = "String";
const MOMENT: &str = "DateTime64(6, 'UTC')";

/// The columns of `logs` that release 0.2 lacks.
pub const SENDERS: [(&str, &str); 2] =
    [("tx_from", "Nullable(FixedString(20))"), ("tx_to", "Nullable(FixedString(20))")];

/// Those that release 0.2 has too. A database that holds them is a scan's.
pub const ESSENTIAL: [Declared; 5] = [
    Declared {
        name: "logs",
        columns: &[
            ("block_number", NUMBER),
            ("block_hash", HASH),
            ("block_timestamp", "DateTime('UTC')"),
            ("transaction_index", NUMBER),
            ("transaction_hash", HASH),
            ("log_index", NUMBER),
            ("fingerprint", NUMBER),
            ("address", ADDRESS),
            ("topic0", BYTES),
            ("topic1", BYTES),
            ("topic2", BYTES),
            ("topic3", BYTES),
            ("data", BYTES),
            ("insert_version", NUMBER),
            SENDERS[0],
            SENDERS[1],
        ],
        more: Some("INDEX by_time block_timestamp TYPE minmax GRANULARITY 1"),
        version: Some("insert_version"),
        key: &["block_number", "transaction_index", "log_index", "block_hash", "fingerprint"],
    },
    Declared {
        name: "canonical_blocks",
        columns: &[("block_number", NUMBER), ("block_hash", HASH), ("insert_version", NUMBER)],
        more: None,
        version: Some("insert_version"),
        key: &["block_number"],
    },
    // Only a reorg starts a new insert_version. Within one the highest block wins, so that a slow
    // writer cannot move the checkpoint back. A row of another table that has a checkpoint_version
    // holds only below the reorg_from of every later version.
    Declared {
        name: "checkpoints",
        columns: &[
            ("block_number", NUMBER),
            ("insert_version", NUMBER),
            ("reorg_from", NUMBER),
            ("updated_at", MOMENT),
        ],
        more: None,
        version: Some("block_number"),
        key: &["insert_version", "reorg_from"],
    },
    Declared {
        name: "scan_coverage",
        columns: &[
            ("address", ADDRESS),
            ("topics", "String"),
            ("from_block", NUMBER),
            ("to_block", NUMBER),
            ("checkpoint_version", NUMBER),
        ],
        more: Some(
            "precedence UInt128 \
            MATERIALIZED bitShiftLeft(toUInt128(checkpoint_version), 64) + to_block",
        ),
        version: Some("precedence"),
        key: &["address", "topics", "from_block"],
    },
    Declared {
        name: "scan_failures",
        columns: &[("failed_at", MOMENT), ("cause", "String")],
        more: None,
        version: Some("failed_at"),
        key: &[],
    },
];

pub const FURTHER: [Declared; 5] = [
    Declared {
        name: "finalized_blocks",
        columns: &[("block_number", NUMBER)],
        more: None,
        version: Some("block_number"),
        key: &[],
    },
    Declared {
        name: "scan_sets",
        columns: &[("id", ADDRESS), ("address", ADDRESS)],
        more: None,
        version: None,
        key: &["id", "address"],
    },
    Declared {
        name: "scan_marks",
        columns: &[("block_number", NUMBER), ("checkpoint_version", NUMBER)],
        more: None,
        version: Some("checkpoint_version"),
        key: &["block_number"],
    },
    Declared {
        name: "scan_nodes",
        columns: &[("url_hash", NUMBER), ("seen_at", MOMENT)],
        more: None,
        version: Some("seen_at"),
        key: &["url_hash"],
    },
    Declared {
        name: "scan_upgrades",
        columns: &[
            ("address", ADDRESS),
            ("block_number", NUMBER),
            ("log_index", NUMBER),
            ("kind", "String"),
            ("target", ADDRESS),
            ("checkpoint_version", NUMBER),
        ],
        more: None,
        version: Some("checkpoint_version"),
        key: &["address", "block_number", "log_index", "kind", "target"],
    },
];

pub const TOKENS: Declared = Declared {
    name: "tokens",
    columns: &[
        ("address", "String"),
        ("symbol", "Nullable(String)"),
        ("name", "Nullable(String)"),
        ("decimals", "Nullable(UInt8)"),
    ],
    more: None,
    version: None,
    key: &["address"],
};

impl Declared {
    pub fn columns(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        [("chain_id", NUMBER)].into_iter().chain(self.columns.iter().copied())
    }

    pub fn key(&self) -> String {
        [&["chain_id"], self.key].concat().join(", ")
    }

    pub fn creation(&self, is_replicated: bool) -> String {
        let columns = self.columns().map(|(name, ty)| format!("{name} {ty}"));
        let columns = Vec::from_iter(columns.chain(self.more.map(String::from))).join(", ");
        let family = if is_replicated { "ReplicatedReplacing" } else { "Replacing" };
        let (name, version, key) = (self.name, self.version.unwrap_or(""), self.key());
        format!(
            "CREATE TABLE IF NOT EXISTS {name} ({columns})
            ENGINE = {family}MergeTree({version}) ORDER BY ({key})"
        )
    }
}
