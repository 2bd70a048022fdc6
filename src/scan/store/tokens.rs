//! The tables `tokens` and `scan_tokens`.

use std::collections::HashMap;

use alloy_primitives::{Address, hex};
use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::{STILL_HOLDS, Store, list_of};
use crate::typed::quote::literal;

/// A row of `tokens`. What the token did not answer is `None`.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Facts {
    pub symbol: Option<String>,
    pub name: Option<String>,
    pub decimals: Option<u8>,
}

/// When a token was last asked.
#[derive(Clone, Copy, Default)]
pub struct Asking {
    /// The head at the time. It is 0 if the token has yet to answer every call.
    pub block: u64,
    pub microseconds: u64,
    pub has_row: bool,
}

impl Store<'_> {
    /// For each token that has a row, has been asked, or was named by an event.
    pub fn askings(&self) -> Result<HashMap<Address, Asking>> {
        #[derive(Deserialize)]
        struct Row {
            token: String,
            block: u64,
            microseconds: u64,
            has_row: bool,
        }
        let chain = self.chain;
        let rows: Vec<Row> = self.client.rows(&format!(
            "SELECT token, max(block) AS block, max(moment) AS microseconds, toBool(max(is_row)) AS has_row
            FROM (
                SELECT concat('0x', lower(hex(address))) AS token, if({STILL_HOLDS}, block_number, 0) AS block,
                    toUInt64(toUnixTimestamp64Micro(asked_at)) AS moment, 0 AS is_row
                FROM scan_tokens FINAL WHERE chain_id = {chain}
                UNION ALL SELECT address, 0, 0, 1 FROM tokens WHERE chain_id = {chain}
            ) GROUP BY token"
        ))?;
        let read = |Row { token, block, microseconds, has_row }| {
            Some((token.parse().ok()?, Asking { block, microseconds, has_row }))
        };
        Ok(rows.into_iter().filter_map(read).collect())
    }

    /// Each token comes with its `Asking::block`.
    pub fn write_askings(&self, tokens: &[(Address, u64)], checkpoint_version: u64) -> Result<()> {
        let mut body = Vec::new();
        for (token, block) in tokens {
            body.extend([self.chain, *block, checkpoint_version].map(u64::to_le_bytes).concat());
            body.extend(token.as_slice());
        }
        let columns = "chain_id, block_number, checkpoint_version, address";
        self.insert("scan_tokens", columns, "FORMAT RowBinary", &body)
    }

    /// A fact that a token gave before stays if it gives none now. A row is changed in place, as a
    /// second one would double a join's rows.
    pub fn write_facts(&self, tokens: &[(Address, Facts)]) -> Result<()> {
        let (stored, mut new_rows) = (self.facts(tokens)?, String::new());
        for (token, Facts { symbol, name, decimals }) in tokens {
            let address = hex::encode_prefixed(token);
            let Some(old) = stored.get(&address) else {
                new_rows += &format!("{}\n", json!([self.chain, address, symbol, name, decimals]));
                continue;
            };
            let text =
                |new: &Option<String>, old| new.as_deref().filter(|_| new != old).map(literal);
            let changes = [
                ("symbol", text(symbol, &old.symbol)),
                ("name", text(name, &old.name)),
                ("decimals", decimals.filter(|_| *decimals != old.decimals).map(|n| n.to_string())),
            ];
            let changes = changes.into_iter().filter_map(|(c, to)| Some(format!("{c} = {}", to?)));
            let changes = Vec::from_iter(changes).join(", ");
            if !changes.is_empty() {
                self.client.execute(&format!(
                    "ALTER TABLE tokens UPDATE {changes} WHERE chain_id = {} AND address = '{address}'",
                    self.chain
                ))?;
            }
        }
        let columns = "chain_id, address, symbol, name, decimals";
        self.insert("tokens", columns, "FORMAT JSONCompactEachRow", new_rows.as_bytes())
    }

    fn facts(&self, tokens: &[(Address, Facts)]) -> Result<HashMap<String, Facts>> {
        #[derive(Deserialize)]
        struct Row {
            address: String,
            #[serde(flatten)]
            facts: Facts,
        }
        if tokens.is_empty() {
            return Ok(HashMap::new());
        }
        let rows: Vec<Row> = self.client.rows(&format!(
            "SELECT address, symbol, name, decimals FROM tokens WHERE chain_id = {} AND address IN ({})",
            self.chain,
            list_of(tokens.iter().map(|(token, _)| format!("'{token:#x}'")))
        ))?;
        Ok(rows.into_iter().map(|row| (row.address, row.facts)).collect())
    }

    /// The addresses that parameters with these names hold, in the logs that the views show.
    pub fn addresses_in(
        &self,
        parameters: &[String],
        blocks: &std::ops::Range<u64>,
    ) -> Result<Vec<Address>> {
        let values =
            list_of(parameters.iter().map(|name| format!("decoded_params[{}]", literal(name))));
        let found: Vec<String> = self.client.values(&format!(
            r"SELECT DISTINCT arrayJoin(extractAll(arrayStringConcat([{values}], ' '), '0x[0-9a-f]{{40}}\\b')) AS value
            FROM decoded_logs WHERE {}",
            self.within(blocks)
        ))?;
        found.iter().map(|text| Ok(text.parse()?)).collect()
    }
}
