{# Pieces of SQL. Text from arguments and seeds goes through _literal or _identifier. #}

{% macro _literal(text) %}
    {{ return("'" ~ text | string | replace('\\', '\\\\') | replace("'", "\\'") ~ "'") }}
{% endmacro %}


{% macro _identifier(name) %}
    {{ return('`' ~ name | replace('\\', '\\\\') | replace('`', '\\`') ~ '`') }}
{% endmacro %}


{% macro _time(text) -%}
    toDateTime({{ evm_decode._literal(text) }}, 'UTC')
{%- endmacro %}


{# A column that a seed may lack, as trimmed text. dbt makes numbers of a column that is all empty. #}
{% macro _seed_text(name) -%}
    {%- set cell = evm_decode._optional(name, "''") -%}
    if(toTypeName({{ cell }}) LIKE '%Int%', '', trimBoth(ifNull(toString({{ cell }}), '')))
{%- endmacro %}


{# A relation, or a subquery in a string, as it can follow FROM. Ephemeral models are written out, as queries
   outside the model's own read it too. #}
{% macro _from(source) %}
    {% set result = namespace(sql=source | string) %}
    {% if execute and model.resource_type != 'unit_test' and '__dbt__cte__' in result.sql %}
        {% for node in graph.nodes.values() if node.config.materialized == 'ephemeral' %}
            {% set parts = modules.re.split('`?\\b__dbt__cte__' ~ modules.re.escape(node.alias) ~ '\\b`?', result.sql) %}
            {% set result.sql = parts | join(evm_decode._as_subquery(node)) if parts | length > 1 else result.sql %}
        {% endfor %}
    {% endif %}
    {{ return('(' ~ result.sql ~ '\n)' if modules.re.match('(?i)\\s*(select|with)\\s', result.sql) else result.sql ~ '\n') }}
{% endmacro %}
