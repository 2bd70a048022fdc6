{# Which column of a raw table holds what. #}

{# The names that indexers give each column. The first is assumed when the table cannot be looked at.
   Letter case and underscores do not count. #}
{% macro _spellings(kind) %}
    {% set own = {
        'logs': {
            'log_index': ['log_index', 'index', 'event_index'],
            'address': ['address', 'contract_address'],
            'topic0': ['topic0'], 'topic1': ['topic1'], 'topic2': ['topic2'], 'topic3': ['topic3'],
            'topics': ['topics'],
            'data': ['data', 'log_data'],
        },
        'transactions': {
            'transaction_hash': ['transaction_hash', 'tx_hash', 'hash'],
            'transaction_index': ['transaction_index', 'tx_index', 'index'],
            'address': ['to_address', 'to'],
            'from_address': ['from_address', 'from'],
            'input': ['input', 'data', 'calldata'],
            'nonce': ['nonce'],
            'gas_price': ['gas_price'],
            'value': ['value_string', 'value'],
            'success': ['success', 'receipt_status', 'status'],
        },
        'traces': {
            'trace_address': ['trace_address'],
            'address': ['action_to', 'to_address', 'to'],
            'from_address': ['action_from', 'from_address', 'from'],
            'input': ['action_input', 'input'],
            'output': ['result_output', 'output'],
            'value': ['action_value', 'action_value_string', 'value_string', 'value'],
            'call_type': ['action_call_type', 'call_type'],
            'error': ['error'],
            'success': ['success', 'status'],
        },
    } %}
    {{ return(dict({
        'chain_id': ['chain_id'],
        'block_number': ['block_number', 'block_num', 'block_height'],
        'block_hash': ['block_hash'],
        'block_timestamp': ['block_timestamp', 'block_time', 'block_datetime', 'block_ts', 'timestamp', 'datetime', 'time'],
        'transaction_hash': ['transaction_hash', 'tx_hash'],
        'transaction_index': ['transaction_index', 'tx_index'],
        'insert_version': ['insert_version'],
        'removed': ['removed'],
        'is_deleted': ['is_deleted', '_peerdb_is_deleted'],
    }, **own[kind])) }}
{% endmacro %}


{# What stands in for a column that a table lacks. The others are required, if a job reads them. #}
{% macro _stand_ins() %}
    {% set no_number = 'CAST(NULL AS Nullable(UInt64))' %}
    {% set no_text = 'CAST(NULL AS Nullable(String))' %}
    {{ return({
        'chain_id': 'toUInt64(0)', 'block_hash': "''", 'block_timestamp': "toDateTime64(0, 0, 'UTC')",
        'insert_version': '0', 'removed': '0', 'is_deleted': '0',
        'transaction_index': no_number, 'nonce': no_number, 'gas_price': no_number, 'value': no_text, 'error': no_text,
    }) }}
{% endmacro %}


{# The user's own names, by ours. A key is any spelling of a column, and may start with `logs.`,
   `transactions.` or `traces.`. #}
{% macro _named_columns(caller_name, kind, given) %}
    {% set result = namespace(named={}, known=[]) %}
    {% for other in ['logs', 'transactions', 'traces'] %}
        {% for column, names in evm_decode._spellings(other).items() %}
            {% for key, name in given.items() if key | replace(other ~ '.', '') in [column] + names %}
                {% set result.known = result.known + [key] %}
                {% set result.named = dict(result.named, **{column: name}) if other == kind else result.named %}
            {% endfor %}
        {% endfor %}
    {% endfor %}
    {% for key in given if key not in result.known %}
        {% do evm_decode._fail(caller_name, 'no column is called ' ~ key ~ '; those of ' ~ kind ~ ' are ' ~ evm_decode._spellings(kind) | join(', ')) %}
    {% endfor %}
    {{ return(result.named) }}
{% endmacro %}


{# Our name -> the table's, for each column that it has. types is the table's columns.
   Of two spellings, the earlier wins. #}
{% macro _matched_columns(kind, types) %}
    {% set result = namespace(loose={}, found={}) %}
    {% for name in types %}
        {% set result.loose = dict({name | lower | replace('_', ''): name}, **result.loose) %}
    {% endfor %}
    {% for column, names in evm_decode._spellings(kind).items() %}
        {% for name in names | reverse %}
            {% set match = name if name in types else result.loose.get(name | replace('_', '')) %}
            {% set result.found = dict(result.found, **{column: match}) if match else result.found %}
        {% endfor %}
    {% endfor %}
    {# Some tables count their topics from 1. #}
    {% if 'topic0' not in result.found and 'topic4' in result.loose %}
        {% for n in range(4) %}
            {% set result.found = dict(result.found, **{'topic' ~ n: result.loose['topic' ~ (n + 1)]}) %}
        {% endfor %}
    {% endif %}
    {{ return(result.found) }}
{% endmacro %}
