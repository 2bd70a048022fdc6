{# On a decoded model, with its macro's arguments: returns each contract and month whose counts
   differ. Raw rows past the model's last block are the next run's work, and do not count. #}
{% test raw_and_decoded_counts_agree(model, source_table=none, tx_table=none) %}
    {% set name = 'raw_and_decoded_counts_agree' %}
    {% set given = {
        'source_table': source_table or tx_table, 'incremental_column': 'block_timestamp',
        'address_column': kwargs.pop('selector_column', 'to_address') if tx_table else 'address',
    } %}
    {% set shape = evm_decode._call_shape(tx_table, kwargs.pop('is_traces', none)) if tx_table else 'logs' %}
    {% for argument in [
        'contract_address', 'contract_address_ref', 'contract_type_filter', 'abi_source_address', 'abi',
        'all_addresses', 'address_column', 'start_blocktime', 'event_name_filter', 'include_failed',
    ] if argument in kwargs %}
        {% do given.update({argument: kwargs.pop(argument)}) %}
    {% endfor %}
    {% do evm_decode._refuse_unknown(name, kwargs) %}
    {% set job = evm_decode._job(name, shape, given) %}
    {% set filter %}
        block_number <= (SELECT ifNull(maxOrNull(toUInt64(block_number)), 18446744073709551615) FROM {{ model }})
        {{ 'AND block_timestamp >= ' ~ evm_decode._time(job.start) if job.start }}
    {% endset %}
SELECT _evm_hex(contract) AS contract_address, month, countIf(is_raw) AS raw_rows, countIf(NOT is_raw) AS decoded_rows
FROM (
    SELECT _evm_address(_evm_to) AS contract, toStartOfMonth(toDateTime(block_timestamp, 'UTC')) AS month, 1 AS is_raw
    FROM ({{ evm_decode._new_rows(job, {'filter': filter, 'is_new': '1', 'is_thorough': true}, []) }})
    UNION ALL
    SELECT _evm_address(contract_address), toStartOfMonth(toDateTime(block_timestamp, 'UTC')), 0
    FROM {{ model }}
)
GROUP BY contract, month
HAVING raw_rows != decoded_rows
{% endtest %}
