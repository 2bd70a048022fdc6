{% from "fronts.sql" import jobs %}
{% call(jobs) jobs(options) %}
{% set job = dict(jobs[0], is_sparse=true) %}
{% set wanted = [evm_decode._is_among(job, evm_decode._address_list(addresses)), evm_decode._starts_with_selector(job, {'selector': topic})] %}
SELECT toUInt64(ifNull(_evm_chain_id, 0)) AS chain_id, toUInt64(ifNull(_evm_block_number, 0)) AS block_number,
    toUInt64(ifNull(_evm_log_index, 0)) AS log_index, {{ evm_decode._hex('_evm_address', 20) }} AS address,
    arraySlice([{% for n in range(4) %}{{ evm_decode._hex('_evm_topic' ~ n, 32) }}{{ ', ' if not loop.last }}{% endfor %}],
        1, {{ evm_decode._topic_count() }}) AS topics,
    concat('0x', lower(hex(_evm_bytes))) AS data
FROM (SELECT *, {{ evm_decode._log_bytes(1).columns }} FROM ({{ evm_decode._current(dict(job, wanted=evm_decode._all(wanted))) }}))
{% endcall %}
