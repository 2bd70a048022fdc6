"""Times queries against each other, and prints the table."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from tests.support.clickhouse import ClickHouse, peak_megabytes, udf_processes

ROUNDS = 3


@dataclass
class Case:
    name: str
    query: str
    rows: int
    against: "Case | None" = None
    # Part of the command line of the UDF whose memory is reported.
    process: str = ""
    # Counts the rows that decode. It is not timed.
    count_query: str = ""
    # Stands for the query, in a case that is no SQL. It returns the count of decoded rows.
    call: Callable[[], int] | None = None
    # Runs the query, if the usual server does not.
    server: ClickHouse | None = None
    # The best time of each round.
    seconds: list[float] = field(default_factory=list)
    decoded: int = 0
    megabytes: float = 0


def progress(text: str) -> None:
    print(
        f"\r\x1b[K{text}" if sys.stderr.isatty() else text,
        file=sys.stderr,
        flush=True,
        end="" if sys.stderr.isatty() else "\n",
    )


def _warm_up(clickhouse: ClickHouse, case: Case) -> None:
    """Fresh processes, so that their peak memory is this case's."""
    if case.call:
        case.decoded = case.call()
        return
    clickhouse.run("SYSTEM RELOAD FUNCTIONS")
    clickhouse.text(case.query)
    if case.process and Path("/proc").is_dir():
        ours = [pid for pid, command in udf_processes(clickhouse.udfs) if case.process in command]
        case.megabytes = max(map(peak_megabytes, ours), default=0)
    if case.count_query:
        case.decoded = clickhouse.value(case.count_query)


def _seconds(clickhouse: ClickHouse, case: Case) -> float:
    start = time.perf_counter()
    if case.call:
        case.call()
    else:
        clickhouse.text(case.query)
    return time.perf_counter() - start


def measure(clickhouse: ClickHouse, title: str, cases: list[Case], runs: int) -> str:
    """In a round the cases take turns, so that a noisy moment slows them all, and each keeps its
    best time. A ratio is taken within a round, and the table has the median of the rounds."""
    progress(f"{title}: warming up")
    for case in cases:
        _warm_up(case.server or clickhouse, case)
    for number in range(1, ROUNDS + 1):
        progress(f"{title}: round {number} of {ROUNDS}")
        turns = [[_seconds(case.server or clickhouse, case) for case in cases] for _ in range(runs)]
        for case, times in zip(cases, zip(*turns, strict=True), strict=True):
            case.seconds.append(min(times))
    header = ["Query", "Seconds", "Rows a second", "Time", "Range", "of", "UDF peak", "Decoded"]
    table = [header, *map(_cells, cases)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, cells, widths)) + " |" for cells in table]
    method = f"{os.cpu_count()} cores, median of {ROUNDS} rounds, each the best of {runs}"
    return "\n".join([f"\n{title} ({method})\n", *lines])


def _cells(case: Case) -> list[str]:
    seconds = median(case.seconds)
    others = case.against.seconds if case.against else []
    ratios = [own / other for own, other in zip(case.seconds, others, strict=False)]
    return [
        case.name,
        f"{seconds:.3f}",
        f"{float(f'{case.rows / seconds:.3g}'):,.0f}",
        f"{median(ratios):.3g}x" if ratios else "",
        f"{min(ratios):.3g} to {max(ratios):.3g}" if ratios else "",
        case.against.name if case.against else "",
        f"{case.megabytes:.0f} MB" if case.megabytes else "",
        f"{case.decoded / case.rows:.1%}" if case.count_query or case.call else "",
    ]
