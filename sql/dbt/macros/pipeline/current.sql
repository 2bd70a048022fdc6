{# The stage current: the rows that count, each once.

   1. An engine that replaces or collapses rows has the last word on its own key. So the table is read with FINAL.
   2. A block belongs to one fork, which is the rows with one block hash. forks.sql picks it.
   3. Of a transaction's rows in one place of the block, the newest version counts. versions.sql picks it.

   A MergeTree is read more than once: small queries of its keys find what counts, and are joined to its rows. A
   reader's WHERE reaches each of those reads. Any other source is read once, and ranked in windows. #}

{# Named queries that end in _current, which has these columns. #}
{% macro _current(table, columns, blocks=none, wanted=none) -%}
    {{ evm_decode._current_by_joins(table, columns, blocks, wanted) if table.is_read_twice
        else evm_decode._current_by_windows(table, columns, blocks, wanted) }}
{%- endmacro %}

{# A row that is not wanted must be read only if it can replace one that is. #}
{% macro _can_replace(table) %}
    {{ return(table.has_forks or table.has_versions or table.has_removals or table.hides_version) }}
{% endmacro %}

{% macro _current_by_joins(table, columns, blocks, wanted) %}
{# merge names the database, so the keys must too. #}
{% set table = dict(table, sql=table.engine.full_name) %}
{% set compared = evm_decode._compared_columns(table) %}
{% set wanted_keys = not evm_decode._can_replace(table) and wanted %}
{% set keys = columns if wanted_keys else evm_decode._keys(table) %}
{% set keys = dict(keys, _evm_transaction_hash=columns._evm_transaction_hash) if table.has_duplicates else keys %}
{% set is_live = table.has_removals and 'NOT _evm_is_removed' %}
{% set rows = '_deduplicated' if table.has_duplicates else '_source' %}
-- Source: the columns of the table, under our names.
{% if table.engine.is_local %}
-- merge opens the table last, so that these rows are never older than their keys.
{% endif %}
_source AS (
    {{ evm_decode._source(evm_decode._opened_last(table), dict(columns, **compared), [blocks, wanted, is_live], true) }}
),

_keys AS (
    {% set needs_final = table.has_duplicates or not table.has_only_canonical_blocks %}
    {{ evm_decode._source(table, dict(keys, **dict(compared, **evm_decode._arrival_columns(table))), [blocks, wanted_keys], needs_final) }}
),

{% if table.has_duplicates %}
{{ evm_decode._deduplicated(table, columns) }},

{% endif %}
{{ evm_decode._blocks(table, blocks) }},

{# This join is the last, so that a WHERE on the time first picks blocks, and those pick the rows of all other reads. #}
_current AS (
    SELECT {{ evm_decode._list(columns, table.block_key, rows) }}
    FROM {{ rows }}
    LEFT SEMI JOIN _blocks ON {{ evm_decode._is_same_block(table, rows, '_blocks') }}
        {% if table.has_plain_times %}
        AND if(getSetting('enable_shared_storage_snapshot_in_query'), _evm_block_timestamp = block_time, 1)
        {% endif %}
    {% if table.has_only_canonical_blocks %}
    WHERE _evm_fork = winning_fork
    {% elif table.has_forks %}
    WHERE {{ evm_decode._is_of_winning_fork(rows ~ '._evm_block_number') }}
        OR {{ evm_decode._changed_meanwhile('NOT has(known_forks, _evm_fork)') }}
    {% endif %}
)
{%- endmacro %}

{# ClickHouse lists a table's parts when it meets the name, but those of a merge only when it has met all names.
   A view would do the same, and makes ClickHouse plan the whole query twice. #}
{% macro _opened_last(table) %}
    {% set sql = 'merge(' ~ table.database ~ ", '^' || regexpQuoteMeta(" ~ table.name ~ ") || '$')" %}
    {{ return(dict(table, sql=sql) if table.engine.is_local else table) }}
{% endmacro %}

{# ClickHouse passes no WHERE through a window. These windows share one sort, as they share their partition. #}
{% macro _current_by_windows(table, columns, blocks, wanted) %}
{% set picks_fork = table.has_forks and not table.has_only_canonical_blocks %}
{% set is_ranked = picks_fork or table.has_duplicates %}
{% set compared = dict(evm_decode._compared_columns(table), **evm_decode._arrival_columns(table)) %}
{% set picks_late = wanted and is_ranked and evm_decode._can_replace(table) %}
{% set compared = dict(compared, _evm_passes='ifNull(' ~ wanted ~ ', 0)') if picks_late else compared %}
{% set rows = '_canonical_rows' if table.canonical else '_source' %}
{% set is_live = table.has_removals and ('is_live' if table.has_duplicates else 'NOT _evm_is_removed') %}
{% set block = 'PARTITION BY ' ~ table.block_key | join(', ') %}
-- Source: the columns of the table, under our names.
_source AS (
    {{ evm_decode._source(table, dict(columns, **compared), [blocks, not picks_late and wanted], true) }}
),

{% if table.canonical %}
{{ evm_decode._canonical_rows(table, blocks) }},

{% endif %}
{% if table.has_duplicates %}
{{ evm_decode._identified(table, rows) }},

{% endif %}
{% if is_ranked %}
_ranked AS (
    SELECT *
        {% if picks_fork %}
        , {{ evm_decode._winning_fork(table, evm_decode._rank_of_row(table, is_live), ' OVER block') }} AS winning_fork
        {% endif %}
        {% if table.has_duplicates %}
        , {{ evm_decode._ranks_in_place(table) }}
        {% endif %}
    FROM {{ '_identified' if table.has_duplicates else rows }}
    WINDOW block AS ({{ block }}){{ ',\n' ~ evm_decode._windows_in_place(block) if table.has_duplicates }}
),

{% endif %}
{% set is_current = evm_decode._all([
    picks_late and '_evm_passes', is_live, table.has_duplicates and 'is_newest AND claim = holder',
]) %}
{% set is_of_fork = picks_fork and evm_decode._is_of_winning_fork('_evm_block_number', is_current) %}
_current AS (
    SELECT {{ evm_decode._list(columns) }}
    FROM {{ '_ranked' if is_ranked else rows }}
    {{ evm_decode._where([is_current, is_of_fork and '(' ~ is_of_fork ~ ')', table.hides_version and evm_decode._needs_no_version()]) }}
)
{%- endmacro %}

{# What the rules compare, beside the columns of a row. #}
{% macro _compared_columns(table) %}
    {% set picks_version = table.has_duplicates or table.has_forks and not table.has_only_canonical_blocks %}
    {{ return(evm_decode._given({
        '_evm_network': '_evm_network' in table.block_key and evm_decode._network(table),
        '_evm_fork': evm_decode._fork(table) if table.has_forks else table.has_duplicates and 'materialize(0)',
        '_evm_version': picks_version and evm_decode._version(table),
        '_evm_is_removed': evm_decode._is_removed(table),
        '_evm_position': table.has_duplicates and evm_decode._position(table),
        '_evm_fingerprint': table.has_duplicates and table.engine.scans and evm_decode._column(table, 'fingerprint', '0'),
    })) }}
{% endmacro %}

{% macro _version(table) -%}
    {%- set version = evm_decode._column(table, 'insert_version', 'materialize(0)') -%}
    {{ 'ifNull(' ~ version ~ ', defaultValueOfArgumentType(assumeNotNull(' ~ version ~ ')))'
        if 'Nullable' in table.types.get('insert_version', '') else version }}
{%- endmacro %}

{# Rows with no block are one block. ClickHouse passes a WHERE across the second test, and filters the left by the first. #}
{% macro _is_same_block(table, left, right) -%}
    {%- for name in table.block_key -%}
        {%- set ours, theirs = left ~ '.' ~ name, right ~ '.' ~ name -%}
        {{ '\nAND ' if not loop.first }}
        {%- if name == '_evm_block_number' and 'Nullable' in table.types.block_number -%}
            ifNull({{ ours }}, 0) = ifNull({{ theirs }}, 0){{ '\n' }}AND {{ ours }} IS NOT DISTINCT FROM {{ theirs }}
        {%- else -%}
            {{ ours }} = {{ theirs }}
        {%- endif -%}
    {%- endfor -%}
{%- endmacro %}

{# The reads of one query share a snapshot only if the reader's settings say so. Otherwise a write can land between them. #}
{% macro _changed_meanwhile(condition) -%}
    throwIf({{ condition }}, 'A block was rewritten while this query read it. Run the query again')
{%- endmacro %}

{# What tells chains apart, if anything does. #}
{% macro _network(table) -%}
    {%- for name in ([table.names.get('chain_id')] + table.networks) | select -%}
        {{ 'cityHash64(' if loop.first else ', ' }}ifNull(cityHash64({{ evm_decode._identifier(name) }}), 0){{ ')' if loop.last }}
    {%- endfor -%}
{%- endmacro %}

{% macro _is_removed(table) -%}
    {%- for name in ['removed', 'is_deleted'] if name in table.names -%}
        {{ ' OR ' if not loop.first }}{{ evm_decode._is_true(evm_decode._column(table, name)) }}
    {%- endfor -%}
{%- endmacro %}
