"""Two decoding libraries from PyPI, beside ours. They get their rows in memory, on all cores."""

import importlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benches.dump import BLOCK_ROWS, TOPICS, repeat
from benches.functions import LOGS, TRANSFER, decoding
from benches.models import LOGS_PER_BLOCK, every_column
from benches.timing import Case
from tests.support.clickhouse import ClickHouse, evm_decode

COLUMNS = ", ".join(["address", *(f"nullIf({name}, '') AS {name}" for name in TOPICS), "data"])


def _logs_as_arrow(clickhouse: ClickHouse, rows: int) -> Any:
    repeat(clickhouse, "repeated", "SELECT * FROM logs_once", rows)
    query = f"""SELECT {COLUMNS} FROM repeated
        SETTINGS output_format_arrow_string_as_string = 0 FORMAT ArrowStream"""
    stream, _ = clickhouse.post(query.encode())
    return importlib.import_module("pyarrow.ipc").open_stream(stream).read_all()


def glaciers_cases(clickhouse: ClickHouse, abi: str, rows: int) -> list[Case]:
    glaciers, polars = map(importlib.import_module, ["glaciers", "polars"])
    logs = polars.from_arrow(_logs_as_arrow(clickhouse, rows))
    entries = glaciers.read_new_abi_json(abi, "0x" + "00" * 20)
    # Each of its chunks gets one thread.
    glaciers.set_config("decoder.decoded_chunk_size", BLOCK_ROWS)

    def decode() -> int:
        return int(glaciers.decode_df_with_abi_df("log", logs, entries)["event_values"].count())

    repeat(clickhouse, "logs_raw", LOGS, rows)
    ours = decoding("log", "raw", "signature", rows, "evm_decode_log, raw", None)
    return [ours, Case("glaciers", "", rows, ours, call=decode)]


def tiders_cases(clickhouse: ClickHouse, rows: int, folder: Path) -> list[Case]:
    """Ours reads a table on disk, and also finds the transfers among the logs."""
    tiders, compute = map(importlib.import_module, ["tiders_core", "pyarrow.compute"])
    batches = _logs_as_arrow(clickhouse, rows).to_batches(BLOCK_ROWS)
    signature = TRANSFER.removeprefix("event ")

    def decode_batch(batch: Any) -> int:
        # An NFT's Transfer has the same hash, and one more topic.
        tokens = batch.filter(compute.is_null(batch["topic3"]))
        decoded = tiders.evm_decode_events(
            signature, tokens, allow_decode_fail=True, filter_by_topic0=True
        )
        return int(compute.count(decoded["value"]).as_py())

    def decode() -> int:
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            return sum(threads.map(decode_batch, batches))

    clickhouse.run(f"""CREATE OR REPLACE TABLE raw_logs
        ENGINE = ReplacingMergeTree ORDER BY (block_number, log_index) AS
        SELECT intDiv(n, {LOGS_PER_BLOCK}) AS block_number, n % {LOGS_PER_BLOCK} AS log_index,
            SHA256(toString(intDiv(n, 3))) AS transaction_hash, {COLUMNS} FROM repeated;
        OPTIMIZE TABLE raw_logs FINAL""")
    (folder / "transfer.abi").write_text(TRANSFER)
    view = ["sql", "events", "raw", folder / "transfer.abi", "--logs", "raw_logs"]
    clickhouse.run(evm_decode(*view, "--url", clickhouse.url))
    query = every_column("SELECT `from`, `to`, value FROM raw__transfer")
    ours = Case("a typed view", query, rows, count_query="SELECT count() FROM raw__transfer")
    return [ours, Case("tiders-core", "", rows, ours, call=decode)]
