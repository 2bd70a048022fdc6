{# The forms of stage 2 that a table's description can allow. A view's WHERE on the block's number
   passes through each of them. #}

{# The rule on each block's rows as arrays. arrayEnumerateUniq is ROW_NUMBER over its arguments.
   It has no WHERE of its own, as ClickHouse 24.8 pushes none past another. #}
{% macro _grouped(job, rows, contends='1') %}
{% set carried = evm_decode._carried_columns(job) | list %}
SELECT _evm_block_number{% for name in carried %}, _evm_values.{{ loop.index }} AS {{ name }}{% endfor %}

FROM (
    WITH
        groupArrayIf((_evm_place, _evm_version, _evm_removed, _evm_row, _evm_fork, _evm_content, _evm_wanted), {{ contends }}) AS facts,
        arrayReverseSort(arrayZip(facts, arrayEnumerate(facts))) AS newest_first
    SELECT _evm_block_number, groupArrayIf(({{ carried | join(', ') }}), {{ contends }}) AS _evm_all_values,
        newest_first.1 AS sorted, newest_first.2 AS positions
    FROM ({{ rows }})
    GROUP BY _evm_block_number
    SETTINGS {{ evm_decode._spill() }}
)
{% set place, version, removed, row, fork, content, wanted = 'sorted.1', 'sorted.2', 'sorted.3', 'sorted.4', 'sorted.5', 'sorted.6', 'sorted.7' %}
{% set is_live %}
    arrayMap((of_row, of_version, removed) -> of_row = of_version AND NOT removed,
        arrayEnumerateUniq({{ row }}), arrayEnumerateUniq({{ row }}, {{ version }}, {{ removed }}), {{ removed }})
{% endset %}
ARRAY JOIN arrayFilter((row, stays) -> stays, _evm_all_values, arraySort((stays, position) -> position, arrayMap(
    (live, copy, fork, holder, wanted) -> live AND copy = 1 AND fork = holder AND wanted,
    {{ is_live }}, arrayEnumerateUniq({{ row }}, {{ content }}), {{ fork }},
    arrayFill((fork, live, n) -> live AND n = 1, {{ fork }}, {{ is_live }}, arrayEnumerateUniq({{ place }}, {{ is_live }})),
    {{ wanted }}), positions)) AS _evm_values
{% endmacro %}


{# Most rows are alone in their place, and stream past. Only the others are grouped. The table is read
   several times, so the server must give a query one snapshot of it. #}
{% macro _split(job) %}
{% set is_seen = ['_evm_wanted'] if evm_decode._sees_only_wanted(job) else [] %}
{% set place = 'cityHash64(' ~ evm_decode._indexes(job) ~ ')' %}
{# Without DISTINCT, ClickHouse guesses that this is the larger side of a join, and holds the other in memory. #}
{% set contested %}
    (
        WITH groupArray({{ place }}) AS places
        SELECT DISTINCT _evm_block_number AS _evm_contested_block,
            arrayJoin(arrayFilter((place, n) -> n = 2, places, arrayEnumerateUniq(places))) AS _evm_contested_place
        FROM ({{ evm_decode._source(job if is_seen else dict(job, wanted=none), is_seen, keys_only=not is_seen) }})
        GROUP BY _evm_block_number
        SETTINGS {{ evm_decode._spill() }}
    ) AS contested ON _evm_block_number = _evm_contested_block AND {{ place }} = _evm_contested_place
{% endset %}
{% set is_nullable = 'Nullable' in job.table.types.block_number %}
{% set rivals %}
    SELECT all_rows.* FROM ({{ evm_decode._source(job, is_seen) }}) AS all_rows LEFT SEMI JOIN {{ contested }}
    {{ 'UNION ALL ' ~ evm_decode._source(job, is_seen + ['_evm_block_number IS NULL']) if is_nullable else '' }}
{% endset %}
{% set alone %}
    SELECT _evm_block_number, {{ evm_decode._carried_columns(job) | join(', ') }}
    FROM ({{ evm_decode._source(job, ['_evm_wanted', 'NOT _evm_removed', '_evm_block_number IS NOT NULL' if is_nullable else none]) }}) AS all_rows
    LEFT ANTI JOIN {{ contested }}
{% endset %}
{{ evm_decode._canonical(job, alone) }}
UNION ALL
{{ evm_decode._grouped(job, evm_decode._with_identity(job, evm_decode._canonical(job, rivals))) }}
{% endmacro %}


{# The engine's own dedup. It reads every column of a row before a condition that is not on the key,
   so a light query first finds the blocks worth reading. #}
{% macro _final(job) %}
    {% set table = job.table %}
    {% if job.is_sparse or job.range and not job.ranges_over_blocks %}
        {% set blocks = evm_decode._is_in_blocks(job, 'SELECT _evm_block_number FROM (' ~ evm_decode._source(job, ['_evm_wanted']) ~ ')') %}
        {{ return(evm_decode._canonical(job, evm_decode._source(job, [blocks, '_evm_wanted'], true))) }}
    {% endif %}
    {% set time = table.names.get('block_timestamp') %}
    {% if not job.is_queried or not time or 'Nullable' in table.types.block_timestamp
        or time in table.engine.range_indexes or not table.engine.has_snapshots %}
        {{ return(evm_decode._canonical(job, evm_decode._source(job, ['_evm_wanted'], true))) }}
    {% endif %}
    {# A view's WHERE on the time reaches both sides of this join, which turns it into one on blocks. #}
    {% set is_guarded = table.only_chain and not job.chain %}
    {% set rows %}
        SELECT timed.* FROM ({{ evm_decode._source(job, ['_evm_wanted'], true, is_guarded=is_guarded) }}) AS timed
        LEFT SEMI JOIN (
            SELECT {{ evm_decode._column(table, 'block_number') }} AS block, {{ evm_decode._time_of(table) }} AS time
            FROM {{ table.sql }}{{ ' WHERE ' ~ evm_decode._only_chain(job) if is_guarded else '' }} GROUP BY ALL
        ) AS blocks ON timed._evm_block_number = blocks.block AND timed._evm_block_timestamp = blocks.time
        {% if 'Nullable' in table.types.block_number %}
        UNION ALL
        ({{ evm_decode._source(job, ['_evm_block_number IS NULL', '_evm_wanted'], true) }})
        {% endif %}
    {% endset %}
    {{ return(evm_decode._canonical(job, rows)) }}
{% endmacro %}


{# Past this, a GROUP BY goes on in temporary files. #}
{% macro _spill() -%}
    max_bytes_before_external_group_by = 600000000
{%- endmacro %}
