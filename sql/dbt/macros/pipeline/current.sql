{# Stage 2, current: one version of each row, of those that job.wanted picks.

   A row's place is its chain, block, transaction index, and log index or trace address.
   1. Of the rows of one transaction and block hash in a place, the highest version stays, once, unless
      it is marked as removed. Logs of one version that differ in content are different logs.
   2. A place belongs to the fork of its newest row: to that block hash, or without one to that version.
   The three forms below give the same rows. #}
{% macro _current(job) %}
    {% set form = job.table.dedup %}
    {% set rows = evm_decode._final(job) if form == 'final' else evm_decode._grouped(job) if form == 'grouped' else evm_decode._ranked(job) %}
    {{ return(rows if job.table.kind == 'logs' or job.keeps_every_call else evm_decode._calls_that_count(job, rows)) }}
{% endmacro %}


{# The general form. ClickHouse pushes no WHERE through it. #}
{% macro _ranked(job) %}
SELECT * FROM (
    SELECT *,
        ROW_NUMBER() OVER so_far = rank() OVER so_far AS _evm_is_first_copy,
        max((_evm_row, _evm_version, _evm_removed)) OVER so_far = (_evm_row, _evm_version, _evm_removed) AS _evm_is_newest,
        (max((NOT _evm_removed, _evm_version, _evm_wanted, _evm_fork)) OVER place).4 = _evm_fork AS _evm_holds_place
    FROM ({{ evm_decode._contenders(job) }})
    WINDOW
        {% set order = 'PARTITION BY _evm_block_number, _evm_place, _evm_chain_id ORDER BY _evm_row, _evm_version DESC, _evm_removed DESC, _evm_content' %}
        so_far AS ({{ order }}),
        place AS ({{ order }} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
    SETTINGS {{ evm_decode._spill('sort') }}, prefer_global_in_and_join = 1
)
WHERE _evm_is_first_copy AND _evm_is_newest AND _evm_holds_place AND _evm_wanted AND NOT _evm_removed
{% endmacro %}


{# The same on each block's rows as arrays, as a WHERE on the block's number passes a GROUP BY.
   arrayEnumerateUniq is ROW_NUMBER over its arguments. #}
{% macro _grouped(job) %}
{% set carried = evm_decode._carried_columns(job) | list %}
SELECT _evm_chain_id, _evm_block_number{% for name in carried %}, _evm_values.{{ loop.index }} AS {{ name }}{% endfor %}

FROM (
    WITH
        groupArray((_evm_place, _evm_version, _evm_removed, _evm_wanted, _evm_fork, _evm_row, _evm_content)) AS facts,
        arrayReverseSort(arrayZip(facts, arrayEnumerate(facts))) AS newest_first,
        {% for name in ['places', 'versions', 'removals', 'wishes', 'forks', 'row_keys', 'contents'] %}
        tupleElement(newest_first.1, {{ loop.index }}) AS {{ name }},
        {% endfor %}
        arrayFill((fork, removed, n) -> NOT removed AND n = 1, forks, removals, arrayEnumerateUniq(places, removals)) AS holders,
        arrayMap((copy, of_row, of_version, fork, holder, wanted, removed) -> copy = 1 AND of_row = of_version AND fork = holder AND wanted AND NOT removed,
            arrayEnumerateUniq(row_keys, contents), arrayEnumerateUniq(row_keys), arrayEnumerateUniq(row_keys, versions, removals),
            forks, holders, wishes, removals) AS stays
    SELECT _evm_chain_id, _evm_block_number,
        groupArray(({{ carried | join(', ') }})) AS _evm_all_values,
        arraySort((stay, position) -> position, stays, newest_first.2) AS _evm_all_stay
    FROM ({{ evm_decode._contenders(job) }})
    GROUP BY _evm_chain_id, _evm_block_number
    SETTINGS {{ evm_decode._spill('group_by') }}
)
ARRAY JOIN _evm_all_values AS _evm_values, _evm_all_stay AS _evm_stays
WHERE _evm_stays
{% endmacro %}


{# The engine's own dedup. It reads every column of a row before a condition that is not on the key,
   so a light query first finds the blocks worth reading. #}
{% macro _final(job) %}
    {% set table = job.table %}
    {% if job.is_sparse or job.range and not job.ranges_over_blocks %}
        {% set blocks = evm_decode._is_in_blocks(job, 'SELECT _evm_block_number FROM (' ~ evm_decode._source(job, ['_evm_wanted']) ~ ')') %}
        {{ return(evm_decode._canonical(job, evm_decode._source(job, [blocks, '_evm_wanted'], true))) }}
    {% endif %}
    {% set rows = evm_decode._source(job, ['_evm_wanted'], true) %}
    {% set time = table.names.get('block_timestamp') %}
    {% if not job.is_queried or not time or 'Nullable' in table.types.block_timestamp
        or time in table.engine.range_indexes or not table.engine.filters_through_joins %}
        {{ return(evm_decode._canonical(job, rows)) }}
    {% endif %}
    {# A view's WHERE on the time reaches both sides of this join, which turns it into one on blocks. #}
    {% set rows %}
        SELECT timed.* FROM ({{ rows }}) AS timed
        LEFT SEMI JOIN (
            SELECT {{ evm_decode._column(table, 'block_number') }} AS block, {{ evm_decode._time_of(table) }} AS time
            FROM {{ table.sql }} GROUP BY ALL
        ) AS blocks ON timed._evm_block_number = blocks.block AND timed._evm_block_timestamp = blocks.time
        {% if 'Nullable' in table.types.block_number %}
        UNION ALL
        {{ evm_decode._source(job, ['_evm_block_number IS NULL', '_evm_wanted'], true) }}
        {% endif %}
    {% endset %}
    {{ return(evm_decode._canonical(job, rows)) }}
{% endmacro %}


{# The rows that the dedup must see, with what it compares. An unwanted row matters only if it can
   replace a wanted one, which takes a block that was written in several versions. #}
{% macro _contenders(job) %}
{% set table = job.table %}
{% set rewritten %}
    SELECT _evm_block_number AS _evm_rewritten FROM ({{ evm_decode._source(dict(job, wanted=none)) }})
    GROUP BY _evm_block_number, _evm_chain_id HAVING min(_evm_version) != max(_evm_version)
{% endset %}
{% set reads_by_address = evm_decode._knows_spelling(job) and (job.lower_case or table.names.address in table.key[:2]) %}
{% if not job.wanted or job.canonical_blocks or reads_by_address or not evm_decode._may_have(table, 'insert_version') %}
    {% set rows = evm_decode._canonical(job, evm_decode._source(job, ['_evm_wanted'])) %}
{% elif job.is_queried and table.dedup == 'grouped' %}
    {# Unlike IN, a join lets a view's WHERE into its subquery. #}
    {% set rows = 'SELECT * FROM (' ~ evm_decode._source(job) ~ ') AS all_rows LEFT ANY JOIN (SELECT *, 1 AS _evm_is_rewritten FROM (' ~ rewritten
        ~ ')) AS blocks ON _evm_block_number = _evm_rewritten WHERE _evm_wanted OR _evm_is_rewritten OR _evm_block_number IS NULL' %}
{% else %}
    {% set rows = evm_decode._source(job, ['(_evm_wanted OR ' ~ evm_decode._is_in_blocks(job, rewritten) ~ ')']) %}
{% endif %}
{% set position = {'logs': ', toInt64(ifNull(_evm_log_index, -1))', 'transactions': '', 'traces': ", ifNull(toString(_evm_trace_address), '')"}[table.kind] %}
SELECT *,
    ifNull(cityHash64(_evm_transaction_hash), 0) AS _evm_transaction,
    ifNull(if(empty(_evm_block_hash), NULL, cityHash64(_evm_block_hash)), 0) AS _evm_hashed_block,
    sipHash64(ifNull(toUInt64(_evm_transaction_index), _evm_transaction){{ position }}) AS _evm_place,
    sipHash64(_evm_place, _evm_hashed_block, _evm_transaction) AS _evm_row,
    if(_evm_hashed_block = 0, cityHash64(_evm_version), _evm_hashed_block) AS _evm_fork,
    {% if table.kind == 'logs' %}
    cityHash64({% for column in ['topic0', 'topic1', 'topic2', 'topic3', 'data'] %}ifNull(cityHash64(_evm_{{ column }}), cityHash64('')), {% endfor %}
        ifNull(cityHash64(lower(_evm_address)), 0)) AS _evm_content
    {% else %}
    toUInt8(NOT _evm_wanted) AS _evm_content
    {% endif %}
FROM ({{ rows }})
{% endmacro %}


{% macro _is_in_blocks(job, blocks) -%}
    (_evm_block_number IS NULL OR _evm_block_number {{ evm_decode._in(job, blocks) }})
{%- endmacro %}


{# Past this, a dedup goes on in temporary files. #}
{% macro _spill(step) -%}
    max_bytes_before_external_{{ step }} = 400000000
{%- endmacro %}


{# The rows of canonical blocks, up to their chain's checkpoint. With no checkpoint, none. #}
{% macro _canonical(job, rows) %}
{% if not job.canonical_blocks %}
{{ rows }}
{% else %}
{% set version = evm_decode._optional('insert_version', 0) %}
SELECT unsettled.* FROM ({{ rows }}) AS unsettled
LEFT SEMI JOIN (
    SELECT chain, block, hash FROM (
        SELECT toUInt64(chain_id) AS chain, CAST(block_number AS {{ job.table.types.get('block_number', 'UInt64') }}) AS block,
            argMax({{ evm_decode._bytes('block_hash', 32) }}, {{ version }}) AS hash
        FROM {{ job.canonical_blocks }}
        {% if job.range %}
        WHERE block_number GLOBAL IN (SELECT _evm_block_number FROM ({{ evm_decode._source(dict(job, wanted=none)) }}))
        {% endif %}
        GROUP BY chain, block
    ) AS blocks
    LEFT SEMI JOIN (
        SELECT toUInt64(chain_id) AS checked_chain, argMax(block_number, ({{ version }}, block_number)) AS last_block
        FROM {{ job.checkpoints }} GROUP BY checked_chain
    ) AS checkpoints ON chain = checked_chain
    WHERE block <= last_block
) AS canonical ON _evm_block_number = canonical.block AND toUInt64(_evm_chain_id) = canonical.chain
    AND {{ evm_decode._bytes('_evm_block_hash', 32) }} = canonical.hash
{% endif %}
{% endmacro %}
