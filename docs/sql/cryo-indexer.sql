-- decoded_logs over this table:
-- CREATE TABLE logs (
--     block_number Nullable(UInt32), block_hash Nullable(String),
--     block_timestamp DateTime64(0, 'UTC'), transaction_index Nullable(UInt32),
--     transaction_hash Nullable(String), log_index Nullable(UInt32), address Nullable(String),
--     topic0 Nullable(String), topic1 Nullable(String), topic2 Nullable(String),
--     topic3 Nullable(String), data Nullable(String),
--     insert_version UInt64 MATERIALIZED toUnixTimestamp64Nano(now64(9))
-- ) ENGINE = ReplacingMergeTree(insert_version) PARTITION BY toYYYYMM(block_timestamp)
-- ORDER BY (block_number, transaction_index, log_index) SETTINGS allow_nullable_key = 1

CREATE OR REPLACE VIEW `decoded_logs` AS
WITH
-- Source: the columns of the table, under our names.
-- merge opens the table last, so that these rows are never older than their keys.
_source AS (
  SELECT
    `block_number` AS _evm_block_number,
    toUInt64(0) AS _evm_chain_id,
    `block_hash` AS _evm_block_hash,
    `block_timestamp` AS _evm_block_timestamp,
    `transaction_index` AS _evm_transaction_index,
    `address` AS _evm_address,
    `log_index` AS _evm_log_index,
    `transaction_hash` AS _evm_transaction_hash,
    `topic0` AS _evm_topic0,
    `topic1` AS _evm_topic1,
    `topic2` AS _evm_topic2,
    `topic3` AS _evm_topic3,
    `data` AS _evm_data,
    if(ifNull(empty(_evm_block_hash), 1), 0, cityHash64(ifNull(if(length(_evm_block_hash) < 64, _evm_block_hash, unhex(right(_evm_block_hash, 64))), ''))) AS _evm_fork,
    `insert_version` AS _evm_version
  FROM merge('ethereum', '^' || regexpQuoteMeta('logs') || '$') FINAL
  SETTINGS do_not_merge_across_partitions_select_final = 0
),

_keys AS (
  SELECT
    `block_number` AS _evm_block_number,
    toUInt64(0) AS _evm_chain_id,
    `block_hash` AS _evm_block_hash,
    `block_timestamp` AS _evm_block_timestamp,
    `transaction_index` AS _evm_transaction_index,
    `address` AS _evm_address,
    `log_index` AS _evm_log_index,
    if(ifNull(empty(_evm_block_hash), 1), 0, cityHash64(ifNull(if(length(_evm_block_hash) < 64, _evm_block_hash, unhex(right(_evm_block_hash, 64))), ''))) AS _evm_fork,
    `insert_version` AS _evm_version
  FROM `ethereum`.`logs` FINAL
  SETTINGS do_not_merge_across_partitions_select_final = 0
),

-- Current: each hash that a block has rows of is a fork, and the fork with the highest rank wins.
_forks AS (
  SELECT _evm_block_number, _evm_block_timestamp,
    if(ifNull(empty(_evm_block_hash), 1), 0, cityHash64(ifNull(if(length(_evm_block_hash) < 64, _evm_block_hash, unhex(right(_evm_block_hash, 64))), ''))) AS fork,
    (fork != 0, max(_evm_version)) AS rank
  FROM _keys
  GROUP BY _evm_block_number, _evm_block_timestamp, _evm_block_hash
),

_blocks AS (
  SELECT DISTINCT _evm_block_number, arrayJoin(groupUniqArray(_evm_block_timestamp)) AS block_time,
    if(uniqExactArgMax(fork, rank) = 1, argMax(fork, rank), 0) AS winning_fork,
    groupUniqArray(fork) AS known_forks
  FROM _forks
  GROUP BY _evm_block_number
),

_current AS (
  SELECT _source._evm_block_number, _evm_chain_id, _evm_block_hash, _evm_block_timestamp, _evm_transaction_index,
    _evm_address, _evm_log_index, _evm_transaction_hash, _evm_topic0, _evm_topic1,
    _evm_topic2, _evm_topic3, _evm_data
  FROM _source
  LEFT SEMI JOIN _blocks ON ifNull(_source._evm_block_number, 0) = ifNull(_blocks._evm_block_number, 0)
    AND _source._evm_block_number IS NOT DISTINCT FROM _blocks._evm_block_number
    AND if(getSetting('enable_shared_storage_snapshot_in_query'), _evm_block_timestamp = block_time, 1)
  WHERE _evm_fork = 0 OR _evm_fork = winning_fork
    OR toInt8(CAST(if(_evm_fork != 0 AND winning_fork = 0, concat('Block ', ifNull(toString(_source._evm_block_number), 'NULL'), ' has rows under two hashes, and nothing tells which is newer. ',
        'Delete those of the old hash, add a column insert_version that grows with each insert, or give a table of canonical blocks'), '') AS Enum8('' = 0)))
    OR throwIf(NOT has(known_forks, _evm_fork), 'A block was rewritten while this query read it. Run the query again')
),

