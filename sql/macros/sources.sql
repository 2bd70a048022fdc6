{# The program's options, as the pipeline takes them. Like the pipeline's, these macros are called on evm_decode. #}

{# A table's name, as _describe takes it. #}
{% macro _named(table) %}
    {{ return({
        'sql': (evm_decode._identifier(table.database) ~ '.' if table.database else '') ~ evm_decode._identifier(table.name),
        'database': evm_decode._literal(table.database) if table.database else 'currentDatabase()',
        'name': evm_decode._literal(table.name),
    }) }}
{% endmacro %}

{# The description of each table that the options name, by its kind. #}
{% macro _described(options, is_remote=false) %}
    {% set canonical = options.canonical_blocks and dict(evm_decode._named(options.canonical_blocks),
        checkpoints=evm_decode._named(options.checkpoints).sql) %}
    {% for sql in ([canonical.sql, canonical.checkpoints] if canonical else []) %}
        {% do evm_decode._ask('SELECT chain_id, block_number FROM ' ~ sql ~ ' LIMIT 0') %}
    {% endfor %}
    {% set result = namespace(tables={}) %}
    {% for kind in ['logs', 'transactions', 'traces'] if options[kind] %}
        {% set table = evm_decode._describe(kind, dict(evm_decode._named(options[kind]), is_remote=is_remote),
            options.columns, options.chain, options.lower_case, canonical) %}
        {% set result.tables = dict(result.tables, **{kind: table}) %}
    {% endfor %}
    {{ return(result.tables) }}
{% endmacro %}

{# The registry's tables, as `abis`. #}
{% macro _registry(options, tables={}) %}
    {{ return({
        'listed': 'SELECT row FROM _evm_listed_contracts', 'lists_owners': true, 'versions': 'abi_versions',
        'signatures': {'event': 'event_signatures', 'function': 'function_signatures', 'error': 'error_signatures'},
        'all_contracts': options.all_contracts, 'public_signatures': options.public_signatures and 'public_signatures',
        'labels': 'SELECT * FROM _evm_labels', 'upgrades': tables.logs.upgrades if 'logs' in tables else none,
    }) }}
{% endmacro %}

{# The columns that follow the usual ones in a table's decoded view. #}
{% macro _extra_columns_of(table, options) %}
    {% set asked = ['warnings', 'error'] + (['abi_origin'] if options.all_contracts else []) + options.extra_columns %}
    {{ return(asked | unique | select('in', evm_decode._extra_columns(table.kind, evm_decode._registry(options))) | list) }}
{% endmacro %}

{# Stages 1 to 3 of a table's decoded view. #}
{% macro _inputs_of(tables, kind, options, blocks=none, wanted=none) %}
    {% set table = tables[kind] %}
    {{ return(evm_decode._inputs(table, evm_decode._registry(options, tables), evm_decode._extra_columns_of(table, options), blocks, wanted,
        include_failed=options.include_failed, transactions=tables.get('transactions') if 'tx_from' not in table.names else none)) }}
{% endmacro %}

{% macro _check_extra_columns(asked, offered) %}
    {% for name in asked if name not in offered %}
        {% do evm_decode._fail(none, "--extra-columns has '" ~ name ~ "', but these tables offer: " ~ offered | unique | join(', ')) %}
    {% endfor %}
{% endmacro %}

{# The blocks that the view with this suffix reads, and the rows that it wants there. #}
{% macro _range(table, suffix) %}
    {% if suffix == '_by_time' %}
        {% set first, end = evm_decode._time_parameter('from_time'), evm_decode._time_parameter('to_time') %}
        {% set wanted = evm_decode._is_between_times(table, first, end) %}
        {# Where no index finds a block, only the time prunes. A block that replaces another is minutes from it. #}
        {% set near = table.engine.is_local and table.names.block_number not in table.engine.key[:2] and evm_decode._is_between_times(table,
            'toDateTime(greatest(toInt64(' ~ first ~ ") - 86400, 0), 'UTC')", 'toDateTime(least(toInt64(' ~ end ~ ") + 86400, 0xFFFFFFFF), 'UTC')") %}
        {{ return([evm_decode._in_blocks_with(table, wanted, near), wanted]) }}
    {% endif %}
    {{ return([suffix and '_evm_block_number BETWEEN {from_block:UInt64} AND {to_block:UInt64}', none]) }}
{% endmacro %}

{# ClickHouse hands a parameter over as text, and a DateTime loses its zone on the way. So where the reader's zone is
   not UTC, a time of day with no zone could be either's. Dates and Unix seconds cannot. Without the subquery,
   throwIf would make it no constant, and no index would be used. #}
{% macro _time_parameter(name) -%}
    {%- set text = '{' ~ name ~ ':String}' -%}
    {%- set time = 'if(match(' ~ text ~ ", '^[0-9]+$'), toDateTime(least(toUInt64OrZero(" ~ text ~ "), 0xFFFFFFFF), 'UTC'),"
        ~ ' parseDateTimeBestEffort(if(match(' ~ text ~ ", '^[0-9]+$'), '1970-01-01', " ~ text ~ "), 'UTC'))" -%}
    assumeNotNull((SELECT {{ time }} + throwIf(match({{ text }}, '^[^ T]+[ T][0-9:.]+$') AND timezoneOffset(toTimeZone({{ time }}, timezone())) != 0,
        '{{ name }} has no time zone, and this session is not in UTC: end it with Z or an offset, or pass toUnixTimestamp(…)')))
{%- endmacro %}

{# True in a system table for the rows of these tables. #}
{% macro _is_one_of(tables, name='table') -%}
    ({% for table in tables %}{{ ' OR ' if not loop.first }}database = {{ table.database }} AND {{ name }} = {{ table.name }}{% endfor %})
{%- endmacro %}
