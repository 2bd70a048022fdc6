{% from "fronts.sql" import jobs, check_extra_columns %}

{# The contracts that the options pick, or nothing for all. #}
{% macro contracts(jobs) %}
{% if addresses %}
{{ evm_decode._address_list(addresses) }}
{% endif %}
{{ 'UNION ALL' if addresses and contract_types }}
{% if contract_types %}
{% set types = 'contract_type IN (' ~ evm_decode._literals(contract_types) ~ ')' %}
{% if can_look %}
    {% do evm_decode._check_contract_types(none, contract_types, 'contracts_registry', 'contracts_factory_registry') %}
{% endif %}
SELECT {{ evm_decode._typed_address('address') }} AS contract FROM contracts_registry WHERE {{ types }}
UNION ALL
SELECT {{ evm_decode._bytes('address', 20) }}
FROM {{ '(' ~ evm_decode._children_in_logs(jobs[0]) ~ ')' if options.logs else 'factory_children' }} WHERE {{ types }}
{% endif %}
{% endmacro %}


{# Calls back with the job and the plan of each typed view. #}
{% macro each_plan() %}
{% set each = caller %}
{% call(jobs) jobs(options) %}
{% set picked = contracts(jobs) | trim %}
{{ check_extra_columns(options.extra_columns, ['block_hash'] + evm_decode._typed_extra_columns(jobs[-1]) | list) }}
{% for job in jobs %}
    {% set kind = job.table.kind %}
    {% set job = dict(job, contracts=picked, is_sparse=false,
        extra_columns=options.extra_columns | unique | select('in', evm_decode._typed_extra_columns(job)) | list) %}
    {% set suffix = {'logs': '', 'transactions': '_call', 'traces': '_trace'}[kind] %}
    {% for plan in plans('event' if kind == 'logs' else 'function', suffix, evm_decode._names_beside_parameters(job)) %}
        {% do evm_decode._warn_if_ambiguous(none, plan) %}
        {% if not standalone or not plan.abi %}
{{ each(job, plan) }}
        {% elif '_evm_decoded' in plan.condition %}
            {% do evm_decode._warn(none, 'left out ' ~ plan.view ~ ', whose rows only the UDF can tell') %}
        {% else %}
            {% do evm_decode._warn(none, plan.view ~ ' lacks ' ~ plan.columns | selectattr('needs_decoder') | map(attribute='name') | join(', ') ~ ', which only the UDF can decode') %}
{{ each(job, dict(plan, abi=none, columns=plan.columns | rejectattr('needs_decoder') | list)) }}
        {% endif %}
    {% endfor %}
{% endfor %}
{% endcall %}
{% endmacro %}
