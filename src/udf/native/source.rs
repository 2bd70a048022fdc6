//! The bytes of the current block. A block does not state its size, so they are read on demand.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::udf::Input;

const READ_BYTES: usize = 256 << 10;
const PAGE_BYTES: usize = 4096;

pub(super) struct Source<I> {
    pub input: I,
    buffer: Vec<u8>,
    filled: usize,
    pub at: usize,
    /// Cleared while a guess is tried: a wrong one could wait for bytes that never come.
    pub may_wait: bool,
}

/// The error for bytes that have not arrived, when the source may not wait for them.
#[derive(Debug)]
pub(super) struct NotYet;

impl std::fmt::Display for NotYet {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("it ends in the middle of a block")
    }
}

impl<I: Input> Source<I> {
    pub fn new(input: I) -> Self {
        Self { input, buffer: Vec::new(), filled: 0, at: 0, may_wait: true }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.filled]
    }

    pub fn capacity(&self) -> usize {
        self.buffer.len()
    }

    pub fn is_used_up(&self) -> bool {
        self.at == self.filled
    }

    /// The next block starts on a page, as it does in the pipe. A large allocation starts 16 bytes
    /// into one, and at that distance AMD's processors copy at a third of their speed.
    pub fn drop_used_bytes(&mut self) {
        let left = self.filled - self.at;
        self.buffer.resize(self.buffer.len().max(PAGE_BYTES + left + READ_BYTES), 0);
        let start = self.buffer.as_ptr().addr().wrapping_neg() % PAGE_BYTES;
        self.buffer.copy_within(self.at..self.filled, start);
        (self.filled, self.at) = (start + left, start);
    }

    pub fn shrink(&mut self) {
        self.buffer = self.bytes()[self.at..].to_vec();
        (self.filled, self.at) = (self.buffer.len(), 0);
    }

    /// Appends the ranges of strings that each follow their length.
    pub fn strings(&mut self, count: usize, out: &mut Vec<Range<usize>>) -> Result<()> {
        let mut left = count;
        loop {
            left = self.arrived_strings(left, out);
            if left == 0 {
                return Ok(());
            }
            let len = self.number()?;
            out.push(self.take(len)?);
            left -= 1;
        }
    }

    /// Takes strings while they are whole and their length has one or two bytes. Returns how many
    /// are left.
    fn arrived_strings(&mut self, mut left: usize, out: &mut Vec<Range<usize>>) -> usize {
        let (bytes, mut at) = (self.bytes(), self.at);
        // Topics are all as long, and in such a run a string's place does not wait for a load.
        if let Some(&len @ ..0x80) = bytes.get(at) {
            let stride = 1 + usize::from(len);
            let run = bytes[at..]
                .chunks_exact(stride)
                .take(left)
                .take_while(|string| string[0] == len)
                .count();
            out.extend((0..run).map(|index| at + index * stride + 1..at + (index + 1) * stride));
            (at, left) = (at + run * stride, left - run);
        }
        while left > 0
            && let Some(&[low, high]) = bytes[at..].first_chunk()
            && low & high < 0x80
        {
            let is_long = usize::from(low >> 7);
            let len = usize::from(low & 0x7f) | (is_long * usize::from(high)) << 7;
            let end = at + 1 + is_long + len;
            if end > bytes.len() {
                break;
            }
            out.push(end - len..end);
            (at, left) = (end, left - 1);
        }
        self.at = at;
        left
    }

    /// Seven bits a byte, lowest first; the top bit says that more follow.
    pub fn number(&mut self) -> Result<usize> {
        let mut number = 0;
        for shift in (0..usize::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        bail!("a number has too many bytes")
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(u8::from_le_bytes(self.array()?))
    }

    pub fn u64(&mut self) -> Result<usize> {
        Ok(u64::from_le_bytes(self.array()?).try_into()?)
    }

    pub fn peek<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.array()?;
        self.at -= N;
        Ok(bytes)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let range = self.take(N)?;
        Ok(self.buffer[range].try_into().expect("N bytes"))
    }

    pub fn take(&mut self, len: usize) -> Result<Range<usize>> {
        while self.filled - self.at < len {
            ensure!(self.may_wait && self.read_more()? > 0, NotYet);
        }
        self.at += len;
        Ok(self.at - len..self.at)
    }

    /// Reads at least once, and on until there is twice as much or the sender pauses.
    /// So a guess is tried again only a few times, and at the latest when the block is whole.
    pub fn read_much_more(&mut self) -> Result<()> {
        const PAUSE: Duration = Duration::from_millis(1);
        let enough = 2 * self.filled;
        ensure!(self.read_more()? > 0, NotYet);
        while self.filled < enough && !self.input.stays_silent(PAUSE) && self.read_more()? > 0 {}
        Ok(())
    }

    /// The buffer grows with what arrives, not with what a length claims.
    pub fn read_more(&mut self) -> Result<usize> {
        let end = self.filled + READ_BYTES;
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        let read = self.input.read(&mut self.buffer[self.filled..end])?;
        self.filled += read;
        Ok(read)
    }
}
