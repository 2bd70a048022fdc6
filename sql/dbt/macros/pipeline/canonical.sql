{# The part of stage 2 that a reorg-safe view adds: the rows of canonical blocks,
   up to their chain's checkpoint. With no checkpoint, none. #}
{% macro _canonical(job, rows) %}
{% if not job.canonical_blocks %}
{{ rows }}
{% else %}
{% set version = evm_decode._optional('insert_version', 0) %}
SELECT unsettled.* FROM ({{ rows }}) AS unsettled
LEFT SEMI JOIN (
    SELECT chain, block, hash FROM (
        SELECT toUInt64(chain_id) AS chain, CAST(block_number AS {{ job.table.types.get('block_number', 'UInt64') }}) AS block,
            argMax({{ evm_decode._bytes('block_hash', 32) }}, {{ version }}) AS hash
        FROM {{ job.canonical_blocks }}
        {% if job.range %}
        WHERE block_number GLOBAL IN (SELECT _evm_block_number FROM ({{ evm_decode._source(dict(job, wanted=none), keys_only=true) }}))
        {% endif %}
        GROUP BY chain, block
    ) AS blocks
    LEFT SEMI JOIN (
        SELECT toUInt64(chain_id) AS checked_chain, argMax(block_number, ({{ version }}, block_number)) AS last_block
        FROM {{ job.checkpoints }} GROUP BY checked_chain
    ) AS checkpoints ON chain = checked_chain
    WHERE block <= last_block
) AS canonical ON {{ '_evm_block_number' if job.table.types else 'toUInt64(_evm_block_number)' }} = canonical.block AND toUInt64(_evm_chain_id) = canonical.chain
    AND {{ evm_decode._bytes('_evm_block_hash', 32) }} = canonical.hash
{% endif %}
{% endmacro %}
