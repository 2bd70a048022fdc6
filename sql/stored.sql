{# The statements behind `sync --into`, which src/sync/stored.rs takes in this order.

   Decoded rows are stored a block at a time. A block whose raw rows were written since is stale, and
   the view decodes it as decoded_logs would. So no insert can make the two differ, or wait for the UDF. #}
{% from "fronts.sql" import jobs, table, is_replicated %}
{% call(jobs) jobs(options) %}
{% set job = jobs[0] %}
{% set view = evm_decode._identifier(name) %}
{% set stored = evm_decode._identifier(name ~ '_stored') %}
{% set stale = evm_decode._identifier('_evm_stale_' ~ name) %}
{% set replicated = 'Replicated' if is_replicated else '' %}
{% set watched = [job.table] + ([{'sql': job.canonical_blocks}] if job.canonical_blocks else []) %}
{% set facts = "FROM system.tables WHERE database = " ~ job.table.database ~ ' AND name = ' ~ job.table.name %}
{% if 'MergeTree' not in job.table.engine.name %}
    {% do evm_decode._fail(none, '--into sees only the inserts into a MergeTree table, and ' ~ job.table.sql ~ ' is a ' ~ job.table.engine.name) %}
{% endif %}
{% set asked = ['warnings', 'error'] + (['abi_origin'] if options.all_contracts else []) + options.extra_columns %}
{% set job = dict(job, extra_columns=asked | unique | select('in', evm_decode._extra_columns(job)) | list) %}
{% set shown = evm_decode._ask('DESCRIBE (' ~ evm_decode._present(job) ~ ')') %}
{% set number = evm_decode._column(job.table, 'block_number') %}
{% set block = 'toUInt64(ifNull(' ~ number ~ ', 0))' %}

{# Rows above the checkpoint are stored too and hidden by the view, so its moves make nothing stale. #}
{% set kept = shown | rejectattr('0', 'eq', 'block_number') | list %}
{% set storing = job %}
{% if job.checkpoints %}
    {% set kept = kept + ([] if 'chain_id' in job.extra_columns else [['chain_id', 'UInt64']]) %}
    {% set storing = dict(job, extra_columns=(job.extra_columns + ['chain_id']) | unique | list,
        checkpoints='(SELECT DISTINCT chain_id, bitNot(toUInt64(0)) AS block_number FROM ' ~ job.checkpoints
            ~ ' UNION ALL SELECT DISTINCT chain_id, bitNot(toUInt64(0)) FROM ' ~ job.canonical_blocks ~ ')') %}
{% endif %}

{# A query evaluates a scalar subquery only once, so all its parts agree on which blocks are stale. #}
{% macro stale_blocks(condition='1') -%}
    SELECT arrayJoin((SELECT groupUniqArray(block) FROM {{ stale }} WHERE {{ condition }})) AS block
{%- endmacro %}

{% macro counted_blocks(condition) -%}
    SELECT {{ block }} AS _evm_block, count() AS _evm_rows FROM {{ job.table.sql }} WHERE {{ number }} {{ condition }} GROUP BY _evm_block
{%- endmacro %}

{# A raw table that is made anew changes this script, and so has its rows stored anew. #}
-- {{ evm_decode._ask('SELECT toString(uuid) ' ~ facts)[0][0] }}
CREATE TABLE IF NOT EXISTS {{ stale }} (block UInt64, raw_rows UInt64, settled_at DateTime64(6, 'UTC'))
ENGINE = {{ replicated }}MergeTree ORDER BY block;

{# Whatever else the decoded rows depend on. A sum of distinct hashes is the same after any merge. #}
SELECT toString(sipHash64(''
{% for registry in ['event_signatures', 'contracts_registry', 'contracts_factory_registry', 'abi_versions']
    + (['public_signatures'] if options.public_signatures else []) %}
    , (SELECT toString(sumDistinct(sipHash64(toString(tuple(*))))) FROM {{ registry }})
{% endfor %}
)) AS digest;

{% set child = 'sipHash64(' ~ evm_decode._bytes('address', 20) ~ ')' %}
SELECT groupUniqArray({{ child }}) AS hashes FROM factory_children;

{% set mark %}INSERT INTO {{ stale }} SELECT {{ block }} AS _evm_block, count(), now64(6) FROM {{ job.table.sql }}{% endset %}
{{ mark }} GROUP BY _evm_block;

{{ mark }}
WHERE sipHash64({{ evm_decode._bytes(evm_decode._column(job.table, 'address'), 20) }}) IN (:hashes:) GROUP BY _evm_block;

{# No view is told of a DELETE or a partition command, but they change a block's count of rows. #}
INSERT INTO {{ stale }}
SELECT _evm_block, sum(present), now64(6) FROM (
    SELECT _evm_block, _evm_rows AS present, 0 AS decoded FROM ({{ counted_blocks('IS NOT NULL') }})
    UNION ALL
    SELECT block, 0, raw_rows FROM {{ stored }} FINAL
)
GROUP BY _evm_block HAVING sum(present) != sum(decoded) AND _evm_block NOT IN ({{ stale_blocks() }})
SETTINGS {{ evm_decode._spill() }};

CREATE OR REPLACE TABLE {{ stored }}
(
    block UInt64,
    stored_at UInt64,
    raw_rows UInt64,
    logs Array(Tuple({% for column in kept %}{{ ', ' if not loop.first else '' }}{{ column[0] }} {{ column[1] }}{% endfor %}))
)
ENGINE = {{ replicated }}ReplacingMergeTree(stored_at) ORDER BY block
{# A row is a whole block, so the usual granule would be far too large to skip by. #}
SETTINGS index_granularity = 256;

CREATE OR REPLACE VIEW {{ view }} AS
SELECT {{ shown | map(attribute='0') | join(', ') }} FROM (
    SELECT CAST(block AS {{ shown[0][1] }}) AS block_number{% for column in kept %}, {{ column[0] }}{% endfor %}

    FROM {{ stored }} FINAL
    ARRAY JOIN {% for column in kept %}{{ ', ' if not loop.first else '' }}logs.{{ column[0] }} AS {{ column[0] }}{% endfor %}

    WHERE block NOT IN ({{ stale_blocks() }})
) AS settled
{% if job.checkpoints %}
LEFT SEMI JOIN (
    SELECT toUInt64(chain_id) AS _evm_chain, argMax(block_number, ({{ evm_decode._optional('insert_version', 0) }}, block_number)) AS _evm_last
    FROM {{ job.checkpoints }} GROUP BY _evm_chain
) AS reached ON toUInt64(chain_id) = _evm_chain
WHERE block_number <= _evm_last
{% endif %}
UNION ALL
{{ evm_decode._present(dict(job, ranges_over_blocks=true, range='(_evm_block_number IS NULL OR _evm_block_number IN (' ~ stale_blocks() ~ '))')) | trim }};

{# The stale blocks, in ranges of about as many raw rows as fit in memory with ease. #}
SELECT min(block) AS first, max(block) AS last, countIf(is_settled) AS settled
FROM (
    SELECT block, max(settled_at) <= now64(6) AS is_settled, intDiv(sum(sum(raw_rows) + 1) OVER (ORDER BY block), 200000) AS step
    FROM {{ stale }} GROUP BY block
)
GROUP BY step ORDER BY first;

{# A block that no longer has a row is stored empty, which replaces what it had. #}
{% set range = stale_blocks('block BETWEEN :first: AND :last:') %}
INSERT INTO {{ stored }} SETTINGS join_use_nulls = 0
SELECT blocks.block, :started:, _evm_rows, logs FROM ({{ range }}) AS blocks
LEFT JOIN ({{ counted_blocks('IN (' ~ range ~ ')') }}) AS counted ON blocks.block = _evm_block
LEFT JOIN (
    SELECT toUInt64(assumeNotNull(block_number)) AS block, groupArray(({{ kept | map(attribute='0') | join(', ') }})) AS logs
    FROM ({{ evm_decode._present(dict(storing, ranges_over_blocks=true, range='_evm_block_number IN (' ~ range ~ ')')) }})
    GROUP BY block
) AS decoded ON blocks.block = decoded.block;

ALTER TABLE {{ stale }} DELETE
WHERE block BETWEEN :first: AND :last: AND toUnixTimestamp64Micro(settled_at) <= :started:
SETTINGS mutations_sync = 2;

{# A mark can be seen before the rows that caused it, so it stays until they have long been written. #}
{% for source in watched %}
{% set watcher = evm_decode._identifier('_evm_watch_' ~ loop.index ~ '_' ~ name) %}
DROP VIEW IF EXISTS {{ watcher }};

CREATE MATERIALIZED VIEW {{ watcher }} TO {{ stale }} AS
SELECT _evm_block AS block, count() AS raw_rows, now64(6, 'UTC') + INTERVAL 5 MINUTE AS settled_at
FROM (SELECT {{ block if loop.first else 'toUInt64(ifNull(block_number, 0))' }} AS _evm_block FROM {{ source.sql }})
GROUP BY _evm_block;
{% endfor %}
{% endcall %}
