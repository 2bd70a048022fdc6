//! Hands the unread blocks to the threads that read them, lowest first.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex};

use alloy_primitives::Address;

use super::coverage::Gap;
use crate::scan::node::{Remedy, Sizing};

/// A piece's first block, and a serial number.
pub type Ticket = (u64, u64);

/// The parts of some gaps that lie in some blocks.
#[derive(Clone)]
pub struct Piece {
    pub blocks: Range<u64>,
    /// In the order of their addresses.
    gaps: Arc<[Gap]>,
    /// The node is asked for the logs of all contracts.
    pub is_open: bool,
}

impl Piece {
    /// As narrow as the gaps allow, or `None` if no gap lies in the blocks.
    fn new(blocks: Range<u64>, gaps: Arc<[Gap]>) -> Option<Self> {
        let inside = || gaps.iter().filter(|gap| overlap(&gap.blocks, &blocks));
        let start = inside().map(|gap| gap.blocks.start).min()?.max(blocks.start);
        let end = inside().map(|gap| gap.blocks.end).max()?.min(blocks.end);
        Some(Self { blocks: start..end, gaps, is_open: false })
    }

    pub fn width(&self) -> u64 {
        self.blocks.end - self.blocks.start
    }

    pub fn addresses(&self) -> Vec<Address> {
        self.gaps.chunk_by(|a, b| a.address == b.address).map(|gaps| gaps[0].address).collect()
    }

    pub fn wants(&self, address: Address, block: u64) -> bool {
        self.blocks.contains(&block) && Gap::any_holds(&self.gaps, address, block)
    }

    /// The blocks of a dataset that is not asked for by address.
    pub fn numbers(&self) -> Vec<u64> {
        self.gaps
            .iter()
            .filter_map(|gap| gap.within(&self.blocks))
            .flat_map(|gap| gap.blocks)
            .collect()
    }

    fn halves(&self) -> impl Iterator<Item = Self> {
        let (Range { start, end }, gaps) = (self.blocks.clone(), self.gaps.clone());
        let middle = start.midpoint(end);
        [start..middle, middle..end]
            .into_iter()
            .filter_map(move |half| Self::new(half, gaps.clone()))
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
        let is_open = sizing.prefers_open(front.end - front.start, contracts.len());
        let in_request = if is_open { contracts.len() } else { sizing.addresses() };
        let requests = contracts.chunks(in_request).map(request);
        let requests = requests.map(|piece| piece.map(|piece| Self { is_open, ..piece }));
        requests.chain([Self::new(front.end..end, self.gaps.clone())]).flatten().collect()
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

pub struct Queue<'a> {
    state: Mutex<State>,
    changed: Condvar,
    sizing: &'a Mutex<Sizing>,
}

#[derive(Default)]
struct State {
    waiting: BTreeMap<Ticket, Piece>,
    taken: BTreeSet<Ticket>,
    serial: u64,
    /// The first block of the lowest piece that failed. Only those below it are still read.
    failed_at: Option<u64>,
}

impl State {
    fn ticket(&mut self, piece: &Piece) -> Ticket {
        self.serial += 1;
        (piece.blocks.start, self.serial)
    }

    fn push(&mut self, piece: Piece) {
        let ticket = self.ticket(&piece);
        self.waiting.insert(ticket, piece);
    }

    fn is_wanted(&self, ticket: Option<&Ticket>) -> bool {
        ticket.is_some_and(|ticket| self.failed_at.is_none_or(|block| ticket.0 < block))
    }

    fn has_work(&self) -> bool {
        self.is_wanted(self.waiting.keys().next())
    }
}

impl<'a> Queue<'a> {
    pub fn new(gaps: Arc<[Gap]>, sizing: &'a Mutex<Sizing>) -> Self {
        let mut state = State::default();
        Piece::new(0..u64::MAX, gaps).into_iter().for_each(|piece| state.push(piece));
        Self { state: Mutex::new(state), changed: Condvar::new(), sizing }
    }

    /// A piece for one request. It `waits` while a taken piece may still come back refused.
    pub fn take(&self, waits: bool) -> Option<(Ticket, Piece)> {
        let is_idle = |s: &mut State| waits && !s.has_work() && s.is_wanted(s.taken.first());
        let mut state = self.changed.wait_while(self.state.lock().unwrap(), is_idle).unwrap();
        if !state.has_work() {
            return None;
        }
        let mut pieces = state.waiting.pop_first()?.1.cut(&self.sizing.lock().unwrap()).into_iter();
        let piece = pieces.next()?;
        pieces.for_each(|later| state.push(later));
        let ticket = state.ticket(&piece);
        state.taken.insert(ticket);
        Some((ticket, piece))
    }

    pub fn answered(&self, piece: &Piece, bytes: usize) {
        if !piece.is_open {
            self.sizing.lock().unwrap().answered(piece.width(), piece.addresses().len(), bytes);
        }
    }

    /// Takes the piece back if it can be asked for in another way, and returns whether it did.
    pub fn refused(&self, ticket: Ticket, piece: &Piece, remedy: Remedy) -> bool {
        let (mut state, mut sizing) = (self.state.lock().unwrap(), self.sizing.lock().unwrap());
        match remedy {
            // The blocks that the node does have need not wait for the rest.
            Remedy::AwaitContent if piece.width() > 1 => piece.halves().for_each(|h| state.push(h)),
            Remedy::AwaitContent | Remedy::AwaitBlock | Remedy::AwaitNode | Remedy::StartOver => {
                return false;
            }
            _ if piece.is_open => {
                sizing.refused_open(piece.width());
                state.push(piece.clone());
            }
            _ if sizing.refused(piece.width(), piece.addresses().len(), remedy) => {
                state.push(piece.clone());
            }
            _ => return false,
        }
        state.taken.remove(&ticket);
        self.changed.notify_all();
        true
    }

    pub fn finish(&self, ticket: Ticket) {
        self.state.lock().unwrap().taken.remove(&ticket);
        self.changed.notify_all();
    }

    /// No more is read from this block on.
    pub fn close_at(&self, block: u64) {
        let mut state = self.state.lock().unwrap();
        state.failed_at = Some(state.failed_at.map_or(block, |lowest| lowest.min(block)));
        self.changed.notify_all();
    }

    /// Every piece below this block is finished.
    pub fn first_unfinished(&self) -> Option<u64> {
        let state = self.state.lock().unwrap();
        state.waiting.keys().take(1).chain(state.taken.first()).map(|ticket| ticket.0).min()
    }
}
