{# The contracts that factories created, in the columns of a registry. It can follow UNION ALL. The last column is
   chain_id if with_chain_id says so, and by default if a factory names its chain or a model of creations has that column. #}
{% macro resolve_factory_children(protocol=none, with_chain_id=none) %}
    {% set name = 'resolve_factory_children' %}
    {% do evm_decode._refuse_unknown(name, kwargs) %}
    {% set registry = ref('contracts_factory_registry') %}
    {% set selects, found = [], namespace(chains=false) %}
    {# These commands only print SQL, and may come before the seed is loaded. #}
    {% if execute and (flags.WHICH not in ['compile', 'generate'] or evm_decode._can_query(registry)) %}
        {% set has_protocols = protocol and (not evm_decode._can_query(registry) or 'protocol' in evm_decode._column_names(registry)) %}
        {% set factories = evm_decode._factories_in(registry, 'protocol = ' ~ evm_decode._literal(protocol) if has_protocols else '1') %}
        {% set found.chains = evm_decode._ask('SELECT toString(chain_id) FROM ' ~ factories ~ ' WHERE chain_id != 0 LIMIT 1') | length > 0 %}
        {% for model_name in evm_decode._ask('SELECT DISTINCT events_model FROM ' ~ factories ~ ' ORDER BY 1') | map('first') %}
            {% set named = '(SELECT * FROM ' ~ factories ~ ' WHERE events_model = ' ~ evm_decode._literal(model_name) ~ ')' %}
            {% for events in ([evm_decode._late_ref(name, evm_decode._model_node(name, model_name))] if model_name else evm_decode._models_of_events(name)) %}
                {% do selects.append(evm_decode._children_in_model(events, named)) %}
                {% set found.chains = found.chains or evm_decode._can_query(events) and 'chain_id' in evm_decode._column_names(events) %}
            {% endfor %}
        {% else %}
            {% do log(name ~ ': ' ~ registry ~ ' has no factory' ~ (' of ' ~ protocol if protocol else ''), info=true) %}
        {% endfor %}
    {% endif %}
    {% set nothing = "SELECT '' AS address, '' AS contract_type, '' AS abi_source_address, toUInt8(1) AS is_dynamic,"
        ~ " '' AS start_blocktime, '' AS discovery_source, toUInt64(0) AS chain_id WHERE 0" %}
    {% set has_chains = found.chains if with_chain_id is none else with_chain_id %}
    {{ return('SELECT DISTINCT *' ~ ('' if has_chains else ' EXCEPT chain_id') ~ ' FROM (\n' ~ (selects | join('\nUNION ALL\n') or nothing) ~ '\n)') }}
{% endmacro %}


{# The seed needs only the three columns that `evm-decode sync` does. #}
{% macro _factories_in(seed, condition='1') %}(
    SELECT factory_address, creation_event_name, child_address_param, _evm_model AS events_model, _evm_type AS child_contract_type,
        lower(_evm_source) AS child_abi_source_address, _evm_start AS start_blocktime, _evm_chain AS chain_id
    FROM (
        SELECT factory_address, creation_event_name, child_address_param,
            {{ evm_decode._seed_text('factory_events_model') }} AS _evm_model, {{ evm_decode._seed_text('child_contract_type') }} AS _evm_type,
            {{ evm_decode._seed_text('child_abi_source_address') }} AS _evm_source, {{ evm_decode._seed_text('start_blocktime') }} AS _evm_start,
            {{ evm_decode._optional_chain() }} AS _evm_chain
        FROM {{ seed }} WHERE {{ condition }}
    )
){% endmacro %}


{# A factory that names no model is looked for in the decoded logs that this model depends on. #}
{% macro _models_of_events(macro) %}
    {% set found = [] %}
    {% for id in model.depends_on.nodes if id.startswith('model.') and id in graph.nodes %}
        {% set events = ref(graph.nodes[id].name) %}
        {% if ('decoded_params' in evm_decode._column_names(events) if evm_decode._can_query(events) else 'decode_logs' in graph.nodes[id].raw_code) %}
            {% do found.append(events) %}
        {% endif %}
    {% endfor %}
    {{ return(found or evm_decode._fail(macro, 'a factory has no factory_events_model. Name the model that decodes its logs in that column,'
        ~ " or add this line to " ~ model.name ~ ": -- depends_on: {{ ref('THAT_MODEL') }}")) }}
{% endmacro %}


{# A model that has no contract_address counts for any factory. Its parameters may be a map or JSON. #}
{% macro _children_in_model(events, factories) %}
    {% set columns = adapter.get_columns_in_relation(events) if evm_decode._can_query(events) else [] %}
    {% set type = columns | selectattr('name', 'eq', 'decoded_params') | map(attribute='data_type') | first | default('Map') %}
    {% set emitter = evm_decode._bytes(evm_decode._optional('contract_address', "''"), 20) %}
    {% set rows = 'SELECT ' ~ emitter ~ ' AS emitter, ' ~ evm_decode._optional_chain() ~ ' AS event_chain, event_name, decoded_params FROM ' ~ events %}
    {{ return(evm_decode._children(rows, factories, 'decoded_params[parameter]' if 'Map' in type else 'JSONExtractString(decoded_params, parameter)')) }}
{% endmacro %}


{% macro _optional_chain() -%}
    toUInt64OrZero(ifNull(toString({{ evm_decode._optional('chain_id', 0) }}), ''))
{%- endmacro %}
