//! The table `scan_upgrades`, and the view of its rows that no reorg has taken.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{STILL_HOLDS, Store};
use crate::resolve::{Sign, Upgrade};
use crate::scan::fill::rows::Cell;

/// Its name and its query.
pub const UPGRADES_VIEW: (&str, fn() -> String) = ("proxy_upgrades", || {
    format!(
        "SELECT DISTINCT chain_id, concat('0x', lower(hex(seen.address))) AS proxy, block_number, log_index, kind,
            concat('0x', lower(hex(seen.target))) AS target_address
        FROM scan_upgrades AS seen WHERE {STILL_HOLDS}"
    )
});

impl Store<'_> {
    pub fn upgrades(&self) -> Result<Vec<Upgrade>> {
        #[derive(Deserialize)]
        struct Row {
            proxy: String,
            block_number: u64,
            log_index: u64,
            kind: String,
            target_address: String,
        }
        let query = format!("SELECT * FROM {} WHERE chain_id = {}", UPGRADES_VIEW.0, self.chain);
        let read = |row: Row| {
            Ok(Upgrade {
                chain: self.chain,
                proxy: row.proxy.parse()?,
                position: (row.block_number, row.log_index),
                sign: Sign::named(&row.kind).context("scan_upgrades has an unknown kind")?,
                target: row.target_address.parse()?,
            })
        };
        self.client.rows(&query)?.into_iter().map(read).collect()
    }

    pub fn write_upgrades(&self, upgrades: &[Upgrade], checkpoint_version: u64) -> Result<()> {
        let mut body = Vec::new();
        for &Upgrade { chain, proxy, position: (block, log_index), sign, target } in upgrades {
            body.extend(
                [chain, block, log_index, checkpoint_version].map(u64::to_le_bytes).concat(),
            );
            body.extend([proxy.0.0, target.0.0].concat());
            sign.name().write(&mut body);
        }
        let columns =
            "chain_id, block_number, log_index, checkpoint_version, address, target, kind";
        self.insert("scan_upgrades", columns, "FORMAT RowBinary", &body)
    }
}
