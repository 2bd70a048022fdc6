{# A SELECT of deduplicated, decoded logs. See docs/dbt.md. #}
{% macro decode_logs(
    source_table=none,
    contract_address=none,
    contract_address_ref=none,
    contract_type_filter=none,
    abi_source_address=none,
    output_json_type=false,
    incremental_column='block_timestamp',
    address_column='address',
    start_blocktime=none,
    event_name_filter=none,
    abi=none,
    all_addresses=false,
    extra_columns=[],
    chain_id=none,
    columns=none,
    lower_case=none,
    hex_text=false
) %}
    {% do evm_decode._refuse_unknown('decode_logs', kwargs) %}
    {{ return(evm_decode._model_sql('decode_logs', 'logs', {
        'source_table': source_table, 'contract_address': contract_address,
        'contract_address_ref': contract_address_ref, 'contract_type_filter': contract_type_filter,
        'abi_source_address': abi_source_address, 'incremental_column': incremental_column,
        'address_column': address_column, 'start_blocktime': start_blocktime,
        'event_name_filter': event_name_filter, 'abi': abi, 'all_addresses': all_addresses,
        'extra_columns': extra_columns, 'chain_id': chain_id, 'columns': columns,
        'lower_case': lower_case, 'hex_text': hex_text, 'output_json_type': output_json_type,
    })) }}
{% endmacro %}
