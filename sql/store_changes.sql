{# A part of store.sql: the questions that tell what may have changed since the last run. #}
{% from "fronts.sql" import statement %}
{% set watched = evm_decode._watched(tables, kind, options) %}

{% call statement('query', 'parts') %}
SELECT multiIf({% for one in watched %}{{ evm_decode._is_one_of([one]) }}, {{ loop.index0 }}, {% endfor %}0) AS source,
    name, hash_of_all_files AS hash, partition_id AS partition, rows,
    toUInt64(greatest(min_block_number, 0)) AS first_insert, toUInt64(greatest(max_block_number, 0)) AS last_insert,
    if(data_version > min_block_number, toUInt64(data_version), 0) AS mutation
FROM system.parts WHERE active AND {{ evm_decode._is_one_of(watched) }}
{% endcall %}

{# Rows that a lightweight DELETE has hidden count, so that each part answers. #}
{% for one in watched %}
{% call statement('query', 'blocks of parts ' ~ loop.index0) %}
SELECT _evm_part AS name, {{ chain if 'chain_id' in one.names or not has_chains else 'NULL' }} AS chain, min({{ block }}) AS first, max({{ block }}) AS last
FROM (
    SELECT toString(_part) AS _evm_part, {{ evm_decode._column(one, 'block_number') }} AS _evm_block_number,
        {{ evm_decode._column(one, 'chain_id', '0') }} AS _evm_chain_id
    FROM {{ one.sql }} WHERE _part IN {names:Array(String)}
)
GROUP BY name, chain, intDiv({{ block }}, {{ blocks_in_partition }})
SETTINGS apply_deleted_mask = 0, final = 0
{% endcall %}
{% endfor %}

{% call statement('query', 'checkpoints') %}
{% if table.canonical %}
SELECT {{ 'toUInt64(chain_id)' if has_chains else chain }} AS key,
    toUInt64(ifNull(argMax(block_number, ({{ evm_decode._optional('insert_version', 0) }}, block_number)), 0)) AS value
FROM {{ table.canonical.checkpoints }} WHERE {{ 'chain_id = ' ~ table.chain if table.chain else 1 }} GROUP BY chain_id
{% else %}
SELECT 0 AS key, 0 AS value WHERE 0
{% endif %}
{% endcall %}

{# `merges_keep_rows` is false where a merge may change what a row holds, or take it away. With no versions, it may
   also change which of a block's hashes came last. #}
{% set goes_by_arrival = 'block_hash' in table.names and 'insert_version' not in table.names and not table.canonical %}
{% call statement('query', 'definition') %}
SELECT sum(cityHash64(uuid, if(database = currentDatabase() AND name = {table:String}, '', create_table_query))) AS hash,
    toBool(NOT max(name != {table:String} AND match(create_table_query, ' TTL |(Summing|Aggregating|Coalescing)MergeTree'))
        AND {{ 0 if goes_by_arrival else 1 }}) AS merges_keep_rows,
    toBool(max(name != {table:String} AND match(engine, '^(Replicated|Shared)'))) AS is_replicated
FROM system.tables
WHERE {{ evm_decode._is_one_of(watched, 'name') }} OR database = currentDatabase() AND name = {table:String}
{% endcall %}

{# It grows with each write to the registry, and no merge changes it. #}
{% call statement('query', 'registry version') %}
SELECT sum(version) AS value FROM (
    SELECT cityHash64(table, max(greatest(max_block_number, data_version))) AS version FROM system.parts
    WHERE active AND database = currentDatabase() AND match(table, '_signatures$|^contracts_|^abi_versions$|upgrades$')
    GROUP BY table
)
{% endcall %}

{% call statement('query', 'has factories') %}
SELECT toBool(count()) AS value FROM contracts_factory_registry
{% endcall %}

{# A digest of what the registry says, for each group of contracts, and one past the last for what it says of all. #}
{% call statement('query', 'contracts') %}
{% set asked = extra_columns | join(' ') %}
{% set kinds = ['event' if kind == 'logs' else 'function'] + (['error'] if 'revert' in asked else []) %}
SELECT toUInt32(key) AS key, sum(hash) AS value FROM (
    {% for one in kinds %}
    {{ 'UNION ALL' if not loop.first }}
    SELECT bitAnd({{ hash_of('contract') }}, {{ group_mask }}) AS key, cityHash64(contract, only_chain, periods, one_key, entries) AS hash
    FROM (SELECT *, arrayJoin(arrayPushBack(periods.abi_key, abi_key)) AS one_key FROM ({{ evm_decode._contracts(abis) }})) AS contracts
    LEFT ANY JOIN (
        SELECT abi_key AS _evm_key, sum(cityHash64(selector_start, excerpt)) AS entries FROM ({{ evm_decode._excerpts(abis, one) }}) GROUP BY _evm_key
    ) AS excerpts ON one_key = _evm_key
    {% if abis.all_contracts %}
    UNION ALL
    SELECT {{ group_mask + 1 }}, cityHash64(*) FROM ({{ evm_decode._shared_entries(abis, one) }})
    {% endif %}
    {% endfor %}
    {% if 'contract_' in asked %}
    UNION ALL
    SELECT bitAnd({{ hash_of('contract') }}, {{ group_mask }}), cityHash64(*) FROM ({{ abis.labels }})
    {% endif %}
    {% if abis.public_signatures %}
    UNION ALL
    SELECT {{ group_mask + 1 }}, sumDistinct(cityHash64(hash, signature)) FROM public_signatures
    {% endif %}
)
GROUP BY key
SETTINGS {{ table.settings }}
{% endcall %}
