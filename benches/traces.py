"""Times `scan --read traces` on anvil, against the same requests with their replies thrown away."""

import argparse
import contextlib
import json
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from benches.scan import timed
from benches.timing import progress
from tests.support import anvil, router
from tests.support.clickhouse import BINARY, ClickHouse

SWAPS_IN_A_BLOCK = 20
CALLS_IN_A_SWAP = 10

# As `scan` asks.
REQUESTS_IN_FLIGHT = 12
BLOCKS_IN_A_BATCH = 20


@contextlib.contextmanager
def chain_of_swaps(blocks: int) -> Iterator[str]:
    with anvil.started("--prune-history", "--transaction-block-keeper", blocks + 100) as url:
        for address, code in router.CONTRACTS.items():
            anvil.call(url, "anvil_setCode", address, code)
        [account] = anvil.call(url, "eth_accounts")
        for block in range(blocks):
            nonces = range(block * SWAPS_IN_A_BLOCK, (block + 1) * SWAPS_IN_A_BLOCK)
            swaps = [router.swap(account, 100 + n) | {"nonce": hex(n)} for n in nonces]
            anvil.post(url, batch("eth_sendTransaction", [[swap] for swap in swaps]))
            anvil.call(url, "evm_mine")
        yield url


def batch(method: str, all_params: list[list[object]]) -> list[object]:
    return [
        {"jsonrpc": "2.0", "id": place, "method": method, "params": params}
        for place, params in enumerate(all_params)
    ]


def fetch_only(node: str, last_block: int) -> float:
    def fetch(first: int) -> None:
        numbers = [hex(n) for n in range(first, min(first + BLOCKS_IN_A_BATCH, last_block + 1))]
        blocks = batch("eth_getBlockByNumber", [[number, True] for number in numbers])
        traces = batch("trace_block", [[number] for number in numbers])
        with contextlib.closing(HTTPConnection(urlsplit(node).netloc)) as connection:
            for calls in (blocks, traces):
                headers = {"Content-Type": "application/json"}
                connection.request("POST", "/", json.dumps(calls), headers)
                connection.getresponse().read()

    start = time.perf_counter()
    with ThreadPoolExecutor(REQUESTS_IN_FLIGHT) as pool:
        list(pool.map(fetch, range(1, last_block + 1, BLOCKS_IN_A_BATCH)))
    return time.perf_counter() - start


def scan(clickhouse: ClickHouse, folder: Path, node: str, last_block: int) -> tuple[float, float]:
    """Its seconds and its peak megabytes, once the tables and the views are there."""
    clickhouse.run("CREATE DATABASE scanned; USE scanned")
    command = [BINARY, "scan", "--rpc", node, "--url", clickhouse.url, "--dir", folder]
    timed([*command, "--read", "traces", "--to-block", 0])
    measured = timed([*command, "--to-block", last_block])
    stored = clickhouse.value("SELECT count() FROM traces FINAL")
    assert stored == last_block * SWAPS_IN_A_BLOCK * CALLS_IN_A_SWAP, f"{stored:,} were stored"
    clickhouse.run("USE sandbox; DROP DATABASE scanned SYNC")
    return measured


def bench(args: argparse.Namespace, folder: Path) -> None:
    abi = f'contract_address,abi_json\n{router.ROUTER},"{router.SWAP}"\n'
    (folder / "contracts_abi.csv").write_text(abi)
    progress(f"Mining {args.blocks:,} blocks")
    lines = []
    with chain_of_swaps(args.blocks) as node, ClickHouse(folder, "native") as clickhouse:
        for blocks in (args.blocks // 3, args.blocks):
            runs = [
                (fetch_only(node, blocks), *scan(clickhouse, folder, node, blocks))
                for _ in range(args.runs)
            ]
            fetched, scanned, megabytes = map(statistics.median, zip(*runs, strict=True))
            cells = (
                f"{blocks * SWAPS_IN_A_BLOCK * CALLS_IN_A_SWAP:,} | {fetched:.2f} | {scanned:.2f}"
            )
            lines.append(f"| {cells} | {fetched / scanned:.0%} | {megabytes:.0f} |")
    print(f"\nTraces from anvil ({os.cpu_count()} cores, median of {args.runs})\n")
    print("| Traces | Seconds to fetch | Seconds to scan | Share of that speed | Peak MB |")
    print("|---|---|---|---|---|", *lines, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench BENCH=traces ARGS=", description=__doc__)
    parser.add_argument("--blocks", type=int, default=3000)
    parser.add_argument("--runs", type=int, default=3)
    with tempfile.TemporaryDirectory() as folder:
        bench(parser.parse_args(), Path(folder))


if __name__ == "__main__":
    main()
