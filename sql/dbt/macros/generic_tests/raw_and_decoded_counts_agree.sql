{# On a decoded model, with its macro's arguments: returns each contract and month whose counts
   differ. Raw rows past the model's last block of their chain are the next run's work, and do not count. #}
{% test raw_and_decoded_counts_agree(model, source_table=none, tx_table=none, is_traces=none) %}
    {% set name = 'raw_and_decoded_counts_agree' %}
    {% set given = evm_decode._picked_arguments(name, kwargs, ['abi_source_address', 'abi', 'all_addresses', 'event_name_filter']) %}
    {# Whatever the model declares of its source's letter case, this reads every address. #}
    {% set job = evm_decode._job(name, evm_decode._kind_of_calls(tx_table, is_traces) if tx_table else 'logs',
        dict(given, source_table=source_table or tx_table, lower_case=false)) %}
    {% set has_chain = evm_decode._can_query(model) and 'chain_id' in evm_decode._column_names(model) %}
    {% set last_blocks = 'SELECT maxMap(map(' ~ ('toUInt64(ifNull(chain_id, 0))' if has_chain else 'toUInt64(0)') ~ ', toUInt64(ifNull(block_number, 0)))) FROM ' ~ model %}
    {% set range = [
        job.range,
        evm_decode._source_time(job) ~ ' >= ' ~ evm_decode._time(job.start) if job.start,
        '(empty((' ~ last_blocks ~ ') AS _evm_last_blocks) OR _evm_block_number <= if(_evm_chain_id != 0 AND ' ~ (1 if has_chain else 0)
            ~ ', _evm_last_blocks[_evm_chain_id], arrayMax(mapValues(_evm_last_blocks))))',
    ] %}
    {% set among = evm_decode._is_among(job, job.contracts or evm_decode._contract_addresses(job)) if job.listed %}
SELECT concat('0x', lower(hex(contract))) AS contract_address, month, countIf(is_raw) AS raw_rows, countIf(NOT is_raw) AS decoded_rows
FROM (
    SELECT {{ evm_decode._bytes('_evm_address', 20) }} AS contract, toStartOfMonth(toDateTime(_evm_block_timestamp, 'UTC')) AS month, 1 AS is_raw
    FROM ({{ evm_decode._current(dict(job, range=evm_decode._all(range), wanted=evm_decode._all([among, job.wanted]))) }})
    UNION ALL
    SELECT {{ evm_decode._bytes('contract_address', 20) }}, toStartOfMonth(toDateTime(block_timestamp, 'UTC')), 0
    FROM {{ model }}
)
GROUP BY contract, month
HAVING raw_rows != decoded_rows
{% endtest %}
