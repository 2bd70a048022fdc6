"""How time and memory grow with what is in the rows: at one size, and at ten times it."""

import time
from collections.abc import Callable
from pathlib import Path

from benches.timing import Case
from tests.support.clickhouse import ClickHouse, literal, udf_processes

TINY_ENTRIES = "arrayStringConcat(arrayMap(i -> format('a{}();', i), range(1600000)))"

# A process gives its memory back after five.
IDLE_SECONDS = 6


def word(number: int) -> str:
    return f"{number:064x}"


def anonymous(types: str, data: str, rows: int, unused_entries: str = "''") -> str:
    """An anonymous event needs no hash."""
    abi = f"concat({literal(f'event E({types}) anonymous;')}, {unused_entries})"
    call = f"evm_decode_log([], materialize({data}), {abi})"
    return f"SELECT countIf(notEmpty({call})) FROM numbers({rows}) SETTINGS max_block_size = 1000"


def long_data(size: int) -> str:
    return anonymous(
        "bytes", f"unhex(concat('{word(32)}{word(size)}', repeat('ab', {size})))", 4000
    )


def long_array(size: int) -> str:
    data = f"unhex(concat('{word(32)}{word(size)}', repeat('{word(10**20)}', {size})))"
    return anonymous("uint256[]", data, 4000)


def new_abi_each_row(size: int, rows: int = 200) -> str:
    entry = "format('event E{}_{}(uint8);', i, rand64())"
    entries = f"arrayStringConcat(arrayMap(i -> {entry}, range({size})))"
    return anonymous("bool", f"'{word(1)}'", rows, entries)


def stress_cases() -> list[Case]:
    def case(name: str, query: str, rows: int, against: Case | None = None) -> Case:
        return Case(name, query, rows, against, "evm_decode_log", query)

    cases = []
    growing: list[tuple[str, Callable[[int], str], int, int]] = [
        ("bytes of data", long_data, 2000, 4000),
        ("array elements", long_array, 100, 4000),
        ("entries in a new ABI", new_abi_each_row, 500, 200),
    ]
    for name, make, size, rows in growing:
        small = case(f"{size} {name}", make(size), rows)
        cases += [small, case(f"{10 * size} {name}", make(10 * size), rows, small)]
    level = word(32) + word(1024) * 32
    shared = anonymous("uint256[][][][][]", f"unhex('{word(32)}{level * 5}')", 65409)
    return [
        *cases,
        case("a million distinct ABIs", new_abi_each_row(1, 10**6), 10**6),
        case("16 MiB of tiny entries", anonymous("bool", "''", 1, TINY_ENTRIES), 1),
        case("shared offsets past the limit", shared, 65409),
    ]


def idle_report(clickhouse: ClickHouse) -> str:
    """The memory of one process after large blocks and many ABIs, and when it has been idle."""

    def megabytes() -> float:
        processes = udf_processes(clickhouse.udfs)
        statuses = [Path(f"/proc/{pid}/status").read_text() for pid, _ in processes]
        return max(int(status.split("RssAnon:")[1].split()[0]) for status in statuses) / 1024

    clickhouse.run("SYSTEM RELOAD FUNCTIONS")
    clickhouse.text(new_abi_each_row(500))
    clickhouse.text(long_data(20000))
    busy = megabytes()
    time.sleep(IDLE_SECONDS)
    return f"A process has {busy:.0f} MB of its own when busy, and {megabytes():.1f} MB when idle."
