{# The decoded views. They create the registry too, so that they never meet one that lacks a table. #}
{% from "fronts.sql" import views %}
{% set names = {'logs': 'logs', 'transactions': 'calls', 'traces': 'traces'} %}
{% set tables = evm_decode._described(options, target.cluster) %}
{% set abis = evm_decode._registry(options, tables) %}
{% set offered = namespace(names=[]) %}
{% for kind in tables %}
    {% set offered.names = offered.names + evm_decode._extra_columns(kind, abis) | list %}
{% endfor %}
{% do evm_decode._check_extra_columns(options.extra_columns, offered.names) %}
{% if 'revert' in options.extra_columns | join and not options.include_failed %}
    {% do evm_decode._warn(none, 'only failed traces have a revert, and they are left out without --include-failed') %}
{% endif %}
{% if 'tx_' in options.extra_columns | join and 'tx_from' not in tables.logs.names and 'transactions' not in tables %}
    {% do evm_decode._fail(none, 'tx_from and tx_to come from the table that --transactions names') %}
{% endif %}

{% include "children.sql" %}

{% for kind, table in tables.items() %}
{% call(suffix) views('decoded_' ~ names[kind]) %}
{% set blocks, wanted = evm_decode._range(table, suffix) %}
{{ evm_decode._present(table, evm_decode._inputs_of(tables, kind, options, blocks, wanted), abis,
    evm_decode._extra_columns_of(table, options), options.hex_text) }}
{% endcall %}
{% endfor %}

{% call(suffix) views('decode_coverage') %}
{% for kind, table in tables.items() %}
{% set blocks, wanted = evm_decode._range(table, suffix) %}
{{ 'UNION ALL' if not loop.first }}
SELECT
    '{{ names[kind] }}' AS source,
    concat('0x', lower(hex({{ evm_decode._bytes('_evm_address', 20) }} AS _evm_emitter))) AS contract_address,
    concat('0x', lower(hex({{ evm_decode._selector(kind) }} AS _evm_selector_bytes))) AS selector,
    max(_evm_decoded.1) AS name,
    countIf((_evm_decoded.5 AS _evm_cause) = '') AS decoded_rows,
    countIf(notEmpty({{ evm_decode._extra_columns(kind, abis).warnings }})) AS warned_rows,
    countIf(_evm_cause != '') AS failed_rows,
    sumMapIf(map(splitByChar(':', _evm_cause)[1], toUInt64(1)), _evm_cause != '') AS errors,
    (max((_evm_cause != '', toUInt64(ifNull(_evm_block_number, 0)), ifNull(concat(_evm_transaction_hash, ''), ''),
        _evm_cause)) AS example).4 AS example_error,
    example.2 AS example_block_number,
    {{ evm_decode._hex('example.3', 32) }} AS example_transaction_hash
FROM ({{ evm_decode._decoded(table, evm_decode._inputs(table, abis, [], blocks, wanted, include_failed=options.include_failed)) }})
GROUP BY _evm_emitter, _evm_selector_bytes
{% endfor %}
{% endcall %}

{# The counts take rows as they are stored, as they only rank the contracts. #}
{% call(suffix) views('unregistered_contracts') %}
SELECT * FROM (
{% for kind, table in tables.items() %}
{% set blocks, wanted = evm_decode._range(table, suffix) %}
{{ 'UNION ALL' if not loop.first }}
SELECT '{{ names[kind] }}' AS source,
    concat('0x', lower(hex({{ evm_decode._bytes('_evm_address', 20) }} AS _evm_emitter))) AS contract_address,
    count() AS raw_rows, concat('0x', lower(hex(topK(1)({{ evm_decode._selector(kind) }})[1]))) AS commonest_selector
FROM ({{ evm_decode._source(table, evm_decode._payload(table), [wanted or blocks, evm_decode._has_selector() if kind != 'logs']) }})
GROUP BY _evm_emitter
HAVING _evm_emitter != '' AND _evm_emitter GLOBAL NOT IN ({{ evm_decode._contract_addresses(abis) }})
{% endfor %}
)
ORDER BY raw_rows DESC, contract_address
SETTINGS {{ (tables.values() | first).settings }}
{% endcall %}
