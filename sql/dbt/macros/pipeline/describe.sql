{# Asks ClickHouse what a raw table is. Only names, types, engines and keys shape our SQL; rows never do.

   source has `sql`, which can follow FROM, and for a table its `database` and `name` as SQL strings. canonical is
   the same for the canonical blocks, with the SQL of their `checkpoints`. The description adds:
     names, types     the table's name and type for each of our columns that it has
     networks         its columns that may name a chain in words
     engine           see engine.sql
     is_recent        the server is newer than 24.8, on which rows are right but may be slow
     upgrades         for a scan's tables, the view of what it has seen of proxies
     settings         what a reader's profile must not change
   and all that `_dedup_facts` gives. #}
{% macro _describe(kind, source, columns={}, chain=none, lower_case=false, canonical=none, caller_name=none) %}
    {% set table = dict(source, kind=kind, chain=chain, lower_case=lower_case, caller_name=caller_name) %}
    {% set found = namespace(columns={}, types={}, networks=[]) %}
    {% for row in evm_decode._ask('DESCRIBE TABLE ' ~ (source.described_by or source.sql)) if row[2] != 'EPHEMERAL' %}
        {% set found.columns = dict(found.columns, **{row[0]: row[1]}) %}
    {% endfor %}
    {% set named = evm_decode._named_columns(kind, columns, caller_name) %}
    {% for ours, name in named.items() if name not in found.columns %}
        {% do evm_decode._refuse(table, 'has no column ' ~ name ~ ', which was given for ' ~ ours) %}
    {% endfor %}
    {% set names = dict(evm_decode._matched_columns(kind, found.columns), **named) %}
    {% for name in found.columns if 'chain_id' not in names
        and name | lower | replace('_', '') in ['chain', 'chainname', 'blockchain', 'network', 'networkid'] %}
        {% set found.networks = found.networks + [name] %}
    {% endfor %}
    {% set engine = evm_decode._engine(dict(table, names=names, networks=found.networks), found.columns) %}
    {% set names = dict(engine.columns, **names) %}
    {% for ours, name in names.items() %}
        {% set found.types = dict(found.types, **{ours: found.columns[name]}) %}
    {% endfor %}
    {% set known = evm_decode._ask("SELECT arrayStringConcat(groupArray(name), ' ') FROM system.settings")[0][0].split() %}
    {% set table = dict(table, names=names, types=found.types, networks=found.networks, engine=engine,
        settings=evm_decode._view_settings(known),
        is_recent='enable_shared_storage_snapshot_in_query' in known,
        filters_limit_by='query_plan_filter_push_down_below_limit_by' in known,
        keeps_time=names.get('block_timestamp') == 'block_timestamp' and 'block_timestamp' not in named,
        has_topic_list='topics' in named or 'topics' in names and 'topic3' not in names) %}
    {# This refuses a table that lacks a column which every job reads. #}
    {% do evm_decode._payload(table) %}
    {% do evm_decode._check_topics(table) %}
    {% set table = dict(table, canonical=evm_decode._canonical_for(table, canonical or evm_decode._blocks_of_scan(table))) %}
    {{ return(dict(table, upgrades=evm_decode._upgrades_of_scan(table), **evm_decode._dedup_facts(table))) }}
{% endmacro %}

{# What the stage current has to do:
     block_key                   our columns that name a block
     has_forks                   rows have a block hash
     has_only_canonical_blocks   a row counts only if the canonical blocks have its hash
     has_duplicates              even with FINAL, a place of one fork may hold several rows
     has_versions, has_removals  rows have a version; a mark that they are removed
     hides_version               it is a view that leaves out the insert_version of a table under it
     has_plain_times             a join can compare times
     is_read_twice               the rules are joins, and not windows #}
{% macro _dedup_facts(table) %}
    {% set engine, names, types = table.engine, table.names, table.types %}
    {% set has_only_canonical_blocks = true if table.canonical and table.canonical.checkpoints else false %}
    {% set is_unique = engine.is_keyed_by_place or has_only_canonical_blocks and engine.is_keyed_by_fork %}
    {% set has_duplicates = not is_unique or engine.is_per_partition %}
    {% set has_plain_chains = 'Int' in types.get('chain_id', '') and 'Nullable' not in types.chain_id %}
    {% set chain = ['_evm_chain_id'] if has_plain_chains else ['_evm_network'] if evm_decode._network(table) else [] %}
    {% set time = types.get('block_timestamp', 'Nullable') %}
    {{ return({
        'block_key': chain + ['_evm_block_number'],
        'has_forks': 'block_hash' in names,
        'has_only_canonical_blocks': has_only_canonical_blocks,
        'has_duplicates': has_duplicates,
        'has_versions': 'insert_version' in names,
        'has_removals': 'removed' in names or 'is_deleted' in names,
        'hides_version': engine.has_version and 'insert_version' not in names,
        'has_plain_times': 'Nullable' not in time and 'String' not in time,
        'is_read_twice': (has_duplicates or 'block_hash' in names) and table.is_recent
            and (engine.is_local or engine.name == 'Distributed') and not (engine.has_version and 'insert_version' not in names),
    }) }}
{% endmacro %}

{% macro _check_topics(table) %}
    {% if table.types.get('topic3', '') | replace('LowCardinality(', '') in ['FixedString(32)', 'FixedString(32))']
        and 'topic_count' not in table.names %}
        {% do evm_decode._refuse(table, 'has topics that cannot be NULL, so an absent one looks like 32 zero bytes; '
            ~ 'name the column that counts them with ' ~ evm_decode._how_to_name('topic_count')) %}
    {% endif %}
{% endmacro %}

{# A scan lists only the blocks that it needs for its own tables. For another table they say which forks were
   replaced, but not which rows count, and so go without their checkpoints. #}
{% macro _canonical_for(table, canonical) %}
    {% set can_compare = 'block_hash' in table.names and (table.chain or 'chain_id' in table.names) %}
    {% if not canonical %}
        {{ return(none) }}
    {% elif not table.engine.scans and evm_decode._has_tables(canonical.database, ['scan_coverage']) %}
        {{ return(dict(canonical, checkpoints=none) if can_compare else none) }}
    {% elif not can_compare %}
        {% do evm_decode._refuse(table, 'needs the columns block_hash and chain_id, or a chain that is given, to leave '
            ~ 'out the blocks that are not in ' ~ canonical.sql) %}
    {% endif %}
    {{ return(canonical) }}
{% endmacro %}

{# The tables of a scan hold replaced blocks too, so they are never read without its canonical blocks. #}
{% macro _blocks_of_scan(table) %}
    {% for database in table.engine.scans %}
        {% if table.engine.scans | length > 1
            or not evm_decode._has_tables(evm_decode._literal(database), ['canonical_blocks', 'checkpoints']) %}
            {% do evm_decode._refuse(table, 'holds the ' ~ table.kind ~ ' of a scan, replaced blocks included, but no one pair of '
                ~ 'canonical_blocks and checkpoints can be seen beside them') %}
        {% endif %}
        {{ return({'sql': evm_decode._identifier(database) ~ '.canonical_blocks', 'database': evm_decode._literal(database),
            'name': "'canonical_blocks'", 'checkpoints': evm_decode._identifier(database) ~ '.checkpoints'}) }}
    {% endfor %}
    {{ return(none) }}
{% endmacro %}

{% macro _upgrades_of_scan(table) %}
    {% set query = "SELECT database FROM system.tables WHERE name = 'proxy_upgrades' AND database = " %}
    {% set found = evm_decode._ask(query ~ table.canonical.database) if table.canonical else [] %}
    {{ return(evm_decode._identifier(found[0][0]) ~ '.proxy_upgrades' if found else none) }}
{% endmacro %}

{% macro _has_tables(database, names) %}
    {% set query = 'SELECT name FROM system.tables WHERE database = ' ~ database ~ ' AND name IN (' ~ evm_decode._literals(names) ~ ')' %}
    {{ return(evm_decode._ask(query) | length == names | length) }}
{% endmacro %}
