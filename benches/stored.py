"""The stored table: its first fill, its size, look-ups, and how soon it has a new block."""

import contextlib
import itertools
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benches.functions import TRANSFER_HASH
from benches.models import (
    FIRST_TIME,
    HAND_WRITTEN,
    REPLACING,
    SECONDS_PER_BLOCK,
    create_logs,
    every_column,
)
from benches.timing import Case, progress
from tests.support.clickhouse import BINARY, ClickHouse, evm_decode, literal
from tests.support.node import Node

ONE_GB = 1_000_000_000
NEW_BLOCKS = 7

# Release 0.2 kept a block in each row. Its view also looked for stale blocks, and so was slower.
BY_BLOCK = """
    CREATE TABLE blocks ENGINE = ReplacingMergeTree ORDER BY block SETTINGS index_granularity = 256
    AS SELECT toUInt64(assumeNotNull(block_number)) AS block, groupArray((block_timestamp,
        transaction_hash, transaction_index, log_index, contract_address, event_name,
        decoded_params, warnings, error)) AS logs
    FROM decoded_logs GROUP BY block SETTINGS max_bytes_before_external_group_by = 4000000000;
    CREATE VIEW by_block AS SELECT block AS block_number, * EXCEPT (block, logs)
    FROM (SELECT block, block_timestamp, transaction_hash, transaction_index, log_index,
        contract_address, event_name, decoded_params, warnings, error FROM blocks FINAL
    ARRAY JOIN logs.1 AS block_timestamp, logs.2 AS transaction_hash, logs.3 AS transaction_index,
        logs.4 AS log_index, logs.5 AS contract_address, logs.6 AS event_name,
        logs.7 AS decoded_params, logs.8 AS warnings, logs.9 AS error)"""


def write_folder(clickhouse: ClickHouse, contracts: Path, folder: Path) -> None:
    """Tokens and Uniswap V3's pools get a type each, for the typed views."""
    folder.mkdir(exist_ok=True)
    (folder / "contracts_abi.csv").write_bytes(contracts.read_bytes())
    query = f"""WITH topic0 = unhex('{TRANSFER_HASH}') AND topic2 != '' AND topic3 = '' AS is_token
        SELECT DISTINCT '0x' || lower(hex(address)), if(is_token, 'Token', 'Pool'),
            if(is_token, 'erc20', 'known')
        FROM logs_once WHERE is_token OR startsWith(hex(topic0), 'C42079F9')"""
    header = "address,contract_type,abi_source_address\n"
    (folder / "contracts_registry.csv").write_text(header + clickhouse.text(query, "CSV"))


def size(clickhouse: ClickHouse, table: str, column: str = "bytes_on_disk") -> int:
    where = f"active AND database = currentDatabase() AND table = '{table}'"
    return int(clickhouse.value(f"SELECT sum({column}) FROM system.parts WHERE {where}"))


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def fill(clickhouse: ClickHouse, rows: int, folder: Path) -> str:
    """Creates `events` and `by_block`, and says what that took."""
    progress(f"Storing {rows:,} logs")
    create_logs(clickhouse, rows, REPLACING)
    sync = ["sync", "--dir", folder, "--url", f"{clickhouse.url}&max_memory_usage={ONE_GB}"]
    evm_decode(*sync, "--logs", "logs")
    ours = seconds_of(lambda: evm_decode(*sync, "--into", "events"))
    evm_decode(*sync, "--typed", "token,pool")
    clickhouse.run("OPTIMIZE TABLE events FINAL")
    view = seconds_of(lambda: clickhouse.text(every_column("SELECT * FROM decoded_logs")))
    clickhouse.run(f"{BY_BLOCK}; OPTIMIZE TABLE blocks FINAL")
    disk = size(clickhouse, "events")
    return (
        f"The first fill of {rows:,} logs, in 1 GB: {ours:.1f} s, {ours / view:.2f}x reading"
        f" them from the view.\nDisk: {disk / 2**20:.0f} MiB,"
        f" {disk / size(clickhouse, 'blocks'):.2f}x a block in each row."
    )


