"""Makes raw rows. They are encoded by eth_abi, which shares no code with the decoder."""

import json
import re
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import eth_abi
from eth_abi.grammar import parse
from eth_hash.auto import keccak

from tests.support.clickhouse import evm_decode, statements
from tests.support.tables import insert_file, load_seeds

TRANSFER = "event Transfer(address indexed from, address indexed to, uint256 value)"
PAY = "function transfer(address to, uint256 value) returns (bool ok)"
ALICE, BOB, ZERO = "0x" + "a1" * 20, "0x" + "b0" * 20, "0x" + "00" * 20


def address(number):
    """It ends in a zero byte, which a cast from FixedString would cut."""
    return "0x" + f"c{number:x}".ljust(38, "d") + "00"


def topic(signature):
    return keccak(signature.encode()).hex()


def word(value):
    return f"{(int(value, 16) if isinstance(value, str) else value) % 2**256:064x}"


def encode(types, *values):
    parts = [part.to_type_str() for part in parse(f"({types})").components] if types else []
    return eth_abi.encode(parts, values).hex()


def calldata(signature, *values):
    return topic(signature)[:8] + encode(signature[signature.index("(") + 1 : -1], *values)


def time_of(block):
    """Block 100 * m + d is on day d of month m of 2025."""
    return str(datetime(2025, max(block // 100, 1), max(block % 100, 1), 12, tzinfo=UTC))[:19]


def placed(block, index, **columns):
    return {
        "block_number": block,
        "block_hash": word(block),
        "block_timestamp": time_of(block),
        "transaction_index": index,
        "transaction_hash": word(block * 1000 + index),
        "version": 1,
        **columns,
    }


def log(block, index, emitter, topics, data="", **columns):
    topics = {f"topic{position}": text for position, text in enumerate(topics)}
    row = {"log_index": index, "address": emitter[2:], "data": data or None}
    return placed(block, index, **row | topics | columns)


def transfer(block, index, token, value, **columns):
    topics = [topic("Transfer(address,address,uint256)"), word(ALICE), word(ZERO)]
    return log(block, index, token, topics, **{"data": word(value)} | columns)


def payment(value):
    return calldata("transfer(address,uint256)", BOB, value)


def transaction(block, index, to, data, **columns):
    row = {"to_address": to[2:], "input": data, "nonce": 7, "gas_price": 8, "value_string": "9"}
    return placed(block, index, **row | {"from_address": ALICE[2:], "success": 1} | columns)


def trace(block, index, path, to, data, **columns):
    row = {"action_to": to[2:], "action_input": data, "action_call_type": "call"}
    row |= {"trace_address": path, "action_from": ALICE[2:], "action_value": "9"}
    return placed(block, index, **row | columns)


def insert(ch, table, *rows):
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("\n".join(map(json.dumps, rows)))
        file.flush()
        insert_file(ch, table, Path(file.name), "JSONEachRow")


def add_abis(ch, abis):
    """Takes ABIs the user's way: `abi add`, `signatures`, and the seeds into their tables."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for contract, abi in abis.items():
            (folder / "abi").write_text(abi)
            evm_decode("abi", "add", contract, folder / "abi", "--csv", folder / "c.csv", "--regen")
        load_seeds(ch, folder)


def recoded(table, form):
    """A SELECT of a raw table with its hex columns in another form."""
    columns = {
        "logs": ["address", "topic0", "topic1", "topic2", "topic3", "data"],
        "transactions": ["to_address", "input"],
        "traces": ["action_to", "action_input", "result_output"],
    }[table] + ["transaction_hash", "block_hash"]
    widths = {"address": 20, "to_address": 20, "action_to": 20, "topic": 32}

    def recode(column):
        width = widths.get(column.rstrip("0123"))
        fixed = f"CAST(unhex({column}) AS Nullable(FixedString({width})))"
        return {
            "prefixed": f"concat('0x', {column})",
            "upper": f"concat('0x', upper({column}))",
            "raw": f"unhex({column})",
            "fixed": fixed if width else f"unhex({column})",
        }[form]

    changes = ", ".join(f"{recode(column)} AS {column}" for column in columns)
    return f"SELECT * REPLACE ({changes}), insert_version FROM {table}"


def reads_at_most(ch, query, rows):
    try:
        ch.text(f"{query} SETTINGS max_rows_to_read = {rows}")
    except RuntimeError as error:
        assert "TOO_MANY_ROWS" in str(error)
        return False
    return True


def code(error):
    return error.partition(":")[0]


REORGS = ["--chain", 1, "--canonical-blocks", "canonical", "--checkpoints", "checkpoints"]


def create_reorg_tables(ch):
    ch.run("""
        CREATE TABLE canonical
            (chain_id UInt64, block_number UInt64, block_hash String, insert_version UInt64)
            ENGINE = MergeTree ORDER BY block_number;
        CREATE TABLE checkpoints (chain_id UInt64, block_number UInt64) ENGINE = Log""")


TABLE_CASES = [
    json.loads(line)
    for line in (Path(__file__).parent / "cases" / "table_cases.jsonl").read_text().splitlines()
]


def set_up_case(ch, case):
    """Takes the steps of a table case that make its tables, and returns its command."""
    ch.run(evm_decode("sql", "registry"))
    for step in case["steps"]:
        if "sql" in step:
            ch.run(step["sql"])
        elif "abi" in step:
            add_abis(ch, {step["address"]: step["abi"]})
    return case["steps"][-1]["run"]


def column(ch, query):
    return [row[0] for row in ch.rows(query)]


def register(ch, *rows):
    insert(ch, "contracts_registry", *({"address": a, "abi_source_address": s} for a, s in rows))


def create(ch, *arguments, only=""):
    """Runs a `sql` command. Views take time to create, so `only` may be a pattern of names."""
    script = evm_decode("sql", *arguments, *([] if "--url" in arguments else ["--url", ch.url]))
    for statement in statements(script):
        name = re.match(r"\s*CREATE OR REPLACE VIEW `(?!factory_children)(.*?)`", statement)
        if not (name and only) or re.fullmatch(only, name.group(1)):
            ch.run(statement)
    return script


def reshape(ch, table, columns):
    """Creates `theirs`, as another indexer would store the table's rows."""
    ch.run(f"""CREATE TABLE theirs ENGINE = MergeTree ORDER BY tuple() AS SELECT {columns}
        FROM {table} SETTINGS prefer_column_name_to_alias = 1""")
