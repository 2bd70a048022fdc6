{# What tells a table of decoded rows that a contract's ABIs have changed. `kinds` lists event, function or error. #}

{# Each contract with a digest of its entries, and of the chains and blocks on which they hold. #}
{% macro _abi_digests(abis, kinds) %}
SELECT contract, sum(cityHash64(if(is_any_chain, -1, toInt64(chain_id)), from_block, from_log_index,
    toUInt8(ifNull(lacks_abi, 0)), ifNull(entries, 0))) AS digest
FROM (
    SELECT contract, if(empty(periods), only_chain = 0, period.is_any_chain) AS is_any_chain,
        if(empty(periods), only_chain, period.chain_id) AS chain_id, period.from_block AS from_block,
        period.from_log_index AS from_log_index, if(empty(periods), abi_key, period.abi_key) AS key_in_force
    FROM ({{ evm_decode._contracts(abis) }}) LEFT ARRAY JOIN periods AS period
) AS keyed
LEFT JOIN ({{ evm_decode._entry_digests(abis, kinds) }}) AS excerpts ON key_in_force = abi_key
GROUP BY contract
{% endmacro %}

{% macro _entry_digests(abis, kinds) %}
SELECT abi_key, max(is_ambiguous) AS lacks_abi, sum(cityHash64(excerpt)) AS entries FROM (
    {% for kind in kinds %}
    {{ 'UNION ALL' if not loop.first }} {{ evm_decode._excerpts(abis, kind) }}
    {% endfor %}
) GROUP BY abi_key
{% endmacro %}
