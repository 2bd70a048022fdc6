{# Each contract's `names` and `types`, as maps from a chain. The key 0 is for a row that tells no chain, and `name` and
   `type` hold on the chains that the maps lack. A contract with no name of its own has that of its ABI's source.
   `children` is a table in the columns of contracts_registry. #}
{% macro _labels(children) %}
{% set chain = "toUInt64OrZero(ifNull(toString(" ~ evm_decode._optional('chain_id', '0') ~ "), '')) AS chain" %}
WITH named AS (
    SELECT owner, mapFromArrays(groupArray(chain), groupArray(best)) AS by_chain, argMin(best, chain) AS any_name
    FROM (
        SELECT {{ evm_decode._typed_address('contract_address') }} AS owner, chain,
            argMin(contract_name, (implementation_address != '', contract_name)) AS best
        FROM (
            SELECT contract_address, implementation_address, contract_name, {{ chain }} FROM event_signatures
            UNION ALL
            SELECT contract_address, implementation_address, contract_name, {{ chain }} FROM function_signatures
        )
        WHERE contract_name != '' GROUP BY owner, chain
    )
    GROUP BY owner
),
listed AS (
    SELECT {{ evm_decode._typed_address('address') }} AS contract, chain, contract_type,
        {{ evm_decode._typed_address('abi_source_address') }} AS source, 0 AS is_own
    FROM (
        SELECT address, contract_type, abi_source_address, {{ chain }} FROM contracts_registry
        UNION ALL
        SELECT address, contract_type, abi_source_address, {{ chain }} FROM {{ children }}
        UNION ALL
        SELECT address, '', abi_source_address, {{ chain }} FROM abi_versions
    )
    UNION ALL
    SELECT owner, 0, '', owner, 1 FROM named
),
gathered AS (
    SELECT contract, minMapIf(by_chain, is_own) AS own,
        minMapIf(if(chain = 0, mapUpdate(map(chain, any_name), by_chain), map(chain, coalesce(nullIf(by_chain[chain], ''), any_name))),
            NOT is_own AND any_name != '') AS borrowed,
        minMapIf(map(chain, contract_type), contract_type != '') AS listed_as
    FROM listed LEFT ANY JOIN named ON source = owner
    GROUP BY contract
)
SELECT contract, if(own[0] != '', own[0], borrowed[0]) AS name, listed_as[0] AS type,
    mapUpdate(if(own[0] != '', own, mapUpdate(borrowed, own)),
        map(toUInt64(0), arrayConcat(mapValues(own), mapValues(borrowed))[1])) AS names,
    mapUpdate(listed_as, map(toUInt64(0), mapValues(listed_as)[1])) AS types
FROM gathered
{% endmacro %}

{# The 'name' or the 'type' of a row that was joined with those as `labels`. #}
{% macro _label(which, chain) -%}
    if(mapContains(labels.{{ which }}s, {{ chain }}), labels.{{ which }}s[{{ chain }}], labels.{{ which }})
{%- endmacro %}
