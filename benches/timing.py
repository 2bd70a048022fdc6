"""Times queries against each other, and prints the table."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.clickhouse import ClickHouse, peak_megabytes, udf_processes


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
    seconds: list[float] = field(default_factory=list)
    decoded: int = 0
    megabytes: float = 0

    @property
    def best(self) -> float:
        return min(self.seconds)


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


def measure(clickhouse: ClickHouse, title: str, cases: list[Case], runs: int) -> str:
    """The cases take turns, so that a noisy moment slows them all."""
    progress(f"{title}: warming up")
    for case in cases:
        _warm_up(clickhouse, case)
    for run in range(1, runs + 1):
        progress(f"{title}: run {run} of {runs}")
        for case in cases:
            start = time.perf_counter()
            if case.call:
                case.call()
            else:
                clickhouse.text(case.query)
            case.seconds.append(time.perf_counter() - start)
    header = ["Query", "Seconds", "Rows a second", "Time", "of", "UDF peak", "Decoded"]
    table = [header, *map(_cells, cases)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, cells, widths)) + " |" for cells in table]
    return "\n".join([f"\n{title} ({os.cpu_count()} cores, best of {runs})\n", *lines])


def _cells(case: Case) -> list[str]:
    return [
        case.name,
        f"{case.best:.3f}",
        f"{float(f'{case.rows / case.best:.3g}'):,.0f}",
        f"{case.best / case.against.best:.3g}x" if case.against else "",
        case.against.name if case.against else "",
        f"{case.megabytes:.0f} MB" if case.megabytes else "",
        f"{case.decoded / case.rows:.1%}" if case.count_query or case.call else "",
    ]
