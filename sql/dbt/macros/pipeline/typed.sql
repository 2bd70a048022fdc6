{# The pipeline for one event or function, with a typed column for each parameter. A plan, which the program makes
   from the ABI, reads what it can in plain SQL; the decoder is called only for the rest. Of `abis`, only the
   versions count: they tell the events that share a hash and a count of topics apart. #}
{% macro _typed(table, plan, abis, contracts=none, extra_columns=[], blocks=none, wanted=none, include_failed=false) %}
{% set wanted = [contracts and evm_decode._is_among(table, contracts),
    plan.selector and evm_decode._starts_with(table.kind, plan.selector), wanted] | select | join(' AND ') %}
{% set also = ['from_address', 'success'] | select('in', extra_columns) | list %}
{% set bytes = evm_decode._log_bytes(plan.topic_count, plan.selector) if table.kind == 'logs' else evm_decode._call_bytes() %}
{% set rows = evm_decode._rows_that_count(dict(table, keeps_time=false), blocks, wanted, also, include_failed) %}
{% set verdicts = evm_decode._verdicts(abis, plan) %}
{% set abi = plan.abi and evm_decode._literal(plan.abi) %}
SELECT
    {% for name, _, sql in evm_decode._leading_columns(table) %}
    {{ ', ' if not loop.first }}{{ sql }} AS {{ name }}
    {% endfor %}
    {% for column in plan.columns %}
    , {{ column.expression }} AS {{ evm_decode._identifier(column.name) }}
    {% endfor %}
    {% for name in extra_columns %}
    , {{ evm_decode._typed_extra_columns(table, plan.signature)[name][1] }} AS {{ name }}
    {% endfor %}
FROM (
    SELECT *, ({{ evm_decode._verdict(table, abis, verdicts) if verdicts else '0' }} AS _evm_verdict) = 2 AS _evm_is_chosen,
        {{ bytes.columns }}
        {% if plan.abi %}
        , {{ evm_decode._inspection(table.kind, 'if(_evm_is_chosen, ' ~ evm_decode._literal(plan.own_abi) ~ ', ' ~ abi ~ ')'
            if plan.is_ambiguous else abi, true) }} AS _evm_decoded
        , mapValues(_evm_decoded.3) AS _evm_values
        {% endif %}
    FROM ({{ rows }})
    WHERE _evm_verdict != 1 AND {{ bytes.are_valid }} AND {{ plan.condition }}
)
SETTINGS {{ table.settings }}
{% endmacro %}

{# A row's verdict. There are seldom any, and then this is a constant, where a join would read each address. #}
{% macro _verdict(table, abis, verdicts) -%}
    {%- set text = 'transform(' ~ evm_decode._bytes('_evm_address', 20) ~ ", ['-'] || _evm_judged.1, ['[]'] || _evm_judged.2, '[]')" -%}
    if(empty((assumeNotNull((SELECT (groupArray(contract), groupArray(toString(periods))) FROM ({{ verdicts }}))) AS _evm_judged).1), 0,
        {{ evm_decode._key_in_force(table, abis, 'CAST(' ~ text ~ ' AS Array(Tuple(Int64, UInt64, UInt64, UInt64)))') }})
{%- endmacro %}

{% macro _warn_if_ambiguous(caller_name, plan) %}
    {% if plan.is_ambiguous %}
        {% do evm_decode._warn(caller_name, plan.view ~ ': the ABI has ' ~ plan.signature ~ ' with other indexed parameters or in another order too, '
            ~ 'and a log that fits both goes to the first unless abi_versions decides') %}
    {% endif %}
{% endmacro %}

{# Name, type and SQL. Those of logs are nuthatch's. #}
{% macro _leading_columns(table) %}
    {% set block, index = 'toUInt64(assumeNotNull(_evm_block_number))', 'toUInt64(ifNull(_evm_log_index, 0))' %}
    {% set address = ['address', 'String', evm_decode._hex('_evm_address', 20)] %}
    {% set transaction = ['tx_index', 'UInt64', 'toUInt64(ifNull(_evm_transaction_index, 0))'] %}
    {% set path = "CAST(extractAll(ifNull(toString(_evm_trace_address), ''), '[0-9]+'), 'Array(UInt32)')" %}
    {{ return([
        ['block_number', 'UInt64', block],
        ['block_hash', 'String', evm_decode._shown('_evm_block_hash', 32, true)],
        ['block_timestamp', evm_decode._type_of_time(table, 'UInt64'), "toUInt64(toDateTime(_evm_block_timestamp, 'UTC'))"],
        ['tx_hash', 'String', evm_decode._hex('_evm_transaction_hash', 32)],
    ] + {
        'logs': [['log_index', 'UInt64', index], address,
            ['_seq', 'UInt64', 'bitOr(bitShiftLeft(' ~ block ~ ', 20), bitAnd(' ~ index ~ ', 0xFFFFF))']],
        'transactions': [transaction, address],
        'traces': [transaction, ['trace_address', 'Array(UInt32)', path], address],
    }[table.kind]) }}
{% endmacro %}

{% macro _type_of_time(table, type) -%}
    {%- set own = table.types.get('block_timestamp', 'Nullable') -%}
    {{ 'Nullable(' ~ type ~ ')' if 'Nullable' in own or 'String' in own else type }}
{%- endmacro %}

{# The type and the SQL of each column that can be asked for. block_hash is there already. #}
{% macro _typed_extra_columns(table, signature='') %}
    {% set columns = {
        'block_time': [evm_decode._type_of_time(table, "DateTime('UTC')"), "toDateTime(_evm_block_timestamp, 'UTC')"],
        'chain_id': ['UInt64', 'toUInt64(assumeNotNull(_evm_chain_id))'],
        'signature': ['String', evm_decode._literal(signature)],
    } %}
    {{ return(columns if table.kind == 'logs' else dict(columns,
        from_address=['String', evm_decode._hex('_evm_from_address', 20)],
        call_type=['String', "ifNull(toString(_evm_call_type), '')" if table.kind == 'traces' else "'call'"],
        call_value=['UInt256', evm_decode._amount('_evm_value')],
        success=['Bool', 'toBool(_evm_success)'] if table.kind == 'traces' else ['Nullable(Bool)', 'toBool(toNullable(_evm_success))'],
    )) }}
{% endmacro %}

{# The names that a plan must leave free. #}
{% macro _names_beside_parameters(table, extra_columns) %}
    {{ return(evm_decode._leading_columns(table) | map('first') | list + extra_columns) }}
{% endmacro %}
