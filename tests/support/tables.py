"""Raw tables in cryo-indexer's shape, and the made-up sample that fills them."""

from pathlib import Path

from tests.support import sample
from tests.support.clickhouse import ClickHouse, evm_decode
from tests.support.sample import FACTORY, MARKET, MARKET_IMPLEMENTATION, POOL, POOL_TEMPLATE, TOKEN

_TEXT = "Nullable(String)"
COLUMNS = {
    "logs": {
        "log_index": "Nullable(UInt32)",
        **dict.fromkeys(["address", "topic0", "topic1", "topic2", "topic3", "data"], _TEXT),
    },
    "transactions": {
        **dict.fromkeys(["from_address", "to_address", "input", "value_string"], _TEXT),
        **dict.fromkeys(["nonce", "gas_price"], "Nullable(UInt64)"),
        "success": "Nullable(UInt8)",
    },
    "traces": dict.fromkeys(
        [
            *["action_from", "action_to", "action_input", "action_value", "action_call_type"],
            *["result_output", "trace_address", "error"],
        ],
        _TEXT,
    ),
}


def create_raw_tables(clickhouse: ClickHouse) -> None:
    """`insert_version` is MATERIALIZED, as it is there; inserts set it through `version`."""
    for table, columns in COLUMNS.items():
        clickhouse.run(f"""
            CREATE TABLE {table} (
                block_number Nullable(UInt32), block_hash {_TEXT},
                block_timestamp DateTime64(0, 'UTC'),
                transaction_index Nullable(UInt32), transaction_hash {_TEXT},
                {", ".join(f"{name} {kind}" for name, kind in columns.items())},
                version UInt64, insert_version UInt64 MATERIALIZED version
            ) ENGINE = MergeTree PARTITION BY toYYYYMM(block_timestamp) ORDER BY block_number
            SETTINGS allow_nullable_key = 1""")


def insert_file(clickhouse: ClickHouse, table: str, path: Path, file_format: str) -> None:
    clickhouse.post(path.read_bytes(), query=f"INSERT INTO {table} FORMAT {file_format}")


def load_seeds(clickhouse: ClickHouse, folder: Path) -> None:
    for table in ("event_signatures", "function_signatures", "error_signatures"):
        insert_file(clickhouse, table, folder / f"{table}.csv", "CSVWithNames")


def write_sample(folder: Path) -> None:
    """Logs, transactions, ABI files, `contracts_abi.csv` and the seeds."""
    sample.write(folder)
    csv = folder / "contracts_abi.csv"
    for address, name, *options in [
        (TOKEN, "token"),
        (FACTORY, "factory"),
        (POOL_TEMPLATE, "pool"),
        (MARKET, "market", "--implementation", MARKET_IMPLEMENTATION),
    ]:
        evm_decode("abi", "add", address, folder / f"{name}.abi", "--csv", csv, *options)
    evm_decode("signatures", csv, "--out-dir", folder)


def load_sample(clickhouse: ClickHouse, folder: Path) -> None:
    write_sample(folder)
    create_raw_tables(clickhouse)
    for table in ("logs", "transactions"):
        insert_file(clickhouse, table, folder / f"{table}.jsonl", "JSONEachRow")


def create_sample_views(clickhouse: ClickHouse, folder: Path) -> None:
    clickhouse.run(evm_decode("sql", "registry"))
    load_seeds(clickhouse, folder)
    clickhouse.run(f"""
        INSERT INTO contracts_factory_registry (factory_address, creation_event_name,
            child_address_param, child_contract_type, child_abi_source_address)
        VALUES ('{FACTORY}', 'PoolCreated', 'pool', 'Pool', '{POOL_TEMPLATE}')""")
    logs = ["--url", clickhouse.url, "--logs", "logs"]
    clickhouse.run(evm_decode("sql", "views", *logs, "--transactions", "transactions"))
    for alias, address in [("token", TOKEN), ("pool", POOL), ("market", MARKET)]:
        options = [*logs, "--address", address]
        clickhouse.run(evm_decode("sql", "events", alias, folder / f"{alias}.abi", *options))
