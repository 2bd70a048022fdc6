{# How views read a raw table. Names that start with _evm_ cannot clash with its columns. #}

{# A column that the table may lack: COLUMNS then matches nothing, and the default comes first. #}
{% macro optional(column, default) -%}
tuple(COLUMNS('^{{ column }}$'), {{ default }}).1
{%- endmacro %}

{# A view and its two twins. ClickHouse does not push a WHERE through row_number, so the twins take
   their range as parameters. #}
{% macro views(name) %}
{% for suffix, range in [
    ("", ""),
    ("_by_block", "block_number BETWEEN {from_block:UInt64} AND {to_block:UInt64}"),
    ("_by_time", "block_timestamp >= {from_time:DateTime('UTC')} AND block_timestamp < {to_time:DateTime('UTC')}"),
] %}
CREATE OR REPLACE VIEW {{ (name ~ suffix) | identifier }}{{ on_cluster }} AS
{{ caller(range) | trim }};

{% endfor %}
{% endmacro %}

{# The newest version of each row that passes the filter. `position` tells rows of one transaction
   apart. #}
{% macro latest(table, columns, position, filter, range) %}
SELECT * FROM (
    SELECT
        block_number, transaction_hash, transaction_index,
        {{ optional("block_timestamp", "toDateTime64(0, 0, 'UTC')") }} AS _evm_time,
        {{ columns }},
        row_number() OVER (
            PARTITION BY block_number, transaction_index, {{ position ~ ", " if position }}_evm_unindexed(transaction_index, transaction_hash), {{ optional("chain_id", 0) }}
            ORDER BY {{ optional("insert_version", 0) }} DESC
        ) AS _evm_rank
    FROM {{ table }}
    WHERE {{ filter }}
{% if range %}
        AND {{ range }}
{% endif %}
{% if chain is not none %}
        AND {{ optional("chain_id", chain) }} = {{ chain }}
{% endif %}
{% if canonical_blocks %}
        AND (block_number, _evm_hash(block_hash)) IN (
            {{ committed_blocks(table, range) | indent(12) }}
        )
{% endif %}
)
WHERE _evm_rank = 1
{%- endmacro %}

{# With no checkpoint the bound is NULL, and no block passes. #}
{% macro committed_blocks(table, range) %}
SELECT block_number, argMax(_evm_hash(block_hash), {{ optional("insert_version", 0) }})
FROM {{ canonical_blocks }}
WHERE chain_id = {{ chain }}
    AND block_number <= (
        SELECT argMaxOrNull(block_number, ({{ optional("insert_version", 0) }}, block_number))
        FROM {{ checkpoints }}
        WHERE chain_id = {{ chain }}
    )
{% if range is startingwith("block_number") %}
    AND {{ range }}
{% elif range %}
    AND block_number IN (SELECT block_number FROM {{ table }} WHERE {{ range }})
{% endif %}
GROUP BY block_number
{%- endmacro %}

{% macro latest_logs(filter, range) %}
{{ latest(logs,
    "log_index, address, topic0, topic1, topic2, topic3, data, " ~ optional("block_hash", "''") ~ " AS _evm_block_hash",
    "log_index", filter, range) }}
{%- endmacro %}

{# It applies to the subquery that it ends, and to no other part of the user's query. #}
{% macro fast_arrow() -%}
SETTINGS output_format_arrow_compression_method = 'none'
{%- endmacro %}
