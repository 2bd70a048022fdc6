{{ config(
    materialized='incremental',
    incremental_strategy='delete+insert',
    unique_key='(block_number, transaction_hash)',
    order_by='(block_number, transaction_hash)',
    settings={'allow_nullable_key': 1}
) }}

-- The market is a proxy. The seeds list its implementation's functions under its own address.
{{ evm_decode.decode_calls(
    tx_table=source('execution', 'transactions'),
    contract_address='0x4444444444444444444444444444444444444444',
    output_json_type=true
) }}
