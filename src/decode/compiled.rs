//! An ABI compiled for one kind of entry, and the rules that pick the entry for a row.

use super::cache::Weigh;
use super::layout::{ALLOCATION_OVERHEAD, Layout};
use super::outcome::{Decoded, Input, Outcome, RowFailure, Warnings};
use super::scalar::Word;
use super::walk::{Row, write_values};
use super::{Params, type_list};
use crate::abi::{Abi, AbiProblem, Entry, Kind};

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
    /// The `key` of each plan, sorted. Equal ones keep the ABI's order.
    keys: Box<[u64]>,
    plans: Box<[Plan]>,
    anonymous: Box<[Plan]>,
    has_entries: bool,
    problem: Option<Box<AbiProblem>>,
}

impl Compiled {
    pub fn new(text: &[u8], kind: Kind) -> Self {
        Self::of_kind(&Abi::parse(text), kind)
    }

    pub fn from_type_list(text: &[u8]) -> Self {
        let mut compiled = Self::of_kind(&type_list::as_abi(text), Kind::Function);
        for plan in &mut compiled.plans {
            plan.signature = plan.signature[std::mem::take(&mut plan.name_len)..].into();
        }
        compiled
    }

    fn of_kind(abi: &Abi, kind: Kind) -> Self {
        let built_in = (kind == Kind::Error).then(|| Abi::parse(BUILT_IN_ERRORS.as_bytes()));
        let entries = built_in.iter().flat_map(|abi| &abi.entries).chain(abi.of_kind(kind));
        let (anonymous, named): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.anonymous);
        let mut plans: Box<[Plan]> = named.into_iter().map(Plan::new).collect();
        plans.sort_by_key(Plan::key);
        Self {
            kind,
            keys: plans.iter().map(Plan::key).collect(),
            plans,
            anonymous: anonymous.into_iter().map(Plan::new).collect(),
            has_entries: !abi.entries.is_empty(),
            problem: abi.main_problem().cloned().map(Box::new),
        }
    }

    /// Fails if the ABI is empty or no entry of it can be read.
    #[inline(always)]
    pub fn check(&self) -> Result<(), RowFailure<'_>> {
        if self.has_entries {
            return Ok(());
        }
        Err(self.problem.as_deref().map_or(RowFailure::NoAbi, RowFailure::BadAbi))
    }

    /// The plan of a list of types, of which no part may be left out.
    pub fn sole_plan(&self) -> Result<&Plan, RowFailure<'_>> {
        match (&*self.plans, self.problem.as_deref()) {
            (_, Some(problem)) => Err(RowFailure::BadAbi(problem)),
            ([], _) => Err(RowFailure::NoAbi),
            ([plan], _) if plan.outputs.is_none() => Ok(plan),
            _ => Err(RowFailure::NotATypeList),
        }
    }

    #[inline(always)]
    pub fn log<'a>(&'a self, topics: &'a [Word], data: &[u8], out: &mut Params) -> Outcome<'a> {
        if let Some((topic0, indexed)) = topics.split_first()
            && let Some(plan) = self.only_plan(key(topic0, indexed.len()))
            && plan.hash == *topic0
        {
            let warnings = plan.write(&plan.inputs, Row::new(indexed, data, 32), out)?;
            return Ok(plan.decoded(warnings));
        }
        self.unusual_log(topics, data, out)
    }

    #[inline(never)]
    fn unusual_log<'a>(&'a self, topics: &'a [Word], data: &[u8], out: &mut Params) -> Outcome<'a> {
        let Some((topic0, indexed)) = topics.split_first() else {
            return self.anonymous_log(topics, data, out);
        };
        let named = self.with_prefix(topic0).filter(|plan| plan.hash == *topic0);
        let fitting = named.clone().filter(|plan| plan.indexed == indexed.len());
        let row = Row::new(indexed, data, 32);
        if let Some(best) = best(fitting, out, |plan, out| plan.attempt(row, out)) {
            return best.map(|(plan, warnings)| plan.decoded(warnings));
        }
        match named.min_by_key(|plan| plan.indexed.abs_diff(indexed.len())) {
            Some(plan) => Err(RowFailure::TopicCount {
                signature: &plan.signature,
                expected: plan.indexed,
                found: indexed.len(),
            }),
            None => self.anonymous_log(topics, data, out),
        }
    }

    /// Decodes calldata or revert data, and returns the plan that did.
    #[inline(always)]
    pub fn call<'a>(&'a self, bytes: &'a [u8], input: Input, out: &mut Params) -> Picked<'a> {
        let Some((selector, data)) = bytes.split_at_checked(4) else {
            return Err(RowFailure::NoSelector { input, len: bytes.len() });
        };
        let row = Row::new(&[], data, 4);
        if let Some(plan) = self.only_plan(key(selector, 0)) {
            return Ok((plan, plan.write(&plan.inputs, row, out)?));
        }
        best(self.with_prefix(selector), out, |plan, out| plan.attempt(row, out))
            .unwrap_or_else(|| Err(self.unknown(selector)))
    }

    /// With no arguments to tell rival functions apart, the return data does.
    pub fn output_by_selector<'a>(
        &'a self,
        selector: &'a [u8; 4],
        data: Result<&[u8], RowFailure<'a>>,
        out: &mut Params,
    ) -> Outcome<'a> {
        best(self.with_prefix(selector), out, |plan, out| plan.output(data?, out))
            .unwrap_or_else(|| Err(self.unknown(selector)))
            .map(|(plan, warnings)| plan.decoded(warnings))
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
                && plan.attempt(row, out).is_ok_and(|(_, w)| !w.dirty_padding && !w.trailing_bytes);
            out.truncate(start);
            fits
        });
        match (exact.next(), exact.next()) {
            (Some(plan), None) => plan.attempt(row, out).map(|(_, w)| plan.decoded(w)),
            (Some(a), Some(b)) => {
                Err(RowFailure::Ambiguous { first: &a.signature, second: &b.signature })
            }
            (None, _) => {
                Err(topics.first().map_or(RowFailure::NoTopics, |topic| self.unknown(topic)))
            }
        }
    }

    fn unknown<'a>(&'a self, selector: &'a [u8]) -> RowFailure<'a> {
        let unread = self.problem.as_deref();
        self.check().err().unwrap_or(RowFailure::UnknownSelector {
            kind: self.kind,
            selector,
            unread,
        })
    }

    /// The plan with this key, unless it has a rival.
    #[inline(always)]
    fn only_plan(&self, wanted: u64) -> Option<&Plan> {
        let at = self.keys.partition_point(|&key| key < wanted);
        let has_key = |at| self.keys.get(at) == Some(&wanted);
        (has_key(at) && !has_key(at + 1)).then(|| &self.plans[at])
    }

    fn with_prefix(&self, selector: &[u8]) -> impl Iterator<Item = &Plan> + Clone {
        let prefix = key(selector, 0) >> 32;
        let start = self.keys.partition_point(|key| key >> 32 < prefix);
        let len = self.keys[start..].partition_point(|key| key >> 32 == prefix);
        self.plans[start..start + len].iter()
    }
}