def look_ups(clickhouse: ClickHouse, rows: int) -> list[Case]:
    """The pool is the middle one by its swaps, and the wallet gets one transfer of a token."""
    pools = clickhouse.rows("""SELECT contract_address FROM events WHERE event_name = 'Swap'
        AND mapContains(decoded_params, 'tick') GROUP BY 1 ORDER BY count(), 1""")
    pool = pools[len(pools) // 2][0] if pools else ""
    [[transaction, wallet]] = clickhouse.rows(f"""SELECT any(tx_hash), `to` FROM token__transfer
        WHERE block_number = {rows // 600} GROUP BY `to` ORDER BY count(), `to` DESC LIMIT 1""")
    endings = {
        "one pool": f"WHERE contract_address = {literal(pool)} AND event_name = 'Swap'",
        "one transaction": f"WHERE transaction_hash = {literal(transaction)}",
        "one wallet": f"WHERE decoded_params['to'] = {literal(wallet)}",
        "the latest ten": "ORDER BY block_number DESC, log_index DESC LIMIT 10",
        "the same by time": "ORDER BY block_timestamp DESC, log_index DESC LIMIT 10",
    }
    typed = {
        "one pool": pools and f"pool__swap_c420 WHERE address = '{pool}'",
        "one transaction": f"token__transfer WHERE tx_hash = {literal(transaction)}",
        "one wallet": f"token__transfer WHERE `to` = {literal(wallet)}",
    }
    cases, whole = [], size(clickhouse, "events", "data_uncompressed_bytes")

    def ours(name: str, source: str, old: Case) -> Case:
        query = every_column(f"SELECT * FROM {source}")
        _, headers = clickhouse.post(query.encode())
        share = int(json.loads(headers["X-ClickHouse-Summary"])["read_bytes"]) / whole
        return Case(f"{name} (reads {share:.1%})", query, rows, old)

    for name, ending in endings.items():
        old = Case(f"{name}, by block", every_column(f"SELECT * FROM by_block {ending}"), rows)
        cases += [old, ours(name, f"events {ending}", old)]
        cases += [ours(f"{name}, typed", str(typed[name]), old)] if typed.get(name) else []
    by_hand = Case("sum of transfers, by hand", HAND_WRITTEN, rows)
    total = Case("over a typed view", "SELECT sum(value) FROM token__transfer", rows, by_hand)
    return [*cases, by_hand, total]


@contextlib.contextmanager
def following(*arguments: object) -> Iterator[None]:
    command = [BINARY, *arguments, "--into", "events", "--follow"]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env={}) as process:
        try:
            yield
        finally:
            process.kill()


def seconds_until_stored(clickhouse: ClickHouse, block: int) -> float:
    start = time.perf_counter()
    query = f"SELECT count() FROM events WHERE block_number = {block}"
    while not (clickhouse.value("EXISTS events") and clickhouse.value(query)):
        if time.perf_counter() > start + 120:
            raise RuntimeError(f"block {block} was not stored")
        time.sleep(0.02)
    return time.perf_counter() - start


def add_block(clickhouse: ClickHouse, block: int) -> None:
    clickhouse.run(f"""INSERT INTO logs SELECT * REPLACE ({block} AS block_number,
            toDateTime({FIRST_TIME + SECONDS_PER_BLOCK * block}) AS block_timestamp)
        FROM (SELECT * FROM logs WHERE block_number = 1 LIMIT 1 BY log_index)""")


def from_raw_table(clickhouse: ClickHouse, folder: Path) -> str:
    blocks = itertools.count(clickhouse.value("SELECT max(block_number) + 1 FROM logs"))

    def new_block(pause: float = 1) -> float:
        time.sleep(pause)
        add_block(clickhouse, block := next(blocks))
        return seconds_until_stored(clickhouse, block)

    with following("sync", "--dir", folder, "--url", clickhouse.url):
        new_block()
        usual = statistics.median(new_block() for _ in range(NEW_BLOCKS))
        clickhouse.run("SYSTEM START MERGES logs; OPTIMIZE TABLE logs FINAL")
        merged = new_block(pause=0)
    return f"A new block, from the raw table: {usual:.2f} s; after a large merge: {merged:.2f} s."


def from_node(clickhouse: ClickHouse, folder: Path) -> str:
    token, topics = "0x" + "11" * 20, [f"0x{word}" for word in (TRANSFER_HASH, *["00" * 32] * 2)]
    log = {"address": token, "topics": topics, "data": topics[1], "times": 299}
    logs = [log | {"block": block} for block in range(1, 2 + NEW_BLOCKS)]
    folder.mkdir()
    (folder / "contracts_registry.csv").write_text(f"address,abi_source_address\n{token},erc20")
    seconds = []
    with (
        Node({"head": 1, "finalized": 0, "logs": logs}) as node,
        following("scan", "--rpc", node.url, "--dir", folder, "--url", clickhouse.url),
    ):
        for block in range(1, 2 + NEW_BLOCKS):
            node.state["head"] = block
            seconds.append(seconds_until_stored(clickhouse, block))
            time.sleep(1 + block / NEW_BLOCKS)
    return f"A new block, from a node: {statistics.median(seconds[1:]):.2f} s."


def stored_cases(
    clickhouse: ClickHouse, rows: int, contracts: Path, folder: Path
) -> Iterator[tuple[str, list[Case]]]:
    """Titles and cases, each in a database of its own. What is no query is printed."""
    home = clickhouse.database
    write_folder(clickhouse, contracts, folder / "stored")
    clickhouse.run("SET use_query_condition_cache = 0")
    for count in (2 * rows, 20 * rows):
        clickhouse.run(f"""CREATE DATABASE stored; USE stored;
            CREATE VIEW logs_once AS SELECT * FROM {home}.logs_once""")
        print(f"\n{fill(clickhouse, count, folder / 'stored')}", flush=True)
        yield f"{count:,} stored logs", look_ups(clickhouse, count)
        print(f"\n{from_raw_table(clickhouse, folder / 'stored')}", flush=True)
        clickhouse.run(f"USE {home}; DROP DATABASE stored SYNC")
    clickhouse.run("SET use_query_condition_cache = DEFAULT; CREATE DATABASE scanned; USE scanned")
    print(from_node(clickhouse, folder / "scanned"), flush=True)
    clickhouse.run(f"USE {home}")
