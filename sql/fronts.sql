{# What the printed scripts share. #}

{% set is_replicated = target.is_replicated or can_look and evm_decode._ask(
    "SELECT engine FROM system.databases WHERE name = currentDatabase() AND engine IN ('Replicated', 'Shared')") | length > 0 %}

{# Such a database runs each statement on all its replicas itself, and refuses ON CLUSTER. #}
{% set on_cluster = '' if is_replicated else target.cluster %}


{# On a cluster every node is a replica, as any may be asked, and needs the whole registry. #}
{% macro table(name, key) %}
CREATE TABLE IF NOT EXISTS {{ name }}{{ on_cluster }}
(
{{ caller() -}}
)
{% if is_replicated %}
ENGINE = ReplicatedReplacingMergeTree
{% elif on_cluster %}
ENGINE = ReplicatedReplacingMergeTree('/clickhouse/evm_decode/{database}/{{ name }}', '{shard}-{replica}')
{% else %}
ENGINE = ReplacingMergeTree
{% endif %}
ORDER BY ({{ key }});
{% endmacro %}


{# A job for each table that the options name. #}
{% macro jobs(options) %}
    {% set result = namespace(jobs=[]) %}
    {% for given in [options.canonical_blocks, options.checkpoints] if given and can_look %}
        {% do evm_decode._ask('SELECT chain_id, block_number FROM ' ~ given.sql ~ ' LIMIT 0') %}
    {% endfor %}
    {% set settled_by = options.canonical_blocks and {'canonical_blocks': options.canonical_blocks.sql, 'checkpoints': options.checkpoints.sql} %}
    {% for kind in ['logs', 'transactions', 'traces'] if options[kind] %}
        {% set table = evm_decode._describe(none, kind, dict(options[kind], columns=options.columns, chain=options.chain, can_look=can_look,
            is_remote=target.cluster, settled_by=settled_by)) %}
        {% if not evm_decode._may_have(table, 'block_timestamp') %}
            {% do evm_decode._warn(none, table.sql ~ ' has no time column, so its rows are dated 1970; name one with ' ~ evm_decode._how_to_name('block_timestamp')) %}
        {% endif %}
        {% if options.canonical_blocks and not (evm_decode._may_have(table, 'block_hash') and (options.chain or 'chain_id' in table.names)) %}
            {% do evm_decode._fail(none, '--canonical-blocks needs the columns block_hash and chain_id in ' ~ table.sql ~ '; --chain can stand for the second') %}
        {% endif %}
        {% set result.jobs = result.jobs + [dict(options,
            table=table,
            canonical_blocks=table.settled_by.canonical_blocks,
            checkpoints=table.settled_by.checkpoints,
            public_signatures=options.public_signatures and 'public_signatures',
            drops='nothing' if options.include_failed else 'reverted',
            signatures={'event': 'event_signatures', 'function': 'function_signatures', 'error': 'error_signatures'},
            abi_versions='abi_versions',
            listed='SELECT row FROM _evm_listed_contracts',
        )] %}
    {% endfor %}
    {{- caller(result.jobs) -}}
{% endmacro %}


{# Fails for an extra column that none of the tables offers. #}
{% macro check_extra_columns(asked, offered) %}
    {% for name in asked if name not in offered %}
        {% do evm_decode._fail(none, "--extra-columns has '" ~ name ~ "', but these tables offer: " ~ offered | unique | join(', ')) %}
    {% endfor %}
{% endmacro %}


{# CREATE OR REPLACE VIEW would drop a table of that name, with its rows. #}
{% set stored_tables = evm_decode._ask(
    "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'View'") | map('first') | list if can_look else [] %}

{% macro replace_view(name) %}
{% if name in stored_tables %}
    {% do evm_decode._fail(none, name ~ ' is a table, and a view of ours would replace it; rename it, or use another --database') %}
{% endif %}
CREATE OR REPLACE VIEW {{ evm_decode._identifier(name) }}{{ on_cluster }} AS
{%- endmacro %}


{# A view and its two twins, which take a range as parameters. The caller gets the suffix,
   for _ranged. #}
{% macro views(name) %}
{% for suffix in ['', '_by_block', '_by_time'] %}
{{ replace_view(name ~ suffix) }}
{{ caller(suffix) | trim }};
{% endfor %}
{% endmacro %}
