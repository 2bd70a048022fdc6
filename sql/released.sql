{# The SQL functions that the dbt package of release 0.1 calls. Nothing else does, and they cannot change. #}
CREATE OR REPLACE FUNCTION _evm_address{{ target.cluster }} AS (address) ->
    ifNull(if(length(address) < 40, concat(address, ''), unhex(right(address, 40))), '');

CREATE OR REPLACE FUNCTION _evm_hash{{ target.cluster }} AS (hash) ->
    ifNull(if(length(hash) < 64, concat(hash, ''), unhex(right(hash, 64))), '');

CREATE OR REPLACE FUNCTION _evm_hex{{ target.cluster }} AS (bytes) -> concat('0x', lower(hex(bytes)));

CREATE OR REPLACE FUNCTION _evm_topics{{ target.cluster }} AS (t0, t1, t2, t3) ->
    [_evm_text(t0), _evm_text(t1), _evm_text(t2), _evm_text(t3)];

CREATE OR REPLACE FUNCTION _evm_selector_of{{ target.cluster }} AS (start, digits) ->
    ifNull(if(digits = '', left(start, 4), unhex(digits)), '');

CREATE OR REPLACE FUNCTION _evm_selector{{ target.cluster }} AS (input) ->
    _evm_selector_of(input, extract(left(input, 10), '^(?:0[xX])?([0-9a-fA-F]{8})'));

CREATE OR REPLACE FUNCTION _evm_has_selector{{ target.cluster }} AS (input, address) ->
    ifNull(length(input) >= 10 OR (length(input) >= 4
        AND (length(address) = 20 OR NOT match(left(input, 10), '^(0[xX])?[0-9a-fA-F]{0,7}$'))), 0);

CREATE OR REPLACE FUNCTION _evm_is_call{{ target.cluster }} AS (call_type) ->
    ifNull(toString(call_type), '')
        IN ('call', 'delegate_call', 'static_call', 'delegatecall', 'staticcall');

CREATE OR REPLACE FUNCTION _evm_failed{{ target.cluster }} AS (error) -> ifNull(error, '') != '';

CREATE OR REPLACE FUNCTION _evm_unindexed{{ target.cluster }} AS (index, hash) ->
    if(index IS NULL, ifNull(_evm_text(hash), ''), '');

CREATE OR REPLACE FUNCTION _evm_trace_path{{ target.cluster }} AS (trace_address) ->
    arrayStringConcat(arrayMap(_evm_x -> concat(_evm_x, '_'),
        extractAll(ifNull(toString(trace_address), ''), '[0-9]+')));

CREATE OR REPLACE FUNCTION _evm_listed{{ target.cluster }} AS (address) ->
    ifNull(multiIf(
        length(address) >= 40, unhex(extract(address, '([0-9a-fA-F]{40})\\s*$')),
        length(address) = 20, concat(address, ''),
        replaceRegexpAll(lower(address), '[\\s-]', '')), '');

CREATE OR REPLACE FUNCTION _evm_abi_source{{ target.cluster }} AS (address, abi_source_address) ->
    ifNull(nullIf(_evm_listed(abi_source_address), ''), _evm_listed(address));

CREATE OR REPLACE FUNCTION _evm_params{{ target.cluster }} AS (params) ->
    multiIf(ifNull(params, '') = '', '[]', isValidJSON(ifNull(params, '')), ifNull(params, ''), '0');

CREATE OR REPLACE FUNCTION _evm_event_entry{{ target.cluster }} AS (name, anonymous, params) ->
    concat('{"type":"event","name":', toJSONString(ifNull(name, '')),
        ',"anonymous":', if(lower(ifNull(toString(anonymous), '')) IN ('1', 'true'), 'true', 'false'),
        ',"inputs":', _evm_params(params), '}');

CREATE OR REPLACE FUNCTION _evm_function_entry{{ target.cluster }} AS (name, inputs, outputs) ->
    concat('{"type":"function","name":', toJSONString(ifNull(name, '')),
        ',"inputs":', _evm_params(inputs), ',"outputs":', _evm_params(outputs), '}');

CREATE OR REPLACE FUNCTION _evm_abi_of{{ target.cluster }} AS (ranked) ->
    concat('[', arrayStringConcat(arrayMap(_evm_x -> _evm_x.2, arraySort(ranked)), ','), ']');

CREATE OR REPLACE FUNCTION _evm_entries{{ target.cluster }} AS (kind, abi) ->
    arrayMap(_evm_x -> (_evm_x.1, substring(_evm_x.2, 2, length(_evm_x.2) - 2)),
        CAST(_evm_abi_excerpts(kind, abi) AS Array(Tuple(String, String))));

CREATE OR REPLACE FUNCTION _evm_entry_name{{ target.cluster }} AS (entries) ->
    extract(entries, '^(?:"[a-z]+ |."type":"[a-z]+","name":")([^("]*)');

CREATE OR REPLACE FUNCTION _evm_standard_abis{{ target.cluster }} AS () -> [
{% for name, abi in standards %}
    ({{ evm_decode._literal(name) }}, {{ evm_decode._literal(abi) }}){{ "," if not loop.last }}
{% endfor %}
];
