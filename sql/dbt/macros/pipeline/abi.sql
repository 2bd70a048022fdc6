{# Stage 3, abi: gives each row the few ABI entries that it can match, as _evm_abi, in two look-ups.
   Address, chain and block give a key for the contract's sources, and key and selector the entries. #}
{% macro _with_abi(job, rows) %}
    {% set kind = 'event' if job.table.kind == 'logs' else 'function' %}
    {% set rows = evm_decode._with_excerpt(job, evm_decode._with_abi_key(job, rows), kind, '_evm_') %}
    {% set rows = evm_decode._with_excerpt(job, rows, 'error', '_evm_error_') if job.decodes_reverts else rows %}
    {{ return(evm_decode._with_any_abi(job, rows, kind) if job.all_contracts else rows) }}
{% endmacro %}


{# Leaves out the rows of other contracts, unless all are asked for. #}
{% macro _with_abi_key(job, rows) %}
{% set has_one_abi = job.abi or job.abi_source %}
SELECT placed.*,
    {{ evm_decode._selector_start(job) }} AS _evm_start,
    {% if job.decodes_reverts %}
    {{ evm_decode._selector_start(job, '_evm_output') }} AS _evm_error_start,
    {% endif %}
    {% if has_one_abi %}
    materialize(toUInt64(0)) AS _evm_abi_key
    {% elif job.abi_versions %}
    {# Chain -1 stands for all that no version of the contract names. #}
    if(empty(periods), usual_key, arrayLast(_evm_period -> (_evm_period.1 = -1 OR _evm_period.1 = ifNull(_evm_chain_id, 0))
        AND _evm_period.2 <= ifNull(_evm_block_number, 0), periods).3) AS _evm_abi_key
    {% else %}
    usual_key AS _evm_abi_key
    {% endif %}
FROM ({{ rows }}) AS placed
{% if not has_one_abi %}
{# A SEMI join would filter as the table is read, which FINAL may do on one thread. An older
   server keeps it, as 24.8 pushes a view's WHERE through no other. #}
{% set filters_later = job.table.dedup == 'final' and job.table.engine.has_snapshots and not job.all_contracts %}
LEFT {{ 'ANY' if job.all_contracts or filters_later else 'SEMI' }} JOIN ({{ evm_decode._contracts(job) }}) AS contracts
    ON {{ evm_decode._bytes('_evm_address', 20) }} = contract
{{ 'WHERE materialize(usual_key) != 0' if filters_later else '' }}
{% endif %}
{% endmacro %}


{# A row whose selector the ABI lacks takes the excerpt before it. Each has the anonymous events too,
   so that needs no second look-up. #}
{% macro _with_excerpt(job, rows, kind, prefix) %}
SELECT *{% if not job.all_contracts %}, {{ prefix }}excerpt AS {{ prefix }}abi{% endif %} FROM ({{ rows }}) AS keyed
ASOF LEFT JOIN ({{ evm_decode._excerpts(job, kind, prefix) }}) AS excerpts ON _evm_abi_key = {{ prefix }}key AND {{ prefix }}start >= {{ prefix }}from
{% endmacro %}
