//! Decodes what a node answered, with no ClickHouse: JSON in, one row for each log or call out.

mod abis;
mod documents;
mod record;
mod search;
mod stream;

use serde::Serialize;
use serde_json::{Map, Value};

pub use abis::Abis;
pub use record::{Origin, Payload, Record};
pub use stream::read;

use crate::decode::{Decoder, Params};
use crate::resolve::Disagreement;

/// Its fields after `abi` are those of `evm_inspect_log`.
#[derive(Default, Serialize)]
pub struct Row<'a> {
    /// The line of the input on which the record starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(flatten)]
    pub origin: Origin,
    /// Which ABI decoded the row, or made it fail.
    pub abi: &'a str,
    pub name: String,
    pub signature: String,
    pub params: Map<String, Value>,
    pub warnings: Vec<&'static str>,
    pub error: String,
}

impl Row<'_> {
    pub fn unreadable(line: usize, cause: &str) -> Self {
        Self { line: Some(line), error: format!("bad_input: {cause}"), ..Self::default() }
    }
}

pub struct RowDecoder {
    abis: Abis,
    decoder: Decoder,
    params: Params,
}

impl RowDecoder {
    pub fn new(abis: Abis) -> Self {
        Self { abis, decoder: Decoder::default(), params: Params::default() }
    }

    /// The first ABI that has an entry for the record decides its row.
    pub fn decode(&mut self, record: Record) -> Result<Row<'_>, Disagreement> {
        self.abis.check_chain(&record)?;
        let mut row = Row::default();
        for (label, abi) in self.abis.candidates(&record) {
            let params = &mut self.params;
            params.truncate(0);
            let outcome = match &record.payload {
                Payload::Log { topics, data } => {
                    let topics = topics.iter().map(String::as_bytes);
                    self.decoder.log(topics, data.as_bytes(), abi, params)
                }
                Payload::Call { input } => self.decoder.call(input.as_bytes(), abi, params),
            };
            let failure = match outcome {
                Ok(decoded) => {
                    row = Row { abi: label, params: as_json(params), ..Row::default() };
                    (row.name, row.signature) = (decoded.name().into(), decoded.signature.into());
                    row.warnings.extend(decoded.warning_names());
                    break;
                }
                Err(failure) => failure,
            };
            // A near miss says more than that some later ABI has never heard of the selector.
            match failure.code() {
                "unknown_selector" | "no_selector" | "no_abi" if row.error.is_empty() => {
                    row.error = failure.to_string();
                }
                "unknown_selector" | "no_selector" | "no_abi" => {}
                "topic_count_mismatch" if !row.abi.is_empty() => {}
                "topic_count_mismatch" => (row.abi, row.error) = (label, failure.to_string()),
                _ => {
                    (row.abi, row.error) = (label, failure.to_string());
                    break;
                }
            }
        }
        Ok(Row { origin: record.origin, ..row })
    }
}

fn as_json(params: &Params) -> Map<String, Value> {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    params.pairs().map(|(key, value)| (text(key), text(value).into())).collect()
}
