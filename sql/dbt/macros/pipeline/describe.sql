{# Asks ClickHouse what a raw table is. Only names, types, engines and keys shape our SQL; rows never do.

   source has `sql`, which can follow FROM, and for a table its `database` and `name` as SQL strings. canonical is
   the same for the canonical blocks, with the SQL of their `checkpoints`. The description adds:
     names, types     the table's name and type for each of our columns that it has
     networks         its columns that may name a chain in words
     engine           see engine.sql
     form             how current.sql finds the rows that count
     hides_version    it is a view that leaves out the insert_version of a table under it
     is_recent        the server is newer than 24.8, on which rows are right but may be slow
     upgrades         for a scan's logs, the view of what it has seen of proxies
     settings         what a reader's profile must not change #}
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
        settings=evm_decode._pinned_settings(known), hides_version=engine.has_version and 'insert_version' not in names,
        is_recent='enable_shared_storage_snapshot_in_query' in known,
        keeps_time=names.get('block_timestamp') == 'block_timestamp' and 'block_timestamp' not in named,
        has_topic_list='topics' in named or 'topics' in names and 'topic3' not in names) %}
    {% set table = dict(table, canonical=canonical or evm_decode._blocks_of_scan(table)) %}
    {% set table = dict(table, upgrades=evm_decode._upgrades_of_scan(table)) %}
    {% if table.canonical and not ('block_hash' in names and (chain or 'chain_id' in names)) %}
        {% do evm_decode._refuse(table, 'needs the columns block_hash and chain_id, or a chain that is given, to leave '
            ~ 'out the blocks that are not in ' ~ table.canonical.sql) %}
    {% elif table.types.get('topic3', '') | replace('LowCardinality(', '') in ['FixedString(32)', 'FixedString(32))']
        and 'topic_count' not in names %}
        {% do evm_decode._refuse(table, 'has topics that cannot be NULL, so an absent one looks like 32 zero bytes; '
            ~ 'name the column that counts them with ' ~ evm_decode._how_to_name('topic_count')) %}
    {% endif %}
    {{ return(dict(table, form=evm_decode._form(table))) }}
{% endmacro %}

{% macro _form(table) %}
    {% set engine = table.engine %}
    {% set keeps_forks = engine.is_keyed_by_fork if table.canonical else 'block_hash' in table.names %}
    {% set is_unique = engine.is_keyed_by_place or table.canonical and keeps_forks %}
    {% if is_unique and not engine.is_per_partition and (table.canonical or not keeps_forks) %}
        {{ return('final') }}
    {% elif not table.hides_version and (engine.is_local and table.is_recent or engine.name == 'Distributed') %}
        {{ return('by_block') }}
    {% endif %}
    {{ return('row_number') }}
{% endmacro %}

{# The logs of a scan hold replaced blocks too, so they are never read without its other tables. #}
{% macro _blocks_of_scan(table) %}
    {% for database in table.engine.scans %}
        {% set query = "SELECT name FROM system.tables WHERE name IN ('canonical_blocks', 'checkpoints') AND database = " %}
        {% if table.engine.scans | length > 1 or evm_decode._ask(query ~ evm_decode._literal(database)) | length < 2 %}
            {% do evm_decode._refuse(table, 'holds the logs of a scan, replaced blocks included, but no one pair of '
                ~ 'canonical_blocks and checkpoints can be seen beside them') %}
        {% endif %}
        {{ return({'sql': evm_decode._identifier(database) ~ '.canonical_blocks', 'database': evm_decode._literal(database),
            'name': "'canonical_blocks'", 'checkpoints': evm_decode._identifier(database) ~ '.checkpoints'}) }}
    {% endfor %}
    {{ return(none) }}
{% endmacro %}

{% macro _upgrades_of_scan(table) %}
    {% set query = "SELECT database FROM system.tables WHERE name = 'proxy_upgrades' AND database = " %}
    {% set found = evm_decode._ask(query ~ table.canonical.database) if table.canonical and table.engine.scans else [] %}
    {{ return(evm_decode._identifier(found[0][0]) ~ '.proxy_upgrades' if found else none) }}
{% endmacro %}

{# Most of these would change our rows; the others keep a query fast and small. known is those that the server has. #}
{% macro _pinned_settings(known) -%}
    {%- set pins = {
        'final': 0, 'use_skip_indexes_if_final_exact_mode': 1, 'defer_partition_pruning_after_final': 1,
        'apply_mutations_on_fly': 0, 'skip_unavailable_shards': 0, 'distributed_group_by_no_merge': 0,
        'allow_experimental_parallel_reading_from_replicas': 0, 'join_use_nulls': 0, 'join_algorithm': "'hash'",
        'join_default_strictness': "'ALL'", 'any_join_distinct_right_table_keys': 0, 'query_plan_join_swap_table': 0,
        'transform_null_in': 0, 'aggregate_functions_null_for_empty': 0, 'empty_result_for_aggregation_by_empty_set': 0,
        'prefer_column_name_to_alias': 0, 'cast_keep_nullable': 0, 'bool_true_representation': "'true'",
        'bool_false_representation': "'false'", 'output_format_json_validate_utf8': 0,
        'output_format_arrow_compression_method': "'none'", 'join_overflow_mode': "'throw'",
        'set_overflow_mode': "'throw'", 'group_by_overflow_mode': "'throw'", 'sort_overflow_mode': "'throw'",
        'distinct_overflow_mode': "'throw'", 'transfer_overflow_mode': "'throw'",
        'max_bytes_before_external_group_by': 400000000, 'max_bytes_before_external_sort': 400000000,
    } -%}
    {%- for name in pins if name in known %}{{ ', ' if not loop.first }}{{ name }} = {{ pins[name] }}{% endfor -%}
{%- endmacro %}
