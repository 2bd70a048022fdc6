{# Which stored blocks may no longer be right. Each macro returns ranges of blocks, as pairs of the first and the last. #}

{# Those after `checked`, if the raw rows there are not as the last run saw them. Also returns the marks to leave. The
   raw rows are digested before the run reads them, so a change in between is one for the next run. #}
{% macro _recent_changes(job) %}
    {% set table, found = job.table, {'ranges': [], 'marks': {}} %}
    {% set payload = evm_decode._payload(table) %}
    {% set digested = payload | list %}
    {% for ours in ['insert_version', 'removed', 'is_deleted', 'sign', 'success', 'output', 'from_address'] if ours in table.names %}
        {% do digested.append(evm_decode._column(table, ours)) %}
    {% endfor %}
    {% set hash = 'cityHash64(ifNull(cityHash64(' ~ digested | join('), 0), ifNull(cityHash64(') ~ '), 0))' %}
    {% set sorted_by = table.engine.key | reject('eq', table.names.get('chain_id')) | first | default('') %}
    {% set prunes_by_time = sorted_by != table.names.block_number and 'DateTime' in table.types.get('block_timestamp', '') and not job.checks_all %}
    {% set sum = 'sumIf' if job.checks_all else 'sumDistinctIf' %}

    {% for id, mark in job.marks.items() %}
        {% set blocks = evm_decode._in_range(job, id, [mark.checked if mark.before else mark.settled, mark.settled] | min, [mark.stored, mark.last] | max, mark.since) %}
        {% set query %}
            SELECT toString({{ sum }}(_evm_hash, _evm_block > {{ mark.checked }} AND _evm_block <= {{ mark.stored }})),
                toString({{ sum }}(_evm_hash, (_evm_block > {{ mark.settled }} AND _evm_block <= {{ mark.last }}) AS _evm_is_recent)),
                toString(greatest(minIf(_evm_time, _evm_is_recent AND _evm_time > 0) - 86400, 0))
            FROM {{ evm_decode._raw_rows(job, blocks, dict(payload, _evm_hash=hash)) }}
        {% endset %}
        {% set then, now, since = (evm_decode._ask_exactly(query) or [['0', '0', '0']])[0] %}
        {% set late = evm_decode._late_history(job, id, mark) %}
        {% do found.ranges.extend(late.ranges) %}
        {% do found.marks.update({id: dict(late.facts, last=mark.last, settled=mark.settled, digest=now, reorgs=mark.reorgs, since=prunes_by_time and since | int)}) %}
        {% set is_same = job.memory and job.memory.is_current and mark.kept == mark.stored
            and [then, mark.reorgs] == [mark.before.get('digest'), mark.before.get('reorgs')] %}
        {% if not is_same and mark.stored > mark.checked %}
            {% do found.ranges.append([mark.checked + 1, mark.stored]) %}
        {% endif %}
    {% endfor %}
    {{ return(found) }}
{% endmacro %}


{# A scan reads a new contract's history long after the registry lists it. Its table's index counts the settled rows
   without reading them, and any new ones are in parts with higher numbers than before. #}
{% macro _late_history(job, id, mark) %}
    {% if not (job.table.engine.scans and job.table.engine.is_local) %}
        {{ return({'ranges': [], 'facts': {}}) }}
    {% endif %}
    {% set table, before = job.table, mark.before %}
    {% set count = '(SELECT toString(count()) FROM ' ~ table.sql ~ ' WHERE chain_id = ' ~ (table.chain or id) ~ ' AND block_number <= %s)' %}
    {% set part = "SELECT toString(max(toUInt64(splitByChar('_', _part)[3]))) FROM " ~ table.sql ~ ' WHERE '
        ~ 'chain_id = ' ~ (table.chain or id) ~ ' AND block_number > ' ~ mark.settled %}
    {% set part, now, then = evm_decode._ask_exactly('SELECT (' ~ part ~ '), ' ~ count | format(mark.settled) ~ ', ' ~ count | format(before.get('settled', -1)))[0] %}
    {% set is_late = evm_decode._in_range(job, id, -1, before.get('settled')) ~ " AND toUInt64(splitByChar('_', _part)[3]) > " ~ before.get('part') %}
    {{ return({
        'ranges': evm_decode._ranges_of(job, is_late) if 'count' in before and then | int > before['count'] else [],
        'facts': {'part': part | int, 'count': now | int},
    }) }}
{% endmacro %}


{% macro _contract_changes(job) %}
    {% set contracts = evm_decode._changed_contracts(job) %}
    {% if not evm_decode._ask_exactly('SELECT 1 FROM (' ~ contracts ~ ') LIMIT 1') %}
        {{ return([]) }}
    {% endif %}
    {{ return(evm_decode._ranges_of(job, evm_decode._all([
        evm_decode._in_marks(job, none, 'kept'), job.start, job.abis.listed and evm_decode._is_among(job.table, contracts),
    ]))) }}
{% endmacro %}


{# Around the source's rows that pass a condition, and if that is given too, the stored rows that pass theirs. #}
{% macro _ranges_of(job, in_source, in_table=none) %}
    {% set query %}
        SELECT toString(min(_evm_block)), toString(max(_evm_block)) FROM (
            SELECT _evm_block FROM {{ evm_decode._raw_rows(job, in_source) }}
            {% if in_table %}
            UNION ALL
            SELECT toInt64(assumeNotNull(block_number)) FROM {{ job.stored.table }}
            WHERE block_number IS NOT NULL AND {{ job.stored.rows }} AND {{ in_table }}
            {% endif %}
        )
        GROUP BY intDiv(_evm_block, 1000)
    {% endset %}
    {% set ranges = [] %}
    {% for first, last in evm_decode._ask_exactly(query) %}
        {% do ranges.append([first | int, last | int]) %}
    {% endfor %}
    {{ return(ranges) }}
{% endmacro %}


{# Those of the times from the first, up to but not at the end, which are dates. #}
{% macro _ranges_between(job, first, end, contracts=none) %}
    {% set first, end, time = evm_decode._time(first), evm_decode._time(end), evm_decode._stored_time(job.stored) %}
    {{ return(evm_decode._ranges_of(job,
        evm_decode._all([evm_decode._is_at(job, first, end), contracts and evm_decode._is_among(job.table, contracts)]),
        time and time ~ ' >= ' ~ first ~ ' AND ' ~ time ~ ' < ' ~ end)) }}
{% endmacro %}
