{# What a table's engine and keys say about which of its rows count. #}

{% macro _engine(given) %}
    {% set query %}
        SELECT engine, sorting_key, partition_key,
            extract(replaceRegexpAll(engine_full, '\'[^\']*\',? ?|`', ''), '^\\w*(?:Replacing|Collapsing)MergeTree\\(([^)]*)'),
            arrayStringConcat(extractAll(create_table_query, 'INDEX \\S+ `?(\\w+)`? TYPE minmax'), ', '),
            toString(ifNull((SELECT count() FROM system.settings WHERE name = 'enable_shared_storage_snapshot_in_query' AND value = '1'), 0)),
            (extractAll(engine_full, '\'([^\']*)\'') AS arguments)[if(engine = 'Merge', 1, 2)], replaceAll(arguments[if(engine = 'Merge', 2, 3)], '\\\\', '\\')
        FROM system.tables WHERE database = {{ given.database }} AND name = {{ given.name }}
    {% endset %}
    {% set row = (evm_decode._ask(query) if given.name else []) | first | default(['', '', '', '', '', '0', '', '']) %}
    {% set under = evm_decode._engine_under(row[0], evm_decode._literal(row[6]) if row[6] else given.database, evm_decode._literal(row[7])) %}
    {% set arguments = (row[3] if 'Replacing' in row[0] else '').split(', ') + [''] %}
    {{ return({
        'name': row[0],
        'key': (row[1] | replace('`', '')).split(', ') | select | list,
        'partition': row[2],
        'version': arguments[0],
        'sign': row[3].split(', ')[0] if 'Collapsing' in row[0] else under.sign,
        'columns': under.columns or dict({'insert_version': arguments[0]} if arguments[0] else {}, **({'is_deleted': arguments[1]} if arguments[1] else {})),
        'range_indexes': row[4].split(', '),
        'has_snapshots': row[5] == '1',
    }) }}
{% endmacro %}


{# A Distributed or a Merge table shows the rows of others, whose engine says which of them count. #}
{% macro _engine_under(engine, database, name) %}
    {% set query %}
        SELECT name FROM system.tables
        WHERE database = {{ database }} AND {{ 'match(name, ' ~ name ~ ')' if engine == 'Merge' else 'name = ' ~ name }} AND engine LIKE '%MergeTree'
        ORDER BY name LIMIT 1
    {% endset %}
    {% for row in (evm_decode._ask(query) if engine in ['Distributed', 'Merge'] else []) %}
        {{ return(evm_decode._engine({'database': database, 'name': evm_decode._literal(row[0])})) }}
    {% endfor %}
    {{ return({'columns': {}, 'sign': ''}) }}
{% endmacro %}


{# A copy of another database's table may delete a row by its key alone, with no hash to match it by. #}
{% macro _deletes_by_key(table) %}
    {{ return('Replacing' in table.engine.name and 'is_deleted' in table.names and evm_decode._ask(
        "SELECT '' FROM " ~ table.sql ~ ' WHERE ' ~ evm_decode._is_true(evm_decode._column(table, 'is_deleted'))
        ~ ' AND ifNull(empty(' ~ evm_decode._column(table, 'transaction_hash') ~ '), 1) LIMIT 1') | length > 0) }}
{% endmacro %}


{# FINAL is enough where the engine replaces rows by our rule: its key is a row's place, and its
   version is ours. Beside canonical blocks nothing replaces across forks, so the key must hold the
   block's hash, and may hold more. Any other MergeTree is split or grouped. #}
{% macro _cheapest_dedup(table, all_columns) %}
    {% set names, engine = table.names, table.engine %}
    {% set place = [names.get('block_number'), names.get('transaction_index')]
        + {'logs': [names.get('log_index')], 'transactions': [], 'traces': [names.get('trace_address')]}[table.kind] %}
    {% set others = engine.key | reject('in', place + [names.get('chain_id')]) | list %}
    {% set partitioned_by = namespace(other=false) %}
    {% for name in all_columns if name in engine.partition and name not in engine.key + [names.get('block_timestamp')] %}
        {% set partitioned_by.other = partitioned_by.other or name not in names.get('block_timestamp', '') and 'Date' not in all_columns[name] %}
    {% endfor %}
    {% set replaces_by_place = 'Replacing' in engine.name
        and engine.version == names.get('insert_version', '')
        and not place | reject('in', engine.key) | list
        and (names.get('block_hash') in others if table.settled_by else not others)
        and not partitioned_by.other
        and 'removed' not in names and 'is_deleted' not in names %}
    {% set slower = ('split' if engine.has_snapshots else 'grouped') if 'MergeTree' in engine.name
        else 'grouped' if engine.name == 'Distributed' else 'ranked' %}
    {% if not replaces_by_place or evm_decode._key_joins_strangers(table) %}
        {{ return({'dedup': slower}) }}
    {% elif 'chain_id' not in names or names.chain_id in engine.key %}
        {{ return({'dedup': 'final'}) }}
    {% endif %}
    {# FINAL would merge two chains, even where the engine keeps them apart in their partitions. #}
    {% set chains = [table.chain] if table.chain else evm_decode._chains(table) %}
    {{ return({'dedup': 'final', 'only_chain': chains[0] | string} if chains | length == 1 else {'dedup': slower}) }}
{% endmacro %}


{% macro _chains(table) %}
    {{ return([table.only_chain] if table.only_chain else evm_decode._ask(
        'SELECT toString(chain) FROM (SELECT DISTINCT toUInt64(ifNull(' ~ evm_decode._column(table, 'chain_id') ~ ', 0)) AS chain FROM ' ~ table.sql ~ ')'
    ) | map('first') | list) }}
{% endmacro %}


{# Whether a sample shows rows that are different to us, and the same to the engine. They are lost at
   its next merge; until then the slower form still shows them. #}
{% macro _key_joins_strangers(table) %}
    {% set query %}
        SELECT toString(count()) FROM (
            SELECT 1 FROM (SELECT {{ evm_decode._column(table, 'transaction_hash') }} AS _evm_transaction,
                {{ evm_decode._column(table, 'block_hash') }} AS _evm_fork,
                toString(tuple({% for name in table.key %}{{ evm_decode._identifier(name) if name in table.names.values() | list else name }}, {% endfor %}0)) AS _evm_key
                FROM {{ table.sql }} LIMIT 20000)
            GROUP BY _evm_key
            HAVING notEmpty(min(_evm_fork)) AND uniqExact(_evm_transaction) > uniqExact(_evm_fork)
        )
    {% endset %}
    {{ return(evm_decode._ask(query)[0][0] != '0') }}
{% endmacro %}
