<!--
  Written by `evm-decode install`, which replaces this file.
  Queries call the functions of `evm-decode sql functions`, which wrap these.

  pool_size: processes start on demand, one for each thread that is decoding at that moment.
    Decoding is bound by the CPU, so 64 fill a large server; further threads wait their turn.
  max_command_execution_time: how long a thread may wait for a free process.
  command_read_timeout, command_write_timeout: a block takes milliseconds. These only end a stuck
    process, so they leave room for a loaded server and for the largest rows. On Arrow, a query
    that reaches its memory limit waits out the read timeout, so there it is shorter.
  stderr_reaction: the program writes to stderr only when it gives up, and the query shows why.
-->
<functions>
    <function>
        <name>_evm_decode_log</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_decode_log</command>
        <format>ArrowStream</format>
        <argument><name>topics</name><type>Array(Nullable(String))</type></argument>
        <argument><name>data</name><type>Nullable(String)</type></argument>
        <argument><name>abi_json</name><type>Nullable(String)</type></argument>
        <return_type>Map(String, String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_decode_call</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_decode_call</command>
        <format>ArrowStream</format>
        <argument><name>input</name><type>Nullable(String)</type></argument>
        <argument><name>abi_json</name><type>Nullable(String)</type></argument>
        <return_type>Map(String, String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_decode_output</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_decode_output</command>
        <format>ArrowStream</format>
        <argument><name>input</name><type>Nullable(String)</type></argument>
        <argument><name>output</name><type>Nullable(String)</type></argument>
        <argument><name>abi_json</name><type>Nullable(String)</type></argument>
        <return_type>Map(String, String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_decode_revert</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_decode_revert</command>
        <format>ArrowStream</format>
        <argument><name>data</name><type>Nullable(String)</type></argument>
        <argument><name>abi_json</name><type>Nullable(String)</type></argument>
        <return_type>Map(String, String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_decode_params</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_decode_params</command>
        <format>ArrowStream</format>
        <argument><name>data</name><type>Nullable(String)</type></argument>
        <argument><name>types</name><type>Nullable(String)</type></argument>
        <return_type>Map(String, String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_inspect_log</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_inspect_log</command>
        <format>ArrowStream</format>
        <argument><name>topics</name><type>Array(Nullable(String))</type></argument>
        <argument><name>data</name><type>Nullable(String)</type></argument>
        <argument><name>abi_json</name><type>Nullable(String)</type></argument>
        <return_type>Tuple(name String, signature String, params Map(String, String), warnings Array(String), error String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_inspect_call</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_inspect_call</command>
        <format>ArrowStream</format>
        <argument><name>input</name><type>Nullable(String)</type></argument>
        <argument><name>abi_json</name><type>Nullable(String)</type></argument>
        <return_type>Tuple(name String, signature String, params Map(String, String), warnings Array(String), error String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_inspect_output</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_inspect_output</command>
        <format>ArrowStream</format>
        <argument><name>input</name><type>Nullable(String)</type></argument>
        <argument><name>output</name><type>Nullable(String)</type></argument>
        <argument><name>abi_json</name><type>Nullable(String)</type></argument>
        <return_type>Tuple(name String, signature String, params Map(String, String), warnings Array(String), error String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_inspect_revert</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_inspect_revert</command>
        <format>ArrowStream</format>
        <argument><name>data</name><type>Nullable(String)</type></argument>
        <argument><name>abi_json</name><type>Nullable(String)</type></argument>
        <return_type>Tuple(name String, signature String, params Map(String, String), warnings Array(String), error String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_inspect_params</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_inspect_params</command>
        <format>ArrowStream</format>
        <argument><name>data</name><type>Nullable(String)</type></argument>
        <argument><name>types</name><type>Nullable(String)</type></argument>
        <return_type>Tuple(name String, signature String, params Map(String, String), warnings Array(String), error String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_inner_calls</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_inner_calls</command>
        <format>ArrowStream</format>
        <argument><name>to</name><type>Nullable(String)</type></argument>
        <argument><name>input</name><type>Nullable(String)</type></argument>
        <return_type>Map(String, String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_inspect_columns</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_inspect_columns</command>
        <format>ArrowStream</format>
        <argument><name>topic0</name><type>Nullable(String)</type></argument>
        <argument><name>topic1</name><type>Nullable(String)</type></argument>
        <argument><name>topic2</name><type>Nullable(String)</type></argument>
        <argument><name>topic3</name><type>Nullable(String)</type></argument>
        <argument><name>data</name><type>Nullable(String)</type></argument>
        <argument><name>abi_json</name><type>Nullable(String)</type></argument>
        <return_type>Tuple(name String, signature String, params Map(String, String), warnings Array(String), error String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_name_columns</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_name_columns</command>
        <format>ArrowStream</format>
        <argument><name>topic0</name><type>Nullable(String)</type></argument>
        <argument><name>topic1</name><type>Nullable(String)</type></argument>
        <argument><name>topic2</name><type>Nullable(String)</type></argument>
        <argument><name>topic3</name><type>Nullable(String)</type></argument>
        <argument><name>data</name><type>Nullable(String)</type></argument>
        <argument><name>abi_json</name><type>Nullable(String)</type></argument>
        <return_type>Tuple(name String, signature String, params Map(String, String), warnings Array(String), error String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_contracts</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_contracts</command>
        <format>ArrowStream</format>
        <argument><name>kind</name><type>String</type></argument>
        <argument><name>facts</name><type>Nullable(String)</type></argument>
        <return_type>Array(Tuple(contract String, only_chain UInt64, abi_key UInt64, periods Array(Tuple(chain_id UInt64, is_any_chain Bool, from_block UInt64, from_log_index UInt64, abi_key UInt64))))</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_excerpts</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_excerpts</command>
        <format>ArrowStream</format>
        <argument><name>kind</name><type>String</type></argument>
        <argument><name>facts</name><type>Nullable(String)</type></argument>
        <return_type>Array(Tuple(abi_key UInt64, selector_start UInt64, topic_counts Array(UInt64), excerpt String, is_ambiguous Bool))</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_shared_entries</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_shared_entries</command>
        <format>ArrowStream</format>
        <argument><name>kind</name><type>String</type></argument>
        <argument><name>facts</name><type>Nullable(String)</type></argument>
        <return_type>Array(Tuple(topic_count UInt64, selector_start UInt64, excerpt String, is_catalogued Bool))</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_layout_matches</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_layout_matches</command>
        <format>ArrowStream</format>
        <argument><name>kind</name><type>String</type></argument>
        <argument><name>facts</name><type>Nullable(String)</type></argument>
        <return_type>Array(Tuple(contract String, periods Array(Tuple(chain_id UInt64, is_any_chain Bool, from_block UInt64, from_log_index UInt64, layout String))))</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_chain_conflicts</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_chain_conflicts</command>
        <format>ArrowStream</format>
        <argument><name>kind</name><type>String</type></argument>
        <argument><name>facts</name><type>Nullable(String)</type></argument>
        <return_type>Array(Tuple(conflict String))</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_addresses_at</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_addresses_at</command>
        <format>ArrowStream</format>
        <argument><name>value</name><type>Nullable(String)</type></argument>
        <argument><name>path</name><type>Nullable(String)</type></argument>
        <return_type>Array(String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_abi_index</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_abi_index</command>
        <format>ArrowStream</format>
        <argument><name>kind</name><type>String</type></argument>
        <argument><name>abi_json</name><type>Nullable(String)</type></argument>
        <return_type>Array(String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_abi_excerpts</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_abi_excerpts</command>
        <format>ArrowStream</format>
        <argument><name>kind</name><type>String</type></argument>
        <argument><name>abi_json</name><type>Nullable(String)</type></argument>
        <return_type>Map(String, String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_typed_plans</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_typed_plans</command>
        <format>ArrowStream</format>
        <argument><name>request</name><type>Nullable(String)</type></argument>
        <argument><name>abi_json</name><type>Nullable(String)</type></argument>
        <return_type>Array(String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
    <function>
        <name>_evm_version</name>
        <type>executable_pool</type>
        <command>evm-decode serve evm_version</command>
        <format>ArrowStream</format>
        <argument><name>unused</name><type>String</type></argument>
        <return_type>Map(String, String)</return_type>
        <deterministic>true</deterministic>
        <pool_size>64</pool_size>
        <max_command_execution_time>120</max_command_execution_time>
        <command_read_timeout>30000</command_read_timeout>
        <command_write_timeout>120000</command_write_timeout>
        <stderr_reaction>throw</stderr_reaction>
    </function>
</functions>
