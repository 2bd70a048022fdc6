{# A part of store.sql: the table itself. If its columns are not the view's, another is filled to take its place. #}
{% from "fronts.sql" import statement %}
{% set label, params = ['event_name', 'decoded_params'] if kind == 'logs' else ['function_name', 'decoded_input'] %}
{% set repeated = ['contract_address', label, 'error', 'signature', 'abi_origin', 'contract_name', 'contract_type', 'call_type'] %}
{% set ours = namespace(types={}, found={}) %}
{% set view = evm_decode._present(table, evm_decode._inputs_of(tables, kind, options), abis, extra_columns, options.hex_text) %}
{% for row in evm_decode._ask('DESCRIBE (' ~ view ~ ')') %}
    {% set type = 'LowCardinality(' ~ row[1] ~ ')' if row[0] in repeated and 'String' in row[1] and 'LowCardinality' not in row[1]
        else row[1] | replace('Map(String', 'Map(LowCardinality(String)') if row[0].startswith('decoded_')
        else 'Array(LowCardinality(String))' if row[0] == 'warnings' else row[1] %}
    {% set ours.types = dict(ours.types, **{row[0]: type}) %}
{% endfor %}
{% set types = dict(ours.types, _evm_chain='UInt64', _evm_signature='LowCardinality(String)', _evm_topics='UInt8',
    _evm_fork='LowCardinality(String)', _evm_digest='UInt32') %}
{% set could_be_ours = (types | list + evm_decode._extra_columns(kind, abis) | list) | unique | list %}

{% for one in [name, next] %}
    {% set query = 'SELECT name, type FROM system.columns WHERE database = currentDatabase() AND table = '
        ~ evm_decode._literal(one) ~ ' AND name IN (' ~ evm_decode._literals(could_be_ours) ~ ') ORDER BY position' %}
    {% set ours.found = dict(ours.found, **{one: evm_decode._ask(query) | map('join', ' ') | list}) %}
{% endfor %}
{% set wanted = types | items | map('join', ' ') | list %}
{% set is_rebuilt = ours.found[name] and ours.found[name] != wanted %}

{# What a user has added: the lines of the definition that are not ours, and what follows the sorting key. #}
{% set query %}
    WITH formatQuery(create_table_query) AS text, extract(text, '(?s)\n\\(\n    (.*)\n\\)\nENGINE') AS list
    SELECT arrayStringConcat(arrayMap(item -> ', ' || replaceAll(item, '\n', ' '), arrayFilter(
            item -> NOT has([{{ evm_decode._literals(could_be_ours) }}], extract(item, '^`(\\w+)`')) AND NOT startsWith(item, 'INDEX _evm_'),
            splitByChar('\0', replaceRegexpAll(list, ',\n    ([`A-Z])', '\0\\1'))))),
        extract(engine_full, ' ((?:TTL|SETTINGS) .*)$')
    FROM system.tables WHERE database = currentDatabase() AND name = {{ evm_decode._literal(name) }} AND engine LIKE '%MergeTree'
{% endset %}
{% set added, clauses = (is_rebuilt and evm_decode._ask(query) or [['', '']])[0] %}

{% call statement('query', 'facts') %}
{{ {
    'is_rebuilt': true if is_rebuilt else false, 'exists': ours.found[next if is_rebuilt else name] == wanted,
    'has_parts': true if target.sees_parts and evm_decode._watched(tables, kind, options) | rejectattr('engine.is_local') | list == [] else false,
    'has_snapshots': table.form == 'by_block' and table.engine.is_local, 'has_checkpoints': true if table.canonical else false,
    'has_own_children': kind == 'logs' and not evm_decode._all_shards(table),
} | tojson }}
{% endcall %}

{% call statement('query', 'create') %}
CREATE {{ 'OR REPLACE TABLE ' ~ next if is_rebuilt else 'TABLE ' ~ evm_decode._identifier(name) }}
(
    {% for column, type in types.items() %}
    {{ column }} {{ type }}
        {{- " MATERIALIZED defaultValueOfTypeName('" ~ type ~ "')" if column in hidden }}
        {{- ' CODEC(ZSTD(1))' if column in ['transaction_hash', 'block_hash', 'tx_from', 'tx_to', 'from_address'] }}
        {{- ' CODEC(Delta, ZSTD(1))' if column in ['block_number', 'block_timestamp'] and ('Int' in type or 'DateTime' in type) }},
    {% endfor %}
    INDEX _evm_by_block block_number TYPE minmax GRANULARITY 1,
    INDEX _evm_by_time block_timestamp TYPE minmax GRANULARITY 1,
    {{ 'INDEX _evm_by_chain chain_id TYPE minmax GRANULARITY 16,' if 'chain_id' in types }}
    INDEX _evm_by_transaction transaction_hash TYPE bloom_filter(0.001) GRANULARITY 1,
    {% if kind == 'logs' and not options.hex_text %}
    {# Typed views show these as 0x text. #}
    INDEX _evm_by_shown_transaction {{ evm_decode._hex('transaction_hash', 32) }} TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX _evm_by_shown_address {{ evm_decode._hex('contract_address', 20) }} TYPE minmax GRANULARITY 1,
    {% endif %}
    {# Where contracts name a parameter differently, as WETH does a transfer's wallets, a typed view takes it by place. #}
    {% for place in [1, 2, 3] if kind == 'logs' %}
    INDEX _evm_by_value_{{ place }} mapValues({{ params }})[{{ place }}] TYPE bloom_filter(0.001) GRANULARITY 1,
    {% endfor %}
    INDEX _evm_by_value mapValues({{ params }}) TYPE bloom_filter(0.002) GRANULARITY 1
    {{ added }}
)
ENGINE = {{ 'Replicated' if target.is_replicated }}MergeTree
PARTITION BY (_evm_chain, intDiv({{ 'ifNull(block_number, 0)' if 'Nullable' in types.block_number else 'block_number' }}, {{ blocks_in_partition }}))
ORDER BY (contract_address, {{ label }}, block_number{{ ', log_index' if kind == 'logs' }})
{# ClickHouse 24.8 lacks the last setting, without which a projection makes a DELETE fail. #}
{{ clauses or 'SETTINGS index_granularity = 2048, allow_nullable_key = 1'
    ~ (", lightweight_mutation_projection_mode = 'rebuild'" if table.is_recent else '') }}
{% endcall %}
