{# The stage source: a table's own columns and encodings become ours, whose names start with _evm_.
   Addresses and hashes keep the table's form, and the other bytes are Strings that the decoder reads. #}

{# The rows that pass the conditions, which may use our names as well as the table's. They have these columns, and
   are as they are stored unless is_final has the engine merge them. #}
{% macro _source(table, columns, conditions=[], is_final=false) -%}
{%- set is_final = is_final and table.engine.merges -%}
SELECT
    {% for name, sql in columns.items() %}
    {{ sql }} AS {{ name }}{{ ',' if not loop.last }}
    {% endfor %}
FROM {{ table.sql }}{{ ' FINAL' if is_final and table.engine.is_local }}
{{ evm_decode._where(conditions + [
    table.chain and 'chain_id' in table.names and '_evm_chain_id = ' ~ table.chain,
    is_final and 'sign' in table.names and evm_decode._column(table, 'sign') ~ ' > 0',
]) }}
{% if is_final %}
SETTINGS {{ 'final = 1, ' if not table.engine.is_local }}do_not_merge_across_partitions_select_final = {{ table.engine.is_per_partition | int }}
{% endif %}
{%- endmacro %}

{# The columns that say where and when a row is, and whose. ClickHouse takes time to plan even one that nothing reads. #}
{% macro _keys(table) %}
    {% set position = {'logs': ['log_index'], 'transactions': [], 'traces': ['trace_address']}[table.kind] %}
    {% set keys = {
        '_evm_block_number': evm_decode._column(table, 'block_number'),
        '_evm_chain_id': evm_decode._column(table, 'chain_id', 'toUInt64(' ~ (table.chain or 0) ~ ')'),
        '_evm_block_hash': evm_decode._column(table, 'block_hash', "''"),
        '_evm_block_timestamp': evm_decode._column(table, 'block_timestamp') if table.keeps_time else evm_decode._time_of(table),
        '_evm_transaction_index': evm_decode._column(table, 'transaction_index', 'CAST(NULL AS Nullable(UInt64))'),
        '_evm_address': evm_decode._column(table, 'address'),
    } %}
    {{ return(dict(keys, **{'_evm_' ~ position[0]: evm_decode._column(table, position[0])}) if position else keys) }}
{% endmacro %}

{# The keys, and what later stages read. `also` names columns that only some jobs need. #}
{% macro _payload(table, also=[]) %}
    {% set own = {
        'logs': ['topic0', 'topic1', 'topic2', 'topic3', 'data'],
        'transactions': ['nonce', 'gas_price', 'value', 'input'] + (['error'] if 'success' in table.names else []),
        'traces': ['value', 'call_type', 'error', 'input'],
    }[table.kind] %}
    {% set result = namespace(columns=evm_decode._keys(table)) %}
    {% for ours in ['transaction_hash'] + own + also %}
        {% set result.columns = dict(result.columns, **{'_evm_' ~ ours: evm_decode._reading(table, ours)}) %}
    {% endfor %}
    {{ return(result.columns) }}
{% endmacro %}

{# The SQL that reads one of our columns from the table. #}
{% macro _reading(table, ours) -%}
    {%- set no_number, no_text = 'CAST(NULL AS Nullable(UInt64))', 'CAST(NULL AS Nullable(String))' -%}
    {%- if ours in ['topic0', 'topic1', 'topic2', 'topic3'] -%}
        {{ evm_decode._topic(table, ours[-1] | int) }}
    {%- elif ours == 'data' -%}
        {{ evm_decode._as_string(evm_decode._column(table, ours), table.types[ours]) }}
    {%- elif ours in ['input', 'output'] -%}
        {%- set text = evm_decode._as_string(evm_decode._column(table, ours), table.types[ours]) -%}
        {#- Raw calldata can start with the bytes of \x, so the address tells whether they are a prefix. -#}
        if(length(_evm_address) = 42 AND startsWith({{ text }}, '\\x'), substring({{ text }}, 3), {{ text }})
    {%- elif ours == 'success' -%}
        {{ evm_decode._is_success(evm_decode._column(table, ours)) }}
    {%- elif ours == 'error' and 'error' not in table.names and 'success' in table.names -%}
        if({{ evm_decode._is_failure(evm_decode._column(table, 'success')) }}, 'failed', {{ no_text }})
    {%- elif ours in ['nonce', 'gas_price'] -%}
        {{ evm_decode._column(table, ours, no_number) }}
    {%- elif ours in ['value', 'error'] -%}
        {{ evm_decode._column(table, ours, no_text) }}
    {%- else -%}
        {{ evm_decode._column(table, ours) }}
    {%- endif -%}
{%- endmacro %}

{# A row's chain as a UInt64, or 0 if it tells none. #}
{% macro _chain_number(table) -%}
    {%- set type = table.types.get('chain_id') -%}
    {%- if not type -%}
        {{ 'toUInt64(' ~ table.chain ~ ')' if table.chain else '0' }}
    {%- elif 'Int' in type -%}
        toUInt64({{ 'ifNull(_evm_chain_id, 0)' if 'Nullable' in type else '_evm_chain_id' }})
    {%- else -%}
        toUInt64OrZero(ifNull(toString(_evm_chain_id), ''))
    {%- endif -%}
{%- endmacro %}

{% macro _topic(table, position) -%}
    {%- set ours = 'topics' if table.has_topic_list else 'topic' ~ position -%}
    {%- set sql, type = evm_decode._column(table, ours), table.types[ours] -%}
    {%- if ours != 'topics' and 'topic_count' in table.names and 'Fixed' in type -%}
        if({{ evm_decode._column(table, 'topic_count') }} > {{ position }}, concat({{ sql }}, ''), '')
    {%- elif ours != 'topics' -%}
        {{ evm_decode._as_string(sql, type) }}
    {%- elif 'Array' in type -%}
        {#- Past the end of an array of FixedStrings lies a word of zeros, which is a topic too. -#}
        {{ "arrayMap(_evm_x -> concat(_evm_x, ''), " ~ sql ~ ')' if 'Fixed' in type else sql }}[{{ position + 1 }}]
    {%- else -%}
        {#- Hex with any punctuation between, or else raw words end to end. -#}
        if(match(left(ifNull({{ sql }}, ''), 16), '^[\\s -~]*$'),
            splitByNonAlpha(replaceAll(replaceAll(lower(ifNull({{ sql }}, '')), 'null', ''), '\\x', '0x'))[{{ position + 1 }}],
            substring(ifNull({{ sql }}, ''), {{ 32 * position + 1 }}, 32))
    {%- endif -%}
{%- endmacro %}

{# A block's time as a date and time, from whatever the table holds: text, hex, or seconds down to nanoseconds. #}
{% macro _time_of(table, sql=none) -%}
    {%- set sql = sql or evm_decode._column(table, 'block_timestamp', "CAST(NULL AS Nullable(DateTime64(0, 'UTC')))") -%}
    {%- set type = table.types.get('block_timestamp', 'DateTime') -%}
    {%- if 'DateTime' in type -%}
        {{ sql }}
    {%- elif 'String' in type -%}
        if(startsWith({{ sql }}, '0x'), {{ evm_decode._from_ticks('reinterpretAsUInt64(reverse(unhex(substring(' ~ sql ~ ', 3))))') }},
            parseDateTimeBestEffortOrNull({{ sql }}, 'UTC'))
    {%- else -%}
        {{ 'toDateTime(' ~ sql ~ ", 'UTC')" if 'Date' in type or 'Int32' in type else evm_decode._from_ticks('toUInt64(' ~ sql ~ ')') }}
    {%- endif -%}
{%- endmacro %}

{# As seconds, 1e11 is past the year 5000. #}
{% macro _from_ticks(n) -%}
    toDateTime(intDiv({{ n }}, multiIf({{ n }} < 1e11, 1, {{ n }} < 1e14, 1000, {{ n }} < 1e17, 1000000, 1000000000)), 'UTC')
{%- endmacro %}

{# True for the rows from the first time, up to but not at the end. A number is compared as it stands, in each unit,
   so that it prunes. #}
{% macro _is_between_times(table, first, end) -%}
    {%- if 'block_timestamp' not in table.names -%}
        throwIf(isNotNull(({{ first }}, {{ end }})),
            {{ evm_decode._literal('The table has no time column: name one with ' ~ evm_decode._how_to_name('block_timestamp')) }})
    {%- else -%}
        {%- set time = evm_decode._time_of(table) -%}
        {%- if 'Int64' in table.types.block_timestamp -%}
            {%- set ticks = evm_decode._column(table, 'block_timestamp') -%}
            ({% for unit in [1, 1000, 1000000, 1000000000] %}{{ ' OR ' if not loop.first }}
            {{ ticks }} BETWEEN toInt64({{ first }}) * {{ unit }} AND toInt64({{ end }}) * {{ unit }}{% endfor %}) AND
        {% endif -%}
        {{ time }} >= {{ first }} AND {{ time }} < {{ end }}
    {%- endif -%}
{%- endmacro %}

{# True for all rows of each block that has a row which passes. The rows that count are found a block at a time, so
   this is how a range of times, or a few contracts, narrow what is read. As a scalar, the list is made only once. #}
{% macro _in_blocks_with(table, condition, blocks=none) -%}
    {%- set rows = evm_decode._source(table, evm_decode._payload(table), [blocks, condition]) -%}
    ({{ '_evm_block_number IS NULL OR ' if 'Nullable' in table.types.block_number }}_evm_block_number
        {{ evm_decode._in(table, 'SELECT arrayJoin((SELECT groupUniqArray(_evm_block_number) FROM (' ~ rows ~ ')))') }}){{ ' AND ' ~ blocks if blocks }}
{%- endmacro %}

{# True for the rows of the contracts that a query lists, as bytes. Only a condition on the bare column can use an
   index, and that needs to know how addresses are spelled. To compare a FixedString with Strings, IN would cut its
   trailing zeros. #}
{% macro _is_among(table, contracts) -%}
    {%- set type, digits = table.types.address, 'lower(hex(contract))' -%}
    {%- if evm_decode._knows_spelling(table) -%}
        {%- set spellings = 'toFixedString(left(contract, 20), 20)' if 'FixedString(20)' in type else digits if 'FixedString(40)' in type
            else "arrayJoin([contract, " ~ digits ~ ", '0x' || " ~ digits ~ ", '\\\\x' || " ~ digits ~ '])' -%}
        _evm_address {{ evm_decode._in(table, 'SELECT ' ~ spellings ~ ' FROM (' ~ contracts ~ ') WHERE length(contract) = 20') }}
    {%- else -%}
        {{ evm_decode._bytes_of(table, 'address') }} {{ evm_decode._in(table, contracts) }}
    {%- endif -%}
{%- endmacro %}

{% macro _knows_spelling(table) %}
    {{ return(table.lower_case or 'FixedString(20)' in table.types.address) }}
{% endmacro %}

{# The bytes that pick a row's ABI entry: its first topic, or the start of its calldata. #}
{% macro _selector(kind, text='_evm_input') -%}
    {%- if kind == 'logs' -%}
        {{ evm_decode._bytes('_evm_topic0', 32) }}
    {%- else -%}
        ifNull(if(match(left({{ text }}, 10), '^(0[xX])?[0-9a-fA-F]{8}'),
            unhex(substring({{ text }}, if(substring({{ text }}, 2, 1) IN ('x', 'X'), 3, 1), 8)), left({{ text }}, 4)), '')
    {%- endif -%}
{%- endmacro %}

{# Its first eight bytes as a number. #}
{% macro _selector_start(kind, text='_evm_input') -%}
    {%- if kind == 'logs' -%}
        ifNull(if(length(_evm_topic0) < 64, reinterpretAsUInt64(_evm_topic0),
            reinterpretAsUInt64(unhex(substring(_evm_topic0, -64, 16)))), 0)
    {%- else -%}
        reinterpretAsUInt64({{ evm_decode._selector(kind, text) }})
    {%- endif -%}
{%- endmacro %}

{# An absent topic is NULL, empty, a bare prefix, or the NULs of a FixedString of hex digits. #}
{% macro _has_topic(position) -%}
    {%- set topic = '_evm_topic' ~ position -%}
    ifNull({{ topic }} NOT IN ('', '0x', '0X', '\\x', repeat('\0', 64), repeat('\0', 66)), 0)
{%- endmacro %}

{% macro _topic_count() -%}
    {% for n in range(4) %}{{ ' + ' if n }}{{ evm_decode._has_topic(n) }}{% endfor %}
{%- endmacro %}
