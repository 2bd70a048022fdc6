"""The functions beside the floor, a UDF that decodes nothing."""

import json
import shutil

from benches.dump import TOPICS, repeat
from benches.timing import Case
from tests.support.clickhouse import BUILD, ClickHouse, literal

NO_COMPRESSION = "SETTINGS output_format_arrow_compression_method = 'none'"
ARGUMENTS = {"log": "topics, data", "call": "calldata"}
TRANSFER_HASH = "ddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef"
TRANSFER = "event Transfer(address indexed from, address indexed to, uint256 value)"
HAND_WRITTEN = f"""if(topics[1] = unhex('{TRANSFER_HASH}') AND length(topics) = 3, map(
    'from', concat('0x', lower(hex(substring(topics[2], 13)))),
    'to', concat('0x', lower(hex(substring(topics[3], 13)))),
    'value', toString(reinterpretAsUInt256(reverse(data)))), map())"""

LOGS = f"""SELECT arrayFilter(t -> t != '', [{", ".join(TOPICS)}]) AS topics, data, signature
    FROM logs_once LEFT JOIN signatures ON topic0 = selector"""
CALLS = """SELECT calldata, signature
    FROM calls_once LEFT JOIN signatures ON left(calldata, 4) = selector"""


def count_decoded(expression: str, table: str, settings: str = "") -> str:
    return f"SELECT countIf(notEmpty({expression})) FROM {table} {settings}"


def install_floor(clickhouse: ClickHouse, name: str, *types: str) -> None:
    if not (clickhouse.udfs / "floor").exists():
        shutil.copy(BUILD / "examples" / "floor", clickhouse.udfs)
    (clickhouse.udfs / f"{name}_function.xml").write_text(f"""<functions><function>
        <name>{name}</name><type>executable_pool</type>
        <command>floor {clickhouse.wire}</command>
        <format>{"Native" if clickhouse.wire == "native" else "ArrowStream"}</format>
        {"".join(f"<argument><type>{kind}</type></argument>" for kind in types)}
        <return_type>Map(String, String)</return_type></function></functions>""")
    clickhouse.run("SYSTEM RELOAD FUNCTIONS")


def busiest_events(clickhouse: ClickHouse, abi: str, size: int) -> str:
    """An ABI of about this size, of the events that the dump has most often."""
    rows = clickhouse.rows(f"""SELECT evm_inspect_log(topics, data, signature).1 AS name
        FROM ({LOGS}) GROUP BY name ORDER BY count() DESC, name""")
    events = [entry for entry in json.loads(abi) if entry.get("type") == "event"]
    chosen: list[object] = []
    for entry in (entry for [name] in rows for entry in events if entry["name"] == name):
        if len(json.dumps(chosen, separators=(",", ":"))) < size:
            chosen.append(entry)
    return json.dumps(chosen, separators=(",", ":"))


def decoding(kind: str, form: str, abi: str, rows: int, name: str, against: Case | None) -> Case:
    """Hex runs on default settings, and raw bytes without compression."""
    arguments = f"({ARGUMENTS[kind]}, {abi})"
    source = f"{kind}s_{form}", NO_COMPRESSION if form != "hex" else ""
    query = count_decoded(f"evm_decode_{kind}{arguments}", *source)
    # An entry without parameters decodes to an empty map, so the name tells better.
    count = count_decoded(f"evm_inspect_{kind}{arguments}.1", *source)
    return Case(name, query, rows, against, f"evm_decode_{kind}", count)


def beside_floor(kind: str, form: str, rows: int) -> list[Case]:
    ours = decoding(kind, form, "signature", rows, f"evm_decode_{kind}, {form}", None)
    query = ours.query.replace(f"evm_decode_{kind}", f"floor_{kind}")
    ours.against = Case(f"floor, {form}", query, rows, process=".")
    return [ours.against, ours]


def as_hex(column: str) -> str:
    return f"concat('0x', lower(hex({column})))"


def log_cases(clickhouse: ClickHouse, abi: str, rows: int) -> list[Case]:
    repeat(clickhouse, "logs_raw", LOGS, rows)
    hexed = f"arrayMap(t -> {as_hex('t')}, topics) AS topics, {as_hex('data')} AS data"
    repeat(clickhouse, "logs_hex", f"SELECT {hexed}, signature FROM ({LOGS})", rows)
    install_floor(clickhouse, "floor_log", "Array(String)", "String", "String")
    abis = dict.fromkeys([busiest_events(clickhouse, abi, 8000), abi])
    cases = []
    for form in ("hex", "raw"):
        cases += beside_floor("log", form, rows)
        per_row = cases[-1]
        for text in abis:
            name = f"with a constant ABI of {len(text) / 1000:.0f} KB"
            cases.append(decoding("log", form, literal(text), rows, name, per_row))
    transfers = decoding("log", "raw", literal(TRANSFER), rows, "Transfer only, raw", None)
    by_hand = count_decoded(HAND_WRITTEN, "logs_raw")
    return [
        *cases,
        Case("evm_inspect_log, raw", per_row.count_query, rows, per_row, "evm_inspect_log"),
        transfers,
        Case("in hand-written SQL", by_hand, rows, transfers, count_query=by_hand),
    ]


def call_cases(clickhouse: ClickHouse, rows: int) -> list[Case]:
    repeat(clickhouse, "calls_raw", CALLS, rows)
    hexed = f"SELECT {as_hex('calldata')} AS calldata, signature FROM ({CALLS})"
    repeat(clickhouse, "calls_hex", hexed, rows)
    install_floor(clickhouse, "floor_call", "String", "String")
    return [*beside_floor("call", "hex", rows), *beside_floor("call", "raw", rows)]


def growth_cases(clickhouse: ClickHouse, rows: int) -> list[Case]:
    repeat(clickhouse, "logs_raw", LOGS, rows)
    repeat(clickhouse, "logs_tenfold", LOGS, 10 * rows)
    once = decoding("log", "raw", "signature", rows, "evm_decode_log, raw", None)
    return [once, decoding("log", "tenfold", "signature", 10 * rows, "ten times the rows", once)]
