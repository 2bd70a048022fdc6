"""How time and memory grow with what is in the rows: at one size, and at ten times it."""

from collections.abc import Callable

from benches.timing import Case
from sandbox.clickhouse import literal


def word(number: int) -> str:
    return f"{number:064x}"


def anonymous(types: str, data: str, rows: int, unused_entries: str = "''") -> str:
    """An anonymous event needs no hash."""
    abi = f"concat({literal(f'event E({types}) anonymous;')}, {unused_entries})"
    call = f"evm_decode_log([], materialize({data}), {abi})"
    return f"SELECT countIf(notEmpty({call})) FROM numbers({rows}) SETTINGS max_block_size = 200"


def stress_cases() -> list[Case]:
    entries = (
        "arrayStringConcat(arrayMap(i -> format('event E{{}}_{{}}(uint8);', i, number), range({})))"
    )
    level = word(32) + word(1024) * 32
    makers: dict[str, tuple[int, int, Callable[[int, int], str]]] = {
        "bytes of data": (
            20_000,
            4000,
            lambda size, rows: anonymous(
                "bytes", f"unhex(concat('{word(32)}{word(size)}', repeat('ab', {size})))", rows
            ),
        ),
        "array elements": (
            500,
            4000,
            lambda size, rows: anonymous(
                "uint256[]",
                f"unhex(concat('{word(32)}{word(size)}', repeat('{word(10**20)}', {size})))",
                rows,
            ),
        ),
        "entries in a new ABI a row": (
            500,
            200,
            lambda size, rows: anonymous("bool", f"'{word(1)}'", rows, entries.format(size)),
        ),
    }
    cases = []
    for name, (size, rows, make) in makers.items():
        small = Case(f"{size} {name}", make(size, rows), rows, process="evm_decode_log")
        cases += [
            small,
            Case(f"{10 * size} {name}", make(10 * size, rows), rows, small, small.process),
        ]
    for name, rows, query in [
        (
            "a million distinct ABIs",
            10**6,
            anonymous("bool", f"'{word(1)}'", 10**6, entries.format(1)),
        ),
        (
            "shared offsets past the limit",
            65409,
            anonymous("uint256[][][][][]", f"unhex('{word(32)}{level * 5}')", 65409),
        ),
    ]:
        cases.append(Case(name, query, rows, process="evm_decode_log"))
    return cases
