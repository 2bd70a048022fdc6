{# Checks of arguments and of the warehouse. Each failure says what to do. #}

{% macro _fail(macro, message) %}
    {% do exceptions.raise_compiler_error('evm_decode.' ~ macro ~ ': ' ~ message) %}
{% endmacro %}


{% macro _refuse_unknown(macro, arguments) %}
    {% if arguments %}
        {% do evm_decode._fail(macro, 'unknown argument ' ~ arguments | join(', ') ~ '; docs/dbt.md lists the arguments') %}
    {% endif %}
{% endmacro %}


{% macro _as_list(value) %}
    {% if value is none or value is undefined or value == '' %}
        {{ return([]) }}
    {% endif %}
    {{ return(value | list if value is iterable and value is not string and value is not mapping else [value]) }}
{% endmacro %}


{% macro _addresses(macro, argument, value) %}
    {% set addresses = [] %}
    {% for address in evm_decode._as_list(value) %}
        {% if address is number %}
            {% do evm_decode._fail(macro, argument ~ ' was read as a number; put the address in quotes') %}
        {% elif address is not string or not modules.re.fullmatch('(?i)(0x)?[0-9a-f]{40}', address | trim) %}
            {% do evm_decode._fail(macro, argument ~ " must be an address of 40 hex digits, but got '" ~ address ~ "'") %}
        {% endif %}
        {% do addresses.append((address | trim | lower)[-40:]) %}
    {% endfor %}
    {{ return(addresses | unique | list) }}
{% endmacro %}


{# Returns YYYY-MM-DD HH:MM:SS. #}
{% macro _moment(macro, argument, value) %}
    {% set found = modules.re.fullmatch(
        '(\\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\\d|3[01]))(?:[ T](\\d\\d:\\d\\d)(:\\d\\d)?(?:\\.0+)?(?:Z|\\+00:00)?)?', value | string | trim
    ) %}
    {% if not found %}
        {% do evm_decode._fail(macro, argument ~ " must be a date such as 2024-01-31, but got '" ~ value ~ "'") %}
    {% endif %}
    {{ return(found.group(1) ~ ' ' ~ (found.group(2) or '00:00') ~ (found.group(3) or ':00')) }}
{% endmacro %}


{# The first day of each month from start to end, and of the month after. #}
{% macro _months(macro, start, end) %}
    {% set numbers = [] %}
    {% for name, value in [('start_month', start), ('end_month', end)] %}
        {% set found = modules.re.fullmatch('(\\d{4})-(0[1-9]|1[0-2])-01', value | string | trim) %}
        {% if not found %}
            {% do evm_decode._fail(macro, 'start_month and end_month go together, each as YYYY-MM-01, but ' ~ name ~ " is '" ~ value ~ "'") %}
        {% endif %}
        {% do numbers.append(found.group(1) | int * 12 + found.group(2) | int - 1) %}
    {% endfor %}
    {% if numbers[0] > numbers[1] %}
        {% do evm_decode._fail(macro, 'start_month ' ~ start ~ ' is after end_month ' ~ end) %}
    {% endif %}
    {% set months = [] %}
    {% for number in range(numbers[0], numbers[1] + 2) %}
        {% do months.append('%04d-%02d-01' | format(number // 12, number % 12 + 1)) %}
    {% endfor %}
    {{ return(months) }}
{% endmacro %}


{% macro _model_node(macro, name) %}
    {% for node in graph.nodes.values() if node.name == name and node.resource_type in ['model', 'seed'] %}
        {{ return(node) }}
    {% endfor %}
    {% do evm_decode._fail(macro, "the project has no model named '" ~ name ~ "'") %}
{% endmacro %}


{# False for what cannot be queried on its own: text, an ephemeral model, a table that is not built yet. #}
{% macro _can_query(relation) %}
    {{ return(
        execute and relation is not string and relation.schema and not relation.is_cte
        and model.resource_type != 'unit_test' and load_relation(relation) is not none
    ) }}
{% endmacro %}


{% macro _column_names(relation) %}
    {{ return(adapter.get_columns_in_relation(relation) | map(attribute='name') | list) }}
{% endmacro %}


{% macro _require_functions(macro) %}
    {% if execute %}
        {% set found = run_query(
            "SELECT countIf(name = '_evm_abi_excerpts'), countIf(name = '_evm_standard_abis') FROM system.functions"
        )[0] %}
        {% if not found[0] or not found[1] %}
            {% do evm_decode._fail(macro, 'the evm-decode functions are not installed. '
                ~ ('' if found[0] else 'Run `evm-decode install` on each ClickHouse server, then SYSTEM RELOAD FUNCTIONS. ')
                ~ 'Run `evm-decode sql functions | clickhouse client`.') %}
        {% endif %}
    {% endif %}
{% endmacro %}
