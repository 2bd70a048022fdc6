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
    extra_columns=[]
) %}
    {% do evm_decode._refuse_unknown('decode_logs', kwargs) %}
    {% set job = evm_decode._job('decode_logs', 'logs', {
        'source_table': source_table, 'contract_address': contract_address,
        'contract_address_ref': contract_address_ref, 'contract_type_filter': contract_type_filter,
        'abi_source_address': abi_source_address, 'incremental_column': incremental_column,
        'address_column': address_column, 'start_blocktime': start_blocktime,
        'event_name_filter': event_name_filter, 'abi': abi, 'all_addresses': all_addresses,
    }) %}
    {% set extras = evm_decode._chosen_extras(job, extra_columns, {}) %}
    {% set rows = evm_decode._new_rows(job, evm_decode._window(job), ['topic0', 'topic1', 'topic2', 'topic3', 'data']) %}
    {{ return(evm_decode._decoded(
        job, rows, output_json_type,
        selector='_evm_hash(topic0)',
        inspections=['evm_inspect_log(_evm_topics(topic0, topic1, topic2, topic3), data, _evm_abi) AS _evm_decoded'],
        columns=[
            'transaction_index', 'log_index', '_evm_to AS contract_address', '_evm_decoded.1 AS event_name',
            evm_decode._params('_evm_decoded', output_json_type) ~ ' AS decoded_params',
        ] + extras
    )) }}
{% endmacro %}
