//! The SQL functions that users call, which wrap the executable ones.
//! Names that start with an underscore are internal.

use super::table::Job;
use super::{Argument, FUNCTIONS, Function, Holds, VERSION, inner_calls};

/// A name, and what follows `AS`.
type Definition = (&'static str, &'static str);

const HELPERS: [Definition; 6] = [
    // ClickHouse casts an argument to the type in the XML, which cuts the trailing zero bytes off
    // a FixedString, or it does not cast, and cannot send the type of NULL or []. concat mends
    // both. The conditions are decided when the query is analysed, so plain strings are not copied.
    (
        "_evm_text",
        r"(x) ->
    if(match(toTypeName(x), '\\bString\\b'), x, concat(ifNull(x, ''), ''))",
    ),
    (
        "_evm_texts",
        r"(xs) ->
    if(match(toTypeName(xs), '\\bString\\b'), ifNull(xs, []),
        CAST(arrayMap(_evm_x -> concat(ifNull(_evm_x, ''), ''), ifNull(xs, [])) AS Array(String)))",
    ),
    // These two are `abi_index::bucket_key`. 0x7830 is "0x", and the bit 0x20 makes a letter small.
    (
        "_evm_skip_prefix",
        "(start) ->
    toUInt32(if(toUInt16(start) = 0x7830, bitShiftRight(start, 16), start))",
    ),
    (
        "_evm_bucket_key",
        "(text) ->
    _evm_skip_prefix(bitOr(ifNull(reinterpretAsUInt64(text), 0), 0x2020202020202020))",
    ),
    (
        "_evm_bucket",
        "(buckets, text) ->
    buckets[_evm_bucket_key(text) % toUInt32(length(buckets)) + 1]",
    ),
    // ClickHouse would copy a constant ABI for every row. It becomes a hash table instead, and a
    // row is sent only its bucket. isConstant would not do as the condition: it is decided too
    // late, and memory for all the copies is reserved even though they are never made.
    (
        "_evm_abi_for",
        "(kind, text, abi) ->
    if(startsWith(toColumnTypeName(abi), 'Const'),
        _evm_bucket(_evm_abi_index(kind, CAST(abi AS Nullable(String))), text),
        CAST(abi AS Nullable(String)))",
    ),
];

/// Goldsky's form, in which the topics are one comma-separated string.
const GOLDSKY: [Definition; 3] = [
    (
        "_evm_as_goldsky",
        "(log) ->
    CAST((tupleElement(log, 'name'), tupleElement(log, 'name'), mapValues(tupleElement(log, 'params')))
        AS Tuple(name String, event_signature String, event_params Array(String)))",
    ),
    (
        "evm_log_decode",
        "(abi_json, topics, data) ->
    _evm_as_goldsky(evm_inspect_log(
        splitByChar(',', replaceAll(concat(ifNull(topics, ''), ''), ' ', '')), data, abi_json))",
    ),
    (
        "_gs_log_decode",
        "(abi_json, topics, data) ->
    evm_log_decode(abi_json, topics, data)",
    ),
];

/// The name of each, and what follows `AS`. One may call those before it.
pub fn sql_functions() -> Vec<(&'static str, String)> {
    let written = |(name, lambda): Definition| (name, lambda.to_owned());
    let public = FUNCTIONS.iter().filter(|function| function.is_public());
    let definitions = HELPERS.map(written).into_iter();
    let definitions = definitions.chain(public.map(|function| (function.name, wrapper(function))));
    let version = ("_evm_sql_version", format!("() -> '{VERSION}'"));
    definitions.chain(GOLDSKY.map(written)).chain([version]).collect()
}

fn wrapper(function: &Function) -> String {
    let list = |item: &dyn Fn(&Argument) -> String| {
        function.arguments.iter().map(item).collect::<Vec<_>>().join(", ")
    };
    let parameters = list(&|argument| argument.name.into());
    let arguments = list(&|argument| as_sent(argument, &function.arguments[0]));
    let call = format!("{}({arguments})", function.executable_name());
    let body = match function.job {
        Job::InnerCalls => inner_calls::AS_TUPLES.replace("{}", &call),
        _ => call,
    };
    format!("({parameters}) ->\n    {body}")
}

/// `first` is the argument that starts with the row's selector.
fn as_sent(argument: &Argument, first: &Argument) -> String {
    let name = argument.name;
    match argument.holds {
        Holds::Topics => format!("_evm_texts({name})"),
        Holds::Text | Holds::Keyword => format!("_evm_text({name})"),
        Holds::Abi(kind) => {
            let item = if first.holds == Holds::Topics { "[1]" } else { "" };
            format!("_evm_abi_for('{}', {}{item}, {name})", kind.keyword(), as_sent(first, first))
        }
    }
}
