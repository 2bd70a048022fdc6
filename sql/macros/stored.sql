{# What the scripts of the stored table share with others. #}

{# The columns that a stored row has besides the view's. `SELECT *` leaves them out. #}
{% macro _hidden_columns(table) %}
    {{ return({
        '_evm_chain': 'toUInt64(ifNull(_evm_chain_id, 0))' if 'Int' in table.types.get('chain_id', '') else 'toUInt64(' ~ (table.chain or 0) ~ ')',
        '_evm_signature': '_evm_decoded.2', '_evm_topics': evm_decode._topic_count() if table.kind == 'logs' else '0',
        '_evm_fork': evm_decode._bytes('_evm_block_hash', 32),
    }) }}
{% endmacro %}

{# True for the stored rows of the contracts that a query lists, in a form that the table's key or an index serves. #}
{% macro _is_among_stored(contracts, hex_text) -%}
    {{ 'contract_address' if hex_text else evm_decode._hex('contract_address', 20) }} IN (SELECT '0x' || lower(hex(contract)) FROM ({{ contracts }}))
{%- endmacro %}

{# The tables whose rows make those of a decoded view, a block at a time. #}
{% macro _watched(tables, kind, options) %}
    {% set table = tables[kind] %}
    {% set has_senders = kind == 'logs' and 'tx_' in options.extra_columns | join and 'tx_from' not in table.names %}
    {{ return([table] + ([tables.transactions] if has_senders else [])
        + ([evm_decode._blocks_table(table.canonical)] if table.canonical else [])) }}
{% endmacro %}

{% macro _blocks_table(canonical) %}
    {% set found = evm_decode._tables(evm_decode._is_one_of([canonical], 'name')) %}
    {{ return(dict(canonical, names={'chain_id': 'chain_id', 'block_number': 'block_number'},
        engine={'is_local': 'MergeTree' in found[0].engine})) }}
{% endmacro %}

{# The names of a decoded view's columns, as a list in SQL. #}
{% macro _shown_names(kind, extra_columns) -%}
    block_number, block_timestamp, transaction_hash, {{ {
        'logs': 'transaction_index, log_index, contract_address, event_name, decoded_params',
        'transactions': 'contract_address, nonce, gas_price, value, function_name, decoded_input',
        'traces': 'contract_address, nonce, gas_price, value, trace_address, function_name, decoded_input',
    }[kind] }}{% for name in extra_columns %}, {{ name }}{% endfor %}
{%- endmacro %}
