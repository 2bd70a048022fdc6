//! The SQL of the typed views over one kind of raw table.

use alloy_primitives::hex;
use anyhow::Result;
use minijinja::Value;
use serde::Deserialize;

use super::members::Members;
use crate::abi::Kind;
use crate::sql::{Filter, Pipeline, RawKind, Statement, Target};
use crate::typed::from_maps::Plan;
use crate::typed::quote::{identifier, literal};

/// A decoded row has these, and a typed view either has them in its own form or has no use for them.
const NOT_PASSED_ON: [&str; 4] = ["error", "block_hash", "chain_id", "decoded_output"];

/// The decoded rows that views read.
pub(super) struct Source<'a> {
    target: &'a Target<'a>,
    pipeline: Pipeline,
    /// With none, each view decodes its own rows.
    pub stored: Option<&'a str>,
    /// The decoded row's columns, under the names that the SQL of the others uses.
    inner: Vec<(String, String)>,
    /// Those before the parameters, and those after.
    leading: Vec<(String, String)>,
    trailing: Vec<(String, String)>,
    /// The contract's address as `0x` text, in a form that the stored table has an index of.
    pub contract: String,
}

impl<'a> Source<'a> {
    /// `stored` is the name of the stored table, or is empty.
    pub fn new(target: &'a Target<'a>, mut pipeline: Pipeline, stored: &'a str) -> Result<Self> {
        let (kind, mut stored) = (pipeline.kind(), Some(stored).filter(|name| !name.is_empty()));
        let has_column =
            |pipeline: &Pipeline, name| pipeline.extra_columns.iter().any(|one| one == name);
        if kind == RawKind::Traces
            && pipeline.raw.description.has("output")
            && !has_column(&pipeline, "decoded_output")
        {
            pipeline.extra_columns.push("decoded_output".into());
            stored = None;
        }
        let raw = &pipeline.raw;
        let contract = match pipeline.hex_text {
            true => "contract_address".into(),
            false => target.macros.sql("_hex", &["contract_address".into(), 20.into()])?,
        };
        let time = match raw.description.keeps_time {
            true => raw.sql("_time_of", &["block_timestamp".into()])?,
            false => "block_timestamp".into(),
        };
        let mut inner = vec![
            ("_evm_block_number", "block_number"),
            ("_evm_block_timestamp", &*time),
            ("_evm_transaction_hash", "transaction_hash"),
            ("_evm_address", "contract_address"),
            ("_evm_block_hash", "_evm_fork"),
            ("_evm_chain_id", "_evm_chain"),
        ];
        inner.extend(match kind {
            RawKind::Logs => [("_evm_params", "decoded_params"), ("_evm_log_index", "log_index")],
            _ => [("_evm_params", "decoded_input"), ("_evm_value", "value")],
        });
        inner.extend((kind == RawKind::Traces).then_some(("_evm_trace_address", "trace_address")));
        inner.extend(
            has_column(&pipeline, "decoded_output").then_some(("_evm_outputs", "decoded_output")),
        );
        let mut inner =
            Vec::from_iter(inner.into_iter().map(|(name, sql)| (name.into(), sql.into())));

        let mut leading = Vec::new();
        for [name, _, sql] in Vec::<[String; 3]>::deserialize(raw.call("_leading_columns")?)? {
            let sql = match &*name {
                // A decoded call does not have it.
                "tx_index" => continue,
                // Only a column that is passed on as it is can use the table's key.
                "address" if pipeline.hex_text => "_evm_address".into(),
                "tx_hash" if pipeline.hex_text => "_evm_transaction_hash".into(),
                _ => sql,
            };
            leading.push((name, sql));
        }
        let (offered, mut trailing) = (raw.call("_typed_extra_columns")?, Vec::new());
        let offered = |name: &str| -> Result<_> {
            let [_, sql] = <[String; 2]>::deserialize(offered.get_attr(name)?)?;
            Ok((name.to_owned(), sql))
        };
        trailing.extend([offered("block_time")?, ("chain_id".into(), "_evm_chain_id".into())]);
        if kind != RawKind::Logs {
            trailing.push(offered("call_value")?);
        }
        for name in
            pipeline.extra_columns.iter().filter(|name| !NOT_PASSED_ON.contains(&name.as_str()))
        {
            let own = format!("_evm_extra_{name}");
            let is_address = ["tx_from", "tx_to", "from_address"].contains(&name.as_str());
            let sql = if is_address && !pipeline.hex_text {
                let shown =
                    target.macros.sql("_shown", &[own.as_str().into(), 20.into(), true.into()])?;
                format!("if({own} IS NULL, NULL, {shown})")
            } else {
                own.clone()
            };
            inner.push((own, name.clone()));
            trailing.push((name.clone(), sql));
        }
        Ok(Self { target, pipeline, stored, inner, leading, trailing, contract })
    }

