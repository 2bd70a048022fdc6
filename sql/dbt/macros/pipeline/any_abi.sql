{# The end of stage 3 when every contract is decoded. A row that its contract's ABI has no entry for
   takes one of any registered ABI, else of the catalogue, else a guess from a dump of signatures. #}
{% macro _with_any_abi(job, rows, kind) %}
{% set guess = '_evm_guess' if job.public_signatures else "''" %}
SELECT unmatched.*,
    multiIf(_evm_from = _evm_start AND bitTest(_evm_fits, _evm_topic_count), 'contract',
        _evm_shared != '', if(_evm_is_catalogued, 'catalogue', 'registry'), {{ guess }} != '', 'guess', 'contract') AS _evm_origin,
    multiIf(_evm_origin = 'contract', _evm_excerpt, _evm_origin = 'guess', {{ guess }}, _evm_shared) AS _evm_abi
    {% if job.decodes_reverts %}
    , if(_evm_error_from = _evm_error_start AND _evm_error_fits != 0 OR _evm_shared_error = '', _evm_error_excerpt, _evm_shared_error) AS _evm_error_abi
    {% endif %}
FROM (SELECT *, toUInt64({{ evm_decode._topic_count() if kind == 'event' else '0' }}) AS _evm_topic_count FROM ({{ rows }})) AS unmatched
LEFT ANY JOIN ({{ evm_decode._shared_entries(job, kind) }}) AS shared ON _evm_start = _evm_shared_start AND _evm_topic_count = _evm_shared_count
{% if job.decodes_reverts %}
LEFT ANY JOIN (
    SELECT _evm_shared_start AS _evm_shared_error_start, _evm_shared AS _evm_shared_error FROM ({{ evm_decode._shared_entries(job, 'error') }})
) AS shared_errors ON _evm_error_start = _evm_shared_error_start
{% endif %}
{% if job.public_signatures %}
LEFT ANY JOIN ({{ evm_decode._guesses(job, kind) }}) AS guesses ON _evm_start = _evm_guess_start
{% endif %}
{% endmacro %}


{% macro _shared_entries(job, kind) %}
SELECT reinterpretAsUInt64(pair.1) AS _evm_shared_count, reinterpretAsUInt64(substring(pair.1, 9)) AS _evm_shared_start,
    reinterpretAsUInt8(substring(pair.1, 17)) AS _evm_is_catalogued, pair.2 AS _evm_shared
FROM {{ evm_decode._ask_registry('shared', kind, [evm_decode._entries(job, kind)]) }}
{% endmacro %}


{# People mine long signatures to collide with popular selectors, so the shortest few are tried. #}
{% macro _guesses(job, kind) %}
SELECT reinterpretAsUInt64(left(hash, {{ 8 if kind == 'event' else 4 }})) AS _evm_guess_start,
    toJSONString(arrayMap(text -> map('evm_decode_guess', text),
        arraySlice(arraySort(text -> (length(text), text), arrayDistinct(groupArray(signature))), 1, 8))) AS _evm_guess
FROM {{ job.public_signatures }}
WHERE length(hash) >= {{ 32 if kind == 'event' else 4 }}
    AND hash_start GLOBAL IN (SELECT toUInt32({{ evm_decode._selector_start(job) }}) FROM ({{ evm_decode._source(dict(job, wanted=none)) }}))
GROUP BY _evm_guess_start
{% endmacro %}
