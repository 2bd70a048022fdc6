{% from "sources.sql" import views, latest, latest_logs, fast_arrow %}
{# The entries of each ABI source by selector. An implementation's come before its proxy's. #}
{% for kind, entry in [
    ("event", "_evm_event_entry(event_name, anonymous, params)"),
    ("function", "_evm_function_entry(function_name, input_params, output_params)"),
] %}
CREATE OR REPLACE VIEW _evm_{{ kind }}_entries{{ on_cluster }} AS
SELECT source, entry.1 AS selector, entry.2 AS entries
FROM (
    SELECT
        _evm_listed(contract_address) AS source,
        _evm_abi_of(groupUniqArray((ifNull(implementation_address, '') = '', {{ entry }}))) AS abi
    FROM {{ kind }}_signatures
    GROUP BY source
    UNION ALL
    SELECT standard.1, standard.2 FROM (SELECT arrayJoin(_evm_standard_abis()) AS standard)
)
ARRAY JOIN _evm_entries('{{ kind }}', abi) AS entry;

{% endfor %}
{# Gives each row its entries in one join. A selector that the contract lacks joins on the address
   alone, and gets the anonymous events. #}
{% macro with_entries(rows, address, selector, kind) %}
{% set pairs %}
FROM _evm_contracts AS c INNER JOIN _evm_{{ kind }}_entries AS e ON c.source = e.source
{%- endset %}
(
    SELECT *,
        _evm_address({{ address }}) AS _evm_contract,
        {{ selector }} AS _evm_selector_bytes,
        if(concat(_evm_contract, _evm_selector_bytes) IN (SELECT concat(contract, selector) {{ pairs }}),
            concat(_evm_contract, _evm_selector_bytes), _evm_contract) AS _evm_key
    FROM (
        {{ rows | indent(8) }}
    )
) AS r
LEFT JOIN (
    SELECT concat(contract, selector) AS _evm_abi_key, _evm_abi_of(groupArray((c.source = contract, entries))) AS _evm_abi
    {{ pairs }}
    GROUP BY _evm_abi_key
) AS a ON r._evm_key = a._evm_abi_key
{%- endmacro %}
{% macro covered(address) -%}
_evm_address({{ address }}) IN (SELECT contract FROM _evm_contracts)
{%- endmacro %}
{% set inspect_log = "_evm_inspect_log(_evm_topics(topic0, topic1, topic2, topic3), _evm_text(data), _evm_abi)" %}
{% macro inspected_logs(range) %}
SELECT *, address AS contract_address, {{ inspect_log }} AS _evm_decoded
FROM {{ with_entries(latest_logs(covered("address"), range), "address", "_evm_hash(topic0)", "event") }}
{{ fast_arrow() }}
{%- endmacro %}
{# Calls are sifted after the dedup, so that a stale version never stands in for a failed one. #}
{% macro inspected_calls(table, columns, position, address, input, is_wanted, range) %}
{% set rows = latest(table, columns ~ ", " ~ address ~ ", " ~ input, position, covered(address), range)
    ~ " AND _evm_has_selector(" ~ input ~ ", " ~ address ~ ")" ~ is_wanted %}
SELECT *, {{ address }} AS contract_address, _evm_inspect_call(_evm_text({{ input }}), _evm_abi) AS _evm_decoded
FROM {{ with_entries(rows, address, "_evm_selector(" ~ input ~ ")", "function") }}
{{ fast_arrow() }}
{%- endmacro %}
{% macro inspected(source, range) %}
{% if source == "logs" %}
{{ inspected_logs(range) }}
{%- elif source == "calls" %}
{{ inspected_calls(transactions, "nonce, gas_price, value_string", "", "to_address", "input", "", range) }}
{%- else %}
{{ inspected_calls(traces, "trace_address, action_value, action_call_type, error AS _evm_error", "trace_address",
    "action_to", "action_input", " AND _evm_is_call(action_call_type) AND NOT _evm_failed(_evm_error)", range) }}
{%- endif %}
{% endmacro %}
{# The first condition spares the scan when there are no factories. #}
{% set from_factories -%}
(SELECT count() FROM contracts_factory_registry) > 0
        AND block_number >= {{ factories_from_block }}
        AND _evm_address(address) IN (SELECT _evm_listed(factory_address) FROM contracts_factory_registry)
{%- endset %}
{# A factory with no ABI of its own may be another's child, so the children's ABIs are tried. #}
CREATE OR REPLACE VIEW factory_children{{ on_cluster }} AS
SELECT DISTINCT
    tupleElement({{ inspect_log }}, 3)[trimBoth(child_address_param)] AS address,
    child_contract_type AS contract_type,
    child_abi_source_address AS abi_source_address,
    toUInt8(1) AS is_dynamic,
    start_blocktime,
    creation_event_name AS discovery_source
FROM (
    SELECT topic0, topic1, topic2, topic3, data, concat(_evm_address(address), _evm_hash(topic0)) AS _evm_key
    FROM (
        {{ latest_logs(from_factories, "") | indent(8) }}
    )
) AS r
INNER JOIN (
    SELECT *, concat(factory, selector) AS _evm_abi_key, concat('[', entries, ']') AS _evm_abi
    FROM (
        SELECT f.*, _evm_listed(factory_address) AS factory,
            arrayJoin(if(
                ifNull(listed.abi_source_address, '') != '' OR factory IN (SELECT _evm_listed(contract_address) FROM event_signatures),
                [factory, _evm_listed(listed.abi_source_address)],
                (SELECT groupUniqArray(_evm_listed(child_abi_source_address)) FROM contracts_factory_registry)
            )) AS factory_source
        FROM contracts_factory_registry AS f
        LEFT JOIN contracts_registry AS listed ON _evm_listed(factory_address) = _evm_listed(listed.address)
    ) AS factories
    INNER JOIN _evm_event_entries AS e ON factory_source = e.source
    WHERE _evm_entry_name(entries) = trimBoth(creation_event_name)
) AS a ON r._evm_key = a._evm_abi_key
WHERE address != '';

{# Each contract and where its ABI comes from. A query reads this view several times, but it
   evaluates a scalar subquery, and so looks for children, only once. #}
CREATE OR REPLACE VIEW _evm_contracts{{ on_cluster }} AS
SELECT contract, source
FROM (
    SELECT _evm_listed(row.1) AS contract, groupUniqArrayIf(_evm_abi_source(row.1, row.2), listed) AS sources
    FROM (
        SELECT (address, abi_source_address) AS row, 1 AS listed FROM contracts_registry
        UNION ALL
        SELECT arrayJoin((SELECT groupArray((address, abi_source_address)) FROM factory_children)), 1
        UNION ALL
        SELECT DISTINCT (contract_address, ''), 0 FROM event_signatures
        UNION ALL
        SELECT DISTINCT (contract_address, ''), 0 FROM function_signatures
    )
    WHERE length(contract) = 20
    GROUP BY contract
)
ARRAY JOIN if(empty(sources), [contract], sources) AS source;

{% set sources = [
    ("logs", logs, "transaction_index, log_index, contract_address", "event_name", "decoded_params"),
    ("calls", transactions, "contract_address, nonce, gas_price, value_string AS value", "function_name", "decoded_input"),
    ("traces", traces, "contract_address, CAST(NULL AS Nullable(UInt64)) AS nonce, CAST(NULL AS Nullable(UInt64)) AS gas_price, action_value AS value, trace_address", "function_name", "decoded_input"),
] | selectattr(1) | list %}
{% for source, _, columns, name, params in sources %}
{% call(range) views("decoded_" ~ source) %}
SELECT
    block_number, _evm_time AS block_timestamp, transaction_hash,
    {{ columns }},
    _evm_decoded.1 AS {{ name }}, _evm_decoded.3 AS {{ params }}, _evm_decoded.4 AS warnings, _evm_decoded.5 AS error
FROM (
    {{ inspected(source, range) | indent(4) }}
)
{% endcall %}
{% endfor %}
{% call(range) views("decode_coverage") %}
{% for source in sources | map(attribute=0) %}
SELECT
    '{{ source }}' AS source,
    _evm_hex(contract) AS contract_address,
    _evm_hex(selector_bytes) AS selector,
    max(entry_name) AS name,
    countIf(error = '') AS decoded_rows,
    countIf(notEmpty(warnings)) AS warned_rows,
    countIf(error != '') AS failed_rows,
    sumMapIf(map(splitByChar(':', error)[1], toUInt64(1)), error != '') AS errors,
    (max((error != '', block_number, transaction_hash, error)) AS example).4 AS example_error,
    example.2 AS example_block_number,
    _evm_hex(_evm_hash(example.3)) AS example_transaction_hash
FROM (
    SELECT
        _evm_contract AS contract, _evm_selector_bytes AS selector_bytes,
        toUInt64(ifNull(i.block_number, 0)) AS block_number, ifNull(_evm_text(i.transaction_hash), '') AS transaction_hash,
        _evm_decoded.1 AS entry_name, _evm_decoded.4 AS warnings, _evm_decoded.5 AS error
    FROM (
        {{ inspected(source, range) | indent(8) }}
    ) AS i
)
GROUP BY contract, selector_bytes
{{ "UNION ALL" if not loop.last }}
{% endfor %}
{% endcall %}
