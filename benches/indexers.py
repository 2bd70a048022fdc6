"""Times the way from anvil to a table of transfers, for `scan` and for the indexers that you give.

Each runs from the start of its process until every transfer is in its table. Envio and Ponder are
folders in which you have installed them with npm, and they need a PostgreSQL server and `psql`.
"""

import argparse
import contextlib
import functools
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from eth_hash.auto import keccak

from benches import node_indexers
from benches.scan import timed
from benches.timing import progress
from tests.support import anvil
from tests.support.clickhouse import BINARY, ClickHouse
from tests.support.router import TOKEN, op

TRANSFERS_IN_A_BLOCK = 100


@contextlib.contextmanager
def chain_of_transfers(blocks: int) -> Iterator[str]:
    topic = int.from_bytes(keccak(b"Transfer(address,address,uint256)"))
    code = b""
    for index in range(TRANSFERS_IN_A_BLOCK):
        sender, recipient = (f"0x{keccak(bytes([n]))[:20].hex()}" for n in (index, index + 1))
        code += op("MSTORE", 0, op("MUL", op("CALLDATALOAD", 0), index + 1))
        code += op("LOG3", 0, 32, topic, sender, recipient)
    with anvil.started("--prune-history", "--transaction-block-keeper", blocks + 100) as url:
        anvil.call(url, "anvil_setCode", TOKEN, f"0x{code.hex()}")
        [account] = anvil.call(url, "eth_accounts")
        for block in range(blocks):
            data = f"0x{10**15 + block:064x}"
            sent = {"from": account, "to": TOKEN, "data": data, "gas": "0x100000"}
            anvil.call(url, "eth_sendTransaction", sent)
            anvil.call(url, "evm_mine")
        yield url


def scan(
    clickhouse: ClickHouse, folder: Path, node: str, table: str, *flags: str
) -> tuple[float, int]:
    """The seconds that it took, and the rows of `table`."""
    (folder / "contracts_registry.csv").write_text(f"address,abi_source_address\n{TOKEN},erc20\n")
    clickhouse.run("CREATE DATABASE scanned; USE scanned")
    command = [BINARY, "scan", "--rpc", node, "--url", clickhouse.url, "--dir", folder]
    seconds, _ = timed([*command, "--confirmations", 0, *flags])
    rows = clickhouse.value(f"SELECT count() FROM {table}")
    clickhouse.run("USE sandbox; DROP DATABASE scanned SYNC")
    return seconds, rows


def bench(args: argparse.Namespace, folder: Path) -> None:
    blocks = -(-args.transfers // TRANSFERS_IN_A_BLOCK)
    transfers = blocks * TRANSFERS_IN_A_BLOCK
    progress(f"Mining {blocks:,} blocks")
    with chain_of_transfers(blocks) as node, ClickHouse(folder, "native") as clickhouse:
        ours = functools.partial(scan, clickhouse, folder, node)
        cases: dict[str, Callable[[], tuple[float, int]]] = {
            "`scan --into`": functools.partial(ours, "transfers", "--into", "transfers"),
            "`scan`, with only the views": functools.partial(ours, "decoded_logs"),
        }
        job = node_indexers.Job(node, TOKEN, blocks, args.postgres)
        if args.envio:
            cases["Envio"] = functools.partial(node_indexers.envio, args.envio, job)
        if args.ponder:
            cases["Ponder"] = functools.partial(node_indexers.ponder, args.ponder, job)
        times: dict[str, list[float]] = {name: [] for name in cases}
        for run in range(1, args.runs + 1):
            for name, case in cases.items():
                progress(f"{name}: run {run} of {args.runs}")
                seconds, rows = case()
                assert rows == transfers, f"{name} stored {rows:,} transfers"
                times[name].append(seconds)
    print(f"\n{transfers:,} transfers ({os.cpu_count()} cores, median of {args.runs})\n")
    print("| Indexer | Seconds | Range | Times the time of `scan --into` |\n|---|---|---|---|")
    base = statistics.median(times["`scan --into`"])
    for name, all_runs in times.items():
        median, spread = statistics.median(all_runs), f"{min(all_runs):.2f} to {max(all_runs):.2f}"
        print(f"| {name} | {median:.2f} | {spread} | {median / base:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench BENCH=indexers ARGS=", description=__doc__)
    parser.add_argument("--envio", type=Path, help="a folder with node_modules/envio")
    parser.add_argument("--ponder", type=Path, help="a folder with node_modules/ponder and hono")
    parser.add_argument("--postgres", help="a server's URL, whose user may create databases")
    parser.add_argument("--transfers", type=int, default=300_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    if (args.envio or args.ponder) and not args.postgres:
        parser.error("--envio and --ponder need --postgres")
    with tempfile.TemporaryDirectory() as folder:
        bench(args, Path(folder))


if __name__ == "__main__":
    main()
