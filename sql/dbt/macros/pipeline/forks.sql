{# Which fork a block belongs to. The first of these facts that tells the forks apart decides:
     1. the table of canonical blocks
     2. the highest version
     3. that all rows of the others were removed
     4. the order of inserts, where the engine keeps it through merges
   If none does, a query that meets a row of that block fails. A row with no block hash belongs to any fork. #}

{# A number for a block hash in any spelling, and 0 for none. #}
{% macro _fork(table) -%}
    {%- set type = table.types.block_hash -%}
    if({{ evm_decode._or_else('empty(_evm_block_hash)', 1, type) }}, 0, cityHash64({{ evm_decode._bytes_of(table, 'block_hash') }}))
{%- endmacro %}

{# Named queries that end in _blocks. It has a row for each block and time, with the winning_fork.

   ClickHouse holds in memory whichever side of a join it takes for the smaller, and a view's settings cannot stop it.
   It has no estimate for a DISTINCT, and then keeps our order: the blocks are held, and the rows stream past. #}
{% macro _blocks(table, blocks) %}
{% set key = table.block_key | join(', ') %}
{% set time = ', _evm_block_timestamp' if table.has_plain_times else '' %}
{% set chain = ', ' ~ evm_decode._chain_number(table) ~ ' AS own_chain' if table.canonical else '' %}
{% set shown_time = ', _evm_block_timestamp AS block_time' if time else '' %}
{% if table.canonical %}
{{ evm_decode._canonical(table, blocks and '_keys') }},

{% endif %}
{% if table.has_only_canonical_blocks %}
-- The times come from the table itself, so that a WHERE on the time picks the canonical blocks to read.
_blocks AS (
    SELECT DISTINCT {{ key }}{{ shown_time }}, canonical_fork AS winning_fork
    FROM _canonical
    INNER JOIN (SELECT DISTINCT {{ key }}{{ time }}{{ chain }} FROM _keys) AS own
        ON canonical_chain = own_chain AND canonical_block = _evm_block_number
)
{%- elif not table.has_forks %}
-- Every row passes the join with these. It lets a WHERE on the time pick blocks.
_blocks AS (
    SELECT DISTINCT {{ key }}{{ shown_time }} FROM _keys
)
{%- else %}
-- Current: each hash that a block has rows of is a fork, and the fork with the highest rank wins.
_forks AS (
    SELECT {{ key }}{{ time }}{{ chain }},
        {{ evm_decode._fork(table) }} AS fork,
        {% for name in evm_decode._arrival_columns(table) %}
        max({{ name }}) AS {{ name | replace('_evm_', '') }},
        {% endfor %}
        {% if table.has_removals %}
        {% set position = evm_decode._position(table) %}
        (
            fork != 0 AND NOT min(_evm_is_removed), maxIf(_evm_version, NOT _evm_is_removed),
            uniqExactIf({{ position }}, _evm_is_removed) < uniqExact({{ position }})
        ) AS rank
        {% else %}
        (fork != 0, max(_evm_version)) AS rank
        {% endif %}
    FROM _keys
    GROUP BY {{ key }}{{ time }}{{ ', own_chain' if chain }}, _evm_block_hash{{ ', _evm_partition' if table.engine.keeps_order }}
),

_blocks AS (
    {% set winner = evm_decode._winning_fork(table, 'rank', prefix='') %}
    SELECT DISTINCT {{ key }}{{ ', arrayJoin(groupUniqArray(_evm_block_timestamp)) AS block_time' if time }},
        {{ 'coalesce(nullIf(max(canonical_fork), 0), ' ~ winner ~ ')' if table.canonical else winner }} AS winning_fork,
        groupUniqArray(fork) AS known_forks
    FROM _forks
    {% if table.canonical %}
    LEFT ANY JOIN _canonical ON canonical_chain = own_chain AND canonical_block = _evm_block_number
    {% endif %}
    GROUP BY {{ key }}
)
{%- endif %}
{%- endmacro %}

{# An aggregate of a block's forks or rows: the fork with the highest rank, or 0 if several have it. #}
{% macro _winning_fork(table, rank, over='', prefix='_evm_') -%}
    {%- set fork = prefix ~ 'fork' -%}
    {%- set is_alone = 'uniqExactArgMax(' ~ fork ~ ', ' ~ rank ~ ')' ~ over ~ ' = 1' -%}
    {%- if table.engine.keeps_order -%}
        if({{ is_alone }} OR uniqExactArgMax({{ prefix }}partition, {{ rank }}){{ over }} = 1,
            argMax({{ fork }}, ({{ rank }}, {{ prefix }}arrival)){{ over }}, 0)
    {%- else -%}
        if({{ is_alone }}, argMax({{ fork }}, {{ rank }}){{ over }}, 0)
    {%- endif -%}
{%- endmacro %}

{% macro _rank_of_row(table, is_live) -%}
    {{ '(_evm_fork != 0 AND NOT _evm_is_removed, _evm_version, ' ~ is_live ~ ')' if is_live else '(_evm_fork != 0, _evm_version)' }}
{%- endmacro %}

{# The order of inserts. It holds only within a partition, as a merged part has the number of its first insert. #}
{% macro _arrival_columns(table) %}
    {% set is_needed = table.engine.keeps_order and table.has_forks and not table.has_only_canonical_blocks %}
    {{ return({'_evm_partition': '_partition_id', '_evm_arrival': '(_block_number, _part_offset)'} if is_needed else {}) }}
{% endmacro %}

{# `matters` spares the query if the row would not be shown anyway. #}
{% macro _is_of_winning_fork(block, matters=none) -%}
    {%- set message = "concat('Block ', ifNull(toString(" ~ block ~ "), 'NULL'), ' has rows under two hashes, and nothing tells which is newer. ',\n"
        ~ "'Delete those of the old hash, add a column insert_version that grows with each insert, or give a table of canonical blocks')" -%}
    _evm_fork = 0 OR _evm_fork = winning_fork
    OR {{ evm_decode._fails_if(evm_decode._all([matters, '_evm_fork != 0 AND winning_fork = 0']), message) }}
{%- endmacro %}

{# The query _canonical: each block's hash, up to its chain's checkpoint if one is kept. With no checkpoint there yet,
   no block counts. `own_rows` names a query whose blocks alone are needed. #}
{% macro _canonical(table, own_rows=none) %}
{% set version = evm_decode._optional('insert_version', 0) %}
{% set is_checkpointed %}
    block_number < (
        SELECT sumMap(map(chain, last_block + 1)) FROM (
            SELECT toUInt64(chain_id) AS chain,
                toUInt64(assumeNotNull(argMax(block_number, ({{ version }}, block_number)))) AS last_block
            FROM {{ table.canonical.checkpoints or '' }} GROUP BY chain
        )
    )[assumeNotNull(canonical_chain)]
{% endset %}
-- Current: the hash that the chain has for each block.
_canonical AS (
    SELECT toUInt64(chain_id) AS canonical_chain, CAST(block_number AS {{ table.types.block_number }}) AS canonical_block,
        argMax(cityHash64({{ evm_decode._bytes('block_hash', 32) }}), {{ version }}) AS canonical_fork
    FROM {{ table.canonical.sql }}
    {{ evm_decode._where([
        own_rows and 'block_number GLOBAL IN (SELECT _evm_block_number FROM ' ~ own_rows ~ ')',
        table.canonical.checkpoints and is_checkpointed | trim,
    ]) }}
    GROUP BY canonical_chain, canonical_block
    {% if not table.has_only_canonical_blocks %}
    {# A scan writes zeros for a block whose new hash it has yet to read. #}
    HAVING canonical_fork != cityHash64(repeat('\0', 32))
    {% endif %}
)
{%- endmacro %}

{# For windows: the source without the forks that the canonical blocks rule out. #}
{% macro _canonical_rows(table, blocks) %}
{{ evm_decode._canonical(table, blocks and '_source') }},

_canonical_rows AS (
    SELECT _source.*
    FROM _source
    LEFT {{ 'SEMI' if table.has_only_canonical_blocks else 'ANY' }} JOIN _canonical
        ON {{ evm_decode._chain_number(table) }} = canonical_chain AND _evm_block_number = canonical_block
    {% if table.has_only_canonical_blocks %}
    WHERE _evm_fork = canonical_fork
    {% else %}
    WHERE _evm_fork = canonical_fork OR _evm_fork = 0 OR canonical_fork = 0
    {% endif %}
)
{%- endmacro %}
