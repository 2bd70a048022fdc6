//! What a decode comes to, and the wording of each failure. Text is made only when asked for.

use std::fmt;

use alloy_primitives::hex;

use crate::abi::{AbiProblem, Kind};

pub type Outcome<'a> = Result<Decoded<'a>, RowFailure<'a>>;

#[derive(Clone, Copy, Debug)]
pub struct Decoded<'a> {
    pub signature: &'a str,
    pub(super) name_len: usize,
    pub warnings: Warnings,
    /// The ABI has another event for the same logs, which indexes other parameters.
    pub(super) is_ambiguous: bool,
}

impl<'a> Decoded<'a> {
    /// In alphabetical order.
    pub fn warning_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.is_ambiguous.then_some("ambiguous_abi").into_iter().chain(self.warnings.names())
    }

    pub fn name(&self) -> &'a str {
        &self.signature[..self.name_len]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Warnings {
    pub(super) dirty_padding: bool,
    pub(super) trailing_bytes: bool,
    pub(super) unpadded_tail: bool,
}

impl Warnings {
    /// In alphabetical order.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let all = [
            (self.dirty_padding, "dirty_padding"),
            (self.trailing_bytes, "trailing_bytes"),
            (self.unpadded_tail, "unpadded_tail"),
        ];
        all.into_iter().filter_map(|(set, name)| set.then_some(name))
    }
}

/// Why one parameter could not be decoded.
#[derive(Clone, Copy, Debug)]
pub enum ValueFault {
    Short { what: &'static str, at: usize, len: usize, found: usize },
    Offset { at: usize, found: usize },
    TooMuchText { limit: usize },
    Impossible(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub enum Input {
    Topic(usize),
    Data,
    Calldata,
    ReturnData,
    RevertData,
}

#[derive(Clone, Copy, Debug)]
pub enum RowFailure<'a> {
    NoAbi,
    BadAbi(&'a AbiProblem),
    NotATypeList,
    AbiTooLong,
    InputTooLong(Input),
    NotHex { input: Input, at: usize },
    OddDigits { input: Input, digits: usize },
    TopicLength { position: usize, len: usize },
    TopicMissing { position: usize },
    NoTopics,
    NoSelector { input: Input, len: usize },
    UnknownSelector { kind: Kind, selector: &'a [u8], unread: Option<&'a AbiProblem> },
    Ambiguous { first: &'a str, second: &'a str },
    TopicCount { signature: &'a str, expected: usize, found: usize },
    Parameter { signature: &'a str, key: &'a [u8], fault: ValueFault },
}

impl RowFailure<'_> {
    pub fn code(&self) -> &'static str {
        match self {
            Self::BadAbi(problem) | Self::UnknownSelector { unread: Some(problem), .. }
                if problem.over_limit =>
            {
                "limit_exceeded"
            }
            Self::NoAbi => "no_abi",
            Self::BadAbi(_) | Self::NotATypeList => "bad_abi",
            Self::NotHex { .. }
            | Self::OddDigits { .. }
            | Self::TopicLength { .. }
            | Self::TopicMissing { .. } => "bad_hex",
            Self::NoTopics | Self::NoSelector { .. } => "no_selector",
            Self::UnknownSelector { .. } | Self::Ambiguous { .. } => "unknown_selector",
            Self::TopicCount { .. } => "topic_count_mismatch",
            Self::Parameter {
                fault: ValueFault::Short { .. } | ValueFault::Offset { .. }, ..
            } => "data_too_short",
            Self::AbiTooLong | Self::InputTooLong(_) | Self::Parameter { .. } => "limit_exceeded",
        }
    }
}

/// `code: cause`.
impl fmt::Display for RowFailure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.code())?;
        match *self {
            Self::NoAbi => f.write_str("the ABI is NULL or empty"),
            Self::BadAbi(problem) => write!(f, "the ABI cannot be read: {problem}"),
            Self::NotATypeList => f.write_str("the types are not one list"),
            Self::AbiTooLong => f.write_str("the ABI cannot be read: it is over 16 MiB"),
            Self::InputTooLong(input) => write!(f, "{input} is over 16 MiB"),
            Self::NotHex { input, at } => {
                write!(f, "{input} should be hex, but character {} is no hex digit", at + 1)
            }
            Self::OddDigits { input, digits } => {
                write!(f, "{input} has an odd number of hex digits ({digits})")
            }
            Self::TopicLength { position, len } => write!(
                f,
                "topic{position} has length {len}; expected 64 hex digits or 32 raw bytes"
            ),
            Self::TopicMissing { position } => {
                write!(f, "topic{position} is NULL or empty, but a later topic is set")
            }
            Self::NoTopics => f.write_str("the log has no topics, and no anonymous event fits it"),
            Self::NoSelector { input, len } => {
                write!(f, "{input} has {len} of the 4 bytes of a selector")
            }
            Self::UnknownSelector { kind, selector, unread } => {
                let what = if kind == Kind::Event { "topic" } else { "selector" };
                let selector = hex::display(selector);
                write!(f, "no {} of the ABI has the {what} {selector:#}", kind.keyword())?;
                unread.map_or(Ok(()), |problem| {
                    write!(f, "; some entries could not be read, such as {problem}")
                })
            }
            Self::Ambiguous { first, second } => {
                write!(f, "the anonymous events {first:.200} and {second:.200} fit equally well")
            }
            Self::TopicCount { signature, expected, found } => write!(
                f,
                "the ABI marks {expected} of the parameters of {signature:.200} as indexed, \
                 but the log has topics for {found}"
            ),
            Self::Parameter { signature, key, fault } => {
                let key = String::from_utf8_lossy(key);
                write!(f, "parameter `{key:.80}` of {signature:.200} {fault}")
            }
        }
    }
}

impl fmt::Display for ValueFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Short { what, at, len, found } => write!(
                f,
                "needs {} bytes at byte {at} for {what}, but the data has {found} bytes",
                Size(len)
            ),
            Self::Offset { at, found } => {
                write!(f, "has an offset to byte {}, but the data has {found} bytes", Size(at))
            }
            Self::TooMuchText { limit } => write!(
                f,
                "takes the row's values past {limit} bytes, which is 4 KiB plus 32 times its input"
            ),
            Self::Impossible(why) => f.write_str(why),
        }
    }
}

/// A count from the data, which saturates.
struct Size(usize);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == usize::MAX { f.write_str("2^64 or more") } else { self.0.fmt(f) }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic(position) => write!(f, "topic{position}"),
            Self::Data => f.write_str("the data"),
            Self::Calldata => f.write_str("the calldata"),
            Self::ReturnData => f.write_str("the return data"),
            Self::RevertData => f.write_str("the revert data"),
        }
    }
}
