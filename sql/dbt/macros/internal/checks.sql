{# Checks of arguments. Each failure says what to do. #}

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


{% macro _check_arguments(macro, given) %}
    {% set has_abi = given.abi is not none %}
    {% set has_contracts = evm_decode._as_list(given.contract_address) or given.contract_address_ref %}
    {% if not given.source_table %}
        {% do evm_decode._fail(macro, 'pass the raw table as ' ~ ('tx_table' if 'calls' in macro else 'source_table')) %}
    {% elif given.all_addresses and has_contracts %}
        {% do evm_decode._fail(macro, 'all_addresses leaves no use for contract_address or contract_address_ref; remove one') %}
    {% elif given.all_addresses and not (has_abi or given.abi_source_address) %}
        {% do evm_decode._fail(macro, 'all_addresses needs one ABI for all rows; pass abi or abi_source_address') %}
    {% elif not (given.all_addresses or has_contracts) %}
        {% do evm_decode._fail(macro, 'name the contracts with contract_address or contract_address_ref, or pass all_addresses=true') %}
    {% elif given.contract_type_filter and not given.contract_address_ref %}
        {% do evm_decode._fail(macro, 'contract_type_filter picks rows of a registry; pass contract_address_ref too') %}
    {% elif has_abi and given.abi_source_address %}
        {% do evm_decode._fail(macro, 'abi and abi_source_address each give the ABI; remove one') %}
    {% elif given.get('output_json_type') not in [true, false, none] %}
        {% do evm_decode._fail(macro, "output_json_type must be true or false without quotes, but got '" ~ given.output_json_type ~ "'") %}
    {% endif %}
{% endmacro %}


{% macro _check_abi(macro, abi) %}
    {% set error = run_query("SELECT evm_inspect_call('', " ~ abi ~ ').5')[0][0] if execute else '' %}
    {% if execute and not error.startswith('no_selector') %}
        {% do evm_decode._fail(macro, 'abi must be a JSON ABI or Solidity signatures: ' ~ error) %}
    {% endif %}
{% endmacro %}


{% macro _check_event_names(job, names) %}
    {% set known = evm_decode._ask('SELECT DISTINCT name FROM (' ~ evm_decode._named_selectors(job.abis, 'event') ~ ') ORDER BY 1') | map('first') | list %}
    {% set unknown = names | reject('in', known) | list %}
    {% set message = 'event_name_filter names ' ~ unknown | join(', ') ~ ', but the events are: ' ~ known | join(', ') %}
    {# With no events at all, the registry may just be empty so far. #}
    {% if known and unknown == names %}
        {% do evm_decode._fail(job.macro, message) %}
    {% elif unknown %}
        {% do evm_decode._warn(job.macro, message) %}
    {% endif %}
{% endmacro %}


{% macro _check_extra_columns(job, offered) %}
    {% for name in job.extra_columns if name not in offered %}
        {% do evm_decode._fail(job.macro, "extra_columns has '" ~ name ~ "', but " ~ job.table.kind ~ ' offer: ' ~ offered | join(', ')) %}
    {% endfor %}
{% endmacro %}


{# Ways to materialize a model that could not keep it right. #}
{% macro _check_materialization(macro) %}
    {% set key = model.config.get('unique_key') %}
    {% if model.config.materialized == 'materialized_view' %}
        {% do evm_decode._fail(macro, 'a materialized view sees each insert alone, so it would keep replaced and repeated rows.'
            ~ " Use materialized='incremental', or the table of `evm-decode sync --into NAME --follow` as a source") %}
    {% elif evm_decode._strategy() == 'microbatch' and (not key or model.config.get('inserts_only')) %}
        {% do evm_decode._fail(macro, "microbatch would append its last batch again at each run. Set unique_key='block_number', and no inserts_only") %}
    {% elif evm_decode._strategy() == 'microbatch' and 'trace_address' in key | string %}
        {% do evm_decode._fail(macro, "microbatch cannot replace a row whose trace_address is NULL. Set unique_key='block_number'") %}
    {% endif %}
{% endmacro %}


{# The keywords of a macro that takes those with which decode_logs and decode_calls pick rows. #}
{% macro _picked_arguments(macro, keywords, more) %}
    {% set picked = {} %}
    {% for name in [
        'contract_address', 'contract_address_ref', 'contract_type_filter', 'address_column', 'selector_column',
        'start_blocktime', 'include_failed', 'chain_id', 'columns', 'lower_case',
    ] + more if name in keywords %}
        {% do picked.update({name | replace('selector_', 'address_'): keywords.pop(name)}) %}
    {% endfor %}
    {% do evm_decode._refuse_unknown(macro, keywords) %}
    {{ return(picked) }}
{% endmacro %}
