//! The raw tables' parts as their change log. A part never changes, so every insert, mutation and
//! partition command shows as parts that come or go.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::work::Span;
use crate::clickhouse::Client;
use crate::sql::Script;
use crate::typed::quote::literal;

/// The names go into a URL.
const NAMES_IN_QUERY: usize = 1000;

/// A part may be merged away between the list and the look at its rows.
const ATTEMPTS: usize = 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Part {
    /// Which of the watched tables has it.
    source: u8,
    name: String,
    hash: String,
    partition: String,
    rows: u64,
    /// ClickHouse numbers inserts and mutations in the order that they come.
    first_insert: u64,
    last_insert: u64,
    /// The last one that was applied to it, or 0.
    mutation: u64,
    /// Where its rows are. It is `None` if that cannot be told.
    #[serde(default)]
    spans: Option<Vec<Span>>,
}

/// What the tables' definitions say about their merges.
#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Merges {
    merges_keep_rows: bool,
    is_replicated: bool,
}

pub(super) struct Changes {
    pub parts: Vec<Part>,
    /// Where rows have come or gone. It is `None` if that may be anywhere.
    pub spans: Option<Vec<Span>>,
}

pub(super) fn changes(
    client: &Client,
    script: &Script,
    before: &[Part],
    merges: Merges,
) -> Result<Changes> {
    let by_id: HashMap<_, _> = before.iter().map(|part| (part.id(), part)).collect();
    'attempts: for _ in 0..ATTEMPTS {
        let mut parts: Vec<Part> = client.rows(script.query("parts"))?;
        parts.sort_by(|a, b| a.id().cmp(&b.id()));
        let (mut accounted, mut new) = (HashSet::new(), Vec::new());
        for part in &mut parts {
            let same = by_id.get(&part.id()).map(|same| vec![*same]);
            match same.or_else(|| part.merged_from(before, merges)) {
                Some(earlier) => {
                    accounted.extend(earlier.iter().map(|earlier| earlier.id()));
                    part.spans = spans_of(earlier.into_iter()).map(coarse);
                }
                None => new.push(part),
            }
        }
        for some in new.chunk_by_mut(|a, b| a.source == b.source) {
            for some in some.chunks_mut(NAMES_IN_QUERY) {
                if !read_spans(client, script, some)? {
                    continue 'attempts;
                }
            }
        }
        let gone = before.iter().filter(|part| !accounted.contains(&part.id()));
        let spans = spans_of(new.into_iter().map(|part| &*part).chain(gone));
        return Ok(Changes { parts, spans });
    }
    bail!("the raw table's parts change faster than they can be read")
}

impl Part {
    fn id(&self) -> (u8, &str, &str) {
        (self.source, &self.name, &self.hash)
    }

    /// A patch holds new values for the rows of other parts.
    fn is_patch(&self) -> bool {
        self.partition.starts_with("patch-")
    }

    /// The earlier parts that this one is a merge of, if it holds nothing else.
    fn merged_from<'a>(&self, before: &'a [Self], merges: Merges) -> Option<Vec<&'a Self>> {
        let is_inside = |part: &&Self| {
            (part.source, &part.partition) == (self.source, &self.partition)
                && self.first_insert <= part.first_insert
                && part.last_insert <= self.last_insert
        };
        let inside: Vec<_> = before.iter().filter(is_inside).collect();
        let rows: u64 = inside.iter().map(|part| part.rows).sum();
        // An engine may drop rows that FINAL hid. But on replicas an insert may commit after one
        // with a higher number, so there no number may be missing.
        let inserts = |part: &Self| part.last_insert - part.first_insert + 1;
        let has_their_rows = (1..=rows).contains(&self.rows)
            && (!merges.is_replicated
                || inside.iter().map(|part| inserts(part)).sum::<u64>() == inserts(self));
        let is_merge = inside.iter().any(|part| part.last_insert == self.last_insert)
            && inside.iter().any(|part| part.first_insert == self.first_insert)
            && inside.iter().map(|part| part.mutation).max() == Some(self.mutation)
            && inside.iter().all(|part| part.name != self.name);
        (merges.merges_keep_rows && !self.is_patch() && is_merge && has_their_rows)
            .then_some(inside)
    }
}

/// Returns false if a part is gone.
fn read_spans(client: &Client, script: &Script, parts: &mut [&mut Part]) -> Result<bool> {
    #[derive(Deserialize)]
    struct Row {
        name: String,
        chain: Option<u64>,
        first: u64,
        last: u64,
    }
    let names: Vec<_> = parts.iter().map(|part| literal(&part.name)).collect();
    let query = script.query(&format!("blocks of parts {}", parts[0].source));
    let rows: Vec<Row> =
        client.with_parameter("names", format!("[{}]", names.join(","))).rows(query)?;
    for part in parts.iter_mut().filter(|part| !part.is_patch()) {
        let mut own = rows.iter().filter(|row| row.name == part.name).peekable();
        if own.peek().is_none() && part.rows > 0 {
            return Ok(false);
        }
        let span = |row: &Row| Some(Span { chain: row.chain?, first: row.first, last: row.last });
        part.spans = own.map(span).collect();
    }
    Ok(true)
}

fn spans_of<'a>(parts: impl Iterator<Item = &'a Part>) -> Option<Vec<Span>> {
    Some(parts.map(|part| part.spans.clone()).collect::<Option<Vec<_>>>()?.concat())
}

/// One span for each chain and partition, so that the list does not grow with each merge.
fn coarse(mut spans: Vec<Span>) -> Vec<Span> {
    let partition = |span: &Span| (span.chain, span.first / super::BLOCKS_IN_PARTITION);
    spans.sort();
    spans.dedup_by(|later, earlier| {
        let is_same = partition(later) == partition(earlier);
        if is_same {
            earlier.last = earlier.last.max(later.last);
        }
        is_same
    });
    spans
}
