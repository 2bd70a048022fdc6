{# Adds the rows that a model's table lacks, one month at a time. Each step can be repeated.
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
    {% set months = evm_decode._months('backfill', start_month, end_month or run_started_at.strftime('%Y-%m-01')) %}
    {% set contracts = evm_decode._addresses('backfill', 'contract_address', contract_address) %}
    {% set model_sql = evm_decode._model_with_slots(node) %}
    {% set stored = evm_decode._stored('backfill', table, model_sql.time_column, true) %}
    {% set source_time = stored.time if stored.time_column != 'block_timestamp' else '_evm_block_timestamp' %}
    {% set key = evm_decode._row_key(stored, model_sql.kind) %}
    {% set of_contracts = evm_decode._only_these_contracts(stored, contracts) %}

    {% for month in months[:-1] %}
        {% set label = model_name ~ ' ' ~ month[:7] %}
        {% set in_source = evm_decode._all([evm_decode._between(source_time, month, months[loop.index]), of_contracts.blocks]) %}
        {% set in_table = evm_decode._between(stored.time, month, months[loop.index]) %}
        {% set text = model_sql.text | replace(model_sql.month_slot, in_source) | replace(evm_decode._contracts_slot(), of_contracts.in_source) %}
        {% set rows = '(\n' ~ text ~ '\n)' %}
        {% set removed = evm_decode._remove_blank_rows(label, stored, key, rows, in_table, of_contracts.in_table) %}
        {% set written = evm_decode._insert_by_name(table, rows, evm_decode._not_stored(stored, key, in_table)) %}
        {% do log(label ~ ': wrote ' ~ written ~ ' rows, of which ' ~ removed ~ ' replace undecoded ones', info=true) %}
    {% endfor %}
{% endmacro %}


{# What the decoding macros leave in their SQL for the backfill to fill in. #}
{% macro _month_slot(job) -%}
    {%- do evm_decode._source_time(job) -%}
    {%- if job.table.has_odd_time and job.time_column == 'block_timestamp' -%}
        {%- do evm_decode._fail('backfill', 'block_timestamp holds text or milliseconds, or has no rows to tell by. Make it a DateTime with'
            ~ " columns={'block_timestamp': 'block_timestamp'} and a full refresh, or run the model with the month vars") -%}
    {%- endif -%}
    1 /* the month of {{ job.table.kind }} by {{ job.time_column | replace('*/', '') }} */
{%- endmacro %}


{% macro _contracts_slot() -%}
    1 /* the contracts */
{%- endmacro %}


{# The model's SQL, and what its slot says. An operation has no model of its own, so
   the text is given the names that a run would give it. #}
{% macro _model_with_slots(node) %}
    {% set names = '{% set model = graph.nodes[' ~ tojson(node.unique_id) ~ '] %}'
        ~ '{% set this = api.Relation.create(schema=model.schema, identifier=model.alias) %}' %}
    {% set text = render(names ~ modules.re.sub('is_incremental\\(\\s*\\)', 'true', node.raw_code)) %}
    {% set slot = modules.re.search('1 /\\* the month of (\\w+) by (.*?) \\*/', text) %}
    {% if not slot %}
        {% do evm_decode._fail('backfill', node.name ~ ' calls neither decode_logs nor decode_calls') %}
    {% endif %}
    {{ return({'text': text, 'month_slot': slot.group(0), 'kind': slot.group(1), 'time_column': slot.group(2)}) }}
{% endmacro %}


{# Rows past the table's highest block would move its watermark, and the other contracts' rows up to
   there would be skipped. #}
{% macro _only_these_contracts(stored, contracts) %}
    {% if not contracts %}
        {{ return({'in_source': '1', 'blocks': none, 'in_table': none}) }}
    {% endif %}
    {% set has_chain = 'chain_id' in stored.columns %}
    {% set stored_so_far = [] %}
    {% for chain, block in evm_decode._ask('SELECT toString(' ~ ('ifNull(chain_id, 0)' if has_chain else '0')
        ~ ') AS chain, toString(max(block_number)) FROM ' ~ stored.table ~ ' GROUP BY chain HAVING max(block_number IS NOT NULL)') %}
        {% do stored_so_far.append('_evm_block_number <= ' ~ block ~ (' AND ifNull(_evm_chain_id, 0) IN (0, ' ~ chain ~ ')' if has_chain else '')) %}
    {% endfor %}
    {% set is_among = 'has([' ~ evm_decode._literals(contracts) ~ '], lower(hex(%s)))' %}
    {{ return({
        'in_source': is_among | format(evm_decode._bytes('_evm_address', 20)),
        'blocks': '(' ~ (stored_so_far | join(' OR ') or '0') ~ ')',
        'in_table': is_among | format(evm_decode._bytes('contract_address', 20)) if 'contract_address' in stored.columns,
    }) }}
{% endmacro %}


{# Rows that did not decode are removed, so that they count as missing and are decoded anew. That is
   done only if the model would bring back every one of them. Returns their count. #}
{% macro _remove_blank_rows(label, stored, key, rows, in_table, of_contracts) %}
    {% set name = ['event_name', 'function_name'] | select('in', stored.columns) | first %}
    {% if not name or not key %}
        {% do log(label ~ ': without event_name or function_name, undecoded rows cannot be found and are kept', info=true) %}
        {{ return(0) }}
    {% endif %}
    {% set is_blank = '(' ~ evm_decode._all(['ifNull(' ~ name ~ ", '') = ''", in_table, of_contracts]) ~ ')' %}
    {% set count = evm_decode._count(stored.table ~ ' WHERE ' ~ is_blank) %}
    {% if count == 0 %}
        {{ return(0) }}
    {% endif %}
    {% set shortfall %}
        SELECT sum(greatest(balance, 0)) FROM (
            SELECT sum(change) AS balance FROM (
                SELECT {{ key }} AS key, 1 AS change FROM {{ stored.table }} WHERE {{ is_blank }}
                UNION ALL
                SELECT {{ key }}, -1 FROM {{ rows }} WHERE {{ evm_decode._not_stored(stored, key, in_table ~ ' AND NOT ' ~ is_blank) }}
            )
            GROUP BY key
        )
    {% endset %}
    {% set lost = run_query(shortfall)[0][0] %}
    {% if lost > 0 %}
        {% do evm_decode._warn('backfill', label ~ ': kept ' ~ count ~ ' undecoded rows, as the model would not bring back ' ~ lost
            ~ ' of them. Narrow the backfill with contract_address, or rebuild with --full-refresh') %}
        {{ return(0) }}
    {% endif %}
    {% do run_query('ALTER TABLE ' ~ evm_decode._storage_of(stored.table) ~ ' DELETE WHERE ' ~ is_blank ~ ' SETTINGS mutations_sync = 2') %}
    {{ return(count) }}
{% endmacro %}


{# A Distributed table keeps its rows in a table on each shard. #}
{% macro _storage_of(table) %}
    {% for cluster, database, name in evm_decode._ask(
        "SELECT (extractAll(engine_full, '\\'([^\\']*)\\'') AS arguments)[1], arguments[2], arguments[3] FROM system.tables"
        ~ " WHERE engine = 'Distributed' AND database = " ~ evm_decode._literal(table.schema) ~ ' AND name = ' ~ evm_decode._literal(table.identifier)
    ) %}
        {{ return(evm_decode._identifier(database) ~ '.' ~ evm_decode._identifier(name) ~ (' ON CLUSTER ' ~ evm_decode._literal(cluster) if table.can_on_cluster else '')) }}
    {% endfor %}
    {{ return(table) }}
{% endmacro %}


{# The table's columns may be in another order than the model's. Returns the count of rows. #}
{% macro _insert_by_name(table, rows, condition) %}
    {% set selected = evm_decode._ask('DESCRIBE TABLE ' ~ rows) | map('first') | list %}
    {% set names = [] %}
    {% for column in evm_decode._ask('DESCRIBE TABLE ' ~ table) if column[0] in selected and column[2] not in ['MATERIALIZED', 'ALIAS'] %}
        {% do names.append(evm_decode._identifier(column[0])) %}
    {% endfor %}
    {% set before = evm_decode._count(table) %}
    {% do run_query('INSERT INTO ' ~ table ~ ' (' ~ names | join(', ') ~ ') SETTINGS insert_distributed_sync = 1'
        ~ ' SELECT ' ~ names | join(', ') ~ ' FROM ' ~ rows ~ ' WHERE ' ~ condition) %}
    {{ return(evm_decode._count(table) - before) }}
{% endmacro %}


{% macro _count(rows) %}
    {{ return(run_query('SELECT count() FROM ' ~ rows)[0][0]) }}
{% endmacro %}
