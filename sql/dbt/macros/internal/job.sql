{# A call of a decoding macro -> a job: the described table, the ABIs, and the rows that its arguments pick. #}

{# What a decoding macro returns. kind is logs, transactions or traces. #}
{% macro _model_sql(macro, kind, arguments) %}
    {% set calls = context.get('evm_decode_calls') %}
    {% if calls is not none %}
        {% do calls.append([macro, kind, arguments]) %}
        {{ return(evm_decode._placeholder(calls | length)) }}
    {% endif %}
    {% if not execute and model.resource_type == 'model' %}
        {% do config(pre_hook='{{ evm_decode._before_run() }}', post_hook='{{ evm_decode._after_run() }}') %}
    {% endif %}
    {% set job = evm_decode._job(macro, kind, arguments) %}
    {% if not job %}
        {{ return('SELECT 1 AS `the source of ' ~ macro ~ ' is not built yet`') }}
    {% endif %}
    {% set window = evm_decode._window(job) %}
    {{ return(evm_decode._select(job, window.blocks, window.times)) }}
{% endmacro %}


{# The job's rows in these blocks and at these times. SETTINGS apply to the subquery that they end, so the
   outer level leaves room for the model's own. #}
{% macro _select(job, blocks=none, times=[]) %}
    {% set times = ([job.start] + times) | select | list %}
    {% set wanted = evm_decode._all([job.wanted] + times) %}
    {% if job.plan %}
        {% set blocks = evm_decode._in_blocks_with(job.table, wanted, blocks) if times else blocks %}
        {% set contracts = job.abis.listed and evm_decode._contract_addresses(job.abis) %}
        {% set chains = job.abis.listed and not job.abis.contracts and evm_decode._contract_chains(job.abis) %}
        {% set select = evm_decode._typed(dict(job, blocks=blocks, wanted=wanted), job.plan, contracts, chains) %}
    {% else %}
        {% set select = evm_decode._pipeline(dict(job, blocks=blocks, wanted=wanted, is_sparse=job.is_sparse or times)) %}
    {% endif %}
    {{ return('SELECT * FROM (\n' ~ modules.re.sub('\\n\\s*\\n', '\n', select) | trim ~ '\n)') }}
{% endmacro %}


{# None while dbt parses, and for a command that only prints SQL if the source is not built yet. #}
{% macro _job(macro, kind, arguments) %}
    {% set given = dict({'abi': none, 'incremental_column': 'block_timestamp'}, **arguments) %}
    {% do evm_decode._check_arguments(macro, given) %}
    {% do evm_decode._require_functions(macro) %}
    {% set abis = evm_decode._abis_of_model(macro, kind, given) %}
    {% set start = given.start_blocktime and evm_decode._moment(macro, 'start_blocktime', given.start_blocktime) %}
    {% set table = evm_decode._table_of_model(macro, kind, given) %}
    {% if not table %}
        {{ return(none) }}
    {% endif %}
    {% do abis.update(upgrades=table.upgrades if abis.signatures and not abis.source else none) %}
    {% set names = evm_decode._as_list(given.event_name_filter) %}
    {% set job = {
        'macro': macro, 'table': table, 'abis': abis,
        'extra_columns': evm_decode._as_list(given.extra_columns) | unique | list,
        'include_failed': kind == 'transactions' if given.include_failed == 'transactions' else given.include_failed or false,
        'hex_text': given.hex_text or false,
        'map_form': 'CAST(MAP AS Map(String, Nullable(String)))' if given.output_json_type else 'toJSONString(MAP)',
        'is_sparse': not given.all_addresses and (given.contract_type_filter or not given.contract_address_ref) or names,
        'time_column': given.incremental_column if given.incremental_column not in [none, false, '', 'block_number'] else 'block_timestamp',
        'checks_all': given.incremental_column in [none, false, ''],
    } %}
    {% do job.update(start=start and evm_decode._is_at(job, evm_decode._time(start))) %}
    {% if given.entry %}
        {% do evm_decode._check_extra_columns(job, evm_decode._typed_extra_columns(table)) %}
        {% do job.update(plan=evm_decode._typed_plan(job, given.entry, given.decimal_columns)) %}
        {% do abis.update(evm_decode._versions_for_typed(macro, table) if kind == 'logs' else {}) %}
        {{ return(job) }}
    {% endif %}
    {% do evm_decode._check_extra_columns(job, evm_decode._extra_columns(job)) %}
    {% if not table.chain and 'chain_id' not in table.names
        and evm_decode._can_query_all(abis.signatures.values() | list + [abis.versions, given.contract_address_ref]) %}
        {% do evm_decode._check_chain_is_known(macro, abis, 'event' if kind == 'logs' else 'function', 'chain_id=NUMBER') %}
    {% endif %}
    {% if names or given.all_addresses %}
        {% set selectors = 'SELECT selector FROM (' ~ evm_decode._named_selectors(abis, 'event' if kind == 'logs' else 'function') ~ ')'
            ~ (' WHERE name IN (' ~ evm_decode._literals(names) ~ ')' if names else '') %}
        {% do job.update(wanted=evm_decode._selector(kind) ~ ' ' ~ evm_decode._in(table, selectors)) %}
    {% endif %}
    {% if names and evm_decode._can_query_all(abis.signatures.values() | list + [abis.versions, given.contract_address_ref]) %}
        {% do evm_decode._check_event_names(job, names) %}
    {% endif %}
    {{ return(job) }}
{% endmacro %}


{# True for the source's rows from the first time, up to but not at the end. Both are SQL, and either may be none. #}
{% macro _is_at(job, first, end=none) %}
    {% set table, column = job.table, evm_decode._identifier(job.time_column) %}
    {% if job.time_column == 'block_timestamp' and 'block_timestamp' not in table.names %}
        {% do evm_decode._refuse(table, 'has no time column, so dates cannot pick its rows; name one with ' ~ evm_decode._how_to_name('block_timestamp')) %}
    {% endif %}
    {% set first, end = first or "toDateTime(0, 'UTC')", end or "toDateTime(0xFFFFFFFF, 'UTC')" %}
    {{ return('(' ~ (evm_decode._is_between_times(table, first, end) if job.time_column == 'block_timestamp'
        else column ~ ' >= ' ~ first ~ ' AND ' ~ column ~ ' < ' ~ end) ~ ')') }}
{% endmacro %}


{% macro _kind_of_calls(table, is_traces) %}
    {% set name = (table.identifier or table) | string | trim | trim('`"') | lower %}
    {{ return('traces' if (name.endswith('traces') if is_traces is none else is_traces) else 'transactions') }}
{% endmacro %}
