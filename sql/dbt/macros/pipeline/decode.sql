{# Stage 4, decode: through the UDF. _evm_decoded is a tuple as evm_inspect_log returns it. #}
{% macro _decoded(job, rows) %}
SELECT *,
    {{ evm_decode._inspection(job, '_evm_abi') }} AS _evm_decoded,
    {% if job.public_signatures %}
    if(_evm_origin = 'guess' AND _evm_decoded.5 = '', arraySort(arrayPushBack(
        arrayFilter(_evm_x -> _evm_x != 'ambiguous_abi', _evm_decoded.4), 'guessed_abi')), _evm_decoded.4) AS _evm_warnings
    {% else %}
    _evm_decoded.4 AS _evm_warnings
    {% endif %}
    {% if 'output' in (job.also_read or []) %}
    {# A revert's data, which is a selector and words in raw or hex, must not pass for return values. #}
    , _evm_inspect_output(_evm_input, if({{ evm_decode._has_failed() }} AND length(_evm_output) % 32 IN (4, 8, 10), '', _evm_output), _evm_abi) AS _evm_returned
    {% endif %}
    {% if job.decodes_reverts %}
    , _evm_inspect_revert(if({{ evm_decode._has_failed() }}, _evm_output, ''), _evm_error_abi) AS _evm_reverted
    {% endif %}
FROM ({{ rows }})
{{ evm_decode._settings() }}
{% endmacro %}


{% macro _inspection(job, abi) -%}
    {%- if job.table.kind == 'logs' -%}
        _evm_{{ 'inspect' if 'signature' in job.extra_columns else 'name' }}_columns(_evm_topic0, _evm_topic1, _evm_topic2, _evm_topic3, _evm_data, {{ abi }})
    {%- else -%}
        _evm_inspect_call(_evm_input, {{ abi }})
    {%- endif -%}
{%- endmacro %}


{# They apply to the subquery that they end, and to no other part of the user's query. #}
{% macro _settings() -%}
    SETTINGS output_format_arrow_compression_method = 'none', join_use_nulls = 0, join_algorithm = 'hash', aggregate_functions_null_for_empty = 0
{%- endmacro %}


{# Stages 1 to 4, for a job that names its contracts in job.listed, or else takes all. #}
{% macro _pipeline(job) %}
    {# Stage 3 leaves out other contracts too, which is soon enough where no rows are held back for the dedup. #}
    {% set is_left_to_abi = job.table.dedup in ['final', 'split'] and not (job.abi or job.abi_source or job.is_sparse or evm_decode._knows_spelling(job)) %}
    {% set among = evm_decode._is_among(job, job.contracts or evm_decode._contract_addresses(job)) if job.listed and not job.all_contracts and not is_left_to_abi else none %}
    {% set job = dict(job, wanted=[among, job.wanted] | select | join(' AND ')) %}
    {{ return(evm_decode._decoded(job, evm_decode._with_abi(job, evm_decode._current(job)))) }}
{% endmacro %}
