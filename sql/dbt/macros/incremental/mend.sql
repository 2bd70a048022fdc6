{# Makes some blocks of a model's table what --full-refresh would give, by the rule of the stored table: a cell is a
   chain, a block and a contract, and one whose count or digest differs from the model's is taken out and written
   again. Any step can be repeated, so the next attempt finishes one that was interrupted. #}

{# `limits` has a further condition on each job's blocks, and `only` one on the model's rows. Returns the counts of
   rows `written` and `removed`. If `refusal` is given, a difference fails with it instead. #}
{% macro _mend(template, ranges, limits, only='1', refusal=none) %}
    {% set stored, done = template.jobs[0].stored, {'written': 0, 'removed': 0} %}
    {% for step in evm_decode._steps(ranges) %}
        {% set blocks = [] %}
        {% for limit in limits %}
            {% do blocks.append(evm_decode._in_ranges('_evm_block_number', step) ~ ' AND ' ~ limit) %}
        {% endfor %}
        {% set rows = evm_decode._model_rows(template, blocks) %}
        {% set columns = evm_decode._shared_columns(stored, rows) %}
        {% set here = evm_decode._all([evm_decode._in_ranges('block_number', step), stored.rows, only]) %}
        {% set query %}
            SELECT toString(min(block)), toString(max(block)), toString(sum(model_rows)), toString(sum(stored_rows)),
                arrayStringConcat(groupUniqArrayIf(201)(concat('x', hex(contract)), stored_rows > 0), ' ')
            FROM ({{ evm_decode._differences(stored, rows, columns, here, evm_decode._cell(stored)) }}) GROUP BY intDiv(block, 1000)
        {% endset %}
        {% set found = evm_decode._ask_exactly(query) %}
        {% if found and refusal %}
            {% do evm_decode._fail(template.jobs[0].macro, 'block ' ~ found[0][0] ~ ' has changed since it was stored, ' ~ refusal) %}
        {% elif found %}
            {% do evm_decode._remove(stored, here, found | selectattr(4) | list) %}
            {% set cell = evm_decode._cell(stored).values() | join(', ') %}
            {% do run_query('INSERT INTO ' ~ stored.table ~ ' (' ~ columns | join(', ') ~ ') SELECT ' ~ columns | join(', ') ~ ' FROM ' ~ rows
                ~ ' WHERE ' ~ here ~ ' AND (' ~ cell ~ ') GLOBAL NOT IN (SELECT ' ~ cell ~ ' FROM ' ~ stored.table ~ ' WHERE ' ~ here ~ ')'
                ~ evm_decode._write_settings()) %}
            {% do done.update(written=done.written + found | map(attribute=2) | map('int') | sum,
                removed=done.removed + found | map(attribute=3) | map('int') | sum) %}
        {% endif %}
    {% endfor %}
    {{ return(done) }}
{% endmacro %}


{# A query of the groups, by `keys`, in which the model's rows and the stored ones differ. #}
{% macro _differences(stored, rows, columns, where, keys) %}
{% set digested = [] %}
{# A time that is not the block's may be that of the run. #}
{% for name, type in stored.types.items() if evm_decode._identifier(name) in columns and ('Date' not in type or name == stored.time) %}
    {% do digested.append('toString(' ~ evm_decode._identifier(name) ~ ')') %}
{% endfor %}
{% set values %}
    {% for name, sql in keys.items() %}{{ sql }} AS _evm_key_{{ name }}, {% endfor %}cityHash64(toString(tuple({{ digested | join(', ') }}))) AS _evm_digest
{% endset %}
SELECT {% for name in keys %}_evm_key_{{ name }} AS {{ name }}, {% endfor %}
    countIf(_evm_side = 1) AS model_rows, countIf(_evm_side = 2) AS stored_rows
FROM (
    SELECT {{ values }}, 1 AS _evm_side FROM {{ rows }} WHERE {{ where }}
    UNION ALL
    SELECT {{ values }}, 2 FROM {{ stored.table }} WHERE {{ where }}
)
GROUP BY {{ keys | join(', ') }}
HAVING model_rows != stored_rows OR sumIf(_evm_digest, _evm_side = 1) != sumIf(_evm_digest, _evm_side = 2)
{% endmacro %}


{# As much of a cell as the model keeps. #}
{% macro _cell(stored) %}
    {{ return({
        'chain': 'toUInt64(ifNull(chain_id, 0))' if stored.has_chains else 'toUInt64(0)',
        'block': 'toInt64(ifNull(block_number, -1))',
        'contract': evm_decode._bytes(stored.contract, 20) if stored.contract else "''",
    }) }}
{% endmacro %}


{% macro _shared_columns(stored, rows) %}
    {% set columns = [] %}
    {% for row in evm_decode._ask('DESCRIBE TABLE ' ~ rows) if row[0] in stored.types %}
        {% do columns.append(evm_decode._identifier(row[0])) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}


{# Other replicas run a DELETE too, so it names its rows by constants. They may cover cells that were right, and
   those are then written again like any that the table lacks. #}
{% macro _remove(stored, here, found) %}
    {% if found %}
        {% set ranges, contracts = [], found | map(attribute=4) | join(' ') | replace('x', '') %}
        {% set contracts = contracts.split(' ') | unique | list %}
        {% for row in found %}
            {% do ranges.append(row[:2]) %}
        {% endfor %}
        {% set where = evm_decode._all([here, evm_decode._in_ranges('block_number', ranges),
            contracts | length <= 200 and 'hex(' ~ evm_decode._cell(stored).contract ~ ') IN (' ~ evm_decode._literals(contracts) ~ ')']) %}
        {% set table = evm_decode._catalogue_entry(stored.table) %}
        {# A wait for all replicas fails while one is down. On Cloud, the next query may reach any. #}
        {% set wait = 2 if table.engine.startswith('Shared') else 1 %}
        {% do run_query(('DELETE FROM %s' if table.deletes_lightly else 'ALTER TABLE %s DELETE') | format(table.storage)
            ~ ' WHERE ' ~ where ~ evm_decode._write_settings({'mutations_sync': wait, 'lightweight_deletes_sync': wait})) %}
    {% endif %}
{% endmacro %}


{# The ranges in order and joined, in lists that one query can take: of 50 ranges and 100,000 blocks at most. #}
{% macro _steps(ranges) %}
    {% set steps, state = [], namespace(last=-1, room=0) %}
    {% for first, last in ranges | sort %}
        {% for start in range([first, state.last + 1] | max, last + 1, 100000) %}
            {% set end = [start + 99999, last] | min %}
            {% if end - start >= state.room or steps[-1] | length == 50 %}
                {% do steps.append([]) %}
                {% set state.room = 100000 %}
            {% endif %}
            {% do steps[-1].append([steps[-1].pop()[0] if steps[-1] and start == state.last + 1 else start, end]) %}
            {% set state.last, state.room = end, state.room - (end - start + 1) %}
        {% endfor %}
    {% endfor %}
    {{ return(steps) }}
{% endmacro %}


{% macro _in_ranges(column, ranges) -%}
    ({% for first, last in ranges %}{{ ' OR ' if not loop.first }}{{ column }} BETWEEN {{ first }} AND {{ last }}{% endfor %})
{%- endmacro %}


{# With a token of its own, an insert is never taken for a repeat of rows that were removed since. #}
{% macro _write_settings(more={}) %}
    {% set settings = dict((model.config or {}).get('query_settings') or {}, **evm_decode._exact_settings()) %}
    {% do settings.update(evm_decode._pinned_settings().writes, **more) %}
    {% do settings.update(insert_deduplication_token=invocation_id ~ modules.datetime.datetime.now().isoformat()) %}
    {{ return('\nSETTINGS ' ~ evm_decode._assignments(settings)) }}
{% endmacro %}
