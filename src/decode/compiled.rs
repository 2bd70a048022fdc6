//! An ABI compiled for one kind of entry, and the rules that pick the entry for a row.

use super::Params;
use super::cache::Weigh;
use super::layout::{ALLOCATION_OVERHEAD, Layout};
use super::outcome::{Decoded, Failure, Input, Outcome, Warnings};
use super::scalar::Word;
use super::walk::{Row, write_values};
use crate::abi::{Abi, Entry, Kind, Problem};

/// The reverts that the compiler itself raises.
const BUILT_IN_ERRORS: &str = "error Error(string)\nerror Panic(uint256)";

pub(super) struct Plan {
    hash: Word,
    indexed: usize,
    inputs: Layout,
    outputs: Option<Box<Layout>>,
    name_len: usize,
    signature: Box<str>,
}

pub(super) struct Compiled {
    kind: Kind,
    /// The first four bytes of each plan's hash, sorted. Equal ones keep the ABI's order.
    prefixes: Box<[u32]>,
    plans: Box<[Plan]>,
    anonymous: Box<[Plan]>,
    has_entries: bool,
    problem: Option<Box<Problem>>,
}

impl Compiled {
    pub fn new(text: &[u8], kind: Kind) -> Self {
        let abi = Abi::parse(text);
        let built_in = (kind == Kind::Error).then(|| Abi::parse(BUILT_IN_ERRORS.as_bytes()));
        let entries = built_in.iter().flat_map(|abi| &abi.entries).chain(abi.of_kind(kind));
        let (anonymous, named): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.anonymous);
        let mut plans: Box<[Plan]> = named.into_iter().map(Plan::new).collect();
        plans.sort_by_key(|plan| prefix(&plan.hash));
        Self {
            kind,
            prefixes: plans.iter().map(|plan| prefix(&plan.hash)).collect(),
            plans,
            anonymous: anonymous.into_iter().map(Plan::new).collect(),
            has_entries: !abi.entries.is_empty(),
            problem: abi.main_problem().cloned().map(Box::new),
        }
    }

    /// Fails if the ABI is empty or no entry of it can be read.
    #[inline]
    pub fn check(&self) -> Result<(), Failure<'_>> {
        if self.has_entries {
            return Ok(());
        }
        Err(self.problem.as_deref().map_or(Failure::NoAbi, Failure::BadAbi))
    }

    #[inline]
    pub fn log<'a>(&'a self, topics: &'a [Word], data: &[u8], out: &mut Params) -> Outcome<'a> {
        let Some((topic0, indexed)) = topics.split_first() else {
            return self.anonymous_log(topics, data, out);
        };
        let named = self.with_prefix(topic0).filter(|plan| plan.hash == *topic0);
        let fitting = named.clone().filter(|plan| plan.indexed == indexed.len());
        if let Some(best) = best(fitting, Row::new(indexed, data, 32), out) {
            return best.map(|(plan, warnings)| plan.decoded(warnings));
        }
        match named.min_by_key(|plan| plan.indexed.abs_diff(indexed.len())) {
            Some(plan) => Err(Failure::TopicCount {
                signature: &plan.signature,
                expected: plan.indexed,
                found: indexed.len(),
            }),
            None => self.anonymous_log(topics, data, out),
        }
    }

    /// Decodes calldata or revert data, and returns the plan that did.
    #[inline]
    pub fn call<'a>(&'a self, bytes: &'a [u8], input: Input, out: &mut Params) -> Picked<'a> {
        let Some((selector, data)) = bytes.split_at_checked(4) else {
            return Err(Failure::NoSelector { input, len: bytes.len() });
        };
        best(self.with_prefix(selector), Row::new(&[], data, 4), out)
            .unwrap_or_else(|| Err(self.unknown(selector)))
    }

    /// Nothing names an anonymous event, so one is used only if it alone fits exactly.
    fn anonymous_log<'a>(
        &'a self,
        topics: &'a [Word],
        data: &[u8],
        out: &mut Params,
    ) -> Outcome<'a> {
        let (row, start) = (Row::new(topics, data, 0), out.keys.count());
        let mut exact = self.anonymous.iter().filter(|plan| {
            let fits = plan.indexed == topics.len()
                && plan
                    .write(&plan.inputs, row, out)
                    .is_ok_and(|warnings| !warnings.dirty_padding && !warnings.trailing_bytes);
            out.truncate(start);
            fits
        });
        match (exact.next(), exact.next()) {
            (Some(plan), None) => plan.write(&plan.inputs, row, out).map(|w| plan.decoded(w)),
            (Some(a), Some(b)) => {
                Err(Failure::Ambiguous { first: &a.signature, second: &b.signature })
            }
            (None, _) => Err(topics.first().map_or(Failure::NoTopics, |topic| self.unknown(topic))),
        }
    }

    fn unknown<'a>(&'a self, selector: &'a [u8]) -> Failure<'a> {
        let unread = self.problem.as_deref();
        self.check().err().unwrap_or(Failure::UnknownSelector { kind: self.kind, selector, unread })
    }

    #[inline]
    fn with_prefix(&self, selector: &[u8]) -> impl Iterator<Item = &Plan> + Clone {
        let wanted = prefix(selector);
        let start = self.prefixes.partition_point(|&prefix| prefix < wanted);
        let len = self.prefixes[start..].iter().take_while(|&&prefix| prefix == wanted).count();
        self.plans[start..start + len].iter()
    }
}

