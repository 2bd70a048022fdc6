"""Times `scan` on a loopback replay of a dump of logs, against one request at a time."""

import argparse
import contextlib
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tests.support.clickhouse import BINARY, ROOT, ClickHouse, literal, peak_megabytes


def read_dump(clickhouse: ClickHouse, path: Path) -> list[list[dict[str, Any]]]:
    """The logs of each block, as a node spells them."""
    rows = clickhouse.rows(f"""
        WITH x -> concat('0x', lower(hex(ifNull(x, '')))) AS text
        SELECT block_number, text(address), text(data), text(transaction_hash),
            arrayFilter(t -> t != '0x', [text(topic0), text(topic1), text(topic2), text(topic3)]),
            transaction_index, log_index
        FROM file({literal(path.resolve())}, Parquet) ORDER BY block_number, log_index""")
    return [
        [
            {"address": address, "topics": topics, "data": data, "transactionHash": transaction}
            | {"transactionIndex": hex(position), "logIndex": hex(index), "removed": False}
            for _, address, data, transaction, topics, position, index in block
        ]
        for _, block in itertools.groupby(rows, key=lambda row: row[0])
    ]


def timed(command: list[object]) -> tuple[float, float]:
    """The seconds that a command took, and its peak megabytes."""
    start, megabytes = time.perf_counter(), 0.0
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env={}) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError, IndexError):
                megabytes = peak_megabytes(process.pid)
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit("the scan failed")
    return time.perf_counter() - start, megabytes


def bench(args: argparse.Namespace, folder: Path) -> None:
    clickhouse = ClickHouse(folder, "native")
    dump = read_dump(clickhouse, args.logs)
    (folder / "dump.json").write_text(json.dumps(dump))
    addresses = sorted({log["address"] for block in dump for log in block})
    (folder / "contracts_registry.csv").write_text("\n".join(["address", *addresses]))
    repeats = -(-args.rows // sum(map(len, dump)))
    blocks, logs = repeats * len(dump), repeats * sum(map(len, dump))
    print(f"{logs:,} logs of {len(addresses):,} contracts in {blocks:,} blocks\n")
    print("| Requests in flight | Seconds | Logs a second | Peak MB |\n|---|---|---|---|")
    replay = [sys.executable, "-m", "benches.replay", folder / "dump.json", blocks, args.latency]
    replay = [*map(str, replay), str(not args.no_times)]
    with (
        subprocess.Popen(replay, cwd=ROOT, stdout=subprocess.PIPE, text=True) as node,
        contextlib.ExitStack() as stop,
    ):
        stop.callback(node.kill)
        assert node.stdout
        scan = [BINARY, "scan", "--rpc", node.stdout.readline().strip(), "--dir", folder]
        for requests in args.requests:
            clickhouse.run("CREATE DATABASE scanned; USE scanned")
            seconds, megabytes = timed([*scan, "--url", clickhouse.url, "--requests", requests])
            stored = clickhouse.value("SELECT count() FROM logs FINAL")
            assert stored == logs, f"{stored:,} logs were stored"
            row = f"| {requests} | {seconds:.1f} | {logs / seconds:,.0f} | {megabytes:.0f} |"
            print(row, flush=True)
            clickhouse.run("USE sandbox; DROP DATABASE scanned SYNC")
    clickhouse.close()


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench BENCH=scan ARGS=", description=__doc__)
    parser.add_argument("logs", type=Path, help="cryo's Parquet, with raw bytes")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--latency", type=float, default=0.05, help="in seconds")
    parser.add_argument("--requests", type=int, nargs="+", default=[1, 12])
    parser.add_argument("--no-times", action="store_true", help="logs lack blockTimestamp")
    with tempfile.TemporaryDirectory() as folder:
        bench(parser.parse_args(), Path(folder))


if __name__ == "__main__":
    main()
