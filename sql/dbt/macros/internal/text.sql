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


{% macro _between(column, start, end) -%}
    {{ evm_decode._is_within(column, evm_decode._time(start), evm_decode._time(end)) }}
{%- endmacro %}


{# A relation, or a subquery in a string, as it can follow FROM. #}
{% macro _from(source) %}
    {% set is_bare_query = source is string and modules.re.match('(?i)\\s*(select|with)\\s', source) %}
    {{ return('(' ~ source ~ '\n)' if is_bare_query else source ~ '\n') }}
{% endmacro %}


{# The finished SELECT. SETTINGS apply to the subquery that they end, and to nothing around it;
   the outer level leaves room for the model's own. #}
{% macro _model_query(select, is_new) %}
    {{ return('SELECT * FROM (\n' ~ select | trim ~ '\nSETTINGS output_format_json_escape_forward_slashes = 0\n)'
        ~ ('\nWHERE ' ~ is_new if is_new else '')) }}
{% endmacro %}
