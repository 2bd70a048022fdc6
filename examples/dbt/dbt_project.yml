name: evm_decode_example
profile: evm_decode_example

models:
  evm_decode_example:
    +materialized: table

seeds:
  evm_decode_example:
    # Left to dbt, a selector such as 00000001 would load as a number.
    event_signatures:
      +column_types:
        contract_address: String
        implementation_address: String
        contract_name: String
        event_name: String
        signature: String
        anonymous: UInt8
        params: String
        indexed_params: String
        non_indexed_params: String
    function_signatures:
      +column_types:
        contract_address: String
        implementation_address: String
        contract_name: String
        function_name: String
        signature: String
        state_mutability: String
        input_params: String
        output_params: String
    contracts_whitelist:
      +column_types:
        address: String
        contract_type: String
    contracts_factory_registry:
      +column_types:
        factory_address: String
        factory_events_model: String
        creation_event_name: String
        child_address_param: String
        child_contract_type: String
        child_abi_source_address: String
        protocol: String
        start_blocktime: String
