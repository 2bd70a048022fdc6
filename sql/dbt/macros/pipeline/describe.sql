{# Looks at a raw table, so that the stages can write SQL for it.

   given has `sql` (what follows FROM), `columns` (the user's own names), `chain`, `can_look`, perhaps
   `settled_by` (the SQL of its `canonical_blocks` and `checkpoints`), and for a table its `database` and
   `name` as SQL strings. The description adds:
     names, types   the table's name and type for each of our columns that it has; no types if unseen
     dedup          ranked, grouped, split or final: the cheapest form that gives the same rows
     only_chain     the one chain of a table that is read with FINAL though its key lacks the chain
     is_remote      a Distributed table, or a function that reads other servers
     keeps_time     its time column has our name and was not named, so it is shown as it is
     has_odd_time   and may hold what cannot be compared with a date, such as text or milliseconds
     sign           a collapsing engine's column, which is negative in a row that cancels another
     needs_final    it marks deleted rows in a way that only its engine can read
     prefixes_absent_topics   it writes an absent topic as 0x
     key            the columns of its sorting key #}
{% macro _describe(caller_name, kind, given) %}
    {% set named = evm_decode._named_columns(caller_name, kind, given.columns or {}) %}
    {% set table = dict(given, caller_name=caller_name, kind=kind, names=named, types={}, dedup='ranked', key=[], settled_by=given.settled_by or {}) %}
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
        settled_by=table.settled_by or evm_decode._tables_of_scan(table, engine.key),
        is_remote=given.is_remote or engine.name == 'Distributed', has_one_topics_column='topics' in named
            or 'topics' in names and ['topic0', 'topic1', 'topic2', 'topic3'] | reject('in', names) | list) %}
    {% do evm_decode._warn_of_traps(table, seen.types) %}
    {% set keeps_time = names.get('block_timestamp') == 'block_timestamp' and 'block_timestamp' not in named %}
    {{ return(dict(table, keeps_time=keeps_time, has_odd_time=keeps_time and evm_decode._has_odd_time(table),
        sign=engine.sign if engine.sign in seen.types else '',
        needs_final=engine.sign or evm_decode._deletes_by_key(table), prefixes_absent_topics=evm_decode._prefixes_absent_topics(table),
        **evm_decode._cheapest_dedup(table, seen.types))) }}
{% endmacro %}


{# The logs of a scan hold replaced blocks too, so they are never read without its other tables. #}
{% macro _tables_of_scan(table, key) %}
    {% if key[-2:] != ['block_hash', 'fingerprint'] %}
        {{ return({}) }}
    {% endif %}
    {% set found = evm_decode._ask(
        'SELECT database FROM system.tables WHERE database = ' ~ table.database ~ " AND name IN ('canonical_blocks', 'checkpoints')") %}
    {% if found | length < 2 %}
        {% do evm_decode._warn(table.caller_name, table.sql | trim ~ ' was written by scan, but canonical_blocks and checkpoints'
            ~ ' cannot be seen beside it, so logs of replaced blocks may show') %}
        {{ return({}) }}
    {% endif %}
    {% set database = evm_decode._identifier(found[0][0]) %}
    {{ return({'canonical_blocks': database ~ '.canonical_blocks', 'checkpoints': database ~ '.checkpoints'}) }}
{% endmacro %}


{% macro _has_odd_time(table) %}
    {% set type = table.types.block_timestamp %}
    {% if 'Int64' in type %}
        {{ return(not evm_decode._sample_says(table, 'block_timestamp', 'count() > 0 AND max(_evm_cell) < ' ~ evm_decode._least_milliseconds())) }}
    {% endif %}
    {{ return('Date' not in type and 'Int32' not in type) }}
{% endmacro %}


{% macro _prefixes_absent_topics(table) %}
    {{ return('String' in table.types.get('topic3', '') and evm_decode._sample_says(table, 'topic3',
        "countIf(_evm_cell IN ('0x', '\\\\x')) > countIf(ifNull(empty(_evm_cell), 1))")) }}
{% endmacro %}


{# A copy of another database's table may delete a row by its key alone, with no hash to match it by. #}
{% macro _deletes_by_key(table) %}
    {{ return('Replacing' in table.engine.name and 'is_deleted' in table.names and evm_decode._ask(
        "SELECT '' FROM " ~ table.sql ~ ' WHERE ' ~ evm_decode._is_true(evm_decode._column(table, 'is_deleted'))
        ~ ' AND ifNull(empty(' ~ evm_decode._column(table, 'transaction_hash') ~ '), 1) LIMIT 1') | length > 0) }}
{% endmacro %}


{% macro _sample_says(table, column, condition) %}
    {{ return(evm_decode._ask('SELECT toString(toUInt8(ifNull(' ~ condition ~ ', 0))) FROM (SELECT '
        ~ evm_decode._column(table, column) ~ ' AS _evm_cell FROM ' ~ table.sql ~ ' LIMIT 1000)')[0][0] == '1') }}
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
