-- What release 0.3 added to the tables of tables_0_2.sql.
ALTER TABLE logs
ADD COLUMN tx_from Nullable(FixedString(20)), ADD COLUMN tx_to Nullable(FixedString(20));

CREATE TABLE finalized_blocks (chain_id UInt64, block_number UInt64)
ENGINE = ReplacingMergeTree(block_number) ORDER BY (chain_id);

CREATE TABLE scan_sets (chain_id UInt64, id FixedString(20), address FixedString(20))
ENGINE = ReplacingMergeTree() ORDER BY (chain_id, id, address);

CREATE TABLE scan_marks (chain_id UInt64, block_number UInt64, checkpoint_version UInt64)
ENGINE = ReplacingMergeTree(checkpoint_version) ORDER BY (chain_id, block_number);

CREATE TABLE scan_nodes (chain_id UInt64, url_hash UInt64, seen_at DateTime64(6, 'UTC'))
ENGINE = ReplacingMergeTree(seen_at) ORDER BY (chain_id, url_hash);

CREATE TABLE scan_upgrades
(
    chain_id UInt64,
    address FixedString(20),
    block_number UInt64,
    log_index UInt64,
    kind String,
    target FixedString(20),
    checkpoint_version UInt64
)
ENGINE = ReplacingMergeTree(checkpoint_version)
ORDER BY (chain_id, address, block_number, log_index, kind, target);

CREATE TABLE tokens
(
    chain_id UInt64,
    address String,
    symbol Nullable(String),
    name Nullable(String),
    decimals Nullable(UInt8)
)
ENGINE = ReplacingMergeTree() ORDER BY (chain_id, address);

CREATE VIEW proxy_upgrades AS
SELECT DISTINCT chain_id, concat('0x', lower(hex(seen.address))) AS proxy, block_number, log_index, kind,
    concat('0x', lower(hex(seen.target))) AS target_address
FROM scan_upgrades AS seen
WHERE NOT arrayExists(
    r -> r.1 = chain_id AND r.2 > checkpoint_version AND r.3 <= block_number,
    (SELECT groupUniqArray((chain_id, insert_version, reorg_from)) FROM checkpoints));
