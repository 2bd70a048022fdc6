"""The SQL functions, with every kind of argument and in every kind of query."""

import json

import pytest

from chain import ALICE, BOB, PAY, TRANSFER, ZERO, calldata, code, payment, topic, word
from tests.support.clickhouse import literal

TOPICS = [topic("Transfer(address,address,uint256)"), word(ALICE), word(ZERO)]
DECODED = {"from": ALICE, "to": ZERO, "value": "256"}
ABI = literal(TRANSFER)


@pytest.fixture
def logs(ch):
    """Row n moves n tokens; every third has a topic that the ABI lacks."""
    ch.run(f"""CREATE TABLE logs ENGINE = MergeTree ORDER BY n AS SELECT number AS n,
        if(n % 3 = 2, ['{word(1)}'], {literal(TOPICS)}) AS topics,
        leftPad(hex(n), 64, '0') AS data FROM numbers(9)""")


@pytest.mark.parametrize("abi", [ABI, f"materialize(toLowCardinality(toNullable({ABI})))"])
@pytest.mark.parametrize(
    "kind",
    [
        "String",
        "Nullable(String)",
        "LowCardinality(String)",
        "LowCardinality(Nullable(String))",
        "FixedString(32)",
        "Nullable(FixedString(32))",
        "LowCardinality(Nullable(FixedString(32)))",
    ],
)
def test_raw_bytes_that_end_in_zeros(ch, kind, abi):
    ch.run(f"""SET allow_suspicious_low_cardinality_types = 1;
        CREATE TABLE t (topics Array({kind}), data {kind}) ENGINE = Memory""")
    topics = literal([bytes.fromhex(text) for text in TOPICS] + [None] * ("Nullable" in kind))
    ch.run(f"INSERT INTO t SELECT {topics}, unhex('{word(256)}')")
    assert ch.value(f"SELECT evm_decode_log(topics, data, {abi}) FROM t") == DECODED


@pytest.mark.parametrize("wrap", ["{}", "materialize({})"])
@pytest.mark.parametrize(
    ("call", "arguments", "error"),
    [
        ("log", ["NULL", "NULL", "NULL"], "no_abi"),
        ("log", ["[]", "NULL", ABI], "no_selector"),
        ("log", ["NULL", "''", ABI], "no_selector"),
        ("log", ["[NULL]", "''", ABI], "no_selector"),
        ("log", [literal(TOPICS), "NULL", ABI], "data_too_short"),
        ("log", [literal(TOPICS), f"'0x0x{word(1)}'", ABI], "bad_hex"),
        ("call", ["NULL", literal(PAY)], "no_selector"),
        ("call", [literal(payment(1)), "' '"], "no_abi"),
        ("call", [literal(payment(1)), ABI], "unknown_selector"),
        ("call", ["'0x123'", literal(PAY)], "bad_hex"),
        ("output", ["NULL", "NULL", literal(PAY)], "no_selector"),
        ("output", [literal(payment(1)), "NULL", literal(PAY)], "data_too_short"),
        ("revert", ["NULL", "NULL"], "no_selector"),
        ("revert", ["'0x12345678'", "NULL"], "no_abi"),
        ("revert", ["'0x12345678'", "'junk'"], "bad_abi"),
    ],
)
def test_missing_arguments_fail_only_their_row(ch, wrap, call, arguments, error):
    given = ", ".join(map(wrap.format, arguments))
    [[result, params]] = ch.rows(f"SELECT evm_inspect_{call}({given}), evm_decode_{call}({given})")
    assert code(result.pop("error")) == error
    assert (result, params) == ({"name": "", "signature": "", "params": {}, "warnings": []}, {})


def test_return_types(ch):
    [types] = ch.rows("""SELECT toTypeName(evm_decode_call(materialize(toNullable('')), NULL)),
        toTypeName(evm_inspect_log([], '', '')), toTypeName(evm_log_decode('', NULL, ''))""")
    assert [" ".join(text.split()).replace("( ", "(") for text in types] == [
        "Map(String, String)",
        "Tuple(name String, signature String, params Map(String, String), "
        "warnings Array(String), error String)",
        "Tuple(name String, event_signature String, event_params Array(String))",
    ]


def test_outputs_and_reverts(ch):
    abi = literal(f"{PAY}\nerror Short(uint256 by)\nerror Error(string message)")
    [results] = ch.rows(f"""SELECT
        evm_decode_output('{payment(1)}', '{word(1)}', {abi}),
        evm_decode_revert('{calldata("Short(uint256)", 5)}', {abi}),
        evm_decode_revert('{calldata("Error(string)", "no")}', {abi}),
        evm_decode_revert('{calldata("Panic(uint256)", 17)}', NULL),
        evm_decode_revert('{calldata("Panic(uint256)", 17)}', 'junk')""")
    assert results == [{"ok": "1"}, {"by": "5"}, {"arg0": "no"}, {"arg0": "17"}, {"arg0": "17"}]


@pytest.mark.parametrize("name", ["evm_log_decode", "_gs_log_decode"])
def test_goldsky_form(ch, name):
    topics = literal(", ".join(f"0x{text}" for text in TOPICS))
    assert ch.value(f"SELECT {name}({ABI}, materialize({topics}), '0x{word(256)}')") == {
        "name": "Transfer",
        "event_signature": "Transfer",
        "event_params": list(DECODED.values()),
    }


