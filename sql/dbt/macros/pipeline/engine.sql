{# What the engines and keys under a source say about which of its rows count:
     full_name           it with its database, as SQL
     is_local            it is a MergeTree itself, with parts and a sorting `key`
     is_remote           other servers read it
     merges              an engine replaces or collapses rows, so it is read with FINAL
     keeps_order         a block's rows stay in the order of their inserts
     is_per_partition    FINAL keeps to each partition, as across them it could take two rows for one
     is_keyed_by_place   FINAL leaves one row in each place; is_keyed_by_fork, one for each block hash
     columns, sign       the engine's version and marks, by our names; a collapsing engine's sign
     scans               the databases of the scans whose rows it holds #}
{% macro _engine(table, columns) %}
    {% set own = evm_decode._tables('database = ' ~ table.database ~ ' AND name = ' ~ table.name) if table.name else [] %}
    {% set name = own[0].engine if own else '' %}
    {% set under = evm_decode._tables_under(table, own or [{'text': table.described_by or table.sql}]) %}
    {% set merging = under | selectattr('merges') | list %}
    {% set names, first = table.names, (merging or under or [{'key': [], 'arguments': []}])[0] %}
    {% set chains = ([names.get('chain_id')] + table.networks) | select | list %}
    {% set place = chains + [names.get('block_number'), names.get('transaction_index')]
        + [names.get('log_index'), names.get('trace_address')] %}
    {% set result = namespace(is_per_partition=false, columns={}) %}
    {% for column in (chains + place + [names.get('transaction_hash')]) | select if merging and column not in first.key %}
        {% set result.is_per_partition = result.is_per_partition or column in chains or column in first.partition %}
    {% endfor %}
    {% set roles = ['sign'] if 'Collapsing' in first.get('engine', '') else ['insert_version', 'is_deleted'] %}
    {% for column in first.arguments[:roles | length] if merging %}
        {% set result.columns = dict(result.columns, **({roles[loop.index0]: column} if column in columns else {})) %}
    {% endfor %}
    {% set replaces = 'MergeTree' in name and 'Replacing' in name %}
    {{ return({
        'full_name': own and evm_decode._identifier(own[0].database) ~ '.' ~ evm_decode._identifier(own[0].name),
        'name': name, 'is_local': 'MergeTree' in name, 'key': first.key if 'MergeTree' in name else [],
        'is_remote': table.is_remote or under | selectattr('cluster') | list | length > 0,
        'merges': merging | length > 0, 'is_per_partition': result.is_per_partition, 'columns': result.columns,
        'keeps_order': 'MergeTree' in name and not merging
            and not first.key | reject('in', chains + [names.get('block_number')]) | list,
        'is_keyed_by_place': replaces and not first.key | reject('in', place) | list,
        'is_keyed_by_fork': replaces and not first.key | reject('in', place + [names.get('block_hash'), 'fingerprint']) | list,
        'has_version': under | selectattr('has_version') | rejectattr('merges') | list | length > 0,
        'scans': under | selectattr('is_scan') | map(attribute='database') | unique | list,
    }) }}
{% endmacro %}

{# The tables that hold the rows of these, through views, Merge, Buffer and Distributed tables. #}
{% macro _tables_under(source, tables) %}
    {% set result = namespace(found=[]) %}
    {% for table in tables %}
        {% set engine, quoted = table.get('engine', 'View'), table.get('quoted') %}
        {% if engine in ['View', 'MaterializedView'] %}
            {% set text = 'splitByRegexp(\'[\\\\s(),;]+\', replaceRegexpAll(' ~ evm_decode._literal(table.text) ~ ", '[`\"]', ''))" %}
            {% set is_named = 'has(' ~ text ~ ", database || '.' || name)"
                ~ ('' if table.name else ' OR database = currentDatabase() AND has(' ~ text ~ ', name)') %}
            {# Without a condition on the name alone, ClickHouse writes out the definition of every table that it has. #}
            {% set inner = evm_decode._tables('position(' ~ evm_decode._literal(table.text) ~ ', name) > 0 AND (' ~ is_named ~ ')', table.cluster) %}
        {% elif engine in ['Merge', 'Buffer', 'Distributed'] %}
            {% set database, name = quoted[1:3] if engine == 'Distributed' else quoted[:2] %}
            {% set condition = 'database = ' ~ evm_decode._literal(database or table.database) ~ " AND engine != '" ~ engine ~ "' AND "
                ~ ('match(name, ' if engine == 'Merge' else 'equals(name, ') ~ evm_decode._literal(name) ~ ')' %}
            {% set cluster = quoted[0] if engine == 'Distributed' else table.cluster %}
            {% set inner = evm_decode._tables(condition, cluster, engine == 'Distributed') %}
            {% if not inner and engine == 'Distributed' %}
                {% do evm_decode._refuse(source, 'is spread over shards whose table ' ~ name ~ ' this user cannot see') %}
            {% endif %}
        {% endif %}
        {% set result.found = result.found + ([table] if inner is undefined else evm_decode._tables_under(source, inner)) %}
    {% endfor %}
    {{ return(result.found) }}
{% endmacro %}

{# Those of this server, or of a cluster. A server that holds a shard itself needs no grant to ask the others. #}
{% macro _tables(condition, cluster=none, may_be_here=false) %}
    {% set query %}
        SELECT DISTINCT database, name, engine, replaceAll(sorting_key, '`', ''), partition_key,
            extract(replaceRegexpAll(engine_full, '\'[^\']*\',? ?|`', ''), '^\\w*MergeTree\\(([^)]*)'),
            replaceAll(arrayStringConcat(extractAll(engine_full, '\'([^\']*)\''), '\n'), '\\\\', '\\'),
            if(engine = 'View', as_select, extract(create_table_query, '^CREATE MATERIALIZED VIEW \\S+.*? TO (\\S+)')),
            toString(position(create_table_query, '`insert_version` ') > 0),
            toString(arrayAll(column -> position(create_table_query, column) > 0,
                ['`chain_id` UInt64', '`fingerprint` UInt64', '`block_hash` FixedString(32)']))
    {% endset %}
    {% set rest = ' WHERE ' ~ condition ~ ' ORDER BY database, name' %}
    {% set here = evm_decode._ask(query ~ 'FROM system.tables' ~ rest) if may_be_here or not cluster else [] %}
    {% set there = 'FROM cluster(' ~ evm_decode._literal(cluster or '') ~ ', system.tables)' %}
    {% set result = namespace(found=[]) %}
    {% for row in here or (evm_decode._ask(query ~ there ~ rest) if cluster else []) %}
        {% set result.found = result.found + [{
            'database': row[0], 'name': row[1], 'engine': row[2], 'key': row[3].strip('()').split(', ') | select | list,
            'partition': row[4], 'arguments': row[5].split(', '), 'quoted': row[6].split('\n'), 'text': row[7],
            'has_version': row[8] == '1', 'is_scan': row[9] == '1', 'cluster': cluster,
            'merges': 'Replacing' in row[2] or 'Collapsing' in row[2],
        }] %}
    {% endfor %}
    {{ return(result.found) }}
{% endmacro %}
