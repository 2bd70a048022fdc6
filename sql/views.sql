{% from "fronts.sql" import jobs, views, replace_view, check_extra_columns, on_cluster %}
{% set names = {'logs': 'logs', 'transactions': 'calls', 'traces': 'traces'} %}
{% include "later_tables.sql" %}

{% call(jobs) jobs(options) %}
{% set offered = namespace(names=[]) %}
{% for job in jobs %}
    {% set offered.names = offered.names + evm_decode._extra_columns(job) | list %}
{% endfor %}
{{ check_extra_columns(options.extra_columns, offered.names) }}
{% if 'revert' in options.extra_columns | join and not options.include_failed %}
    {% do evm_decode._warn(none, 'only failed traces have a revert, and they are left out without --include-failed') %}
{% endif %}

{% if options.logs %}
{{ replace_view('factory_children') }}
{{ evm_decode._children_in_logs(jobs[0]) | trim }};
{% else %}
CREATE VIEW IF NOT EXISTS factory_children{{ on_cluster }} AS SELECT * FROM contracts_registry WHERE 0;
{% endif %}

{# Planning the search for children takes longer than a small query. A Merge table plans only the
   tables that _table picks, so with no factory it costs nothing. It also skips a table that the user
   may not see, which the first row gives away. #}
CREATE OR REPLACE VIEW _evm_children{{ on_cluster }} AS
SELECT '' AS row
UNION ALL
{{ evm_decode._listed('factory_children') | trim }};

CREATE TABLE IF NOT EXISTS _evm_children_if_any{{ on_cluster }} (row String) ENGINE = Merge(currentDatabase(), '^_evm_children$');

CREATE OR REPLACE VIEW _evm_listed_contracts{{ on_cluster }} AS
WITH (SELECT count() > 0 FROM contracts_factory_registry) AS has_factories
SELECT arrayJoin(if(has_factories AND count() = 0, ['["error", "this user may not read the view _evm_children"]'], groupArray(child))) AS row
FROM (SELECT row AS child FROM _evm_children_if_any WHERE _table = if(has_factories, '_evm_children', ''))
UNION ALL
{{ evm_decode._listed('contracts_registry') | trim }}
UNION ALL
{{ evm_decode._registry_rows('filed', '(SELECT contract_address FROM event_signatures UNION ALL SELECT contract_address FROM function_signatures'
    ~ ' UNION ALL SELECT address FROM abi_versions)', [], ['contract_address']) | trim }};

{% for job in jobs %}
{% set asked = ['warnings', 'error'] + (['abi_origin'] if options.all_contracts else []) + options.extra_columns %}
{% call(suffix) views('decoded_' ~ names[job.table.kind]) %}
{{ evm_decode._present(dict(evm_decode._ranged(job, suffix), extra_columns=asked | unique | select('in', evm_decode._extra_columns(job)) | list)) }}
{% endcall %}
{% endfor %}

{% call(suffix) views('decode_coverage') %}
{% for job in jobs %}
SELECT
    '{{ names[job.table.kind] }}' AS source,
    concat('0x', lower(hex({{ evm_decode._bytes('_evm_address', 20) }} AS _evm_emitter))) AS contract_address,
    concat('0x', lower(hex({{ evm_decode._selector(job) }} AS _evm_selector_bytes))) AS selector,
    max(_evm_decoded.1) AS name,
    countIf((_evm_decoded.5 AS _evm_cause) = '') AS decoded_rows,
    countIf(notEmpty(_evm_warnings)) AS warned_rows,
    countIf(_evm_cause != '') AS failed_rows,
    sumMapIf(map(splitByChar(':', _evm_cause)[1], toUInt64(1)), _evm_cause != '') AS errors,
    (max((_evm_cause != '', toUInt64(ifNull(_evm_block_number, 0)), ifNull(concat(_evm_transaction_hash, ''), ''), _evm_cause)) AS example).4 AS example_error,
    example.2 AS example_block_number,
    {{ evm_decode._hex('example.3', 32) }} AS example_transaction_hash
FROM ({{ evm_decode._pipeline(dict(evm_decode._ranged(job, suffix), extra_columns=[])) }})
GROUP BY _evm_emitter, _evm_selector_bytes
{{ 'UNION ALL' if not loop.last }}
{% endfor %}
{% endcall %}

{# The counts take rows as they are stored, as they only rank the contracts. #}
{% call(suffix) views('unregistered_contracts') %}
SELECT * FROM (
{% for job in jobs %}
SELECT '{{ names[job.table.kind] }}' AS source, concat('0x', lower(hex({{ evm_decode._bytes('_evm_address', 20) }} AS _evm_emitter))) AS contract_address,
    count() AS raw_rows, concat('0x', lower(hex(topK(1)({{ evm_decode._selector(job) }})[1]))) AS commonest_selector
FROM ({{ evm_decode._source(evm_decode._ranged(job, suffix), ['_evm_wanted', evm_decode._has_selector() if job.table.kind != 'logs']) }})
GROUP BY _evm_emitter
HAVING _evm_emitter != '' AND _evm_emitter GLOBAL NOT IN ({{ evm_decode._contract_addresses(job) }})
{{ 'UNION ALL' if not loop.last }}
{% endfor %}
)
ORDER BY raw_rows DESC, contract_address
{% endcall %}
{% endcall %}
