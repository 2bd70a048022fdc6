{# Renders a model as --full-refresh would, from a hook, an operation or a test. dbt has no way to ask for that, so
   the names that a model's text and macros see are swapped for as long as it takes. #}

{# Its `text`, with a placeholder for each call of a decoding macro, and the calls' `jobs` unless they are given. #}
{% macro _template(node, jobs=none) %}
    {% set calls = [] %}
    {% set usual = evm_decode._stand_in_for(node, calls) %}
    {% set template = {'text': render(node.raw_code), 'calls': calls | length, 'jobs': jobs or [],
        'settings': node.config.get('query_settings')} %}
    {% for macro, kind, arguments in calls if not jobs %}
        {% do template.jobs.append(evm_decode._job(macro, kind, arguments)) %}
    {% endfor %}
    {% do context.update(usual) %}
    {{ return(template) }}
{% endmacro %}


{# The model as a subquery. blocks has a condition for each job. #}
{% macro _model_rows(template, blocks) %}
    {% set result = namespace(text=template.text) %}
    {% for job in template.jobs %}
        {% set result.text = result.text | replace(evm_decode._placeholder(loop.index), evm_decode._select(job, blocks[loop.index0])) %}
    {% endfor %}
    {% set rows = '(\n' ~ result.text ~ '\n)' %}
    {{ return('(SELECT * FROM ' ~ rows ~ ' SETTINGS ' ~ evm_decode._assignments(template.settings) ~ ')' if template.settings else rows) }}
{% endmacro %}


{% macro _placeholder(number) -%}
    SELECT 'evm_decode call {{ number }}'
{%- endmacro %}


{% macro _as_subquery(ephemeral) %}
    {% set usual = evm_decode._stand_in_for(ephemeral, none) %}
    {% set text = render(ephemeral.raw_code) %}
    {% do context.update(usual) %}
    {{ return('(\n' ~ text ~ '\n)') }}
{% endmacro %}


{# Returns what the names meant before. #}
{% macro _stand_in_for(node, calls) %}
    {% set names = {
        'model': node, 'this': api.Relation.create(schema=node.schema, identifier=node.alias),
        'is_incremental': evm_decode._never, 'ref': evm_decode._whole_ref, 'source': evm_decode._whole_source,
        'evm_decode_calls': calls, 'evm_decode_running': context.get('evm_decode_running') or model,
    } %}
    {% set usual = {} %}
    {% for name in names %}
        {% do usual.update({name: context.get(name)}) %}
    {% endfor %}
    {% do context.update(names) %}
    {{ return(usual) }}
{% endmacro %}


{% macro _never() %}
    {{ return(false) }}
{% endmacro %}


{% macro _whole_source(source_name, table_name) %}
    {{ return(builtins.source(source_name, table_name).replace(limit=none, event_time_filter=none)) }}
{% endmacro %}


{# dbt's own ref follows --defer, but refuses what the running node does not depend on. #}
{% macro _whole_ref() %}
    {% set version = kwargs.get('version', kwargs.get('v')) %}
    {% for id in model.depends_on.nodes if id in graph.nodes %}
        {% set node = graph.nodes[id] %}
        {% if node.name == varargs[-1] and (varargs | length == 1 or node.package_name == varargs[0])
            and node.get('version') | string == (version or node.get('latest_version')) | string %}
            {% if node.config.materialized == 'ephemeral' %}
                {{ return(evm_decode._as_subquery(node)) }}
            {% elif id in evm_decode_running.depends_on.get('nodes', []) %}
                {{ return(builtins.ref(*varargs, **kwargs).replace(limit=none, event_time_filter=none)) }}
            {% endif %}
            {{ return(api.Relation.create(database='', schema=node.schema, identifier=node.alias)) }}
        {% endif %}
    {% endfor %}
    {{ return(builtins.ref(*varargs, **kwargs)) }}
{% endmacro %}
