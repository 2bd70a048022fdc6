//! The queries that lead from one raw table to its decoded rows.

use anyhow::{Context, Result};
use minijinja::{Value, context};

use super::{Filter, RawKind, RawTable, Sources, Target, Views, registry_views};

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
    include_failed: bool,
}

impl Pipeline {
    /// One for each raw table that is named. This asks ClickHouse what the tables are.
    pub fn all(target: &Target, views: &Views) -> Result<Vec<Self>> {
        let tables = RawTable::all(target, &views.sources)?;
        let transactions = tables.iter().find(|table| table.kind() == RawKind::Transactions);
        let pipeline = |raw: &RawTable| {
            let mut pipeline = Self {
                raw: raw.clone(),
                senders: None,
                extra_columns: Vec::new(),
                hex_text: views.hex_text,
                abis: context! {
                    all_contracts => views.all_contracts,
                    public_signatures => views.public_signatures.then_some("public_signatures"),
                    ..registry_views::abis(raw)?
                },
                include_failed: views.sources.include_failed,
            };
            let mut usual = vec!["warnings", "error"];
            usual.extend(views.all_contracts.then_some("abi_origin"));
            pipeline.extra_columns =
                extra_columns(raw, &views.sources, &usual, &pipeline.offered_columns()?);
            if pipeline.shows_senders() && !raw.description.has("tx_from") {
                pipeline.senders = transactions.cloned();
            }
            Ok(pipeline)
        };
        tables.iter().map(pipeline).collect()
    }

    pub fn of(target: &Target, views: &Views, kind: RawKind) -> Result<Self> {
        let mut all = Self::all(target, views)?.into_iter();
        all.find(|one| one.kind() == kind).with_context(|| format!("this needs --{kind}"))
    }

    pub fn kind(&self) -> RawKind {
        self.raw.kind()
    }

    /// The names that `--extra-columns` may have for this table.
    pub(super) fn offered_columns(&self) -> Result<Vec<String>> {
        let offered = self.raw.macros.call("_extra_columns", &[self.job(Filter::default())])?;
        Ok(offered.try_iter()?.map(|name| name.to_string()).collect())
    }

    pub(super) fn shows_senders(&self) -> bool {
        self.extra_columns.iter().any(|name| name == "tx_from" || name == "tx_to")
    }

    /// A query of the decoded view's rows, and after its columns `more`, each a name and its SQL.
    /// That SQL may use our columns, and the tuple `_evm_decoded`, which has the signature if
    /// `more` has a column `_evm_signature`.
    pub fn decoded(&self, filter: Filter, more: &[(&str, &str)]) -> Result<String> {
        let more_columns = Value::from_iter(more.iter().copied());
        self.raw.macros.sql("_pipeline", &[context! { more_columns, ..self.job(filter) }])
    }

    /// A query of the rows that would be decoded, with our columns and `_evm_inputs_digest`.
    pub fn inputs(&self, filter: Filter) -> Result<String> {
        let stages = self.raw.macros.sql("_inputs", &[self.job(filter)])?;
        let digest = self.inputs_digest();
        Ok(format!("WITH\n{stages}\nSELECT *, {digest} AS _evm_inputs_digest FROM _inputs"))
    }

    /// For `more`: a `UInt32` that changes with anything that a decoded row is made from.
    pub fn inputs_digest(&self) -> String {
        let (version, hex_text) = (crate::udf::VERSION, self.hex_text);
        let keeps_time = self.raw.description.keeps_time;
        format!(
            "toUInt32(cityHash64('{version}', {hex_text}, {keeps_time},
            * EXCEPT (_evm_abi_key, _evm_decoded, _evm_returned, _evm_reverted)
            APPLY (_evm_x -> ifNull(cityHash64(_evm_x), 0))))"
        )
    }

    /// For `more`: what tells a decoded row's chain, entry and fork, whatever its view shows.
    pub fn internal_columns(&self) -> Result<Vec<(&'static str, String)>> {
        let macros = &self.raw.macros;
        let topics = match self.kind() {
            RawKind::Logs => macros.sql("_topic_count", &[])?,
            _ => "0".into(),
        };
        Ok(vec![
            ("_evm_chain", self.raw.chain_number()?),
            ("_evm_signature", "_evm_decoded.signature".into()),
            ("_evm_topics", topics),
            ("_evm_fork", macros.sql("_bytes", &["_evm_block_hash".into(), 32.into()])?),
        ])
    }

    /// A query of `contract` and `digest`, whose sum for a contract changes with all that the
    /// registry adds to its decoded rows. An empty contract stands for all.
    pub fn contract_digests(&self) -> Result<String> {
        let macros = &self.raw.macros;
        let asks_for = |group: &str| -> Result<bool> {
            Ok(macros.call("_asks_for", &[self.job(Filter::default()), group.into()])?.is_true())
        };
        let mut kinds = vec![if self.kind() == RawKind::Logs { "event" } else { "function" }];
        kinds.extend(asks_for("revert")?.then_some("error"));
        let digests = [self.abis.clone(), Value::from_iter(kinds.clone())];
        let mut queries = vec![macros.sql("_abi_digests", &digests)?];
        if self.abis.get_attr("all_contracts")?.is_true() {
            for kind in kinds {
                let shared = macros.sql("_shared_entries", &[self.abis.clone(), kind.into()])?;
                queries.push(format!("SELECT '', cityHash64(*) FROM ({shared})"));
            }
        }
        if asks_for("labels")? {
            queries.push("SELECT contract, cityHash64(toString(tuple(*))) FROM _evm_labels".into());
        }
        if self.abis.get_attr("public_signatures")?.is_true() {
            let guesses =
                "SELECT '', sumDistinct(cityHash64(hash, signature)) FROM public_signatures";
            queries.push(guesses.into());
        }
        Ok(queries.join("\nUNION ALL\n"))
    }

    /// As `pipeline.sql` takes it.
    fn job(&self, Filter { blocks, wanted }: Filter) -> Value {
        context! {
            table => self.raw.value,
            abis => self.abis,
            blocks,
            wanted,
            extra_columns => self.extra_columns,
            include_failed => self.include_failed,
            transactions => self.senders.as_ref().map(|senders| &senders.value),
            hex_text => self.hex_text,
        }
    }
}

/// The `usual` ones, those that were asked for, and those that a reader must not be without:
/// the chain where rows have one, and `success` where failed calls are shown.
pub(super) fn extra_columns(
    raw: &RawTable,
    sources: &Sources,
    usual: &[&str],
    offered: &[String],
) -> Vec<String> {
    let knows_success = raw.kind() == RawKind::Traces || raw.description.has("success");
    let needed = [
        raw.description.has("chain_id").then_some("chain_id"),
        (sources.include_failed && knows_success).then_some("success"),
    ];
    let asked = sources.extra_columns.iter().map(String::as_str);
    let all = usual.iter().copied().chain(asked).chain(needed.into_iter().flatten());
    let names = indexmap::IndexSet::<_>::from_iter(all.map(String::from));
    names.into_iter().filter(|name| offered.contains(name)).collect()
}
