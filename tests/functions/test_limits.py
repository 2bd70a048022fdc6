"""A row that is past a limit fails alone."""

import pytest

from chain import PAY, payment, topic, word
from tests.support.clickhouse import literal

MIB = 2**20


def call(types, *words):
    signature = f"f({types})"
    return literal(topic(signature)[:8] + "".join(map(word, words))), literal(signature)


def shared_offsets(levels, width):
    level = [width] + [32 * width] * width
    return call("uint256" + "[]" * levels, 32, *level * levels)


NULS = call("string[]", 32, 500, *[500 * 32] * 500, 16000, *[0] * 500)
# The second offset leads to an empty array.
IN_TURN = [24, *[25 * 32, 24 * 32] * 12, 0]
GOOD = literal(payment(1))
ROWS = {
    "huge length": (*call("bytes", 32, 2**255), "data_too_short"),
    "huge array": (*call("uint256[]", 32, 2**59), "data_too_short"),
    "huge offset": (*call("bytes", 2**64 - 16, 0), "data_too_short"),
    "shared offsets": (*shared_offsets(6, 24), "limit_exceeded"),
    "shared offsets within the limit": (*shared_offsets(2, 24), ""),
    "two offsets in turn": (*call("uint256" + "[]" * 6, 32, *IN_TURN * 6), "limit_exceeded"),
    "shared NULs": (*NULS, "limit_exceeded"),
    "zero-width elements": (*call("()[]", 32, 2**255), "limit_exceeded"),
    "fixed zero-width elements": (*call("uint256[0][4294967296]"), "limit_exceeded"),
    "huge fixed array": (*call("uint256[4294967296]", 1), "limit_exceeded"),
    "33 levels": (*call("uint256" + "[1]" * 33, 1), "limit_exceeded"),
    "32 levels": (*call("uint256" + "[1]" * 32, 1), ""),
    "deep signature": (GOOD, "concat('f', repeat('(', 100000))", "limit_exceeded"),
    "deep JSON": (GOOD, "concat(repeat('[', 100000), repeat(']', 100000))", "limit_exceeded"),
    "oversized ABI": (
        GOOD,
        f"concat('{PAY}', repeat(repeat(' ', 16), {MIB - 48576}), repeat(' ', 800000))",
        "limit_exceeded",
    ),
    "too many entries": (GOOD, "repeat('a();', 50001)", "limit_exceeded"),
    "oversized data": (
        f"concat({GOOD}, repeat(repeat('00', 1024), 16384))",
        literal(PAY),
        "limit_exceeded",
    ),
}


@pytest.mark.parametrize("name", ROWS)
def test_the_rows_around_it_decode(ch, name):
    data, abi, error = ROWS[name]
    code = "splitByChar(':', evm_inspect_call(input, {}).5)[1]"
    rows = f"SELECT if(number = 1, {data}, {GOOD}) AS input, if(number = 1, {abi}, '{PAY}') AS abi"
    assert ch.rows(f"SELECT {code.format('abi')} FROM ({rows} FROM numbers(3))") == [
        [""],
        [error],
        [""],
    ]
    assert (
        ch.value(f"SELECT {code.format(abi)} FROM (SELECT materialize({data}) AS input)") == error
    )


@pytest.mark.parametrize("name", ["shared offsets", "zero-width elements", "huge fixed array"])
def test_a_whole_block_of_them(ch, name):
    data, abi, _ = ROWS[name]
    failed = f"evm_inspect_call(materialize({data}), {abi}).5 LIKE 'limit_exceeded%'"
    assert ch.value(f"SELECT countIf({failed}) FROM numbers(5000)") == 5000


def test_a_result_of_over_2_gib_comes_through_whole(ch):
    # Fifteen offsets to one value of 32 KiB make nearly 1 MiB of text.
    data, abi = call("bytes[]", 32, 15, *[15 * 32] * 15, 32768)
    text = f"evm_decode_call(materialize(concat(unhex({data}), repeat('z', 32768))), {abi})['arg0']"
    size = 15 * (2 * 32768 + 5) + 1
    query = f"SELECT sum(length({text})), any(blockSize()) FROM numbers(2200)"
    assert ch.rows(query) == [[2200 * size, 2200]]
    assert 2200 * size > 2**31
