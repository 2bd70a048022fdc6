{# Adds the rows that a model's table lacks, one month at a time. Each step can be repeated.
   dbt run-operation evm_decode.backfill --args '{model_name: swaps, start_month: 2024-01-01}' #}
{% macro backfill(model_name=none, start_month=none, end_month=none, contract_address=none) %}
    {% do evm_decode._refuse_unknown('backfill', kwargs) %}
    {% set node = evm_decode._model_node('backfill', model_name) %}
    {% set table = adapter.get_relation(database=node.database, schema=node.schema, identifier=node.alias) %}
    {% if node.config.materialized != 'incremental' %}
        {% do evm_decode._fail('backfill', model_name ~ ' is not incremental; a plain dbt run rebuilds it') %}
    {% elif table is none %}
        {% do evm_decode._fail('backfill', model_name ~ ' has no table yet; create it with: dbt run --empty --select ' ~ model_name) %}
    {% endif %}
    {% set months = evm_decode._months('backfill', start_month, end_month or run_started_at.strftime('%Y-%m-01')) %}
    {% set step = {'contracts': evm_decode._addresses('backfill', 'contract_address', contract_address)} %}
    {% if step.contracts %}
        {# Rows past the watermark would move it, and the other contracts' rows up to there would be skipped. #}
        {% do step.update({'last_block': evm_decode._watermark(table, 'block_timestamp').get('block', -1)}) %}
    {% endif %}

    {# The model is rendered as dbt run would render it, with the month in its vars. #}
    {% do context.update({'this': table, 'model': node, 'evm_backfill': step, 'evm_project_var': var, 'var': evm_decode._backfill_var}) %}
    {% set count = 'SELECT count() FROM ' ~ table %}
    {% for month in months[:-1] %}
        {% do step.update({'start_month': month, 'end_month': month, 'to_redo': none}) %}
        {% set select = render(node.raw_code) %}
        {% if not step.key %}
            {% do evm_decode._fail('backfill', model_name ~ ' calls neither decode_logs nor decode_calls') %}
        {% endif %}
        {% set blank = evm_decode._remove_blank_rows(table, node, step, month, months[loop.index]) %}
        {% set before = run_query(count)[0][0] %}
        {% do run_query('INSERT INTO ' ~ table ~ ' SELECT * FROM (\n' ~ select ~ '\n)') %}
        {% set written = run_query(count)[0][0] - before %}
        {% do log(model_name ~ ' ' ~ month[:7] ~ ': wrote ' ~ written ~ ' rows, of which ' ~ blank ~ ' replace undecoded ones', info=true) %}
    {% endfor %}
{% endmacro %}


{% macro _backfill_var(name, default=none) %}
    {{ return(context.evm_backfill[name] if name in ['start_month', 'end_month'] else context.evm_project_var(name, default)) }}
{% endmacro %}


{# Rows that did not decode are removed, so that they count as missing and are decoded anew.
   That is done only if the model then returns every one of them. #}
{% macro _remove_blank_rows(table, node, step, month, next_month) %}
    {% set columns = evm_decode._column_names(table) %}
    {% set name = ['event_name', 'function_name'] | select('in', columns) | first %}
    {% set label = node.name ~ ' ' ~ month[:7] %}
    {% if not name %}
        {% do log(label ~ ': without event_name or function_name, undecoded rows cannot be found and are kept', info=true) %}
        {{ return(0) }}
    {% endif %}
    {% set blank %}(
        ifNull({{ name }}, '') = '' AND {{ evm_decode._between(step.stored_time, month, next_month) }}
        {% if step.contracts and 'contract_address' in columns %}
        AND has([{{ evm_decode._literals(step.contracts) }}], lower(hex(_evm_address(contract_address))))
        {% endif %}
    ){% endset %}
    {% set count = run_query('SELECT count() FROM ' ~ table ~ ' WHERE ' ~ blank)[0][0] %}
    {% if count == 0 %}
        {{ return(0) }}
    {% endif %}
    {% do step.update({'to_redo': blank}) %}
    {% set shortfall %}
        SELECT sum(greatest(balance, 0)) FROM (
            SELECT sum(change) AS balance FROM (
                SELECT {{ step.key }} AS key, 1 AS change FROM {{ table }} WHERE {{ blank }}
                UNION ALL
                SELECT {{ step.key }}, -1 FROM (
                    {{ render(node.raw_code) }}
                )
            )
            GROUP BY key
        )
    {% endset %}
    {% set lost = run_query(shortfall)[0][0] %}
    {% if lost > 0 %}
        {% do exceptions.warn(label ~ ': kept ' ~ count ~ ' undecoded rows, as the model would not bring back ' ~ lost
            ~ ' of them. Narrow the backfill with contract_address, or rebuild with --full-refresh') %}
        {{ return(0) }}
    {% endif %}
    {% do run_query('ALTER TABLE ' ~ table ~ ' DELETE WHERE ' ~ blank ~ ' SETTINGS mutations_sync = 2') %}
    {{ return(count) }}
{% endmacro %}
