{# The current logs of some contracts that have one first topic. #}
{% from "fronts.sql" import statement %}
{% set table = evm_decode._described(options).logs %}
{% set wanted = evm_decode._is_among(table, evm_decode._address_list(addresses)) ~ ' AND ' ~ evm_decode._starts_with('logs', topic) %}
{% call statement('query', 'logs') %}
SELECT toUInt64(ifNull(_evm_chain_id, 0)) AS chain_id, toUInt64(ifNull(_evm_block_number, 0)) AS block_number,
    toUInt64(ifNull(_evm_log_index, 0)) AS log_index, {{ evm_decode._hex('_evm_address', 20) }} AS address,
    arraySlice([{% for n in range(4) %}{{ ', ' if n }}{{ evm_decode._hex('_evm_topic' ~ n, 32) }}{% endfor %}],
        1, {{ evm_decode._topic_count() }}) AS topics,
    concat('0x', lower(hex(_evm_bytes))) AS data
FROM (
    SELECT *, {{ evm_decode._log_bytes(1).columns }}
    FROM ({{ evm_decode._current(table, evm_decode._in_blocks_with(table, wanted), wanted) }})
)
SETTINGS {{ table.settings }}
{% endcall %}
