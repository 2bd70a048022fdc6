-- decoded_logs over the table that `scan` keeps.

CREATE OR REPLACE VIEW `decoded_logs` AS
WITH
-- Source: the columns of the table, under our names.
-- merge opens the table last, so that these rows are never older than their keys.
_source AS (
  SELECT
    `block_number` AS _evm_block_number,
    `chain_id` AS _evm_chain_id,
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
    if(empty(_evm_block_hash), 0, cityHash64(concat(_evm_block_hash, ''))) AS _evm_fork
  FROM merge('ethereum', '^' || regexpQuoteMeta('logs') || '$') FINAL
  WHERE _evm_address IN (SELECT toFixedString(left(contract, 20), 20) FROM (SELECT found.contract AS contract FROM system.one ARRAY JOIN _evm_contracts('event', arrayStringConcat(materialize((SELECT groupArray(row) FROM (
    SELECT row FROM _evm_listings_for_logs
  ))))) AS found) WHERE length(contract) = 20)
  SETTINGS do_not_merge_across_partitions_select_final = 0
),

_keys AS (
  SELECT
    `block_number` AS _evm_block_number,
    `chain_id` AS _evm_chain_id,
    `block_hash` AS _evm_block_hash,
    `block_timestamp` AS _evm_block_timestamp,
    `transaction_index` AS _evm_transaction_index,
    `address` AS _evm_address,
    `log_index` AS _evm_log_index,
    if(empty(_evm_block_hash), 0, cityHash64(concat(_evm_block_hash, ''))) AS _evm_fork
  FROM `ethereum`.`logs`
),

-- Current: the hash that the chain has for each block.
_canonical AS (
  SELECT toUInt64(chain_id) AS canonical_chain, CAST(block_number AS UInt64) AS canonical_block,
    argMax(cityHash64(ifNull(if(length(block_hash) < 64, concat(block_hash, ''), unhex(right(block_hash, 64))), '')), tuple(COLUMNS('^insert_version$'), 0).1) AS canonical_fork
  FROM `ethereum`.canonical_blocks
  WHERE block_number < (
    SELECT sumMap(map(chain, last_block + 1)) FROM (
      SELECT toUInt64(chain_id) AS chain,
        toUInt64(assumeNotNull(argMax(block_number, (tuple(COLUMNS('^insert_version$'), 0).1, block_number)))) AS last_block
      FROM `ethereum`.checkpoints GROUP BY chain
    )
  )[assumeNotNull(canonical_chain)]
  GROUP BY canonical_chain, canonical_block
),

-- The times come from the table itself, so that a WHERE on the time picks the canonical blocks to read.
_blocks AS (
  SELECT DISTINCT _evm_chain_id, _evm_block_number, _evm_block_timestamp AS block_time, canonical_fork AS winning_fork
  FROM _canonical
  INNER JOIN (SELECT DISTINCT _evm_chain_id, _evm_block_number, _evm_block_timestamp, toUInt64(_evm_chain_id) AS own_chain FROM _keys) AS own
    ON canonical_chain = own_chain AND canonical_block = _evm_block_number
),

_current AS (
  SELECT _source._evm_block_number, _source._evm_chain_id, _evm_block_hash, _evm_block_timestamp, _evm_transaction_index,
    _evm_address, _evm_log_index, _evm_transaction_hash, _evm_topic0, _evm_topic1,
    _evm_topic2, _evm_topic3, _evm_data
  FROM _source
  LEFT SEMI JOIN _blocks ON _source._evm_chain_id = _blocks._evm_chain_id
    AND _source._evm_block_number = _blocks._evm_block_number
    AND if(getSetting('enable_shared_storage_snapshot_in_query'), _evm_block_timestamp = block_time, 1)
  WHERE _evm_fork = winning_fork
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
    if(empty(periods), if(only_chain = 0 OR only_chain = toUInt64(_evm_chain_id) OR toUInt64(_evm_chain_id) = 0, abi_key, 0),
        tupleElement(arrayLast(_evm_period -> (_evm_period.is_any_chain OR _evm_period.chain_id = toUInt64(_evm_chain_id)) AND (_evm_period.from_block, _evm_period.from_log_index) <= (toUInt64(ifNull(_evm_block_number, 0)), toUInt64(ifNull(_evm_log_index, 0))), periods), 'abi_key')) AS _evm_abi_key
  FROM _current
  LEFT ANY JOIN _contracts ON concat(_evm_address, '') = contract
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
  concat('0x', lower(hex(concat(_evm_transaction_hash, '')))) AS transaction_hash,
  _evm_transaction_index AS transaction_index,
  _evm_log_index AS log_index,
  concat('0x', lower(hex(concat(_evm_address, '')))) AS contract_address,
  _evm_decoded.name AS event_name,
  _evm_decoded.params AS decoded_params,
  if(_evm_is_ambiguous, arrayDistinct(arrayPushFront(_evm_decoded.warnings, 'ambiguous_abi')), _evm_decoded.warnings) AS warnings,
  _evm_decoded.error AS error,
  _evm_chain_id AS chain_id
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
