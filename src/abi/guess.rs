//! Reads a signature from a public dump, which says neither its kind nor what is indexed.

use super::budget::{Budget, NAME_BYTES_PER_PARAM, cost_of_copy};
use super::entry::is_identifier;
use super::params::{Definitions, ParamReader};
use super::tokens::Tokens;
use super::{AbiProblem, Entry, Kind, Param, Scalar, Type};

/// A log has at most four topics, and the first is the event's hash.
const MAX_INDEXED: usize = 3;

/// Only the likeliest parameters are tried as topics.
const MAX_CANDIDATES: usize = 8;

/// For each count of topics. A row tries them in turn, until one decodes with no warning.
const MAX_PLACEMENTS: usize = 8;

/// The function, the error, and the events with each plausible choice of indexed parameters,
/// the likeliest first.
pub(super) fn read(signature: &str, budget: &mut Budget) -> Result<Vec<Entry>, AbiProblem> {
    let (tokens, definitions) = (&mut Tokens::new(signature), &mut Definitions::default());
    let name = tokens.word().filter(|name| is_identifier(name));
    let name = name.ok_or_else(AbiProblem::no_identifier)?;
    let inputs = ParamReader { definitions, budget }.params(tokens, 0)?;
    if !tokens.peek().is_empty() {
        return Err(tokens.expected("the end of the signature"));
    }
    let others = [Kind::Function, Kind::Error].map(|kind| (kind, Vec::new()));
    let events = placements(&inputs).into_iter().map(|indexed| (Kind::Event, indexed));
    let cost =
        1 + name.len() / NAME_BYTES_PER_PARAM + inputs.iter().map(cost_of_copy).sum::<usize>();
    let entry = |(kind, indexed): (Kind, Vec<usize>)| {
        budget.count_params(cost)?;
        let mut inputs = inputs.clone();
        inputs.iter_mut().enumerate().for_each(|(at, param)| param.indexed = indexed.contains(&at));
        Ok(Entry::new(kind, name, inputs))
    };
    others.into_iter().chain(events).map(entry).collect()
}

/// Sets of positions, by their size and then by their plausibility.
fn placements(inputs: &[Param]) -> Vec<Vec<usize>> {
    let cost = |at: &usize| unlikeliness(&inputs[*at].ty) + at;
    let mut candidates: Vec<_> = (0..inputs.len()).collect();
    candidates.sort_by_key(cost);
    candidates.truncate(MAX_CANDIDATES);
    let of_size = |size: usize| {
        let subsets =
            (0..1_u32 << candidates.len()).filter(|set| set.count_ones() as usize == size);
        let members = |set: u32| -> Vec<usize> {
            candidates
                .iter()
                .zip(0..)
                .filter(|(_, bit)| set >> bit & 1 == 1)
                .map(|(at, _)| *at)
                .collect()
        };
        let mut sets: Vec<_> = subsets.map(members).collect();
        sets.sort_by_key(|set| set.iter().map(cost).sum::<usize>());
        sets.into_iter().take(MAX_PLACEMENTS)
    };
    (0..=MAX_INDEXED).flat_map(of_size).collect()
}

/// How seldom a type is indexed, in places: authors index the first parameters, and those that
/// identify something. A value that is only hashed into its topic comes last.
fn unlikeliness(ty: &Type) -> usize {
    match ty {
        Type::Scalar(Scalar::Address | Scalar::Bytes { .. }) => 0,
        Type::Scalar(_) => 6,
        _ => 16,
    }
}
