{# Checks the arguments that the decoding macros and tests share, and returns what they mean.
   shape is logs, transactions or traces. #}
{% macro _job(macro, shape, given) %}
    {% set addresses = evm_decode._addresses(macro, 'contract_address', given.contract_address) %}
    {% set registry = given.contract_address_ref or none %}
    {% set has_abi = given.abi is defined and given.abi is not none %}
    {% if not given.source_table %}
        {% do evm_decode._fail(macro, 'pass the raw table as ' ~ ('tx_table' if macro == 'decode_calls' else 'source_table')) %}
    {% elif given.all_addresses and (addresses or registry) %}
        {% do evm_decode._fail(macro, 'all_addresses leaves no use for contract_address or contract_address_ref; remove one') %}
    {% elif given.all_addresses and not (has_abi or given.abi_source_address) %}
        {% do evm_decode._fail(macro, 'all_addresses needs one ABI for all rows; pass abi or abi_source_address') %}
    {% elif not (given.all_addresses or addresses or registry) %}
        {% do evm_decode._fail(macro, 'name the contracts with contract_address or contract_address_ref, or pass all_addresses=true') %}
    {% elif given.contract_type_filter and not registry %}
        {% do evm_decode._fail(macro, 'contract_type_filter picks rows of a registry; pass contract_address_ref too') %}
    {% elif has_abi and given.abi_source_address %}
        {% do evm_decode._fail(macro, 'abi and abi_source_address each give the ABI; remove one') %}
    {% endif %}
    {% set is_standard = given.abi_source_address is string and modules.re.fullmatch('(?i)erc-?(20|721|1155|4626)|weth', given.abi_source_address) %}
    {% set abi_source = given.abi_source_address if is_standard
        else evm_decode._addresses(macro, 'abi_source_address', given.abi_source_address) | first | default(none) %}
    {% do evm_decode._require_functions(macro) %}

    {% set kind = 'event' if shape == 'logs' else 'function' %}
    {% set traces_default = shape == 'traces' and given.address_column == 'to_address' %}
    {% set job = {
        'macro': macro,
        'shape': shape,
        'kind': kind,
        'relation': given.source_table,
        'source': evm_decode._with_versions(given.source_table),
        'position': {'logs': ['log_index'], 'transactions': [], 'traces': ['trace_address']}[shape],
        'address': evm_decode._identifier('action_to' if traces_default else given.address_column),
        'time_column': given.incremental_column if given.incremental_column not in [none, false, '', 'block_number'] else 'block_timestamp',
        'has_watermark': given.incremental_column not in [none, false, ''],
        'start': evm_decode._moment(macro, 'start_blocktime', given.start_blocktime) if given.start_blocktime else none,
        'include_failed': given.include_failed or false,
        'registry': registry,
        'contracts': none if given.all_addresses else evm_decode._contracts(addresses, registry, given.contract_type_filter),
        'seed': none if has_abi or is_standard else ref(kind ~ '_signatures'),
        'event_names': evm_decode._as_list(given.event_name_filter),
    } %}

    {# One ABI for all rows is a constant, and needs no join. #}
    {% set only_source = abi_source or (addresses[0] if addresses | length == 1 and not registry) %}
    {% if has_abi %}
        {% set abi = evm_decode._literal(given.abi if given.abi is string else tojson(given.abi)) %}
        {% do evm_decode._check_abi(macro, abi) %}
        {% do job.update({'abi': abi, 'abis': "SELECT '' AS source, " ~ abi ~ ' AS abi'}) %}
    {% elif only_source %}
        {% set abis = evm_decode._abis(kind, job.seed, evm_decode._address_keys([only_source])) %}
        {% do job.update({'abi': '(SELECT any(abi) FROM (' ~ abis ~ '))', 'abis': abis}) %}
    {% else %}
        {% do job.update({'abi': none, 'abis': evm_decode._abis(kind, job.seed, 'SELECT source FROM (' ~ job.contracts ~ ')')}) %}
    {% endif %}
    {% do evm_decode._check_event_names(job) %}
    {{ return(job) }}
{% endmacro %}


{# A subquery's * would leave out a MATERIALIZED insert_version, and a stale row could win. #}
{% macro _with_versions(source) %}
    {% if source is string and '*' in source and 'insert_version' not in source %}
        {{ return('(SELECT * FROM ' ~ evm_decode._from(source) ~ 'SETTINGS asterisk_include_materialized_columns = 1)\n') }}
    {% endif %}
    {{ return(evm_decode._from(source)) }}
{% endmacro %}


{% macro _check_abi(macro, abi) %}
    {% set error = run_query("SELECT evm_inspect_call('', " ~ abi ~ ').5')[0][0] if execute else '' %}
    {% if execute and not error.startswith('no_selector') %}
        {% do evm_decode._fail(macro, 'abi must be a JSON ABI or Solidity signatures: ' ~ error) %}
    {% endif %}
{% endmacro %}


{% macro _check_event_names(job) %}
    {% if job.event_names and execute
        and (job.seed is none or evm_decode._can_query(job.seed))
        and (job.registry is none or evm_decode._can_query(job.registry)) %}
        {% set known = run_query(
            'SELECT DISTINCT _evm_entry_name(entries) FROM (' ~ evm_decode._entries(job) ~ ") WHERE selector != '' ORDER BY 1"
        ) | map('first') | list %}
        {% set unknown = job.event_names | reject('in', known) | list %}
        {% set message = 'event_name_filter names ' ~ unknown | join(', ') ~ ', but the events are: ' ~ known | join(', ') %}
        {# With no events at all, the registry may just be empty so far. #}
        {% if known and unknown == job.event_names %}
            {% do evm_decode._fail(job.macro, message) %}
        {% elif unknown %}
            {% do exceptions.warn('evm_decode.' ~ job.macro ~ ': ' ~ message) %}
        {% endif %}
    {% endif %}
{% endmacro %}
