{# What the model's table holds already, and what dbt will do to it. #}

{# rebuild, append, replace (by unique key), overwrite (partitions), or backfill when an operation
   renders the model. #}
{% macro _write_mode() %}
    {% set strategy = config.get('incremental_strategy') %}
    {% if model.resource_type == 'macro' %}
        {{ return('backfill') }}
    {% elif model.resource_type == 'unit_test' or not is_incremental() or strategy == 'microbatch' %}
        {{ return('rebuild') }}
    {% elif strategy == 'insert_overwrite' %}
        {{ return('overwrite') }}
    {% endif %}
    {{ return('replace' if config.get('unique_key') and strategy != 'append' and not config.get('inserts_only') else 'append') }}
{% endmacro %}


{% macro _stored(macro, table, time_column, needs_bounds) %}
    {% set columns = evm_decode._column_names(table) %}
    {% set time_column = time_column if time_column in columns else 'block_timestamp' %}
    {% if needs_bounds and ('block_number' not in columns or time_column not in columns) %}
        {% do evm_decode._fail(macro, 'an incremental model must keep the columns block_number and block_timestamp, or pass incremental_column=none') %}
    {% endif %}
    {{ return({'macro': macro, 'table': table, 'columns': columns, 'time_column': time_column, 'time': evm_decode._identifier(time_column)}) }}
{% endmacro %}


{# The table's highest block and time for each part of the source: a chain, or all of it. They are empty
   for a part that it has no row of. None if the table cannot tell the chains apart. #}
{% macro _watermarks(job, stored) %}
    {% set table = job.table %}
    {% set has_chain = 'chain_id' in stored.columns and 'chain_id' in job.extra_columns %}
    {% set chains = evm_decode._chains(table) if 'chain_id' in table.names and table.types and not job.chain else [] %}
    {% if chains | length > 1 and not has_chain %}
        {% do evm_decode._warn(job.macro, table.sql | trim ~ " holds several chains, so each run reads all of it; add 'chain_id' to extra_columns, or pass one chain_id") %}
        {{ return(none) }}
    {% endif %}
    {% set by_chain = has_chain and not job.chain and evm_decode._may_have(table, 'chain_id') %}
    {% set marks = [] %}
    {% for chain, block, time in evm_decode._ask(
        'SELECT toString(' ~ ('ifNull(chain_id, 0)' if by_chain else '0') ~ ') AS _evm_chain, toString(max(block_number)),'
        ~ ' toString(toDateTime(max(' ~ stored.time ~ "), 'UTC')) FROM " ~ stored.table
        ~ (' WHERE ifNull(chain_id, 0) IN (0, ' ~ job.chain ~ ')' if has_chain and job.chain else '') ~ ' GROUP BY _evm_chain HAVING count() > 0'
    ) %}
        {% do marks.append({'chain': chain, 'part': 'ifNull(_evm_chain_id, 0) = ' ~ chain if by_chain, 'block': block, 'time': time}) %}
    {% endfor %}
    {% set known = marks | map(attribute='chain') | list %}
    {% if not marks %}
        {{ return([{'block': '', 'time': ''}]) }}
    {% elif known == ['0'] and chains | length < 2 %}
        {# Rows that were stored before their chain had a name are those of the only one. #}
        {{ return([dict(marks[0], part=none)]) }}
    {% elif not table.types or chains | reject('in', known) | list %}
        {% do marks.append({'part': 'ifNull(_evm_chain_id, 0) NOT IN (' ~ known | join(', ') ~ ')', 'block': '', 'time': ''}) %}
    {% endif %}
    {{ return(marks) }}
{% endmacro %}


{# The time zone in which each partition lies inside one month, as a literal. Other partitions are
   refused: a run would overwrite one with a part of its rows. #}
{% macro _partition_zone(job, time_column) %}
    {% set by = evm_decode._as_list(config.get('partition_by')) | join(',') | replace(' ', '') | replace('`', '') %}
    {% set within_month = '(?:(?:toYYYYMM|toYYYYMMDD|toStartOf(?:Month|Day|Hour)|toDate)\\()+'
        ~ modules.re.escape(time_column) ~ "(?:,'([\\w/+-]+)')?\\)+" %}
    {% for part in modules.re.split(',(?![^()]*\\))', by[1:-1] if by.startswith('(') else by) %}
        {% set found = modules.re.fullmatch(within_month, part) %}
        {% if found and part.count('(') == part.count(')') %}
            {% set of_column = 'SELECT timezoneOf(toDateTime(any(' ~ evm_decode._identifier(time_column) ~ '))) FROM ' ~ this ~ ' WHERE 0' %}
            {{ return(evm_decode._literal(found.group(1) or run_query(of_column)[0][0] or 'UTC')) }}
        {% endif %}
    {% endfor %}
    {% do evm_decode._fail(job.macro, 'insert_overwrite needs partitions of a month or a day of ' ~ time_column ~ '; use the append strategy') %}
{% endmacro %}


{# What tells rows apart, as a tuple of the columns that the table has. A model may have renamed some;
   those that remain then stand in, which can leave a row out but never writes one twice. It is none
   if too few remain. not_decoded names those that the rows to compare with lack. #}
{% macro _row_key(stored, kind, not_decoded=[]) %}
    {% set columns = stored.columns | reject('in', not_decoded) | list %}
    {% set transaction = ['transaction_hash', 'tx_hash', 'transaction_index'] | select('in', columns) | first | default('transaction_hash') %}
    {% set needed = ['block_number', transaction] + {'logs': ['log_index'], 'transactions': [], 'traces': ['trace_address']}[kind] %}
    {% set is_usable = needed[0] in columns or needed[1] in columns %}
    {% set missing = needed | reject('in', columns) | list %}
    {% if missing %}
        {% do evm_decode._warn(stored.macro, stored.table ~ ' lacks ' ~ missing | join(', ') ~ ', so '
            ~ ('a block that is partly there is not completed' if is_usable else 'the model must keep out old rows itself')) %}
    {% endif %}
    {% set parts = [] %}
    {% for column in (needed + ['transaction_index', 'chain_id']) | unique if column in columns %}
        {% do parts.append(evm_decode._bytes(column, 32) if 'hash' in column
            else evm_decode._trace_path(column) if column == 'trace_address' else 'toUInt64(ifNull(' ~ column ~ ', 0))') %}
    {% endfor %}
    {{ return('(' ~ parts | join(', ') ~ ')' if is_usable else none) }}
{% endmacro %}


{# True for the rows that no stored row among those near has the key of. #}
{% macro _not_stored(stored, key, near) %}
    {{ return(key ~ ' GLOBAL NOT IN (SELECT ' ~ key ~ ' FROM ' ~ stored.table ~ ' WHERE ' ~ near ~ ')' if key else '1') }}
{% endmacro %}


{# True for the rows that a run can write without making a copy. dbt deletes all rows of a unique key,
   so all must come back, but it never deletes a key with a NULL. #}
{% macro _not_replaced_or_stored(job, mode, stored, near) %}
    {% set kind = job.table.kind %}
    {% if mode == 'replace' and (kind != 'traces' or 'trace_address' not in config.get('unique_key') | string) %}
        {{ return(none) }}
    {% endif %}
    {% set not_decoded = [
        'transaction_hash' if job.is_typed else 'tx_hash',
        'transaction_index' if job.is_typed or kind != 'logs',
        'chain_id' if 'chain_id' not in job.extra_columns,
    ] %}
    {% set is_missing = evm_decode._not_stored(stored, evm_decode._row_key(stored, kind, not_decoded), near) %}
    {{ return('(trace_address IS NOT NULL OR ' ~ is_missing ~ ')' if mode == 'replace' else is_missing) }}
{% endmacro %}
