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
    include_failed=false,
    chain_id=none,
    columns=none,
    lower_case=none,
    hex_text=false
) %}
    {% do evm_decode._refuse_unknown('decode_calls', kwargs) %}
    {% if tx_table is not none and source_table is not none %}
        {% do evm_decode._fail('decode_calls', 'tx_table and source_table mean the same; pass one of them') %}
    {% endif %}
    {% set table = source_table if tx_table is none else tx_table %}
    {{ return(evm_decode._model_sql('decode_calls', evm_decode._kind_of_calls(table, is_traces), {
        'source_table': table, 'contract_address': contract_address,
        'contract_address_ref': contract_address_ref, 'contract_type_filter': contract_type_filter,
        'abi_source_address': abi_source_address, 'incremental_column': incremental_column,
        'address_column': selector_column, 'start_blocktime': start_blocktime,
        'abi': abi, 'all_addresses': all_addresses, 'include_failed': include_failed,
        'extra_columns': extra_columns, 'chain_id': chain_id, 'columns': columns,
        'lower_case': lower_case, 'hex_text': hex_text, 'output_json_type': output_json_type,
    })) }}
{% endmacro %}
