{# Stage 3, abi: gives each row the few ABI entries that it can match, as _evm_abi, in two look-ups. Address, chain
   and block give a key for the contract's sources, and key and selector the entries. registry.sql describes `abis`.
   The rows of other contracts are left out, unless all are asked for. #}
{% macro _with_abi(table, rows, abis, with_errors=false) %}
{% set kind = 'event' if table.kind == 'logs' else 'function' %}
{% set keyed = 'SELECT *, materialize(toUInt64(0)) AS _evm_abi_key FROM (' ~ rows ~ ')' if abis.abi or abis.source
    else evm_decode._keyed(table, rows, abis) %}
SELECT *{{ ', _evm_excerpt AS _evm_abi' ~ (', _evm_error_excerpt AS _evm_error_abi' if with_errors else '') if not abis.all_contracts }}
FROM (
    SELECT *, {{ evm_decode._selector_start(table.kind) }} AS _evm_start
        {{ ', ' ~ evm_decode._selector_start(table.kind, '_evm_output') ~ ' AS _evm_error_start' if with_errors }}
    FROM ({{ keyed }})
) AS keyed
{# A row whose selector the ABI lacks takes the excerpt before it, and each has the anonymous events too. #}
ASOF LEFT JOIN (SELECT abi_key AS _evm_key, selector_start AS _evm_from, topic_counts AS _evm_fits, excerpt AS _evm_excerpt,
    is_ambiguous AS _evm_is_ambiguous FROM ({{ evm_decode._excerpts(abis, kind) }})) AS excerpts ON _evm_abi_key = _evm_key AND _evm_start >= _evm_from
{% if with_errors %}
ASOF LEFT JOIN (SELECT abi_key AS _evm_error_key, selector_start AS _evm_error_from, length(topic_counts) AS _evm_error_fits,
    excerpt AS _evm_error_excerpt FROM ({{ evm_decode._excerpts(abis, 'error') }})) AS errors
    ON _evm_abi_key = _evm_error_key AND _evm_error_start >= _evm_error_from
{% endif %}
{% endmacro %}

{# The first look-up. A SEMI join would filter as the table is read, which FINAL may do on one thread. #}
{% macro _keyed(table, rows, abis) %}
SELECT placed.*, {{ evm_decode._abi_key('toUInt64(ifNull(_evm_chain_id, 0))', 'toUInt64(ifNull(_evm_block_number, 0))',
    'toUInt64(ifNull(_evm_log_index, 0))' if abis.upgrades and table.kind == 'logs' else none) }} AS _evm_abi_key
FROM ({{ rows }}) AS placed
LEFT ANY JOIN ({{ evm_decode._contracts(abis) }}) AS contracts ON {{ evm_decode._bytes('_evm_address', 20) }} = contract
{{ 'WHERE materialize(_evm_abi_key) != 0' if not abis.all_contracts }}
{% endmacro %}

{# That of the row's period. Chain -1 stands for all that no version of the contract names. #}
{% macro _key_in_force(table, abis, periods) -%}
    arrayLast(_evm_period -> (_evm_period.1 = -1 OR _evm_period.1 = ifNull(_evm_chain_id, 0))
        AND {{ '(_evm_period.2, _evm_period.4) <= (toUInt64(_evm_block_number), toUInt64(_evm_log_index))'
            if abis.upgrades and table.kind == 'logs' else '_evm_period.2 <= ifNull(_evm_block_number, 0)' }}, {{ periods }}).3
{%- endmacro %}

{# When every contract is decoded, a row that its contract's ABI has no entry for takes one of any registered ABI,
   else of the catalogue, else a guess from a dump of signatures. #}
{% macro _with_any_abi(table, rows, abis, blocks, with_errors) %}
{% set kind = 'event' if table.kind == 'logs' else 'function' %}
{% set guess = '_evm_guess' if abis.public_signatures else "''" %}
SELECT unmatched.*,
    multiIf(_evm_from = _evm_start AND has(_evm_fits, _evm_topic_count), 'contract',
        _evm_shared != '', if(_evm_shared_is_catalogued, 'catalogue', 'registry'), {{ guess }} != '', 'guess', 'contract') AS _evm_origin,
    multiIf(_evm_origin = 'contract', _evm_excerpt, _evm_origin = 'guess', {{ guess }}, _evm_shared) AS _evm_abi
    {% if with_errors %}
    , if(_evm_error_from = _evm_error_start AND _evm_error_fits != 0 OR _evm_any_error = '',
        _evm_error_excerpt, _evm_any_error) AS _evm_error_abi
    {% endif %}
FROM (SELECT *, toUInt64({{ evm_decode._topic_count() if kind == 'event' else '0' }}) AS _evm_topic_count FROM ({{ rows }})) AS unmatched
LEFT ANY JOIN (SELECT topic_count AS _evm_shared_count, selector_start AS _evm_shared_start, is_catalogued AS _evm_shared_is_catalogued,
    excerpt AS _evm_shared FROM ({{ evm_decode._shared_entries(abis, kind) }})) AS shared
    ON _evm_start = _evm_shared_start AND _evm_topic_count = _evm_shared_count
{% if with_errors %}
LEFT ANY JOIN (SELECT selector_start AS _evm_any_error_start, excerpt AS _evm_any_error
    FROM ({{ evm_decode._shared_entries(abis, 'error') }})) AS errors ON _evm_error_start = _evm_any_error_start
{% endif %}
{% if abis.public_signatures %}
{# People mine long signatures to collide with popular selectors, so the shortest few are tried. #}
LEFT ANY JOIN (
    SELECT reinterpretAsUInt64(left(hash, {{ 8 if kind == 'event' else 4 }})) AS _evm_guess_start,
        toJSONString(arrayMap(text -> map('evm_decode_guess', text),
            arraySlice(arraySort(text -> (length(text), text), groupUniqArray(signature)), 1, 8))) AS _evm_guess
    FROM {{ abis.public_signatures }}
    WHERE length(hash) >= {{ 32 if kind == 'event' else 4 }} AND hash_start GLOBAL IN (
        SELECT toUInt32({{ evm_decode._selector_start(table.kind) }})
        FROM ({{ evm_decode._source(table, evm_decode._payload(table), [blocks]) }}))
    GROUP BY _evm_guess_start
) AS guesses ON _evm_start = _evm_guess_start
{% endif %}
{% endmacro %}
