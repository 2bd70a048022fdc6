{# Which contracts there are, and their ABIs. The rules are SQL functions, shared with the plain views. #}

{# contract, and the source of its ABI. #}
{% macro _contracts(addresses, registry, contract_type, column='address') %}
{% if registry %}
SELECT DISTINCT
    _evm_listed({{ column }}) AS contract,
    _evm_abi_source({{ column }}, {{ evm_decode._optional('abi_source_address', "''") }}) AS source
FROM {{ evm_decode._from(registry) }}
WHERE length(contract) = 20
    {% if contract_type %}AND contract_type IN ({{ evm_decode._literals(evm_decode._as_list(contract_type)) }}){% endif %}
{% else %}
{{ evm_decode._address_keys(addresses) }} AS contract, contract AS source
{% endif %}
{% endmacro %}


{# source and abi, for the sources that the given query returns. #}
{% macro _abis(kind, seed, sources) %}
SELECT source, abi FROM (
    {% if seed is not none %}
    SELECT _evm_listed(contract_address) AS source, _evm_abi_of(groupUniqArray((
        ifNull({{ evm_decode._optional('implementation_address', "''") }}, '') = '',
        {% if kind == 'event' %}
        _evm_event_entry(event_name, {{ evm_decode._optional('anonymous', 0) }}, params)
        {% else %}
        _evm_function_entry(function_name, input_params, {{ evm_decode._optional('output_params', "''") }})
        {% endif %}
    ))) AS abi
    FROM {{ seed }}
    GROUP BY source
    UNION ALL
    {% endif %}
    SELECT standard.1 AS source, standard.2 AS abi FROM (SELECT arrayJoin(_evm_standard_abis()) AS standard)
)
WHERE source IN ({{ sources }})
{% endmacro %}


{# source, selector and entries. #}
{% macro _entries(job) %}
SELECT source, entry.1 AS selector, entry.2 AS entries
FROM ({{ job.abis }})
ARRAY JOIN _evm_entries('{{ job.kind }}', abi) AS entry
{% endmacro %}


{# The rows with _evm_abi, in at most one join. A selector that the contract lacks joins on the
   address alone, and gets the anonymous events. #}
{% macro _with_abi(job, rows, selector) %}
{% set pairs %}
    FROM ({{ job.contracts }}) AS c INNER JOIN ({{ evm_decode._entries(job) }}) AS e ON c.source = e.source
{% endset %}
(
    SELECT *,
        _evm_address(_evm_to) AS _evm_contract,
        concat(_evm_contract, {{ selector }}) AS _evm_pair,
        if(_evm_pair IN (SELECT concat(contract, selector) {{ pairs }}), _evm_pair, _evm_contract) AS _evm_key
    FROM ({{ rows }})
) AS r
LEFT JOIN (
    SELECT concat(contract, selector) AS _evm_abi_key, _evm_abi_of(groupArray((c.source = contract, entries))) AS _evm_abi
    {{ pairs }}
    GROUP BY _evm_abi_key
) AS a ON r._evm_key = a._evm_abi_key
{% endmacro %}
