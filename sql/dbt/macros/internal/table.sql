{# A model's source -> the pipeline's description of it, with the `batch` that dbt would filter it by. #}
{% macro _table_of_model(macro, kind, given) %}
    {% set columns = dict(given.columns or var('evm_decode_columns', {})) %}
    {% set usual_address = 'address' if kind == 'logs' else 'to_address' %}
    {% do columns.update(address=given.address_column) if given.get('address_column', usual_address) != usual_address %}
    {% set chain = given.chain_id or var('evm_decode_chain_id', none) %}
    {% if chain and not modules.re.fullmatch('[0-9]+', chain | string) %}
        {% do evm_decode._fail(macro, "chain_id must be a number, but got '" ~ chain ~ "'") %}
    {% endif %}
    {% set source = execute and evm_decode._raw_table(macro, given.source_table) %}
    {% if not source or flags.WHICH in ['compile', 'generate'] and not evm_decode._is_built(source) %}
        {{ return(none) }}
    {% endif %}
    {% set lower_case = given.lower_case if given.lower_case is boolean else var('evm_decode_lower_case', false) %}
    {{ return(evm_decode._describe(kind, source, columns, chain, lower_case, caller_name=macro)) }}
{% endmacro %}


{# For microbatch, --sample and --empty, dbt would wrap a relation in a subquery, which hides its engine and a
   MATERIALIZED insert_version. Its condition is kept apart instead. #}
{% macro _raw_table(macro, source) %}
    {% set filtered = source is not string
        and modules.re.fullmatch('(?s)\\(select \\* from t where (.*)\\)[^)]*', source.render_event_time_filtered('t')) %}
    {% set batch = '0' if source.limit == 0 else filtered and '(' ~ filtered.group(1) ~ ')' %}
    {% if source is not string and not source.is_cte %}
        {{ return({'sql': source.render(), 'database': evm_decode._literal(source.schema), 'name': evm_decode._literal(source.identifier),
            'relation': source, 'batch': batch}) }}
    {% elif source is string and evm_decode._strategy() == 'microbatch' and '(select * from `' in source %}
        {% do evm_decode._fail(macro, 'microbatch hides all but one batch from a subquery. Make it an ephemeral model, and pass its ref') %}
    {% endif %}
    {% set sql = evm_decode._from(source if source is string else source.render()) %}
    {% if '*' in sql and 'insert_version' not in sql %}
        {% set sql = '(SELECT * FROM ' ~ sql ~ 'SETTINGS asterisk_include_materialized_columns = 1)\n' %}
    {% endif %}
    {{ return({'sql': sql, 'described_by': evm_decode._with_real_inputs(macro, sql), 'batch': batch}) }}
{% endmacro %}


{% macro _is_built(source) %}
    {% if source.relation %}
        {{ return(evm_decode._can_query(source.relation)) }}
    {% endif %}
    {% for schema, name in modules.re.findall('`([^`]+)`\\.`([^`]+)`', source.described_by)
        if adapter.get_relation('', schema, name) is none %}
        {{ return(false) }}
    {% endfor %}
    {{ return(true) }}
{% endmacro %}


{# dbt defines a unit test's inputs only in the finished query. Each has the columns of the table that it stands for. #}
{% macro _with_real_inputs(macro, sql) %}
    {% set result = namespace(sql=sql) %}
    {% for cte, name in modules.re.findall('(`?__dbt__cte__(\\w+)`?)', sql) | unique | sort(reverse=true) %}
        {% set source_name, table_name = name.split('__')[0], name.split('__')[-1] %}
        {% set found = evm_decode._ask('SELECT database, name FROM system.tables WHERE name IN (' ~ evm_decode._literals([name, table_name])
            ~ ') ORDER BY database != ' ~ evm_decode._literal(source_name) ~ ', database != ' ~ evm_decode._literal(model.schema) ~ ', database LIMIT 1') %}
        {% do found or evm_decode._fail(macro, 'a unit test needs a table named ' ~ table_name ~ ', to learn the columns of that input') %}
        {% set columns = [] %}
        {% for row in evm_decode._ask('DESCRIBE TABLE ' ~ evm_decode._identifier(found[0][0]) ~ '.' ~ evm_decode._identifier(found[0][1]))
            if row[2] not in ['MATERIALIZED', 'ALIAS', 'EPHEMERAL'] %}
            {% do columns.append('defaultValueOfTypeName(' ~ evm_decode._literal(row[1]) ~ ') AS ' ~ evm_decode._identifier(row[0])) %}
        {% endfor %}
        {% set result.sql = result.sql | replace(cte, '(SELECT ' ~ columns | join(', ') ~ ')') %}
    {% endfor %}
    {{ return(result.sql) }}
{% endmacro %}
