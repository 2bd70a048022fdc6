{# Copy this file into your project's macros, so that models can call decode_calls without a prefix. As with
   dbt-cerebro's macro, a transaction that reverted stays. #}
{% macro decode_calls() %}
    {{ return(evm_decode.decode_calls(*varargs, **dict({'include_failed': 'transactions'}, **kwargs))) }}
{% endmacro %}
