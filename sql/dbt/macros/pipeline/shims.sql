{# The earlier forms of the look-ups, until their callers have moved. #}
{% macro _verdicts(abis, plan) %}
    {% set matches = evm_decode._layout_matches(abis, plan) %}
    {{ return(matches and "SELECT contract, arrayMap(p -> (if(p.is_any_chain, -1, toInt64(p.chain_id)), p.from_block,
        toUInt64(indexOf(['other', 'this'], p.layout)), p.from_log_index), named) AS periods
        FROM (SELECT contract, periods AS named FROM (" ~ matches ~ '))') }}
{% endmacro %}
