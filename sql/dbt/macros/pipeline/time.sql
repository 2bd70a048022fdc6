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
    {% set least = evm_decode._least_milliseconds() %}
    {% set per_second = 'multiIf(N < ' ~ least ~ ', 1, N < 1000 * ' ~ least ~ ', 1000, N < 1000000 * ' ~ least ~ ', 1000000, 1000000000)' %}
    {{ return(('toDateTime(intDiv(N, ' ~ per_second ~ "), 'UTC')").split('N') | join('toUInt64(' ~ sql ~ ')')) }}
{% endmacro %}


{# As seconds, this is past the year 5000. #}
{% macro _least_milliseconds() %}
    {{ return('100000000000') }}
{% endmacro %}


{# The table, with a time that can be compared with dates. #}
{% macro _dated(table) %}
    {{ return(dict(table, keeps_time=false, has_odd_time=false) if table.has_odd_time else table) }}
{% endmacro %}


{# A block that replaces another has a later time, so the range that is read reaches five minutes past
   each end. identity keeps the exact one, which holds after the dedup, away from the indexes.
   The general SQL has no margin: a twin is its only way to leave the next partition unread. #}
{% macro _between_times(table, first, end) %}
    {% set refusal = "throwIf(1, 'The table has no time column: create the views with " ~ evm_decode._how_to_name('block_timestamp') ~ "')" %}
    {% if not evm_decode._may_have(table, 'block_timestamp') %}
        {{ return({'range': refusal ~ ' AND ' ~ first ~ ' < ' ~ end}) }}
    {% endif %}
    {% set time = evm_decode._time_of(evm_decode._dated(table)) %}
    {% set margin = 300 if table.types else 0 %}
    {% set low, high = 'greatest(toInt64(' ~ first ~ ') - ' ~ margin ~ ', 0)', 'least(toInt64(' ~ end ~ ') + ' ~ margin ~ ', 0xFFFFFFFF)' %}
    {% set is_number = 'Int64' in table.types.get('block_timestamp', '') %}
    {% set column = evm_decode._column(table, 'block_timestamp') %}
    {% set is_missing = 'block_timestamp' not in table.names and 'toTypeName(' ~ evm_decode._optional('block_timestamp', 'NULL') ~ ") = 'Nullable(Nothing)'" %}
    {% set range %}
        {% if is_missing %}
        if({{ is_missing }}, {{ refusal }},
            block_timestamp >= toDateTime({{ low }}, 'UTC') AND block_timestamp < toDateTime({{ high }}, 'UTC'))
        {% elif is_number %}
        ({% for unit in [1, 1000, 1000000, 1000000000] %}{{ ' OR ' if not loop.first else '' }}{{ column }} >= {{ low }} * {{ unit }} AND {{ column }} < {{ high }} * {{ unit }}{% endfor %})
        {% else %}
        {{ time }} >= toDateTime({{ low }}, 'UTC') AND {{ time }} < toDateTime({{ high }}, 'UTC')
        {% endif %}
    {% endset %}
    {{ return({'range': range | trim, 'shown': 'identity(ifNull(' ~ (is_missing or '0') ~ ' OR ' ~ time ~ ' >= ' ~ first ~ ' AND ' ~ time ~ ' < ' ~ end ~ ', 0))'}) }}
{% endmacro %}


{% macro _has_odd_time(table) %}
    {% set type = table.types.block_timestamp %}
    {% if 'Int64' in type %}
        {{ return(not evm_decode._sample_says(table, 'block_timestamp', 'count() > 0 AND max(_evm_cell) < ' ~ evm_decode._least_milliseconds())) }}
    {% endif %}
    {{ return('Date' not in type and 'Int32' not in type) }}
{% endmacro %}
