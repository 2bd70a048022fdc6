//! What a server has of evm-decode: the UDF, and the SQL functions on top of it.

use std::collections::HashMap;

use alloy_primitives::hex;
use anyhow::Result;
use serde::Deserialize;

use crate::clickhouse::{self, Client, Code};
use crate::udf::{FUNCTIONS, sql_functions};

/// The name in `deploy/cloud.py`.
const CLOUD_FUNCTION: &str = "evm_decode_udf";

pub struct Installation {
    pub clickhouse_version: String,
    /// The server is ClickHouse Cloud, or has the function that is uploaded there.
    pub is_cloud: bool,
    pub udf: Udf,
    /// The SQL functions of this program that the server lacks.
    pub missing: Vec<String>,
    /// Those that it defines in another way.
    pub different: Vec<String>,
    pub expected_count: usize,
}

pub enum Udf {
    Absent,
    /// Cloud's function is attached, but not the SQL functions that stand in for a server's.
    Unwrapped,
    /// Only the first release had no function that tells its version.
    Unversioned,
    Failing(clickhouse::Error),
    Running {
        version: String,
        wire: String,
        /// Executable functions of this program that the server does not know.
        lacks: Vec<String>,
    },
}

#[derive(Deserialize)]
struct Defined {
    name: String,
    statement: String,
}

impl Installation {
    pub fn of(client: &Client) -> Result<Self> {
        let on_server = formatted(
            client,
            "SELECT name, create_query AS text FROM system.functions
            WHERE match(name, '^_?(evm|gs)_')",
        )?;
        let ours = our_functions(client)?;
        let cloud_mode = "SELECT count() AS value FROM system.settings
            WHERE name = 'cloud_mode' AND system.settings.value = '1'";
        let (mut missing, mut different) = (Vec::new(), Vec::new());
        for (name, lambda) in &ours {
            match on_server.get(name) {
                None => missing.push(name.clone()),
                Some(theirs) if theirs != lambda => different.push(name.clone()),
                Some(_) => {}
            }
        }
        missing.sort();
        different.sort();
        Ok(Self {
            clickhouse_version: client.value("SELECT version() AS value")?,
            is_cloud: on_server.contains_key(CLOUD_FUNCTION)
                || client.value::<u64>(cloud_mode)? > 0,
            udf: udf(client, &on_server)?,
            missing,
            different,
            expected_count: ours.len(),
        })
    }
}

fn udf(client: &Client, on_server: &HashMap<String, String>) -> Result<Udf> {
    let names = FUNCTIONS.iter().map(|function| function.executable_name());
    let lacks: Vec<_> = names.filter(|name| !on_server.contains_key(name)).collect();
    let has_version = on_server.contains_key("_evm_version");
    if !has_version && on_server.contains_key(CLOUD_FUNCTION) {
        return Ok(Udf::Unwrapped);
    }
    if !has_version {
        return Ok(if lacks.len() == FUNCTIONS.len() { Udf::Absent } else { Udf::Unversioned });
    }
    match client.value::<HashMap<String, String>>("SELECT _evm_version('-') AS value") {
        Ok(mut told) => {
            let [version, wire] =
                ["version", "wire"].map(|key| told.remove(key).unwrap_or_default());
            Ok(Udf::Running { version, wire, lacks })
        }
        Err(error) if error.code.is_some_and(|code| code != Code::AccessDenied) => {
            Ok(Udf::Failing(error))
        }
        Err(error) => Err(error.into()),
    }
}

fn our_functions(client: &Client) -> Result<HashMap<String, String>> {
    let in_hex = |(name, lambda)| {
        format!("'{}'", hex::encode(format!("CREATE FUNCTION {name} AS {lambda}")))
    };
    let statements: Vec<_> = sql_functions().into_iter().map(in_hex).collect();
    formatted(
        client,
        &format!(
            r"SELECT unhex(arrayJoin([{}])) AS text, extract(text, 'FUNCTION (\\w+)') AS name",
            statements.join(", ")
        ),
    )
}

/// Each function's lambda as the server spells it, so that equal ones compare equal.
fn formatted(client: &Client, definitions: &str) -> Result<HashMap<String, String>> {
    let query = format!(
        "SELECT name, ifNull(formatQuerySingleLineOrNull(text), '') AS statement FROM ({definitions})"
    );
    let lambda = |statement: &str| statement.split_once(" AS ").unwrap_or_default().1.to_owned();
    let rows = client.rows::<Defined>(&query)?;
    Ok(rows.into_iter().map(|row| (row.name, lambda(&row.statement))).collect())
}
