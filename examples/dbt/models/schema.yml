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
      - evm_decode.raw_and_decoded_counts_agree
  - name: market_calls
    data_tests:
      - evm_decode.undecoded_share_below
      - evm_decode.raw_and_decoded_counts_agree
