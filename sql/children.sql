{# factory_children, and the views through which the others read the registry. `tables` has the descriptions. #}
{% from "fronts.sql" import statement, table, view, on_cluster %}
{% set logs = tables.get('logs') %}
{% set blocks = options.factories_from_block and '_evm_block_number >= ' ~ options.factories_from_block %}
{% set all_shards = logs and evm_decode._all_shards(logs) %}
{% set logs = evm_decode._described(dict(options, logs=all_shards)).logs if all_shards else logs %}

{% if not logs %}
{% call statement('table', 'factory_children') %}
CREATE VIEW IF NOT EXISTS factory_children{{ on_cluster }} AS SELECT * FROM contracts_registry WHERE 0
{% endcall %}

{% elif not logs.is_recent or not target.sees_parts or target.cluster
    or evm_decode._watched({'logs': logs}, 'logs', {'extra_columns': []}) | rejectattr('engine.is_local') | list %}
{% call view('factory_children') %}
SELECT DISTINCT * EXCEPT block_number FROM ({{ evm_decode._children_in_logs(logs, blocks) }})
{% endcall %}

{% else %}
{% call table('_evm_creations', 'tuple()', 'taken_at') %}
    taken_at DateTime64(6, 'UTC') DEFAULT now64(6),
    digest UInt64,
    parts Array(Tuple(UInt8, String, String)),
    sightings Array(Tuple(String, UInt64)),
    children Array(Tuple(UInt64, String, String, String, String, String))
{% endcall %}

{# Through this, a reader needs no grant on system.parts. #}
{% call view('_evm_parts', ' DEFINER = CURRENT_USER SQL SECURITY DEFINER') %}
SELECT (toUInt8(if((database, table) = ({{ logs.database }}, {{ logs.name }}), 1, 2)), name, hash_of_all_files) AS part
FROM system.parts
WHERE active AND {{ evm_decode._is_one_of([logs] + ([logs.canonical] if logs.canonical else [])) }}
{% endcall %}

{% call view('_evm_creations_now') %}
{{ evm_decode._creations(logs, blocks) }}
{% endcall %}

{% call view('factory_children') %}
SELECT DISTINCT child.2 AS address, child.3 AS contract_type, child.4 AS abi_source_address, toUInt8(1) AS is_dynamic,
    child.5 AS start_blocktime, child.6 AS discovery_source
FROM _evm_creations_now ARRAY JOIN children AS child
{% endcall %}

{% call statement('refresh', '_evm_creations') %}
INSERT INTO _evm_creations (digest, parts, sightings, children)
SELECT digest, parts, sightings, children FROM _evm_creations_now WHERE is_news
{% endcall %}
{% endif %}

{# Planning the search for children takes longer than a small query. A Merge table plans only the tables that _table
   picks, so with no factory it costs nothing. It also skips a table that the user may not see, which the first row
   gives away. #}
{% call view('_evm_children') %}
SELECT '' AS row
UNION ALL
{{ evm_decode._listed('factory_children') }}
{% endcall %}

{% call statement('table', '_evm_children_if_any') %}
CREATE TABLE IF NOT EXISTS _evm_children_if_any{{ on_cluster }} (row String) ENGINE = Merge(currentDatabase(), '^_evm_children$')
{% endcall %}

{% call view('_evm_listed_contracts') %}
WITH (SELECT count() > 0 FROM contracts_factory_registry) AS has_factories
SELECT arrayJoin(if(has_factories AND count() = 0, [{{ evm_decode._refusal('this user may not read the view _evm_children') }}], groupArray(child))) AS row
FROM (SELECT row AS child FROM _evm_children_if_any WHERE _table = if(has_factories, '_evm_children', ''))
UNION ALL
{{ evm_decode._listed('contracts_registry') }}
{% endcall %}

{% call view('_evm_labels') %}
{{ evm_decode._labels('factory_children') }}
{% endcall %}
