{# On a decoded model: returns a row if too many rows have no name, in all or of one contract. #}
{% test undecoded_share_below(model, threshold=0.01, column_name=none, per_contract=false) %}
    {% if threshold is not number or not 0 <= threshold <= 1 %}
        {% do evm_decode._fail('undecoded_share_below', "threshold must be a share from 0 to 1, but got '" ~ threshold ~ "'") %}
    {% endif %}
SELECT
    {{ 'contract_address,' if per_contract }}
    count() AS all_rows,
    countIf(empty(ifNull({{ column_name or "COLUMNS('^(event|function)_name$')" }}, ''))) AS undecoded_rows
FROM {{ model }}
{{ 'GROUP BY contract_address' if per_contract }}
HAVING undecoded_rows > 0 AND undecoded_rows >= {{ threshold }} * all_rows
{% endtest %}
