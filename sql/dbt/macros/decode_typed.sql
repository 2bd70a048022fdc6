{# A SELECT of one event's logs, or of one function's calls, with the columns of its typed view.
   Other keywords are those of decode_logs and decode_calls. See docs/dbt.md. #}
{% macro decode_typed(source_table=none, abi=none, event=none, function=none, decimal_columns=false, is_traces=none) %}
    {% set name = 'decode_typed' %}
    {% if abi is none or (event is none) == (function is none) %}
        {% do evm_decode._fail(name, 'pass abi, and the name or the signature of either an event or a function') %}
    {% endif %}
    {% set given = evm_decode._picked_arguments(name, kwargs, ['incremental_column', 'extra_columns']) %}
    {% do given.update(source_table=source_table, abi=abi, entry=event or function, decimal_columns=decimal_columns,
        all_addresses=not (given.contract_address or given.contract_address_ref)) %}
    {{ return(evm_decode._model_sql(name, 'logs' if event else evm_decode._kind_of_calls(source_table, is_traces), given)) }}
{% endmacro %}


{# The UDF makes the plans, so that they are the program's own. #}
{% macro _typed_plan(job, wanted, decimal_columns) %}
    {% set request = {
        'kind': 'event' if job.table.kind == 'logs' else 'function', 'prefix': '', 'suffix': '',
        'other_columns': evm_decode._names_beside_parameters(job.table, job.extra_columns),
        'decimal_columns': decimal_columns == true,
    } %}
    {% set plans = [] %}
    {% for row in evm_decode._ask('SELECT arrayJoin(_evm_typed_plans(' ~ evm_decode._literal(tojson(request)) ~ ', ' ~ job.abis.abi ~ '))') %}
        {% do plans.append(fromjson(row[0])) %}
    {% endfor %}
    {% set found = [] %}
    {% for plan in plans if wanted | replace(' ', '') in [plan.name, plan.signature, plan.view] %}
        {% do found.append(plan) %}
    {% endfor %}
    {% if found | length != 1 %}
        {% do evm_decode._fail(job.macro, wanted ~ (' fits several entries' if found else ' is not in the ABI') ~ '; name one of: '
            ~ (found or plans) | map(attribute='view' if found else 'name') | unique | join(', ')) %}
    {% endif %}
    {% do evm_decode._warn_if_ambiguous(job.macro, found[0]) %}
    {{ return(found[0]) }}
{% endmacro %}
