//! The decoded views, and those that tell what does not decode.

use anyhow::{Result, bail, ensure};
use minijinja::Value;

use super::ranges::Range;
use super::{
    Pipeline, RawKind, RawTable, Script, Target, Views, children, native_transfers, registry_views,
};
use crate::registry::{Notice, Notify};

/// They create the registry too, so that they never meet one that lacks a table.
pub fn views(views: &Views, target: &Target, notify: Notify) -> Result<Script> {
    ensure!(
        views.all_contracts || !views.public_signatures,
        "--public-signatures needs --all-contracts"
    );
    let pipelines = Pipeline::all(target, views)?;
    check_columns(views, &pipelines, notify)?;
    let of_kind = |kind| pipelines.iter().find(|pipeline| pipeline.kind() == kind);

    let Script(mut all) = super::registry(target)?;
    let logs = of_kind(RawKind::Logs).map(|pipeline| &pipeline.raw);
    all.extend(children::statements(target, &views.sources, logs)?);
    let tables = Vec::from_iter(pipelines.iter().map(|pipeline| &pipeline.raw));
    all.extend(registry_views::statements(target, &tables)?);
    for pipeline in &pipelines {
        let query = |range: Range| pipeline.decoded(range.conditions(&pipeline.raw)?.filter(), &[]);
        all.extend(Range::views(target, pipeline.kind().view(), query)?);
    }
    if let Some(traces) = of_kind(RawKind::Traces) {
        all.extend(native_transfers::views(target, traces, notify)?);
    }
    let has_chains = pipelines.iter().any(|pipeline| pipeline.raw.description.has("chain_id"));
    let reports = Reports { pipelines: &pipelines, has_chains };
    all.extend(Range::views(target, "decode_coverage", |range| reports.coverage(range))?);
    all.extend(Range::views(target, "unregistered_contracts", |range| {
        reports.unregistered(range)
    })?);
    target.macros.report_warnings(notify);
    Ok(Script(all))
}

/// Rows that tell no chain take every ABI of their address, so the registry's must agree.
pub fn check_chains(views: &Views, target: &Target) -> Result<()> {
    let Some(client) = target.client().filter(|_| views.sources.chain.is_none()) else {
        return Ok(());
    };
    let names_chains: bool = client.value(
        "SELECT toBool(count()) AS value FROM system.columns
        WHERE database = currentDatabase() AND table = 'event_signatures' AND name = 'chain_id'",
    )? && client.value(
        "SELECT toBool(max(chain_id)) AS value FROM (
            SELECT chain_id FROM event_signatures UNION ALL SELECT chain_id FROM function_signatures
            UNION ALL SELECT chain_id FROM contracts_registry UNION ALL SELECT chain_id FROM abi_versions
        )",
    )?;
    if !names_chains {
        return Ok(());
    }
    for raw in RawTable::all(target, &views.sources)? {
        if !raw.description.has("chain_id") {
            let abis = registry_views::abis_of_tables(&raw)?;
            let kind = if raw.kind() == RawKind::Logs { "event" } else { "function" };
            let arguments = [().into(), abis, kind.into(), "--chain".into()];
            target.macros.call("_check_chain_is_known", &arguments)?;
        }
    }
    Ok(())
}

fn check_columns(views: &Views, pipelines: &[Pipeline], notify: Notify) -> Result<()> {
    let asked = &views.sources.extra_columns;
    let offered = pipelines.iter().map(Pipeline::offered_columns).collect::<Result<Vec<_>>>()?;
    check_offered(asked, &offered.concat())?;
    if asked.iter().any(|name| name.contains("revert")) && !views.sources.include_failed {
        let text =
            "only failed traces have a revert, and they are left out without --include-failed";
        notify(Notice::Warning(text.into()));
    }
    for pipeline in pipelines.iter().filter(|pipeline| pipeline.shows_senders()) {
        ensure!(
            pipeline.senders.is_some() || pipeline.raw.description.has("tx_from"),
            "tx_from and tx_to come from the table that --transactions names"
        );
    }
    Ok(())
}

pub(super) fn check_offered(asked: &[String], offered: &[String]) -> Result<()> {
    if let Some(name) = asked.iter().find(|name| !offered.contains(name)) {
        let offered = indexmap::IndexSet::<_>::from_iter(offered.iter().map(String::as_str));
        let offered = Vec::from_iter(offered).join(", ");
        bail!("--extra-columns has '{name}', but these tables offer: {offered}");
    }
    Ok(())
}

/// The views that have rows for all the tables.
struct Reports<'a> {
    pipelines: &'a [Pipeline],
    /// Their rows end in a `chain_id`.
    has_chains: bool,
}