    pub fn kind(&self) -> RawKind {
        self.pipeline.kind()
    }

    pub fn entry_kind(&self) -> Kind {
        if self.kind() == RawKind::Logs { Kind::Event } else { Kind::Function }
    }

    pub fn suffix(&self) -> &'static str {
        match self.kind() {
            RawKind::Logs => "",
            RawKind::Transactions => "_call",
            RawKind::Traces => "_trace",
        }
    }

    pub fn has_outputs(&self) -> bool {
        self.inner.iter().any(|(name, _)| name == "_evm_outputs")
    }

    pub fn tells_chain(&self) -> bool {
        let raw = &self.pipeline.raw.description;
        raw.chain.is_some() || raw.has("chain_id")
    }

    /// The names of the columns that are no parameters.
    pub fn other_columns(&self) -> Vec<String> {
        self.leading.iter().chain(&self.trailing).map(|(name, _)| name.clone()).collect()
    }

    pub fn view(&self, plan: &Plan, members: &Members) -> Result<Statement> {
        let entry = plan.entry;
        let name_column = if self.kind() == RawKind::Logs { "event_name" } else { "function_name" };
        let is_of_entry = format!(
            "{name_column} = {} AND _evm_signature = {} AND _evm_topics = {}",
            literal(&entry.name),
            literal(&entry.signature()),
            entry.topic_count()
        );
        let mut conditions = vec![is_of_entry.clone()];
        let rows = match self.stored {
            Some(table) => {
                let all = members.all();
                conditions.insert(0, format!("{} IN (SELECT address FROM ({all}))", self.contract));
                identifier(table)
            }
            None => format!("(\n{}\n)", self.decoded(plan, members)?),
        };
        if self.tells_chain() {
            conditions.extend(members.chain_conditions(&self.contract));
        }
        let mut inner = self.inner.clone();
        if !plan.needed_keys.is_empty() {
            inner.push(("_evm_is_of_entry".into(), is_of_entry.clone()));
        }
        let columns = self.leading.iter().chain(&plan.columns).chain(&self.trailing);
        let query = format!(
            "(
            SELECT {}
            FROM (
                SELECT {}
                FROM {rows}
                WHERE {}
            ){}
            )",
            select_list(columns),
            select_list(&inner),
            conditions.join("\nAND "),
            outer_filter(plan),
        );
        self.target.view(
            &plan.view,
            "",
            &query,
            &format!(" COMMENT {}", literal(&entry.signature())),
        )
    }

    /// The pipeline, for the rows of these contracts that have the entry's selector.
    fn decoded(&self, plan: &Plan, members: &Members) -> Result<String> {
        let contracts =
            format!("SELECT unhex(substring(address, 3)) AS contract FROM ({})", members.all());
        let mut wanted = self.pipeline.raw.sql("_is_among", &[contracts.into()])?;
        if !plan.entry.anonymous {
            let arguments =
                [Value::from_serialize(self.kind()), hex::encode(plan.entry.selector()).into()];
            wanted += &format!(" AND {}", self.target.macros.sql("_starts_with", &arguments)?);
        }
        let internal = self.pipeline.internal_columns()?;
        let internal = Vec::from_iter(internal.iter().map(|(name, sql)| (&**name, &**sql)));
        self.pipeline.decoded(Filter { blocks: None, wanted: Some(&wanted) }, &internal)
    }
}

fn outer_filter(plan: &Plan) -> String {
    let mut conditions = plan.conditions.clone();
    if !plan.needed_keys.is_empty() {
        // ClickHouse may try this on the rows of other entries too.
        let keys = Vec::from_iter(plan.needed_keys.iter().map(|key| literal(key))).join(", ");
        conditions.push(format!(
            "NOT throwIf(_evm_is_of_entry AND NOT hasAll(mapKeys(_evm_params), [{keys}]), \
            'a row has parameter names that this view does not know: run evm-decode sync')"
        ));
    }
    if conditions.is_empty() { "".into() } else { format!("\nWHERE {}", conditions.join("\nAND ")) }
}

fn select_list<'c>(columns: impl IntoIterator<Item = &'c (String, String)>) -> String {
    let named = columns.into_iter().map(|(name, sql)| format!("{sql} AS {}", identifier(name)));
    Vec::from_iter(named).join(",\n")
}
