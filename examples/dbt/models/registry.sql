-- depends_on: {{ ref('factory_events') }}
SELECT address, contract_type, '' AS abi_source_address, toUInt8(0) AS is_dynamic,
    '' AS start_blocktime, 'whitelist' AS discovery_source
FROM {{ ref('contracts_whitelist') }}
UNION ALL
{{ evm_decode.resolve_factory_children(protocol='exchange') }}
