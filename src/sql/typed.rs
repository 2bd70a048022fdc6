//! `sql events`: a typed view for each entry of one ABI, straight on a raw table.

use alloy_primitives::Address;
use anyhow::{Result, ensure};
use minijinja::{Value, context};
use serde::Deserialize;
use serde_json::json;

use super::pipeline::extra_columns;
use super::ranges::Range;
use super::views::check_offered;
use super::{Filter, RawKind, RawTable, Script, Sources, Target, children, registry_views};
use crate::abi::Abi;
use crate::registry::{Notice, Notify};
use crate::typed::{self, Plan, Request};

pub struct TypedViews {
    pub sources: Sources,
    pub alias: String,
    pub abi: Abi,
    pub addresses: Vec<Address>,
    pub contract_types: Vec<String>,
    pub decimal_columns: bool,
    /// Leaves out what would need our functions.
    pub standalone: bool,
}

/// The contracts that the flags pick, as queries. With none, all are shown.
#[derive(Default)]
struct Contracts {
    addresses: Option<String>,
    /// Each with its `chain_id`, where the registry says on which chains it is.
    chains: Option<String>,
}

impl TypedViews {
    /// The statements, and a description of each view.
    pub fn script(
        &self,
        target: &Target,
        notify: Notify,
    ) -> Result<(Script, Vec<serde_json::Value>)> {
        let tables = RawTable::all(target, &self.sources)?;
        let mut offered = vec!["block_hash".to_owned()];
        for table in &tables {
            offered.extend(offered_columns(table)?.into_iter().map(|(name, _)| name));
        }
        check_offered(&self.sources.extra_columns, &offered)?;
        let logs = tables.iter().find(|table| table.kind() == RawKind::Logs);
        let reads_registry = !self.standalone && logs.is_some();
        let mut script = if reads_registry { super::registry(target)? } else { Script::default() };
        let contracts = self.contracts(target, logs)?;

        let mut descriptions = Vec::new();
        for table in &tables {
            let abis = if reads_registry {
                registry_views::abis_of_tables(table)?
            } else {
                context! {}
            };
            let columns = Columns::of(table, &self.sources)?;
            for plan in self.plans(table, &columns, notify)? {
                let query = |range: Range| {
                    let conditions = range.conditions(table)?;
                    let Filter { blocks, wanted } = conditions.filter();
                    let job = context! {
                        table => table.value,
                        abis,
                        blocks,
                        wanted,
                        extra_columns => Vec::from_iter(columns.extra.iter().map(|(name, _)| name)),
                        include_failed => self.sources.include_failed,
                    };
                    let Contracts { addresses, chains } = &contracts;
                    let (addresses, chains) = (addresses.clone().into(), chains.clone().into());
                    target
                        .macros
                        .sql("_typed", &[job, Value::from_serialize(&plan), addresses, chains])
                };
                script.0.extend(Range::views(target, &plan.view, query)?);
                descriptions.push(columns.describe(table.kind(), &plan));
            }
        }
        target.macros.report_warnings(notify);
        ensure!(
            !descriptions.is_empty(),
            "the ABI has nothing that these tables hold: logs need events, and calls functions"
        );
        Ok((script, descriptions))
    }

    fn contracts(&self, target: &Target, logs: Option<&RawTable>) -> Result<Contracts> {
        let sql = |name: &str, arguments: &[Value]| target.macros.sql(name, arguments);
        let mut queries = Vec::new();
        if !self.addresses.is_empty() {
            let digits = Value::from_iter(self.addresses.iter().map(|one| format!("{one:x}")));
            let list = sql("_address_list", &[digits])?;
            queries.push(format!("SELECT contract, toUInt64(0) AS chain FROM ({list})"));
        }
        if !self.contract_types.is_empty() {
            let types = Value::from_serialize(&self.contract_types);
            let registries = ["contracts_registry".into(), "contracts_factory_registry".into()];
            let check = [[Value::from(()), types.clone()], registries].concat();
            target.macros.call("_check_contract_types", &check)?;
            let types = sql("_literals", &[types])?;
            let address = sql("_typed_address", &["address".into()])?;
            let chain = sql("_optional", &["chain_id".into(), 0.into()])?;
            for table in ["contracts_registry".into(), children::found_in(target, logs)?] {
                queries.push(format!(
                    "SELECT {address} AS contract, toUInt64({chain}) AS chain FROM {table}
                    WHERE contract_type IN ({types})"
                ));
            }
        }
        let all = (!queries.is_empty()).then(|| queries.join("\nUNION ALL\n"));
        Ok(Contracts {
            addresses: all.as_ref().map(|all| format!("SELECT contract FROM (\n{all}\n)")),
            chains: (all.filter(|_| !self.contract_types.is_empty()))
                .map(|all| format!("SELECT contract, chain AS chain_id FROM (\n{all}\n)")),
        })
    }

