"""Times evm-decode in a local ClickHouse, on your dump of logs or on a made-up one."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benches import dump, functions, upkeep
from benches.growth import idle_report, stress_cases
from benches.libraries import glaciers_cases, tiders_cases
from benches.models import model_cases
from benches.peer import peer_cases
from benches.release import release_cases
from benches.scale import scale_cases
from benches.stored import stored_cases
from benches.timing import Case, measure, progress
from tests.support.clickhouse import ROOT, ClickHouse
from tests.support.tables import write_sample

USUAL_PARTS = ["logs", "calls", "models"]
PARTS = [
    *USUAL_PARTS,
    "scale",
    "stored",
    "upkeep",
    "follow",
    "tenfold",
    "stress",
    "decoder",
    "glaciers",
    "tiders",
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, prog="make bench ARGS=")
    parser.add_argument("--logs", type=Path, help="cryo Parquet, or eth_getLogs JSON")
    parser.add_argument("--abi", type=Path, nargs="+", help="ABI files, in any form")
    parser.add_argument("--calls", type=Path, help="cryo transactions or traces")
    parser.add_argument("--contracts", type=Path, help="a contracts_abi.csv, for the models")
    parser.add_argument("--peer", type=Path, help="a binary of agnosticeng/ch-evm, to time too")
    parser.add_argument(
        "--cerebro",
        type=Path,
        help="a checkout of gnosischain/dbt-cerebro, whose decode_logs is timed too",
    )
    parser.add_argument(
        "--other", type=Path, help="another build of evm-decode, whose views are timed too"
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3, help="in each of three rounds")
    parser.add_argument("--wire", choices=["arrow", "native"], help="default: both")
    parser.add_argument(
        "--parts",
        nargs="*",
        choices=PARTS,
        default=USUAL_PARTS,
        help="the last two need .venv/bin/pip install glaciers tiders-core",
    )
    args = parser.parse_args()
    if bool(args.logs) != bool(args.abi):
        parser.error("--logs and --abi go together")
    if min(args.rows, args.runs) < 1:
        parser.error("--rows and --runs must be at least 1")
    return args


def bench_decoder(clickhouse: ClickHouse, folder: Path) -> None:
    """Hands the dump to the criterion benches, each log with its signature as in the queries.
    alloy cannot read a signature with named components, so those logs get JSON entries."""
    query = f"""
        SELECT if(json LIKE '%"components"%', json, signature),
            hex(concat({", ".join(dump.TOPICS)})), hex(data)
        FROM logs_once LEFT JOIN signatures ON topic0 = selector"""
    (folder / "logs.tsv").write_text(clickhouse.text(query, "TSVRaw"))
    environment = os.environ | {"EVM_DECODE_BENCH_LOGS": str(folder / "logs.tsv")}
    subprocess.run(
        ["cargo", "bench", "--bench", "decode", "--", "dump"], cwd=ROOT, env=environment, check=True
    )


def bench(args: argparse.Namespace, folder: Path) -> None:
    if not args.logs:
        write_sample(folder)
        args.logs, args.calls = folder / "logs.jsonl", folder / "transactions.jsonl"
        args.abi, args.contracts = sorted(folder.glob("*.abi")), folder / "contracts_abi.csv"
    clickhouse = ClickHouse(folder, args.wire)
    progress(f"Loading {args.logs.name}")
    abi = dump.merge_abis(args.abi, folder)
    dump.load_abi(clickhouse, folder)
    dump.load_logs(clickhouse, args.logs, folder)
    clickhouse.run("SET max_query_size = 100000000")
    version = clickhouse.value("SELECT version()")

    def run(title: str, cases: list[Case]) -> None:
        table = measure(clickhouse, f"{title}, {args.wire}, ClickHouse {version}", cases, args.runs)
        progress("")
        print(table, flush=True)

    if "logs" in args.parts:
        run(f"{args.rows:,} logs", functions.log_cases(clickhouse, abi, args.rows))
    if args.peer:
        run(f"{args.rows:,} logs, beside a peer", peer_cases(clickhouse, args.peer, args.rows))
    if "glaciers" in args.parts:
        run(f"{args.rows:,} logs to text", glaciers_cases(clickhouse, abi, args.rows))
    if "tiders" in args.parts:
        run(
            f"{args.rows:,} logs to Transfer's columns", tiders_cases(clickhouse, args.rows, folder)
        )
    if "calls" in args.parts and args.calls:
        dump.load_calls(clickhouse, args.calls)
        run(f"{args.rows:,} calls", functions.call_cases(clickhouse, args.rows))
    if ({"models", "scale"} & set(args.parts) or args.other) and args.contracts:
        dump.load_registry(clickhouse, args.contracts, folder)
    if args.other and args.contracts:
        for title, cases in release_cases(clickhouse, args.other, args.rows, folder):
            run(title, cases)
    if "scale" in args.parts and args.contracts:
        for title, cases in scale_cases(clickhouse, args.rows):
            run(title, cases)
    if "models" in args.parts and args.contracts:
        run(
            f"{args.rows:,} logs through the registry",
            model_cases(clickhouse, args.rows, folder, args.cerebro),
        )
    if "stored" in args.parts and args.contracts:
        for title, cases in stored_cases(clickhouse, args.rows, args.contracts, folder):
            run(title, cases)
    if "upkeep" in args.parts and args.contracts:
        upkeep.report_costs(clickhouse, 2 * args.rows, args.contracts, folder)
    if "follow" in args.parts and args.contracts:
        upkeep.report_long_follow(clickhouse, args.contracts, folder)
    if "tenfold" in args.parts:
        run("Ten times the logs", functions.growth_cases(clickhouse, args.rows))
    if "stress" in args.parts:
        run("Large rows", stress_cases())
        print(f"\n{idle_report(clickhouse)}", flush=True)
    if "decoder" in args.parts and args.wire == "arrow":
        bench_decoder(clickhouse, folder)
    clickhouse.close()


def main() -> None:
    args = parse_arguments()
    if not args.wire:
        # A process can start ClickHouse only once.
        for wire in ("arrow", "native"):
            command = [sys.executable, "-m", "benches.harness", *sys.argv[1:], "--wire", wire]
            if subprocess.run(command).returncode:
                sys.exit(1)
        return
    with tempfile.TemporaryDirectory() as folder:
        try:
            bench(args, Path(folder))
        except (
            OSError,
            ImportError,
            ValueError,
            RuntimeError,
            subprocess.CalledProcessError,
        ) as error:
            sys.exit(f"\nbench: {error}")


if __name__ == "__main__":
    main()
