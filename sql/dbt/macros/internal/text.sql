{# Pieces of SQL. Text from arguments and seeds goes through _literal or _identifier. #}

{% macro _literal(text) %}
    {{ return("'" ~ text | string | replace('\\', '\\\\') | replace("'", "\\'") ~ "'") }}
{% endmacro %}


{% macro _identifier(name) %}
    {{ return('`' ~ name | replace('\\', '\\\\') | replace('`', '\\`') ~ '`') }}
{% endmacro %}


{% macro _literals(texts) %}
    {%- for text in texts %}{{ evm_decode._literal(text) }}{{ ', ' if not loop.last }}{% endfor -%}
{% endmacro %}


{% macro _address_keys(addresses) -%}
    SELECT _evm_listed(arrayJoin([{{ evm_decode._literals(addresses) }}]))
{%- endmacro %}


{# A column that the relation may lack: COLUMNS then matches nothing, and the default comes first.
   Unlike a look at the relation, this works for subqueries, ephemeral models and unit tests. #}
{% macro _optional(column, default) -%}
    tuple(COLUMNS('^{{ column }}$'), {{ default }}).1
{%- endmacro %}


{% macro _time(text) -%}
    toDateTime({{ evm_decode._literal(text) }}, 'UTC')
{%- endmacro %}


{% macro _between(column, start, end) -%}
    {{ column }} >= {{ evm_decode._time(start) }} AND {{ column }} < {{ evm_decode._time(end) }}
{%- endmacro %}


{# A relation, or a subquery in a string, as it can follow FROM. #}
{% macro _from(source) %}
    {% set is_bare_query = source is string and modules.re.match('(?i)\\s*(select|with)\\s', source) %}
    {{ return('(' ~ source ~ '\n)' if is_bare_query else source ~ '\n') }}
{% endmacro %}
