{# What the model's table holds already, and what dbt will do to it. #}

{# rebuild, append, replace (by unique key) or overwrite (partitions). #}
{% macro _write_mode() %}
    {% set strategy = config.get('incremental_strategy') %}
    {% if model.resource_type == 'unit_test' or not is_incremental() or strategy == 'microbatch' %}
        {{ return('rebuild') }}
    {% elif strategy == 'insert_overwrite' %}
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


{# The time zone in which each partition lies inside one month, as a literal. Other partitions are
   refused: a run would overwrite one with a part of its rows. #}
{% macro _partition_zone(job, time_column) %}
    {% set by = evm_decode._as_list(config.get('partition_by')) | join(',') | replace(' ', '') | replace('`', '') %}
    {% set within_month = '(?:(?:toYYYYMM|toYYYYMMDD|toStartOf(?:Month|Day|Hour)|toDate)\\()+'
        ~ modules.re.escape(time_column) ~ "(?:,'([\\w/+-]+)')?\\)+" %}
    {% for part in modules.re.split(',(?![^()]*\\))', by[1:-1] if by.startswith('(') else by) %}
        {% set found = modules.re.fullmatch(within_month, part) %}
        {% if found and part.count('(') == part.count(')') %}
            {% set of_column = 'SELECT timezoneOf(toDateTime(any(' ~ evm_decode._identifier(time_column) ~ '))) FROM ' ~ this ~ ' WHERE 0' %}
            {{ return(evm_decode._literal(found.group(1) or run_query(of_column)[0][0] or 'UTC')) }}
        {% endif %}
    {% endfor %}
    {% do evm_decode._fail(job.macro, 'insert_overwrite needs partitions of a month or a day of ' ~ time_column ~ '; use the append strategy') %}
{% endmacro %}


{# What tells rows apart, as a tuple that fits the source and the table alike. A model may have
   renamed some of the columns; those that remain then stand in, which can leave a row out but
   never writes one twice. It is none if too few remain. #}
{% macro _row_key(job, columns) %}
    {% set has_index = 'block_number' in columns and 'transaction_index' in columns %}
    {% set key = ['block_number', 'transaction_index' if has_index else 'transaction_hash'] + job.position %}
    {% set is_usable = key[0] in columns or key[1] in columns %}
    {% set missing = key | reject('in', columns) | list %}
    {% if missing %}
        {% do exceptions.warn('evm_decode.' ~ job.macro ~ ': ' ~ this ~ ' lacks ' ~ missing | join(', ') ~ ', so '
            ~ ('a block that is partly there is not completed' if is_usable else 'the model must keep out old rows itself')) %}
    {% endif %}
    {% set parts = [] %}
    {% for column in key if column in columns %}
        {% do parts.append({'transaction_hash': '_evm_hash(%s)', 'trace_address': '_evm_trace_path(%s)'}.get(column, 'toUInt64(ifNull(%s, 0))') | format(column)) %}
    {% endfor %}
    {{ return('(' ~ parts | join(', ') ~ ')' if is_usable else none) }}
{% endmacro %}


{# True for the rows that can be written without making a copy. near picks the stored rows to compare. #}
{% macro _not_stored(job, mode, columns, near) %}
    {# dbt deletes all rows of a unique key, so all must come back. It never deletes a key with a NULL. #}
    {% if mode == 'replace' and (job.shape != 'traces' or 'trace_address' not in config.get('unique_key') | string) %}
        {{ return('1') }}
    {% endif %}
    {% set key = evm_decode._row_key(job, columns) %}
    {% set backfill = context.get('evm_backfill') %}
    {% do backfill.update({'key': key}) if backfill %}
    {% set stored = near ~ (' AND NOT ' ~ backfill.to_redo if backfill and backfill.to_redo else '') %}
    {% set is_missing = key ~ ' NOT IN (SELECT ' ~ key ~ ' FROM ' ~ this ~ ' WHERE ' ~ stored ~ ')' if key else '1' %}
    {{ return('(trace_address IS NOT NULL OR ' ~ is_missing ~ ')' if mode == 'replace' else is_missing) }}
{% endmacro %}
