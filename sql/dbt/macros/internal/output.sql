{# The finished SELECT. SETTINGS apply to the subquery that they end, and to nothing around it;
   the outer level leaves room for the model's own. #}
{% macro _decoded(job, rows, as_map, selector, inspections, columns) %}
    {% if as_map is not boolean and as_map not in [0, 1, none] %}
        {% do evm_decode._fail(job.macro, "output_json_type must be true or false without quotes, but got '" ~ as_map ~ "'") %}
    {% endif %}
    {% set select %}
SELECT * FROM (
    SELECT
        block_number, block_timestamp, transaction_hash,
        {{ columns | join(',\n        ') }}
    FROM (
        {% if job.abi %}WITH {{ job.abi }} AS _evm_abi{% endif %}
        SELECT *, {{ inspections | join(', ') }}
        FROM {{ '(' ~ rows ~ ')' if job.abi else evm_decode._with_abi(job, rows, selector) }}
        SETTINGS output_format_arrow_compression_method = 'none'
    )
    SETTINGS output_format_json_escape_forward_slashes = 0
)
    {% endset %}
    {{ return(select | trim) }}
{% endmacro %}


{# Nullable values make a missing key read as NULL. #}
{% macro _params(inspection, as_map) -%}
    {{ ('CAST(%s.3 AS Map(String, Nullable(String)))' if as_map else 'toJSONString(%s.3)') | format(inspection) }}
{%- endmacro %}


{% macro _chosen_extras(job, names, own) %}
    {% set offered = dict({'warnings': '_evm_decoded.4', 'error': '_evm_decoded.5'}, **own) %}
    {% set chosen = [] %}
    {# While dbt parses, a source has no name yet, so traces look like transactions. #}
    {% for name in evm_decode._as_list(names) | unique if execute %}
        {% if name not in offered %}
            {% do evm_decode._fail(job.macro, "extra_columns has '" ~ name ~ "', but " ~ job.shape ~ ' offer: ' ~ offered | join(', ')) %}
        {% endif %}
        {% do chosen.append(offered[name] ~ ' AS ' ~ name) %}
    {% endfor %}
    {{ return(chosen) }}
{% endmacro %}
