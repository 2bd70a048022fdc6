"""Loads a dump of logs or calls into ClickHouse, and repeats it to the size asked for."""

import csv
import json
from pathlib import Path
from typing import Any

from tests.support.clickhouse import ClickHouse, evm_decode, literal
from tests.support.tables import insert_file, load_seeds

BLOCK_ROWS = 65409
TOPICS = [f"topic{position}" for position in range(4)]


def _as_bytes(column: str, is_hex: str) -> str:
    return f"ifNull(if({is_hex}, unhex(replaceRegexpOne({column}, '^0[xX]', '')), {column}), '')"


def _rpc_logs(path: Path) -> list[dict[str, object]]:
    """An `eth_getLogs` reply, a batch of them or their `result`; one document or one a line."""
    text = path.read_text(encoding="utf-8-sig").strip()
    pending, end = [], 0
    while end < len(text):
        document, end = json.JSONDecoder().raw_decode(text, end)
        pending.append(document)
        while text[end : end + 1].isspace():
            end += 1
    logs = []
    for item in pending:
        if isinstance(item, list):
            pending.extend(item)
        elif "result" in item:
            pending.append(item["result"])
        elif "data" in item:
            logs.append(item | dict(zip(TOPICS, item.get("topics", []), strict=False)))
    return logs


def load_logs(clickhouse: ClickHouse, path: Path, folder: Path) -> None:
    """Creates `logs_once`, with raw bytes."""
    columns = ["address", *TOPICS, "data"]
    if path.suffix.lower() == ".parquet":
        source = f"file({literal(path.resolve())}, Parquet)"
    else:
        lines = folder / "logs.ndjson"
        lines.write_text("\n".join(map(json.dumps, _rpc_logs(path))))
        structure = ", ".join(f"{column} String" for column in columns)
        source = f"file({literal(lines)}, JSONEachRow, '{structure}')"
    raw = ", ".join(_as_bytes(column, "length(address) > 20") for column in columns)
    structure = ", ".join(f"{column} String" for column in columns)
    clickhouse.run(f"""CREATE TABLE logs_once ({structure}) ENGINE = Memory;
        INSERT INTO logs_once SELECT {raw} FROM {source} SETTINGS max_threads = 1""")
    if not clickhouse.value("SELECT count() FROM logs_once"):
        raise ValueError(f"{path} has no logs")


def load_calls(clickhouse: ClickHouse, path: Path) -> None:
    """Creates `calls_once`, with raw bytes, from transactions or traces."""
    source = f"(SELECT COLUMNS('^(action_)?input$') FROM file({literal(path.resolve())}))"
    is_hex = "match(text, '^(0[xX])?[0-9a-fA-F]{8}')"
    clickhouse.run(f"""CREATE TABLE calls_once ENGINE = Memory AS
        SELECT {_as_bytes("text", is_hex)} AS calldata
        FROM (SELECT tuple(*).1 AS text FROM {source})
        WHERE length(calldata) >= 4""")


def load_registry(clickhouse: ClickHouse, contracts: Path, folder: Path) -> None:
    evm_decode("signatures", contracts, "--out-dir", folder / "seeds")
    clickhouse.run(evm_decode("sql", "registry"))
    load_seeds(clickhouse, folder / "seeds")
    clickhouse.run("""INSERT INTO contracts_registry (address)
        SELECT DISTINCT contract_address FROM event_signatures""")


def merge_abis(files: list[Path], folder: Path) -> str:
    """One JSON array of the entries of all the files."""
    merged = folder / "merged.csv"
    for number, file in enumerate(files):
        evm_decode("abi", "add", f"{number:040x}", file, "--csv", merged)
    csv.field_size_limit(2**30)
    with merged.open(encoding="utf-8", newline="") as rows:
        entries = [entry for row in csv.DictReader(rows) for entry in json.loads(row["abi_json"])]
    return json.dumps(entries, separators=(",", ":"))


def _written(params: list[dict[str, Any]]) -> str:
    def one(param: dict[str, Any]) -> str:
        kind = param["type"]
        if "components" in param:
            kind = _written(param["components"]) + kind.removeprefix("tuple")
        return " ".join(filter(None, [kind, param.get("indexed") and "indexed", param["name"]]))

    return f"({','.join(map(one, params))})"


def load_abi(clickhouse: ClickHouse, folder: Path) -> None:
    """Creates `signatures`, with the short ABI that each selector needs, after `merge_abis`.
    `json` is the same as JSON entries."""
    evm_decode("signatures", folder / "merged.csv", "--out-dir", folder / "merged")
    entries: dict[str, dict[str, object]] = {}
    for kind, column in [("event", "params"), ("function", "input_params")]:
        with (folder / "merged" / f"{kind}_signatures.csv").open(encoding="utf-8") as rows:
            for row in csv.DictReader(rows):
                name, inputs = row[f"{kind}_name"], json.loads(row[column])
                entry = {"type": kind, "name": name, "inputs": inputs, "anonymous": False}
                if row.get("anonymous") != "1":
                    text = f"{kind} {name}{_written(inputs)}"
                    entries.setdefault(row["signature"], {})[text] = entry
    lines = (
        json.dumps(
            [selector, json.dumps([*own], separators=(",", ":")), json.dumps([*own.values()])]
        )
        for selector, own in entries.items()
    )
    (folder / "signatures.jsonl").write_text("\n".join(lines))
    clickhouse.run("""CREATE TABLE signatures
        (digits String, signature String, json String, selector String MATERIALIZED unhex(digits))
        ENGINE = Memory""")
    insert_file(clickhouse, "signatures", folder / "signatures.jsonl", "JSONCompactEachRow")


def repeat(clickhouse: ClickHouse, name: str, select: str, rows: int) -> None:
    """Creates a table in memory, in blocks of the default size. `n` numbers the rows."""
    clickhouse.run(f"""
        CREATE OR REPLACE TABLE numbered ENGINE = Memory AS
        SELECT *, rowNumberInAllBlocks() AS position FROM ({select});
        CREATE OR REPLACE TABLE {name} ENGINE = Memory AS
        SELECT * EXCEPT position FROM (SELECT number AS n FROM numbers({rows})) AS copies
        LEFT ANY JOIN numbered ON n % (SELECT count() FROM numbered) = position
        SETTINGS max_block_size = {BLOCK_ROWS}, max_threads = 1, join_algorithm = 'hash',
            min_insert_block_size_rows = {BLOCK_ROWS}, min_insert_block_size_bytes = 0""")
