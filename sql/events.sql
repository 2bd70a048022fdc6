{% from "sources.sql" import views, latest_logs, fast_arrow %}
{% for view in event_views %}
{% set filter -%}
{{ "_evm_hash(topic0) = unhex('" ~ view.topic ~ "')" if view.topic else "1" }}
{%- if addresses %} AND _evm_address(address) IN ({% for a in addresses %}unhex('{{ a }}'){{ ", " if not loop.last }}{% endfor %}){% endif %}
{%- endset %}
{% call(range) views(view.name) %}
SELECT
{% for column in view.columns %}
    {{ column.expression }} AS {{ column.name | identifier }}{{ "," if not loop.last }}
{% endfor %}
FROM (
    SELECT
        toUInt64(ifNull(block_number, 0)) AS _evm_block,
        toUInt64(ifNull(log_index, 0)) AS _evm_index,
        _evm_time, _evm_block_hash, transaction_hash AS _evm_transaction, address AS _evm_emitter,
        evm_inspect_log(_evm_topic_list, data, {{ view.abi | literal }}) AS _evm_decoded,
        mapValues(_evm_decoded.3) AS _evm_values
    FROM (
        SELECT *, _evm_topics(topic0, topic1, topic2, topic3) AS _evm_topic_list
        FROM (
            {{ latest_logs(filter, range) | indent(12) }}
        )
    )
    {{ fast_arrow() }}
)
WHERE _evm_decoded.2 = {{ view.signature | literal }} AND NOT mapContains(_evm_decoded.3, {{ rival_key | literal }})
{% endcall %}
{% endfor %}
