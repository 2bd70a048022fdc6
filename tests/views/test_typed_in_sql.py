"""Typed views read values in plain SQL, and must show just what the decoder does."""

import json
import random
from decimal import Decimal

import pytest

from chain import (
    ALICE,
    BOB,
    PAY,
    TRANSFER,
    add_abis,
    address,
    column,
    create,
    insert,
    log,
    payment,
    topic,
    trace,
    transaction,
    transfer,
    word,
)
from tests.support.clickhouse import evm_decode, literal

TOKEN, FACTORY, CHILD, OTHER = map(address, range(4))
SCALARS = ["uint8", "uint24", "uint112", "uint256", "int8", "int24", "int40", "int256", "bool"]
SCALARS += ["address", "bytes1", "bytes32", "function", "fixed64x2", "ufixed256x3", "fixed256x0"]
OTHERS = ["bytes", "string", "uint16[]", "int24[2]", "(bool,address)", "(int8,bytes4)[]", "bytes[]"]
SMALL = [0, 1, 2, 32, 64, 96, 127, 128, 255, 256]


def random_events(rng):
    """Pairs of types and flags. Some share a hash and a count of topics, and some are anonymous."""
    events = []
    for number in range(12):
        types = rng.choices(SCALARS + OTHERS * (number % 2), k=rng.randint(1, 4))
        flags = [n < 3 and rng.random() < 0.4 for n in range(len(types))]
        events.append((f"E{number}", types, flags, number >= 9))
        if number < 4 and flags != flags[::-1]:
            events.append((f"E{number}", types, flags[::-1], False))
    return events


def random_log(rng, index, event, is_raw):
    name, types, flags, is_anonymous = event

    def any_word():
        return rng.choice([*SMALL, *SMALL, -1, -128, rng.getrandbits(160), rng.getrandbits(256)])

    topics = [] if is_anonymous else [topic(f"{name}({','.join(types)})")]
    topics += [word(any_word()) for _ in range(sum(flags) + rng.choice([0] * 10 + [-1, 1]))]
    words = len(types) - sum(flags) + rng.choice([-1, 0, 0, 0, 1, 2, 4])
    data = "".join(word(any_word()) for _ in range(words)) + rng.choice([""] * 8 + ["00"])
    texts = [*topics, "", "", "", ""][:4] + [data]
    if is_raw:
        texts = [bytes.fromhex(text) for text in texts]
    else:
        spell = rng.choice([str, str.upper, "0x{}".format, "0X{}".format])
        texts = [spell(text) if text else rng.choice(["", None]) for text in texts]
    if rng.random() < 0.15:
        at = rng.randrange(5)
        text = texts[at] or ""
        texts[at] = rng.choice([text[1:], "", bytes(64), "z" + str(text)[1:], word(1)])
    return f"({index}, {', '.join(map(literal, texts))})"


def as_text(value):
    """A typed value as the decoder's JSON would hold it."""
    if isinstance(value, dict):
        return {key: as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(as_text, value))
    return str(int(value)) if isinstance(value, bool) else str(value)


def expected_value(text, kind, is_indexed):
    if kind == "fixed64x2":
        return f"{Decimal(text).normalize():f}"
    return json.loads(text) if kind[-1] in "])" and not is_indexed else text


@pytest.mark.parametrize(("seed", "is_raw"), [(1, False), (2, True)])
def test_against_the_decoder(ch, url, tmp_path, seed, is_raw):
    rng = random.Random(seed)
    events = random_events(rng)
    lines = []
    for number, (name, types, flags, is_anonymous) in enumerate(events):
        listed = enumerate(zip(types, flags, strict=True))
        params = [f"{kind}{' indexed' * flag} p{number}_{n}" for n, (kind, flag) in listed]
        lines.append(f"event {name}({', '.join(params)}){' anonymous' * is_anonymous}")
    (tmp_path / "abi").write_text("\n".join(lines))
    texts = ", ".join(
        f"{name} Nullable(String)" for name in ["topic0", "topic1", "topic2", "topic3", "data"]
    )
    ch.run(f"""CREATE TABLE logs (log_index UInt32, {texts}, block_number UInt32 MATERIALIZED 1,
        transaction_hash String MATERIALIZED '', address String MATERIALIZED '',
        block_timestamp DateTime MATERIALIZED 0) ENGINE = MergeTree ORDER BY log_index""")
    for start in range(0, 2000, 200):
        rows = [random_log(rng, start + n, rng.choice(events), is_raw) for n in range(200)]
        ch.run(f"INSERT INTO logs VALUES {', '.join(rows)}")
    options = ["--logs", "logs", "--url", url, "--schema", tmp_path / "schema"]
    create(ch, "events", "t", tmp_path / "abi", *options, only=r"t__e\d+(_[0-9a-f]+)*")
    abi = literal("\n".join(lines))
    decoded = ch.rows(f"""SELECT log_index,
        evm_decode_log([topic0, topic1, topic2, topic3], data, {abi})
        FROM logs ORDER BY log_index""")
    views = json.loads((tmp_path / "schema").read_text())["views"]
    assert sum(bool(params) for _, params in decoded) > 400
    for number, (view, (_, types, flags, _)) in enumerate(zip(views, events, strict=True)):
        expected = [
            [index, *map(expected_value, params.values(), types, flags)]
            for index, params in decoded
            if f"p{number}_0" in params
        ]
        found = ch.rows(f"""SELECT * FROM {view["name"]} ORDER BY log_index
            SETTINGS output_format_json_quote_decimals = 1""")
        assert [[row[4], *map(as_text, row[7:])] for row in found] == expected, lines[number]


