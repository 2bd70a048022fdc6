{# The end of stage 2 for transactions and traces: which of them are calls, and which took effect.
   They are sifted after the dedup, so that a stale version never stands in for a failed one. #}
{% macro _calls_that_count(job, rows) %}
{% if job.table.kind == 'transactions' %}
SELECT * FROM ({{ rows }}) WHERE {{ evm_decode._has_selector() }} AND ifNull(length(_evm_address), 0) >= 20
{% else %}
SELECT * FROM ({{ evm_decode._with_success(job, rows) if job.drops == 'reverted' or 'success' in job.extra_columns else rows }})
WHERE {{ evm_decode._has_selector() }}
    AND replaceAll(lower(ifNull(toString(_evm_call_type), '')), '_', '') IN ('call', 'callcode', 'delegatecall', 'staticcall')
    AND {{ {'reverted': '_evm_success', 'failed': 'NOT ' ~ evm_decode._has_failed(), 'nothing': '1'}[job.drops] }}
{% endif %}
{% endmacro %}


{% macro _has_failed() -%}
    ifNull(notEmpty(toString(_evm_error)), 0)
{%- endmacro %}


{# A call took effect only if neither it nor any call above it failed, whatever their addresses. #}
{% macro _with_success(job, rows) %}
{% set transaction = "sipHash128(ifNull(_evm_chain_id, 0), toInt64(ifNull(_evm_transaction_index, -1)), ifNull(concat(_evm_transaction_hash, ''), ''))" %}
{% set path = evm_decode._trace_path('_evm_trace_address') %}
SELECT calls.*,
    empty(_evm_failed_paths) OR NOT arrayExists((_evm_own, _evm_failed) -> startsWith(_evm_own, _evm_failed),
        arrayWithConstant(length(_evm_failed_paths), {{ path }}), _evm_failed_paths) AS _evm_success
FROM ({{ rows }}) AS calls
LEFT ANY JOIN (
    SELECT _evm_block_number AS _evm_failed_block, {{ transaction }} AS _evm_failed_transaction, groupArray({{ path }}) AS _evm_failed_paths
    FROM ({{ evm_decode._current(dict(job, wanted=evm_decode._has_failed(), seeks_failures=true, is_sparse=false, also_read=[])) }})
    GROUP BY ALL
) AS failures ON _evm_block_number = _evm_failed_block AND {{ transaction }} = _evm_failed_transaction
{% endmacro %}
