{# Which part of the source a run reads. Returns filter, on the raw rows, and is_new, on the
   deduplicated ones. Bounds are literals, as only those prune partitions. #}
{% macro _window(job) %}
    {% set time = evm_decode._identifier(job.time_column) %}
    {% set backfill = context.get('evm_backfill') %}
    {% set start_month, end_month = var('start_month', none), var('end_month', none) %}
    {% set months = evm_decode._months(job.macro, start_month, end_month) if start_month or end_month else none %}
    {% set end_date = var('incremental_end_date', none) or env_var('DBT_MB_INCREMENTAL_END_DATE', '') %}
    {% set end_date = evm_decode._moment(job.macro, 'incremental_end_date', end_date)[:10] if end_date and not backfill else none %}

    {% set bounds = [time ~ ' >= ' ~ evm_decode._time(job.start)] if job.start else ['1'] %}
    {% do bounds.append(evm_decode._between(time, months[0], months[-1])) if months %}
    {% if backfill %}
        {% do backfill.update({'decodes': true}) %}
        {% do bounds.append('block_number <= ' ~ backfill.last_block) if backfill.contracts %}
    {% endif %}
    {% set mode = 'append' if backfill else evm_decode._write_mode(job) %}
    {% set window = {'is_new': '1', 'contracts': backfill.contracts if backfill else []} %}

    {% if mode != 'rebuild' %}
        {% set columns = evm_decode._column_names(this) %}
        {% set stored_time = job.time_column if job.time_column in columns else 'block_timestamp' %}
        {% set stored = evm_decode._identifier(stored_time) %}
        {% if (job.has_watermark or months) and ('block_number' not in columns or stored_time not in columns) %}
            {% do evm_decode._fail(job.macro, 'an incremental model must keep the columns block_number and block_timestamp, or pass incremental_column=none') %}
        {% endif %}
        {% set mark = evm_decode._watermark(this, stored_time) if job.has_watermark and (mode == 'overwrite' or not months) else {} %}
        {% if end_date and job.has_watermark %}
            {# A partition is overwritten whole, so it must be read at least as far as it is filled. #}
            {% set last_day = [end_date, mark.time[:10]] | max if mark and mode == 'overwrite' else end_date %}
            {% do bounds.append(time ~ ' < ' ~ evm_decode._time(last_day) ~ ' + INTERVAL 1 DAY') %}
        {% endif %}
        {% if mode == 'overwrite' %}
            {% do bounds.append(time ~ ' >= ' ~ evm_decode._time(mark.time[:8] ~ '01')) if mark and not months %}
        {% elif mark %}
            {% do bounds.append('block_number > ' ~ mark.block ~ ' AND ' ~ stored ~ ' >= ' ~ evm_decode._time(mark.time)) %}
        {% elif months %}
            {% set same_time = stored_time == job.time_column %}
            {% set near = evm_decode._between(stored, months[0], months[-1]) if same_time else evm_decode._from_first_block(job, bounds) %}
            {% do window.update({'is_new': evm_decode._not_stored(job, columns, near, true)}) %}
        {% elif not job.has_watermark and mode == 'append' %}
            {% do window.update({'is_new': evm_decode._not_stored(job, columns, evm_decode._from_first_block(job, bounds), false)}) %}
        {% endif %}
    {% endif %}
    {% do window.update({'filter': bounds | join(' AND ')}) %}
    {{ return(window) }}
{% endmacro %}


{# What dbt will do with the rows: rebuild, append, replace (by unique key) or overwrite (partitions). #}
{% macro _write_mode(job) %}
    {% if model.resource_type == 'unit_test' or not is_incremental() %}
        {{ return('rebuild') }}
    {% endif %}
    {% set strategy = config.get('incremental_strategy') %}
    {% if strategy == 'microbatch' %}
        {{ return('rebuild') }}
    {% elif strategy == 'insert_overwrite' %}
        {% if not modules.re.search('toYYYYMM|toStartOf(Month|Day|Hour)|toDate\\(', config.get('partition_by') | string) %}
            {% do evm_decode._fail(job.macro, 'insert_overwrite needs partitions of a month or a day; use the append strategy') %}
        {% endif %}
        {{ return('overwrite') }}
    {% endif %}
    {{ return('replace' if config.get('unique_key') and strategy != 'append' and not config.get('inserts_only') else 'append') }}
{% endmacro %}


{# The table's highest block and time, or nothing if it is empty. #}
{% macro _watermark(table, time_column) %}
    {% set row = run_query(
        'SELECT count(), toString(max(block_number)), toString(toDateTime(max('
        ~ evm_decode._identifier(time_column) ~ "), 'UTC')) FROM " ~ table
    )[0] %}
    {{ return({'block': row[1] | int, 'time': row[2] | string} if row[0] else {}) }}
{% endmacro %}


{% macro _from_first_block(job, bounds) -%}
    block_number >= (SELECT min(block_number) FROM {{ job.source }} WHERE {{ bounds | join(' AND ') }})
{%- endmacro %}


{# True for rows that the table lacks. A model may have renamed the columns that identify a row;
   those that remain then stand in, which can leave a row out but never writes one twice. #}
{% macro _not_stored(job, columns, near, allow_partial_key) %}
    {% set within = {'logs': ['log_index'], 'transactions': [], 'traces': ['trace_address']}[job.shape] %}
    {% set key = ['block_number', 'transaction_index' if 'transaction_index' in columns else 'transaction_hash'] + within %}
    {% set missing = key | reject('in', columns) | list %}
    {% if missing %}
        {% do exceptions.warn('evm_decode.' ~ job.macro ~ ': ' ~ this ~ ' lacks ' ~ missing | join(', ') ~ ', so '
            ~ ('a block that is partly there is not completed' if allow_partial_key else 'the model must keep out old rows itself')) %}
        {% if not allow_partial_key %}{{ return('1') }}{% endif %}
    {% endif %}
    {% set parts = [] %}
    {% for column in key if column in columns %}
        {% do parts.append({'transaction_hash': '_evm_hash(%s)', 'trace_address': '_evm_trace_path(%s)'}.get(column, 'toUInt64(ifNull(%s, 0))') | format(column)) %}
    {% endfor %}
    {{ return('(' ~ parts | join(', ') ~ ') NOT IN (SELECT ' ~ parts | join(', ') ~ ' FROM ' ~ this ~ ' WHERE ' ~ near ~ ')') }}
{% endmacro %}
