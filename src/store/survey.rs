//! Questions about a stored table that change nothing.

use std::collections::BTreeSet;

use alloy_primitives::Address;
use anyhow::{Result, ensure};

use super::changes::State;
use super::step::Selection;
use super::work::{Reason, Span, Work};
use super::{Stored, memory_key};
use crate::clickhouse::{Client, memory};

/// Blocks that differ are named as one range if they are this close.
const NEAR_BLOCKS: u64 = 100;

/// The addresses go into a URL.
const ADDRESSES_IN_QUERY: usize = 2000;

pub struct Estimate {
    /// At most this many would be decoded.
    pub raw_rows: u64,
    pub reasons: BTreeSet<Reason>,
}

impl Stored {
    /// What a run would do, after it had changed the registry's rows for these contracts.
    pub fn estimate(&self, contracts: &[Address]) -> Result<Estimate> {
        if !self.facts.exists {
            let raw_rows = self.client.value(self.script.query("raw rows"))?;
            return Ok(Estimate { raw_rows, reasons: [Reason::NewTable].into() });
        }
        let work = self.look(&self.state()?, true)?.work;
        let mut raw_rows = 0;
        for step in if work.is_empty() { Vec::new() } else { self.steps(&work)? } {
            let groups = Selection::of_groups(step.span, &work);
            let among = [
                work.within(step.span).map(Selection::of),
                (!work.groups.is_empty()).then_some(groups),
            ];
            let mut own = 0;
            for among in among.iter().flatten() {
                if let Some(differing) = self.differences(among, &self.table)? {
                    let (client, query) = self.query("raw count", &differing, &self.table);
                    own += client.value::<u64>(query)?;
                }
            }
            raw_rows += own.min(step.raw_rows);
        }
        let mut reasons = if raw_rows > 0 || !work.is_empty() && self.facts.has_parts {
            work.reasons
        } else {
            BTreeSet::new()
        };
        for some in contracts.chunks(ADDRESSES_IN_QUERY) {
            let list = Vec::from_iter(some.iter().map(|address| format!("'{address:x}'")));
            let client = self.client.with_parameter("addresses", format!("[{}]", list.join(",")));
            raw_rows += client.value::<u64>(self.script.query("raw rows of addresses"))?;
            reasons.insert(Reason::Registry);
        }
        Ok(Estimate { raw_rows, reasons })
    }

    /// Decodes everything, and returns the blocks in which the table differs from the view.
    pub fn verify(&self) -> Result<Vec<Span>> {
        ensure!(
            self.facts.exists && !self.facts.is_rebuilt,
            "{} is missing, or lacks the columns of its view; run sync",
            self.name
        );
        let mut differing: Vec<Span> = Vec::new();
        let mut steps = self.steps(&Work { is_everywhere: true, ..Work::default() })?;
        steps.sort_by_key(|step| step.span);
        for step in steps {
            let (client, query) = self.query("verify", &Selection::of(step.span), &self.table);
            for block in client.value::<Vec<u64>>(query)? {
                match differing.last_mut() {
                    Some(span)
                        if span.chain == step.span.chain && block - span.last <= NEAR_BLOCKS =>
                    {
                        span.last = block;
                    }
                    _ => differing.push(Span { first: block, last: block, ..step.span }),
                }
            }
        }
        Ok(differing)
    }
}

/// The checkpoint of a chain up to which a table was last brought in step.
pub fn has_reached(client: &Client, name: &str, chain: u64) -> Result<Option<u64>> {
    let state: State = memory::recall(client, &memory_key(name))?;
    let exists = format!(
        "SELECT toBool(count()) AS value FROM system.tables WHERE database = currentDatabase() AND name = '{name}'"
    );
    let exists: bool = client.value(&exists)?;
    Ok(state.reached.get(&chain).copied().filter(|_| exists))
}
