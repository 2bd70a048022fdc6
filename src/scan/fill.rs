//! Reads gaps with several requests in flight, and commits what arrives in large steps.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Result};

use super::Notice;
use super::coverage::Gap;
use super::node::{Logs, Refusal, changed};
use super::pass::Pass;
use super::queue::{Piece, Queue, Ticket};
use super::read::{Purpose, Reader};
use super::rows::Rows;

/// For all chains together.
const INSERT_BYTES: usize = 24 << 20;

/// A kill loses about this much work.
const COMMIT_EVERY: Duration = Duration::from_secs(2);

type Message = (Ticket, Result<Rows>);

/// `progress.next` is the first block that is not committed.
pub struct Fill<'a, 'p, 'c> {
    pub pass: &'a mut Pass<'p, 'c>,
    pub reader: &'a Reader<'a>,
    pub gaps: Arc<[Gap]>,
}

impl Fill<'_, '_, '_> {
    pub fn run(mut self) -> Result<()> {
        let (reader, chain) = (self.reader, &mut self.pass.chain);
        let queue = &Queue::new(self.gaps.clone(), &reader.node.sizing);
        let Some(first) = queue.first_unfinished() else { return Ok(()) };
        (chain.progress.first, chain.progress.next) = (first, first);
        if reader.purpose != Purpose::Again {
            (chain.report)(Notice::Reading(&chain.progress));
        }
        let requests = chain.options.requests;
        thread::scope(|scope| {
            let (sender, receiver) = sync_channel(requests);
            for sender in std::iter::repeat_n(sender, requests) {
                scope.spawn(move || Worker { queue, reader, sender }.work());
            }
            let outcome = self.collect(queue, receiver);
            queue.close_at(0);
            outcome
        })
    }

    /// Pieces arrive in any order. Rows beyond the coverage do no harm, so none has to wait.
    /// After a piece has failed, those below it are still committed.
    fn collect(&mut self, queue: &Queue, receiver: Receiver<Message>) -> Result<()> {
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
                    return outcome.and(self.commit(queue, &mut rows));
                }
            }
            let is_large = rows.logs.len() >= INSERT_BYTES / self.pass.chain.options.chains;
            if is_large || committed_at.elapsed() >= COMMIT_EVERY {
                if let Err(error) = self.commit(queue, &mut rows) {
                    return outcome.and(Err(error));
                }
                committed_at = Instant::now();
            }
        }
    }

    /// Each write claims only what the ones before it stored, so a kill between two does no harm.
    fn commit(&mut self, queue: &Queue, rows: &mut Rows) -> Result<()> {
        let (reader, pass) = (self.reader, &mut *self.pass);
        let is_again = reader.purpose == Purpose::Again;
        if rows.blocks.is_empty() || is_again && rows.log_count == 0 && rows.upgrades.is_empty() {
            return Ok(());
        }
        let (store, anchor, version) = (reader.store, pass.start.anchor, pass.checkpoint.version);
        let last_next = pass.chain.progress.next;
        let next = queue.first_unfinished().unwrap_or(pass.chain.progress.end);
        let (header, written) = thread::scope(|scope| {
            let header = scope.spawn(|| reader.node.header(anchor.number));
            let written = store.write_logs(rows, reader.stamp);
            (header.join().expect("asking for a header does not panic"), written)
        });
        written?;
        if header?.hash != anchor.hash {
            return Err(changed(anchor.number).into());
        }
        // Upgrades follow the blocks, whose hashes give a reorg away, and precede the checkpoint.
        store.write_blocks(rows)?;
        store.write_sightings(&rows.upgrades, version)?;
        pass.stored.proxies.add(mem::take(&mut rows.upgrades));
        pass.stored.marks.add(store, &rows.blocks_with_logs, version)?;
        pass.chain.memory.tokens.saw(&rows.emitters);
        if !is_again {
            let advance = |&Gap { address, ref blocks }: &Gap| {
                let blocks = blocks.start.max(last_next)..blocks.end.min(next);
                (!blocks.is_empty()).then_some(Gap { address, blocks })
            };
            let key = reader.purpose.key(reader.topics);
            let record =
                pass.stored.coverage(store, &key)?.record(self.gaps.iter().filter_map(advance));
            store.write_coverage(&record, &key, version)?;
        }
        let moves_checkpoint = reader.purpose == Purpose::Contracts && !reader.is_repair;
        if moves_checkpoint && next > last_next && next - 1 > pass.checkpoint.block {
            pass.move_checkpoint(next - 1)?;
        }
        let progress = &mut pass.chain.progress;
        progress.next = next;
        progress.logs += rows.log_count;
        progress.commits += u64::from(next > last_next && !is_again);
        (pass.chain.report)(Notice::Committed(progress));
        rows.clear();
        Ok(())
    }
}

struct Worker<'a> {
    queue: &'a Queue<'a>,
    reader: &'a Reader<'a>,
    sender: SyncSender<Message>,
}

impl Worker<'_> {
    /// A list that may be cut is held back for a while, as any longer one proves it whole for free.
    fn work(&self) {
        let mut held = Vec::new();
        loop {
            let taken = self.queue.take(held.is_empty());
            let may_hold = taken.is_some();
            match taken {
                Some((ticket, piece)) => match self.reader.ask(&piece) {
                    Ok(reply) => {
                        self.queue.answered(&piece, reply.bytes);
                        held.push((ticket, piece, reply, Instant::now()));
                    }
                    Err(refusal) => self.settle(ticket, &piece, Err(refusal)),
                },
                None if held.is_empty() => return,
                None => {}
            }
            for (ticket, piece, mut reply, since) in mem::take(&mut held) {
                let is_doubtful = self.reader.node.may_be_cut(&reply);
                if may_hold && is_doubtful && held.is_empty() && since.elapsed() < COMMIT_EVERY {
                    held.push((ticket, piece, reply, since));
                } else {
                    let checked = self.reader.check(&piece, &mut reply);
                    self.settle(ticket, &piece, checked.map(|()| reply));
                }
            }
        }
    }

    fn settle(&self, ticket: Ticket, piece: &Piece, reply: Result<Logs, Refusal>) {
        let rows = match reply {
            Ok(reply) => self.reader.rows(piece, reply),
            Err(refusal) if self.queue.refused(ticket, piece, refusal.remedy) => return,
            Err(refusal) => Err(refusal.into()),
        };
        let (first, last) = (piece.blocks.start, piece.blocks.end - 1);
        let rows = rows.inspect_err(|_| self.queue.close_at(first)).with_context(|| {
            match piece.addresses()[..] {
                [address] if first == last => format!("cannot read block {first} of {address:#x}"),
                _ => format!("cannot read blocks {first} to {last}"),
            }
        });
        // The collector has failed.
        if self.sender.send((ticket, rows)).is_err() {
            self.queue.close_at(0);
        }
    }
}
