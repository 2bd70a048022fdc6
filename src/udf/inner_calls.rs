//! The answer of `_evm_inner_calls`: a map, which its SQL wrapper turns into typed tuples.

use std::fmt::Write;

use crate::decode::inner::{Call, Calls};
use crate::decode::{Params, write_hex};

/// The other half of `write`. `{}` stands for the executable's result, which must be named once:
/// ClickHouse would run it for each mention.
#[cfg(feature = "cli")]
pub(super) const AS_TUPLES: &str = "CAST(arrayMap(
        _evm_x -> (splitByChar(' ', _evm_x.1)[1], splitByChar(' ', _evm_x.1)[2],
            splitByChar(' ', _evm_x.1)[3], _evm_x.2),
        CAST({} AS Array(Tuple(String, String))))
    AS Array(Tuple(path Array(UInt32), to String, value UInt256, input String)))";

/// A limit is told by one more element, the only one with an empty path. Its input is the error.
pub(super) fn write(calls: &Calls, out: &mut Params) {
    calls.listed.iter().for_each(|call| write_call(call, out));
    if let Some(limit) = calls.limit {
        out.push(b"[]  0", limit.error().as_bytes());
    }
}

/// The key is the path, the address and the value with spaces between them. The value is the input.
fn write_call(call: &Call, out: &mut Params) {
    let path: Vec<_> = call.path.iter().map(u32::to_string).collect();
    let to = call.to.map(|to| format!("{to:#x}")).unwrap_or_default();
    write!(out.keys, "[{}] {to} {}", path.join(","), call.value).expect("writing to memory");
    out.keys.finish();
    write_hex(&mut out.values, call.input);
    out.values.finish();
}
