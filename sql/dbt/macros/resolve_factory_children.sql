{# The contracts that factories created, in the columns of a registry. It can follow UNION ALL. #}
{% macro resolve_factory_children(protocol=none) %}
    {% set name = 'resolve_factory_children' %}
    {% do evm_decode._refuse_unknown(name, kwargs) %}
    {% set registry = ref('contracts_factory_registry') %}
    {% set of_protocol = 'protocol = ' ~ evm_decode._literal(protocol) if protocol else '1' %}
    {% set selects = [] %}
    {# These commands only print SQL, and may come before the seed is loaded. #}
    {% if execute and (flags.WHICH not in ['compile', 'generate'] or evm_decode._can_query(registry)) %}
        {% for model_name in evm_decode._ask(
            'SELECT DISTINCT trimBoth(factory_events_model) FROM ' ~ registry ~ ' WHERE ' ~ of_protocol ~ ' ORDER BY 1') | map('first') %}
            {% set factories %}(
                SELECT * REPLACE (
                    trimBoth(ifNull(toString(child_contract_type), '')) AS child_contract_type,
                    lower(trimBoth(ifNull(toString(child_abi_source_address), ''))) AS child_abi_source_address,
                    trimBoth(ifNull(toString(start_blocktime), '')) AS start_blocktime)
                FROM {{ registry }} WHERE {{ of_protocol }} AND trimBoth(factory_events_model) = {{ evm_decode._literal(model_name) }}
            ){% endset %}
            {% do selects.append(evm_decode._children_in_model(evm_decode._late_ref(name, evm_decode._model_node(name, model_name)), factories)) %}
        {% else %}
            {% do log(name ~ ': ' ~ registry ~ ' has no factory' ~ (' of ' ~ protocol if protocol else ''), info=true) %}
        {% endfor %}
    {% endif %}
    {% set nothing = "SELECT '' AS address, '' AS contract_type, '' AS abi_source_address, toUInt8(1) AS is_dynamic,"
        ~ " '' AS start_blocktime, '' AS discovery_source WHERE 0" %}
    {{ return('SELECT DISTINCT * FROM (\n' ~ (selects | join('\nUNION ALL\n') or nothing) ~ '\n)') }}
{% endmacro %}


{# A model that has no contract_address counts for any factory. Its parameters may be a map or JSON. #}
{% macro _children_in_model(events, factories) %}
    {% set columns = adapter.get_columns_in_relation(events) if evm_decode._can_query(events) else [] %}
    {% set type = columns | selectattr('name', 'eq', 'decoded_params') | map(attribute='data_type') | first | default('Map') %}
    {% set emitter = evm_decode._bytes(evm_decode._optional('contract_address', "''"), 20) %}
    {{ return(evm_decode._children('SELECT ' ~ emitter ~ ' AS emitter, event_name, decoded_params FROM ' ~ events, factories,
        'decoded_params[parameter]' if 'Map' in type else 'JSONExtractString(decoded_params, parameter)')) }}
{% endmacro %}
