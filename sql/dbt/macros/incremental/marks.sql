{# Where a run stands on each chain of its source. job.marks has, by chain, these block numbers, each -1 for none:
     stored     the table may have rows up to here
     kept       and they stay up to here, which is lower after a reorg to a shorter chain
     last       the run writes the blocks after `kept`, up to here
     checked    it looks for changes after here
     settled    the next run will look after here
   and `before`, the mark that the last run left. #}

{% macro _set_marks(job, months=none) %}
    {% set stored = is_incremental() and evm_decode._stored(job, this) %}
    {% if stored and not stored.has_blocks %}
        {% do evm_decode._check_rewrites_itself(job) %}
    {% endif %}
    {% set memory = stored and stored.has_blocks and evm_decode._remembered(job, stored) %}
    {% set before = memory and memory.marks or {} %}
    {% set is_current = memory and memory.is_current %}
    {% set tops = evm_decode._highest_blocks(job, stored) if stored and stored.has_blocks and not is_current else {} %}
    {% do job.update(stored=stored, memory=memory, marks={}) %}
    {% set heads = evm_decode._heads(job, before if is_current else {}, evm_decode._end_of_run(job, months)) %}
    {% set scanned = evm_decode._scanned(job) %}
    {% set lookback = evm_decode._lookback(job) %}

    {% for chain in (heads | list + before | list + tops | reject('eq', 'any') | list or ['0']) | unique %}
        {% set old, scan = before.get(chain, {}), scanned.get(chain, {}) %}
        {% set source = heads.get(chain, {'first': -1, 'head': -1, 'reach': -1}) %}
        {% set top = old.get('last', -1) if is_current else tops.get(chain, tops.get('any', -1)) %}
        {% set head = [source.head, scan.get('cap', -1) if job.table.canonical else source.head] | min %}
        {# A subquery may show only its newest rows, so the blocks outside them are no loss. #}
        {% set head = top if source.head < 0 and not job.table.name else head %}
        {% set floor = -1 if job.table.name else source.first - 1 if source.head >= 0 else top %}
        {% set last = [[source.reach, top] | max, head] | min %}
        {# An interrupted run may have left holes, and one highest block cannot stand for several chains. #}
        {% set is_unsure = not old and (memory and memory.marks is not none or 'any' in tops and heads | length > 1) %}
        {% set checked = -1 if is_unsure or job.checks_all else [top, scan.get('final', top), old.get('settled', top) + lookback] | min - lookback %}
        {% do job.marks.update({chain: {
            'stored': top, 'kept': [top, head] | min, 'last': last, 'before': old, 'reorgs': scan.get('reorgs'),
            'checked': [checked, floor] | max, 'settled': [-1 if job.checks_all else [last, scan.get('final', last)] | min - lookback, floor] | max,
            'is_lost': head < checked, 'since': is_current and checked == old.get('settled') and old.get('since'),
        }}) %}
    {% endfor %}
{% endmacro %}


{% macro _lookback(job) %}
    {% set blocks = var('evm_decode_lookback_blocks', 1000) %}
    {% if not modules.re.fullmatch('[1-9][0-9]*', blocks | string) %}
        {% do evm_decode._fail(job.macro, "evm_decode_lookback_blocks must be a number above 0, but got '" ~ blocks ~ "'") %}
    {% endif %}
    {{ return(blocks | int) }}
{% endmacro %}


{# With no block_number, nothing tells which rows the table has. #}
{% macro _check_rewrites_itself(job) %}
    {% if not job.checks_all or evm_decode._strategy() == 'append' and 'is_incremental' not in model.raw_code %}
        {% do evm_decode._fail(job.macro, 'an incremental model must keep the column block_number. Without it, pass'
            ~ ' incremental_column=none and use a strategy that replaces rows, such as delete+insert') %}
    {% endif %}
{% endmacro %}


{# By chain: the source's `first` and `head` block, and `reach`, its highest before the end of the run. #}
{% macro _heads(job, before, end) %}
    {% set chain, unsettled = evm_decode._chain_of(job), [] %}
    {% for id, mark in before.items() %}
        {% do unsettled.append(evm_decode._in_range(job, id, mark.settled, none, mark.since)) %}
    {% endfor %}
    {% do unsettled.append(chain ~ ' NOT IN (' ~ before | join(', ') ~ ')') if before and chain %}
    {% set rows = evm_decode._raw_rows(job, '(' ~ (unsettled | join(' OR ') or '1') ~ ')', {'_evm_is_reached': evm_decode._is_at(job, none, end) if end else '1'}) %}
    {% set heads = {} %}
    {% for id, first, head, reach in evm_decode._ask_exactly('SELECT toString(_evm_chain), toString(min(_evm_block)), toString(max(_evm_block)),'
        ~ ' toString(max(if(_evm_is_reached, _evm_block, -1))) FROM ' ~ rows ~ ' GROUP BY _evm_chain') %}
        {% do heads.update({id: {'first': first | int, 'head': head | int, 'reach': reach | int}}) %}
    {% endfor %}
    {{ return(heads) }}
{% endmacro %}


{# For a scan's logs, by chain: its `final` block, the `cap` on what the model stores, and a count of `reorgs`. Those who
   read an appended table take its rows for lasting, so it stops at what is final. #}
{% macro _scanned(job) %}
    {% set checkpoints, scanned = job.table.canonical and job.table.canonical.checkpoints, {} %}
    {% if not checkpoints %}
        {{ return(scanned) }}
    {% endif %}
    {% set finalized = checkpoints.removesuffix('checkpoints') ~ 'finalized_blocks' %}
    {% set query %}
        SELECT toString({{ 'chain_id' if evm_decode._chain_of(job) else 0 }}), toString(argMax(block_number, (insert_version, block_number))), toString(max(insert_version)),
            {% if run_query('EXISTS TABLE ' ~ finalized)[0][0] %}
            toString((SELECT maxMap(map(chain_id, block_number + 1)) FROM {{ finalized }})[chain_id])
            {% else %}
            '0'
            {% endif %}
        FROM {{ checkpoints }} WHERE {{ 'chain_id = ' ~ job.table.chain if job.table.chain else 1 }} GROUP BY chain_id
    {% endset %}
    {% for id, checkpoint, reorgs, after_final in evm_decode._ask_exactly(query) %}
        {# Release 0.2 recorded nothing as final. #}
        {% set final = checkpoint | int if after_final == '0' else [checkpoint | int, after_final | int - 1] | min %}
        {% do scanned.update({id: {'final': final, 'cap': final if evm_decode._strategy() == 'append' else checkpoint | int, 'reorgs': reorgs}}) %}
    {% endfor %}
    {{ return(scanned) }}
{% endmacro %}


{# What tells the chains of the source apart, as a number, or none if it has one. #}
{% macro _chain_of(job) %}
    {% set table = job.table %}
    {% set is_plain = 'Int' in table.types.get('chain_id', '') %}
    {{ return(none if table.chain and 'chain_id' in table.names
        else ('ifNull(_evm_chain_id, 0)' if 'Nullable' in table.types.chain_id else '_evm_chain_id') if is_plain
        else evm_decode._network(table) or none) }}
{% endmacro %}


{# The source's rows as they are stored, with _evm_chain, _evm_block and _evm_time as plain numbers. #}
{% macro _raw_rows(job, condition, more={}) %}
    {% set columns = dict(evm_decode._keys(job.table), _evm_chain=evm_decode._chain_of(job) or '0', _evm_block='toInt64(assumeNotNull(_evm_block_number))',
        _evm_time='ifNull(toUInt32(toDateTime(' ~ evm_decode._time_of(job.table) ~ ')), 0)') %}
    {{ return('(' ~ evm_decode._source(job.table, dict(columns, **more), ['_evm_block_number IS NOT NULL', condition]) ~ ')') }}
{% endmacro %}


{# True for each chain's blocks after one of its marks, and up to another. #}
{% macro _in_marks(job, after, until) %}
    {% set ranges = [] %}
    {% for id, mark in job.marks.items() if mark[until] > (mark[after] if after else -1) %}
        {% do ranges.append(evm_decode._in_range(job, id, mark[after] if after else -1, mark[until], after and mark.since)) %}
    {% endfor %}
    {{ return('(' ~ (ranges | join(' OR ') or '0') ~ ')') }}
{% endmacro %}


{# `since` is a time well before these blocks. It prunes a table that is not sorted by block, and must not lose a
   row that its indexer left undated. #}
{% macro _in_range(job, id, after, until, since=none) %}
    {% set chain, time = evm_decode._chain_of(job), since and evm_decode._column(job.table, 'block_timestamp') %}
    {{ return('(' ~ evm_decode._all([
        chain and chain ~ ' = ' ~ id,
        after >= 0 and '_evm_block_number > ' ~ after,
        until is not none and '_evm_block_number <= ' ~ until,
        since and '(' ~ time ~ ' >= toDateTime(' ~ since ~ ') OR ' ~ time ~ ' <= toDateTime(0) OR ' ~ time ~ ' IS NULL)',
    ]) | default('1', true) ~ ')') }}
{% endmacro %}
