{# Small pieces of SQL that the stages share. They call none of our SQL functions, so that a typed
   view runs on any ClickHouse. #}

{# A column that the table may lack: COLUMNS then matches nothing, and the default comes first. #}
{% macro _optional(column, default) -%}
    tuple(COLUMNS('^{{ column }}$'), {{ default }}).1
{%- endmacro %}

{# A String of the same bytes. A cast would cut a FixedString's trailing zeros, and concat copies. #}
{% macro _as_string(sql, type) -%}
    {{ sql if 'String' in type and 'Fixed' not in type else 'concat(' ~ sql ~ ", '')" }}
{%- endmacro %}

{# The bytes of an address (20) or a hash (32), whether it is raw, or hex after any prefix. Where its type is known,
   the SQL has only what that type needs. #}
{% macro _bytes(sql, size, type='Nullable') -%}
    {%- set raw = evm_decode._as_string(sql, type) -%}
    {%- set bytes = raw if 'FixedString(' ~ size ~ ')' in type
        else 'if(length(' ~ sql ~ ') < ' ~ 2 * size ~ ', ' ~ raw ~ ', unhex(right(' ~ sql ~ ', ' ~ 2 * size ~ ')))' -%}
    {{ evm_decode._or_else(bytes, "''", type) }}
{%- endmacro %}

{# The same for one of our columns. #}
{% macro _bytes_of(table, ours) -%}
    {{ evm_decode._bytes('_evm_' ~ ours, 32 if 'hash' in ours else 20, table.types.get(ours, 'Nullable')) }}
{%- endmacro %}

{% macro _or_else(sql, default, type) -%}
    {{ 'ifNull(' ~ sql ~ ', ' ~ default ~ ')' if 'Nullable' in type else sql }}
{%- endmacro %}

{# The bytes of an address in a table that people fill. #}
{% macro _typed_address(sql) -%}
    ifNull(if(length({{ sql }}) = 20, concat({{ sql }}, ''), unhex(extract({{ sql }}, '([0-9a-fA-F]{40})\\s*$'))), '')
{%- endmacro %}

{# An address or a hash as 0x and lower-case hex. #}
{% macro _hex(sql, size, type='Nullable') -%}
    concat('0x', lower(hex({{ evm_decode._bytes(sql, size, type) }})))
{%- endmacro %}

{% macro _is_true(sql) -%}
    ifNull(lower(toString({{ sql }})) IN ('1', 'true', 't'), 0)
{%- endmacro %}

{# A status that is a number, a node's hex or a word. NULL, as before Byzantium, stays NULL. #}
{% macro _is_success(sql) -%}
    match(toString({{ sql }}), '(?i)^((0x)?0*1|t|true|ok|success(ful)?)$')
{%- endmacro %}

{# A word that neither knows drops no row. #}
{% macro _is_failure(sql) -%}
    match(toString({{ sql }}), '(?i)^((0x)?0+|f|false|(fail|revert|error).*)$')
{%- endmacro %}

{# An amount that is hex, decimal, a float or raw bytes. #}
{% macro _amount(sql) -%}
    {%- set text = "ifNull(concat(" ~ sql ~ ", ''), '')" -%}
    multiIf(
        match({{ text }}, '^(0[xX][0-9a-fA-F]*|[0-9a-fA-F]{64})$'), reinterpretAsUInt256(reverse(unhex({{ evm_decode._digits(text) }}))),
        match({{ text }}, '^[0-9]*([.][0-9]*)?$'), toUInt256OrZero(splitByChar('.', {{ text }})[1]),
        match({{ text }}, '^[0-9.]+e[+]?[0-9]+$'), toUInt256(toDecimal256OrZero({{ text }}, 0)),
        reinterpretAsUInt256(reverse({{ text }})))
{%- endmacro %}

{# A trace address as text that starts with that of every call above it: 0_2_ for [0, 2]. #}
{% macro _trace_path(sql) -%}
    arrayStringConcat(arrayMap(_evm_x -> concat(_evm_x, '_'), extractAll(ifNull(toString({{ sql }}), ''), '[0-9]+')))
{%- endmacro %}

{% macro _literals(texts) -%}
    {% for text in texts %}{{ evm_decode._literal(text) }}{{ ', ' if not loop.last }}{% endfor %}
{%- endmacro %}

{# The conditions that are given, as one, or nothing. #}
{% macro _all(conditions) -%}
    {{ conditions | select | join(' AND ') }}
{%- endmacro %}

{% macro _where(conditions) -%}
    {%- for condition in conditions | select -%}
        {{ 'WHERE ' if loop.first else '\nAND ' }}{{ condition }}
    {%- endfor -%}
{%- endmacro %}

{# Fails the query where the condition holds, and is otherwise 0. Unlike throwIf, a cast can say what the row holds. #}
{% macro _fails_if(condition, message) -%}
    toInt8(CAST(if({{ condition }}, {{ message }}, '') AS Enum8('' = 0)))
{%- endmacro %}

{# The entries of a mapping that have a value. #}
{% macro _given(mapping) %}
    {% set result = namespace(given={}) %}
    {% for name, value in mapping.items() if value %}
        {% set result.given = dict(result.given, **{name: value}) %}
    {% endfor %}
    {{ return(result.given) }}
{% endmacro %}

{# Columns as a list in SQL. Those that both sides of a join have, `shared`, are taken from one `side`. #}
{% macro _list(names, shared=[], side=none) -%}
    {%- for name in names -%}
        {{ side ~ '.' if name in shared }}{{ name }}{{ '' if loop.last else ', ' if loop.index % 5 else ',\n' }}
    {%- endfor -%}
{%- endmacro %}

{% macro _ours(names) %}
    {{ return(('_evm_' ~ names | join(' _evm_')).split() if names else []) }}
{% endmacro %}

{# A word of a set in any spelling, such as DELEGATE_CALL, in lower case and without underscores. #}
{% macro _word(sql) -%}
    replaceAll(lower(ifNull(toString({{ sql }}), '')), '_', '')
{%- endmacro %}

{# A shard cannot read the initiator's tables, so a subquery's rows are sent to it. #}
{% macro _in(table, query) -%}
    {{ 'GLOBAL IN' if table.engine.is_remote else 'IN' }} ({{ query }})
{%- endmacro %}
