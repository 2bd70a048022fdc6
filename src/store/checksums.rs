//! For each raw part, the count and a sum of row hashes in each short range of blocks. Where the
//! sums of the parts that went equal those of the parts that came, nothing changed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;

use super::pending::Span;
use super::raw_parts::{self, Listed, Part};
use super::state::State;
use super::{BLOCKS_IN_RANGE, Pace, Stored};
use crate::sql::Declared;
use crate::typed::quote::literal;

pub(super) const CHECKSUMS: Declared = Declared {
    name: "_evm_checksums",
    columns: &[
        ("stored_table", "String"),
        ("part", "UInt64"),
        (
            "ranges",
            "Array(Tuple(chain UInt64, first UInt64, last UInt64, rows UInt64, checksum UInt64))",
        ),
    ],
    indexes: &[],
    key: &["stored_table", "part"],
    version: None,
};

/// A follower does not wait while a merged part of more rows is read.
const ROWS_READ_AT_ONCE: u64 = 100_000;

/// A part may be merged away between the list and the look at its rows.
const ATTEMPTS: usize = 20;

const OLD_PARTS_KEPT: usize = 200;

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Range {
    #[serde(flatten)]
    span: Span,
    rows: u64,
    checksum: u64,
    /// A block has two hashes of one version, so the order of the rows matters too.
    #[serde(default)]
    has_tie: bool,
}

type Ranges = HashMap<u64, Vec<Range>>;

/// The ranges of parts that were read and are not saved yet, and a thread that is reading more.
#[derive(Default)]
pub(super) struct BackgroundReader {
    unsaved: Ranges,
    thread: Option<JoinHandle<Result<Ranges>>>,
}

pub(super) struct Changes {
    /// The parts that there are now, or for one that is still being read, those that it replaced.
    pub parts: Vec<Part>,
    /// For each watched table, the blocks whose rows have changed. `None` stands for any.
    pub spans: Vec<Option<Vec<Span>>>,
    pub chains: Vec<u64>,
}

impl Stored {
    pub(super) fn changes(&mut self, state: &State, pace: Pace) -> Result<Changes> {
        let known: HashSet<&Part> = state.raw_parts.iter().collect();
        let listed = self.list_and_read(state, &known, pace)?;
        let present: HashSet<&Part> = listed.iter().map(|listed| &listed.part).collect();
        let mut gone =
            Vec::from_iter(state.raw_parts.iter().filter(|part| !present.contains(part)));
        let (kept, came): (Vec<_>, Vec<_>) =
            listed.iter().map(|listed| &listed.part).partition(|part| known.contains(part));

        let mut changes = Changes {
            parts: kept.into_iter().cloned().collect(),
            spans: vec![Some(Vec::new()); self.watched.len()],
            chains: Vec::new(),
        };
        // Parts are compared only with the one that took their place. The same rows in another
        // place are a change, as the later of two inserts may win.
        let mut pairs: Vec<(usize, &[Range], Vec<&Part>)> = Vec::new();
        for part in came {
            let replaced = Vec::from_iter(gone.extract_if(.., |old| part.covers(old)));
            match self.background.unsaved.get(&part.content) {
                Some(ranges) => {
                    changes.parts.push(part.clone());
                    changes.chains.extend(ranges.iter().map(|range| range.span.chain));
                    pairs.push((part.source, ranges, replaced));
                }
                None => changes.parts.extend(replaced.into_iter().cloned()),
            }
        }
        pairs.extend(gone.into_iter().map(|part| (part.source, &[][..], vec![part])));

        let old = self.ranges_of(pairs.iter().flat_map(|(_, _, replaced)| replaced).copied())?;
        for (source, new, replaced) in pairs {
            let old: Option<Vec<_>> = replaced.iter().map(|part| old.get(&part.content)).collect();
            match (old, &mut changes.spans[source]) {
                (Some(old), Some(spans)) => spans.extend(differing(old.into_iter().flatten(), new)),
                (_, spans) => *spans = None,
            }
        }
        changes.parts.sort_by_key(|part| part.content);
        Ok(changes)
    }

    /// Lists the parts, and reads the new ones, but for those that a follower reads meanwhile.
    fn list_and_read(
        &mut self,
        state: &State,
        known: &HashSet<&Part>,
        pace: Pace,
    ) -> Result<Vec<Listed>> {
        let (client, watched, definition) = (&self.client, &self.watched, state.definition);
        let BackgroundReader { unsaved, thread } = &mut self.background;
        if let Some(ended) = thread.take_if(|thread| thread.is_finished() || !pace.follows) {
            unsaved.extend(ended.join().map_err(|_| anyhow!("cannot read the raw parts"))??);
        }
        for _ in 0..ATTEMPTS {
            let listed = raw_parts::list(client, watched, definition)?;
            let is_unread = |one: &&Listed| {
                !known.contains(&one.part) && !unsaved.contains_key(&one.part.content)
            };
            let can_wait = |one: &Listed| {
                pace.follows
                    && one.rows > ROWS_READ_AT_ONCE
                    && known.iter().any(|old| one.part.covers(old))
            };
            let (later, now): (Vec<_>, Vec<_>) =
                listed.iter().filter(is_unread).cloned().partition(can_wait);
            unsaved.extend(raw_parts::read(client, watched, definition, &now)?);
            if now.iter().all(|one| unsaved.contains_key(&one.part.content)) {
                if !later.is_empty() && thread.is_none() {
                    let client = client.for_another_thread().with_setting("max_threads", 1);
                    let watched = watched.clone();
                    let read = move || raw_parts::read(&client, &watched, definition, &later);
                    *thread = Some(thread::spawn(read));
                }
                return Ok(listed);
            }
        }
        bail!("the raw table's parts change faster than they can be read")
    }

