{# The pipeline for one event or function, with a typed column for each parameter. A plan, which the program makes
   from the ABI, reads what it can in plain SQL; the decoder is called only for the rest.

   `contracts` is a query of the bytes of those that are shown, and `chains` one of each with its chain_id. Of the job's
   `abis`, only the versions count: they tell apart the events that share a hash and a count of topics. #}
{% macro _typed(job, plan, contracts=none, chains=none) %}
{% set table = dict(job.table, keeps_time=false) %}
{% set wanted = evm_decode._all([
    contracts and evm_decode._is_among(table, contracts),
    plan.selector and evm_decode._starts_with(table.kind, plan.selector),
    job.wanted,
]) %}
{% set rows, chain = evm_decode._rows_name(table), evm_decode._chain_number(table) %}
{% set bytes = evm_decode._log_bytes(plan.topic_count, plan.selector) if table.kind == 'logs' else evm_decode._call_bytes() %}
{% set layouts = evm_decode._layout_matches(job.abis, plan) %}
{% set chains = chain != '0' and chains %}
{% set abi = plan.abi and evm_decode._literal(plan.abi) %}
WITH
{{ evm_decode._rows(dict(job, table=table, wanted=wanted)) }},

{% if layouts %}
_layouts AS (
    {{ layouts }}
),

{% endif %}
_read AS (
    SELECT {{ rows }}.*,
        {% if layouts %}
        {% set period = evm_decode._period_at('periods', chain, 'toUInt64(ifNull(_evm_block_number, 0))', evm_decode._log_number(table, job.abis)) %}
        (if(empty(periods), '', tupleElement({{ period }}, 'layout')) AS layout) = 'this' AS _evm_is_chosen,
        {% else %}
        false AS _evm_is_chosen,
        {% endif %}
        {% if plan.abi %}
        {{ evm_decode._inspection(table.kind,
            'if(_evm_is_chosen, ' ~ evm_decode._literal(plan.own_abi) ~ ', ' ~ abi ~ ')' if plan.is_ambiguous else abi, true) }} AS _evm_decoded,
        mapValues(_evm_decoded.params) AS _evm_values,
        {% endif %}
        {{ bytes.columns }}
    FROM {{ rows }}
    {% if layouts %}
    {# There are seldom any, and then no address is read. A key that is a constant would be no key. #}
    LEFT ANY JOIN _layouts
        ON if((SELECT count() = 0 FROM _layouts), ifNull(left(_evm_topic0, 0), ''), {{ evm_decode._bytes_of(table, 'address') }}) = _layouts.contract
    {% endif %}
    {% if chains %}
    LEFT ANY JOIN (SELECT contract, groupArray(chain_id) AS chains FROM ({{ chains }}) GROUP BY contract) AS listed
        ON {{ evm_decode._bytes_of(table, 'address') }} = listed.contract
    {% endif %}
    {{ evm_decode._where([
        layouts and "layout != 'other'",
        chains and '(has(chains, 0) OR has(chains, ' ~ chain ~ ') OR ' ~ chain ~ ' = 0)',
        bytes.are_valid, plan.condition,
    ]) }}
)

SELECT
    {% for name, _, sql in evm_decode._leading_columns(table) %}
    {{ ', ' if not loop.first }}{{ sql }} AS {{ name }}
    {% endfor %}
    {% for column in plan.columns %}
    , {{ column.expression }} AS {{ evm_decode._identifier(column.name) }}
    {% endfor %}
    {% for name in job.extra_columns %}
    , {{ evm_decode._typed_extra_columns(table, plan.signature)[name][1] }} AS {{ name }}
    {% endfor %}
FROM _read
SETTINGS {{ table.settings }}
{% endmacro %}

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
        'chain_id': ['UInt64', 'toUInt64(' ~ evm_decode._chain_number(table) ~ ')'],
        'signature': ['String', evm_decode._literal(signature)],
    } %}
    {{ return(columns if table.kind == 'logs' else dict(columns,
        from_address=['String', evm_decode._hex('_evm_from_address', 20)],
        call_type=['String', "ifNull(toString(_evm_call_type), '')" if table.kind == 'traces' else "'call'"],
        gas_used=['UInt64', 'toUInt64(' ~ evm_decode._amount('_evm_gas_used') ~ ')'],
        call_value=['UInt256', evm_decode._amount('_evm_value')],
        success=['Bool', 'toBool(_evm_success)'] if table.kind == 'traces' else ['Nullable(Bool)', 'toBool(toNullable(_evm_success))'],
    )) }}
{% endmacro %}

{# The names that a plan must leave free. #}
{% macro _names_beside_parameters(table, extra_columns) %}
    {{ return(evm_decode._leading_columns(table) | map('first') | list + extra_columns) }}
{% endmacro %}
