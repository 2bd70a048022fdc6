{# The SQL functions of evm-decode. Names that start with an underscore are internal. #}
{# ClickHouse casts an argument to the type in the XML, which cuts the trailing zero bytes off a
   FixedString, or it does not cast, and cannot send the type of NULL or []. concat mends both.
   The conditions are decided when the query is analysed, so plain strings are not copied. #}
CREATE OR REPLACE FUNCTION _evm_text{{ on_cluster }} AS (x) ->
    if(match(toTypeName(x), '\\bString\\b'), x, concat(ifNull(x, ''), ''));

CREATE OR REPLACE FUNCTION _evm_texts{{ on_cluster }} AS (xs) ->
    if(match(toTypeName(xs), '\\bString\\b'), ifNull(xs, []),
        CAST(arrayMap(_evm_x -> concat(ifNull(_evm_x, ''), ''), ifNull(xs, [])) AS Array(String)));

{# Four bytes of a topic or of calldata, after any 0x, with letter case folded. It is the same
   function as bucket_key in the program. #}
CREATE OR REPLACE FUNCTION _evm_skip_prefix{{ on_cluster }} AS (start) ->
    toUInt32(if(toUInt16(start) = 0x7830, bitShiftRight(start, 16), start));

CREATE OR REPLACE FUNCTION _evm_bucket_key{{ on_cluster }} AS (text) ->
    _evm_skip_prefix(bitOr(ifNull(reinterpretAsUInt64(text), 0), 0x2020202020202020));

CREATE OR REPLACE FUNCTION _evm_bucket{{ on_cluster }} AS (buckets, text) ->
    buckets[_evm_bucket_key(text) % toUInt32(length(buckets)) + 1];

{# ClickHouse would copy a constant ABI for every row. It becomes a hash table instead, and a row
   is sent only its bucket. isConstant would not do as the condition: it is decided too late, and
   memory for all the copies is reserved even though they are never made. #}
CREATE OR REPLACE FUNCTION _evm_abi_for{{ on_cluster }} AS (kind, text, abi) ->
    if(startsWith(toColumnTypeName(abi), 'Const'),
        _evm_bucket(_evm_abi_index(kind, CAST(abi AS Nullable(String))), text),
        CAST(abi AS Nullable(String)));

CREATE OR REPLACE FUNCTION evm_decode_log{{ on_cluster }} AS (topics, data, abi_json) ->
    _evm_decode_log(_evm_texts(topics), _evm_text(data),
        _evm_abi_for('event', _evm_texts(topics)[1], abi_json));

CREATE OR REPLACE FUNCTION evm_inspect_log{{ on_cluster }} AS (topics, data, abi_json) ->
    _evm_inspect_log(_evm_texts(topics), _evm_text(data),
        _evm_abi_for('event', _evm_texts(topics)[1], abi_json));

CREATE OR REPLACE FUNCTION evm_decode_call{{ on_cluster }} AS (input, abi_json) ->
    _evm_decode_call(_evm_text(input), _evm_abi_for('function', _evm_text(input), abi_json));

CREATE OR REPLACE FUNCTION evm_inspect_call{{ on_cluster }} AS (input, abi_json) ->
    _evm_inspect_call(_evm_text(input), _evm_abi_for('function', _evm_text(input), abi_json));

CREATE OR REPLACE FUNCTION evm_decode_output{{ on_cluster }} AS (input, output, abi_json) ->
    _evm_decode_output(_evm_text(input), _evm_text(output),
        _evm_abi_for('function', _evm_text(input), abi_json));

CREATE OR REPLACE FUNCTION evm_inspect_output{{ on_cluster }} AS (input, output, abi_json) ->
    _evm_inspect_output(_evm_text(input), _evm_text(output),
        _evm_abi_for('function', _evm_text(input), abi_json));

CREATE OR REPLACE FUNCTION evm_decode_revert{{ on_cluster }} AS (data, abi_json) ->
    _evm_decode_revert(_evm_text(data), _evm_abi_for('error', _evm_text(data), abi_json));

CREATE OR REPLACE FUNCTION evm_inspect_revert{{ on_cluster }} AS (data, abi_json) ->
    _evm_inspect_revert(_evm_text(data), _evm_abi_for('error', _evm_text(data), abi_json));

{# Goldsky's form, in which the topics are one comma-separated string. #}
CREATE OR REPLACE FUNCTION _evm_as_goldsky{{ on_cluster }} AS (log) ->
    CAST((tupleElement(log, 'name'), tupleElement(log, 'name'), mapValues(tupleElement(log, 'params')))
        AS Tuple(name String, event_signature String, event_params Array(String)));

CREATE OR REPLACE FUNCTION evm_log_decode{{ on_cluster }} AS (abi_json, topics, data) ->
    _evm_as_goldsky(evm_inspect_log(
        splitByChar(',', replaceAll(concat(ifNull(topics, ''), ''), ' ', '')), data, abi_json));

CREATE OR REPLACE FUNCTION _gs_log_decode{{ on_cluster }} AS (abi_json, topics, data) ->
    evm_log_decode(abi_json, topics, data);
