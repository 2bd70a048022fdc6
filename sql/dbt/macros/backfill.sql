{# Makes some months of a model's table what --full-refresh would give. It can be repeated after an interruption.
   dbt run-operation evm_decode.backfill --args '{model_name: swaps, start_month: 2024-01-01}' #}
{% macro backfill(model_name=none, start_month=none, end_month=none, contract_address=none) %}
    {% do evm_decode._refuse_unknown('backfill', kwargs) %}
    {% set node = evm_decode._model_node('backfill', model_name) %}
    {% set table = adapter.get_relation(database=node.database, schema=node.schema, identifier=node.alias) %}
    {% if node.config.materialized not in ['incremental', 'distributed_incremental'] %}
        {% do evm_decode._fail('backfill', model_name ~ ' is not incremental; a plain dbt run rebuilds it') %}
    {% elif table is none %}
        {% do evm_decode._fail('backfill', model_name ~ ' has no table yet; create it with: dbt run --empty --select ' ~ model_name) %}
    {% endif %}
    {% set months = evm_decode._months('backfill', start_month, end_month or run_started_at.strftime('%Y-%m-01')) if start_month or end_month %}
    {% set addresses = evm_decode._addresses('backfill', 'contract_address', contract_address) %}
    {% set contracts = addresses and evm_decode._address_list(addresses) %}
    {% set template = evm_decode._template_on('backfill', node, table) %}
    {% set stored = template.jobs[0].stored %}
    {% if not stored.has_blocks or evm_decode._joins_blocks(node, template) %}
        {% do evm_decode._fail('backfill', model_name ~ (' combines rows of several blocks' if stored.has_blocks else ' has no column block_number')
            ~ ', so it cannot be mended in parts. Run: dbt run --full-refresh --select ' ~ model_name) %}
    {% endif %}
    {% set only = 'has([' ~ evm_decode._literals(addresses) ~ '], lower(hex(' ~ evm_decode._cell(stored).contract ~ ')))' if addresses and stored.contract else '1' %}

    {% set usual, limits = evm_decode._stand_in_for(node, none), [] %}
    {% for job in template.jobs %}
        {# Rows of one contract past the table's highest block would make the next run skip those of the others. #}
        {% do limits.append(evm_decode._up_to_stored(job) if addresses else evm_decode._up_to_cap(job)) %}
    {% endfor %}
    {% for month in (months[:-1] if months else [none]) %}
        {% set ranges, end = [], months and months[loop.index] %}
        {% for job in template.jobs %}
            {% do ranges.extend(evm_decode._ranges_between(job, month, end, contracts) if month
                else evm_decode._ranges_of(job, contracts and evm_decode._is_among(job.table, contracts), only)) %}
        {% endfor %}
        {% set done = evm_decode._mend(template, ranges, limits, only) %}
        {% do log(model_name ~ (' ' ~ month[:7] if month else '') ~ ': wrote ' ~ done.written ~ ' rows and removed ' ~ done.removed, info=true) %}
    {% endfor %}
    {% do context.update(usual) %}
{% endmacro %}


{# The model's template, whose jobs know its table. #}
{% macro _template_on(macro, node, table) %}
    {% set template = evm_decode._template(node) %}
    {% for job in template.jobs %}
        {% do job.update(stored=evm_decode._stored(job, table)) %}
        {% do evm_decode._start_at_first_batch(job, node) if node.config.get('incremental_strategy') == 'microbatch' %}
    {% else %}
        {% do evm_decode._fail(macro, node.name ~ ' calls none of decode_logs, decode_calls and decode_typed') %}
    {% endfor %}
    {{ return(template) }}
{% endmacro %}


{% macro _up_to_stored(job) %}
    {% set ranges = [] %}
    {% for id, top in evm_decode._highest_blocks(job, job.stored).items() %}
        {% do ranges.append('_evm_block_number <= ' ~ top if id == 'any' else evm_decode._in_range(job, id, -1, top)) %}
    {% endfor %}
    {{ return('(' ~ (ranges | join(' OR ') or '0') ~ ')') }}
{% endmacro %}


{% macro _up_to_cap(job) %}
    {% set ranges = [] %}
    {% for id, scan in evm_decode._scanned(job).items() %}
        {% do ranges.append(evm_decode._in_range(job, id, -1, scan.cap)) %}
    {% endfor %}
    {{ return('(' ~ (ranges | join(' OR ') or '1') ~ ')') }}
{% endmacro %}
