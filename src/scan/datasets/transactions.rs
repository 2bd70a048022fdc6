//! Each transaction that a contract sent, received, was created by or logged in, with its receipt.

use alloy_primitives::{Address, U256};

use super::Kind;
use super::whole_blocks::{Wanted, place};
use crate::scan::fill::rows::{Rows, Stamp};
use crate::scan::node::{Receipt, Transaction, WholeBlock};
use crate::scan::tables::types::{
    ADDRESS, BY_TIME, BYTES, HASH, MAYBE_ADDRESS, MAYBE_NUMBER, NUMBER, TIME, WEI,
};
use crate::sql::Declared;

pub const TABLE: Declared = Declared {
    name: "transactions",
    columns: &[
        ("chain_id", NUMBER),
        ("block_number", NUMBER),
        ("block_hash", HASH),
        ("block_timestamp", TIME),
        ("transaction_index", NUMBER),
        ("transaction_hash", HASH),
        ("fingerprint", NUMBER),
        ("from_address", ADDRESS),
        ("to_address", MAYBE_ADDRESS),
        ("created_address", MAYBE_ADDRESS),
        ("input", BYTES),
        ("value", WEI),
        ("nonce", MAYBE_NUMBER),
        ("gas_limit", MAYBE_NUMBER),
        ("gas_used", NUMBER),
        ("gas_price", WEI),
        ("fee", WEI),
        ("success", "Nullable(Bool)"),
        ("insert_version", NUMBER),
    ],
    indexes: &[BY_TIME],
    key: &["chain_id", "block_number", "transaction_index", "block_hash", "fingerprint"],
    version: Some("insert_version"),
};

struct Row<'a> {
    block: &'a WholeBlock,
    sent: &'a Transaction,
    receipt: &'a Receipt,
}

impl Row<'_> {
    fn is_wanted(&self, wanted: &Wanted) -> bool {
        let emitters = self.receipt.logs.iter().map(|log| Some(log.address));
        let mut parties = [self.sent.from, self.to(), self.created()].into_iter().chain(emitters);
        parties.any(|party| wanted.has(party, self.block))
    }

    /// Some nodes give a deployment the zero address.
    fn to(&self) -> Option<Address> {
        let deploys = self.receipt.contract_address.is_some_and(|address| !address.is_zero());
        self.sent.to.filter(|to| !(deploys && to.is_zero()))
    }

    /// A receipt has the address even if the deployment failed.
    fn created(&self) -> Option<Address> {
        let has_failed = self.receipt.status == Some(0);
        self.receipt.contract_address.filter(|address| !address.is_zero() && !has_failed)
    }

    fn gas_price(&self) -> U256 {
        self.receipt.effective_gas_price.or(self.sent.gas_price).unwrap_or_default()
    }

    /// For its gas, its blobs, and its data on the chain under a rollup.
    fn fee(&self) -> U256 {
        let Receipt { gas_used, blob_gas_used, blob_gas_price, l1_fee, .. } = *self.receipt;
        let gas = self.gas_price().saturating_mul(U256::from(gas_used));
        let blobs =
            blob_gas_price.zip(blob_gas_used).map(|(price, used)| price.saturating_mul(used));
        [blobs, l1_fee].into_iter().flatten().fold(gas, U256::saturating_add)
    }
}

pub(super) fn push(rows: &mut Rows, stamp: Stamp, wanted: &Wanted, blocks: &[WholeBlock]) {
    let all = blocks.iter().flat_map(|block| {
        let with_receipt = move |sent| Row { block, sent, receipt: block.receipt_of(sent) };
        block.transactions.iter().map(with_receipt)
    });
    let kept = Vec::from_iter(all.filter(|row| row.is_wanted(wanted)));
    let place = |row: &Row| place(row.block, row.sent);
    rows.push(Kind::Transactions, stamp, &kept, place, |columns| {
        columns.add("from_address", |row| row.sent.from.unwrap_or_default());
        columns.add_nullable("to_address", Row::to);
        columns.add_nullable("created_address", Row::created);
        columns.add("input", |row| &row.sent.input[..]);
        columns.add("value", |row| row.sent.value.unwrap_or_default());
        columns.add_nullable("nonce", |row| u64::try_from(row.sent.nonce?).ok());
        columns.add_nullable("gas_limit", |row| row.sent.gas);
        columns.add("gas_used", |row| row.receipt.gas_used);
        columns.add("gas_price", Row::gas_price);
        columns.add("fee", Row::fee);
        columns.add_nullable("success", |row| row.receipt.status.map(|status| status == 1));
    });
}
