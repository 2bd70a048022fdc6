//! Hands the unread blocks to the threads that read them, lowest first.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex};

use alloy_primitives::Address;

use super::coverage::Gap;
use super::node::Remedy;
use super::sizing::Sizing;

/// A piece's first block, and a serial number.
pub type Ticket = (u64, u64);

/// The parts of some gaps that lie in some blocks.
#[derive(Clone)]
pub struct Piece {
    pub blocks: Range<u64>,
    /// In the order of their addresses.
    gaps: Arc<[Gap]>,
}

impl Piece {
    /// As narrow as the gaps allow, or `None` if no gap lies in the blocks.
    fn new(blocks: Range<u64>, gaps: Arc<[Gap]>) -> Option<Self> {
        let inside = || gaps.iter().filter(|gap| overlap(&gap.blocks, &blocks));
        let start = inside().map(|gap| gap.blocks.start).min()?.max(blocks.start);
        let end = inside().map(|gap| gap.blocks.end).max()?.min(blocks.end);
        Some(Self { blocks: start..end, gaps })
    }

    pub fn width(&self) -> u64 {
        self.blocks.end - self.blocks.start
    }

    pub fn addresses(&self) -> Vec<Address> {
        self.gaps.chunk_by(|a, b| a.address == b.address).map(|gaps| gaps[0].address).collect()
    }

    pub fn wants(&self, address: Address, block: u64) -> bool {
        let from = &self.gaps[self.gaps.partition_point(|gap| gap.address < address)..];
        let mut own = from.iter().take_while(|gap| gap.address == address);
        self.blocks.contains(&block) && own.any(|gap| gap.blocks.contains(&block))
    }

    /// Pieces of one request each for the first blocks, and then the rest.
    fn cut(self, sizing: &Sizing) -> Vec<Self> {
        let Range { start, end } = self.blocks;
        let front = start..end.min(start + sizing.blocks);
        let inside: Vec<_> = self.gaps.iter().filter(|gap| overlap(&gap.blocks, &front)).collect();
        let contracts: Vec<_> = inside.chunk_by(|a, b| a.address == b.address).collect();
        let request = |contracts: &[&[&Gap]]| {
            Self::new(front.clone(), contracts.concat().into_iter().cloned().collect())
        };
        let requests = contracts.chunks(sizing.addresses()).map(request);
        requests.chain([Self::new(front.end..end, self.gaps.clone())]).flatten().collect()
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

pub struct Queue<'a> {
    state: Mutex<State<'a>>,
    changed: Condvar,
}

struct State<'a> {
    waiting: BTreeMap<Ticket, Piece>,
    taken: BTreeSet<Ticket>,
    serial: u64,
    closed: bool,
    sizing: &'a mut Sizing,
}

impl State<'_> {
    fn ticket(&mut self, piece: &Piece) -> Ticket {
        self.serial += 1;
        (piece.blocks.start, self.serial)
    }

    fn push(&mut self, piece: Piece) {
        let ticket = self.ticket(&piece);
        self.waiting.insert(ticket, piece);
    }
}

impl<'a> Queue<'a> {
    pub fn new(gaps: Arc<[Gap]>, sizing: &'a mut Sizing) -> Self {
        let (waiting, taken) = Default::default();
        let mut state = State { waiting, taken, serial: 0, closed: false, sizing };
        Piece::new(0..u64::MAX, gaps).into_iter().for_each(|piece| state.push(piece));
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// A piece for one request. It waits while a taken piece may still come back refused.
    pub fn take(&self) -> Option<(Ticket, Piece)> {
        let is_idle = |s: &mut State| !s.closed && s.waiting.is_empty() && !s.taken.is_empty();
        let mut state = self.changed.wait_while(self.state.lock().unwrap(), is_idle).unwrap();
        if state.closed {
            return None;
        }
        let mut pieces = state.waiting.pop_first()?.1.cut(state.sizing).into_iter();
        let piece = pieces.next()?;
        pieces.for_each(|later| state.push(later));
        let ticket = state.ticket(&piece);
        state.taken.insert(ticket);
        Some((ticket, piece))
    }

    pub fn answered(&self, piece: &Piece, bytes: usize) {
        self.state.lock().unwrap().sizing.answered(piece.width(), piece.addresses().len(), bytes);
    }

    /// Takes the piece back if it can be cut smaller, and returns whether it did.
    pub fn refused(&self, ticket: Ticket, piece: &Piece, remedy: Remedy) -> bool {
        let mut state = self.state.lock().unwrap();
        let can_shrink = state.sizing.refused(piece.width(), piece.addresses().len(), remedy);
        if can_shrink {
            state.push(piece.clone());
            state.taken.remove(&ticket);
            self.changed.notify_all();
        }
        can_shrink
    }

    pub fn finish(&self, ticket: Ticket) {
        self.state.lock().unwrap().taken.remove(&ticket);
        self.changed.notify_all();
    }

    pub fn close(&self) {
        self.state.lock().unwrap().closed = true;
        self.changed.notify_all();
    }

    /// Every piece below this block is finished.
    pub fn first_unfinished(&self) -> Option<u64> {
        let state = self.state.lock().unwrap();
        state.waiting.keys().take(1).chain(state.taken.first()).map(|ticket| ticket.0).min()
    }
}