-- ABI: the address, the chain and the block give a key for the ABIs that held.
_contracts AS (
  SELECT found.contract AS contract, found.only_chain AS only_chain, found.abi_key AS abi_key, found.periods AS periods
  FROM system.one ARRAY JOIN _evm_contracts('event', arrayStringConcat(materialize((SELECT groupArray(row) FROM (
    SELECT row FROM _evm_listings_for_logs
  ))))) AS found
),

_keyed AS (
  SELECT _current.*,
    if(empty(periods), abi_key,
        tupleElement(arrayLast(_evm_period -> (_evm_period.is_any_chain OR _evm_period.chain_id = 0) AND _evm_period.from_block <= toUInt64(ifNull(_evm_block_number, 0)), periods), 'abi_key')) AS _evm_abi_key
  FROM _current
  LEFT ANY JOIN _contracts ON ifNull(if(length(_evm_address) < 40, _evm_address, unhex(right(_evm_address, 40))), '') = contract
  WHERE materialize(_evm_abi_key) != 0
),

-- The key and the selector give an excerpt, which has the few entries that the row can match.
_excerpts AS (
  SELECT found.abi_key AS abi_key, found.selector_start AS selector_start, found.topic_counts AS topic_counts,
    found.excerpt AS excerpt, found.is_ambiguous AS is_ambiguous
  FROM system.one ARRAY JOIN _evm_excerpts('event', arrayStringConcat(materialize((SELECT groupArray(row) FROM (
    SELECT row FROM _evm_listings_for_logs
  )))) || arrayStringConcat(materialize((SELECT groupArray(row) FROM (
    SELECT row FROM _evm_event_entries
  ))))) AS found
),

_inputs AS (
  SELECT _keyed.*, _excerpts.is_ambiguous AS _evm_is_ambiguous,
    _excerpts.excerpt AS _evm_abi
  FROM _keyed
  -- A row whose selector the ABI lacks takes the excerpt before it. Each has the anonymous events too.
  ASOF LEFT JOIN _excerpts ON _evm_abi_key = _excerpts.abi_key
    AND ifNull(if(length(_evm_topic0) < 64, reinterpretAsUInt64(_evm_topic0),
        reinterpretAsUInt64(unhex(substring(_evm_topic0, -64, 16)))), 0) >= _excerpts.selector_start
),

-- Decode: the UDF reads each row by its ABI.
_decoded AS (
  SELECT *,
    _evm_name_columns(_evm_topic0, _evm_topic1, _evm_topic2, _evm_topic3, _evm_data, _evm_abi) AS _evm_decoded
  FROM _inputs
)

-- Present: the columns that a reader sees.
SELECT
  _evm_block_number AS block_number,
  _evm_block_timestamp AS block_timestamp,
  if(ifNull(length(_evm_transaction_hash), 0) = 0, '', concat('0x', lower(hex(ifNull(if(length(_evm_transaction_hash) < 64, _evm_transaction_hash, unhex(right(_evm_transaction_hash, 64))), ''))))) AS transaction_hash,
  _evm_transaction_index AS transaction_index,
  _evm_log_index AS log_index,
  if(ifNull(length(_evm_address), 0) = 0, '', concat('0x', lower(hex(ifNull(if(length(_evm_address) < 40, _evm_address, unhex(right(_evm_address, 40))), ''))))) AS contract_address,
  _evm_decoded.name AS event_name,
  _evm_decoded.params AS decoded_params,
  _evm_decoded.warnings AS warnings,
  _evm_decoded.error AS error
FROM _decoded
SETTINGS distinct_overflow_mode = 'throw', group_by_overflow_mode = 'throw', join_overflow_mode = 'throw',
  set_overflow_mode = 'throw', skip_unavailable_shards = 0, sort_overflow_mode = 'throw',
  transfer_overflow_mode = 'throw', transform_null_in = 0, aggregate_functions_null_for_empty = 0,
  empty_result_for_aggregation_by_empty_set = 0, join_use_nulls = 0, prefer_column_name_to_alias = 0,
  allow_experimental_parallel_reading_from_replicas = 0, any_join_distinct_right_table_keys = 0, apply_mutations_on_fly = 0,
  bool_false_representation = 'false', bool_true_representation = 'true', cast_keep_nullable = 0,
  defer_partition_pruning_after_final = 1, distributed_group_by_no_merge = 0, enable_global_with_statement = 1,
  final = 0, join_algorithm = 'hash', join_default_strictness = 'ALL',
  max_bytes_before_external_group_by = 400000000, max_bytes_before_external_sort = 400000000, output_format_arrow_compression_method = 'none',
  output_format_json_escape_forward_slashes = 0, output_format_json_named_tuples_as_objects = 1, output_format_json_validate_utf8 = 0,
  query_plan_join_swap_table = 0, use_hash_table_stats_for_join_reordering = 0, use_skip_indexes_if_final_exact_mode = 1;
