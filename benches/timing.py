"""Times queries against each other, and prints the table."""

import os
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from sandbox.clickhouse import ClickHouse, peak_megabytes, udf_processes


@dataclass
class Case:
    name: str
    query: str
    """Returns how many rows were decoded, or nothing."""
    rows: int
    against: "Case | None" = None
    process: str = ""
    """Part of the command line of the UDF whose memory is reported."""
    is_decoder: bool = True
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


def measure(clickhouse: ClickHouse, title: str, cases: list[Case], runs: int) -> str:
    """The cases take turns, so that a noisy moment slows them all. The first turn warms up."""
    for run in range(runs + 1):
        progress(f"{title}: " + (f"run {run} of {runs}" if run else "warming up"))
        for case in cases:
            if not run:
                clickhouse.run("SYSTEM RELOAD FUNCTIONS")
            start = time.perf_counter()
            case.decoded = int(clickhouse.text(case.query) or 0)
            if run:
                case.seconds.append(time.perf_counter() - start)
            elif case.process and Path("/proc").is_dir():
                processes = udf_processes(clickhouse.udfs)
                peaks = [
                    peak_megabytes(pid) for pid, command in processes if case.process in command
                ]
                case.megabytes = max(peaks, default=0)
    lines = [f"\n{title} ({os.cpu_count()} cores, best of {runs})\n"]
    lines.append(_row("Query", "M rows/s", "Time ratio", "to", "UDF peak", "Decoded"))
    lines.append(
        "|" + "|".join(["-" * 46, *["-" * 11 + ":"] * 2, "-" * 28, *["-" * 11 + ":"] * 2]) + "|"
    )
    for case in cases:
        lines.append(
            _row(
                case.name,
                f"{case.rows / case.best / 1e6:.2f}",
                f"{case.best / case.against.best:.2f}" if case.against else "",
                case.against.name if case.against else "",
                f"{case.megabytes:.0f} MB" if case.megabytes else "",
                f"{case.decoded / case.rows:.1%}" if case.is_decoder else "",
            )
        )
    return "\n".join(lines)


def _row(name: str, speed: str, ratio: str, against: str, memory: str, share: str) -> str:
    return f"| {name:44} | {speed:>10} | {ratio:>10} | {against:26} | {memory:>10} | {share:>10} |"
