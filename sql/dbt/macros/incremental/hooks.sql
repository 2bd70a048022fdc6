{# The decoding macros add these hooks to their model. Nothing is written while a model compiles, as dbt compile and
   dbt show do that too. #}

{# A model's hooks see nothing of its compilation but dbt's graph. #}
{% macro _shared_with_hooks() %}
    {{ return(graph.setdefault('evm_decode', {}).setdefault(model.unique_id, {})) }}
{% endmacro %}


{% macro _before_run() %}
    {# A model with two calls has each hook twice. #}
    {% if not execute or 'run' in evm_decode._shared_with_hooks() %}
        {{ return('') }}
    {% endif %}
    {% set run = {'settings': evm_decode._hold_settings(), 'jobs': []} %}
    {% do evm_decode._shared_with_hooks().update(run=run) %}
    {% set jobs = evm_decode._shared_with_hooks().get('jobs') %}
    {% if not jobs or invocation_args_dict.get('empty') or invocation_args_dict.get('sample') %}
        {{ return('') }}
    {% endif %}
    {% set months, ranges = evm_decode._months_of_run(jobs[0].macro), [] %}
    {% for job in jobs %}
        {% do evm_decode._prepare_batches(job) if evm_decode._strategy() == 'microbatch' %}
        {% if months and job.stored %}
            {% do ranges.extend(evm_decode._ranges_between(job, months[0], months[-1])) if job.stored.has_blocks %}
        {% elif not job.stored or job.stored.has_blocks %}
            {% do evm_decode._begin_memory(job) %}
            {% set recent = {'ranges': [], 'marks': none} if months else evm_decode._recent_changes(job) %}
            {% do ranges.extend(recent.ranges + evm_decode._contract_changes(job)) if job.stored %}
            {% do run.jobs.append([job, recent.marks]) %}
        {% endif %}
    {% endfor %}
    {% do evm_decode._check_sources_reach(jobs) if not months %}
    {% do evm_decode._mend_before_run(graph.nodes[model.unique_id], jobs, ranges) if ranges %}
    {{ return('') }}
{% endmacro %}


{% macro _after_run() %}
    {% set run = execute and evm_decode._shared_with_hooks().pop('run', none) %}
    {% if run %}
        {% for job, marks in run.jobs %}
            {% do evm_decode._end_memory(job, marks) %}
        {% endfor %}
        {% do run_query('SET ' ~ evm_decode._assignments(run.settings)) if run.settings %}
    {% endif %}
    {{ return('') }}
{% endmacro %}


{# Under some profiles dbt's own INSERT could be cut short, or dropped as a repeat, and still succeed. Changes the
   session, and returns what to set it back to. #}
{% macro _hold_settings() %}
    {% set wanted = dict(evm_decode._exact_settings(), insert_deduplicate='0', wait_for_async_insert='1') %}
    {% set usual, changed = {}, {} %}
    {% for name, value in run_query('SELECT name, value FROM system.settings WHERE name IN (' ~ evm_decode._literals(wanted) ~ ')')
        if value | string != wanted[name] %}
        {% do usual.update({name: value}) %}
        {% do changed.update({name: wanted[name]}) %}
    {% endfor %}
    {% do run_query('SET ' ~ evm_decode._assignments(changed)) if changed %}
    {{ return(usual) }}
{% endmacro %}


{# dbt picks the batches by the clock, and may skip some. So all that is new counts as stored, and the mend fills it in. #}
{% macro _prepare_batches(job) %}
    {% do evm_decode._set_marks(job) %}
    {% do evm_decode._start_at_first_batch(job, model) %}
    {% for mark in job.marks.values() if job.stored and mark.last != mark.stored %}
        {% do mark.update(stored=[mark.stored, mark.last] | max + evm_decode._lookback(job), kept=mark.last) %}
    {% endfor %}
{% endmacro %}


{% macro _start_at_first_batch(job, node) %}
    {% set begin = 'toDateTime(dateTrunc(' ~ evm_decode._literal(node.config.batch_size) ~ ', '
        ~ evm_decode._time(evm_decode._moment(job.macro, 'begin', node.config.begin)) ~ "), 'UTC')" %}
    {% do job.update(start=evm_decode._all([job.start, evm_decode._is_at(job, begin)])) %}
{% endmacro %}


{# A source that is being filled anew must not empty the model. #}
{% macro _check_sources_reach(jobs) %}
    {% for job in jobs %}
        {% for mark in job.marks.values() if mark.is_lost and (mark.before or jobs | length == 1) %}
            {% do evm_decode._fail(job.macro, 'the model had read up to block ' ~ mark.stored ~ ', but ' ~ job.table.sql | trim
                ~ ' now ends far before that. Wait until it is filled, or run: dbt run --full-refresh --select ' ~ model.name) %}
        {% endfor %}
    {% endfor %}
{% endmacro %}


{% macro _mend_before_run(node, jobs, ranges) %}
    {% set template, limits = evm_decode._template(node, jobs), [] %}
    {% for job in jobs %}
        {% do limits.append(evm_decode._in_marks(job, none, 'kept')) %}
    {% endfor %}
    {% set refusal = evm_decode._joins_blocks(node, template)
        and 'and this model combines rows of several blocks. Run: dbt run --full-refresh --select ' ~ node.name %}
    {% set done = evm_decode._mend(template, ranges, limits, refusal=refusal) %}
    {% if done.written or done.removed %}
        {% do log(node.name ~ ': mended older blocks: wrote ' ~ done.written ~ ' rows and removed ' ~ done.removed, info=true) %}
    {% endif %}
{% endmacro %}


{# Whether some blocks of the model cannot be made without the others, as for a running total or a row for each key. #}
{% macro _joins_blocks(node, template) %}
    {% set text, key = modules.re.sub('--[^\\n]*', '', template.text), node.config.get('unique_key') %}
    {% set carries_over = 'is_incremental' in node.raw_code or key and not modules.re.search('block|transaction|tx_', key | string) %}
    {{ return(template.calls != template.jobs | length
        or api.Relation.create(schema=node.schema, identifier=node.alias).render() in text
        or carries_over and modules.re.search('(?i)\\b(group\\s+by|limit\\s+\\d+\\s+by|over)\\b', text) is not none) }}
{% endmacro %}
