{# On a registry or a whitelist: returns the contracts that have no signature of this kind. #}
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
SELECT concat('0x', lower(hex(contract))) AS contract_without_abi
FROM ({{ evm_decode._contracts(abis) }})
ARRAY JOIN arrayPushBack(periods.abi_key, abi_key) AS one_key
GROUP BY contract
HAVING NOT max(one_key GLOBAL IN (SELECT abi_key FROM ({{ evm_decode._excerpts(abis, kind) }})))
{% endtest %}
