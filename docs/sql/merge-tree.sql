-- decoded_logs over this table:
-- CREATE TABLE logs (
--     block_number UInt64, block_hash String, block_timestamp DateTime('UTC'),
--     transaction_index UInt32, transaction_hash String, log_index UInt32, address String,
--     topic0 String, topic1 String, topic2 String, topic3 String, data String,
--     insert_version UInt64
-- ) ENGINE = MergeTree ORDER BY (block_number, transaction_index, log_index)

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
    if(empty(_evm_block_hash), 0, cityHash64(if(length(_evm_block_hash) < 64, _evm_block_hash, unhex(right(_evm_block_hash, 64))))) AS _evm_fork,
    `insert_version` AS _evm_version,
    cityHash64(_evm_transaction_index, _evm_log_index) AS _evm_position
  FROM merge('ethereum', '^' || regexpQuoteMeta('logs') || '$')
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
    `transaction_hash` AS _evm_transaction_hash,
    if(empty(_evm_block_hash), 0, cityHash64(if(length(_evm_block_hash) < 64, _evm_block_hash, unhex(right(_evm_block_hash, 64))))) AS _evm_fork,
    `insert_version` AS _evm_version,
    cityHash64(_evm_transaction_index, _evm_log_index) AS _evm_position
  FROM `ethereum`.`logs`
),

-- Current: nearly every place holds one row. Only the others need the rules.
_repeated AS (
  SELECT _evm_block_number, _evm_position FROM _keys GROUP BY _evm_block_number, _evm_position HAVING count() > 1
),

-- The newest version of each row of those places.
_newest AS (
  SELECT _keys._evm_block_number,
    _keys._evm_position AS place,
    cityHash64(_evm_fork, if(length(_evm_transaction_hash) < 64, _evm_transaction_hash, unhex(right(_evm_transaction_hash, 64)))) AS row,
    any(_evm_fork) AS fork, max(_evm_version) AS version
  FROM _keys
  LEFT SEMI JOIN _repeated ON _keys._evm_block_number = _repeated._evm_block_number
    AND _keys._evm_position = _repeated._evm_position
  GROUP BY _keys._evm_block_number, place, row
),

-- For each of those places, the rows that are live, and the claim of the newest one.
_places AS (
  SELECT _evm_block_number, place, true AS is_repeated, max(version) AS last_version,
    groupArray(cityHash64(row, version)) AS live_rows,
    argMax(if(fork = 0, cityHash64(version), 0), (version, fork != 0)) AS holder
  FROM _newest
  GROUP BY _evm_block_number, place
),

-- The rows that are left, with their copies.
_newest_rows AS (
  SELECT _source._evm_block_number, _evm_chain_id, _evm_block_hash, _evm_block_timestamp, _evm_transaction_index,
    _evm_address, _evm_log_index, _evm_transaction_hash, _evm_topic0, _evm_topic1,
    _evm_topic2, _evm_topic3, _evm_data, _evm_fork,
    cityHash64(
        _evm_position AS own_place,
        if(is_repeated, cityHash64(_evm_fork, if(length(_evm_transaction_hash) < 64, _evm_transaction_hash, unhex(right(_evm_transaction_hash, 64)))) AS own_row, _evm_fork),
        if(is_repeated, cityHash64(if(length(_evm_address) < 40,
            concatWithSeparator(',', _evm_address, _evm_topic0, _evm_topic1, _evm_topic2, _evm_topic3, _evm_data) AS text,
            replaceAll(replaceAll(lower(text), '0x', ''), '\\x', ''))), 0)
    ) AS identity
  FROM _source
  LEFT ANY JOIN _places ON _source._evm_block_number = _places._evm_block_number
    AND own_place = place
  WHERE NOT is_repeated
    OR has(live_rows, cityHash64(own_row, _evm_version))
    AND if(_evm_fork = 0, cityHash64(_evm_version), 0) = holder
    OR throwIf(is_repeated AND _evm_version > last_version, 'A block was rewritten while this query read it. Run the query again')
),

_deduplicated AS (
  SELECT * FROM _newest_rows
  ORDER BY _evm_block_number, _evm_transaction_index, _evm_log_index
  LIMIT 1 BY _evm_block_number, _evm_transaction_index, _evm_log_index, identity
),

-- Current: each hash that a block has rows of is a fork, and the fork with the highest rank wins.
_forks AS (
  SELECT _evm_block_number, _evm_block_timestamp,
    if(empty(_evm_block_hash), 0, cityHash64(if(length(_evm_block_hash) < 64, _evm_block_hash, unhex(right(_evm_block_hash, 64))))) AS fork,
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
  SELECT _deduplicated._evm_block_number, _evm_chain_id, _evm_block_hash, _evm_block_timestamp, _evm_transaction_index,
    _evm_address, _evm_log_index, _evm_transaction_hash, _evm_topic0, _evm_topic1,
    _evm_topic2, _evm_topic3, _evm_data
  FROM _deduplicated
  LEFT SEMI JOIN _blocks ON _deduplicated._evm_block_number = _blocks._evm_block_number
    AND if(getSetting('enable_shared_storage_snapshot_in_query'), _evm_block_timestamp = block_time, 1)
  WHERE _evm_fork = 0 OR _evm_fork = winning_fork
    OR toInt8(CAST(if(_evm_fork != 0 AND winning_fork = 0, concat('Block ', ifNull(toString(_deduplicated._evm_block_number), 'NULL'), ' has rows under two hashes, and nothing tells which is newer. ',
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
  LEFT ANY JOIN _contracts ON if(length(_evm_address) < 40, _evm_address, unhex(right(_evm_address, 40))) = contract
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
  if(length(_evm_transaction_hash) = 0, '', concat('0x', lower(hex(if(length(_evm_transaction_hash) < 64, _evm_transaction_hash, unhex(right(_evm_transaction_hash, 64))))))) AS transaction_hash,
  _evm_transaction_index AS transaction_index,
  _evm_log_index AS log_index,
  if(length(_evm_address) = 0, '', concat('0x', lower(hex(if(length(_evm_address) < 40, _evm_address, unhex(right(_evm_address, 40))))))) AS contract_address,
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
