{# The registry's rows as the UDF takes them: each a JSON object in the column `row`, such as
       {"listed": {"source": "erc20", "chain_id": "1", "contracts": ["0x…", "0x…"]}}
   src/udf/registry/facts.rs has them all. #}

{# A query of one fact, or of one for each group of a table's rows that agree in `fields`. `lists` gather the rest, so
   that what many rows share is sent once. Both map a name to its SQL.

   The values have no aliases: some servers would name the tuple's fields by those, and the cast would then empty them. #}
{% macro _fact(name, fields, table=none, lists={}, condition=none) %}
SELECT concat('{"{{ name }}":', toJSONString(CAST(tuple(
    {% for sql in fields.values() %}
    {{ ', ' if not loop.first }}{{ evm_decode._as_text(sql) }}
    {% endfor %}
    {% for sql in lists.values() %}
    , {{ 'groupArray(' ~ evm_decode._as_text(sql) ~ ')' if sql else '[]' }}
    {% endfor %}
) AS Tuple({{ fields | join(' String, ') }} String{% for field in lists %}, {{ field }} Array(String){% endfor %}))), '}') AS row
{% if table %}
FROM {{ table }}{{ ' WHERE ' ~ condition if condition }}
GROUP BY {% for sql in fields.values() %}{{ ', ' if not loop.first }}{{ evm_decode._as_text(sql) }}{% endfor %}

{% endif %}
{% endmacro %}

{# A value of any type as text. A cast would cut a FixedString's trailing zeros. #}
{% macro _as_text(sql) -%}
    {{ sql if sql.startswith("'") else 'ifNull(concat(' ~ sql ~ ", ''), '')" }}
{%- endmacro %}

{# The facts of some queries, as one string. ClickHouse plans and reads a scalar subquery once, however often a query has
   it. As a plain string or a constant, the facts would be copied into the names of the plan's columns. #}
{% macro _gathered(queries) -%}
arrayStringConcat(materialize((SELECT groupArray(row) FROM (
    {{ queries | select | join('\nUNION ALL\n') }}
))))
{%- endmacro %}

{# All that says which ABI sources the contracts have, as one string. #}
{% macro _listings(abis) -%}
    {{ evm_decode._gathered(['SELECT row FROM ' ~ abis.views.listings if abis.views else evm_decode._listing_facts(abis)]) }}
{%- endmacro %}

{% macro _listing_facts(abis) -%}
    {%- set owned = abis.signatures or {} -%}
    {{ [
        abis.lists_owners and 'SELECT \'{"lists_owners":true}\' AS row',
        abis.listed,
        owned.get('event') and evm_decode._filed(owned.event, abis.upgrades and 'event_name'),
        owned.get('function') and evm_decode._filed(owned.function),
        owned.get('error') and not abis.lists_owners and evm_decode._filed(owned.error),
        abis.versions and evm_decode._fact('version', {'contract': 'address', 'source': 'abi_source_address',
            'chain_id': 'chain_id', 'from_block': 'from_block', 'to_block': 'to_block'}, abis.versions),
        abis.upgrades and evm_decode._fact('upgrade', {'proxy': 'proxy', 'chain_id': 'chain_id', 'block': 'block_number',
            'log_index': 'log_index', 'kind': 'kind', 'target': 'target_address'}, abis.upgrades),
    ] | select | join('\nUNION ALL\n') }}
{%- endmacro %}

{# The contracts of a table, and whose ABI each uses. #}
{% macro _listed(table, address='address', source='abi_source_address', condition=none, chain=none) %}
    {{ return(evm_decode._fact('listed', {'source': source, 'chain_id': chain or evm_decode._optional('chain_id', '0')},
        table, {'contracts': address}, condition)) }}
{% endmacro %}

{# Addresses in hex, each with its own ABI. #}
{% macro _listed_addresses(addresses) %}
    {{ return('SELECT ' ~ evm_decode._literal('{"listed":{"source":"","chain_id":"0","contracts":["' ~ addresses | join('","') ~ '"]}}') ~ ' AS row') }}
{% endmacro %}

{# The sources to try for a contract that has no entries otherwise. #}
{% macro _spare_sources(table, column) %}
    {{ return(evm_decode._fact('spare', {'source': column}, table)) }}
{% endmacro %}

{# The ABIs that a table of signatures has. Only upgrades need the names of their events. #}
{% macro _filed(table, event_name=none) %}
    {{ return(evm_decode._fact('filed', {
        'contract': 'contract_address',
        'implementation': evm_decode._optional('implementation_address', "''"),
        'chain_id': evm_decode._optional('chain_id', '0'),
    }, table, {'event_names': event_name})) }}
{% endmacro %}

{# The entries of one kind, each with the ABIs that have it, or nothing if there is no such table. #}
{% macro _entries(abis, kind, condition=none) %}
    {% if abis.views and not condition %}
        {{ return('SELECT row FROM ' ~ abis.views[kind]) }}
    {% endif %}
    {% set fields = {
        'event': {'name': 'event_name', 'anonymous': evm_decode._optional('anonymous', "''"), 'inputs': 'params', 'outputs': "''"},
        'function': {'name': 'function_name', 'anonymous': "''", 'inputs': 'input_params', 'outputs': evm_decode._optional('output_params', "''")},
        'error': {'name': 'error_name', 'anonymous': "''", 'inputs': 'params', 'outputs': "''"},
    }[kind] %}
    {% set owners = {
        'contracts': 'contract_address',
        'implementations': evm_decode._optional('implementation_address', "''"),
        'chain_ids': evm_decode._optional('chain_id', '0'),
    } %}
    {{ return(abis.signatures.get(kind) and evm_decode._fact('entry', fields, abis.signatures[kind], owners, condition)) }}
{% endmacro %}
