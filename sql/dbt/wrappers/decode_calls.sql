{# Copy this file into your project's macros, so that models can call decode_calls without a prefix. #}
{% macro decode_calls() %}
    {{ return(evm_decode.decode_calls(*varargs, **kwargs)) }}
{% endmacro %}