type Picked<'a> = Result<(&'a Plan, Warnings), RowFailure<'a>>;

/// The first plan that decodes cleanly, else the first that decodes, else the first one's error.
fn best<'a>(
    mut plans: impl Iterator<Item = &'a Plan>,
    out: &mut Params,
    attempt: impl Fn(&'a Plan, &mut Params) -> Picked<'a>,
) -> Option<Picked<'a>> {
    let start = out.keys.count();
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

/// The first four bytes of a hash, and the count of indexed parameters.
#[inline(always)]
fn key(selector: &[u8], indexed: usize) -> u64 {
    let prefix = u32::from_le_bytes(*selector.first_chunk().expect("a selector has four bytes"));
    u64::from(prefix) << 32 | indexed.min(u32::MAX as usize) as u64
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

    fn key(&self) -> u64 {
        key(&self.hash, self.indexed)
    }

    #[inline(always)]
    pub fn decoded(&self, warnings: Warnings) -> Decoded<'_> {
        Decoded { signature: &self.signature, name_len: self.name_len, warnings }
    }

    pub fn output(&self, data: &[u8], out: &mut Params) -> Picked<'_> {
        let warnings = match &self.outputs {
            Some(layout) => self.write(layout, Row::new(&[], data, 0), out)?,
            None => Warnings { trailing_bytes: !data.is_empty(), ..Warnings::default() },
        };
        Ok((self, warnings))
    }

    pub fn params(&self, data: &[u8], out: &mut Params) -> Outcome<'_> {
        self.attempt(Row::new(&[], data, 0), out).map(|(_, warnings)| self.decoded(warnings))
    }

    /// Appends a whole row, or nothing.
    #[inline(always)]
    fn write<'a>(
        &'a self,
        layout: &'a Layout,
        row: Row,
        out: &mut Params,
    ) -> Result<Warnings, RowFailure<'a>> {
        let warnings = match layout.flat.as_ref().and_then(|flat| flat.write(row, &mut out.values))
        {
            Some(warnings) => warnings,
            None => write_values(layout, row, &mut out.values).map_err(|(position, fault)| {
                out.values.truncate(out.keys.count());
                let key = layout.keys.texts.get(position);
                RowFailure::Parameter { signature: &self.signature, key, fault }
            })?,
        };
        out.keys.append_keys(&layout.keys);
        Ok(warnings)
    }

    /// Where rows are rare, so that `write` is not inlined there too.
    #[inline(never)]
    fn attempt(&self, row: Row, out: &mut Params) -> Picked<'_> {
        Ok((self, self.write(&self.inputs, row, out)?))
    }
}

impl Weigh for Compiled {
    fn heap_bytes(&self) -> usize {
        let plan = |plan: &Plan| {
            let outputs = plan.outputs.as_ref().map_or(0, |l| size_of::<Layout>() + l.heap_bytes());
            let own = size_of::<Plan>() + size_of::<u64>() + 2 * ALLOCATION_OVERHEAD;
            own + plan.signature.len() + plan.inputs.heap_bytes() + outputs
        };
        let problem =
            self.problem.as_ref().map_or(0, |p| size_of::<AbiProblem>() + p.cause.capacity());
        let plans: usize = self.plans.iter().chain(&self.anonymous).map(plan).sum();
        plans + problem + 4 * ALLOCATION_OVERHEAD
    }
}