impl Reports<'_> {
    fn coverage(&self, range: Range) -> Result<String> {
        self.union(|pipeline| {
            let Report { source, chain, contract, selector } = Report::of(pipeline)?;
            // It counts the registered contracts alone, and needs no other column.
            let mut pipeline = pipeline.clone();
            pipeline.extra_columns = vec!["warnings".into(), "error".into()];
            pipeline.hex_text = true;
            let more = [
                ("_evm_chain", &*chain),
                ("_evm_contract", &contract),
                ("_evm_selector", &selector),
                ("_evm_name", "_evm_decoded.name"),
            ];
            let rows = pipeline.decoded(range.conditions(&pipeline.raw)?.filter(), &more)?;
            Ok(format!(
                "SELECT '{source}' AS source,
                    concat('0x', lower(hex(_evm_contract))) AS contract_address,
                    concat('0x', lower(hex(_evm_selector))) AS selector,
                    max(_evm_name) AS name,
                    countIf(error = '') AS decoded_rows,
                    countIf(notEmpty(warnings)) AS warned_rows,
                    countIf(error != '') AS failed_rows,
                    sumMapIf(map(splitByChar(':', error)[1], toUInt64(1)), error != '') AS errors,
                    argMax(error, (error != '', toUInt64(ifNull(block_number, 0)) AS block, transaction_hash) AS example_rank) AS example_error,
                    argMax(block, example_rank) AS example_block_number,
                    argMax(transaction_hash, example_rank) AS example_transaction_hash{}
                FROM (
                    {rows}
                )
                GROUP BY _evm_chain, _evm_contract, _evm_selector
                SETTINGS {}",
                self.chain_column(),
                pipeline.raw.description.settings,
            ))
        })
    }

    /// The counts take rows as they are stored, as they only rank the contracts.
    fn unregistered(&self, range: Range) -> Result<String> {
        let counts = self.union(|pipeline| {
            let Report { source, chain, contract, selector } = Report::of(pipeline)?;
            let (raw, conditions) = (&pipeline.raw, range.conditions(&pipeline.raw)?);
            let in_range = conditions.filter().wanted.or(conditions.filter().blocks);
            let is_call = match raw.kind() {
                RawKind::Logs => String::new(),
                _ => raw.macros.sql("_has_selector", &[])?,
            };
            let more =
                [("_evm_chain", &*chain), ("_evm_contract", &contract), ("_evm_selector", &selector)];
            let rows = raw.rows_as_stored(&more, &[in_range.unwrap_or_default(), &is_call])?;
            let listed = raw.macros.sql("_contract_chains", std::slice::from_ref(&pipeline.abis))?;
            Ok(format!(
                "SELECT '{source}' AS source,
                    concat('0x', lower(hex(_evm_contract))) AS contract_address,
                    raw_rows, concat('0x', lower(hex(selectors[1]))) AS commonest_selector{}
                FROM (
                    SELECT _evm_chain, _evm_contract, count() AS raw_rows, topK(1)(_evm_selector) AS selectors
                    FROM (
                        {rows}
                    )
                    GROUP BY _evm_chain, _evm_contract
                ) AS counted
                LEFT ANY JOIN (
                    SELECT contract, groupArray(chain_id) AS chains FROM (
                        {listed}
                    ) GROUP BY contract
                ) AS listed ON _evm_contract = contract
                WHERE _evm_contract != ''
                    AND (empty(chains) OR _evm_chain != 0 AND NOT hasAny(chains, [0, _evm_chain]))",
                self.chain_column(),
            ))
        })?;
        let settings = self.pipelines.first().map_or("", |first| &first.raw.description.settings);
        Ok(format!(
            "SELECT * FROM (
                {counts}
            )
            ORDER BY raw_rows DESC, contract_address
            SETTINGS {settings}"
        ))
    }

    fn union(&self, query: impl Fn(&Pipeline) -> Result<String>) -> Result<String> {
        let queries = self.pipelines.iter().map(query).collect::<Result<Vec<_>>>()?;
        Ok(queries.join("\nUNION ALL\n"))
    }

    fn chain_column(&self) -> &str {
        if self.has_chains { ",\n_evm_chain AS chain_id" } else { "" }
    }
}

/// What a table's rows are counted by, as SQL.
struct Report {
    source: &'static str,
    chain: String,
    contract: String,
    selector: String,
}

impl Report {
    fn of(pipeline: &Pipeline) -> Result<Self> {
        let (raw, kind) = (&pipeline.raw, pipeline.kind());
        Ok(Self {
            source: kind.view().trim_start_matches("decoded_"),
            chain: raw.chain_number()?,
            contract: raw.macros.sql("_bytes", &["_evm_address".into(), 20.into()])?,
            selector: raw.macros.sql("_selector", &[Value::from_serialize(kind)])?,
        })
    }
}
