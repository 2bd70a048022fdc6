{# What the pipeline asks of whoever renders it, and what dbt knows of the warehouse. #}

{% macro _fail(macro, message) %}
    {# Of a batch that fails, dbt prints no cause. #}
    {% do log('evm_decode.' ~ macro ~ ': ' ~ message, info=true) if execute and model.get('batch') %}
    {% do exceptions.raise_compiler_error('evm_decode.' ~ macro ~ ': ' ~ message) %}
{% endmacro %}


{% macro _warn(macro, message) %}
    {% do exceptions.warn('evm_decode.' ~ macro ~ ': ' ~ message) %}
{% endmacro %}


{# Rows of strings. dbt reads an empty one as none. #}
{% macro _ask(query) %}
    {% set rows = [] %}
    {% for row in run_query(query) %}
        {% do rows.append(row | map('default', '', true) | map('string') | list) %}
    {% endfor %}
    {{ return(rows) }}
{% endmacro %}


{# The same for a query that decides what a run writes, so that no profile can cut it short. #}
{% macro _ask_exactly(query) %}
    {{ return(evm_decode._ask(query ~ '\nSETTINGS ' ~ evm_decode._assignments(evm_decode._exact_settings()))) }}
{% endmacro %}


{% macro _exact_settings() %}
    {% set pinned = evm_decode._pinned_settings() %}
    {{ return(dict(pinned.whole, **pinned.limits)) }}
{% endmacro %}


{% macro _assignments(settings) -%}
    {%- for name, value in settings.items() -%}
        {{ ', ' if not loop.first }}{{ evm_decode._assignment(name, value) }}
    {%- endfor -%}
{%- endmacro %}


{% macro _how_to_name(column) -%}
    columns={'{{ column }}': 'NAME'}
{%- endmacro %}


{# False for what cannot be queried on its own: text, an ephemeral model, a table that is not built yet. #}
{% macro _can_query(relation) %}
    {{ return(
        execute and relation is not string and relation.schema and not relation.is_cte
        and model.resource_type != 'unit_test' and load_relation(relation) is not none
    ) }}
{% endmacro %}


{% macro _column_names(relation) %}
    {{ return(adapter.get_columns_in_relation(relation) | map(attribute='name') | list) }}
{% endmacro %}


{% macro _node(name) %}
    {% for node in graph.nodes.values() if node.name == name and node.resource_type in ['model', 'seed'] %}
        {{ return(node) }}
    {% endfor %}
    {{ return(none) }}
{% endmacro %}


{% macro _model_node(macro, name) %}
    {{ return(evm_decode._node(name) or evm_decode._fail(macro, "the project has no model named '" ~ name ~ "'")) }}
{% endmacro %}


{# A seed or model that is found only while dbt runs. ref refuses a dependency that dbt did not see
   when it parsed the project, and dbt may then run the two in the wrong order. #}
{% macro _late_ref(macro, node) %}
    {% if node.unique_id in model.depends_on.nodes %}
        {{ return(ref(node.name)) }}
    {% elif model.resource_type == 'model' %}
        {% do evm_decode._warn(macro, model.name ~ ' may run before ' ~ node.name ~ ". Add this line to it: -- depends_on: {{ ref('" ~ node.name ~ "') }}") %}
    {% endif %}
    {{ return(api.Relation.create(schema=node.schema, identifier=node.alias)) }}
{% endmacro %}


{# A seed that a project need not have, or else the table of that name beside another relation. #}
{% macro _optional_seed(macro, name, beside) %}
    {% if not execute or model.resource_type == 'unit_test' %}
        {{ return(none) }}
    {% endif %}
    {% set node = evm_decode._node(name) %}
    {{ return(evm_decode._late_ref(macro, node) if node else adapter.get_relation(beside.database, beside.schema or model.schema, name)) }}
{% endmacro %}


{% macro _require_functions(macro) %}
    {% if execute %}
        {% set found = run_query(
            "SELECT countIf(name = '_evm_contracts'), countIf(name = 'evm_inspect_call') FROM system.functions"
        )[0] %}
        {% if not found[0] or not found[1] %}
            {% do evm_decode._fail(macro, 'the evm-decode functions are older than this package, or are not installed. '
                ~ ('' if found[0] else 'Run `evm-decode install` on each ClickHouse server, then SYSTEM RELOAD FUNCTIONS. ')
                ~ 'Run `evm-decode sql functions | clickhouse client`.') %}
        {% endif %}
    {% endif %}
{% endmacro %}


{% macro _can_query_all(relations) %}
    {% for relation in relations if relation and not evm_decode._can_query(relation) %}
        {{ return(false) }}
    {% endfor %}
    {{ return(true) }}
{% endmacro %}
