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
        settled_by=table.settled_by or evm_decode._tables_of_scan(table, seen.types),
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
{% macro _tables_of_scan(table, all_columns) %}
    {% if [all_columns.get('chain_id'), all_columns.get('fingerprint'), all_columns.get('block_hash')] != ['UInt64', 'UInt64', 'FixedString(32)'] %}
        {{ return({}) }}
    {% endif %}
    {% set found = evm_decode._ask(
        'SELECT database FROM system.tables WHERE database = ' ~ table.database ~ " AND name IN ('canonical_blocks', 'checkpoints')") %}
    {% if found | length < 2 %}
        {% do evm_decode._warn(table.caller_name, table.sql | trim ~ ' has the columns that scan writes, but canonical_blocks and checkpoints'
            ~ ' cannot be seen beside it, so logs of replaced blocks may show') %}
        {{ return({}) }}
    {% endif %}
    {% set database = evm_decode._identifier(found[0][0]) %}
    {{ return({'canonical_blocks': database ~ '.canonical_blocks', 'checkpoints': database ~ '.checkpoints'}) }}
{% endmacro %}


{% macro _prefixes_absent_topics(table) %}
    {{ return('String' in table.types.get('topic3', '') and evm_decode._sample_says(table, 'topic3',
        "countIf(_evm_cell IN ('0x', '\\\\x')) > countIf(ifNull(empty(_evm_cell), 1))")) }}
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
