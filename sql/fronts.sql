{# What the program's scripts share. A script is a list of named statements. #}

{% macro statement(kind, name) %}
    {% do evm_decode.emit(kind, name, caller()) %}
{% endmacro %}

{# A Replicated or Shared database runs each statement on all its replicas itself, and refuses ON CLUSTER. #}
{% set on_cluster = '' if target.is_replicated else target.cluster %}

{# On a cluster every node is a replica, as any may be asked, and needs the whole table. #}
{% macro table(name, key, version='') %}
{% set columns = caller() %}
{% call statement('table', name) %}
CREATE TABLE IF NOT EXISTS {{ name }}{{ on_cluster }}
(
{{ columns }}
)
{% if on_cluster %}
ENGINE = ReplicatedReplacingMergeTree('/clickhouse/evm_decode/{database}/{{ name }}', '{shard}-{replica}'{{ ', ' ~ version if version }})
{% else %}
ENGINE = {{ 'Replicated' if target.is_replicated }}ReplacingMergeTree{{ '(' ~ version ~ ')' if version }}
{% endif %}
ORDER BY ({{ key }})
{% endcall %}
{% endmacro %}

{# CREATE OR REPLACE VIEW would drop a table of that name, with its rows. #}
{% macro view(name, clauses='') %}
{% set query = caller() %}
{% if name in target.tables %}
    {% do evm_decode._fail(none, name ~ ' is a table or a view of your own, and a view of ours would replace it; rename it, or use another --database') %}
{% endif %}
{% call statement('view', name) %}
CREATE OR REPLACE VIEW {{ name if name.startswith('_evm_') and '__' not in name else evm_decode._identifier(name) }}{{ on_cluster }}{{ clauses }} AS
{{ query }}
{% endcall %}
{% do evm_decode.emit('query', name, query) %}
{% endmacro %}

{# A view, and the two that take a range as parameters. The caller gets the suffix, for _range. #}
{% macro views(name) %}
{% set query = caller %}
{% for suffix in ['', '_by_block', '_by_time'] %}
{% call view(name ~ suffix) %}
{{ query(suffix) }}
{% endcall %}
{% endfor %}
{% endmacro %}
