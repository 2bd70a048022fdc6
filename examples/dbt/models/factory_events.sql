{{ config(materialized='incremental', incremental_strategy='append') }}

{{ evm_decode.decode_logs(
    source_table=source('execution', 'logs'),
    contract_address='0x2222222222222222222222222222222222222222',
    output_json_type=true
) }}
