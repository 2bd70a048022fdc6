//! The flags that shape a database's views and stored tables, which the database remembers.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::clickhouse::{Client, memory};
use crate::sql::{RawKind, Sources, Views};

/// Flags by the names of the fields of [`Flags`]. One that is left out is not there, or null.
pub type Given = Map<String, Value>;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    #[serde(flatten)]
    pub views: Views,
    /// The stored tables. An empty name is none.
    pub into: String,
    pub calls_into: String,
    pub traces_into: String,
    /// The aliases that get typed views. An empty list is all.
    pub typed: Option<Vec<String>>,
    pub folder: Option<PathBuf>,
}

impl Flags {
    /// Those of a new database.
    pub fn defaults() -> Self {
        Self { views: Views { hex_text: true, ..Views::default() }, ..Self::default() }
    }

    pub fn recall(client: &Client) -> Result<Self> {
        if let Some(remembered) = memory::recall(client, memory::FLAGS)? {
            return Ok(remembered);
        }
        // Release 0.2 remembered no flags, so only its views tell the form of addresses.
        let shows_tables_form: bool = client.value(
            "SELECT toBool(countIf(name = '_evm_synced') > 0 AND countIf(startsWith(name, 'decoded_')
                AND position(as_select, ' _evm_transaction_hash AS transaction_hash') > 0) > 0) AS value
            FROM system.tables WHERE database = currentDatabase()",
        )?;
        Ok(if shows_tables_form { Self::default() } else { Self::defaults() })
    }

    /// What `--reset` leaves. Queries depend on the form of addresses, so only its flag changes it.
    pub fn reset(&self) -> Self {
        let views = Views { hex_text: self.views.hex_text, ..Views::default() };
        Self { views, ..Self::default() }
    }

    /// These flags, but for those that are given.
    pub fn with(&self, given: &Given) -> Result<Self> {
        let mut all = self.as_map();
        all.extend(given.clone().into_iter().filter(|(_, value)| !value.is_null()));
        let mut flags: Self = serde_json::from_value(all.into())?;
        flags.typed.take_if(|aliases| *aliases == [""]);
        Ok(flags)
    }

    /// Each stored table's name, with the kind of its source.
    pub fn stored(&self) -> impl Iterator<Item = (&str, RawKind)> {
        let names = [&self.into, &self.calls_into, &self.traces_into].map(String::as_str);
        names.into_iter().zip(RawKind::ALL).filter(|(name, _)| !name.is_empty())
    }

    /// The kinds of raw table that are named.
    pub fn kinds(&self) -> impl Iterator<Item = RawKind> {
        let Sources { logs, transactions, traces, .. } = &self.views.sources;
        let tables = [logs, transactions, traces].into_iter().zip(RawKind::ALL);
        tables.filter(|(table, _)| table.is_some()).map(|(_, kind)| kind)
    }

    pub fn check(&self) -> Result<()> {
        ensure!(
            self.typed.is_none() || self.kinds().next().is_some(),
            "--typed needs --logs, --transactions or --traces"
        );
        for (name, kind) in self.stored() {
            ensure!(
                self.kinds().any(|named| named == kind),
                "the stored table {name} needs --{kind}"
            );
            let uses = self.stored().filter(|(other, _)| *other == name).count();
            ensure!(uses == 1, "{name} is given for two stored tables; choose another name");
        }
        Ok(())
    }

    /// The name of each flag that differs in `other`, and its value here and there.
    pub fn differences(&self, other: &Self) -> Vec<(String, Value, Value)> {
        let pairs = self.as_map().into_iter().zip(other.as_map());
        let pairs = pairs.map(|((name, old), (_, new))| (name, old, new));
        pairs.filter(|(_, old, new)| old != new).collect()
    }

    fn as_map(&self) -> Given {
        match serde_json::to_value(self) {
            Ok(Value::Object(map)) => map,
            _ => Map::new(),
        }
    }
}
