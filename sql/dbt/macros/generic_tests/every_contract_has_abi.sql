{# On a registry or a whitelist: returns the contracts that have no signature of this kind. #}
{% test every_contract_has_abi(model, column_name='address', kind='event', contract_type_filter=none) %}
    {% if kind not in ['event', 'function'] %}
        {% do evm_decode._fail('every_contract_has_abi', "kind must be event or function, but got '" ~ kind ~ "'") %}
    {% endif %}
    {% set contracts = evm_decode._contracts([], model, contract_type_filter, column_name) %}
    {% set abis = evm_decode._abis(kind, ref(kind ~ '_signatures'), 'SELECT source FROM (' ~ contracts ~ ')') %}
SELECT _evm_hex(contract) AS contract_without_abi
FROM ({{ contracts }})
GROUP BY contract
HAVING NOT max(source IN (SELECT source FROM ({{ abis }})))
{% endtest %}
