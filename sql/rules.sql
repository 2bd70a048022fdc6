{# The rules that the views and the dbt macros share. Keys are raw bytes, whatever the source has.
   An argument is pasted in wherever it is used, and planning pays for each copy: keep these flat. #}
CREATE OR REPLACE FUNCTION _evm_address{{ on_cluster }} AS (address) ->
    ifNull(if(length(address) < 40, concat(address, ''), unhex(right(address, 40))), '');

CREATE OR REPLACE FUNCTION _evm_hash{{ on_cluster }} AS (hash) ->
    ifNull(if(length(hash) < 64, concat(hash, ''), unhex(right(hash, 64))), '');

CREATE OR REPLACE FUNCTION _evm_hex{{ on_cluster }} AS (bytes) -> concat('0x', lower(hex(bytes)));

CREATE OR REPLACE FUNCTION _evm_topics{{ on_cluster }} AS (t0, t1, t2, t3) ->
    [_evm_text(t0), _evm_text(t1), _evm_text(t2), _evm_text(t3)];

CREATE OR REPLACE FUNCTION _evm_selector_of{{ on_cluster }} AS (start, digits) ->
    ifNull(if(digits = '', left(start, 4), unhex(digits)), '');

CREATE OR REPLACE FUNCTION _evm_selector{{ on_cluster }} AS (input) ->
    _evm_selector_of(input, extract(left(input, 10), '^(?:0[xX])?([0-9a-fA-F]{8})'));

{# Four hex digits and four raw bytes look alike, so the address tells which the source holds. #}
CREATE OR REPLACE FUNCTION _evm_has_selector{{ on_cluster }} AS (input, address) ->
    ifNull(length(input) >= 10 OR (length(input) >= 4
        AND (length(address) = 20 OR NOT match(left(input, 10), '^(0[xX])?[0-9a-fA-F]{0,7}$'))), 0);

CREATE OR REPLACE FUNCTION _evm_is_call{{ on_cluster }} AS (call_type) ->
    ifNull(toString(call_type), '')
        IN ('call', 'delegate_call', 'static_call', 'delegatecall', 'staticcall');

CREATE OR REPLACE FUNCTION _evm_failed{{ on_cluster }} AS (error) -> ifNull(error, '') != '';

{# Tells transactions apart where their index is NULL, and elsewhere costs a sort nearly nothing. #}
CREATE OR REPLACE FUNCTION _evm_unindexed{{ on_cluster }} AS (index, hash) ->
    if(index IS NULL, ifNull(_evm_text(hash), ''), '');

{# A trace address as text that starts with that of every call above it: 0_2_ for [0, 2]. #}
CREATE OR REPLACE FUNCTION _evm_trace_path{{ on_cluster }} AS (trace_address) ->
    arrayStringConcat(arrayMap(_evm_x -> concat(_evm_x, '_'),
        extractAll(ifNull(toString(trace_address), ''), '[0-9]+')));

{# An address as people type it in a registry or a seed, or the name of a standard. #}
CREATE OR REPLACE FUNCTION _evm_listed{{ on_cluster }} AS (address) ->
    ifNull(multiIf(
        length(address) >= 40, unhex(extract(address, '([0-9a-fA-F]{40})\\s*$')),
        length(address) = 20, concat(address, ''),
        replaceRegexpAll(lower(address), '[\\s-]', '')), '');

CREATE OR REPLACE FUNCTION _evm_abi_source{{ on_cluster }} AS (address, abi_source_address) ->
    ifNull(nullIf(_evm_listed(abi_source_address), ''), _evm_listed(address));

{# Text that is not JSON becomes a value that spoils only its own entry. #}
CREATE OR REPLACE FUNCTION _evm_params{{ on_cluster }} AS (params) ->
    multiIf(ifNull(params, '') = '', '[]', isValidJSON(ifNull(params, '')), ifNull(params, ''), '0');

CREATE OR REPLACE FUNCTION _evm_event_entry{{ on_cluster }} AS (name, anonymous, params) ->
    concat('{"type":"event","name":', toJSONString(ifNull(name, '')),
        ',"anonymous":', if(lower(ifNull(toString(anonymous), '')) IN ('1', 'true'), 'true', 'false'),
        ',"inputs":', _evm_params(params), '}');

CREATE OR REPLACE FUNCTION _evm_function_entry{{ on_cluster }} AS (name, inputs, outputs) ->
    concat('{"type":"function","name":', toJSONString(ifNull(name, '')),
        ',"inputs":', _evm_params(inputs), ',"outputs":', _evm_params(outputs), '}');

{# One ABI from pairs of a rank and entries. Among rivals the decoder takes the first, so the
   order must not depend on how the rows were read. #}
CREATE OR REPLACE FUNCTION _evm_abi_of{{ on_cluster }} AS (ranked) ->
    concat('[', arrayStringConcat(arrayMap(_evm_x -> _evm_x.2, arraySort(ranked)), ','), ']');

{# Pairs of a selector and the entries that it needs, without brackets. The empty selector
   stands for all others. #}
CREATE OR REPLACE FUNCTION _evm_entries{{ on_cluster }} AS (kind, abi) ->
    arrayMap(_evm_x -> (_evm_x.1, substring(_evm_x.2, 2, length(_evm_x.2) - 2)),
        CAST(_evm_abi_excerpts(kind, abi) AS Array(Tuple(String, String))));

CREATE OR REPLACE FUNCTION _evm_entry_name{{ on_cluster }} AS (entries) ->
    extract(entries, '^(?:"[a-z]+ |."type":"[a-z]+","name":")([^("]*)');

CREATE OR REPLACE FUNCTION _evm_standard_abis{{ on_cluster }} AS () -> [
{% for name, abi in standards %}
    ({{ name | literal }}, {{ abi | literal }}){{ "," if not loop.last }}
{% endfor %}
];
