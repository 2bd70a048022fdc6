//! Reads a dataset with several requests in flight, and commits what arrives in large steps.
//!
//! The `queue` hands out pieces, each comes back as `rows`, and `coverage` records what was read.

pub mod coverage;
mod queue;
pub mod rows;
mod worker;

use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::Result;

pub use queue::Piece;

use super::datasets::Dataset;
use super::node::changed;
use super::pass::Pass;
use super::{Mode, Notice, Subject};
use coverage::{Claim, Gap};
use queue::Queue;
use rows::Rows;
use worker::{Message, Worker};

/// For all chains together.
const INSERT_BYTES: usize = 24 << 20;

/// A kill loses about this much work.
const COMMIT_EVERY: Duration = Duration::from_secs(2);

/// What a reading is for.
pub struct Job<'a> {
    /// What progress is shown as. With `None` it is not shown.
    pub subject: Option<Subject>,
    /// The coverage that is recorded as the blocks are committed.
    pub claims: &'a [Claim],
    /// Only a pass's last dataset does, so the checkpoint is the lowest block that all have reached.
    pub moves_checkpoint: bool,
}

impl Job<'_> {
    /// For a reading that is not shown and covers nothing.
    pub const QUIET: Self = Self { subject: None, claims: &[], moves_checkpoint: false };
}

impl Pass<'_, '_> {
    pub fn fill(&mut self, dataset: &impl Dataset, job: Job) -> Result<()> {
        let gaps = dataset.wanted();
        let Some(end) = gaps.iter().map(|gap| gap.blocks.end).max() else { return Ok(()) };
        let queue = &Queue::new(gaps, dataset.sizing());
        let Some(first) = queue.first_unfinished() else { return Ok(()) };
        let chain = &mut self.chain;
        (chain.progress.first, chain.progress.next, chain.progress.end) = (first, first, end);
        if let Some(subject) = job.subject {
            (chain.report)(Notice::Reading(subject, &chain.progress));
        }
        let requests = chain.options.requests;
        thread::scope(|scope| {
            let (sender, receiver) = sync_channel(requests);
            for sender in std::iter::repeat_n(sender, requests) {
                scope.spawn(move || Worker { queue, dataset, sender }.work());
            }
            let outcome = self.collect(&job, queue, receiver);
            queue.close_at(0);
            outcome
        })
    }

    /// Pieces arrive in any order. Rows beyond the coverage do no harm, so none has to wait.
    /// After a piece has failed, those below it are still committed.
    fn collect(&mut self, job: &Job, queue: &Queue, receiver: Receiver<Message>) -> Result<()> {
        let (mut rows, mut committed_at, mut outcome) = (Rows::default(), Instant::now(), Ok(()));
        loop {
            match receiver.recv_timeout(COMMIT_EVERY) {
                Ok((ticket, Ok(more))) => {
                    rows.append(more);
                    queue.finish(ticket);
                }
                Ok((_, Err(error))) => outcome = outcome.and(Err(error)),
                Err(RecvTimeoutError::Timeout) => {}
                // The first error is the cause, and a later one would only repeat it.
                Err(RecvTimeoutError::Disconnected) => {
                    return outcome.and(self.commit(job, queue, rows));
                }
            }
            let is_large = rows.bytes() >= INSERT_BYTES / self.chain.options.chains;
            let is_due = committed_at.elapsed() >= COMMIT_EVERY;
            if is_large || is_due {
                if let Err(error) = self.commit(job, queue, mem::take(&mut rows)) {
                    return outcome.and(Err(error));
                }
                committed_at = Instant::now();
            }
        }
    }

    /// Each write claims only what the ones before it stored, so a kill between two does no harm.
    fn commit(&mut self, job: &Job, queue: &Queue, rows: Rows) -> Result<()> {
        let progress = &self.chain.progress;
        let finished = progress.next..queue.first_unfinished().unwrap_or(progress.end);
        let covers_more = !finished.is_empty() && !job.claims.is_empty();
        if rows.is_empty() && !covers_more {
            return Ok(());
        }
        self.chain.await_leave_to_store()?;
        self.write_rows(&rows)?;
        let (store, version) = (self.chain.store, self.checkpoint.version);
        // Upgrades follow the hashes, which give a reorg away, and precede the checkpoint.
        store.write_hashes(&rows.hashes, self.start.version)?;
        store.write_upgrades(&rows.upgrades, version)?;
        self.stored.proxies.add(rows.upgrades);
        for (&kind, batch) in &rows.tables {
            self.stored.samples.add(store, kind, &batch.blocks, version)?;
            *self.chain.progress.rows.entry(kind).or_default() += batch.count;
        }
        self.chain.memory.tokens.saw(&rows.emitters);
        for Claim { key, gaps } in job.claims {
            let read = Vec::from_iter(gaps.iter().filter_map(|gap| gap.within(&finished)));
            self.record(key, &read)?;
        }
        if job.moves_checkpoint && covers_more && finished.end - 1 > self.checkpoint.block {
            self.move_checkpoint(finished.end - 1)?;
        }
        let progress = &mut self.chain.progress;
        progress.next = finished.end;
        progress.commits += u64::from(covers_more);
        if job.subject.is_some() {
            (self.chain.report)(Notice::Committed(progress));
        }
        Ok(())
    }

    /// Fails unless the node is still on the fork that the pass began on.
    fn write_rows(&self, rows: &Rows) -> Result<()> {
        let (node, store, anchor) = (self.node, self.chain.store, self.start.anchor);
        let (header, written) = thread::scope(|scope| {
            let header = scope.spawn(|| node.header(anchor.number));
            let written =
                rows.tables.iter().try_for_each(|(&kind, batch)| store.write(kind, batch));
            (header.join().expect("asking for a header does not panic"), written)
        });
        written?;
        if header?.hash != anchor.hash {
            return Err(changed(anchor.number).into());
        }
        Ok(())
    }

    /// These blocks count as read from now on.
    pub fn record(&mut self, key: &str, read: &[Gap]) -> Result<()> {
        let store = self.chain.store;
        let record = self.stored.coverage(store, key)?.record(read.iter().cloned());
        store.write_coverage(&record, key, self.checkpoint.version)?;
        if self.chain.options.mode == Mode::Repair {
            let repaired = self.chain.memory.repaired.entry(key.into()).or_default();
            read.iter().for_each(|gap| _ = repaired.add(gap.address, gap.blocks.clone()));
        }
        Ok(())
    }
}
