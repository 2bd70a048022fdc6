{# The contracts that factories created, in the columns of a registry. events has emitter, event_name
   and decoded_params, and factories the columns of contracts_factory_registry. #}
{% macro _children(events, factories, value='decoded_params[parameter]') %}
SELECT DISTINCT
    arrayJoin(_evm_addresses_at({{ value }}, path)) AS address, child_contract_type AS contract_type,
    child_abi_source_address AS abi_source_address, toUInt8(1) AS is_dynamic, start_blocktime, creation AS discovery_source
FROM ({{ events }}) AS events
INNER JOIN (
    SELECT child_contract_type, child_abi_source_address, start_blocktime,
        {{ evm_decode._typed_address('concat(factory_address, \'\')') }} AS factory, trimBoth(ifNull(creation_event_name, '')) AS creation,
        child_address_param AS path, extract(ifNull(path, ''), '[^.[\\s]+') AS parameter
    FROM {{ factories }}
) AS factories ON event_name = creation
WHERE emitter = factory OR emitter = '' OR factory = ''
SETTINGS join_algorithm = 'hash'
{% endmacro %}


{# The children that a table of logs shows, for the factories in the registry's tables. A factory
   with no ABI of its own may be another's child, so the children's ABIs are tried. #}
{% macro _children_in_logs(job) %}
    {% set factory, address = evm_decode._typed_address('factory_address'), evm_decode._typed_address('address') %}
    {% set factories = 'SELECT ' ~ factory ~ ' AS contract FROM contracts_factory_registry' %}
    {% set listed %}
        {{ evm_decode._listed('contracts_factory_registry', 'factory_address', "''") }}
        UNION ALL
        {{ evm_decode._listed('contracts_registry', condition=address ~ ' ' ~ evm_decode._in(job, factories)) }}
        UNION ALL
        {{ evm_decode._registry_rows('spare', 'contracts_factory_registry', ['child_abi_source_address']) }}
    {% endset %}
    {% set job = dict(job, listed=listed, contracts=factories, all_contracts=false, public_signatures=none, extra_columns=[], is_sparse=true, ranges_over_blocks=true,
        wanted=none, range='_evm_block_number >= ' ~ job.factories_from_block if job.factories_from_block else none) %}
    {% set events %}
        SELECT {{ evm_decode._bytes('_evm_address', 20) }} AS emitter, _evm_decoded.1 AS event_name, _evm_decoded.3 AS decoded_params
        FROM ({{ evm_decode._pipeline(job) }})
    {% endset %}
    {{ return(evm_decode._children(events, 'contracts_factory_registry')) }}
{% endmacro %}
