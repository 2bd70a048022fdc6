import json
import re

import pytest

from chain import (
    ALICE,
    BOB,
    TRANSFER,
    ZERO,
    address,
    encode,
    insert,
    log,
    recoded,
    topic,
    transfer,
    word,
)
from tests.support.clickhouse import evm_decode, literal, statements

TOKEN = address(0)
LEADING = [
    "block_number",
    "block_hash",
    "block_timestamp",
    "tx_hash",
    "log_index",
    "address",
    "_seq",
]


@pytest.fixture
def create(warehouse, tmp_path):
    def create(abi, *options, alias="t", logs="logs"):
        (tmp_path / "abi").write_text(abi if isinstance(abi, str) else json.dumps(abi))
        schema = tmp_path / "schema.json"
        warehouse.run(
            evm_decode(
                "sql",
                "events",
                alias,
                tmp_path / "abi",
                "--logs",
                logs,
                "--schema",
                schema,
                "--url",
                warehouse.url,
                *options,
            )
        )
        return {view["name"]: view["columns"] for view in json.loads(schema.read_text())["views"]}

    return create


def described(ch, view):
    rows = ch.rows(
        "SELECT name, type FROM system.columns "
        f"WHERE database = currentDatabase() AND table = {literal(view)}"
    )
    return dict(rows)


def parameters(ch, view):
    return [row[len(LEADING) :] for row in ch.rows(f"SELECT * FROM {view} ORDER BY log_index")]


@pytest.mark.parametrize("form", ["raw", "fixed", "upper"])
def test_leading_columns_and_exact_sums(warehouse, create, form):
    ch = warehouse
    big = 2**254 + 1
    stale = transfer(101, 3, TOKEN, 5, version=0)
    insert(
        ch,
        "logs",
        transfer(101, 3, TOKEN, big),
        stale,
        transfer(102, 4, TOKEN, big),
        transfer(103, 0, BOB, 1),
    )
    ch.run(f"CREATE TABLE source ENGINE = Log AS {recoded('logs', form)}")
    create(TRANSFER, "--address", TOKEN.upper(), logs="source")
    assert ch.value("SELECT sum(value) FROM t__transfer") == 2 * big
    assert ch.rows("SELECT * FROM t__transfer WHERE block_number = 101") == [
        [
            101,
            f"0x{word(101)}",
            1735732800,
            f"0x{word(101003)}",
            3,
            TOKEN,
            101 << 20 | 3,
            ALICE,
            ZERO,
            big,
        ]
    ]


def test_types_before_and_after_the_event_fires(warehouse, create):
    ch = warehouse
    types = "int24,bool,uint64,fixed168x10,string,(int256,bool[],(bytes,uint8)[2])[]"
    schema = create("""event Mixed(string indexed tag, int24 tick, bool on, uint64 n,
        fixed168x10 rate, string text,
        (int256 delta, bool[] flags, (bytes, uint8 null)[2] pairs)[] legs)""")
    found = described(ch, "t__mixed")
    assert list(found) == LEADING + ["tag_hash", "tick", "on", "n", "rate", "text", "legs"]
    assert list(found.values())[7:13] == [
        "String",
        "Int32",
        "Bool",
        "UInt256",
        "Decimal(76, 10)",
        "String",
    ]
    loose = [re.sub(r"[\s`]", "", column["type"]) for column in schema["t__mixed"]]
    assert loose == [re.sub(r"[\s`]", "", kind) for kind in found.values()]
    assert ch.value("SELECT count() FROM t__mixed") == 0
    legs = [(-(2**255), [True, False], [(b"\x01", 2), (b"", 3)])]
    topics = [topic(f"Mixed(string,{types})"), word(7)]
    insert(
        ch,
        "logs",
        log(101, 0, TOKEN, topics, encode(types, -5, True, 6, -2, 'a"b', legs)),
        log(101, 1, TOKEN, topics, "00"),
    )
    pairs = [{"arg0": "0x01", "null_": 2}, {"arg0": "0x", "null_": 3}]
    assert parameters(ch, "t__mixed") == [
        [
            f"0x{word(7)}",
            -5,
            True,
            6,
            -2,
            'a"b',
            [{"delta": -(2**255), "flags": [True, False], "pairs": pairs}],
        ]
    ]
    assert ch.value("SELECT count() FROM t__mixed WHERE legs[1].1 < 0 AND tick < 0") == 1


