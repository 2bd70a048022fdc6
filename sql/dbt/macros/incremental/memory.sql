{# The table _evm_model_runs, beside the models, has a row for each call of a decoding macro: the marks that its last
   run left, and a digest of each contract's ABIs. It only saves work. The marks count while the model's table is as
   that run left it, and otherwise the table itself is asked. #}

{% macro _memory() %}
    {{ return(api.Relation.create(schema=this.schema, identifier='_evm_model_runs')) }}
{% endmacro %}


{# A query of one column of the job's row. The `next` row is that of a run which has not ended. #}
{% macro _recall(job, column, is_next=false) -%}
    SELECT argMax({{ column }}, recorded_at) FROM {{ evm_decode._memory() }}
    WHERE model = {{ evm_decode._literal(this.identifier) }} AND call = {{ evm_decode._literal(job.id) }} AND is_next = {{ is_next | int }}
{%- endmacro %}


{# `marks` is none if the run left none. An empty uuid is that of a first run which was interrupted. #}
{% macro _remembered(job, stored) %}
    {% if not run_query('EXISTS TABLE ' ~ evm_decode._memory())[0][0] %}
        {{ return(none) }}
    {% endif %}
    {% set table = evm_decode._catalogue_entry(stored.table) %}
    {% for text in evm_decode._ask_exactly(evm_decode._recall(job, 'facts')) | map('first') if text %}
        {% set facts = fromjson(text) %}
        {% if facts.uuid in ['', table.uuid] %}
            {{ return({'marks': facts.marks, 'is_current': facts.uuid and facts.marks is not none and table.size and facts.size == table.size}) }}
        {% endif %}
    {% endfor %}
    {{ return(none) }}
{% endmacro %}


{% macro _record(job, facts, contracts, is_next=false) %}
    {% do run_query('INSERT INTO ' ~ evm_decode._memory() ~ ' SELECT ' ~ evm_decode._literals([this.identifier, job.id, tojson(facts)])
        ~ ', ' ~ is_next | int ~ ', now64(9), * FROM (' ~ contracts ~ ')' ~ evm_decode._write_settings()) %}
{% endmacro %}


{# The contracts are noted before any row is written, so that one which arrives meanwhile is new to the next run. #}
{% macro _begin_memory(job) %}
    {% if not run_query('EXISTS TABLE ' ~ evm_decode._memory())[0][0] %}
        {% do run_query('CREATE TABLE IF NOT EXISTS ' ~ evm_decode._memory() ~ ' (model String, call String, facts String, is_next UInt8,'
            ~ ' recorded_at DateTime64(9), contracts Array(Tuple(String, UInt64))) ENGINE = ReplacingMergeTree(recorded_at) ORDER BY (model, call, is_next)'
            ~ " COMMENT 'What the last runs of evm_decode models left' SETTINGS distributed_ddl_output_mode = '" ~ evm_decode._pinned_settings().writes.distributed_ddl_output_mode ~ "'") %}
    {% endif %}
    {% do evm_decode._record(job, {}, evm_decode._contract_digests(job.abis, job.plan), true) %}
    {% if load_relation(this) is none %}
        {% do evm_decode._record(job, {'uuid': '', 'size': '', 'marks': {}}, evm_decode._recall(job, 'contracts', true)) %}
    {% endif %}
{% endmacro %}


{% macro _end_memory(job, marks) %}
    {% set table = evm_decode._catalogue_entry(this) %}
    {% do evm_decode._record(job, {'uuid': table.uuid, 'size': table.size, 'marks': marks}, evm_decode._recall(job, 'contracts', true)) %}
{% endmacro %}


{# A query of the contracts that came, went or got another ABI since the last run. With no memory of one, they are
   those that the table lacks, or has undecoded rows of. #}
{% macro _changed_contracts(job) %}
{% set listed = 'SELECT arrayJoin((' ~ evm_decode._recall(job, 'contracts', true) ~ ')) AS pair' %}
{% if job.memory %}
SELECT DISTINCT pair.1 AS contract
FROM ({{ listed }}, 1 AS side UNION ALL SELECT arrayJoin(({{ evm_decode._recall(job, 'contracts') }})), 2)
GROUP BY pair HAVING min(side) = max(side)
{% else %}
SELECT pair.1 AS contract FROM ({{ listed }})
WHERE contract != '' AND {% if job.stored.contract %}contract NOT IN (
    SELECT {{ evm_decode._bytes(job.stored.contract, 20) }} AS stored FROM {{ this }}
    GROUP BY stored HAVING min({{ 'ifNull(' ~ job.stored.name ~ ", '') != ''" if job.stored.name else '1' }})
){% else %}0{% endif %}
{% endif %}
{% endmacro %}
