{# The end of stage 2 for transactions and traces: which of them are calls, and which took effect. They are sifted
   after the dedup, so that a stale version never stands in for a failed one. Logs pass as they are. #}
{% macro _rows_that_count(table, blocks=none, wanted=none, also=[], include_failed=false) %}
{% set rows = evm_decode._current(table, blocks, wanted, also | reject('eq', 'success' if table.kind == 'traces') | list) %}
{% if table.kind == 'logs' %}
{{ rows }}
{% elif table.kind == 'transactions' %}
SELECT * FROM ({{ rows }}) WHERE {{ evm_decode._has_selector() }} AND ifNull(length(_evm_address), 0) >= 20
{% else %}
SELECT * FROM ({{ rows if include_failed and 'success' not in also else evm_decode._with_success(table, rows, blocks) }})
WHERE {{ evm_decode._has_selector() }}{{ ' AND _evm_success' if not include_failed }}
    AND replaceAll(lower(ifNull(toString(_evm_call_type), '')), '_', '') IN ('call', 'callcode', 'delegatecall', 'staticcall')
{% endif %}
{% endmacro %}

{# A call took effect only if neither it nor any call above it failed, whatever their addresses. #}
{% macro _with_success(table, rows, blocks) %}
{% set transaction = 'sipHash128(ifNull(_evm_chain_id, 0), toInt64(ifNull(_evm_transaction_index, -1)), '
    ~ evm_decode._bytes('_evm_transaction_hash', 32) ~ ')' %}
{% set path = evm_decode._trace_path('_evm_trace_address') %}
SELECT calls.*,
    empty(_evm_failed_paths) OR NOT arrayExists((_evm_own, _evm_failed) -> startsWith(_evm_own, _evm_failed),
        arrayWithConstant(length(_evm_failed_paths), {{ path }}), _evm_failed_paths) AS _evm_success
FROM ({{ rows }}) AS calls
LEFT ANY JOIN (
    SELECT _evm_block_number AS _evm_failed_block, {{ transaction }} AS _evm_failed_transaction,
        groupArray({{ path }}) AS _evm_failed_paths
    FROM ({{ evm_decode._current(table, blocks, evm_decode._has_failed()) }})
    GROUP BY ALL
) AS failures ON _evm_block_number = _evm_failed_block AND {{ transaction }} = _evm_failed_transaction
{% endmacro %}

{% macro _has_failed() -%}
    ifNull(notEmpty(toString(_evm_error)), 0)
{%- endmacro %}

{# Four hex digits and four raw bytes look alike, so the address tells which the source holds. #}
{% macro _has_selector() -%}
    ifNull(length(_evm_input) >= 10 OR length(_evm_input) >= 4
        AND (length(_evm_address) = 20 OR NOT match(left(_evm_input, 10), '^(0[xX])?[0-9a-fA-F]{0,7}$')), 0)
{%- endmacro %}
