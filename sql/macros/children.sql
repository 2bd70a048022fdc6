{# Finds the children of the registry's factories in a table of logs. #}

{# Those created in some blocks, each with its block_number. A factory with no ABI of its own may be another's child,
   so the children's ABIs are tried. A child counts as soon as its block is canonical, whatever the checkpoint. #}
{% macro _children_in_logs(table, blocks=none, is_sparse=true) %}
    {% set table = dict(table, canonical=table.canonical and dict(table.canonical, checkpoints=none)) %}
    {% set listed %}
        {{ evm_decode._listed('contracts_factory_registry', 'factory_address', "''") }}
        UNION ALL
        {{ evm_decode._listed('contracts_registry',
            condition=evm_decode._typed_address('address') ~ ' ' ~ evm_decode._in(table, evm_decode._factories())) }}
        UNION ALL
        {{ evm_decode._spare_sources('contracts_factory_registry', 'child_abi_source_address') }}
    {% endset %}
    {% set abis = {'listed': listed, 'contracts': evm_decode._factories(), 'versions': 'abi_versions',
        'signatures': {'event': 'event_signatures'}} %}
    {% set is_factory = none if is_sparse else evm_decode._is_among(table, evm_decode._factories()) %}
    {% set events %}
        SELECT {{ evm_decode._bytes('_evm_address', 20) }} AS emitter, _evm_decoded.1 AS event_name,
            _evm_decoded.3 AS decoded_params, toUInt64(ifNull(_evm_block_number, 0)) AS block_number
        FROM ({{ evm_decode._decoded(table, evm_decode._inputs(table, abis, [], blocks, is_factory, is_sparse)) }})
    {% endset %}
    {{ return(evm_decode._children(events, 'contracts_factory_registry', more=['block_number'])) }}
{% endmacro %}

{% macro _factories() -%}
    SELECT {{ evm_decode._typed_address('factory_address') }} AS contract FROM contracts_factory_registry
{%- endmacro %}

{# One row for _evm_creations, made from its newest. A part of a table never changes, so only the parts that the row
   does not list are read. `sightings` has each part and block where a factory logged; the children of a block are
   found anew if its sighting is new or gone, or if a new part has rows of that block. #}
{% macro _creations(table, blocks) %}
{% set keys = evm_decode._keys(table) %}
{% set unread = 'NOT has(arrayMap(_evm_x -> _evm_x.2, arrayFilter(_evm_x -> _evm_x.1 = %d, _evm_kept)), _part) AND _evm_has_factories' %}
WITH
    (SELECT count() > 0 FROM contracts_factory_registry) AS _evm_has_factories,
    (
        SELECT sumDistinct(hash) + cityHash64({{ evm_decode._literal([table.sql, table.names, table.chain, table.lower_case, table.canonical, blocks] | tojson) }})
        FROM (
            {% for name in ['contracts_factory_registry', 'event_signatures', 'abi_versions'] %}
            SELECT cityHash64(toString(tuple(*))) AS hash FROM {{ name }}
            UNION ALL
            {% endfor %}
            SELECT cityHash64(toString(tuple(*))) FROM contracts_registry
            WHERE {{ evm_decode._typed_address('address') }} IN ({{ evm_decode._factories() }})
        )
    ) AS _evm_digest,
    (SELECT argMax((parts, sightings, children), taken_at) FROM _evm_creations WHERE digest = _evm_digest) AS _evm_last,
    assumeNotNull(_evm_last) AS _evm_known,
    (SELECT groupArray(part) FROM _evm_parts) AS _evm_present,
    {# A patch part changes the rows of others. #}
    arrayFilter(_evm_x -> NOT arrayExists(_evm_y -> startsWith(_evm_y.2, 'patch-'), _evm_present),
        arrayIntersect(_evm_present, _evm_known.1)) AS _evm_kept,
    (
        SELECT (groupUniqArray((source, part)), groupUniqArrayIf((part, block), is_factory),
            groupUniqArrayIf(block, block IN (SELECT arrayJoin(_evm_known.2).2)))
        FROM (
            SELECT 1 AS source, _evm_part AS part, toUInt64(ifNull(_evm_block_number, 0)) AS block,
                {{ evm_decode._is_among(table, evm_decode._factories()) }} AND {{ blocks or '1' }} AS is_factory
            FROM ({{ evm_decode._source(table, dict(keys, _evm_part='toString(_part)'), [unread | replace('%d', '1')]) }})
            {% if table.canonical %}
            UNION ALL
            SELECT 2, toString(_part), toUInt64(ifNull(block_number, 0)), 0 FROM {{ table.canonical.sql }} WHERE {{ unread | replace('%d', '2') }}
            {% endif %}
        )
    ) AS _evm_read,
    assumeNotNull(_evm_read) AS _evm_fresh,
    arrayMap(_evm_x -> _evm_x.2, arrayFilter(_evm_x -> _evm_x.1 = 1, _evm_kept)) AS _evm_kept_names,
    (
        SELECT groupUniqArray(block) FROM (
            SELECT arrayJoin(arrayConcat(_evm_fresh.2.2, _evm_fresh.3)) AS block
            UNION ALL
            SELECT sighting.2 FROM (SELECT arrayJoin(_evm_known.2) AS sighting) WHERE NOT has(_evm_kept_names, sighting.1)
        )
    ) AS _evm_again
SELECT
    assumeNotNull(_evm_digest) AS digest,
    arraySort(arrayConcat(_evm_kept, arrayFilter(_evm_x -> has(_evm_fresh.1, (_evm_x.1, _evm_x.2)), _evm_present))) AS parts,
    arrayConcat(arrayFilter(_evm_x -> has(_evm_kept_names, _evm_x.1), _evm_known.2), _evm_fresh.2) AS sightings,
    groupUniqArray(child) AS children,
    parts != _evm_known.1 AS is_news
FROM (
    SELECT arrayJoin(_evm_known.3) AS child WHERE child.1 NOT IN (SELECT arrayJoin(_evm_again))
    UNION ALL
    SELECT (block_number, address, contract_type, abi_source_address, start_blocktime, discovery_source)
    FROM ({{ evm_decode._children_in_logs(table, '(_evm_block_number IS NULL OR _evm_block_number IN (SELECT arrayJoin(_evm_again)))', false) }})
)
SETTINGS {{ table.settings }}
{% endmacro %}

{# What can follow FROM to give the children in a table of logs: the view, if it was made for that table. #}
{% macro _children_of(table) %}
    {% set query %}
        SELECT name FROM system.tables WHERE database = currentDatabase() AND name IN ('factory_children', '_evm_creations_now')
            AND has(splitByRegexp('[\\s()]', replaceAll(as_select, '`', '')), {{ table.database }} || '.' || {{ table.name }})
    {% endset %}
    {{ return('factory_children' if evm_decode._ask(query) else '(' ~ evm_decode._children_in_logs(table) ~ ')') }}
{% endmacro %}

{# If a table is a shard, its Distributed table. A child may be created on another shard than its logs are. #}
{% macro _all_shards(table) %}
    {% set query %}
        SELECT database, name FROM system.tables WHERE engine = 'Distributed'
            AND arraySlice(extractAll(engine_full, '\'([^\']*)\''), 2, 2) = [{{ table.database }}, {{ table.name }}]
        ORDER BY database, name
    {% endset %}
    {% set found = evm_decode._ask(query) %}
    {{ return(found and {'database': found[0][0], 'name': found[0][1]}) }}
{% endmacro %}
