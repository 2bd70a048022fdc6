{# Which part of the source a run reads. Returns range and perhaps wanted, which are conditions on the
   raw rows, and is_new, one on the decoded rows or none. Bounds are constants, as only those prune partitions. #}
{% macro _window(job) %}
    {% set mode = evm_decode._write_mode() %}
    {% set months = evm_decode._months_of_run(job.macro) if mode != 'backfill' else none %}
    {% set bounds = [job.range, evm_decode._source_time(job) ~ ' >= ' ~ evm_decode._time(job.start) if job.start] %}
    {% if not evm_decode._has_time(job) %}
        {% do evm_decode._warn(job.macro, job.table.sql ~ ' has no time column, so its rows are dated 1970; name one with ' ~ evm_decode._how_to_name('block_timestamp')) %}
    {% endif %}
    {% if mode == 'backfill' %}
        {{ return({'range': evm_decode._all(bounds + [evm_decode._month_slot(job)]), 'wanted': evm_decode._contracts_slot(), 'is_new': none}) }}
    {% elif months and mode != 'overwrite' %}
        {% do bounds.append(evm_decode._between(evm_decode._source_time(job), months[0], months[-1])) %}
    {% endif %}
    {% set later = {} if mode == 'rebuild' else evm_decode._later_run(job, mode, months, bounds) %}
    {{ return({'range': (bounds + later.get('bounds', [])) | select | join(' AND '), 'is_new': later.get('is_new')}) }}
{% endmacro %}


{# What a run onto a table that has rows adds to the window. #}
{% macro _later_run(job, mode, months, bounds) %}
    {% set stored = evm_decode._stored(job.macro, this, job.time_column, job.has_watermark or months) %}
    {% set marks = evm_decode._watermarks(job, stored) if job.has_watermark and (mode == 'overwrite' or not months) else none %}
    {% if mode == 'overwrite' %}
        {{ return({'bounds': evm_decode._overwritten_months(job, stored, months, marks)}) }}
    {% endif %}
    {% set until = [evm_decode._until_end_date(job)] %}
    {% if marks is not none %}
        {{ return({'bounds': until + [evm_decode._past_watermarks(job, stored, marks)]}) }}
    {% elif months and stored.time_column == job.time_column and not job.table.has_odd_time %}
        {% set near = evm_decode._between(stored.time, months[0], months[-1]) %}
    {% elif 'block_number' in stored.columns %}
        {% set rows = evm_decode._source(dict(job, range=evm_decode._all(bounds + until), wanted=none)) %}
        {% set near = 'block_number >= (SELECT min(_evm_block_number) FROM (' ~ rows ~ '))' %}
    {% endif %}
    {{ return({'bounds': until, 'is_new': evm_decode._not_replaced_or_stored(job, mode, stored, near or '1')}) }}
{% endmacro %}


{% macro _past_watermarks(job, stored, marks) %}
    {% set conditions = [] %}
    {% for mark in marks %}
        {% set time = evm_decode._source_time(job, stored.time_column) if mark.block and evm_decode._has_time(job) and not job.table.has_odd_time %}
        {# The time only prunes partitions, and must not lose a row that its indexer left undated. #}
        {% set is_undated = time ~ ' IS NULL OR ' ~ time ~ ' <= ' ~ evm_decode._time('1970-01-01') %}
        {% do conditions.append(evm_decode._all([
            mark.part,
            '_evm_block_number > ' ~ mark.block if mark.block,
            '(' ~ time ~ ' >= ' ~ evm_decode._time(mark.time) ~ ' OR ' ~ is_undated ~ ')' if time,
        ])) %}
    {% endfor %}
    {{ return('(' ~ conditions | join(' OR ') ~ ')') }}
{% endmacro %}


{# A partition is overwritten whole, so it is read from its start, and at least as far as it is filled. #}
{% macro _overwritten_months(job, stored, months, marks) %}
    {% set times = (marks or []) | map(attribute='time') | list %}
    {% set bounds = [evm_decode._until_end_date(job, times | select | max if times | select | list else none)] %}
    {% if months or times and '' not in times %}
        {% set zone = evm_decode._partition_zone(job, 'block_time' if job.is_typed and 'block_time' in stored.columns else stored.time_column) %}
        {% set time = evm_decode._source_time(job, stored.time_column) %}
        {% set start = 'toStartOfMonth(' ~ evm_decode._time(months[0] if months else times | min) ~ ', ' ~ zone ~ ')' %}
        {% set end = 'addMonths(toStartOfMonth(' ~ evm_decode._time(months[-1]) ~ ' - 1, ' ~ zone ~ '), 1)' if months %}
        {% do bounds.extend([time ~ ' >= toDateTime(' ~ start ~ ', ' ~ zone ~ ')', time ~ ' < toDateTime(' ~ end ~ ', ' ~ zone ~ ')' if months]) %}
    {% endif %}
    {{ return(bounds) }}
{% endmacro %}


{# The last day of an incremental run, if one is set. It is no earlier than at_least. #}
{% macro _until_end_date(job, at_least=none) %}
    {% set given = var('incremental_end_date', none) or env_var('DBT_MB_INCREMENTAL_END_DATE', '') %}
    {% if not given or not job.has_watermark %}
        {{ return(none) }}
    {% endif %}
    {% set day = [evm_decode._moment(job.macro, 'incremental_end_date', given), at_least or ''] | max %}
    {{ return(evm_decode._source_time(job) ~ ' < ' ~ evm_decode._time(day[:10]) ~ ' + INTERVAL 1 DAY') }}
{% endmacro %}


{% macro _months_of_run(macro) %}
    {% set start, end = var('start_month', none), var('end_month', none) %}
    {{ return(evm_decode._months(macro, start, end) if start or end else none) }}
{% endmacro %}


{% macro _has_time(job) %}
    {{ return(evm_decode._may_have(job.table, 'block_timestamp')) }}
{% endmacro %}


{# The source's column for time filters. A table that cannot be looked at must have it. #}
{% macro _source_time(job, column=none) %}
    {% set column = column or job.time_column %}
    {% if column == 'block_timestamp' and job.table.has_odd_time %}
        {{ return(evm_decode._time_of(evm_decode._dated(job.table))) }}
    {% elif column != 'block_timestamp' or job.table.keeps_time or not job.table.types and job.table.names.get(column, column) == column %}
        {{ return(evm_decode._identifier(column)) }}
    {% elif not evm_decode._has_time(job) %}
        {% do evm_decode._fail(job.macro, 'dates cannot pick rows of ' ~ job.table.sql ~ ', which has no time column; name one with ' ~ evm_decode._how_to_name('block_timestamp')) %}
    {% endif %}
    {{ return('_evm_block_timestamp') }}
{% endmacro %}
