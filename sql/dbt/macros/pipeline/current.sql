{# Stage 2, current: the rows that count, each once. A row's place is its transaction index, and its log index or
   trace address.
   1. An engine that replaces or collapses rows has the last word on its own key.
   2. A block belongs to its canonical hash, or else to its newest one.
   3. Of one transaction's rows in a place, the newest version counts, unless it is marked as removed. Logs of
      one version that differ in content are different logs.
   4. Between rows with no block hash, the newest version takes the whole place.

   `blocks` narrows what is read, and so must pass or stop a block's rows together. `wanted` picks among the rows
   that count. The result has the table's payload. #}
{% macro _current(table, blocks=none, wanted=none, also=[]) %}
    {% set payload = evm_decode._payload(table, also) %}
    {% if table.form == 'final' %}
        {{ return(evm_decode._undisputed(table, payload, blocks, wanted)) }}
    {% endif %}
    {# A row that is not wanted matters only if it can replace one that is. #}
    {% set can_replace = ['insert_version', 'block_hash', 'removed', 'is_deleted'] | select('in', table.names) | list %}
    {% set where = [blocks, wanted if not can_replace and not table.hides_version] %}
    {% set rivals = evm_decode._rivals(table, payload, where, wanted) %}
    {% if table.form == 'row_number' %}
        {{ return(evm_decode._by_row_number(table, payload, evm_decode._with_identities(table, rivals))) }}
    {% elif not table.engine.is_local %}
        {{ return(evm_decode._by_block(payload, evm_decode._with_identities(table, rivals))) }}
    {% endif %}
    {% set keys = payload if where[1] else evm_decode._keys(table) %}
    {% set join = evm_decode._is_same_block(table) ~ (' AND _evm_network = network' if evm_decode._network(table) else '') %}
    {% set has_times = 'Nullable' not in table.types.get('block_timestamp', 'Nullable') and 'String' not in table.types.block_timestamp %}
    {% set settled = evm_decode._by_block(payload, evm_decode._with_identities(table, 'SELECT rivals.* FROM (' ~ rivals
        ~ ') AS rivals LEFT SEMI JOIN (' ~ evm_decode._blocks(table, keys, where, 'NOT is_tidy') ~ ') AS disputed ON ' ~ join)) %}
{# Nearly every block has nothing to settle, and streams past. Through the join, a WHERE on the time picks blocks. #}
SELECT {{ payload | join(', ') }} FROM ({{ evm_decode._undisputed(table, payload, blocks, wanted) }}) AS streamed
LEFT SEMI JOIN ({{ evm_decode._blocks(table, keys, where, 'is_tidy') }}) AS tidy
    ON {{ join }}{{ ' AND _evm_block_timestamp = time' if has_times }}
UNION ALL
{% if has_times and not blocks and not table.engine.is_keyed_by_place %}
{# Here any block may hold copies. This join passes every row, and is there for a WHERE on the time. #}
SELECT settled.* FROM ({{ settled }}) AS settled
LEFT SEMI JOIN (
    SELECT DISTINCT _evm_block_number AS block, _evm_block_timestamp AS time
    FROM ({{ evm_decode._source(table, keys, where) }})
) AS times ON {{ evm_decode._is_same_block(table) }} AND if(getSetting('enable_shared_storage_snapshot_in_query'), _evm_block_timestamp = time, 1)
{% else %}
{{ settled }}
{% endif %}
{% endmacro %}

{# Rows with no block are one block. ClickHouse passes a WHERE across the second test, and filters the left by the first. #}
{% macro _is_same_block(table) -%}
    {{ 'ifNull(_evm_block_number, 0) = ifNull(block, 0) AND _evm_block_number IS NOT DISTINCT FROM block'
        if 'Nullable' in table.types.block_number else '_evm_block_number = block' }}
{%- endmacro %}

{% macro _undisputed(table, payload, blocks, wanted) %}
    {% set columns = dict(payload, _evm_network=evm_decode._network(table) or '0') %}
    {% set rows = evm_decode._source(table, columns, [blocks, wanted, 'NOT ' ~ evm_decode._is_removed(table)], true) %}
    {{ return(evm_decode._canonical(table, rows, blocks)) }}
{% endmacro %}

{# A block is tidy if it has one hash, one time and one row in each place. That holds for the rows which another
   part of the query reads only if the two share a snapshot, and only the reader can set that. #}
{% macro _blocks(table, keys, where, having) %}
SELECT _evm_block_number AS block, _evm_network AS network, min(_evm_block_timestamp) AS time,
    getSetting('enable_shared_storage_snapshot_in_query') AND ifNull(time = max(_evm_block_timestamp), 1)
    AND min(ifNull(_evm_block_hash, '')) = max(ifNull(_evm_block_hash, ''))
    {% if not table.engine.is_keyed_by_place %}
    AND count() = arrayUniq(groupArray(cityHash64({{ evm_decode._indexes(table.kind) }})))
    {% elif table.engine.is_per_partition %}
    AND min(_evm_partition) = max(_evm_partition)
    {% endif %}
    AS is_tidy
FROM ({{ evm_decode._source(table, dict(keys, _evm_network=evm_decode._network(table) or '0', _evm_partition='cityHash64(_partition_id)'), where) }})
GROUP BY block, network HAVING {{ having }}
{% endmacro %}

{# The rows, with what the rules compare. #}
{% macro _rivals(table, payload, where, wanted) %}
{% set version = evm_decode._column(table, 'insert_version', '0') %}
{% set time = 'ifNull(toInt64(toDateTime(' ~ evm_decode._time_of(table) ~ ')), 0)' %}
{# Between equal versions, the later insert is the newer. A merge keeps that order only among rows with one key. #}
{% set index = '-ifNull(toInt64(_evm_' ~ ('log' if table.kind == 'logs' else 'transaction') ~ '_index), 0)' %}
{% set arrival = '(_block_number, ' ~ ('' if table.engine.keeps_order else time ~ ', ' ~ index ~ ', ') ~ '_part_offset)' %}
{% set columns = dict(payload,
    _evm_network=evm_decode._network(table) or 'materialize(0)',
    _evm_version='ifNull(' ~ version ~ ', defaultValueOfArgumentType(assumeNotNull(' ~ version ~ ')))',
    _evm_arrival=arrival if table.engine.is_local else time,
    _evm_removed=evm_decode._is_removed(table), _evm_wanted='ifNull(' ~ (wanted or '1') ~ ', 0)',
    _evm_fingerprint=evm_decode._column(table, 'fingerprint', '0') if table.engine.scans else '0') %}
{{ evm_decode._canonical(table, evm_decode._source(table, columns, where, true), where[0]) }}
{% endmacro %}

{# Within a block, hashes of 64 bits tell rows apart. #}
{% macro _with_identities(table, rivals) %}
{% set content = "concatWithSeparator(',', ifNull(_evm_" ~ (['address', 'topic0', 'topic1', 'topic2', 'topic3', 'data']
    if table.kind == 'logs' else ['address', 'input']) | join(", ''), ifNull(_evm_") ~ ", ''))" %}
SELECT *,
    cityHash64({{ evm_decode._bytes('_evm_transaction_hash', 32) }}) AS _evm_transaction,
    cityHash64({{ evm_decode._bytes('_evm_block_hash', 32) }}) * ifNull(notEmpty(_evm_block_hash), 0) AS _evm_fork,
    cityHash64({{ evm_decode._indexes(table.kind) }}, _evm_transaction * (_evm_transaction_index IS NULL)) AS _evm_place,
    cityHash64(_evm_place, _evm_fork, _evm_transaction) AS _evm_row,
    if(_evm_fork = 0, cityHash64(_evm_version), 0) AS _evm_claim,
    _evm_removed AND ifNull(empty(_evm_transaction_hash), 1) AS _evm_clears_place,
    {% if table.kind == 'logs' or table.hides_version %}
    {# A copy may spell its hex in another way. #}
    cityHash64(_evm_fingerprint, if(ifNull(length(_evm_address), 0) < 40, {{ content }},
        replaceAll(replaceAll(lower({{ content }}), '0x', ''), '\\x', ''))) AS _evm_content
    {% else %}
    materialize(0) AS _evm_content
    {% endif %}
FROM ({{ rivals }})
{% endmacro %}

{# Rules 2 to 4 on windows, for any source. ClickHouse pushes no WHERE through one. These share one sort. #}
{% macro _by_row_number(table, payload, rivals) %}
{% set block, peers = 'PARTITION BY _evm_block_number, _evm_network', 'RANGE BETWEEN CURRENT ROW AND CURRENT ROW' %}
SELECT {{ payload | join(', ') }} FROM (
    SELECT *,
        ROW_NUMBER() OVER copies = rank() OVER copies AND _evm_version = max(_evm_version) OVER versions AS _evm_is_newest,
        argMaxIf(_evm_fork, (_evm_version, _evm_is_live, _evm_arrival), _evm_fork != 0 AND NOT _evm_removed) OVER block AS _evm_newest_fork,
        argMaxIf(_evm_claim, (_evm_version, _evm_clears_place, _evm_fork != 0), _evm_is_live OR _evm_clears_place) OVER place AS _evm_holder
        {% if table.hides_version %}
        , min(_evm_content) OVER versions != max(_evm_content) OVER versions OR _evm_fork NOT IN (0, _evm_newest_fork) AS _evm_is_unsettled
        {% endif %}
    FROM (
        {% if evm_decode._is_removed(table) == '0' %}
        SELECT *, 1 AS _evm_is_live FROM ({{ rivals }})
        {% else %}
        SELECT *, NOT argMax(_evm_removed, (_evm_version, _evm_removed)) OVER ({{ block }}, _evm_row) AND NOT _evm_removed AS _evm_is_live
        FROM ({{ rivals }})
        {% endif %}
    )
    WINDOW block AS ({{ block }}), place AS ({{ block }} ORDER BY _evm_place {{ peers }}),
        versions AS ({{ block }} ORDER BY _evm_place, _evm_row {{ peers }}),
        copies AS ({{ block }} ORDER BY _evm_place, _evm_row, _evm_version, _evm_content)
)
WHERE _evm_is_newest AND _evm_is_live AND (_evm_fork = 0 OR _evm_fork = _evm_newest_fork) AND _evm_claim = _evm_holder AND _evm_wanted
{% if table.hides_version %}
    AND NOT throwIf(_evm_is_unsettled, 'A row was written twice, and the source hides insert_version: add that column to it')
{% endif %}
{% endmacro %}

{# The same on each block's rows as arrays, which a WHERE on the block passes through. The facts are sorted by place,
   newest first, and arrayEnumerateUniq is a ROW_NUMBER for each value of its arguments. In one SELECT this would take
   twice as long to plan. #}
{% macro _by_block(payload, rivals) %}
{% set carried = payload | reject('eq', '_evm_block_number') | list %}
SELECT _evm_block_number{% for name in carried %}, _evm_values.{{ loop.index }} AS {{ name }}{% endfor %}

FROM (
    WITH
        sorted.1.1 AS places, sorted.1.2 AS versions, sorted.1.3 AS clears, sorted.1.4 AS forks, sorted.1.5 AS marks, sorted.1.6 AS rows,
        arrayMap((n, of_version, mark) -> n = of_version AND NOT mark,
            arrayEnumerateUniq(rows), arrayEnumerateUniq(rows, versions, marks), marks) AS lives,
        arrayMap((live, clears_place) -> live OR clears_place, lives, clears) AS can_hold,
        arrayFill((claim, can, n) -> can AND n = 1, sorted.1.8, can_hold, arrayEnumerateUniq(places, can_hold)) AS holders,
        arrayReverseSort((fork, mark, version, live, arrival) -> (fork != 0 AND NOT mark, version, live, arrival),
            forks, marks, versions, lives, sorted.1.9)[1] AS newest_fork,
        arrayMap((live, copy, fork, claim, holder) -> live AND copy = 1 AND (fork = 0 OR fork = newest_fork) AND claim = holder,
            lives, arrayEnumerateUniq(rows, sorted.1.7), forks, sorted.1.8, holders) AS counts
    SELECT _evm_block_number, arrayFilter((row, stays) -> stays, wanted_rows,
        arrayFilter((stays, wanted) -> wanted, arraySort((stays, n) -> n, counts, sorted.2), are_wanted)) AS _evm_rows
    FROM (
        WITH groupArray((_evm_place, _evm_version, _evm_clears_place, _evm_fork, _evm_removed, _evm_row, _evm_content, _evm_claim, _evm_arrival)) AS facts
        SELECT _evm_block_number, arrayReverseSort(arrayZip(facts, arrayEnumerate(facts))) AS sorted,
            groupArrayIf(({{ carried | join(', ') }}), _evm_wanted) AS wanted_rows, groupArray(_evm_wanted) AS are_wanted
        FROM ({{ rivals }})
        GROUP BY _evm_block_number, _evm_network
    )
)
ARRAY JOIN _evm_rows AS _evm_values
{% endmacro %}

{# The rows of canonical blocks, up to their chain's checkpoint. With no checkpoint, none. Where the reader's WHERE
   picks the rows, it reaches the table's own list of blocks and times, and that picks the canonical blocks to read. #}
{% macro _canonical(table, rows, blocks) %}
{% if not table.canonical %}
{{ rows }}
{% else %}
{% set version = evm_decode._optional('insert_version', 0) %}
{% set by_time = not blocks and table.engine.is_local and table.types.get('block_timestamp', '').startswith('DateTime') %}
{% set own_blocks = evm_decode._source(table, evm_decode._keys(table), [blocks]) %}
SELECT any_fork.* FROM ({{ rows }}) AS any_fork
LEFT SEMI JOIN (
    SELECT toUInt64(chain_id) AS chain, CAST(block_number AS {{ table.types.block_number }}) AS block,{{ ' time,' if by_time }}
        argMax({{ evm_decode._bytes('block_hash', 32) }}, {{ version }}) AS hash
    FROM {{ table.canonical.sql }} AS stored
    {% if by_time %}
    INNER JOIN (SELECT _evm_block_number AS timed, _evm_block_timestamp AS time FROM ({{ own_blocks }}) GROUP BY ALL) AS times
        ON block_number = timed
    {% endif %}
    WHERE {{ 'block_number GLOBAL IN (SELECT _evm_block_number FROM (' ~ own_blocks ~ '))' if blocks else '1' }}
    {% if table.canonical.checkpoints %}
    AND block_number < (
        SELECT sumMap(map(chain, last + 1)) FROM (
            SELECT toUInt64(chain_id) AS chain, toUInt64(assumeNotNull(argMax(block_number, ({{ version }}, block_number)))) AS last
            FROM {{ table.canonical.checkpoints }} GROUP BY chain
        )
    )[assumeNotNull(chain)]
    {% endif %}
    GROUP BY ALL
) AS canonical ON _evm_block_number = block AND toUInt64(_evm_chain_id) = chain
    AND {{ evm_decode._bytes('_evm_block_hash', 32) }} = hash{{ ' AND _evm_block_timestamp = time' if by_time }}
{% endif %}
{% endmacro %}

{# What tells chains apart, if anything does. #}
{% macro _network(table) -%}
    {%- for name in ([table.names.get('chain_id')] + table.networks) | select -%}
        {{ 'cityHash64(' if loop.first else ', ' }}ifNull(cityHash64({{ evm_decode._identifier(name) }}), 0){{ ')' if loop.last }}
    {%- endfor -%}
{%- endmacro %}

{% macro _indexes(kind) -%}
    ifNull(toInt64(_evm_transaction_index), -1){{ {
        'logs': ', ifNull(toInt64(_evm_log_index), -1)', 'traces': ", ifNull(toString(_evm_trace_address), '')",
    }.get(kind, '') }}
{%- endmacro %}

{% macro _is_removed(table) -%}
    {%- for mark in ['removed', 'is_deleted'] if mark in table.names -%}
        {{ '(' if loop.first else ' OR ' }}{{ evm_decode._is_true(evm_decode._column(table, mark)) }}{{ ')' if loop.last }}
    {%- else -%}
        0
    {%- endfor -%}
{%- endmacro %}