def test_on_real_logs(ch, url, corpus, tmp_path):
    ch.run(f"""CREATE TABLE logs ENGINE = MergeTree ORDER BY tuple() AS
        SELECT * FROM file({literal(corpus / "mainnet_logs.parquet")})""")
    expected = {}
    for (
        row_id,
        signature,
        topics,
        values,
    ) in ch.rows(f"""SELECT id, signature, length(topics), values
        FROM file({literal(corpus / "expected_logs.parquet")}) WHERE error = '' ORDER BY id"""):
        expected.setdefault(signature, []).append([row_id, topics, values])
    busiest = sorted(expected, key=lambda signature: -len(expected[signature]))[:15]
    entries = json.loads((corpus / "mainnet_abi_union.json").read_text())
    names = {signature.partition("(")[0] for signature in busiest}
    (tmp_path / "abi").write_text(json.dumps([e for e in entries if e.get("name") in names]))
    options = ["events", "m", tmp_path / "abi", "--logs", "logs", "--url", url]
    evm_decode("sql", *options, "--schema", tmp_path / "schema")
    views = [
        v
        for v in json.loads((tmp_path / "schema").read_text())["views"]
        if v["signature"] in busiest
    ]
    create(ch, *options, only="|".join(view["name"] for view in views))
    found = {}
    for view in views:
        for row in ch.rows(f"SELECT * EXCEPT chain_id FROM {view['name']}"):
            values = [as_text(value) for value in row[7:]]
            values = [v if isinstance(v, str) else json.dumps(v, separators=",:") for v in values]
            found.setdefault(view["signature"], []).append([f"{row[0]}-{row[4]}", values])
    for signature in busiest:
        assert sorted(found[signature]) == [[row_id, v] for row_id, _, v in expected[signature]]


def test_only_a_dynamic_column_calls_the_udf(warehouse, cli, tmp_path):
    ch = warehouse
    (tmp_path / "abi").write_text(
        f"{TRANSFER}; event Memo(uint8 n, string text); event All(bytes[])"
    )
    insert(
        ch, "logs", log(101, 0, TOKEN, [topic("Memo(uint8,string)")], word(7) + word(64) + word(0))
    )
    create(ch, "events", "t", tmp_path / "abi", "--logs", "logs", only="t__memo")
    for name, calls_it in [("n", False), ("text", True)]:
        plan = ch.text(f"EXPLAIN actions = 1 SELECT {name} FROM t__memo")
        assert ("evm_inspect_columns" in plan) == calls_it

    result = cli(
        "sql", "events", "t", "abi", "--logs", "logs", "--standalone", "--url", warehouse.url
    )
    assert "t__memo lacks text" in result.stderr and "left out t__all" in result.stderr
    ours = column(ch, "SELECT name FROM system.functions WHERE name LIKE '%evm\\_%'")
    assert len(ours) > 20 and not [name for name in ours if f"{name}(" in result.stdout]
    ch.run(result.stdout)
    assert ch.rows("SELECT * FROM t__memo")[0][7:] == [7]


def test_calls(warehouse, url, tmp_path):
    ch = warehouse
    (tmp_path / "abi").write_text(f"{PAY}; function note(string text)")
    note = topic("note(string)")[:8] + word(32) + word(1) + "61"
    inputs = [payment(1), "0x" + payment(2).upper(), payment(3)[:-2], payment(4)[:-1] + "z", note]
    insert(ch, "transactions", *(transaction(101, n, TOKEN, text) for n, text in enumerate(inputs)))
    insert(
        ch,
        "traces",
        trace(101, 0, "0_2", TOKEN, payment(5)),
        trace(101, 0, "1", OTHER, "", error="Reverted"),
        trace(101, 0, "1_0", TOKEN, payment(6)),
    )
    options = ["--transactions", "transactions", "--traces", "traces", "--url", url]
    options += ["--extra-columns", "from_address,call_value,block_time"]
    create(ch, "calls", "t", tmp_path / "abi", *options, only="t__.*_(call|trace)")
    assert column(ch, "SELECT value FROM t__transfer_call ORDER BY value") == [1, 2]
    assert column(ch, "SELECT text FROM t__note_call") == ["a"]
    assert [row[4:] for row in ch.rows("SELECT * FROM t__transfer_trace")] == [
        [0, [0, 2], TOKEN, BOB, 5, ALICE, 9, "2025-01-01 12:00:00"]
    ]


def test_the_contracts_of_one_type(warehouse, url, cli):
    ch = warehouse
    add_abis(ch, {FACTORY: "event Made(address child)"})
    listed = [(TOKEN, "Token"), (OTHER, "Pool")]
    insert(ch, "contracts_registry", *({"address": a, "contract_type": t} for a, t in listed))
    row = {
        "factory_address": FACTORY,
        "creation_event_name": "Made",
        "child_address_param": "child",
    }
    insert(ch, "contracts_factory_registry", row | {"child_contract_type": "Token"})
    insert(ch, "logs", *(transfer(102, n, a, n) for n, a in enumerate([TOKEN, OTHER, CHILD])))
    insert(ch, "logs", log(101, 0, FACTORY, [topic("Made(address)")], word(CHILD)))
    options = ["events", "t", "erc20", "--logs", "logs", "--url", url, "--contract-type"]
    create(ch, *options, "Token", only="t__transfer")
    assert column(ch, "SELECT address FROM t__transfer ORDER BY value") == [TOKEN, CHILD]
    assert "the types are: Pool, Token" in cli("sql", *options, "Tokn").stderr
