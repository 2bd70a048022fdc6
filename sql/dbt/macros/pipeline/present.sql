{# Stage 5, present: the columns of a decoded view or model. job.map_form is the SQL around a map. #}
{% macro _present(job) %}
    {% set kind = job.table.kind %}
    {% set address = evm_decode._shown(job, '_evm_address', 20) %}
    {% set no_number = 'CAST(NULL AS Nullable(UInt64))' %}
    {% set columns = [
        ['block_number', '_evm_block_number'], ['block_timestamp', '_evm_block_timestamp'],
        ['transaction_hash', evm_decode._shown(job, '_evm_transaction_hash', 32)],
    ] + {
        'logs': [['transaction_index', '_evm_transaction_index'], ['log_index', '_evm_log_index'], ['contract_address', address]],
        'transactions': [['contract_address', address], ['nonce', '_evm_nonce'], ['gas_price', '_evm_gas_price'], ['value', '_evm_value']],
        'traces': [['contract_address', address], ['nonce', no_number], ['gas_price', no_number], ['value', '_evm_value'], ['trace_address', '_evm_trace_address']],
    }[kind] + [
        ['event_name' if kind == 'logs' else 'function_name', '_evm_decoded.1'],
        ['decoded_params' if kind == 'logs' else 'decoded_input', evm_decode._map(job, '_evm_decoded')],
    ] %}
    {% set offered = evm_decode._extra_columns(job) %}
SELECT
    {% for name, sql in columns %}
    {{ ', ' if not loop.first else '' }}{{ sql }} AS {{ name }}
    {% endfor %}
    {% for name in job.extra_columns %}
    , {{ offered[name] }} AS {{ name }}
    {% endfor %}
FROM ({{ evm_decode._pipeline(evm_decode._reading_extras(job)) }})
{% endmacro %}


{# The columns that can be asked for, by name. #}
{% macro _extra_columns(job) %}
    {% set common = {
        'warnings': '_evm_warnings', 'error': '_evm_decoded.5', 'signature': '_evm_decoded.2',
        'chain_id': '_evm_chain_id', 'block_hash': evm_decode._shown(job, '_evm_block_hash', 32),
        'abi_origin': "if(_evm_decoded.5 = '', " ~ ('_evm_origin' if job.all_contracts else "'contract'") ~ ", '')",
    } %}
    {% set sender = evm_decode._shown(job, '_evm_from_address', 20) %}
    {{ return(dict(common, **{
        'logs': {},
        'transactions': {'from_address': sender, 'call_type': "'call'", 'success': 'toBool(_evm_success)'},
        'traces': {
            'from_address': sender, 'call_type': '_evm_call_type', 'success': 'toBool(_evm_success)',
            'decoded_output': evm_decode._map(job, '_evm_returned'),
            'output_error': 'if(' ~ evm_decode._has_failed() ~ " AND startsWith(_evm_returned.5, 'data_too_short'),"
                ~ " 'data_too_short: the call failed, and returned no values', _evm_returned.5)",
            'revert_name': '_evm_reverted.1', 'decoded_revert': evm_decode._map(job, '_evm_reverted'),
            'revert_error': 'if(' ~ evm_decode._has_failed() ~ ", _evm_reverted.5, '')",
        },
    }[job.table.kind])) }}
{% endmacro %}


{# The job, with what its extra columns need from the earlier stages. #}
{% macro _reading_extras(job) %}
    {% set asked = job.extra_columns %}
    {% set reverts = ['revert_name', 'decoded_revert', 'revert_error'] | select('in', asked) | list %}
    {% set read = [
        'from_address' if 'from_address' in asked else none,
        'success' if 'success' in asked and job.table.kind == 'transactions' else none,
        'output' if reverts or 'decoded_output' in asked or 'output_error' in asked else none,
    ] %}
    {{ return(dict(job, also_read=read | select | list, decodes_reverts=reverts | length > 0)) }}
{% endmacro %}


{% macro _shown(job, sql, size) -%}
    {%- if job.hex_text -%}
        if(ifNull(length({{ sql }}), 0) = 0, '', {{ evm_decode._hex(sql, size) }})
    {%- else -%}
        {{ sql }}
    {%- endif -%}
{%- endmacro %}


{% macro _map(job, inspection) -%}
    {{ (job.map_form or 'MAP') | replace('MAP', inspection ~ '.3') }}
{%- endmacro %}
