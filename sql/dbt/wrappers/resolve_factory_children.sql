{# Copy this file into your project's macros, so that models can call resolve_factory_children without a prefix. #}
{% macro resolve_factory_children() %}
    {{ return(evm_decode.resolve_factory_children(*varargs, **kwargs)) }}
{% endmacro %}
