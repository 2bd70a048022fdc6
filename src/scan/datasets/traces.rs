//! The whole tree of calls of each transaction that touches a contract.

use std::collections::HashSet;

use super::Kind;
use super::whole_blocks::{Wanted, place};
use crate::scan::fill::rows::{Rows, Stamp};
use crate::scan::node::{Action, Cause, Trace, Transaction, WholeBlock};
use crate::scan::store::{StoredCall, StoredCalls};
use crate::scan::tables::types::{
    ADDRESS, BY_TIME, BYTES, HASH, MAYBE_ADDRESS, MAYBE_NUMBER, MAYBE_TEXT, NUMBER, TEXT, TIME, WEI,
};
use crate::sql::Declared;

pub const TABLE: Declared = Declared {
    name: "traces",
    columns: &[
        ("chain_id", NUMBER),
        ("block_number", NUMBER),
        ("block_hash", HASH),
        ("block_timestamp", TIME),
        ("transaction_index", NUMBER),
        ("transaction_hash", HASH),
        ("fingerprint", NUMBER),
        ("trace_address", TEXT),
        ("action_type", TEXT),
        ("action_call_type", MAYBE_TEXT),
        ("action_from", ADDRESS),
        ("action_to", MAYBE_ADDRESS),
        ("action_value", WEI),
        ("action_input", BYTES),
        ("result_output", BYTES),
        ("result_gas_used", MAYBE_NUMBER),
        ("result_address", MAYBE_ADDRESS),
        ("error", MAYBE_TEXT),
        ("insert_version", NUMBER),
    ],
    indexes: &[BY_TIME],
    key: &[
        "chain_id",
        "block_number",
        "transaction_index",
        "trace_address",
        "block_hash",
        "fingerprint",
    ],
    version: Some("insert_version"),
};

struct Row<'a> {
    block: &'a WholeBlock,
    sent: &'a Transaction,
    call: &'a Trace,
    /// As cryo spells it: `0_1`, or nothing for the transaction's own call.
    path: String,
}

impl<'a> Row<'a> {
    fn new(block: &'a WholeBlock, sent: &'a Transaction, call: &'a Trace) -> Self {
        let path = Vec::from_iter(call.path.iter().map(u32::to_string)).join("_");
        Self { block, sent, call, path }
    }

    fn is_creation(&self) -> bool {
        self.call.action == Action::Create
    }

    fn as_stored(&self) -> StoredCall {
        StoredCall {
            transaction_index: place(self.block, self.sent).transaction_index,
            path: self.path.clone(),
            to: self.call.to,
        }
    }
}

/// A transaction may be stored already, for another contract and from a node that numbers its
/// calls differently. It is written again only if that replaces every one of its rows.
pub(super) fn push(
    rows: &mut Rows,
    stamp: Stamp,
    wanted: &Wanted,
    blocks: &[WholeBlock],
    stored: &StoredCalls,
) {
    let mut kept = Vec::new();
    for block in blocks {
        let touches =
            |call: &Trace| wanted.has(Some(call.from), block) || wanted.has(call.to, block);
        for sent in &block.transactions {
            let tree = block.trees.get(&sent.hash).filter(|tree| tree.iter().any(touches));
            let calls = tree.into_iter().flatten();
            let tree = Vec::from_iter(calls.map(|call| Row::new(block, sent, call)));
            let replaces_all = |old: &HashSet<_>| {
                old.is_subset(&HashSet::from_iter(tree.iter().map(Row::as_stored)))
            };
            if stored.get(&(block.hash, sent.hash)).is_none_or(replaces_all) {
                kept.extend(tree);
            }
        }
    }
    let place = |row: &Row| place(row.block, row.sent);
    rows.push(Kind::Traces, stamp, &kept, place, |columns| {
        columns.add("trace_address", |row| &row.path[..]);
        columns.add("action_type", |row| match row.call.action {
            Action::Call(_) => "call",
            Action::Create => "create",
            Action::SelfDestruct => "suicide",
        });
        columns.add_nullable("action_call_type", |row| match row.call.action {
            Action::Call(call_type) => Some(call_type),
            _ => None,
        });
        columns.add("action_from", |row| row.call.from);
        columns.add_nullable("action_to", |row| row.call.to.filter(|_| !row.is_creation()));
        columns.add("action_value", |row| row.call.value);
        columns.add("action_input", |row| &row.call.input[..]);
        columns.add("result_output", |row| &row.call.output[..]);
        columns.add_nullable("result_gas_used", |row| row.call.gas_used);
        columns.add_nullable("result_address", |row| row.call.to.filter(|_| row.is_creation()));
        columns.add_nullable("error", |row| row.call.error.as_ref().map(Cause::as_str));
    });
}
