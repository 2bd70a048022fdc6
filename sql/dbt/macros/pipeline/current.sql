{# Stage 2, current: one version of each row, of those that job.wanted and job.shown pick. Only
   the first may keep rows from the dedup.

   A row's place is its chain, block, transaction index, and log index or trace address.
   1. Of the rows of one transaction and block hash in a place, the highest version stays, once, unless
      it is marked as removed. Logs of one version that differ in content are different logs.
   2. A place belongs to the fork of its newest such row: to that block hash, or without one to that version.
   This file has the general form. The cheaper ones, in cheaper_forms.sql, give the same rows. #}
{% macro _current(job) %}
    {% set form = job.table.dedup %}
    {% if form == 'final' %}
        {% set rows = evm_decode._final(job) %}
    {% elif form == 'split' and not evm_decode._reads_by_address(job) %}
        {% set rows = evm_decode._split(job) %}
    {% else %}
        {% set contenders = evm_decode._contenders(job) %}
        {% set rows = evm_decode._with_identity(job, evm_decode._canonical(job, contenders.rows)) %}
        {% set rows = evm_decode._ranked(evm_decode._not_removed(job, rows)) if form == 'ranked' else evm_decode._grouped(job, rows, contenders.condition or '1') %}
    {% endif %}
    {{ return(rows if job.table.kind == 'logs' or job.seeks_failures else evm_decode._calls_that_count(job, rows)) }}
{% endmacro %}


{# ClickHouse pushes no WHERE through a window. Among equal keys argMin and argMax keep the first. #}
{% macro _ranked(rows) %}
SELECT * FROM (
    SELECT *,
        ROW_NUMBER() OVER so_far = rank() OVER so_far AS _evm_is_first_copy,
        argMin(_evm_version, _evm_row) OVER so_far = _evm_version AS _evm_is_newest,
        argMax(_evm_fork, _evm_version) OVER place = _evm_fork AS _evm_holds_place
    FROM ({{ rows }})
    WINDOW
        {% set order = 'PARTITION BY _evm_block_number, _evm_place ORDER BY _evm_row DESC, _evm_version DESC, _evm_content' %}
        so_far AS ({{ order }}),
        place AS ({{ order }} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
    SETTINGS prefer_global_in_and_join = 1
)
WHERE _evm_is_first_copy AND _evm_is_newest AND _evm_holds_place AND _evm_wanted
{% endmacro %}


{# A row that was removed must not compete for its place, so it goes before the window. #}
{% macro _not_removed(job, rows) %}
{% if evm_decode._may_have(job.table, 'removed') or evm_decode._may_have(job.table, 'is_deleted') %}
SELECT any_rows.* FROM ({{ rows }}) AS any_rows
LEFT ANY JOIN (
    SELECT cityHash64(ifNull(_evm_block_number, 0), _evm_row) AS removed_row, max(_evm_version) AS removed_at, 1 AS was_removed
    FROM ({{ evm_decode._with_identity(job, evm_decode._source(dict(job, wanted=none), ['_evm_removed'])) }})
    GROUP BY removed_row
) AS removals ON cityHash64(ifNull(_evm_block_number, 0), _evm_row) = removed_row
WHERE NOT ifNull(was_removed AND _evm_version <= removed_at, 0)
{% else %}
{{ rows }}
{% endif %}
{% endmacro %}


{# Hashes of what the rule compares. Within a block, 64 bits tell them apart. A copy may spell its
   hex in another way. #}
{% macro _with_identity(job, rows) %}
SELECT *,
    cityHash64({{ evm_decode._bytes('_evm_transaction_hash', 32) }}) AS _evm_transaction,
    cityHash64({{ evm_decode._bytes('_evm_block_hash', 32) }}) * ifNull(notEmpty(_evm_block_hash), 0) AS _evm_hashed_block,
    cityHash64({{ evm_decode._indexes(job) }}, _evm_transaction * (_evm_transaction_index IS NULL)) AS _evm_place,
    cityHash64(_evm_place, _evm_hashed_block, _evm_transaction) AS _evm_row,
    if(_evm_hashed_block = 0, cityHash64(_evm_version), _evm_hashed_block) AS _evm_fork,
    {% if job.table.kind == 'logs' %}
    {% set content %}concatWithSeparator(','{% for column in ['address', 'topic0', 'topic1', 'topic2', 'topic3', 'data'] %}, ifNull(_evm_{{ column }}, ''){% endfor %}){% endset %}
    if(ifNull(length(_evm_address), 0) < 40, cityHash64({{ content }}),
        cityHash64(replaceAll(replaceAll(lower({{ content }}), '0x', ''), '\\x', ''))) AS _evm_content
    {% else %}
    materialize(0) AS _evm_content
    {% endif %}
FROM ({{ rows }})
{% endmacro %}


{# A row's place in its block, but for a transaction that has no index. #}
{% macro _indexes(job) -%}
    ifNull(_evm_chain_id, 0), ifNull(toInt64(_evm_transaction_index), -1){{ {
        'logs': ', ifNull(toInt64(_evm_log_index), -1)', 'transactions': '', 'traces': ", ifNull(toString(_evm_trace_address), '')",
    }[job.table.kind] }}
{%- endmacro %}


{# The rows that the dedup must see, and a condition on them if one is left. An unwanted row matters
   only if it can replace a wanted one, which takes a block that was written in several versions. #}
{% macro _contenders(job) %}
    {% if not job.wanted or evm_decode._sees_only_wanted(job) %}
        {# ClickHouse 24.8 cannot carry a column that it has filtered by through a window. #}
        {{ return({'rows': evm_decode._source(dict(job, wanted=none), ['(' ~ job.wanted ~ ')' if job.wanted else none])}) }}
    {% endif %}
    {% set blocks %}
        SELECT _evm_block_number AS block, min(_evm_version) != max(_evm_version) AS is_rewritten
        FROM ({{ evm_decode._source(dict(job, wanted=none), keys_only=true) }})
        GROUP BY _evm_block_number, _evm_chain_id
    {% endset %}
    {% if not job.is_queried or job.table.dedup == 'ranked' %}
        {% set rewritten = 'SELECT block FROM (' ~ blocks ~ ') WHERE is_rewritten' %}
        {{ return({'rows': evm_decode._source(job, ['(_evm_wanted OR ' ~ evm_decode._is_in_blocks(job, rewritten) ~ ')'])}) }}
    {% endif %}
    {# Unlike IN, a join lets a view's WHERE into its subquery. #}
    {% set rows %}
        SELECT * FROM ({{ evm_decode._source(job) }}) AS all_rows
        LEFT ANY JOIN (SELECT block, max(is_rewritten) AS _evm_is_rewritten FROM ({{ blocks }}) GROUP BY block) AS blocks
            ON _evm_block_number = blocks.block
    {% endset %}
    {{ return({'rows': rows, 'condition': 'ifNull(_evm_wanted OR _evm_is_rewritten, 0) OR _evm_block_number IS NULL'}) }}
{% endmacro %}


{# Whether other contracts' rows can be left unread. Without versions they replace nothing.
   Reading by an index on the address is the user's choice, at that price. #}
{% macro _sees_only_wanted(job) %}
    {{ return(not evm_decode._may_have(job.table, 'insert_version') or evm_decode._reads_by_address(job)) }}
{% endmacro %}


{# The search for failed calls picks no address. #}
{% macro _reads_by_address(job) %}
    {{ return(not job.seeks_failures and (job.lower_case or evm_decode._knows_spelling(job) and job.table.names.address in job.table.key[:2])) }}
{% endmacro %}


{% macro _is_in_blocks(job, blocks) -%}
    (_evm_block_number IS NULL OR _evm_block_number {{ evm_decode._in(job, blocks) }})
{%- endmacro %}
