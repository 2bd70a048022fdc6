//! An ABI compiled for one kind of entry, and the rules that pick the entry for a row.

use super::cache::Weigh;
use super::layout::ALLOCATION_OVERHEAD;
use super::outcome::{Input, Outcome, RowFailure, Warnings};
use super::plan::{Picked, Plan};
use super::scalar::Word;
use super::walk::Row;
use super::{Params, type_list};
use crate::abi::{Abi, AbiProblem, Entry, Kind};

/// The reverts that the compiler itself raises.
const BUILT_IN_ERRORS: &str = "error Error(string)\nerror Panic(uint256)";

const SELECTOR_BYTES: usize = 4;

/// With this many, nearly every plan finds one of its two slots free.
const SLOTS_PER_PLAN: usize = 8;
const FREE_SLOT: u32 = u32::MAX;

pub(super) struct Compiled {
    kind: Kind,
    /// Sorted by `Key`. Rivals, whose keys are equal, keep the ABI's order.
    plans: Box<[Plan]>,
    /// A hash table of the places of plans that have no rival. It need not have them all.
    shortcuts: Box<[u32]>,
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
        compiled.plans.iter_mut().for_each(Plan::drop_name);
        compiled
    }

    fn of_kind(abi: &Abi, kind: Kind) -> Self {
        let built_in = (kind == Kind::Error).then(|| Abi::parse(BUILT_IN_ERRORS.as_bytes()));
        let entries = built_in.iter().flat_map(|abi| &abi.entries).chain(abi.of_kind(kind));
        let (anonymous, named): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.anonymous);
        let mut plans = Vec::from_iter(named.into_iter().map(|entry| (Plan::new(entry), entry)));
        plans.sort_by_key(|(plan, _)| Key::of(plan));
        plans.chunk_by_mut(|a, b| Key::of(&a.0) == Key::of(&b.0)).for_each(mark_ambiguous);
        let plans: Box<[Plan]> = plans.into_iter().map(|(plan, _)| plan).collect();
        Self {
            kind,
            shortcuts: shortcuts(&plans),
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
            && let Some(plan) = self.only_plan(Key::new(topic0, indexed.len()))
            && plan.hash == *topic0
        {
            let warnings =
                plan.write(&plan.inputs, Row::new(indexed, data, size_of::<Word>()), out)?;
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
        let row = Row::new(indexed, data, size_of::<Word>());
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
        let Some((selector, data)) = bytes.split_at_checked(SELECTOR_BYTES) else {
            return Err(RowFailure::NoSelector { input, len: bytes.len() });
        };
        let row = Row::new(&[], data, SELECTOR_BYTES);
        if let Some(plan) = self.only_plan(Key::new(selector, 0)) {
            return Ok((plan, plan.write(&plan.inputs, row, out)?));
        }
        best(self.with_prefix(selector), out, |plan, out| plan.attempt(row, out))
            .unwrap_or_else(|| Err(self.unknown(selector)))
    }

    /// With no arguments to tell rival functions apart, the return data does.
    pub fn output_by_selector<'a>(
        &'a self,
        selector: &'a [u8; SELECTOR_BYTES],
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

    /// The plan with this key, unless it has a rival or no shortcut.
    #[inline(always)]
    fn only_plan(&self, key: Key) -> Option<&Plan> {
        let at = |slot| {
            self.plans.get(self.shortcuts[slot] as usize).filter(|plan| Key::of(plan) == key)
        };
        let [first, second] = key.slots(self.shortcuts.len());
        at(first).or_else(|| at(second))
    }

    fn with_prefix(&self, selector: &[u8]) -> impl Iterator<Item = &Plan> + Clone {
        let prefix = Key::new(selector, 0).prefix;
        let start = self.plans.partition_point(|plan| Key::of(plan).prefix < prefix);
        self.plans[start..].iter().take_while(move |plan| Key::of(plan).prefix == prefix)
    }
}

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

/// What a row shows of its entry at a glance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// The first four bytes of the hash.
    prefix: u32,
    indexed: usize,
}

impl Key {
    #[inline(always)]
    fn new(selector: &[u8], indexed: usize) -> Self {
        let prefix =
            u32::from_le_bytes(*selector.first_chunk().expect("a selector has four bytes"));
        Self { prefix, indexed }
    }

    #[inline(always)]
    fn of(plan: &Plan) -> Self {
        Self::new(&plan.hash, plan.indexed)
    }

    /// Two neighbours in a table whose length is a power of two.
    #[inline(always)]
    fn slots(self, len: usize) -> [usize; 2] {
        let slot = (self.prefix as usize ^ self.indexed << 1) & (len - 1);
        [slot, slot ^ 1]
    }
}

fn mark_ambiguous(rivals: &mut [(Plan, &Entry)]) {
    if rivals.len() > 1 && Entry::any_conflict(rivals.iter().map(|(_, entry)| *entry)) {
        rivals.iter_mut().for_each(|(plan, _)| plan.is_ambiguous = true);
    }
}

fn shortcuts(plans: &[Plan]) -> Box<[u32]> {
    let mut table = vec![FREE_SLOT; (SLOTS_PER_PLAN * plans.len().max(1)).next_power_of_two()];
    let mut place = 0;
    for rivals in plans.chunk_by(|a, b| Key::of(a) == Key::of(b)) {
        let slots = Key::of(&rivals[0]).slots(table.len());
        if let ([_], Some(slot)) =
            (rivals, slots.into_iter().find(|&slot| table[slot] == FREE_SLOT))
        {
            table[slot] = place as u32;
        }
        place += rivals.len();
    }
    table.into()
}

impl Weigh for Compiled {
    fn heap_bytes(&self) -> usize {
        let plans = self.plans.iter().chain(&self.anonymous);
        let plans: usize = plans.map(|plan| size_of::<Plan>() + plan.heap_bytes()).sum();
        let problem =
            self.problem.as_ref().map_or(0, |p| size_of::<AbiProblem>() + p.cause.capacity());
        plans + size_of_val(&*self.shortcuts) + problem + 4 * ALLOCATION_OVERHEAD
    }
}
