{# The contracts that factories created, in the columns of a registry. It can follow UNION ALL. #}
{% macro resolve_factory_children(protocol=none) %}
    {% do evm_decode._refuse_unknown('resolve_factory_children', kwargs) %}
    {% set registry = ref('contracts_factory_registry') %}
    {% set selects = [] %}
    {% if execute %}
        {% set factories = run_query(
            'SELECT DISTINCT * FROM ' ~ registry
            ~ (' WHERE protocol = ' ~ evm_decode._literal(protocol) if protocol else '') ~ ' ORDER BY factory_address, creation_event_name'
        ) %}
        {% for factory in factories %}
            {% do selects.append(evm_decode._children_of(factory)) %}
        {% else %}
            {% do log('resolve_factory_children: ' ~ registry ~ ' has no factory' ~ (' of ' ~ protocol if protocol else ''), info=true) %}
        {% endfor %}
    {% endif %}
    {% set nothing = "SELECT '' AS address, '' AS contract_type, '' AS abi_source_address, toUInt8(1) AS is_dynamic,"
        ~ " '' AS start_blocktime, '' AS discovery_source WHERE 0" %}
    {{ return('SELECT DISTINCT * FROM (\n' ~ (selects | join('\nUNION ALL\n') or nothing) ~ '\n)') }}
{% endmacro %}


{% macro _children_of(factory) %}
    {% set text = {} %}
    {% for name, value in factory.items() %}
        {% do text.update({name: evm_decode._literal('' if value is none else value | string | trim)}) %}
    {% endfor %}
    {% set events = evm_decode._factory_events(factory.factory_events_model | trim) %}
    {% set types = {} %}
    {% for column in adapter.get_columns_in_relation(events) %}
        {% do types.update({column.name: column.data_type}) %}
    {% endfor %}
    {% set child = 'JSONExtractString(decoded_params, %s)' if 'Map' not in types.get('decoded_params', 'Map') else 'decoded_params[%s]' %}
SELECT
    lower(ifNull({{ child | format(text.child_address_param) }}, '')) AS address,
    {{ text.child_contract_type }} AS contract_type,
    lower({{ text.child_abi_source_address }}) AS abi_source_address,
    toUInt8(1) AS is_dynamic,
    {{ text.start_blocktime }} AS start_blocktime,
    {{ text.creation_event_name }} AS discovery_source
FROM {{ events }}
WHERE event_name = {{ text.creation_event_name }} AND address != ''
    {% if 'contract_address' in types and factory.factory_address %}
    AND _evm_address(contract_address) = _evm_listed({{ text.factory_address }})
    {% endif %}
{% endmacro %}


{# dbt cannot see a dependency that is named in a seed's rows, and ref refuses one that it has not seen. #}
{% macro _factory_events(name) %}
    {% set node = evm_decode._model_node('resolve_factory_children', name) %}
    {% if node.unique_id in model.depends_on.nodes %}
        {{ return(ref(name)) }}
    {% endif %}
    {% do exceptions.warn(
        'resolve_factory_children: ' ~ model.name ~ ' may run before ' ~ name
        ~ ". Add this line to it: -- depends_on: {{ ref('" ~ name ~ "') }}"
    ) %}
    {{ return(api.Relation.create(schema=node.schema, identifier=node.alias)) }}
{% endmacro %}
