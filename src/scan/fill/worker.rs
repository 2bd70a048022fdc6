//! One of the threads that turn pieces into rows.

use std::mem;
use std::sync::mpsc::SyncSender;
use std::time::Instant;

use anyhow::{Context, Result};

use super::COMMIT_EVERY;
use super::coverage::ALL_CONTRACTS;
use super::queue::{Piece, Queue, Ticket};
use super::rows::Rows;
use crate::scan::datasets::Dataset;
use crate::scan::node::Refusal;

pub type Message = (Ticket, Result<Rows>);

pub struct Worker<'a, D> {
    pub queue: &'a Queue<'a>,
    pub dataset: &'a D,
    pub sender: SyncSender<Message>,
}

impl<D: Dataset> Worker<'_, D> {
    /// A doubtful reply is held back for a while, as a later one may prove it whole for free.
    pub fn work(&self) {
        let mut held = Vec::new();
        loop {
            let taken = self.queue.take(held.is_empty());
            let may_hold = taken.is_some();
            match taken {
                Some((ticket, piece)) => match self.dataset.fetch(&piece) {
                    Ok((reply, bytes)) => {
                        self.queue.answered(&piece, bytes);
                        held.push((ticket, piece, reply, Instant::now()));
                    }
                    Err(error) => self.finish(ticket, &piece, Err(error)),
                },
                None if held.is_empty() => return,
                None => {}
            }
            for (ticket, piece, mut reply, since) in mem::take(&mut held) {
                let is_doubtful = self.dataset.is_doubtful(&reply);
                if may_hold && is_doubtful && held.is_empty() && since.elapsed() < COMMIT_EVERY {
                    held.push((ticket, piece, reply, since));
                } else {
                    let checked = self.dataset.check(&piece, &mut reply);
                    self.finish(ticket, &piece, checked.map(|()| reply));
                }
            }
        }
    }

    /// A piece that was refused goes back to the queue, if it can be asked for in another way.
    fn finish(&self, ticket: Ticket, piece: &Piece, reply: Result<D::Reply>) {
        let refusal = reply.as_ref().err().and_then(|error| error.downcast_ref::<Refusal>());
        if refusal.is_some_and(|refusal| self.queue.refused(ticket, piece, refusal.remedy)) {
            return;
        }
        let rows = reply.and_then(|reply| self.dataset.rows(piece, reply));
        let (first, last) = (piece.blocks.start, piece.blocks.end - 1);
        let rows = rows.inspect_err(|_| self.queue.close_at(first)).with_context(|| {
            match piece.addresses()[..] {
                [ALL_CONTRACTS] if first == last => format!("cannot read block {first}"),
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
