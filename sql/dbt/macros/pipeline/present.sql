{# Stages 4 and 5, decode and present, and the whole pipeline in two steps:
       _present(table, _inputs(table, abis, extra_columns), abis, extra_columns) #}

{# Stages 1 to 3: all that the decoded rows are made from. is_sparse says that few blocks have a wanted row, and
   transactions is the description of a table that has the senders of logs. #}
{% macro _inputs(table, abis, extra_columns=[], blocks=none, wanted=none, is_sparse=false, include_failed=false, transactions=none) %}
    {% set asked = extra_columns | join(' ') %}
    {% set senders = ['tx_from', 'tx_to'] | select('in', extra_columns) | list %}
    {% set also = ['from_address', 'success'] | select('in', extra_columns) | list
        + ([] if transactions else senders) + (['output'] if 'output' in asked or 'revert' in asked else []) %}
    {# Stage 3 leaves out other contracts too, which is soon enough for rows that stream. #}
    {% set streams = table.engine.is_local and table.form != 'row_number' %}
    {% set picks_early = abis.abi or abis.source or is_sparse or not streams or evm_decode._knows_spelling(table) %}
    {% set among = abis.listed and not abis.all_contracts and picks_early and evm_decode._is_among(table, evm_decode._contract_addresses(abis)) %}
    {% set wanted = [among, wanted] | select | join(' AND ') %}
    {% set blocks = evm_decode._in_blocks_with(table, wanted, blocks) if is_sparse and wanted else blocks %}
    {% set rows = evm_decode._rows_that_count(table, blocks, wanted, also, include_failed) %}
    {% set rows = evm_decode._with_abi(table, rows, abis, 'revert' in asked) %}
    {% set rows = evm_decode._with_any_abi(table, rows, abis, blocks, 'revert' in asked) if abis.all_contracts else rows %}
    {% set rows = evm_decode._with_senders(table, rows, transactions, blocks) if transactions and senders else rows %}
    {{ return(evm_decode._with_labels(rows, abis.labels) if 'contract_' in asked else rows) }}
{% endmacro %}

{# A transaction's hash decides its sender, so any fork's row will do. One that is missing gives NULL. #}
{% macro _with_senders(table, rows, transactions, blocks) %}
{% set hash = evm_decode._bytes('_evm_transaction_hash', 32) %}
{% set version = evm_decode._column(transactions, 'insert_version', '0') %}
{% set columns = dict(evm_decode._payload(transactions, ['from_address']), _evm_version=version) %}
{% set shares_chains = ('chain_id' in table.names) == ('chain_id' in transactions.names) and 'SELECT' not in (blocks or '') %}
SELECT logs.*, _evm_sent.1 AS _evm_tx_from, _evm_sent.2 AS _evm_tx_to FROM ({{ rows }}) AS logs
LEFT ANY JOIN (
    SELECT CAST(ifNull(_evm_block_number, 0) AS {{ table.types.block_number }}) AS _evm_sent_in, {{ hash }} AS _evm_sent_hash,
        argMax((toNullable(_evm_from_address), toNullable(_evm_address)), ifNull(_evm_version, defaultValueOfArgumentType(assumeNotNull(_evm_version)))) AS _evm_sent
    FROM ({{ evm_decode._source(transactions, columns, [blocks if shares_chains], true) }}) GROUP BY ALL
) AS senders ON _evm_block_number = _evm_sent_in AND {{ hash }} = _evm_sent_hash
{% endmacro %}

{% macro _with_labels(rows, labels) %}
SELECT unlabelled.*, {{ evm_decode._label('name', 'toUInt64(ifNull(_evm_chain_id, 0))') }} AS _evm_contract_name,
    {{ evm_decode._label('type', 'toUInt64(ifNull(_evm_chain_id, 0))') }} AS _evm_contract_type FROM ({{ rows }}) AS unlabelled
LEFT ANY JOIN ({{ labels }}) AS labels ON {{ evm_decode._bytes('_evm_address', 20) }} = labels.contract
{% endmacro %}

{# Stage 4. _evm_decoded is a tuple as evm_inspect_log returns it. #}
{% macro _decoded(table, rows, with_signature=false, extra_columns=[]) %}
{% set asked, failed = extra_columns | join(' '), evm_decode._has_failed() %}
SELECT *, {{ evm_decode._inspection(table.kind, '_evm_abi', with_signature) }} AS _evm_decoded
    {% if 'output' in asked %}
    {# A revert's data, which is a selector and words in raw or hex, must not pass for return values. #}
    , _evm_inspect_output(_evm_input, if({{ failed }} AND length(_evm_output) % 32 IN (4, 8, 10), '', _evm_output), _evm_abi) AS _evm_returned
    {% endif %}
    {{ ', _evm_inspect_revert(if(' ~ failed ~ ", _evm_output, ''), _evm_error_abi) AS _evm_reverted" if 'revert' in asked }}
FROM ({{ rows }})
SETTINGS {{ table.settings }}
{% endmacro %}

{% macro _inspection(kind, abi, with_signature) -%}
    {{ '_evm_inspect_call(_evm_input, ' if kind != 'logs' else ('_evm_inspect' if with_signature else '_evm_name')
        ~ '_columns(_evm_topic0, _evm_topic1, _evm_topic2, _evm_topic3, _evm_data, ' }}{{ abi }})
{%- endmacro %}

{# Stage 5: the columns of a view or a model. map_form is the SQL around a MAP, and `more` further columns' SQL. #}
{% macro _present(table, rows, abis, extra_columns=[], hex_text=false, map_form='MAP', more={}) %}
{% set offered = evm_decode._extra_columns(table.kind, abis, hex_text, map_form) %}
{% set address, map = evm_decode._shown('_evm_address', 20, hex_text), map_form | replace('MAP', '_evm_decoded.3') %}
SELECT _evm_block_number AS block_number, _evm_block_timestamp AS block_timestamp,
    {{ evm_decode._shown('_evm_transaction_hash', 32, hex_text) }} AS transaction_hash,
    {% if table.kind == 'logs' %}
    _evm_transaction_index AS transaction_index, _evm_log_index AS log_index, {{ address }} AS contract_address,
    _evm_decoded.1 AS event_name, {{ map }} AS decoded_params
    {% else %}
    {{ address }} AS contract_address,
    {{ '_evm_nonce AS nonce, _evm_gas_price AS gas_price, _evm_value AS value' if table.kind == 'transactions' else
        'CAST(NULL AS Nullable(UInt64)) AS nonce, nonce AS gas_price, _evm_value AS value, _evm_trace_address AS trace_address' }},
    _evm_decoded.1 AS function_name, {{ map }} AS decoded_input
    {% endif %}
    {% for name in extra_columns + more | list %}
    , {{ more.get(name) or offered[name] }} AS {{ name }}
    {% endfor %}
FROM ({{ evm_decode._decoded(table, rows, 'signature' in extra_columns or '_evm_signature' in more, extra_columns) }})
SETTINGS {{ table.settings }}
{% endmacro %}

{# The SQL of each column that can be asked for. #}
{% macro _extra_columns(kind, abis, hex_text=false, map_form='MAP') %}
    {% set sender, failed = evm_decode._shown('_evm_from_address', 20, hex_text), evm_decode._has_failed() %}
    {% set guessed = "arraySort(arrayPushBack(arrayFilter(_evm_x -> _evm_x != 'ambiguous_abi', _evm_decoded.4), 'guessed_abi'))" %}
    {% set warnings = "if(_evm_is_ambiguous, arrayDistinct(arrayPushFront(_evm_decoded.4, 'ambiguous_abi')), _evm_decoded.4)"
        if abis.upgrades else '_evm_decoded.4' %}
    {% set common = dict({
        'warnings': "if(_evm_origin = 'guess' AND _evm_decoded.5 = '', " ~ guessed ~ ', ' ~ warnings ~ ')' if abis.public_signatures else warnings,
        'error': '_evm_decoded.5', 'signature': '_evm_decoded.2', 'chain_id': '_evm_chain_id',
        'block_hash': evm_decode._shown('_evm_block_hash', 32, hex_text),
        'abi_origin': "if(_evm_decoded.5 = '', " ~ ('_evm_origin' if abis.all_contracts else "'contract'") ~ ", '')",
    }, **({'contract_name': '_evm_contract_name', 'contract_type': '_evm_contract_type'} if abis.labels else {})) %}
    {{ return(dict(common, **{
        'logs': {
            'tx_from': 'if(_evm_tx_from IS NULL, NULL, ' ~ evm_decode._shown('_evm_tx_from', 20, hex_text) ~ ')',
            'tx_to': 'if(_evm_tx_to IS NULL, NULL, ' ~ evm_decode._shown('_evm_tx_to', 20, hex_text) ~ ')',
        },
        'transactions': {'from_address': sender, 'call_type': "'call'", 'success': 'toBool(_evm_success)'},
        'traces': {
            'from_address': sender, 'call_type': '_evm_call_type', 'success': 'toBool(_evm_success)',
            'decoded_output': map_form | replace('MAP', '_evm_returned.3'),
            'output_error': 'if(' ~ failed ~ " AND startsWith(_evm_returned.5, 'data_too_short'),"
                ~ " 'data_too_short: the call failed, and returned no values', _evm_returned.5)",
            'revert_name': '_evm_reverted.1', 'decoded_revert': map_form | replace('MAP', '_evm_reverted.3'),
            'revert_error': 'if(' ~ failed ~ ", _evm_reverted.5, '')",
        },
    }[kind])) }}
{% endmacro %}

{% macro _shown(sql, size, hex_text) -%}
    {{ 'if(ifNull(length(' ~ sql ~ "), 0) = 0, '', " ~ evm_decode._hex(sql, size) ~ ')' if hex_text else sql }}
{%- endmacro %}
