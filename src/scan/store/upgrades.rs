//! The table `scan_upgrades`, and the view of its rows that no reorg has taken.

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{STILL_HOLDS, Store};
use crate::resolve::{Sighting, Sign};
use crate::scan::rows::push_string;

/// Its name and its query.
pub const UPGRADES_VIEW: (&str, fn() -> String) = ("proxy_upgrades", || {
    format!(
        "SELECT DISTINCT chain_id, concat('0x', lower(hex(seen.address))) AS proxy, block_number, log_index, kind,
            concat('0x', lower(hex(seen.target))) AS target_address
        FROM scan_upgrades AS seen WHERE {STILL_HOLDS}"
    )
});

impl Store<'_> {
    pub fn sightings(&self) -> Result<Vec<Sighting>> {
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
            Ok(Sighting {
                chain: self.chain,
                proxy: row.proxy.parse()?,
                position: (row.block_number, row.log_index),
                sign: Sign::named(&row.kind).context("scan_upgrades has an unknown kind")?,
                target: row.target_address.parse()?,
            })
        };
        self.client.rows(&query)?.into_iter().map(read).collect()
    }

    pub fn write_sightings(&self, sightings: &[Sighting], checkpoint_version: u64) -> Result<()> {
        let mut body = Vec::new();
        for &Sighting { chain, proxy, position: (block, log_index), sign, target } in sightings {
            body.extend(
                [chain, block, log_index, checkpoint_version].map(u64::to_le_bytes).concat(),
            );
            body.extend([proxy.0.0, target.0.0].concat());
            push_string(&mut body, sign.name().as_bytes());
        }
        let columns =
            "chain_id, block_number, log_index, checkpoint_version, address, target, kind";
        self.insert("scan_upgrades", columns, "FORMAT RowBinary", &body)
    }
}
