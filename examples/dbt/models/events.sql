{{ config(
    materialized='incremental',
    incremental_strategy='append',
    engine='ReplacingMergeTree()',
    order_by='(block_number, log_index)',
    partition_by='toStartOfMonth(block_timestamp)',
    settings={'allow_nullable_key': 1}
) }}

{{ evm_decode.decode_logs(
    source_table=source('execution', 'logs'),
    contract_address_ref=ref('registry'),
    output_json_type=true,
    start_blocktime='2025-01-01',
    extra_columns=['error']
) }}
