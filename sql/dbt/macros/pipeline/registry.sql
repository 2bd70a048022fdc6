{# What the stage abi looks up. The registry's rows go to the UDF as facts in JSON, and come back as small tables.
   src/resolve has the rules. These macros take `abis`, whose keys are all optional:
     listed              a query of facts that list the contracts to decode; `contracts`, a cheaper one of their bytes
     lists_owners        a contract that has signatures or versions is listed by that alone
     signatures          the table of entries for each of event, function and error
     versions            the table abi_versions
     upgrades            a scan's view proxy_upgrades, as the description of its logs has it
     abi, source         as a SQL string, one ABI or one contract's for all rows
     all_contracts       decode the others too, by the table `public_signatures` if that is given
     views               views that hold those facts already: `listings`, and the entries by their kind
     labels              a query of each contract's name and type #}

{# One row for each address, as bytes, with the key of its ABI on one chain, or on all if only_chain is 0. An address
   whose ABI depends on the chain or the block has periods instead. #}
{% macro _contracts(abis) %}
SELECT found.contract AS contract, found.only_chain AS only_chain, found.abi_key AS abi_key, found.periods AS periods
FROM system.one ARRAY JOIN _evm_contracts('event', {{ evm_decode._listings(abis) }}) AS found
{% endmacro %}

{# The key for a row that was joined with those, or 0 if its address is not listed on its chain. A chain of 0 is none. #}
{% macro _abi_key(chain, block, log_index=none) -%}
    if(empty(periods), {{ 'abi_key' if chain == '0' else 'if(only_chain = 0 OR only_chain = ' ~ chain ~ ' OR ' ~ chain ~ ' = 0, abi_key, 0)' }},
        tupleElement({{ evm_decode._period_at('periods', chain, block, log_index) }}, 'abi_key'))
{%- endmacro %}

{# Those for any chain come first, so that a chain's own win. #}
{% macro _period_at(periods, chain, block, log_index=none) -%}
    arrayLast(_evm_period -> (_evm_period.is_any_chain OR _evm_period.chain_id = {{ chain }}) AND {{
        '(_evm_period.from_block, _evm_period.from_log_index) <= (' ~ block ~ ', ' ~ log_index ~ ')' if log_index
        else '_evm_period.from_block <= ' ~ block }}, {{ periods }})
{%- endmacro %}

{# The addresses that are listed on any chain. #}
{% macro _contract_addresses(abis) -%}
    {{ abis.contracts or "SELECT found.contract AS contract FROM system.one ARRAY JOIN _evm_contracts('event', "
        ~ evm_decode._listings(abis) ~ ') AS found' }}
{%- endmacro %}

{# Each address with each chain that it is listed on, or with 0 for all. #}
{% macro _contract_chains(abis) %}
SELECT contract, chain_id FROM ({{ evm_decode._contracts(abis) }})
ARRAY JOIN if(empty(periods), [only_chain], arrayDistinct(arrayMap(period -> period.chain_id,
    arrayFilter(period -> period.abi_key != 0 AND (period.is_any_chain OR period.chain_id != 0), periods)))) AS chain_id
{% endmacro %}

{# For each key and start of a selector, the few entries that such a row can match. An ABI or a source for all rows
   has the key 0. is_ambiguous says that the registry lacks the ABI of the implementation that ran. #}
{% macro _excerpts(abis, kind) %}
{% set entries = evm_decode._entries(abis, kind) %}
{% if abis.abi %}
    {% set facts = evm_decode._gathered([evm_decode._fact('abi', {'text': abis.abi})]) %}
{% elif abis.source %}
    {% set facts = evm_decode._gathered([entries, evm_decode._fact('source', {'source': abis.source})]) %}
{% else %}
    {% set facts = evm_decode._listings(abis) ~ (' || ' ~ evm_decode._gathered([entries]) if entries else '') %}
{% endif %}
SELECT found.abi_key AS abi_key, found.selector_start AS selector_start, found.topic_counts AS topic_counts,
    found.excerpt AS excerpt, found.is_ambiguous AS is_ambiguous
FROM system.one ARRAY JOIN _evm_excerpts('{{ kind }}', {{ facts }}) AS found
{% endmacro %}

{# The same for a row of any contract, by its count of topics: a registered entry, or else one of the catalogue. #}
{% macro _shared_entries(abis, kind) %}
{% set entries = evm_decode._entries(abis, kind) %}
SELECT found.topic_count AS topic_count, found.selector_start AS selector_start, found.excerpt AS excerpt,
    found.is_catalogued AS is_catalogued
FROM system.one ARRAY JOIN _evm_shared_entries('{{ kind }}', {{ evm_decode._gathered([entries]) if entries else "materialize('')" }}) AS found
{% endmacro %}

{# The contracts whose versions matter to the event of a typed view, or none if there can be none. A period's layout is
   'other' where a version indexes or orders that event's parameters otherwise, and 'this' where it has this form alone. #}
{% macro _layout_matches(abis, plan) %}
{% if not (abis.versions or abis.upgrades) or not plan.topic_count or not plan.selector %}
    {{ return(none) }}
{% endif %}
{% set versioned = dict(abis, views=none, lists_owners=true, signatures={'event': abis.signatures.get('event')},
    listed=abis.upgrades and evm_decode._listed(abis.upgrades, 'proxy', "''")) %}
{% set event = [evm_decode._entries(abis, 'event', 'event_name = ' ~ evm_decode._literal(plan.name)),
    evm_decode._fact('abi', {'text': evm_decode._literal(plan.named_abi)})] %}
SELECT found.contract AS contract, found.periods AS periods
FROM system.one ARRAY JOIN _evm_layout_matches('event', {{ evm_decode._listings(versioned) }} || {{ evm_decode._gathered(event) }}) AS found
WHERE hasAny(found.periods.layout, {{ "['other', 'this']" if plan.is_ambiguous else "['other']" }})
{% endmacro %}

{# Rows that tell no chain take every ABI of their address, so those must agree. #}
{% macro _check_chain_is_known(caller_name, abis, kind, cure) %}
    {% set entries = evm_decode._entries(abis, kind) %}
    {% if entries and not abis.abi and not abis.source %}
        {% set query %}
            SELECT found.conflict FROM system.one
            ARRAY JOIN _evm_chain_conflicts('{{ kind }}', {{ evm_decode._listings(abis) }} || {{ evm_decode._gathered([entries]) }}) AS found
            LIMIT 1
        {% endset %}
        {% for row in evm_decode._ask(query) %}
            {% do evm_decode._fail(caller_name, row[0] ~ ', and the table does not say which chain it holds; name it with ' ~ cure) %}
        {% endfor %}
    {% endif %}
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
