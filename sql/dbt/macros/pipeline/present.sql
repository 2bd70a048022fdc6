{# The stages decode and present. #}

{# _evm_decoded is a tuple as evm_inspect_log returns it. #}
{% macro _decode(job) -%}
{%- set needs_signature = 'signature' in (job.extra_columns or []) or '_evm_signature' in (job.more_columns or {}) -%}
{%- set failed = evm_decode._has_failed() -%}
SELECT *,
    {% if evm_decode._asks_for(job, 'output') %}
    {# A revert's data, which is a selector and words in raw or hex, must not pass for return values. #}
    _evm_inspect_output(_evm_input, if({{ failed }} AND length(_evm_output) % 32 IN (4, 8, 10), '', _evm_output), _evm_abi) AS _evm_returned,
    {% endif %}
    {% if evm_decode._asks_for(job, 'revert') %}
    _evm_inspect_revert(if({{ failed }}, _evm_output, ''), _evm_error_abi) AS _evm_reverted,
    {% endif %}
    {{ evm_decode._inspection(job.table.kind, '_evm_abi', needs_signature) }} AS _evm_decoded
FROM _inputs
{%- endmacro %}

{% macro _inspection(kind, abi, needs_signature) -%}
    {%- if kind == 'logs' -%}
        {{ '_evm_inspect_columns' if needs_signature else '_evm_name_columns' }}(_evm_topic0, _evm_topic1, _evm_topic2, _evm_topic3, _evm_data, {{ abi }})
    {%- else -%}
        _evm_inspect_call(_evm_input, {{ abi }})
    {%- endif -%}
{%- endmacro %}

{% macro _present(job) -%}
{%- set offered = evm_decode._extra_columns(job) -%}
SELECT
    {% for name, sql in evm_decode._usual_columns(job).items() %}
    {{ sql }} AS {{ name }}{{ ',' if not loop.last or job.extra_columns or job.more_columns }}
    {% endfor %}
    {% for name in job.extra_columns or [] %}
    {{ offered[name] }} AS {{ name }}{{ ',' if not loop.last or job.more_columns }}
    {% endfor %}
    {% for name, sql in (job.more_columns or {}).items() %}
    {{ sql }} AS {{ name }}{{ ',' if not loop.last }}
    {% endfor %}
FROM _decoded
{%- endmacro %}

{# The SQL of each column that every view or model has. #}
{% macro _usual_columns(job) %}
    {% set address, values = evm_decode._shown_column(job, 'address'), evm_decode._as_map(job, '_evm_decoded') %}
    {% set no_number = 'CAST(NULL AS Nullable(UInt64))' %}
    {{ return(dict({
        'block_number': '_evm_block_number',
        'block_timestamp': '_evm_block_timestamp',
        'transaction_hash': evm_decode._shown_column(job, 'transaction_hash'),
    }, **{
        'logs': {
            'transaction_index': '_evm_transaction_index', 'log_index': '_evm_log_index', 'contract_address': address,
            'event_name': '_evm_decoded.name', 'decoded_params': values,
        },
        'transactions': {
            'contract_address': address, 'nonce': '_evm_nonce', 'gas_price': '_evm_gas_price', 'value': '_evm_value',
            'function_name': '_evm_decoded.name', 'decoded_input': values,
        },
        'traces': {
            'contract_address': address, 'nonce': no_number, 'gas_price': no_number, 'value': '_evm_value',
            'trace_address': '_evm_trace_address', 'function_name': '_evm_decoded.name', 'decoded_input': values,
        },
    }[job.table.kind])) }}
{% endmacro %}

{# The SQL of each column that can be asked for. #}
{% macro _extra_columns(job) %}
    {% set abis, hex_text, failed = job.abis, job.hex_text, evm_decode._has_failed() %}
    {% set for_all = evm_decode._given({
        'warnings': evm_decode._warnings(abis),
        'error': '_evm_decoded.error',
        'signature': '_evm_decoded.signature',
        'chain_id': '_evm_chain_id',
        'block_hash': evm_decode._shown_column(job, 'block_hash'),
        'abi_origin': "if(_evm_decoded.error = '', " ~ ('_evm_origin' if abis.all_contracts else "'contract'") ~ ", '')",
        'contract_name': abis.labels and '_evm_contract_name',
        'contract_type': abis.labels and '_evm_contract_type',
    }) %}
    {% set for_calls = {
        'from_address': evm_decode._shown_column(job, 'from_address'),
        'success': 'toBool(_evm_success)',
        'gas_used': '_evm_gas_used',
    } %}
    {{ return(dict(for_all, **{
        'logs': {
            'tx_from': 'if(_evm_tx_from IS NULL, NULL, ' ~ evm_decode._shown('_evm_tx_from', 20, hex_text) ~ ')',
            'tx_to': 'if(_evm_tx_to IS NULL, NULL, ' ~ evm_decode._shown('_evm_tx_to', 20, hex_text) ~ ')',
        },
        'transactions': dict(for_calls, call_type="'call'"),
        'traces': dict(for_calls,
            call_type='_evm_call_type',
            decoded_output=evm_decode._as_map(job, '_evm_returned'),
            output_error='if(' ~ failed ~ " AND startsWith(_evm_returned.error, 'data_too_short'),"
                ~ " 'data_too_short: the call failed, and returned no values', _evm_returned.error)",
            revert_name='_evm_reverted.name',
            decoded_revert=evm_decode._as_map(job, '_evm_reverted'),
            revert_error='if(' ~ failed ~ ", _evm_reverted.error, '')"),
    }[job.table.kind])) }}
{% endmacro %}

{# The decoder's warnings, and those that only the registry can give. #}
{% macro _warnings(abis) %}
    {% set own = '_evm_decoded.warnings' %}
    {% set registered = 'if(_evm_is_ambiguous, arrayDistinct(arrayPushFront(' ~ own ~ ", 'ambiguous_abi')), " ~ own ~ ')' if abis.upgrades else own %}
    {% set guessed = "arraySort(arrayPushBack(arrayFilter(_evm_x -> _evm_x != 'ambiguous_abi', " ~ own ~ "), 'guessed_abi'))" %}
    {{ return("if(_evm_origin = 'guess' AND _evm_decoded.error = '', " ~ guessed ~ ', ' ~ registered ~ ')' if abis.public_signatures else registered) }}
{% endmacro %}

{% macro _as_map(job, inspection) -%}
    {{ (job.map_form or 'MAP') | replace('MAP', inspection ~ '.params') }}
{%- endmacro %}

{# An address or a hash as a reader sees it. One that is missing is empty. #}
{% macro _shown(sql, size, hex_text, type='Nullable') -%}
    {%- if not hex_text -%}
        {{ sql }}
    {%- elif type == 'FixedString(' ~ size ~ ')' -%}
        {{ evm_decode._hex(sql, size, type) }}
    {%- else -%}
        if({{ evm_decode._or_else('length(' ~ sql ~ ')', 0, type) }} = 0, '', {{ evm_decode._hex(sql, size, type) }})
    {%- endif -%}
{%- endmacro %}

{% macro _shown_column(job, ours) -%}
    {{ evm_decode._shown('_evm_' ~ ours, 32 if 'hash' in ours else 20, job.hex_text, job.table.types.get(ours, 'Nullable')) }}
{%- endmacro %}
