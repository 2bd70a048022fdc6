{# What a model's table is and holds. #}

{# Its columns' `types`, and which of them name a row's `time`, `contract` and entry (`name`). `rows` is a condition
   for those of this job's chain. #}
{% macro _stored(job, table) %}
    {% do evm_decode._catch_up_replica(table) %}
    {% set types = {} %}
    {% for row in evm_decode._ask('DESCRIBE TABLE ' ~ table) if row[2] not in ['MATERIALIZED', 'ALIAS', 'EPHEMERAL'] %}
        {% do types.update({row[0]: row[1]}) %}
    {% endfor %}
    {% set has_chains = 'Int' in types.get('chain_id', '') and 'chain_id' in job.extra_columns %}
    {{ return({
        'table': table, 'types': types, 'has_blocks': 'Int' in types.get('block_number', ''), 'has_chains': has_chains,
        'time': [job.time_column, 'block_timestamp', 'block_time'] | select('in', types) | first | default('block_timestamp'),
        'contract': ['address' if job.plan else 'contract_address'] | select('in', types) | first | default(none),
        'name': ['event_name', 'function_name'] | select('in', types) | first | default(none),
        'rows': 'ifNull(chain_id, 0) IN (0, ' ~ job.table.chain ~ ')' if has_chains and job.table.chain else '1',
    }) }}
{% endmacro %}


{# On a replica that lags, a run would take stored rows for missing, and write them again. #}
{% macro _catch_up_replica(table) %}
    {% set entry = flags.WHICH not in ['compile', 'generate'] and evm_decode._catalogue_entry(table) %}
    {% if entry and entry.engine.startswith('Replicated') %}
        {% do run_query('SYSTEM SYNC REPLICA ' ~ table ~ ' LIGHTWEIGHT') %}
    {% endif %}
{% endmacro %}


{# A stored row's time as a date and time, or none. #}
{% macro _stored_time(stored) %}
    {% set type = stored.types.get(stored.time) %}
    {{ return(type and evm_decode._time_of({'types': {'block_timestamp': type}}, evm_decode._identifier(stored.time))) }}
{% endmacro %}


{# By chain, or under `any` if the table does not tell which. Chain 0 is that of rows from before it had a name. #}
{% macro _highest_blocks(job, stored) %}
    {% set by_chain = stored.has_chains and 'Int' in job.table.types.get('chain_id', '') and evm_decode._chain_of(job) %}
    {% set tops = {} %}
    {% for id, block in evm_decode._ask_exactly('SELECT toString(' ~ ('ifNull(chain_id, 0)' if by_chain else '0') ~ ') AS _evm_chain,'
        ~ ' toString(max(block_number)) FROM ' ~ stored.table ~ ' WHERE block_number IS NOT NULL AND ' ~ stored.rows ~ ' GROUP BY _evm_chain') %}
        {% do tops.update({id: block | int}) %}
    {% endfor %}
    {{ return({'any': tops['0']} if tops | list == ['0'] else tops) }}
{% endmacro %}


{# What ClickHouse knows of the table without reading it. `size` is empty if it cannot tell. #}
{% macro _catalogue_entry(table) %}
    {% set query %}
        SELECT toString(uuid), ifNull(toString(total_rows), ''), engine, toString(create_table_query LIKE '%PROJECTION %'),
            (extractAll(engine_full, '\'([^\']*)\'') AS arguments)[1], arguments[2], arguments[3]
        FROM system.tables WHERE database = {{ evm_decode._literal(table.schema) }} AND name = {{ evm_decode._literal(table.identifier) }}
    {% endset %}
    {% for uuid, size, engine, has_projections, cluster, database, name in evm_decode._ask(query) %}
        {% set shards = evm_decode._identifier(database) ~ '.' ~ evm_decode._identifier(name) ~ ' ON CLUSTER ' ~ evm_decode._literal(cluster) %}
        {{ return({'uuid': uuid, 'engine': engine, 'size': size if engine != 'Distributed' else '', 'storage': shards if engine == 'Distributed' else table,
            'deletes_lightly': 'MergeTree' in engine and has_projections == '0'}) }}
    {% endfor %}
    {{ return(none) }}
{% endmacro %}
