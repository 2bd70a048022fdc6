CREATE TABLE IF NOT EXISTS logs
(
    chain_id UInt64,
    block_number UInt64,
    block_hash FixedString(32),
    block_timestamp DateTime('UTC'),
    transaction_index UInt64,
    transaction_hash FixedString(32),
    log_index UInt64,
    fingerprint UInt64,
    address FixedString(20),
    topic0 String,
    topic1 String,
    topic2 String,
    topic3 String,
    data String,
    insert_version UInt64,
    INDEX by_time block_timestamp TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree(insert_version)
ORDER BY (chain_id, block_number, transaction_index, log_index, block_hash, fingerprint);

CREATE TABLE IF NOT EXISTS canonical_blocks
(
    chain_id UInt64,
    block_number UInt64,
    block_hash FixedString(32),
    insert_version UInt64
)
ENGINE = ReplacingMergeTree(insert_version)
ORDER BY (chain_id, block_number);

-- Only a reorg starts a new insert_version. Within one the highest block wins, so that a slow
-- writer cannot move the checkpoint back.
CREATE TABLE IF NOT EXISTS checkpoints
(
    chain_id UInt64,
    block_number UInt64,
    insert_version UInt64,
    reorg_from UInt64,
    updated_at DateTime64(6, 'UTC')
)
ENGINE = ReplacingMergeTree(block_number)
ORDER BY (chain_id, insert_version, reorg_from);

-- A row holds only below the reorg_from of every checkpoint with a later version than its own.
CREATE TABLE IF NOT EXISTS scan_coverage
(
    chain_id UInt64,
    address FixedString(20),
    topics String,
    from_block UInt64,
    to_block UInt64,
    checkpoint_version UInt64,
    precedence UInt128 MATERIALIZED bitShiftLeft(toUInt128(checkpoint_version), 64) + to_block
)
ENGINE = ReplacingMergeTree(precedence)
ORDER BY (chain_id, address, topics, from_block);

CREATE TABLE IF NOT EXISTS scan_failures
(
    chain_id UInt64,
    failed_at DateTime64(6, 'UTC'),
    cause String
)
ENGINE = ReplacingMergeTree(failed_at)
ORDER BY (chain_id);
