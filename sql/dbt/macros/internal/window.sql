{# Which part of the source a run reads. Returns filter, on the raw rows, and is_new, on the
   deduplicated ones. Bounds are constants, as only those prune partitions. #}
{% macro _window(job) %}
    {% set time = evm_decode._identifier(job.time_column) %}
    {% set backfill = context.get('evm_backfill') %}
    {% set mode = 'append' if backfill else evm_decode._write_mode() %}
    {% set start_month, end_month = var('start_month', none), var('end_month', none) %}
    {% set months = evm_decode._months(job.macro, start_month, end_month) if start_month or end_month else none %}
    {% set end_date = var('incremental_end_date', none) or env_var('DBT_MB_INCREMENTAL_END_DATE', '') %}
    {% set end_date = evm_decode._moment(job.macro, 'incremental_end_date', end_date)[:10] if end_date and not backfill else none %}

    {% set bounds = [time ~ ' >= ' ~ evm_decode._time(job.start)] if job.start else ['1'] %}
    {% do bounds.append(evm_decode._between(time, months[0], months[-1])) if months and mode != 'overwrite' %}
    {% do bounds.append('block_number <= ' ~ backfill.last_block) if backfill and backfill.contracts %}
    {% set window = {'is_new': '1', 'contracts': backfill.contracts if backfill else [], 'is_thorough': backfill is not none} %}

    {% if mode != 'rebuild' %}
        {% set columns = evm_decode._column_names(this) %}
        {% set stored_time = job.time_column if job.time_column in columns else 'block_timestamp' %}
        {% set stored = evm_decode._identifier(stored_time) %}
        {% do backfill.update({'stored_time': stored}) if backfill %}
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
            {% if months or mark %}
                {% do bounds.append(evm_decode._whole_months(
                    stored, evm_decode._partition_zone(job, stored_time), months[0] if months else mark.time, months[-1] if months else none
                )) %}
            {% endif %}
        {% elif mark %}
            {% do bounds.append('block_number > ' ~ mark.block ~ ' AND ' ~ stored ~ ' >= ' ~ evm_decode._time(mark.time)) %}
        {% elif months or not job.has_watermark %}
            {% if months and stored_time == job.time_column %}
                {% set near = evm_decode._between(stored, months[0], months[-1]) %}
            {% elif 'block_number' in columns %}
                {% set near = 'block_number >= (SELECT min(block_number) FROM ' ~ job.source ~ ' WHERE ' ~ bounds | join(' AND ') ~ ')' %}
            {% endif %}
            {% do window.update({'is_new': evm_decode._not_stored(job, mode, columns, near or '1')}) %}
        {% endif %}
    {% endif %}
    {% do window.update({'filter': bounds | join(' AND ')}) %}
    {{ return(window) }}
{% endmacro %}


{# The months of a time zone that a span of UTC touches. The end is excluded, and may be none. #}
{% macro _whole_months(column, zone, start, end) -%}
    {{ column }} >= toDateTime(toStartOfMonth({{ evm_decode._time(start) }}, {{ zone }}), {{ zone }})
    {%- if end %} AND {{ column }} < toDateTime(addMonths(toStartOfMonth({{ evm_decode._time(end) }} - 1, {{ zone }}), 1), {{ zone }}){% endif %}
{%- endmacro %}