    /// Those of parts that were read earlier. One is missing if its row was deleted.
    fn ranges_of<'a>(&self, parts: impl Iterator<Item = &'a Part>) -> Result<Ranges> {
        #[derive(Deserialize)]
        struct Row {
            part: u64,
            chains: Vec<u64>,
            firsts: Vec<u64>,
            lasts: Vec<u64>,
            counts: Vec<u64>,
            checksums: Vec<u64>,
        }
        let (mut found, mut saved) = (Ranges::new(), Vec::new());
        for Part { content, .. } in parts {
            match self.background.unsaved.get(content) {
                Some(ranges) => drop(found.insert(*content, ranges.clone())),
                None => saved.push(*content),
            }
        }
        for some in saved.chunks(5000) {
            let query = format!(
                "SELECT part, ranges.chain AS chains, ranges.first AS firsts, ranges.last AS lasts,
                    ranges.rows AS counts, ranges.checksum AS checksums
                FROM _evm_checksums WHERE stored_table = {} AND part IN {some:?}",
                literal(&self.name)
            );
            for row in self.client.rows::<Row>(&query)? {
                let range = |at: usize| Range {
                    span: Span {
                        chain: row.chains[at],
                        first: row.firsts[at],
                        last: row.lasts[at],
                    },
                    rows: row.counts[at],
                    checksum: row.checksums[at],
                    has_tie: false,
                };
                found.insert(row.part, (0..row.chains.len()).map(range).collect());
            }
        }
        Ok(found)
    }

    /// This comes before the state that names the parts is saved.
    pub(super) fn save_checksums(&mut self, state: &State) -> Result<()> {
        let mut body = Vec::new();
        for Part { content, .. } in &state.raw_parts {
            let Some(ranges) = self.background.unsaved.get(content) else { continue };
            let cells = |&Range { span, rows, checksum, .. }: &Range| {
                [span.chain, span.first, span.last, rows, checksum]
            };
            let ranges = Vec::from_iter(ranges.iter().map(cells));
            serde_json::to_writer(&mut body, &(&self.name, content, ranges))?;
            body.push(b'\n');
        }
        if !body.is_empty() {
            let client = self.client.with_setting("input_format_json_named_tuples_as_objects", 0);
            client.insert("INSERT INTO _evm_checksums FORMAT JSONCompactEachRow", &body)?;
        }
        self.background.unsaved.clear();
        Ok(())
    }

    pub(super) fn forget_old_checksums(&self, state: &State) -> Result<()> {
        let own = format!("stored_table = {}", literal(&self.name));
        let query = format!("SELECT DISTINCT part AS value FROM _evm_checksums WHERE {own}");
        let mut old: Vec<u64> = self.client.values(&query)?;
        let present: HashSet<u64> = state.raw_parts.iter().map(|part| part.content).collect();
        old.retain(|part| !present.contains(part));
        if old.len() > OLD_PARTS_KEPT {
            for some in old.chunks(5000) {
                let delete =
                    format!("ALTER TABLE _evm_checksums DELETE WHERE {own} AND part IN {some:?}");
                self.client.execute(&delete)?;
            }
        }
        Ok(())
    }
}

/// The blocks of the ranges in which the old rows are not the new ones.
fn differing<'a>(old: impl Iterator<Item = &'a Range>, new: &[Range]) -> Vec<Span> {
    let key = |range: &Range| (range.span.chain, range.span.first / BLOCKS_IN_RANGE);
    let mut rest = BTreeMap::from_iter(new.iter().map(|range| (key(range), *range)));
    for old in old {
        let rest = rest.entry(key(old)).or_insert(Range { rows: 0, checksum: 0, ..*old });
        rest.span.first = rest.span.first.min(old.span.first);
        rest.span.last = rest.span.last.max(old.span.last);
        rest.rows = rest.rows.wrapping_sub(old.rows);
        rest.checksum = rest.checksum.wrapping_sub(old.checksum);
    }
    let differs = |rest: &Range| rest.rows != 0 || rest.checksum != 0 || rest.has_tie;
    rest.into_values().filter(differs).map(|rest| rest.span).collect()
}
