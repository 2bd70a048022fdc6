//! Bytes to text. This module writes into a caller's buffers and knows no wire format.

mod cache;
mod column;
mod compiled;
mod decimal;
mod flat;
mod hex;
pub mod inner;
mod input;
mod layout;
mod outcome;
mod plan;
mod scalar;
mod string;
mod type_list;
mod walk;

pub use cache::{Cache, CacheKey, Labelled, Weigh};
pub use column::{Params, Texts};
pub use layout::{MAX_DATA_BYTES, MAX_DEPTH};
pub use outcome::Outcome;
pub use scalar::write_hex;
pub use walk::TEXT_PER_INPUT_BYTE;

use crate::abi::{Kind, MAX_ABI_BYTES};
use compiled::Compiled;
use input::{read_calldata, read_data, read_topics};
use outcome::{Input, RowFailure};
use scalar::Word;

/// The bound on one cache. A process that serves one function fills only one.
pub const CACHE_BYTES: usize = 64 << 20;

/// Decodes rows. Each method appends all of a row's parameters to `out`, or none.
/// NULL arguments are passed as empty ones.
pub struct Decoder {
    events: Cache<Compiled>,
    functions: Cache<Compiled>,
    errors: Cache<Compiled>,
    type_lists: Cache<Compiled>,
    topics: Vec<Word>,
    calldata: Vec<u8>,
    data: Vec<u8>,
}

impl Default for Decoder {
    fn default() -> Self {
        let [events, functions, errors, type_lists] = [CACHE_BYTES; 4].map(Cache::new);
        let (topics, calldata, data) = Default::default();
        Self { events, functions, errors, type_lists, topics, calldata, data }
    }
}

impl Decoder {
    /// Call it before labels come to stand for other ABIs.
    pub fn forget_labels(&mut self) {
        [&mut self.events, &mut self.functions, &mut self.errors]
            .into_iter()
            .for_each(Cache::forget_labels);
    }

    #[inline(always)]
    pub fn log<'t>(
        &mut self,
        topics: impl Iterator<Item = &'t [u8]>,
        data: &[u8],
        abi: impl CacheKey,
        out: &mut Params,
    ) -> Outcome<'_> {
        let abi = compiled(&mut self.events, abi, Kind::Event)?;
        abi.check()?;
        let form = read_topics(topics, &mut self.topics)?;
        let data = read_data(data, form, Input::Data, &mut self.data)?;
        abi.log(&self.topics, data, out)
    }

    #[inline(always)]
    pub fn call<'a>(
        &'a mut self,
        input: &'a [u8],
        abi: impl CacheKey,
        out: &mut Params,
    ) -> Outcome<'a> {
        let abi = compiled(&mut self.functions, abi, Kind::Function)?;
        abi.check()?;
        let (calldata, _) = read_calldata(input, Input::Calldata, &mut self.calldata)?;
        abi.call(calldata, Input::Calldata, out).map(|(plan, warnings)| plan.decoded(warnings))
    }

    pub fn output<'a>(
        &'a mut self,
        input: &'a [u8],
        output: &[u8],
        abi: impl CacheKey,
        out: &mut Params,
    ) -> Outcome<'a> {
        let abi = compiled(&mut self.functions, abi, Kind::Function)?;
        abi.check()?;
        let (calldata, form) = read_calldata(input, Input::Calldata, &mut self.calldata)?;
        if let Ok(selector) = calldata.try_into() {
            let data = read_data(output, form, Input::ReturnData, &mut self.data);
            return abi.output_by_selector(selector, data, out);
        }
        let start = out.keys.count();
        let (plan, _) = abi.call(calldata, Input::Calldata, out)?;
        out.truncate(start);
        let data = read_data(output, form, Input::ReturnData, &mut self.data)?;
        plan.output(data, out).map(|(plan, warnings)| plan.decoded(warnings))
    }

    /// Input that is no calldata, such as damaged hex, holds no calls.
    pub fn inner_calls<'a>(&'a mut self, to: &[u8], input: &'a [u8]) -> inner::Calls<'a> {
        match read_calldata(input, Input::Calldata, &mut self.calldata) {
            Ok((calldata, _)) => inner::calls(to, calldata),
            Err(RowFailure::InputTooLong(_)) => {
                inner::Calls { listed: Vec::new(), limit: Some(inner::Limit::Input) }
            }
            Err(_) => inner::Calls::default(),
        }
    }

    /// Bytes without a selector, as Solidity's `abi.decode` reads them.
    pub fn params(&mut self, data: &[u8], types: &[u8], out: &mut Params) -> Outcome<'_> {
        if types.len() > MAX_ABI_BYTES {
            return Err(RowFailure::AbiTooLong);
        }
        let types = self.type_lists.get_or_make(types, || Compiled::from_type_list(types));
        let plan = types.sole_plan()?;
        let (data, _) = read_calldata(data, Input::Data, &mut self.data)?;
        plan.params(data, out)
    }

    /// The ABI's own faults matter only if the revert is not a built-in one.
    pub fn revert<'a>(
        &'a mut self,
        data: &'a [u8],
        abi: impl CacheKey,
        out: &mut Params,
    ) -> Outcome<'a> {
        let too_long = abi.text().len() > MAX_ABI_BYTES;
        let abi = match too_long {
            true => compiled(&mut self.errors, b"", Kind::Error)?,
            false => compiled(&mut self.errors, abi, Kind::Error)?,
        };
        let (bytes, _) = read_calldata(data, Input::RevertData, &mut self.calldata)?;
        match abi.call(bytes, Input::RevertData, out) {
            Ok((plan, warnings)) => Ok(plan.decoded(warnings)),
            Err(RowFailure::NoAbi) if too_long => Err(RowFailure::AbiTooLong),
            Err(failure) => Err(failure),
        }
    }
}

#[inline(always)]
fn compiled(
    cache: &mut Cache<Compiled>,
    abi: impl CacheKey,
    kind: Kind,
) -> Result<&Compiled, RowFailure<'static>> {
    if abi.text().len() > MAX_ABI_BYTES {
        return Err(RowFailure::AbiTooLong);
    }
    Ok(cache.get_or_make(abi, || Compiled::new(abi.text(), kind)))
}
