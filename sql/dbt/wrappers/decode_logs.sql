{# Copy this file into your project's macros, so that models can call decode_logs without a prefix. #}
{% macro decode_logs() %}
    {{ return(evm_decode.decode_logs(*varargs, **kwargs)) }}
{% endmacro %}
