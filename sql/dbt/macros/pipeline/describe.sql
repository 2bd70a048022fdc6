{# Looks at a raw table, so that the stages can write SQL for it.

   given has `sql` (what follows FROM), `columns` (the user's own names), `chain`, `can_look`, and for a table
   its `database` and `name` as SQL strings. The description adds:
     names, types   the table's name and type for each of our columns that it has; no types if unseen
     dedup          ranked, grouped, split or final: the cheapest form that gives the same rows
     only_chain     the one chain of a table that is read with FINAL though its key lacks the chain
     is_remote      a Distributed table, or a function that reads other servers
     keeps_time     its time column has our name and was not named, so it is shown as it is
     has_odd_time   and holds text or milliseconds, which cannot be compared with a date
     key            the columns of its sorting key #}
{% macro _describe(caller_name, kind, given) %}
    {% set named = evm_decode._named_columns(caller_name, kind, given.columns or {}) %}
    {% set table = dict(given, caller_name=caller_name, kind=kind, names=named, types={}, dedup='ranked', key=[]) %}
    {% if not given.can_look %}
        {% if 'topics' in named %}
            {% do evm_decode._fail(caller_name, 'topics in one column can be read only from a table that can be looked at') %}
        {% endif %}
        {{ return(table) }}
    {% endif %}

    {% set seen = namespace(types={}, ours={}) %}
    {% for row in evm_decode._ask('DESCRIBE TABLE ' ~ given.sql) if row[2] != 'EPHEMERAL' %}
        {% set seen.types = dict(seen.types, **{row[0]: row[1]}) %}
    {% endfor %}
    {% for column, name in named.items() if name not in seen.types %}
        {% do evm_decode._fail(caller_name, given.sql | trim ~ ' has no column ' ~ name ~ ', which was given for ' ~ column) %}
    {% endfor %}
    {% set engine = evm_decode._engine(given) %}
    {% set names = dict(evm_decode._matched_columns(kind, seen.types), **named) %}
    {% set hidden = engine.columns.values() | reject('in', seen.types) | list %}
    {% if hidden %}
        {% do evm_decode._warn(caller_name, given.sql | trim ~ ' lacks ' ~ hidden | join(' and ') ~ ' of the table under it, so replaced rows may show') %}
    {% endif %}
    {% set names = dict({} if hidden else engine.columns, **names) %}
    {% for column, name in names.items() %}
        {% set seen.ours = dict(seen.ours, **{column: seen.types[name]}) %}
    {% endfor %}
    {% set table = dict(table, names=names, types=seen.ours, engine=engine, key=engine.key,
        is_remote=given.is_remote or engine.name == 'Distributed', has_one_topics_column='topics' in named
            or 'topics' in names and ['topic0', 'topic1', 'topic2', 'topic3'] | reject('in', names) | list) %}
    {% do evm_decode._warn_of_traps(table, seen.types) %}
    {% set keeps_time = names.get('block_timestamp') == 'block_timestamp' and 'block_timestamp' not in named %}
    {{ return(dict(table, keeps_time=keeps_time, has_odd_time=keeps_time and evm_decode._has_odd_time(table),
        **evm_decode._cheapest_dedup(table, seen.types))) }}
{% endmacro %}


{% macro _has_odd_time(table) %}
    {% set type = table.types.block_timestamp %}
    {{ return('String' in type or 'Int64' in type and evm_decode._ask(
        'SELECT toString(count()) FROM (SELECT block_timestamp FROM ' ~ table.sql ~ ' LIMIT 1000) WHERE block_timestamp >= ' ~ evm_decode._least_milliseconds()
    )[0][0] != '0') }}
{% endmacro %}


{# Shapes that the pipeline would misread. #}
{% macro _warn_of_traps(table, all_columns) %}
    {% set caller_name, source = table.caller_name, table.sql | trim %}
    {% for name in all_columns if name | lower in ['chain', 'chain_name', 'blockchain', 'network', 'network_id'] and 'chain_id' not in table.names %}
        {% if evm_decode._ask('SELECT toString(' ~ evm_decode._identifier(name) ~ ') AS _evm_chain FROM (SELECT DISTINCT '
            ~ evm_decode._identifier(name) ~ ' FROM ' ~ source ~ ' LIMIT 2)') | length > 1 %}
            {% do evm_decode._warn(caller_name, source ~ ' has several values of ' ~ name ~ ', and rows of one chain would replace those of another;'
                ~ ' name a column with the number of the chain with ' ~ evm_decode._how_to_name('chain_id')) %}
        {% endif %}
    {% endfor %}
    {% if table.types.get('topic3') in ['FixedString(32)', 'LowCardinality(FixedString(32))'] %}
        {% do evm_decode._warn(caller_name, 'the topics of ' ~ source ~ ' cannot be NULL, so an absent one reads as 32 zero bytes and its log does not decode') %}
    {% endif %}
{% endmacro %}


{% macro _engine(given) %}
    {% set query %}
        SELECT engine, sorting_key, partition_key,
            extract(replaceRegexpAll(engine_full, '\'[^\']*\',? ?|`', ''), '^\\w*ReplacingMergeTree\\(([^)]*)'),
            arrayStringConcat(extractAll(create_table_query, 'INDEX \\S+ `?(\\w+)`? TYPE minmax'), ', '),
            toString(ifNull((SELECT count() FROM system.settings WHERE name = 'enable_shared_storage_snapshot_in_query' AND value = '1'), 0)),
            (extractAll(engine_full, '\'([^\']*)\'') AS arguments)[if(engine = 'Merge', 1, 2)], replaceAll(arguments[if(engine = 'Merge', 2, 3)], '\\\\', '\\')
        FROM system.tables WHERE database = {{ given.database }} AND name = {{ given.name }}
    {% endset %}
    {% set row = (evm_decode._ask(query) if given.name else []) | first | default(['', '', '', '', '', '0', '', '']) %}
    {% set under = evm_decode._engine_under(row[0], evm_decode._literal(row[6]) if row[6] else given.database, evm_decode._literal(row[7])) %}
    {% set arguments = row[3].split(', ') + [''] %}
    {{ return({
        'name': row[0],
        'key': (row[1] | replace('`', '')).split(', ') | select | list,
        'partition': row[2],
        'version': arguments[0],
        'is_collapsing': 'Collapsing' in row[0] or under.is_collapsing,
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
    {{ return({'columns': {}, 'is_collapsing': false}) }}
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
        and (names.get('block_hash') in others if table.has_canonical_blocks else not others)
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


{# One of our columns, as the table has it. #}
{% macro _column(table, column) %}
    {% set stand_in = evm_decode._stand_ins().get(column) %}
    {% set usual = evm_decode._spellings(table.kind)[column][0] %}
    {% if column in table.names %}
        {{ return(evm_decode._identifier(table.names[column])) }}
    {% elif not table.types %}
        {{ return(evm_decode._optional(usual, stand_in) if stand_in else usual) }}
    {% elif not stand_in %}
        {% do evm_decode._fail(table.caller_name, table.sql | trim ~ ' has no column ' ~ usual ~ '; give its name with ' ~ evm_decode._how_to_name(column)) %}
    {% endif %}
    {{ return(stand_in) }}
{% endmacro %}


{# False only for a column that is known to be missing. #}
{% macro _may_have(table, column) %}
    {{ return(not table.types or column in table.names) }}
{% endmacro %}
