//! How many blocks and addresses to ask for at once, learned from the node's replies.

use std::sync::Mutex;

use super::Remedy;

const FIRST_BLOCKS: u64 = 32;
const MAX_BLOCKS: u64 = 100_000;

/// geth's default limit.
const MAX_ADDRESSES: u64 = 1000;

/// About 5,000 logs, which is half of what the strictest providers allow.
const WANTED_REPLY_BYTES: u64 = 3 << 20;

/// A limit may have come from a crowded stretch of the chain, so it doubles after this many replies.
const REPLIES_TO_RELAX: u32 = 24;

/// The most blocks whose logs are asked for with no address.
const MAX_OPEN_BLOCKS: u64 = 16;

/// A whole block takes up to three calls, and may be megabytes.
const MAX_WHOLE_BLOCKS: u64 = 25;

/// One for each kind of request.
pub struct Sizings {
    pub logs: Mutex<Sizing>,
    pub whole_blocks: Mutex<Sizing>,
}

impl Default for Sizings {
    fn default() -> Self {
        Self { logs: Default::default(), whole_blocks: Sizing::for_whole_blocks().into() }
    }
}

pub struct Sizing {
    pub blocks: u64,
    most_open_blocks: u64,
    most_blocks: Limit,
    most_addresses: Limit,
}

struct Limit {
    value: u64,
    max: u64,
    replies_left: u32,
}

impl Limit {
    fn new(max: u64) -> Self {
        Self { value: max, max, replies_left: REPLIES_TO_RELAX }
    }

    fn lower(&mut self, value: u64) {
        (self.value, self.replies_left) = (self.value.min(value), REPLIES_TO_RELAX);
    }

    fn answered(&mut self, asked: u64) {
        self.replies_left -= u32::from(asked >= self.value);
        if self.replies_left == 0 {
            (self.value, self.replies_left) = ((self.value * 2).min(self.max), REPLIES_TO_RELAX);
        }
    }
}

impl Default for Sizing {
    fn default() -> Self {
        let [most_blocks, most_addresses] = [MAX_BLOCKS, MAX_ADDRESSES].map(Limit::new);
        Self {
            blocks: FIRST_BLOCKS,
            most_open_blocks: MAX_OPEN_BLOCKS,
            most_blocks,
            most_addresses,
        }
    }
}

impl Sizing {
    pub fn for_whole_blocks() -> Self {
        Self { blocks: 1, most_blocks: Limit::new(MAX_WHOLE_BLOCKS), ..Self::default() }
    }

    pub fn addresses(&self) -> usize {
        self.most_addresses.value as usize
    }

    /// Whether one request for all contracts' logs is cheaper than several with lists of addresses.
    pub fn prefers_open(&self, blocks: u64, addresses: usize) -> bool {
        let requests = addresses.div_ceil(self.addresses()) as u64;
        requests > 1 && blocks <= self.most_open_blocks.min(2 * requests)
    }

    pub fn refused_open(&mut self, blocks: u64) {
        self.most_open_blocks = self.most_open_blocks.min(blocks / 2);
    }

    /// Keeps to so many blocks for much longer than after a refusal, unless they are very few.
    pub fn stay_at(&mut self, blocks: u64) {
        if blocks > 1 {
            self.most_blocks.lower(blocks);
            self.most_blocks.replies_left *= 10;
            self.blocks = self.blocks.min(blocks);
        }
    }

    pub fn answered(&mut self, blocks: u64, addresses: usize, bytes: usize) {
        self.most_blocks.answered(blocks);
        self.most_addresses.answered(addresses as u64);
        let fitting = blocks * WANTED_REPLY_BYTES / (bytes as u64).max(1);
        let next = if fitting < blocks {
            self.blocks.min(fitting)
        } else {
            self.blocks.max(fitting.min(blocks * 4))
        };
        self.blocks = next.clamp(1, self.most_blocks.value);
    }

    /// Returns whether the request can be asked again in smaller parts.
    pub fn refused(&mut self, blocks: u64, addresses: usize, remedy: Remedy) -> bool {
        let suggested = match remedy {
            Remedy::AskForLess(suggested) => suggested,
            Remedy::FewerAddresses | Remedy::AskAgain => None,
            _ => return false,
        };
        if addresses > 1 && (blocks == 1 || remedy == Remedy::FewerAddresses) {
            self.most_addresses.lower(addresses as u64 / 2);
        } else if blocks > 1 {
            // reth may suggest the very range that it refused.
            self.most_blocks
                .lower(suggested.filter(|n| (1..blocks).contains(n)).unwrap_or(blocks / 2));
            self.blocks = self.blocks.min(self.most_blocks.value);
        }
        blocks > 1 || addresses > 1
    }
}
