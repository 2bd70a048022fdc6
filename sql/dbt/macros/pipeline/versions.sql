{# Which version of a row counts. A row's place in its block is its transaction index, and its log index or trace
   address. Where the transaction index is NULL, the transaction's hash stands in for it.

   1. Of one transaction's rows in a place and a fork, the newest version counts, unless it is marked as removed.
   2. If the newest of those in the place has no block hash, its version takes the whole place. If it has one, the
      rows with no hash go. A removal that names no transaction takes its place in the same way.
   3. Copies count once. Logs of one version that differ in content are different logs.

   Within a block, hashes of 64 bits tell rows apart. #}

{# The rules as joins. Named queries that end in _deduplicated. #}
{% macro _deduplicated(table, columns) %}
{% set key = table.block_key | join(', ') %}
{% set place, row = evm_decode._place(table), evm_decode._row_in_place(table) %}
{% set carried = (columns | list + table.block_key + ['_evm_fork']) | unique | list %}
{% set sorted_by = evm_decode._sort_key(table) %}
-- Current: nearly every place holds one row. Only the others need the rules.
_repeated AS (
    SELECT {{ key }}, _evm_position FROM _keys GROUP BY {{ key }}, _evm_position HAVING count() > 1
),

-- The newest version of each row of those places.
_newest AS (
    SELECT {{ evm_decode._list(table.block_key, table.block_key, '_keys') }},
        {{ place | replace('_evm_position', '_keys._evm_position') }} AS place,
        {{ row }} AS row,
        {% if table.has_removals %}
        argMax(_evm_is_removed, (_evm_version, _evm_is_removed)) AS is_removed,
        is_removed AND any({{ evm_decode._names_no_transaction() }}) AS clears_place,
        {% endif %}
        any(_evm_fork) AS fork, max(_evm_version) AS version
    FROM _keys
    LEFT SEMI JOIN _repeated ON {{ evm_decode._is_same_block(table, '_keys', '_repeated') }}
        AND _keys._evm_position = _repeated._evm_position
    GROUP BY {{ evm_decode._list(table.block_key, table.block_key, '_keys') }}, place, row
),

-- For each of those places, the rows that are live, and the claim of the newest one.
_places AS (
    SELECT {{ key }}, place, true AS is_repeated, max(version) AS last_version,
        {% set claim = evm_decode._claim(table, 'fork', 'version') %}
        {% if table.has_removals %}
        groupArrayIf(cityHash64(row, version), NOT is_removed) AS live_rows,
        argMaxIf({{ claim }}, (version, clears_place, fork != 0), NOT is_removed OR clears_place) AS holder
        {% else %}
        groupArray(cityHash64(row, version)) AS live_rows,
        argMax({{ claim }}, (version, fork != 0)) AS holder
        {% endif %}
    FROM _newest
    GROUP BY {{ key }}, place
),

-- The rows that are left, with their copies.
_newest_rows AS (
    SELECT {{ evm_decode._list(carried, table.block_key, '_source') }},
        cityHash64(
            {{ place }} AS own_place,
            if(is_repeated, {{ row }} AS own_row, _evm_fork),
            if(is_repeated, {{ evm_decode._content(table) }}, 0)
        ) AS identity
    FROM _source
    LEFT ANY JOIN _places ON {{ evm_decode._is_same_block(table, '_source', '_places') }}
        AND own_place = place
    WHERE NOT is_repeated
        OR has(live_rows, cityHash64(own_row, _evm_version))
        AND {{ evm_decode._claim(table, '_evm_fork', '_evm_version') }} = holder
        OR {{ evm_decode._changed_meanwhile('is_repeated AND _evm_version > last_version') }}
),

_deduplicated AS (
    {% if table.filters_limit_by %}
    SELECT * FROM _newest_rows
    ORDER BY {{ sorted_by | join(', ') }}
    LIMIT 1 BY {{ sorted_by | join(', ') }}, identity
    {% else %}
    {# This server passes a WHERE through GROUP BY, but not through LIMIT BY. #}
    {% set others = carried | reject('in', table.block_key) | list %}
    SELECT {{ key }}{% for name in others %}, first_copy.{{ loop.index }} AS {{ name }}{% endfor %}

    FROM (SELECT {{ key }}, any(({{ others | join(', ') }})) AS first_copy FROM _newest_rows GROUP BY {{ key }}, identity)
    {% endif %}
)
{%- endmacro %}

{# The block and the place, in the order in which most tables are stored, so that they are read without a sort. #}
{% macro _sort_key(table) %}
    {% set is_chain_first = table.names.get('chain_id') in table.engine.key[:1] or table.networks | select('in', table.engine.key[:1]) | list %}
    {% set indexes = ['transaction_index', 'log_index'] | select('in', table.names) | list %}
    {{ return((table.block_key if is_chain_first else table.block_key | reverse | list) + evm_decode._ours(indexes)) }}
{% endmacro %}

{# The rules as windows: the query _identified, then the columns and the windows of _ranked. #}
{% macro _identified(table, rows) %}
_identified AS (
    SELECT *, {{ evm_decode._place(table) }} AS place,
        {{ evm_decode._row_in_place(table) }} AS row,
        {{ evm_decode._claim(table, '_evm_fork', '_evm_version') }} AS claim,
        {% if table.has_removals %}
        _evm_is_removed AND {{ evm_decode._names_no_transaction() }} AS clears_place,
        NOT _evm_is_removed AND NOT argMax(_evm_is_removed, (_evm_version, _evm_is_removed))
            OVER (PARTITION BY {{ table.block_key | join(', ') }}, place, row) AS is_live,
        {% endif %}
        {{ evm_decode._content(table) }} AS content
    FROM {{ rows }}
)
{%- endmacro %}

{% macro _ranks_in_place(table) -%}
    ROW_NUMBER() OVER copies = rank() OVER copies AND _evm_version = max(_evm_version) OVER versions AS is_newest,
    {% if table.hides_version %}
    min(content) OVER versions != max(content) OVER versions AS was_corrected,
    {% endif %}
    {% if table.has_removals %}
    argMaxIf(claim, (_evm_version, clears_place, _evm_fork != 0), is_live OR clears_place) OVER rivals AS holder
    {%- else %}
    argMax(claim, (_evm_version, _evm_fork != 0)) OVER rivals AS holder
    {%- endif %}
{%- endmacro %}

{% macro _windows_in_place(block) -%}
    rivals AS ({{ block }} ORDER BY place RANGE BETWEEN CURRENT ROW AND CURRENT ROW),
    versions AS ({{ block }} ORDER BY place, row RANGE BETWEEN CURRENT ROW AND CURRENT ROW),
    copies AS ({{ block }} ORDER BY place, row, _evm_version, content)
{%- endmacro %}

{# For a view that leaves out the version of the table under it. #}
{% macro _needs_no_version() -%}
    NOT throwIf(was_corrected, 'A row was written twice, and the source hides insert_version: add that column to it')
{%- endmacro %}

{# The indexes of a row, as one number. #}
{% macro _position(table) -%}
    {%- set own = {
        'logs': [evm_decode._index(table, 'log_index')],
        'transactions': [],
        'traces': [evm_decode._or_else('toString(_evm_trace_address)', "''", table.types.get('trace_address', ''))],
    }[table.kind] -%}
    cityHash64({{ ([evm_decode._index(table, 'transaction_index')] + own) | join(', ') }})
{%- endmacro %}

{% macro _index(table, ours) -%}
    {{ 'ifNull(toInt64(_evm_' ~ ours ~ '), -1)' if 'Nullable' in table.types.get(ours, 'Nullable') else '_evm_' ~ ours }}
{%- endmacro %}

{% macro _place(table) -%}
    {%- if 'Nullable' in table.types.get('transaction_index', 'Nullable') -%}
        if(_evm_transaction_index IS NULL, cityHash64(_evm_position, {{ evm_decode._bytes_of(table, 'transaction_hash') }}), _evm_position)
    {%- else -%}
        _evm_position
    {%- endif -%}
{%- endmacro %}

{# What all versions of one row share. #}
{% macro _row_in_place(table) -%}
    cityHash64(_evm_fork, {{ evm_decode._bytes_of(table, 'transaction_hash') }})
{%- endmacro %}

{# Rows stay in a place if their claim is that of its newest row. All rows with a block hash have the same. #}
{% macro _claim(table, fork, version) -%}
    {{ 'toUInt64(0)' if table.has_only_canonical_blocks else 'if(' ~ fork ~ ' = 0, cityHash64(' ~ version ~ '), 0)' }}
{%- endmacro %}

{% macro _names_no_transaction() -%}
    ifNull(empty(_evm_transaction_hash), 1)
{%- endmacro %}

{# What tells two logs in one place apart. A copy may spell its hex in another way. #}
{% macro _content(table) -%}
    {%- set names = ['address', 'topic0', 'topic1', 'topic2', 'topic3', 'data'] if table.kind == 'logs' else ['address', 'input'] -%}
    {%- if table.kind == 'logs' or table.hides_version -%}
        cityHash64({{ '_evm_fingerprint, ' if table.engine.scans }}if({{ evm_decode._or_else('length(_evm_address)', 0, table.types.address) }} < 40,
            concatWithSeparator(','
            {%- for name in names %}, {{ evm_decode._or_else('_evm_' ~ name, "''", table.types.get(name, 'Nullable')) }}{% endfor %}) AS text,
            replaceAll(replaceAll(lower(text), '0x', ''), '\\x', '')))
    {%- else -%}
        materialize(0)
    {%- endif -%}
{%- endmacro %}
