//! What a scan reads. Each file says what is wanted, how it is fetched and checked, and its rows.
//!
//! | File | Reads |
//! |---|---|
//! | `logs` | the logs of some contracts |
//! | `senders` | the senders of logs that were stored without |
//! | `hashes` | the new hashes of blocks that a reorg replaced |
//! | `whole_blocks` | each block once, for `transactions` and `traces` to take their rows from |

mod hashes;
mod logs;
mod senders;
mod traces;
mod transactions;
mod whole_blocks;

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use hashes::Hashes;
pub use logs::{Keep, Logs, other_hash};
pub use senders::Senders;
pub use whole_blocks::WholeBlocks;

use super::fill::Piece;
use super::fill::coverage::Gap;
use super::fill::rows::{Rows, Stamp};
use super::node::{Node, Sizing, Tip};
use super::store::Store;
use super::{Mode, Options};
use crate::sql::{Declared, Table};

pub trait Dataset: Sync {
    type Reply;

    /// In the order of their addresses.
    fn wanted(&self) -> Arc<[Gap]>;

    /// How large its pieces are.
    fn sizing(&self) -> &Mutex<Sizing>;

    /// Also returns the reply's size in bytes. After a `Refusal`, smaller pieces may be tried.
    fn fetch(&self, piece: &Piece) -> Result<(Self::Reply, usize)>;

    /// Whether `check` would cost requests that a later reply may spare.
    fn is_doubtful(&self, _: &Self::Reply) -> bool {
        false
    }

    /// Refuses a reply that lacks something, or completes it.
    fn check(&self, _: &Piece, _: &mut Self::Reply) -> Result<()> {
        Ok(())
    }

    fn rows(&self, piece: &Piece, reply: Self::Reply) -> Result<Rows>;
}

/// What a pass lends its datasets.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub node: &'a Node<'a>,
    pub tip: &'a Tip<'a>,
    pub store: Store<'a>,
    pub options: &'a Options,
    pub stamp: Stamp,
    pub first_replaceable: u64,
    pub has_senders: bool,
}

impl Context<'_> {
    fn is_repair(&self) -> bool {
        self.options.mode == Mode::Repair
    }
}

/// The datasets that have a table, which `--read` names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Logs,
    Transactions,
    Traces,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Logs, Self::Transactions, Self::Traces];

    pub fn table(self) -> &'static Declared<'static> {
        match self {
            Self::Logs => &logs::TABLE,
            Self::Transactions => &transactions::TABLE,
            Self::Traces => &traces::TABLE,
        }
    }

    pub fn name(self) -> &'static str {
        self.table().name
    }

    /// Whether a flag names this dataset's table.
    pub fn is(self, table: &Table) -> bool {
        table.database.is_none() && table.name == self.name()
    }
}

impl FromStr for Kind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_named = |kind: &Self| kind.name().eq_ignore_ascii_case(text.trim());
        Self::ALL.into_iter().find(is_named).ok_or("expected logs, transactions or traces")
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