type Picked<'a> = Result<(&'a Plan, Warnings), Failure<'a>>;

/// The first plan that decodes cleanly, else the first that decodes, else the first one's error.
#[inline]
fn best<'a>(
    mut plans: impl Iterator<Item = &'a Plan>,
    row: Row,
    out: &mut Params,
) -> Option<Picked<'a>> {
    let start = out.keys.count();
    let attempt =
        |plan: &'a Plan, out: &mut Params| Ok((plan, plan.write(&plan.inputs, row, out)?));
    let is_clean = |picked: &Picked| matches!(picked, Ok((_, w)) if *w == Warnings::default());
    let mut best = attempt(plans.next()?, out);
    let mut best_is_written = true;
    while !is_clean(&best) {
        let Some(plan) = plans.next() else { break };
        out.truncate(start);
        let next = attempt(plan, out);
        best_is_written = is_clean(&next) || (best.is_err() && next.is_ok());
        if best_is_written {
            best = next;
        }
    }
    if !best_is_written {
        out.truncate(start);
        best = best.and_then(|(plan, _)| attempt(plan, out));
    }
    Some(best)
}

#[inline]
fn prefix(selector: &[u8]) -> u32 {
    u32::from_le_bytes(*selector.first_chunk().expect("a selector has four bytes"))
}

impl Plan {
    fn new(entry: &Entry) -> Self {
        Self {
            hash: entry.hash().0,
            indexed: entry.inputs.iter().filter(|param| param.indexed).count(),
            inputs: Layout::new(&entry.inputs),
            outputs: (!entry.outputs.is_empty()).then(|| Box::new(Layout::new(&entry.outputs))),
            name_len: entry.name.len(),
            signature: entry.signature().into(),
        }
    }

    #[inline]
    pub fn decoded(&self, warnings: Warnings) -> Decoded<'_> {
        Decoded { signature: &self.signature, name_len: self.name_len, warnings }
    }

    pub fn output(&self, data: &[u8], out: &mut Params) -> Outcome<'_> {
        let warnings = match &self.outputs {
            Some(layout) => self.write(layout, Row::new(&[], data, 0), out)?,
            None => Warnings { trailing_bytes: !data.is_empty(), ..Warnings::default() },
        };
        Ok(self.decoded(warnings))
    }

    /// Appends a whole row, or nothing.
    #[inline]
    fn write<'a>(
        &'a self,
        layout: &'a Layout,
        row: Row,
        out: &mut Params,
    ) -> Result<Warnings, Failure<'a>> {
        match write_values(layout, row, &mut out.values) {
            Ok(warnings) => {
                out.keys.append(&layout.keys);
                Ok(warnings)
            }
            Err((position, fault)) => {
                out.values.truncate(out.keys.count());
                let key = layout.keys.get(position);
                Err(Failure::Parameter { signature: &self.signature, key, fault })
            }
        }
    }
}

impl Weigh for Compiled {
    fn heap_bytes(&self) -> usize {
        let plan = |plan: &Plan| {
            let outputs = plan.outputs.as_ref().map_or(0, |l| size_of::<Layout>() + l.heap_bytes());
            let own = size_of::<Plan>() + size_of::<u32>() + 2 * ALLOCATION_OVERHEAD;
            own + plan.signature.len() + plan.inputs.heap_bytes() + outputs
        };
        let problem =
            self.problem.as_ref().map_or(0, |p| size_of::<Problem>() + p.cause.capacity());
        let plans: usize = self.plans.iter().chain(&self.anonymous).map(plan).sum();
        plans + problem + 4 * ALLOCATION_OVERHEAD
    }
}
