{# The part of stage 1 that reads a block's time, in whatever form the table has it. #}

{% macro _time_of(table) %}
    {% set sql, type = evm_decode._column(table, 'block_timestamp'), table.types.get('block_timestamp', 'DateTime') %}
    {% if 'DateTime' in type or table.keeps_time %}
        {{ return(sql) }}
    {% elif 'String' in type %}
        {% set from_hex = 'toDateTime(reinterpretAsUInt32(reverse(unhex(substring(' ~ sql ~ ", 3)))), 'UTC')" %}
        {{ return('if(startsWith(' ~ sql ~ ", '0x'), " ~ from_hex ~ ', parseDateTimeBestEffortOrZero(' ~ sql ~ ", 'UTC'))") }}
    {% elif 'Date' in type or 'Int32' in type %}
        {{ return('toDateTime(' ~ sql ~ ", 'UTC')") }}
    {% endif %}
    {% set number, least = 'toUInt64(' ~ sql ~ ')', evm_decode._least_milliseconds() %}
    {% set per_second -%}
        multiIf({{ number }} < {{ least }}, 1, {{ number }} < 1000 * {{ least }}, 1000, {{ number }} < 1000000 * {{ least }}, 1000000, 1000000000)
    {%- endset %}
    {{ return('toDateTime(intDiv(' ~ number ~ ', ' ~ per_second ~ "), 'UTC')") }}
{% endmacro %}


{# As seconds, this is past the year 5000. #}
{% macro _least_milliseconds() %}
    {{ return('100000000000') }}
{% endmacro %}


{# The table, with a time that can be compared with dates. #}
{% macro _dated(table) %}
    {{ return(dict(table, keeps_time=false, has_odd_time=false) if table.has_odd_time else table) }}
{% endmacro %}


{# What a twin by time adds to its job. The general SQL reads the range alone, as a twin is its only way
   to leave the next partition unread. #}
{% macro _between_times(table, first, end) %}
    {% set refusal = "throwIf(1, 'The table has no time column: create the views with " ~ evm_decode._how_to_name('block_timestamp') ~ "')" %}
    {% set is_found = 'block_timestamp' in table.names %}
    {% set exact = evm_decode._is_within(evm_decode._time_of(evm_decode._dated(table)) if is_found else 'block_timestamp', first, end) %}
    {% if not is_found %}
        {% set is_missing = 'toTypeName(' ~ evm_decode._optional('block_timestamp', 'NULL') ~ ") = 'Nullable(Nothing)'" %}
        {{ return({'range': 'if(' ~ is_missing ~ ', ' ~ refusal ~ ', ' ~ exact ~ ')'}) }}
    {% elif not table.types %}
        {{ return({'range': exact}) }}
    {% endif %}
    {# identity keeps the exact range, which holds after the dedup, away from the indexes. #}
    {{ return({'range': evm_decode._is_near_times(table, first, end), 'shown': 'identity(ifNull(' ~ exact ~ ', 0))'}) }}
{% endmacro %}


{# A block that replaces another has a later time, so this reaches five minutes past each end.
   A number is compared as it stands, in each unit, so that it prunes. #}
{% macro _is_near_times(table, first, end) -%}
    {%- set low, high = 'greatest(toInt64(' ~ first ~ ') - 300, 0)', 'least(toInt64(' ~ end ~ ') + 300, 0xFFFFFFFF)' -%}
    {%- if 'Int64' in table.types.block_timestamp -%}
        ({% for unit in [1, 1000, 1000000, 1000000000] %}{{ ' OR ' if not loop.first else '' }}
        {{ evm_decode._is_within(evm_decode._column(table, 'block_timestamp'), low ~ ' * ' ~ unit, high ~ ' * ' ~ unit) }}{% endfor %})
    {%- else -%}
        {{ evm_decode._is_within(evm_decode._time_of(evm_decode._dated(table)), 'toDateTime(' ~ low ~ ", 'UTC')", 'toDateTime(' ~ high ~ ", 'UTC')") }}
    {%- endif -%}
{%- endmacro %}


{% macro _is_within(sql, first, end) -%}
    {{ sql }} >= {{ first }} AND {{ sql }} < {{ end }}
{%- endmacro %}


{% macro _has_odd_time(table) %}
    {% set type = table.types.block_timestamp %}
    {% if 'Int64' in type %}
        {{ return(not evm_decode._sample_says(table, 'block_timestamp', 'count() > 0 AND max(_evm_cell) < ' ~ evm_decode._least_milliseconds())) }}
    {% endif %}
    {{ return('Date' not in type and 'Int32' not in type) }}
{% endmacro %}
