{# On a registry or a whitelist: returns the contracts that have no signature of this kind, on any chain that
   their rows name. #}
{% test every_contract_has_abi(model, column_name='address', kind='event', contract_type_filter=none) %}
    {% set name = 'every_contract_has_abi' %}
    {% if kind not in ['event', 'function'] %}
        {% do evm_decode._fail(name, "kind must be event or function, but got '" ~ kind ~ "'") %}
    {% endif %}
    {% set signatures = ref(kind ~ '_signatures') %}
    {% set abis = {
        'listed': evm_decode._listed_in(name, model, contract_type_filter, column_name),
        'signatures': {kind: signatures},
        'versions': evm_decode._optional_seed(name, 'abi_versions', signatures),
    } %}
SELECT DISTINCT concat('0x', lower(hex(contract))) AS contract_without_abi
FROM (
    SELECT contract, period.chain_id AS chain_id, if(empty(periods), abi_key, period.abi_key) AS key_in_force
    FROM ({{ evm_decode._contracts(abis) }}) LEFT ARRAY JOIN periods AS period
    WHERE NOT period.is_any_chain AND key_in_force != 0
)
GROUP BY contract, chain_id
HAVING NOT max(key_in_force GLOBAL IN (SELECT abi_key FROM ({{ evm_decode._excerpts(abis, kind) }})))
{% endtest %}
