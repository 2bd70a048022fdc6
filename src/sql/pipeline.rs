//! The queries that lead from one raw table to its decoded rows.

use anyhow::{Context, Result};
use minijinja::Value;
use serde::Deserialize;

use super::{Filter, RawKind, RawTable, Target, Views};

#[derive(Clone)]
pub struct Pipeline {
    pub raw: RawTable,
    /// The transactions that `tx_from` and `tx_to` are read from, if the logs lack them.
    pub senders: Option<RawTable>,
    /// The columns that follow the usual ones in the decoded view.
    pub extra_columns: Vec<String>,
    pub hex_text: bool,
    /// The registry's tables, as the macros take them.
    pub abis: Value,
    tables: Value,
    options: Value,
}

impl Pipeline {
    /// One for each raw table that is named. This asks ClickHouse what the tables are.
    pub fn all(target: &Target, views: &Views) -> Result<Vec<Self>> {
        let (macros, options) = (&target.macros, Value::from_serialize(views));
        let tables = macros.call("_described", std::slice::from_ref(&options))?;
        let abis = macros.call("_registry", &[options.clone(), tables.clone()])?;
        let table = |kind: RawKind| -> Result<Option<RawTable>> {
            let value = tables.get_attr(&kind.to_string())?;
            (!value.is_undefined()).then(|| RawTable::new(macros, value)).transpose()
        };
        let mut all = Vec::new();
        for kind in RawKind::ALL {
            let Some(raw) = table(kind)? else { continue };
            let extra = macros.call("_extra_columns_of", &[raw.value.clone(), options.clone()])?;
            let extra_columns = Vec::<String>::deserialize(extra)?;
            let lacks_senders = extra_columns.iter().any(|name| name.starts_with("tx_"))
                && !raw.description.names.contains_key("tx_from");
            all.push(Self {
                raw,
                senders: table(RawKind::Transactions)?.filter(|_| lacks_senders),
                extra_columns,
                hex_text: views.hex_text,
                abis: abis.clone(),
                tables: tables.clone(),
                options: options.clone(),
            });
        }
        Ok(all)
    }

    pub fn of(target: &Target, views: &Views, kind: RawKind) -> Result<Self> {
        let mut all = Self::all(target, views)?.into_iter();
        all.find(|one| one.kind() == kind).with_context(|| format!("this needs --{kind}"))
    }

    pub fn kind(&self) -> RawKind {
        self.raw.description.kind
    }

    /// A query of the rows that would be decoded, with our columns and `_evm_inputs_digest`.
    /// That is a `UInt32` which changes with anything that the decoded row is made from.
    pub fn inputs(&self, filter: Filter) -> Result<String> {
        let Filter { blocks, wanted } = filter;
        let kind = Value::from_serialize(self.kind());
        let arguments =
            [self.tables.clone(), kind, self.options.clone(), blocks.into(), wanted.into()];
        let rows = self.raw.macros.sql("_inputs_of", &arguments)?;
        let (version, hex_text) = (crate::udf::VERSION, self.hex_text);
        Ok(format!(
            "SELECT *, toUInt32(cityHash64('{version}', {hex_text}, {},
            * EXCEPT _evm_excerpt APPLY (_evm_x -> ifNull(cityHash64(_evm_x), 0)))) AS _evm_inputs_digest
            FROM ({rows})",
            self.raw.description.keeps_time
        ))
    }

    /// A query of the decoded view's rows, and after its columns `more`, each a name and its SQL.
    /// That SQL may use what [`Self::inputs`] has, and the tuple `_evm_decoded`, which has the
    /// signature if `more` has a column `_evm_signature`.
    pub fn decoded(&self, filter: Filter, more: &[(&str, &str)]) -> Result<String> {
        let arguments = [
            self.inputs(filter)?.into(),
            self.abis.clone(),
            Value::from_serialize(&self.extra_columns),
            self.hex_text.into(),
            "MAP".into(),
            Value::from_iter(more.iter().copied()),
        ];
        self.raw.sql("_present", &arguments)
    }
}
