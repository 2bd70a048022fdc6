{# The end of the stage current for transactions and traces: which of them are calls, and which took effect. They are
   sifted after the dedup, so that a stale version never stands in for a failed one. #}

{# Named queries that end in _calls. #}
{% macro _calls(job, columns) %}
{% set table = job.table %}
{% set is_call = evm_decode._has_selector() ~ '\nAND ' ~ ('ifNull(length(_evm_address), 0) >= 20' if table.kind == 'transactions'
    else evm_decode._word('_evm_call_type') ~ " IN ('call', 'callcode', 'delegatecall', 'staticcall')") %}
{% set needs_success = table.kind == 'traces' and (not job.include_failed or 'success' in (job.extra_columns or [])) %}
{% set may_have_failed = not job.include_failed and (table.kind == 'traces' or 'success' in table.names) %}
{% if needs_success %}
{{ evm_decode._traces(table, columns, job.blocks, job.wanted) }},
{% else %}
{{ evm_decode._current(table, columns, job.blocks, job.wanted) }},
{% endif %}

_calls AS (
    SELECT * FROM {{ '_traces' if needs_success else '_current' }}
    {{ evm_decode._where([is_call, may_have_failed and ('_evm_success' if needs_success else 'NOT ' ~ evm_decode._has_failed())]) }}
)
{%- endmacro %}

{# Named queries that end in _traces, which adds _evm_success. A call took effect only if neither it nor any call
   above it failed, whatever their addresses. #}
{% macro _traces(table, columns, blocks, wanted) %}
{% set transaction = 'sipHash128(' ~ evm_decode._chain_number(table) ~ ', toInt64(ifNull(_evm_transaction_index, -1)), '
    ~ evm_decode._bytes_of(table, 'transaction_hash') ~ ')' %}
{% set path = evm_decode._trace_path('_evm_trace_address') %}
{% set read = dict(columns, _evm_is_wanted='ifNull(' ~ wanted ~ ', 0)') if wanted else columns %}
{{ evm_decode._current(table, read, blocks, wanted and '(' ~ wanted ~ ' OR ' ~ evm_decode._has_failed() ~ ')') }},

_failures AS (
    SELECT _evm_block_number AS failed_block, {{ transaction }} AS failed_transaction,
        groupArray({{ path }}) AS failed_paths
    FROM _current
    WHERE {{ evm_decode._has_failed() }}
    GROUP BY failed_block, failed_transaction
),

_traces AS (
    SELECT {{ evm_decode._list(columns) }},
        empty(failed_paths) OR NOT arrayExists((own, failed) -> startsWith(own, failed),
            arrayWithConstant(length(failed_paths), {{ path }}), failed_paths) AS _evm_success
    FROM _current
    LEFT ANY JOIN _failures ON _evm_block_number = failed_block AND {{ transaction }} = failed_transaction
    {{ evm_decode._where([wanted and '_evm_is_wanted']) }}
)
{%- endmacro %}

{% macro _has_failed() -%}
    ifNull(notEmpty(toString(_evm_error)), 0)
{%- endmacro %}

{# Four hex digits and four raw bytes look alike, so the address tells which the source holds. #}
{% macro _has_selector() -%}
    ifNull(length(_evm_input) >= 10 OR length(_evm_input) >= 4
        AND (length(_evm_address) = 20 OR NOT match(left(_evm_input, 10), '^(0[xX])?[0-9a-fA-F]{0,7}$')), 0)
{%- endmacro %}
