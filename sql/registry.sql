{# The columns are those of the seed files. A row that is loaded again replaces itself. #}
{% from "fronts.sql" import table %}
{% call table("contracts_abi", "contract_address, implementation_address") %}
    contract_address String,
    implementation_address String,
    abi_json String,
    contract_name String,
    source String,
    updated_at String
{% endcall %}

{% call table("event_signatures", "contract_address, implementation_address, signature, anonymous, cityHash64(params)") %}
    contract_address String,
    implementation_address String,
    contract_name String,
    event_name String,
    signature String,
    anonymous UInt8,
    params String,
    indexed_params String,
    non_indexed_params String
{% endcall %}

{% call table("function_signatures", "contract_address, implementation_address, signature, function_name, cityHash64(input_params, output_params)") %}
    contract_address String,
    implementation_address String,
    contract_name String,
    function_name String,
    signature String,
    state_mutability String,
    input_params String,
    output_params String
{% endcall %}

{% call table("contracts_registry", "address, contract_type, abi_source_address") %}
    address String,
    contract_type String,
    abi_source_address String,
    is_dynamic UInt8,
    start_blocktime String,
    discovery_source String
{% endcall %}

{% call table("contracts_factory_registry", "factory_address, creation_event_name, child_address_param, protocol") %}
    factory_address String,
    factory_events_model String,
    creation_event_name String,
    child_address_param String,
    child_contract_type String,
    child_abi_source_address String,
    protocol String,
    start_blocktime String
{% endcall %}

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
