{# A SELECT of deduplicated, decoded transactions or traces. See docs/dbt.md. #}
{% macro decode_calls(
    tx_table=none,
    contract_address=none,
    contract_address_ref=none,
    contract_type_filter=none,
    abi_source_address=none,
    output_json_type=false,
    incremental_column='block_timestamp',
    selector_column='to_address',
    start_blocktime=none,
    source_table=none,
    abi=none,
    all_addresses=false,
    extra_columns=[],
    is_traces=none,
    include_failed=false
) %}
    {% do evm_decode._refuse_unknown('decode_calls', kwargs) %}
    {% if tx_table is not none and source_table is not none %}
        {% do evm_decode._fail('decode_calls', 'tx_table and source_table mean the same; pass one of them') %}
    {% endif %}
    {% set table = source_table if tx_table is none else tx_table %}
    {% set job = evm_decode._job('decode_calls', evm_decode._call_shape(table, is_traces), {
        'source_table': table, 'contract_address': contract_address,
        'contract_address_ref': contract_address_ref, 'contract_type_filter': contract_type_filter,
        'abi_source_address': abi_source_address, 'incremental_column': incremental_column,
        'address_column': selector_column, 'start_blocktime': start_blocktime,
        'abi': abi, 'all_addresses': all_addresses, 'include_failed': include_failed,
    }) %}
    {% set window = evm_decode._window(job) %}
    {% set wanted = evm_decode._as_list(extra_columns) %}
    {% set inspections = ['evm_inspect_call(_evm_input, _evm_abi) AS _evm_decoded'] %}

    {% if job.shape == 'traces' %}
        {% set extras = evm_decode._chosen_extras(job, wanted, {
            'from_address': 'action_from', 'call_type': '_evm_call_type', 'success': '_evm_success',
            'decoded_output': evm_decode._params('_evm_output', output_json_type), 'output_error': '_evm_output.5',
        }) %}
        {% set read = ['action_value'] + (['action_from'] if 'from_address' in wanted else []) %}
        {% if 'decoded_output' in wanted or 'output_error' in wanted %}
            {% do read.append('result_output') %}
            {% do inspections.append('evm_inspect_output(_evm_input, result_output, _evm_abi) AS _evm_output') %}
        {% endif %}
        {% set rows = evm_decode._new_rows(job, window, read) %}
        {% set rows = evm_decode._with_trace_success(job, window, rows) if 'success' in wanted else rows %}
        {% set columns = [
            'CAST(NULL AS Nullable(UInt64)) AS nonce', 'CAST(NULL AS Nullable(UInt64)) AS gas_price',
            'action_value AS value', 'trace_address',
        ] %}
    {% else %}
        {% set extras = evm_decode._chosen_extras(job, wanted, {
            'from_address': 'from_address', 'call_type': "'call'", 'success': 'toBool(success)',
        }) %}
        {% set read = ['nonce', 'gas_price', 'value_string'] + ['from_address', 'success'] | select('in', wanted) | list %}
        {% set rows = evm_decode._new_rows(job, window, read) %}
        {% set columns = ['nonce', 'gas_price', 'value_string AS value'] %}
    {% endif %}

    {{ return(evm_decode._decoded(
        job, rows, output_json_type,
        selector='_evm_selector(_evm_input)',
        inspections=inspections,
        columns=['_evm_to AS contract_address'] + columns + [
            '_evm_decoded.1 AS function_name',
            evm_decode._params('_evm_decoded', output_json_type) ~ ' AS decoded_input',
        ] + extras
    )) }}
{% endmacro %}


{% macro _call_shape(table, is_traces) %}
    {% set name = (table.identifier or table) | string | trim | trim('`"') | lower %}
    {{ return('traces' if (name.endswith('traces') if is_traces is none else is_traces) else 'transactions') }}
{% endmacro %}


{# A call took effect only if neither it nor any call above it failed, whatever their addresses. #}
{% macro _with_trace_success(job, window, rows) %}
{% set transaction = '(toInt64(ifNull(block_number, -1)), toInt64(ifNull(transaction_index, -1)), _evm_unindexed(transaction_index, transaction_hash))' %}
SELECT * EXCEPT (_evm_transaction, _evm_failed_in, _evm_failed_paths),
    toBool(NOT arrayExists(_evm_p -> startsWith(_evm_trace_path(trace_address), _evm_p), _evm_failed_paths)) AS _evm_success
FROM (SELECT *, {{ transaction }} AS _evm_transaction FROM ({{ rows }})) AS calls
LEFT JOIN (
    SELECT _evm_failed_in, groupArray(path) AS _evm_failed_paths
    FROM (
        SELECT {{ transaction }} AS _evm_failed_in, _evm_trace_path(trace_address) AS path
        FROM {{ job.source }}
        WHERE {{ window.filter }} AND _evm_failed_in IN (
            SELECT {{ transaction }} FROM {{ job.source }} WHERE {{ window.filter }} AND _evm_failed(error)
        )
        GROUP BY _evm_failed_in, path
        HAVING argMax(_evm_failed(error), {{ evm_decode._optional('insert_version', 0) }})
    )
    GROUP BY _evm_failed_in
) AS failures ON calls._evm_transaction = failures._evm_failed_in
{% endmacro %}
