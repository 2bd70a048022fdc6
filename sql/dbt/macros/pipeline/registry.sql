{# What stage 3 looks up. The registry's rows go to the UDF as JSON, each an array that starts with a
   tag, and come back as two small tables. src/udf/registry has the rules. #}

{# A query of one such row for each group. Values that many rows share are sent once. #}
{% macro _registry_rows(tag, table, shared, gathered=[], condition='1') %}
SELECT toJSONString(arrayConcat(['{{ tag }}'{% for sql in shared %}, ifNull(concat({{ sql }}, ''), '') AS _evm_cell{{ loop.index }}{% endfor %}]
    {%- if gathered %}, group{{ 'Uniq' if tag == 'filed' else '' }}ArrayArray([{% for sql in gathered %}{{ ', ' if not loop.first else '' }}ifNull(concat({{ sql }}, ''), ''){% endfor %}]){% endif %})) AS row
FROM {{ table }}{{ ' WHERE ' ~ condition if condition != '1' else '' }}
{% if shared %}
GROUP BY {% for sql in shared %}{{ ', ' if not loop.first else '' }}_evm_cell{{ loop.index }}{% endfor %}

{% endif %}
{% endmacro %}


{# The contracts of a table, and whose ABI each uses. #}
{% macro _listed(table, address='address', source='abi_source_address', condition='1') %}
    {{ return(evm_decode._registry_rows('listed', table, [source], [address], condition)) }}
{% endmacro %}


{% macro _ask_registry(question, kind, queries) %}
(
    SELECT _evm_registry('{{ question }}', '{{ kind }}', arrayStringConcat(groupArray(row))) AS pairs
    FROM ({{ queries | select | join('\nUNION ALL\n') }})
)
ARRAY JOIN pairs AS pair
{% endmacro %}


{# The rows that say which ABI sources the contracts of job.listed have. A query needs them two or three
   times, but plans and reads a scalar subquery only once. #}
{% macro _listings(job) %}
    {% set columns = ['address', 'abi_source_address', 'chain_id', 'from_block', 'to_block'] %}
    {% set versions = ' UNION ALL ' ~ evm_decode._registry_rows('version', job.abi_versions, columns) if job.abi_versions else '' %}
    {{ return(['SELECT arrayJoin((SELECT groupArray(row) FROM (' ~ job.listed ~ versions ~ '))) AS row']) }}
{% endmacro %}


{# Each contract as bytes, with a key for its sources. If it has versions, periods has a chain, a first
   block and a key for each stretch of its history. #}
{% macro _contracts(job) %}
SELECT pair.1 AS contract, reinterpretAsUInt64(pair.2) AS usual_key,
    JSONExtract(substring(pair.2, 9), 'Array(Tuple(Int64, UInt64, UInt64))') AS periods
FROM {{ evm_decode._ask_registry('contracts', 'event', evm_decode._listings(job)) }}
{% endmacro %}


{% macro _contract_addresses(job) -%}
    SELECT pair.1 AS contract FROM {{ evm_decode._ask_registry('contracts', 'event', evm_decode._listings(job)) }}
{%- endmacro %}


{# For each key and start of a selector, the few entries that such a row can match. Bit n of fits says
   that one of them has n topics. An ABI or a source that the job gives for all rows has the key 0. #}
{% macro _excerpts(job, kind, prefix='_evm_') %}
{% if job.abi %}
    {% set queries = ["SELECT toJSONString(['abi', " ~ job.abi ~ ']) AS row'] %}
{% else %}
    {% set queries = [evm_decode._entries(job, kind)]
        + (["SELECT toJSONString(['all', " ~ job.abi_source ~ ']) AS row'] if job.abi_source else evm_decode._listings(job)) %}
{% endif %}
SELECT reinterpretAsUInt64(pair.1) AS {{ prefix }}key, reinterpretAsUInt64(substring(pair.1, 9)) AS {{ prefix }}from,
    reinterpretAsUInt8(substring(pair.1, 17)) AS {{ prefix }}fits, pair.2 AS {{ prefix }}excerpt
FROM {{ evm_decode._ask_registry('excerpts', kind, queries) }}
{% endmacro %}


{% macro _entries(job, kind) %}
    {% set columns = {
        'event': ['event_name', evm_decode._optional('anonymous', "''"), 'params', "''"],
        'function': ['function_name', "''", 'input_params', evm_decode._optional('output_params', "''")],
        'error': ['error_name', "''", 'params', "''"],
    }[kind] %}
    {% set owners = ['contract_address', evm_decode._optional('implementation_address', "''")] %}
    {{ return(evm_decode._registry_rows('entry', job.signatures[kind], columns, owners) if job.signatures.get(kind) else none) }}
{% endmacro %}


{# selector and name of each entry that the job's contracts have. #}
{% macro _named_selectors(job, kind) %}
SELECT entry.1 AS selector, extract(entry.2, '^.(?:"[a-z]+ |."type":"[a-z]+","name":")([^("]*)') AS name
FROM (SELECT DISTINCT _evm_excerpt FROM ({{ evm_decode._excerpts(job, kind) }}))
ARRAY JOIN _evm_abi_excerpts('{{ kind }}', _evm_excerpt) AS entry
WHERE selector != ''
{% endmacro %}


{# Addresses in hex, as a query of their bytes. #}
{% macro _address_list(addresses) -%}
    SELECT unhex(arrayJoin([{{ evm_decode._literals(addresses) }}])) AS contract
{%- endmacro %}


{# A type that no contract has is a typing error if it is close to one that some have, and not just
   another version of it. Otherwise its contracts may be still to come. #}
{% macro _check_contract_types(caller_name, types, registry, factories=none) %}
    {% set query %}
        SELECT wanted, arrayStringConcat(arraySort(known), ', '), 
            toString(arrayExists(t -> editDistance(lower(t), lower(wanted)) <= 2 AND extractAll(t, '[0-9]') = extractAll(wanted, '[0-9]'), known))
        FROM (
            SELECT groupUniqArrayIf(type, type != '') AS known FROM (
                SELECT ifNull(toString(contract_type), '') AS type FROM {{ registry }}
                {% if factories %}UNION ALL SELECT ifNull(toString(child_contract_type), '') FROM {{ factories }}{% endif %}
            )
        )
        ARRAY JOIN [{{ evm_decode._literals(types) }}] AS wanted
        WHERE NOT has(known, wanted)
    {% endset %}
    {% set unknown = evm_decode._ask(query) %}
    {% for row in unknown %}
        {% set message = "no contract has the type '" ~ row[0] ~ "'; the types are: " ~ (row[1] or 'none so far') %}
        {% if row[2] == '1' and unknown | length == types | length %}
            {% do evm_decode._fail(caller_name, message) %}
        {% endif %}
        {% do evm_decode._warn(caller_name, message) %}
    {% endfor %}
{% endmacro %}
