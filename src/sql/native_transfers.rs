//! The view of the ether that traces moved.

use anyhow::Result;
use minijinja::Value;

use super::ranges::Range;
use super::{Filter, Pipeline, RawTable, Statement, Target};
use crate::registry::{Notice, Notify};

const VIEW: &str = "native_transfers";

/// The view and the two that take a range, or a warning of why there are none.
pub(super) fn views(target: &Target, traces: &Pipeline, notify: Notify) -> Result<Vec<Statement>> {
    let table = &traces.raw.description;
    let lacks = |what: &str| format!("{} has no column of {what}", table.table.sql);
    let obstacle = if target.is_taken(VIEW) {
        "a table or a view of your own has that name".into()
    } else if !table.has("from_address") {
        lacks("senders; name it with --column traces.from_address=NAME")
    } else if !table.has("value") {
        lacks("values; name it with --column traces.value=NAME")
    } else if !table.has("error") && !table.has("success") {
        lacks("errors, to tell the calls that failed; name it with --column traces.error=NAME")
    } else {
        let query = |range: Range| query(traces, range.conditions(&traces.raw)?.filter());
        return Range::views(target, VIEW, query);
    };
    notify(Notice::Warning(format!("there is no view {VIEW}, as {obstacle}")));
    Ok(Vec::new())
}

fn query(traces: &Pipeline, filter: Filter) -> Result<String> {
    let (raw, macros) = (&traces.raw, &traces.raw.macros);
    // Parity's form gives a creation and a self-destruct columns of their own.
    let sender = first_given(raw, &["from_address", "destroyed_address"])?;
    let recipient = first_given(raw, &["address", "created_address", "refund_address"])?;
    let amount = first_given(raw, &["value", "balance"])?;
    let kind = first_given(raw, &["call_type", "trace_type"])?;
    let columns = raw.columns(&[
        ("_evm_sender", &sender),
        ("_evm_recipient", &recipient),
        ("_evm_amount", &macros.sql("_amount", &[amount.into()])?),
        ("_evm_kind", &macros.sql("_word", &[kind.into()])?),
    ])?;
    let stages = raw.sql("_traces", &[columns, filter.blocks.into(), filter.wanted.into()])?;
    let shown = |column: &str, size: u8| {
        macros.sql("_shown", &[column.into(), size.into(), Value::from(traces.hex_text)])
    };
    Ok(format!(
        "WITH
        {stages}
        SELECT {chain} AS chain_id,
            _evm_block_number AS block_number,
            _evm_block_timestamp AS block_timestamp,
            {transaction} AS transaction_hash,
            _evm_trace_address AS trace_address,
            {sender} AS from_address,
            {recipient} AS to_address,
            _evm_amount AS value
        FROM _traces
        WHERE _evm_success AND _evm_amount > 0
            -- Code that runs for another contract repeats a value, and moves none.
            AND NOT match(_evm_kind, 'delegate|static|callcode')
            -- A reward is new ether, and belongs to no transaction.
            AND _evm_kind != 'reward' AND ifNull(notEmpty(_evm_transaction_hash), 0)
        SETTINGS {settings}",
        chain = raw.chain_number()?,
        transaction = shown("_evm_transaction_hash", 32)?,
        sender = shown("_evm_sender", 20)?,
        recipient = shown("_evm_recipient", 20)?,
        settings = raw.description.settings,
    ))
}

/// Of those of these columns that the table has, the first that is not empty in a row, as text.
fn first_given(raw: &RawTable, names: &[&str]) -> Result<String> {
    let mut texts = Vec::new();
    for &name in names.iter().filter(|name| raw.description.has(name)) {
        texts.push(format!("concat({}, '')", raw.sql("_column", &[name.into()])?));
    }
    Ok(format!(
        "arrayFirst(text -> text NOT IN ('', '0', '0x', 'none', repeat('\\0', 20)), \
        arrayMap(text -> ifNull(text, ''), [{}]))",
        texts.join(", ")
    ))
}
