{# The newest version of each raw row in the window that is not stored yet. Only the columns that
   are needed go through the sort. Calls are sifted after it, so that a stale version never stands
   in for a failed one. #}
{% macro _new_rows(job, window, columns) %}
    {% set own = {
        'logs': [],
        'transactions': ['input AS _evm_input'],
        'traces': ['action_input AS _evm_input', 'action_call_type AS _evm_call_type', '_evm_failed(error) AS _evm_has_failed'],
    }[job.shape] %}
SELECT * FROM (
    SELECT
        block_number, block_timestamp, transaction_hash, transaction_index, {{ job.address }} AS _evm_to,
        {{ (job.position + own + columns) | join(', ') }},
        row_number() OVER (
            PARTITION BY {{ (['block_number', 'transaction_index'] + job.position) | join(', ') }},
                _evm_unindexed(transaction_index, transaction_hash), {{ evm_decode._optional('chain_id', 0) }}
            ORDER BY {{ evm_decode._optional('insert_version', 0) }} DESC
        ) AS _evm_rank
    FROM {{ job.source }}
    WHERE {{ window.filter }}
    {% if job.contracts %}
        AND {{ evm_decode._is_among(job, window, job.address, '_evm_address', 'SELECT contract FROM (' ~ job.contracts ~ ')') }}
    {% endif %}
    {% if window.contracts %}
        AND {{ evm_decode._is_among(job, window, job.address, '_evm_address', evm_decode._address_keys(window.contracts)) }}
    {% endif %}
    {% if job.event_names or not job.contracts %}
        {% set selectors %}
            SELECT selector FROM ({{ evm_decode._entries(job) }}) WHERE selector != ''
            {% if job.event_names %}AND _evm_entry_name(entries) IN ({{ evm_decode._literals(job.event_names) }}){% endif %}
        {% endset %}
        AND {{ evm_decode._is_among(job, window, 'topic0', '_evm_hash', selectors) if job.shape == 'logs' else '_evm_selector(_evm_input) IN (' ~ selectors ~ ')' }}
    {% endif %}
)
WHERE _evm_rank = 1 AND {{ window.is_new }}
    {% if job.shape != 'logs' %}AND _evm_has_selector(_evm_input, _evm_to){% endif %}
    {% if job.shape == 'traces' %}AND _evm_is_call(_evm_call_type){{ ' AND NOT _evm_has_failed' if not job.include_failed }}{% endif %}
{% endmacro %}


{# Only a condition on the bare column can use the table's indexes. It lists each key as raw bytes
   and as lower-case hex, so it is used only if the window's first million rows hold nothing else.
   A check or a repair is thorough, so that it finds what such a sample let a run miss. #}
{% macro _is_among(job, window, column, to_key, keys) %}
    {% if not window.is_thorough and evm_decode._can_query(job.relation) %}
        {% set sample %}
            SELECT count() > 0 AND min(match(toTypeName(text), '\\bString\\b') AND has([key, lower(hex(key)), _evm_hex(key)], text))
            FROM (
                SELECT text, {{ to_key }}(text) AS key
                FROM (SELECT {{ column }} AS text FROM {{ job.source }} WHERE {{ window.filter }} LIMIT 1000000)
                GROUP BY text
            )
            WHERE text IS NOT NULL
        {% endset %}
        {% if run_query(sample)[0][0] %}
            {{ return(column ~ ' IN (SELECT arrayJoin([key, lower(hex(key)), _evm_hex(key)]) FROM (SELECT tuple(*).1 AS key FROM (' ~ keys ~ ')))') }}
        {% endif %}
    {% endif %}
    {{ return(to_key ~ '(' ~ column ~ ') IN (' ~ keys ~ ')') }}
{% endmacro %}
