//! Bounds what one ABI may hold. A few bytes of text make hundreds of bytes of decoder, so the
//! limit on the text alone does not bound memory.

use super::{AbiProblem, Param, Type};

/// The largest real contracts have about a thousand.
pub(super) const MAX_ENTRIES: usize = 50_000;

/// Parameters, fields of tuples and levels of arrays, in all entries together.
pub(super) const MAX_PARAMS: usize = 250_000;

/// A name that is copied counts as one more parameter for each so many bytes.
pub(super) const NAME_BYTES_PER_PARAM: usize = 128;

#[derive(Default)]
pub(super) struct Budget {
    entries: usize,
    params: usize,
}

impl Budget {
    /// Counts an entry, readable or not, and returns its position from 1.
    pub fn count_entry(&mut self) -> Result<usize, AbiProblem> {
        self.entries += 1;
        self.check().map(|()| self.entries)
    }

    pub fn count_params(&mut self, count: usize) -> Result<(), AbiProblem> {
        self.params += count;
        self.check()
    }

    pub fn check(&self) -> Result<(), AbiProblem> {
        if self.entries > MAX_ENTRIES {
            return Err(too_many_entries());
        }
        if self.params > MAX_PARAMS {
            return Err(AbiProblem::over_limit("it has over 250,000 parameters"));
        }
        Ok(())
    }
}

pub(super) fn too_many_entries() -> AbiProblem {
    AbiProblem::over_limit("it has over 50,000 entries")
}

/// What a copy of this parameter counts for.
pub(super) fn cost_of_copy(param: &Param) -> usize {
    let (mut ty, mut cost) = (&param.ty, 1 + param.name.len() / NAME_BYTES_PER_PARAM);
    while let Type::Array(element, _) = ty {
        (ty, cost) = (element, cost + 1);
    }
    match ty {
        Type::Tuple(fields) => cost + fields.iter().map(cost_of_copy).sum::<usize>(),
        _ => cost,
    }
}
