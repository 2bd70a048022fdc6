sources:
  - name: execution
    schema: "{{ target.schema }}"
    tables:
      - name: logs
      - name: transactions
      - name: traces

models:
  - name: registry
    data_tests:
      - evm_decode.every_contract_has_abi
  - name: events
    data_tests:
      - evm_decode.undecoded_share_below:
          arguments:
            threshold: 0.01
            per_contract: true
      - evm_decode.raw_and_decoded_counts_agree:
          arguments:
            source_table: source('execution', 'logs')
            contract_address_ref: ref('registry')
            start_blocktime: "2025-01-01"
  - name: market_calls
    data_tests:
      - evm_decode.undecoded_share_below
      - evm_decode.raw_and_decoded_counts_agree:
          arguments:
            tx_table: source('execution', 'transactions')
            contract_address: "0x4444444444444444444444444444444444444444"
