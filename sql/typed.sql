{# A typed view for each entry of one ABI, and beside each a description of it as JSON. #}
{% from "fronts.sql" import statement, views %}
{% set tables = evm_decode._described(options, target.cluster) %}
{% do evm_decode._check_extra_columns(options.extra_columns, ['block_hash'] + evm_decode._typed_extra_columns(tables.values() | last) | list) %}
{% set abis = {} if standalone or 'logs' not in tables else evm_decode._registry(options, tables) %}

{# The contracts that the options pick, or nothing for all. #}
{% set contracts %}
    {{ evm_decode._address_list(addresses) if addresses }}
    {{ 'UNION ALL' if addresses and contract_types }}
    {% if contract_types %}
    {% do evm_decode._check_contract_types(none, contract_types, 'contracts_registry', 'contracts_factory_registry') %}
    {% set types = 'contract_type IN (' ~ evm_decode._literals(contract_types) ~ ')' %}
    SELECT {{ evm_decode._typed_address('address') }} AS contract FROM contracts_registry WHERE {{ types }}
    UNION ALL
    SELECT {{ evm_decode._bytes('address', 20) }} FROM {{ evm_decode._children_of(tables.logs) if 'logs' in tables else 'factory_children' }} WHERE {{ types }}
    {% endif %}
{% endset %}

{% macro typed_views(table, plan, extra_columns) %}
{% call(suffix) views(plan.view) %}
{% set blocks, wanted = evm_decode._range(table, suffix) %}
{{ evm_decode._typed(table, plan, abis, contracts | trim, extra_columns, blocks, wanted, options.include_failed) }}
{% endcall %}
{% call statement('schema', plan.view) %}
{
    "name": {{ plan.view | tojson }},
    "signature": {{ plan.signature | tojson }},
    "{{ 'topic0' if table.kind == 'logs' else 'selector' }}": {{ (plan.selector and '0x' ~ plan.selector) | tojson }},
    "columns": [
        {% for name, type, _ in evm_decode._leading_columns(table) %}
        {{ ',' if not loop.first }} {"name": "{{ name }}", "type": "{{ type }}", "abi_type": null}
        {% endfor %}
        {% for column in plan.columns %}
        , {"name": {{ column.name | tojson }}, "type": {{ column.type | tojson }}, "abi_type": {{ column.abi_type | tojson }}}
        {% endfor %}
        {% for name in extra_columns %}
        , {"name": "{{ name }}", "type": "{{ evm_decode._typed_extra_columns(table)[name][0] }}", "abi_type": null}
        {% endfor %}
    ]
}
{% endcall %}
{% endmacro %}

{% for kind, table in tables.items() %}
    {% set extra_columns = options.extra_columns | unique | select('in', evm_decode._typed_extra_columns(table)) | list %}
    {% set suffix = {'logs': '', 'transactions': '_call', 'traces': '_trace'}[kind] %}
    {% for plan in plans('event' if kind == 'logs' else 'function', suffix, evm_decode._names_beside_parameters(table, extra_columns)) %}
        {% do evm_decode._warn_if_ambiguous(none, plan) %}
        {% if not standalone or not plan.abi %}
            {{ typed_views(table, plan, extra_columns) }}
        {% elif '_evm_decoded' in plan.condition %}
            {% do evm_decode._warn(none, 'left out ' ~ plan.view ~ ', whose rows only the UDF can tell') %}
        {% else %}
            {% do evm_decode._warn(none, plan.view ~ ' lacks ' ~ plan.columns | selectattr('needs_decoder') | map(attribute='name') | join(', ')
                ~ ', which only the UDF can decode') %}
            {{ typed_views(table, dict(plan, abi=none, columns=plan.columns | rejectattr('needs_decoder') | list), extra_columns) }}
        {% endif %}
    {% endfor %}
{% endfor %}
