//! The calls inside a call: what a multicall, a Safe or a smart account was asked to do.

mod tuple;
mod wrappers;

use alloy_primitives::{Address, U256};

use wrappers::{MULTI_SEND_1_5, Request, Target};

/// A wrapper at this depth is listed, but not opened.
const MAX_DEPTH: usize = 32;

/// The most input that one row's calls may hold together.
const MAX_LISTED_BYTES: usize = 64 << 20;

/// What a call counts for beside its input. Every encoding spends at least a word on it.
const BYTES_PER_CALL: usize = 32;

/// The most calls that one row may list.
const MAX_CALLS: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call<'a> {
    /// The call's position in each wrapper around it, from 0, outermost first.
    pub path: Vec<u32>,
    /// The address whose code runs. `None` is the outer address, where that is not known.
    pub to: Option<Address>,
    pub value: U256,
    pub input: &'a [u8],
}

#[derive(Debug, Default)]
pub struct Calls<'a> {
    pub listed: Vec<Call<'a>>,
    /// Why some are missing.
    pub limit: Option<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Input,
    Size,
    Depth,
}

impl Limit {
    /// `code: cause`, as for a row that does not decode.
    pub fn error(self) -> &'static str {
        match self {
            Self::Input => "limit_exceeded: the calldata is over 16 MiB",
            Self::Size => {
                "limit_exceeded: the calls are over 100,000, or would take over 64 MiB or 32 times the calldata"
            }
            Self::Depth => "limit_exceeded: the calls nest deeper than 32",
        }
    }
}

/// The calls inside `calldata`, depth first. `to` is hex or 20 raw bytes.
/// A row that is past the limits on size lists none, rather than some.
pub fn calls<'a>(to: &[u8], calldata: &'a [u8]) -> Calls<'a> {
    // Each level holds a byte once at most, unless offsets are shared to multiply the output.
    let bytes_left = calldata.len().saturating_mul(MAX_DEPTH).min(MAX_LISTED_BYTES);
    let mut walk = Walk { calls: Vec::new(), path: Vec::new(), bytes_left, limit: None };
    let to = read_address(to);
    match walk.open(to, to, calldata) {
        Ok(()) => Calls { listed: walk.calls, limit: walk.limit },
        Err(TooLarge) => Calls { listed: Vec::new(), limit: Some(Limit::Size) },
    }
}

fn read_address(text: &[u8]) -> Option<Address> {
    Address::try_from(text).ok().or_else(|| str::from_utf8(text).ok()?.parse().ok())
}

struct TooLarge;

struct Walk<'a> {
    calls: Vec<Call<'a>>,
    path: Vec<u32>,
    bytes_left: usize,
    limit: Option<Limit>,
}

impl<'a> Walk<'a> {
    /// `code` runs as `this`, the contract's `address(this)`, which a delegate call leaves as it was.
    fn open(
        &mut self,
        code: Option<Address>,
        this: Option<Address>,
        calldata: &'a [u8],
    ) -> Result<(), TooLarge> {
        if self.path.len() == MAX_DEPTH {
            wrappers::read(calldata, &mut |_| {
                self.limit = Some(Limit::Depth);
                None
            });
            return Ok(());
        }
        let zero_is_itself = code.is_some_and(|code| MULTI_SEND_1_5.contains(&code));
        for (position, request) in (0..).zip(self.requests(calldata)?) {
            let Request { target, value, input } = request;
            let (to, value, this) = match target {
                Target::Itself => (this, value, this),
                Target::Call(Address::ZERO) if zero_is_itself => (this, value, this),
                Target::Delegate(Address::ZERO) if zero_is_itself => (this, U256::ZERO, this),
                Target::Delegate(code) => (Some(code), U256::ZERO, this),
                Target::Account(_) if input.is_empty() => continue,
                Target::Call(to) | Target::Account(to) => (Some(to), value, Some(to)),
            };
            if self.calls.len() == MAX_CALLS {
                return Err(TooLarge);
            }
            self.path.push(position);
            self.calls.push(Call { path: self.path.clone(), to, value, input });
            self.open(to, this, input)?;
            self.path.pop();
        }
        Ok(())
    }

    /// All that a wrapper asks for. One that is malformed asks for nothing.
    fn requests(&mut self, calldata: &'a [u8]) -> Result<Vec<Request<'a>>, TooLarge> {
        let mut requests = Vec::new();
        let mut fits = true;
        let read = wrappers::read(calldata, &mut |request| {
            let left = self.bytes_left.checked_sub(BYTES_PER_CALL + request.input.len());
            fits = left.is_some() && requests.len() < MAX_CALLS;
            self.bytes_left = left.filter(|_| fits)?;
            requests.push(request);
            Some(())
        });
        match read {
            Some(()) => Ok(requests),
            None if fits => Ok(Vec::new()),
            None => Err(TooLarge),
        }
    }
}

#[cfg(test)]
mod tests;
