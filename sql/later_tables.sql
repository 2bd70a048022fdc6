{# The registry's tables that release 0.1 lacks. The views create them too, so that a script that
   upgrades only the views goes on working. #}
{% from "fronts.sql" import table %}
{% call table("error_signatures", "contract_address, implementation_address, signature, error_name, cityHash64(params)") %}
    contract_address String,
    implementation_address String,
    contract_name String,
    error_name String,
    signature String,
    params String
{% endcall %}

{% call table("abi_versions", "address, abi_source_address, chain_id, from_block, to_block") %}
    address String,
    abi_source_address String,
    chain_id UInt64,
    from_block UInt64,
    to_block UInt64
{% endcall %}

{% call table("public_signatures", "hash_start, hash, signature") %}
    selector String,
    signature String,
    hash String MATERIALIZED if(length(selector) IN (4, 32), selector, unhex(replaceRegexpOne(selector, '^(0|\\\\)[xX]', ''))),
    hash_start UInt32 MATERIALIZED reinterpretAsUInt32(hash)
{% endcall %}