def test_in_where_and_under_if(ch, logs):
    value = f"evm_decode_log(topics, data, {ABI})['value']"
    assert ch.rows(f"SELECT n FROM logs WHERE {value} IN ('4', '5')") == [[4]]
    assert ch.rows(f"SELECT n FROM logs WHERE n > 5 AND {value} != '' ORDER BY n") == [[6], [7]]
    rows = ch.rows(f"SELECT if(n % 2 = 1, {value}, '-') FROM logs WHERE n < 6 ORDER BY n")
    assert rows == [["-"], ["1"], ["-"], ["3"], ["-"], [""]]


def test_in_a_join(ch, logs):
    abis = f"(SELECT '{TOPICS[0]}' AS hash, {ABI} AS abi)"
    assert ch.rows(f"""
        SELECT evm_decode_log(topics, data, abi)['value'] FROM logs
        LEFT JOIN {abis} AS a ON topics[1] = hash WHERE n < 3 ORDER BY n
        SETTINGS join_use_nulls = 1""") == [["0"], ["1"], [""]]


def test_in_a_materialized_view(ch, logs):
    ch.run(f"""
        CREATE TABLE abis ENGINE = Log AS SELECT {ABI} AS abi;
        CREATE MATERIALIZED VIEW decoded ENGINE = Log AS
        SELECT evm_decode_log(topics, data, {ABI}) AS by_literal,
            evm_decode_log(topics, data, (SELECT abi FROM abis)) AS by_subquery FROM logs;
        INSERT INTO logs SELECT 256, {literal(TOPICS)}, '{word(256)}'""")
    assert ch.rows("SELECT * FROM decoded") == [[DECODED, DECODED]]


@pytest.mark.parametrize("abi", ["{}", "(SELECT materialize({}))"])
@pytest.mark.parametrize("shape", ["{}", "if(number % 2 = 0, {}, 3)"])
def test_a_constant_abi_is_not_copied_for_each_row(ch, abi, shape):
    large = literal("\n".join([TRANSFER] + [f"event E{n}(uint256 {'x' * 80})" for n in range(500)]))
    call = f"evm_decode_log(materialize({literal(TOPICS)}), '{word(1)}', {abi.format(large)})"
    query = f"SELECT sum({shape.format(f'length({call})')}) FROM numbers(65000)"
    # The copies would be 3 GB.
    assert ch.value(f"{query} SETTINGS max_memory_usage = 500000000") == 195000


@pytest.mark.parametrize(
    "abi",
    [
        "",
        "junk",
        '{"status":"0","result":""}',
        "constructor()",
        json.dumps([{"name": "pick", "inputs": [{"type": "Side"}]}, PAY]),
        f"{PAY}\nfunction deep(uint{'[]' * 33})",
        f"{PAY}\nfunction deeper(uint{'[]' * 99})",
    ],
)
def test_errors_do_not_depend_on_how_the_abi_is_passed(ch, abi):
    inputs = [
        payment(1),
        "0xdeadbeef",
        "0x",
        "0xnot-hex-at-all",
        topic(f"deep(uint256{'[]' * 33})"),
    ]
    rows = ch.rows(f"""SELECT evm_inspect_call(input, {literal(abi)}),
        evm_inspect_call(input, materialize({literal(abi)}))
        FROM (SELECT arrayJoin({literal(inputs)}) AS input)""")
    assert [constant for constant, _ in rows] == [per_row for _, per_row in rows]
    assert rows[1][0]["error"] != ""


def test_a_raw_selector_that_looks_like_a_hex_prefix(ch):
    name = next(f"f{n}" for n in range(10**6) if topic(f"f{n}(address)").startswith("3078"))
    call = calldata(f"{name}(address)", BOB)
    forms = literal([bytes.fromhex(call), call, f"0X{call.upper()}"])
    query = f"SELECT evm_decode_call(arrayJoin({forms}), '{name}(address a)\\n{PAY}')"
    assert ch.rows(query) == [[{"a": BOB}]] * 3


@pytest.mark.parametrize(
    "setting",
    [
        "output_format_arrow_compression_method = 'zstd'",
        "output_format_arrow_compression_method = 'none'",
        "output_format_arrow_string_as_string = 0",
        "output_format_arrow_low_cardinality_as_dictionary = 1",
        "short_circuit_function_evaluation = 'disable'",
        "short_circuit_function_evaluation = 'force_enable'",
        "allow_experimental_analyzer = 0",
        "cast_keep_nullable = 1",
    ],
)
def test_settings(ch, logs, setting):
    abis = [ABI, f"toLowCardinality(materialize({ABI}))"]
    sums = [f"sum(toUInt8OrZero(evm_decode_log(topics, data, {abi})['value']))" for abi in abis]
    assert ch.rows(f"SELECT {', '.join(sums)} FROM logs SETTINGS {setting}") == [[21, 21]]


@pytest.mark.parametrize("prefix", ["", "0x"])
def test_an_empty_topic_in_fixed_width_hex(ch, prefix):
    kind = f"Array(FixedString({len(prefix) + 64}))"
    topics = f"CAST({literal([*(prefix + text for text in TOPICS), ''])} AS {kind})"
    assert ch.value(f"SELECT evm_decode_log({topics}, '{word(256)}', {ABI})") == DECODED
