//! Reads gaps with several requests in flight, and commits what arrives in large steps.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::coverage::{Coverage, Gap};
use super::node::{Header, changed};
use super::queue::{Queue, Ticket};
use super::read::Reader;
use super::rows::Rows;
use super::sizing::Sizing;
use super::store::Checkpoint;
use super::topics::Topics;
use super::{Notice, Options, Progress};

/// For all chains together.
const INSERT_BYTES: usize = 24 << 20;

/// A kill loses at most this much work.
const COMMIT_EVERY: Duration = Duration::from_secs(2);

type Message = Result<(Ticket, Rows)>;

pub struct Fill<'a> {
    pub reader: &'a Reader<'a>,
    pub options: &'a Options,
    /// A block at or above all that are read. While its hash stays, they are all on one chain.
    pub anchor: Header,
    pub gaps: Arc<[Gap]>,
    pub topics: &'a Topics,
    pub coverage: &'a mut Coverage,
    pub checkpoint: &'a mut Checkpoint,
    pub moves_checkpoint: bool,
    /// `progress.next` is the first block that is not committed.
    pub progress: &'a mut Progress,
}

impl Fill<'_> {
    pub fn run(mut self, sizing: &mut Sizing) -> Result<()> {
        let queue = &Queue::new(self.gaps.clone(), sizing);
        let Some(first) = queue.first_unfinished() else { return Ok(()) };
        (self.progress.first, self.progress.next) = (first, first);
        (self.reader.report)(Notice::Reading(self.progress));
        let (reader, topics) = (self.reader, self.topics);
        thread::scope(|scope| {
            let (sender, receiver) = sync_channel(self.options.requests);
            for sender in std::iter::repeat_n(sender, self.options.requests) {
                scope.spawn(move || work(queue, reader, topics, &sender));
            }
            let outcome = self.collect(queue, receiver);
            queue.close();
            outcome
        })
    }

    /// Pieces arrive in any order. Rows beyond the coverage do no harm, so none has to wait.
    fn collect(&mut self, queue: &Queue, receiver: Receiver<Message>) -> Result<()> {
        let (mut rows, mut committed_at) = (Rows::default(), Instant::now());
        loop {
            match receiver.recv_timeout(COMMIT_EVERY) {
                Ok(Ok((ticket, more))) => {
                    rows.append(&more);
                    queue.finish(ticket);
                }
                Ok(Err(error)) => {
                    queue.close();
                    // The first error is the cause, and this one would only repeat it.
                    let _ = self.commit(queue, &mut rows);
                    return Err(error);
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return self.commit(queue, &mut rows),
            }
            let is_large = rows.logs.len() >= INSERT_BYTES / self.options.chains;
            if is_large || committed_at.elapsed() >= COMMIT_EVERY {
                self.commit(queue, &mut rows)?;
                committed_at = Instant::now();
            }
        }
    }

    /// Each write claims only what the ones before it stored, so a kill between two does no harm.
    fn commit(&mut self, queue: &Queue, rows: &mut Rows) -> Result<()> {
        if rows.blocks.is_empty() {
            return Ok(());
        }
        let (store, last_next) = (self.reader.store, self.progress.next);
        let next = queue.first_unfinished().unwrap_or(self.progress.end);
        let (node, anchor) = (self.reader.node, self.anchor);
        let (header, written) = thread::scope(|scope| {
            let header = scope.spawn(|| node.header(anchor.number));
            let written = store.write_logs(rows);
            (header.join().expect("asking for a header does not panic"), written)
        });
        written?;
        if header?.hash != anchor.hash {
            return Err(changed(anchor.number).into());
        }
        store.write_blocks(rows)?;
        let advanced = |gap: &&Gap| gap.blocks.start.max(last_next) < gap.blocks.end.min(next);
        let cover = |&Gap { address, ref blocks }: &Gap| Gap {
            address,
            blocks: self.coverage.add(address, blocks.start..blocks.end.min(next)),
        };
        let covered: Vec<_> = self.gaps.iter().filter(advanced).map(cover).collect();
        store.write_coverage(&covered, &self.topics.key(), self.checkpoint.version)?;
        if self.moves_checkpoint && next > last_next && next - 1 > self.checkpoint.block {
            self.checkpoint.block = next - 1;
            store.write_checkpoint(*self.checkpoint)?;
        }
        self.progress.next = next;
        self.progress.logs += rows.log_count;
        self.progress.commits += u64::from(next > last_next);
        (self.reader.report)(Notice::Committed(self.progress));
        rows.clear();
        Ok(())
    }
}

fn work(queue: &Queue, reader: &Reader, topics: &Topics, sender: &SyncSender<Message>) {
    while let Some((ticket, piece)) = queue.take() {
        let (first, last) = (piece.blocks.start, piece.blocks.end - 1);
        let place = match piece.addresses()[..] {
            [address] if first == last => format!("block {first} of {address:#x}"),
            _ => format!("blocks {first} to {last}"),
        };
        let rows = match reader.ask(&piece, topics) {
            Ok(reply) => {
                queue.answered(&piece, reply.bytes);
                reader.rows(&piece, reply)
            }
            Err(refusal) if queue.refused(ticket, &piece, refusal.remedy) => continue,
            Err(refusal) => Err(refusal.into()),
        };
        let message =
            rows.map(|rows| (ticket, rows)).with_context(|| format!("cannot read {place}"));
        if sender.send(message).is_err() {
            return;
        }
    }
}
