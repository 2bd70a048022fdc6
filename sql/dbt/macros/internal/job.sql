{# Turns the arguments that the decoding macros and the tests share into a job for the pipeline.
   kind is logs, transactions or traces. #}
{% macro _job(macro, kind, arguments) %}
    {% set given = dict({'abi': none, 'incremental_column': 'block_timestamp'}, **arguments) %}
    {% set addresses = evm_decode._addresses(macro, 'contract_address', given.contract_address) %}
    {% do evm_decode._check_contracts(macro, given) %}
    {% do evm_decode._require_functions(macro) %}
    {% set source = evm_decode._raw_table(given.source_table) %}
    {% set columns = dict(given.columns or var('evm_decode_columns', {})) %}
    {% set usual_address = 'address' if kind == 'logs' else 'to_address' %}
    {% do columns.update({'address': given.address_column}) if given.get('address_column', usual_address) != usual_address %}
    {% set chain = given.chain_id or var('evm_decode_chain_id', none) %}
    {% if chain and not modules.re.fullmatch('[0-9]+', chain | string) %}
        {% do evm_decode._fail(macro, "chain_id must be a number, but got '" ~ chain ~ "'") %}
    {% endif %}
    {% set table = evm_decode._describe(macro, kind, dict(source, columns=columns, chain=chain)) %}

    {% set job = {
        'macro': macro,
        'table': table,
        'chain': chain,
        'range': source.range,
        'lower_case': var('evm_decode_lower_case', false) if given.lower_case is not boolean else given.lower_case,
        'drops': 'nothing' if given.include_failed else 'failed',
        'extra_columns': evm_decode._as_list(given.extra_columns) | unique | list,
        'hex_text': given.hex_text or false,
        'listed': evm_decode._contracts_of_model(macro, addresses, given.contract_address_ref, given.contract_type_filter),
        'contracts': evm_decode._address_list(addresses) if addresses and not given.contract_address_ref,
        'is_sparse': not given.all_addresses and (given.contract_type_filter or not given.contract_address_ref) or given.event_name_filter,
        'time_column': given.incremental_column if given.incremental_column not in [none, false, '', 'block_number'] else 'block_timestamp',
        'has_watermark': given.incremental_column not in [none, false, ''],
        'start': evm_decode._moment(macro, 'start_blocktime', given.start_blocktime) if given.start_blocktime else none,
    } %}
    {% do job.update(table.settled_by, **evm_decode._abis_of_model(job, given)) %}

    {% set names = evm_decode._as_list(given.event_name_filter) %}
    {% if names or given.all_addresses %}
        {% set selectors = 'SELECT selector FROM (' ~ evm_decode._named_selectors(job, 'event' if kind == 'logs' else 'function') ~ ')'
            ~ (' WHERE name IN (' ~ evm_decode._literals(names) ~ ')' if names else '') %}
        {% do job.update({'wanted': evm_decode._selector(job) ~ ' ' ~ evm_decode._in(job, selectors)}) %}
    {% endif %}
    {% set read = job.signatures.values() | list + [job.abi_versions, given.contract_address_ref] %}
    {% if names and execute and evm_decode._can_query_all(read | select) %}
        {% do evm_decode._check_event_names(job, names) %}
    {% endif %}
    {{ return(job) }}
{% endmacro %}


{% macro _can_query_all(relations) %}
    {% for relation in relations if not evm_decode._can_query(relation) %}
        {{ return(false) }}
    {% endfor %}
    {{ return(true) }}
{% endmacro %}


{# A source as _describe takes it. For microbatch, --sample and --empty, dbt would wrap a relation in
   a subquery whose * leaves out a MATERIALIZED insert_version. Its condition becomes our range instead.
   A materialized view reads inserted rows, and not the table, so it gets the general SQL. #}
{% macro _raw_table(source) %}
    {% if source is string or source.is_cte or model.resource_type == 'unit_test' %}
        {% set sql = evm_decode._from(source) %}
        {% set hides_version = '*' in sql and 'insert_version' not in sql %}
        {{ return({'sql': '(SELECT * FROM ' ~ sql ~ 'SETTINGS asterisk_include_materialized_columns = 1)\n' if hides_version else sql, 'range': none}) }}
    {% endif %}
    {% set filtered = modules.re.fullmatch('(?s)\\(select \\* from t where (.*)\\)[^)]*', source.render_event_time_filtered('t')) %}
    {{ return({
        'sql': source.render(),
        'database': evm_decode._literal(source.schema),
        'name': evm_decode._literal(source.identifier),
        'can_look': evm_decode._can_query(source) and config.get('materialized') != 'materialized_view',
        'range': '0' if source.limit == 0 else '(' ~ filtered.group(1) ~ ')' if filtered else none,
    }) }}
{% endmacro %}


{% macro _contracts_of_model(macro, addresses, registry, contract_type, column='address') %}
    {% set types = evm_decode._as_list(contract_type) %}
    {% if not registry %}
        {{ return('SELECT toJSONString([' ~ evm_decode._literals(['listed', ''] + addresses) ~ ']) AS row' if addresses else none) }}
    {% elif types and evm_decode._can_query(registry) %}
        {% set factories = adapter.get_relation(registry.database, (evm_decode._node('contracts_factory_registry') or registry).schema, 'contracts_factory_registry') %}
        {% do evm_decode._check_contract_types(macro, types, registry.render(), factories) %}
    {% endif %}
    {{ return(evm_decode._listed(evm_decode._from(registry), column, evm_decode._optional('abi_source_address', "''"),
        'contract_type IN (' ~ evm_decode._literals(types) ~ ')' if types else '1')) }}
{% endmacro %}


{# Where the job's ABIs come from. One that the arguments give holds for all rows, in every version. #}
{% macro _abis_of_model(job, given) %}
    {% if given.abi is not none %}
        {% set abi = evm_decode._literal(given.abi if given.abi is string else tojson(given.abi)) %}
        {% do evm_decode._check_abi(job.macro, abi) %}
        {{ return({'abi': abi, 'signatures': {}, 'abi_versions': none}) }}
    {% elif given.abi_source_address is string and modules.re.fullmatch('(?i)erc-?(20|721|1155|4626)|weth|known', given.abi_source_address) %}
        {{ return({'abi': evm_decode._literal(given.abi_source_address), 'signatures': {}, 'abi_versions': none}) }}
    {% endif %}
    {% set kind = 'event' if job.table.kind == 'logs' else 'function' %}
    {% set signatures = {kind: ref(kind ~ '_signatures')} %}
    {% if 'revert' in job.extra_columns | join %}
        {% do signatures.update({'error': evm_decode._optional_seed(job.macro, 'error_signatures', signatures[kind])}) %}
    {% endif %}
    {% set source = evm_decode._addresses(job.macro, 'abi_source_address', given.abi_source_address) | first %}
    {{ return({
        'signatures': signatures,
        'abi_source': evm_decode._literal(source) if source else none,
        'abi_versions': none if source else evm_decode._optional_seed(job.macro, 'abi_versions', signatures[kind]),
    }) }}
{% endmacro %}


{% macro _kind_of_calls(table, is_traces) %}
    {% set name = (table.identifier or table) | string | trim | trim('`"') | lower %}
    {{ return('traces' if (name.endswith('traces') if is_traces is none else is_traces) else 'transactions') }}
{% endmacro %}


{# The SELECT of decode_logs and decode_calls. Nullable values make a missing key read as NULL. #}
{% macro _decoded_model(job, as_map) %}
    {% if as_map is not boolean and as_map not in [0, 1, none] %}
        {% do evm_decode._fail(job.macro, "output_json_type must be true or false without quotes, but got '" ~ as_map ~ "'") %}
    {% endif %}
    {% set window = evm_decode._window(job) %}
    {% do job.update({
        'range': window.range,
        'wanted': [job.wanted, window.wanted] | select | join(' AND '),
        'map_form': 'CAST(MAP AS Map(String, Nullable(String)))' if as_map else 'toJSONString(MAP)',
        'extra_columns': evm_decode._checked_extra_columns(job, evm_decode._extra_columns(job)),
    }) %}
    {{ return(evm_decode._model_query(evm_decode._present(job), window.is_new)) }}
{% endmacro %}
