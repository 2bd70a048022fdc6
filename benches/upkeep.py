"""What it costs to keep a stored table: after small changes, with none, and over a long follow."""

import contextlib
import json
import os
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benches.models import LOGS_PER_BLOCK, REPLACING, create_logs, every_column
from benches.stored import (
    ONE_GB,
    add_block,
    following,
    seconds_of,
    seconds_until_stored,
    size,
    write_folder,
)
from benches.timing import progress
from tests.support.clickhouse import ClickHouse, evm_decode
from tests.support.proxy import Proxy

RUNS = 3
FOLLOWED_BLOCKS = int(os.environ.get("EVM_DECODE_BENCH_BLOCKS", 2000))
REPORTS = 4


@contextlib.contextmanager
def logs_in_own_database(clickhouse: ClickHouse, rows: int) -> Iterator[None]:
    home = clickhouse.database
    clickhouse.run(f"""CREATE DATABASE upkeep; USE upkeep;
        CREATE VIEW logs_once AS SELECT * FROM {home}.logs_once""")
    create_logs(clickhouse, rows, REPLACING)
    yield
    clickhouse.run(f"USE {home}; DROP DATABASE upkeep SYNC")


def sync(url: str, folder: Path, *flags: str) -> None:
    evm_decode("sync", "--dir", folder, "--url", url, "--logs", "logs", *flags)


def list_contracts(folder: Path, numbers: range) -> None:
    """Tokens that have no logs."""
    with (folder / "contracts_registry.csv").open("a") as file:
        file.writelines(f"0xee{number:038x},Token,erc20\n" for number in numbers)


def first_fill(clickhouse: ClickHouse, folder: Path) -> str:
    url, fills, reads = f"{clickhouse.url}&max_memory_usage={ONE_GB}", [], []
    query = every_column("SELECT * FROM decoded_logs")
    sync(url, folder)
    for _ in range(RUNS):
        clickhouse.run("DROP TABLE IF EXISTS events SYNC")
        reads.append(seconds_of(lambda: clickhouse.text(query)))
        fills.append(seconds_of(lambda: sync(url, folder, "--into", "events")))
    fill, read = min(fills), min(reads)
    return f"The first fill, in 1 GB: {fill:.1f} s, {fill / read:.2f}x reading the view."


def rows_read(clickhouse: ClickHouse, folder: Path) -> int:
    with Proxy(clickhouse) as proxy:
        sync(proxy.url, folder)
    return sum(int(json.loads(one.summary).get("read_rows", 0)) for one in proxy.requests)


def small_changes(clickhouse: ClickHouse, folder: Path, rows: int) -> Iterator[str]:
    old = rows // LOGS_PER_BLOCK // 10
    clickhouse.run("SYSTEM START MERGES logs; OPTIMIZE TABLE logs FINAL")
    sync(clickhouse.url, folder)
    changes: dict[str, Callable[[], None]] = {
        "one old block is deleted": lambda: clickhouse.run(
            f"ALTER TABLE logs DELETE WHERE block_number = {old} SETTINGS mutations_sync = 1"
        ),
        "two are corrected": lambda: clickhouse.run(f"""INSERT INTO logs
            SELECT * REPLACE (reverse(data) AS data) FROM logs
            WHERE block_number IN ({2 * old}, {9 * old})"""),
        "a contract with no rows is added": lambda: list_contracts(folder, range(1)),
    }
    for name, change in changes.items():
        change()
        yield f"Rows read after {name}: {rows_read(clickhouse, folder) / rows:.2f}x the table's."


def idle_sync(clickhouse: ClickHouse, folder: Path) -> str:
    seconds = min(seconds_of(lambda: sync(clickhouse.url, folder)) for _ in range(RUNS))
    abis = clickhouse.value("SELECT count() FROM contracts_abi FINAL")
    return f"A sync with nothing to do, with {abis:,} ABIs: {seconds:.2f} s."


def bytes_remembered(clickhouse: ClickHouse, folder: Path, contracts: int) -> str:
    """Merges would remove the rows that are counted."""
    folder.mkdir()
    (folder / "contracts_registry.csv").write_text("address,contract_type,abi_source_address\n")
    list_contracts(folder, range(contracts))
    sync(clickhouse.url, folder, "--reset", "--into", "events")
    clickhouse.run("SYSTEM STOP MERGES _evm_memory")
    query = "SELECT sum(length(value)) FROM _evm_memory"
    before = clickhouse.value(query)
    add_block(clickhouse, clickhouse.value("SELECT max(block_number) + 1 FROM logs"))
    sync(clickhouse.url, folder)
    written = clickhouse.value(query) - before
    return f"One step writes {written:,} bytes to _evm_memory, with {contracts:,} contracts."


def report_costs(clickhouse: ClickHouse, rows: int, contracts: Path, folder: Path) -> None:
    progress(f"Keeping {rows:,} logs")
    write_folder(clickhouse, contracts, kept := folder / "upkeep")
    with logs_in_own_database(clickhouse, rows):
        print(f"\n{rows:,} logs. {first_fill(clickhouse, kept)}", flush=True)
        for line in small_changes(clickhouse, kept, rows):
            print(line, flush=True)
        print(idle_sync(clickhouse, kept), flush=True)
    for count in (10, 10_000):
        with logs_in_own_database(clickhouse, 10 * LOGS_PER_BLOCK):
            print(bytes_remembered(clickhouse, folder / f"listed_{count}", count), flush=True)


def report_long_follow(clickhouse: ClickHouse, contracts: Path, folder: Path) -> None:
    """Each block comes as soon as the last is stored, so each is a step of its own."""
    write_folder(clickhouse, contracts, kept := folder / "followed")
    with logs_in_own_database(clickhouse, 100 * LOGS_PER_BLOCK):
        clickhouse.run("SYSTEM START MERGES logs")
        sync(clickhouse.url, kept, "--into", "events")
        first, seconds = clickhouse.value("SELECT max(block_number) + 1 FROM logs"), []
        started = time.perf_counter()
        with following("sync", "--dir", kept, "--url", clickhouse.url):
            for step in range(1, FOLLOWED_BLOCKS + 1):
                add_block(clickhouse, first + step)
                seconds.append(seconds_until_stored(clickhouse, first + step))
                if step % (FOLLOWED_BLOCKS // REPORTS) == 0:
                    print(
                        f"After {step:,} steps in {time.perf_counter() - started:.0f} s:"
                        f" {size(clickhouse, 'events', '1')} parts,"
                        f" {size(clickhouse, 'events') / 2**20:.1f} MiB,"
                        f" {bookkeeping_bytes(clickhouse) / 2**20:.1f} MiB of bookkeeping;"
                        f" a step takes {statistics.median(seconds):.2f} s,"
                        f" and at most {max(seconds):.2f} s.",
                        flush=True,
                    )
                    seconds.clear()


def bookkeeping_bytes(clickhouse: ClickHouse) -> int:
    """With the parts that are merged away and still on disk."""
    query = """SELECT sum(bytes_on_disk) FROM system.parts
        WHERE database = currentDatabase() AND startsWith(table, '_evm_')"""
    return int(clickhouse.value(query))
