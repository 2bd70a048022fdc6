{# The part of the stage source that only plain SQL needs: a row as raw bytes, by the decoder's own rules for
   telling hex from raw. Each macro returns the columns, and the condition on which they are right. #}

{# _evm_word0 and on for the topics, and _evm_bytes for the data. #}
{% macro _log_bytes(topic_count, has_selector=true) %}
    {% set columns %}
        {% for n in range(topic_count) %}
        assumeNotNull(if(length(_evm_topic{{ n }}) = 32, _evm_topic{{ n }}, unhex(right(_evm_topic{{ n }}, 64)))) AS _evm_word{{ n }},
        {% endfor %}
        ifNull(_evm_data, '') AS _evm_text,
        {{ 'ifNull(length(_evm_topic0) > 32, 0) OR ' if topic_count else '' }}reinterpretAsUInt8(_evm_text) >= 48
            AND match(_evm_text, '^(0[xX])?([0-9a-fA-F]{64})*$') AS _evm_is_hex,
        {{ evm_decode._digits('_evm_text') }} AS _evm_digits,
        if(_evm_is_hex, unhex(_evm_digits), _evm_text) AS _evm_bytes
    {% endset %}
    {% set are_valid %}
        {# A first topic that equals the selector needs no further check. #}
        {% for n in range(1 if has_selector else 0, 4) %}
        {{ 'NOT ' ~ evm_decode._has_topic(n) if n >= topic_count else evm_decode._is_word('_evm_topic' ~ n) }} AND
        {% endfor %}
        {{ evm_decode._is_data('_evm_bytes') if topic_count <= 4 else '0' }}
    {% endset %}
    {{ return({'columns': columns, 'are_valid': are_valid}) }}
{% endmacro %}

{# _evm_bytes for what follows the selector. #}
{% macro _call_bytes() %}
    {% set columns %}
        ifNull(_evm_input, '') AS _evm_text,
        match(_evm_text, '^([ -~]{8,}|0[xX][0-9a-fA-F]*)$') AS _evm_is_hex,
        substring(_evm_text, if(left(_evm_text, 2) IN ('0x', '0X'), 3, 1)) AS _evm_digits,
        if(_evm_is_hex, unhex(_evm_digits), _evm_text) AS _evm_calldata,
        substring(_evm_calldata, 5) AS _evm_bytes
    {% endset %}
    {{ return({'columns': columns, 'are_valid': evm_decode._is_data('_evm_calldata')}) }}
{% endmacro %}

{# unhex takes any text, but only hex digits come back from it as they were. #}
{% macro _is_data(bytes) -%}
    (NOT _evm_is_hex OR hex({{ bytes }}) = upper(_evm_digits)) AND length({{ bytes }}) <= 16777216
{%- endmacro %}

{% macro _is_word(topic) -%}
    ifNull(length({{ topic }}) = 32 OR (length({{ topic }}) = 64 OR length({{ topic }}) = 66 AND {{ evm_decode._has_prefix(topic) }})
        AND hex(unhex(right({{ topic }}, 64))) = upper(right({{ topic }}, 64)), 0)
{%- endmacro %}

{% macro _digits(text) -%}
    substring({{ text }}, if({{ evm_decode._has_prefix(text) }}, 3, 1))
{%- endmacro %}

{# The numbers are 0x, 0X and \x, read without a copy. #}
{% macro _has_prefix(text) -%}
    reinterpretAsUInt16({{ text }}) IN (0x7830, 0x5830, 0x785c)
{%- endmacro %}

{% macro _starts_with(kind, selector) -%}
    {%- if kind == 'logs' -%}
        ifNull(lower(_evm_topic0) IN ({{ evm_decode._literals([selector, '0x' ~ selector, '\\x' ~ selector]) }})
            OR _evm_topic0 = unhex('{{ selector }}'), 0)
    {%- else -%}
        {{ evm_decode._selector(kind) }} = unhex('{{ selector }}')
    {%- endif -%}
{%- endmacro %}
