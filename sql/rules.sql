{# The rules that the views and the dbt macros share. Keys are raw bytes, whatever the source has. #}
CREATE OR REPLACE FUNCTION _evm_unhex{{ on_cluster }} AS (text, bytes) ->
    if(length(text) < 2 * bytes, text, unhex(right(text, 2 * bytes)));

CREATE OR REPLACE FUNCTION _evm_address{{ on_cluster }} AS (address) ->
    _evm_unhex(ifNull(_evm_text(address), ''), 20);

CREATE OR REPLACE FUNCTION _evm_hash{{ on_cluster }} AS (hash) ->
    _evm_unhex(ifNull(_evm_text(hash), ''), 32);

CREATE OR REPLACE FUNCTION _evm_hex{{ on_cluster }} AS (bytes) -> concat('0x', lower(hex(bytes)));

CREATE OR REPLACE FUNCTION _evm_topics{{ on_cluster }} AS (t0, t1, t2, t3) ->
    [_evm_text(t0), _evm_text(t1), _evm_text(t2), _evm_text(t3)];

CREATE OR REPLACE FUNCTION _evm_selector_of{{ on_cluster }} AS (start) ->
    if(match(start, '^(0[xX])?[0-9a-fA-F]{8}'),
        unhex(if(substring(start, 2, 1) IN ('x', 'X'), substring(start, 3, 8), left(start, 8))),
        left(start, 4));

CREATE OR REPLACE FUNCTION _evm_selector{{ on_cluster }} AS (input) ->
    _evm_selector_of(ifNull(left(_evm_text(input), 10), ''));

{# Four hex digits and four raw bytes look alike, so the address tells which the source holds. #}
CREATE OR REPLACE FUNCTION _evm_has_selector{{ on_cluster }} AS (input, address) ->
    ifNull(length(input), 0) >= if(
        ifNull(length(address), 0) = 20 OR NOT match(ifNull(left(_evm_text(input), 8), ''), '^(0[xX])?[0-9a-fA-F]*$'),
        4, if(ifNull(substring(_evm_text(input), 2, 1), '') IN ('x', 'X'), 10, 8));

CREATE OR REPLACE FUNCTION _evm_is_call{{ on_cluster }} AS (call_type) ->
    ifNull(toString(call_type), '')
        IN ('call', 'delegate_call', 'static_call', 'delegatecall', 'staticcall');

CREATE OR REPLACE FUNCTION _evm_failed{{ on_cluster }} AS (error) -> ifNull(error, '') != '';

{# An address as people type it in a registry or a seed, or the name of a standard. #}
CREATE OR REPLACE FUNCTION _evm_listed{{ on_cluster }} AS (address) ->
    _evm_address(if(length(address) = 20, concat(address, ''),
        replaceRegexpAll(lower(concat(address, '')), '[\\s-]', '')));

CREATE OR REPLACE FUNCTION _evm_abi_source{{ on_cluster }} AS (address, abi_source_address) ->
    if(_evm_listed(abi_source_address) = '', _evm_listed(address), _evm_listed(abi_source_address));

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

CREATE OR REPLACE FUNCTION _evm_standard_abis{{ on_cluster }} AS () -> [
{% for name, abi in standards %}
    ({{ name | literal }}, {{ abi | literal }}){{ "," if not loop.last }}
{% endfor %}
];
