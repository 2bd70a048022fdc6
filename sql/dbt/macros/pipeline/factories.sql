{# The contracts that factories created, in the columns of a registry. A child belongs to the chain of its creation.
   `events` has emitter, event_chain, event_name and decoded_params, and `factories` the columns of
   contracts_factory_registry. `more` is further columns, as SQL. #}
{% macro _children(events, factories, value='decoded_params[parameter]', more=[]) %}
SELECT DISTINCT
    arrayJoin(_evm_addresses_at({{ value }}, path)) AS address, child_contract_type AS contract_type,
    child_abi_source_address AS abi_source_address, toUInt8(1) AS is_dynamic, start_blocktime, creation AS discovery_source,
    if(event_chain = 0, factory_chain, event_chain) AS chain_id
    {%- for sql in more %}, {{ sql }}{% endfor %}

FROM ({{ events }}) AS events
INNER JOIN (
    SELECT child_contract_type, child_abi_source_address, start_blocktime, chain_id AS factory_chain,
        {{ evm_decode._typed_address("concat(factory_address, '')") }} AS factory,
        trimBoth(ifNull(creation_event_name, '')) AS creation,
        child_address_param AS path, extract(ifNull(path, ''), '[^.[\\s]+') AS parameter
    FROM {{ factories }}
) AS factories ON event_name = creation
WHERE (emitter = factory OR emitter = '' OR factory = '')
    AND (event_chain = factory_chain OR event_chain = 0 OR factory_chain = 0)
SETTINGS join_algorithm = 'hash'
{% endmacro %}
