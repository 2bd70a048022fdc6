{# Stages 4 and 5 for one event or function, with a typed column for each parameter. A plan, which the
   program makes from the ABI, reads what it can in plain SQL; the decoder is called only for the rest. #}
{% macro _typed(job, plan) %}
{% set is_log = job.table.kind == 'logs' %}
{% set wanted = [evm_decode._is_among(job, job.contracts) if job.contracts else none, evm_decode._starts_with_selector(job, plan), job.wanted] %}
{% set job = dict(evm_decode._reading_extras(job), table=evm_decode._dated(job.table), wanted=evm_decode._all(wanted)) %}
{% set bytes = evm_decode._log_bytes(plan.topic_count, plan.selector) if is_log else evm_decode._call_bytes() %}
SELECT
    {% for name, _, sql in evm_decode._leading_columns(job) %}
    {{ ', ' if not loop.first else '' }}{{ sql }} AS {{ name }}
    {% endfor %}
    {% for column in plan.columns %}
    , {{ column.expression }} AS {{ evm_decode._identifier(column.name) }}
    {% endfor %}
    {% for name in job.extra_columns %}
    , {{ evm_decode._typed_extra_columns(job, plan.signature)[name][1] }} AS {{ name }}
    {% endfor %}
FROM (
    SELECT *,
        {{ bytes.columns }}
        {% if plan.abi %}
        , {{ evm_decode._inspection(dict(job, extra_columns=['signature']), evm_decode._literal(plan.abi)) }} AS _evm_decoded
        , mapValues(_evm_decoded.3) AS _evm_values
        {% endif %}
    FROM ({{ evm_decode._current(job) }})
    WHERE {{ bytes.are_valid }} AND {{ plan.condition }}
    {{ evm_decode._settings() }}
)
{% endmacro %}


{% macro _warn_if_ambiguous(caller_name, plan) %}
    {% if plan.is_ambiguous %}
        {% do evm_decode._warn(caller_name, plan.view ~ ': the ABI has ' ~ plan.signature ~ ' with other indexed parameters too, and a log that fits both'
            ~ ' goes to the first. abi_versions is not read here, so give each its own ABI and filter by block') %}
    {% endif %}
{% endmacro %}


{# Name, type and SQL. Those of logs are nuthatch's. #}
{% macro _leading_columns(job) %}
    {% set block, index = 'toUInt64(assumeNotNull(_evm_block_number))', 'toUInt64(ifNull(_evm_log_index, 0))' %}
    {% set address = ['address', 'String', evm_decode._hex('_evm_address', 20)] %}
    {% set transaction = ['tx_index', 'UInt64', 'toUInt64(ifNull(_evm_transaction_index, 0))'] %}
    {{ return([
        ['block_number', 'UInt64', block],
        ['block_hash', 'String', evm_decode._shown({'hex_text': true}, '_evm_block_hash', 32)],
        ['block_timestamp', 'UInt64', "toUInt64(toDateTime(assumeNotNull(_evm_block_timestamp), 'UTC'))"],
        ['tx_hash', 'String', evm_decode._hex('_evm_transaction_hash', 32)],
    ] + {
        'logs': [['log_index', 'UInt64', index], address, ['_seq', 'UInt64', 'bitOr(bitShiftLeft(' ~ block ~ ', 20), bitAnd(' ~ index ~ ', 0xFFFFF))']],
        'transactions': [transaction, address],
        'traces': [transaction, ['trace_address', 'Array(UInt32)', "CAST(extractAll(ifNull(toString(_evm_trace_address), ''), '[0-9]+'), 'Array(UInt32)')"], address],
    }[job.table.kind]) }}
{% endmacro %}


{# The type and the SQL of each column that can be asked for. block_hash is there already. #}
{% macro _typed_extra_columns(job, signature='') %}
    {% set columns = {
        'block_time': ["DateTime('UTC')", "toDateTime(assumeNotNull(_evm_block_timestamp), 'UTC')"],
        'chain_id': ['UInt64', 'toUInt64(assumeNotNull(_evm_chain_id))'],
        'signature': ['String', evm_decode._literal(signature)],
    } %}
    {{ return(columns if job.table.kind == 'logs' else dict(columns,
        from_address=['String', evm_decode._hex('_evm_from_address', 20)],
        call_type=['String', "ifNull(toString(_evm_call_type), '')" if job.table.kind == 'traces' else "'call'"],
        call_value=['UInt256', evm_decode._amount('_evm_value')],
        success=['Bool', 'toBool(_evm_success)'] if job.table.kind == 'traces' else ['Nullable(Bool)', 'toBool(toNullable(_evm_success))'],
    )) }}
{% endmacro %}


{# The names that a plan must leave free. #}
{% macro _names_beside_parameters(job) %}
    {{ return(evm_decode._leading_columns(job) | map('first') | list + job.extra_columns) }}
{% endmacro %}
