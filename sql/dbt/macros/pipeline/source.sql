{# Stage 1, source: a table's own columns and encodings -> ours, whose names start with _evm_.
   Addresses and hashes keep the table's form, and the others are Strings that the decoder reads. #}

{# The rows that pass the conditions, which may use our names as well as the table's. ClickHouse takes
   time to plan even a column that nothing reads, so keys_only leaves out the payload. #}
{% macro _source(job, conditions=[], is_final=false, keys_only=false, is_guarded=false) %}
{% set table = job.table %}
{% set version = evm_decode._column(table, 'insert_version') %}
{% set marks = ['removed', 'is_deleted'] | select('in', table.names if table.types else ['removed', 'is_deleted']) | list %}
SELECT
    {{ evm_decode._column(table, 'block_number') }} AS _evm_block_number,
    {% for name, sql in evm_decode._carried_columns(job).items() if not keys_only or name[5:] in evm_decode._keys() %}
    {{ sql }} AS {{ name }},
    {% endfor %}
    {{ version if table.types and 'Nullable' not in table.types.get('insert_version', '')
        else 'ifNull(' ~ version ~ ', defaultValueOfArgumentType(assumeNotNull(' ~ version ~ ')))' }} AS _evm_version,
    {% for mark in marks %}{{ evm_decode._is_true(evm_decode._column(table, mark)) }} OR {% endfor %}0 AS _evm_removed,
    {{ evm_decode._all([job.wanted, job.shown]) }} AS _evm_wanted
FROM {{ table.sql }}{{ ' FINAL' if is_final or table.needs_final else '' }}
{% if is_final and table.only_chain and not is_guarded %}
PREWHERE {{ evm_decode._only_chain(job) }}
{% endif %}
WHERE {{ evm_decode._all([
    job.range, '_evm_chain_id = ' ~ job.chain if job.chain else none, evm_decode._identifier(table.sign) ~ ' > 0' if table.sign else none,
] + conditions) }}
{% if is_final %}
SETTINGS do_not_merge_across_partitions_select_final = 0
{% endif %}
{% endmacro %}


{# Keeps other chains away from FINAL: those that the job leaves out, or by an error those that came
   after the table was looked at. #}
{% macro _only_chain(job) -%}
    {%- set is_ours = 'toUInt64(ifNull(' ~ evm_decode._column(job.table, 'chain_id') ~ ', 0)) = ' ~ job.table.only_chain -%}
    {{ is_ours if job.chain else 'NOT throwIf(NOT (' ~ is_ours ~ "), 'The table now holds another chain: create this view again')" }}
{%- endmacro %}


{# The columns that place a row, or that a range can be about. #}
{% macro _keys() %}
    {{ return(['chain_id', 'block_timestamp', 'transaction_index', 'log_index', 'trace_address', 'address']) }}
{% endmacro %}


{# What later stages read, besides the block's number. #}
{% macro _carried_columns(job) %}
    {% set table = job.table %}
    {% set named_chain = 'toUInt64(' ~ (job.chain or 0) ~ ')' %}
    {% set result = namespace(columns={
        '_evm_chain_id': evm_decode._column(table, 'chain_id') if 'chain_id' in table.names
            else named_chain if table.types else evm_decode._optional('chain_id', named_chain),
        '_evm_block_timestamp': evm_decode._time_of(table),
    }) %}
    {% for column in ['block_hash', 'transaction_hash', 'transaction_index', 'address'] + {
        'logs': ['log_index'],
        'transactions': ['nonce', 'gas_price', 'value'],
        'traces': ['trace_address', 'value', 'call_type', 'error'],
    }[table.kind] + (job.also_read or []) %}
        {% set result.columns = dict(result.columns, **{'_evm_' ~ column: evm_decode._column(table, column)}) %}
    {% endfor %}
    {% if '_evm_success' in result.columns %}
        {% set result.columns = dict(result.columns, _evm_success=evm_decode._is_success(result.columns._evm_success)) %}
    {% elif table.kind == 'traces' and 'success' in table.names and 'error' not in table.names %}
        {% set error = 'if(' ~ evm_decode._is_failure(evm_decode._column(table, 'success')) ~ ", 'failed', " ~ result.columns._evm_error ~ ')' %}
        {% set result.columns = dict(result.columns, _evm_error=error) %}
    {% endif %}
    {% for column in ['topic0', 'topic1', 'topic2', 'topic3', 'data'] if table.kind == 'logs' %}
        {% set result.columns = dict(result.columns, **{'_evm_' ~ column: evm_decode._log_text(table, column)}) %}
    {% endfor %}
    {% for column in ['input'] + (['output'] if '_evm_output' in result.columns else []) if table.kind != 'logs' %}
        {% set result.columns = dict(result.columns, **{'_evm_' ~ column: evm_decode._call_text(table, column)}) %}
    {% endfor %}
    {{ return(result.columns) }}
{% endmacro %}


{% macro _log_text(table, column) %}
    {% if column == 'data' or not table.has_one_topics_column %}
        {% set text = evm_decode._as_string(evm_decode._column(table, column), table.types.get(column)) %}
        {{ return('if(length(' ~ text ~ ") = 2, '', " ~ text ~ ')' if table.prefixes_absent_topics and column != 'data' else text) }}
    {% endif %}
    {% set topics, type = evm_decode._column(table, 'topics'), table.types.topics %}
    {% set position = column[-1] | int %}
    {% if 'Array' in type %}
        {# Past the end of an array of FixedStrings lies a word of zeros, which is a topic too. #}
        {% set strings = "arrayMap(_evm_x -> concat(_evm_x, ''), " ~ topics ~ ')' if 'Fixed' in type else topics %}
        {{ return(strings ~ '[' ~ (position + 1) ~ ']') }}
    {% endif %}
    {# Hex with any punctuation between, or else raw words end to end. #}
    {% set text = 'ifNull(' ~ topics ~ ", '')" %}
    {{ return('if(match(left(' ~ text ~ ", 16), '^[\\\\s -~]*$'), splitByNonAlpha(replaceAll(replaceAll(lower(" ~ text ~ "), 'null', ''), '\\\\x', '0x'))["
        ~ (position + 1) ~ '], substring(' ~ text ~ ', ' ~ (32 * position + 1) ~ ', 32))') }}
{% endmacro %}


{# Raw calldata can start with the bytes of \x, so the address tells whether they are a prefix. #}
{% macro _call_text(table, column) -%}
    {%- set text = evm_decode._as_string(evm_decode._column(table, column), table.types.get(column)) -%}
    if(length(_evm_address) = 42 AND startsWith({{ text }}, '\\x'), substring({{ text }}, 3), {{ text }})
{%- endmacro %}


{# True for the rows of the contracts that a query lists, as bytes. Only a condition on the bare
   column can use an index, and that needs to know how addresses are spelled. #}
{% macro _is_among(job, contracts) %}
    {% set type = job.table.types.get('address', '') %}
    {% if not evm_decode._knows_spelling(job) %}
        {{ return(evm_decode._bytes('_evm_address', 20) ~ ' ' ~ evm_decode._in(job, contracts)) }}
    {% endif %}
    {% set digits = 'lower(hex(contract))' %}
    {# To compare a FixedString with Strings, IN casts it to one, which cuts its trailing zeros. #}
    {% set fixed = 'toFixedString(left(contract, 20), 20)' %}
    {% set spellings = [fixed] if 'FixedString(20)' in type else [digits] if 'FixedString(40)' in type
        else ['contract', digits, "concat('0x', " ~ digits ~ ')', "concat('\\\\x', " ~ digits ~ ')'] + ([] if type else ['toString(' ~ fixed ~ ')']) %}
    {{ return('_evm_address ' ~ evm_decode._in(job, 'SELECT arrayJoin([' ~ spellings | join(', ') ~ ']) FROM (' ~ contracts ~ ') WHERE length(contract) = 20')) }}
{% endmacro %}


{% macro _knows_spelling(job) %}
    {{ return(job.lower_case or 'FixedString(20)' in job.table.types.get('address', '')) }}
{% endmacro %}


{# The bytes that pick a row's ABI entry: its first topic, or the start of its calldata. #}
{% macro _selector(job, text='_evm_input') -%}
    {%- if job.table.kind == 'logs' -%}
        {{ evm_decode._bytes('_evm_topic0', 32) }}
    {%- else -%}
        ifNull(if(match(left({{ text }}, 10), '^(0[xX])?[0-9a-fA-F]{8}'),
            unhex(substring({{ text }}, if(substring({{ text }}, 2, 1) IN ('x', 'X'), 3, 1), 8)), left({{ text }}, 4)), '')
    {%- endif -%}
{%- endmacro %}


{# Its first eight bytes as a number. #}
{% macro _selector_start(job, text='_evm_input') -%}
    {%- if job.table.kind == 'logs' -%}
        ifNull(if(length(_evm_topic0) < 64, reinterpretAsUInt64(_evm_topic0), reinterpretAsUInt64(unhex(substring(_evm_topic0, -64, 16)))), 0)
    {%- else -%}
        reinterpretAsUInt64({{ evm_decode._selector(job, text) }})
    {%- endif -%}
{%- endmacro %}


{# Four hex digits and four raw bytes look alike, so the address tells which the source holds. #}
{% macro _has_selector() -%}
    ifNull(length(_evm_input) >= 10 OR length(_evm_input) >= 4
        AND (length(_evm_address) = 20 OR NOT match(left(_evm_input, 10), '^(0[xX])?[0-9a-fA-F]{0,7}$')), 0)
{%- endmacro %}


{% macro _topic_count() -%}
    {% for n in range(4) %}{{ evm_decode._has_topic(n) }}{{ ' + ' if not loop.last else '' }}{% endfor %}
{%- endmacro %}


{# A FixedString of hex digits holds an empty topic as NULs. #}
{% macro _has_topic(position) -%}
    {%- set topic = '_evm_topic' ~ position -%}
    ifNull(notEmpty({{ topic }}) AND {{ topic }} != repeat('\0', 64) AND {{ topic }} != repeat('\0', 66), 0)
{%- endmacro %}


{# The job of a view, or of the twin with this suffix. #}
{% macro _ranged(job, suffix) %}
    {% if suffix == '_by_block' %}
        {{ return(dict(job, range='_evm_block_number BETWEEN {from_block:UInt64} AND {to_block:UInt64}', ranges_over_blocks=true)) }}
    {% elif suffix == '_by_time' %}
        {{ return(dict(job, **evm_decode._between_times(job.table, "{from_time:DateTime('UTC')}", "{to_time:DateTime('UTC')}"))) }}
    {% endif %}
    {{ return(dict(job, is_queried=true)) }}
{% endmacro %}
