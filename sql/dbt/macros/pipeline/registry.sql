{# What stage 3 looks up. The registry's rows go to the UDF as JSON, each an array that starts with a tag, and come
   back as small tables. src/resolve has the rules. These macros take `abis`, whose keys are all optional:
     listed              a query of such rows for the contracts to decode; `contracts`, a cheaper one of their bytes
     lists_owners        listed has each contract that has signatures
     signatures          the table of entries for each of event, function and error
     versions            the table abi_versions
     upgrades            a scan's view proxy_upgrades, as the description of its logs has it
     abi, source         as a SQL string, one ABI or one contract's for all rows
     all_contracts       decode the others too, by the table `public_signatures` if that is given
     labels              a query of `contract`, `name` and `type` #}

{# A query of one such row for each group. Values that many rows share are sent once. #}
{% macro _registry_rows(tag, table, shared, gathered=[], condition='1') %}
SELECT toJSONString(arrayConcat(
    ['{{ tag }}'{% for sql in shared %}, ifNull(concat({{ sql }}, ''), '') AS _evm_cell{{ loop.index }}{% endfor %}]
    {% for sql in gathered %}
    {{ (', groupUniqArrayArray([' if tag in ['filed', 'owns'] else ', groupArrayArray([') if loop.first else ',' }}
        ifNull(concat({{ sql }}, ''), ''){{ '])' if loop.last }}
    {% endfor %}
)) AS row
FROM {{ table }} WHERE {{ condition }}
{% for sql in shared %}{{ 'GROUP BY ' if loop.first else ', ' }}_evm_cell{{ loop.index }}{% endfor %}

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

{# The rows that say which ABI sources the contracts have. A query needs them two or three times, but plans and
   reads a scalar subquery only once. #}
{% macro _listings(abis) %}
SELECT arrayJoin((SELECT groupArray(row) FROM (
    {{ abis.listed }}
    {% for table in abis.signatures.values() if table and not abis.lists_owners %}
    UNION ALL
    {{ evm_decode._registry_rows('owns', table, [], ['contract_address']) }}
    {% endfor %}
    {% if abis.versions %}
    UNION ALL
    {{ evm_decode._registry_rows('version', abis.versions, ['address', 'abi_source_address', 'chain_id', 'from_block', 'to_block']) }}
    {% endif %}
    {% if abis.upgrades %}
    UNION ALL
    {{ evm_decode._upgrade_rows(abis) }}
    {% endif %}
))) AS row
{% endmacro %}

{# What a scan has seen of proxies, and which implementations have an ABI. #}
{% macro _upgrade_rows(abis) %}
{{ evm_decode._registry_rows('upgrade', abis.upgrades, ['proxy', 'chain_id', 'block_number', 'log_index', 'kind', 'target_address']) }}
{% for kind, names in {'event': ['event_name'], 'function': []}.items() if abis.signatures.get(kind) %}
UNION ALL
{{ evm_decode._registry_rows('events', abis.signatures[kind], ['contract_address', evm_decode._optional('implementation_address', "''")], names) }}
{% endfor %}
{% endmacro %}

{# Each contract as bytes, with a key for its sources. If it has versions or upgrades, periods has a chain, a first
   block, a key and a first log index for each stretch of its history. An odd key puts its rows in doubt. #}
{% macro _contracts(abis, question='contracts', more=[]) %}
SELECT pair.1 AS contract, reinterpretAsUInt64(pair.2) AS usual_key,
    JSONExtract(substring(pair.2, 9), 'Array(Tuple(Int64, UInt64, UInt64, UInt64))') AS periods
FROM {{ evm_decode._ask_registry(question, 'event', [evm_decode._listings(abis)] + more) }}
{% endmacro %}

{# The same for the event of a typed view, or none if no version can matter. The key is 1 where a version indexes or
   orders that event's parameters otherwise, and 2 where it has this form alone. #}
{% macro _verdicts(abis, plan) %}
    {% set versioned = [abis.versions and 'SELECT toString(address) AS address FROM ' ~ abis.versions,
        abis.upgrades and 'SELECT toString(proxy) AS address FROM ' ~ abis.upgrades] | select | join(' UNION ALL ') %}
    {% set abis = dict(abis, listed=evm_decode._listed('(' ~ versioned ~ ')', source="''"), lists_owners=true) %}
    {{ return(versioned and plan.topic_count and plan.selector and evm_decode._contracts(abis, 'verdicts', [
        evm_decode._entries(abis, 'event', 'event_name = ' ~ evm_decode._literal(plan.name)),
        "SELECT toJSONString(['abi', " ~ evm_decode._literal(plan.named_abi) ~ ']) AS row',
    ]) ~ 'WHERE hasAny(periods.3, ' ~ ([1, 2] if plan.is_ambiguous else [1]) ~ ')') }}
{% endmacro %}

{% macro _contract_addresses(abis) -%}
    {{ abis.contracts or 'SELECT pair.1 AS contract FROM ' ~ evm_decode._ask_registry('contracts', 'event', [evm_decode._listings(abis)]) }}
{%- endmacro %}

{# For each key and start of a selector, the few entries that such a row can match. Bit n of fits says that one of
   them has n topics. An ABI or a source for all rows has the key 0. #}
{% macro _excerpts(abis, kind, prefix='_evm_') %}
{% set queries = ["SELECT toJSONString(['abi', " ~ abis.abi ~ ']) AS row'] if abis.abi else [evm_decode._entries(abis, kind),
    "SELECT toJSONString(['all', " ~ abis.source ~ ']) AS row' if abis.source else evm_decode._listings(abis)] %}
SELECT reinterpretAsUInt64(pair.1) AS {{ prefix }}key, reinterpretAsUInt64(substring(pair.1, 9)) AS {{ prefix }}from,
    reinterpretAsUInt8(substring(pair.1, 17)) AS {{ prefix }}fits, pair.2 AS {{ prefix }}excerpt
FROM {{ evm_decode._ask_registry('excerpts', kind, queries) }}
{% endmacro %}

{# The same for a row of any contract, by its count of topics. #}
{% macro _shared_entries(abis, kind, name) %}
SELECT reinterpretAsUInt64(pair.1) AS {{ name }}_count, reinterpretAsUInt64(substring(pair.1, 9)) AS {{ name }}_start,
    reinterpretAsUInt8(substring(pair.1, 17)) AS {{ name }}_is_catalogued, pair.2 AS {{ name }}
FROM {{ evm_decode._ask_registry('shared', kind, [evm_decode._entries(abis, kind)]) }}
{% endmacro %}

{% macro _entries(abis, kind, condition='1') %}
    {% set columns = {
        'event': ['event_name', evm_decode._optional('anonymous', "''"), 'params', "''"],
        'function': ['function_name', "''", 'input_params', evm_decode._optional('output_params', "''")],
        'error': ['error_name', "''", 'params', "''"],
    }[kind] %}
    {% set owners = ['contract_address', evm_decode._optional('implementation_address', "''")] %}
    {{ return(abis.signatures.get(kind) and evm_decode._registry_rows('entry', abis.signatures[kind], columns, owners, condition)) }}
{% endmacro %}

{# Addresses in hex, as a query of their bytes. #}
{% macro _address_list(addresses) -%}
    SELECT unhex(arrayJoin([{{ evm_decode._literals(addresses) }}])) AS contract
{%- endmacro %}

{# A type that no contract has is a typing error if it is close to one that some have, and not just another version
   of it. Otherwise its contracts may be still to come. #}
{% macro _check_contract_types(caller_name, types, registry, factories=none) %}
    {% set query %}
        SELECT wanted, arrayStringConcat(arraySort(known), ', '), toString(arrayExists(
            t -> editDistance(lower(t), lower(wanted)) <= 2 AND extractAll(t, '[0-9]') = extractAll(wanted, '[0-9]'), known))
        FROM (
            SELECT groupUniqArrayIf(type, type != '') AS known FROM (
                SELECT ifNull(toString(contract_type), '') AS type FROM {{ registry }}
                {{ "UNION ALL SELECT ifNull(toString(child_contract_type), '') FROM " ~ factories if factories }}
            )
        )
        ARRAY JOIN [{{ evm_decode._literals(types) }}] AS wanted WHERE NOT has(known, wanted)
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
