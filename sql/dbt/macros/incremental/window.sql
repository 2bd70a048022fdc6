{# What the SELECT that dbt runs reads.

   An incremental run has three steps. While the model compiles, marks.sql finds the blocks that are new. Before dbt
   writes those, hooks.sql has mend.sql repair the older ones whose source or ABIs changed. After it, memory.sql
   records what the run saw, so that the next need not read history to tell what changed. #}

{# Conditions on the source: `blocks`, and a list of `times`. Bounds are constants, as only those prune. #}
{% macro _window(job) %}
    {% set months = evm_decode._months_of_run(job.macro) %}
    {% set times = [job.table.batch, months and evm_decode._is_at(job, evm_decode._time(months[0]), evm_decode._time(months[-1]))] %}
    {% do evm_decode._check_materialization(job.macro) if model.resource_type == 'model' %}
    {% set strategy = evm_decode._strategy() %}
    {% if not strategy %}
        {{ return({'blocks': none, 'times': times}) }}
    {% endif %}
    {% set jobs = context.setdefault('evm_decode_jobs', []) %}
    {% do job.update(id=[jobs | length, job.table.kind, job.table.name and job.table.sql, job.table.chain] | join(' ')) %}
    {% do jobs.append(job) %}
    {% do evm_decode._shared_with_hooks().update(jobs=jobs) %}
    {% if strategy == 'microbatch' %}
        {{ return({'blocks': none, 'times': times}) }}
    {% endif %}
    {% do evm_decode._set_marks(job, months) %}
    {% if strategy == 'overwrite' and job.stored and job.stored.has_blocks %}
        {% set partitions = evm_decode._overwritten(job, months) %}
        {{ return({'blocks': '0' if partitions == '0' else evm_decode._in_marks(job, none, 'last'), 'times': [job.table.batch, partitions]}) }}
    {% endif %}
    {{ return({'blocks': evm_decode._in_marks(job, 'kept', 'last'), 'times': times}) }}
{% endmacro %}


{# What dbt will do with the rows: append, replace (by a key), overwrite (partitions) or microbatch. It is none unless
   the model is incremental. #}
{% macro _strategy() %}
    {% set named = model.config.get('incremental_strategy') %}
    {% if model.resource_type != 'model' or model.config.materialized not in ['incremental', 'distributed_incremental'] %}
        {{ return(none) }}
    {% elif named == 'microbatch' %}
        {{ return(named) }}
    {% elif named == 'append' or model.config.get('inserts_only') %}
        {{ return('append') }}
    {% endif %}
    {{ return('overwrite' if named == 'insert_overwrite' else 'replace' if model.config.get('unique_key') else 'append') }}
{% endmacro %}


{% macro _months_of_run(macro) %}
    {% set start, end = var('start_month', none), var('end_month', none) %}
    {{ return(evm_decode._months(macro, start, end) if start or end else none) }}
{% endmacro %}


{# The time before which a run stops, as SQL, or none. #}
{% macro _end_of_run(job, months) %}
    {% set day = var('incremental_end_date', none) or env_var('DBT_MB_INCREMENTAL_END_DATE', '') %}
    {% set batches_end = evm_decode._strategy() == 'microbatch' and invocation_args_dict.get('event_time_end') %}
    {% set ends = [
        months and evm_decode._time(months[-1]),
        batches_end and evm_decode._time((batches_end | string)[:19] | replace('T', ' ')),
        day and is_incremental() and not job.checks_all
            and evm_decode._time(evm_decode._moment(job.macro, 'incremental_end_date', day)[:10]) ~ ' + INTERVAL 1 DAY',
    ] | select | list %}
    {{ return('arrayMin([' ~ ends | join(', ') ~ '])' if ends else none) }}
{% endmacro %}


{# A partition is overwritten whole, so every month that gets a new row is read from its start. #}
{% macro _overwritten(job, months) %}
    {% set zone = evm_decode._partition_zone(job, 'block_time' if job.plan and 'block_time' in job.stored.types else job.stored.time) %}
    {% set month_of = 'toDateTime(toStartOfMonth(%s, ' ~ zone ~ '), ' ~ zone ~ ')' %}
    {% if months %}
        {{ return(evm_decode._is_at(job, month_of | format(evm_decode._time(months[0])),
            'addMonths(' ~ month_of | format(evm_decode._time(months[-1]) ~ ' - 1') ~ ', 1)')) }}
    {% endif %}
    {% set new_rows = evm_decode._raw_rows(job, evm_decode._in_marks(job, 'kept', 'last')) %}
    {% for first in evm_decode._ask_exactly('SELECT toString(min(_evm_time)) FROM ' ~ new_rows ~ ' HAVING count() > 0') | map('first') %}
        {{ return(none if first == '0' else evm_decode._is_at(job, month_of | format('toDateTime(' ~ first ~ ')'))) }}
    {% endfor %}
    {{ return('0') }}
{% endmacro %}


{# The time zone in which each partition lies inside one month, as a literal. Other partitions are
   refused: a run would overwrite one with a part of its rows. #}
{% macro _partition_zone(job, time_column) %}
    {% set by = evm_decode._as_list(model.config.get('partition_by')) | join(',') | replace(' ', '') | replace('`', '') %}
    {% set within_month = '(?:(?:toYYYYMM|toYYYYMMDD|toStartOf(?:Month|Day|Hour)|toDate)\\()+'
        ~ modules.re.escape(time_column) ~ "(?:,'([\\w/+-]+)')?\\)+" %}
    {% for part in modules.re.split(',(?![^()]*\\))', by[1:-1] if by.startswith('(') else by) %}
        {% set found = modules.re.fullmatch(within_month, part) %}
        {% if found and part.count('(') == part.count(')') %}
            {% set of_column = 'SELECT timezoneOf(toDateTime(assumeNotNull(any(' ~ evm_decode._identifier(time_column) ~ ')))) FROM ' ~ this ~ ' WHERE 0' %}
            {{ return(evm_decode._literal(found.group(1) or run_query(of_column)[0][0] or 'UTC')) }}
        {% endif %}
    {% endfor %}
    {% do evm_decode._fail(job.macro, 'insert_overwrite needs partitions of a month or a day of ' ~ time_column ~ '; use the append strategy') %}
{% endmacro %}
