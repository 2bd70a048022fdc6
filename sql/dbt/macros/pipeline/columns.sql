{# Which column of a raw table holds what. #}

{# Our name -> the others that indexers give it. Letter case and underscores do not count, and of two the
   earlier wins. #}
{% macro _spellings(kind) %}
    {{ return(dict({
        'chain_id': 'chain_id', 'block_number': 'block_number block_num block_height', 'block_hash': 'block_hash',
        'block_timestamp': 'block_timestamp block_time block_datetime block_ts timestamp datetime time',
        'transaction_hash': 'transaction_hash tx_hash', 'transaction_index': 'transaction_index tx_index',
        'insert_version': 'insert_version', 'removed': 'removed', 'is_deleted': 'is_deleted _peerdb_is_deleted',
        'fingerprint': 'fingerprint',
    }, **{
        'logs': {
            'log_index': 'log_index index event_index', 'address': 'address contract_address', 'data': 'data log_data',
            'topic0': 'topic0', 'topic1': 'topic1', 'topic2': 'topic2', 'topic3': 'topic3', 'topics': 'topics',
            'topic_count': 'topic_count n_topics num_topics',
            'tx_from': 'tx_from transaction_from', 'tx_to': 'tx_to transaction_to',
        },
        'transactions': {
            'transaction_hash': 'transaction_hash tx_hash hash', 'transaction_index': 'transaction_index tx_index index',
            'address': 'to_address to', 'from_address': 'from_address from', 'input': 'input data calldata',
            'nonce': 'nonce', 'gas_price': 'gas_price', 'value': 'value_string value',
            'success': 'success receipt_status status', 'gas_used': 'gas_used receipt_gas_used',
        },
        'traces': {
            'trace_address': 'trace_address', 'call_type': 'action_call_type call_type',
            'address': 'action_to to_address to', 'from_address': 'action_from from_address from',
            'input': 'action_input input', 'output': 'result_output output', 'error': 'error',
            'value': 'action_value action_value_string value_string value', 'success': 'success status',
            'gas_used': 'result_gas_used gas_used', 'trace_type': 'action_type trace_type type',
            'created_address': 'result_address created_address', 'destroyed_address': 'action_address',
            'refund_address': 'action_refund_address refund_address', 'balance': 'action_balance',
        },
    }[kind])) }}
{% endmacro %}

{# Our name -> the table's, for each column that it has. #}
{% macro _matched_columns(kind, columns) %}
    {% set result = namespace(loose={}, found={}) %}
    {% for name in columns %}
        {% set result.loose = dict({name | lower | replace('_', ''): name}, **result.loose) %}
    {% endfor %}
    {% set counts_from_one = 'topic0' not in result.loose and 'topic4' in result.loose %}
    {% for ours, names in evm_decode._spellings(kind).items() %}
        {% set names = 'topic' ~ (ours[-1] | int + 1) if counts_from_one and ours[:-1] == 'topic' and ours != 'topics'
            else names %}
        {% for name in names.split() | reverse %}
            {% set match = name if name in columns else result.loose.get(name | replace('_', '')) %}
            {% set result.found = dict(result.found, **{ours: match}) if match else result.found %}
        {% endfor %}
    {% endfor %}
    {{ return(result.found) }}
{% endmacro %}

{# The user's own names, by ours. A key is any spelling of a column, and may start with its kind and a dot. #}
{% macro _named_columns(kind, given, caller_name) %}
    {% set result = namespace(named={}, known=[]) %}
    {% for other in ['logs', 'transactions', 'traces'] %}
        {% for ours, names in evm_decode._spellings(other).items() %}
            {% for key, name in given.items() if key | replace(other ~ '.', '') in [ours] + names.split() %}
                {% set result.known = result.known + [key] %}
                {% set result.named = dict(result.named, **{ours: name}) if other == kind else result.named %}
            {% endfor %}
        {% endfor %}
    {% endfor %}
    {% for key in given if key not in result.known %}
        {% do evm_decode._fail(caller_name, 'no column is called ' ~ key ~ '; those of ' ~ kind ~ ' are '
            ~ evm_decode._spellings(kind) | join(', ')) %}
    {% endfor %}
    {{ return(result.named) }}
{% endmacro %}

{# One of our columns, as the table has it. One with no default is required. #}
{% macro _column(table, ours, default=none) %}
    {% if ours not in table.names and not default %}
        {% do evm_decode._refuse(table, 'has no column ' ~ evm_decode._spellings(table.kind)[ours].split()[0]
            ~ '; give its name with ' ~ evm_decode._how_to_name(ours)) %}
    {% endif %}
    {{ return(evm_decode._identifier(table.names[ours]) if ours in table.names else default) }}
{% endmacro %}

{% macro _refuse(table, cause) %}
    {% do evm_decode._fail(table.caller_name, table.sql | trim ~ ' ' ~ cause) %}
{% endmacro %}