    fn plans(&self, table: &RawTable, columns: &Columns, notify: Notify) -> Result<Vec<Plan>> {
        let (kind, suffix) = match table.kind() {
            RawKind::Logs => ("event", ""),
            RawKind::Transactions => ("function", "_call"),
            RawKind::Traces => ("function", "_trace"),
        };
        let others = columns.leading.iter().chain(&columns.extra);
        let request = Request {
            kind: kind.into(),
            prefix: format!("{}__", self.alias),
            suffix: suffix.into(),
            other_columns: others.map(|(name, _)| name.clone()).collect(),
            decimal_columns: self.decimal_columns,
        };
        let mut plans = Vec::new();
        for plan in typed::plans(&self.abi, &request) {
            table.macros.call("_warn_if_ambiguous", &[().into(), Value::from_serialize(&plan)])?;
            match self.standalone {
                true => plans.extend(without_decoder(plan, notify)),
                false => plans.push(plan),
            }
        }
        Ok(plans)
    }
}

/// As much of a view as plain SQL can give.
fn without_decoder(mut plan: Plan, notify: Notify) -> Option<Plan> {
    let view = plan.view.clone();
    if plan.abi.take().is_none() {
        return Some(plan);
    } else if plan.condition.contains("_evm_decoded") {
        notify(Notice::Warning(format!("left out {view}, whose rows only the UDF can tell")));
        return None;
    }
    let lost = plan.columns.extract_if(.., |column| column.needs_decoder);
    let lost = Vec::from_iter(lost.map(|column| column.name)).join(", ");
    notify(Notice::Warning(format!("{view} lacks {lost}, which only the UDF can decode")));
    Some(plan)
}

/// The name and type of each column before and after the parameters.
struct Columns {
    leading: Vec<(String, String)>,
    extra: Vec<(String, String)>,
}

impl Columns {
    fn of(table: &RawTable, sources: &Sources) -> Result<Self> {
        let leading = table.macros.call("_leading_columns", std::slice::from_ref(&table.value))?;
        let leading = Vec::<(String, String, String)>::deserialize(leading)?;
        let offered = indexmap::IndexMap::<_, _>::from_iter(offered_columns(table)?);
        let extra = extra_columns(table, sources, &[], &Vec::from_iter(offered.keys().cloned()));
        Ok(Self {
            leading: leading.into_iter().map(|(name, ty, _)| (name, ty)).collect(),
            extra: extra.into_iter().map(|name| (name.clone(), offered[&name].clone())).collect(),
        })
    }

    /// For `--schema`.
    fn describe(&self, kind: RawKind, plan: &Plan) -> serde_json::Value {
        let own =
            |(name, ty): &(String, String)| json!({"name": name, "type": ty, "abi_type": null});
        let parameters = plan.columns.iter().map(
            |column| json!({"name": column.name, "type": column.r#type, "abi_type": column.abi_type}),
        );
        let columns =
            self.leading.iter().map(own).chain(parameters).chain(self.extra.iter().map(own));
        let selector_key = if kind == RawKind::Logs { "topic0" } else { "selector" };
        json!({
            "name": plan.view,
            "signature": plan.signature,
            selector_key: plan.selector.as_ref().map(|digits| format!("0x{digits}")),
            "columns": Vec::from_iter(columns),
        })
    }
}

/// The name and type of each column that can be asked for.
fn offered_columns(table: &RawTable) -> Result<Vec<(String, String)>> {
    let offered = table.macros.call("_typed_extra_columns", std::slice::from_ref(&table.value))?;
    let mut columns = Vec::new();
    for name in offered.try_iter()? {
        let ty = offered.get_item(&name)?.get_item_by_index(0)?;
        columns.push((name.to_string(), ty.to_string()));
    }
    Ok(columns)
}
