//! What the stored table needs to know of the pipeline's stages.

use anyhow::Result;
use minijinja::Value;

use crate::sql::{Macros, Pipeline, RawKind};

pub(super) trait Stopgap {
    fn contract_digests(&self, macros: &Macros) -> Result<String>;
    fn internal_columns(&self, macros: &Macros) -> Result<Vec<(&'static str, String)>>;
}

impl Stopgap for Pipeline {
    fn contract_digests(&self, macros: &Macros) -> Result<String> {
        let sql = |name: &str, arguments: &[Value]| macros.sql(name, arguments);
        let (abis, asked) = (&self.abis, self.extra_columns.join(" "));
        let mut kinds = vec![if self.kind() == RawKind::Logs { "event" } else { "function" }];
        kinds.extend(asked.contains("revert").then_some("error"));
        let mut queries = Vec::new();
        for kind in kinds {
            queries.push(format!(
                "SELECT contract, cityHash64(contract, only_chain, periods, one_key, entries) AS digest
                FROM (SELECT *, arrayJoin(arrayPushBack(periods.abi_key, abi_key)) AS one_key FROM ({})) AS contracts
                LEFT ANY JOIN (
                    SELECT abi_key AS _evm_key, sum(cityHash64(selector_start, excerpt, is_ambiguous)) AS entries
                    FROM ({}) GROUP BY _evm_key
                ) AS excerpts ON one_key = _evm_key",
                sql("_contracts", std::slice::from_ref(abis))?,
                sql("_excerpts", &[abis.clone(), kind.into()])?
            ));
            if abis.get_attr("all_contracts")?.is_true() {
                let shared = sql("_shared_entries", &[abis.clone(), kind.into()])?;
                queries.push(format!("SELECT '', cityHash64(*) FROM ({shared})"));
            }
        }
        if asked.contains("contract_") {
            queries.push("SELECT contract, cityHash64(*) FROM _evm_labels".into());
        }
        if abis.get_attr("public_signatures")?.is_true() {
            queries.push(
                "SELECT '', sumDistinct(cityHash64(hash, signature)) FROM public_signatures".into(),
            );
        }
        Ok(queries.join("\nUNION ALL\n"))
    }

    fn internal_columns(&self, macros: &Macros) -> Result<Vec<(&'static str, String)>> {
        let raw = &self.raw.description;
        let chain = match raw.types.get("chain_id").is_some_and(|ty| ty.contains("Int")) {
            true => "toUInt64(ifNull(_evm_chain_id, 0))".into(),
            false => format!("toUInt64({})", raw.chain.unwrap_or(0)),
        };
        let topics =
            if raw.kind == RawKind::Logs { macros.sql("_topic_count", &[])? } else { "0".into() };
        Ok(vec![
            ("_evm_chain", chain),
            ("_evm_signature", "_evm_decoded.2".into()),
            ("_evm_topics", topics),
            ("_evm_fork", macros.sql("_bytes", &["_evm_block_hash".into(), 32.into()])?),
        ])
    }
}