def test_overloads_get_their_own_views_and_rows(warehouse, create):
    ch = warehouse
    views = create(f"""{TRANSFER}
        {TRANSFER.replace("value", "wad")}
        event Transfer(address indexed from, address indexed to, uint256 indexed id)
        event Set(uint8 indexed a, string b)
        event Set(uint8 a, string indexed b)
        event URI()
        event URIByBlock()
        event Note(uint8 indexed a) anonymous""")
    set_name = f"t__set_{topic('Set(uint8,string)')[:4]}"
    assert list(views) == [
        *["t__transfer_ddf2", "t__transfer_ddf2_2", set_name, f"{set_name}_2"],
        *["t__u_r_i", "t__u_r_i_by_block_2", "t__note"],
    ]
    insert(
        ch,
        "logs",
        transfer(101, 0, TOKEN, 1),
        transfer(101, 1, TOKEN, 0, topic3=word(2), data=None),
        log(101, 2, TOKEN, [topic("Set(uint8,string)"), word(3)], encode("string", "x")),
        log(101, 3, TOKEN, [topic("Set(uint8,string)"), word(9)], word(4)),
        log(101, 4, TOKEN, [topic("URI()")]),
        log(101, 5, TOKEN, [word(5)]),
    )
    assert [parameters(ch, view) for view in views] == [
        *[[[ALICE, ZERO, 1]], [[ALICE, ZERO, 2]], [[3, "x"]], [[4, f"0x{word(9)}"]]],
        *[[[]], [], [[5]]],
    ]


def test_any_name_is_safe(warehouse, create):
    names = [
        "address",
        "address",
        "data",
        "_evm_values",
        "a`b'c\\",
        "x; DROP TABLE logs; --",
        "{p:UInt8}",
        "a.b",
        "é\n",
        "1",
    ]
    fields = [{"name": name, "type": "uint8"} for name in names]
    event = {
        "type": "event",
        "name": "E$1",
        "inputs": [*fields, {"name": "t", "type": "tuple", "components": fields}],
    }
    [(view, columns)] = create([event], alias="a b").items()
    types = ",".join(["uint8"] * len(names))
    numbers = list(range(len(names)))
    insert(
        warehouse,
        "logs",
        log(101, 0, TOKEN, [topic(f"E$1({types},({types}))")], "".join(map(word, numbers * 2))),
    )
    assert list(described(warehouse, view)) == [column["name"] for column in columns]
    assert [column["name"] for column in columns][7:11] == [
        "address_2",
        "address_1",
        "data",
        "evm_values",
    ]
    quoted = view.replace("`", "\\`")
    for source in [f"`{quoted}`", f"`{quoted}_by_block`(from_block = 0, to_block = 200)"]:
        [[*scalars, nested]] = parameters(warehouse, source)
        assert scalars == list(nested.values()) == numbers


def test_decimal_columns(warehouse, create):
    create("event Paid(int256 n, uint64 small)", "--decimal-columns")
    values = [10**38 - 1, 10**38, 1 - 10**38, -(10**38)]
    insert(
        warehouse,
        "logs",
        *(
            log(101, at, TOKEN, [topic("Paid(int256,uint64)")], word(n) + word(0))
            for at, n in enumerate(values)
        ),
    )
    assert list(described(warehouse, "t__paid").items())[-2:] == [
        ("n_dec", "Nullable(Decimal(38, 0))"),
        ("n_overflow", "Bool"),
    ]
    assert [row[2:] for row in parameters(warehouse, "t__paid")] == [
        [values[0], False],
        [None, True],
        [values[2], False],
        [None, True],
    ]


@pytest.mark.parametrize(
    "command",
    [
        ["functions"],
        ["registry"],
        ["views", "--logs", "logs", "--traces", "traces"],
        ["events", "a", "erc20", "--logs", "logs"],
    ],
)
def test_cluster_ddl_parses(warehouse, command):
    ch = warehouse
    connection = ["--url", ch.url] * (command != ["functions"])
    script = evm_decode("sql", *command, *connection, "--cluster", "my 'cluster'")
    for statement in statements(script):
        assert "ON CLUSTER `my 'cluster'`" in ch.value(f"SELECT formatQuery({literal(statement)})")
