"""`evm_inner_calls`, on calldata from an independent encoder and against real traces."""

import pytest
from eth_abi import encode, grammar
from eth_utils import keccak

from tests.support.clickhouse import literal

OUTER, A, B, LIBRARY = (bytes([n]) * 19 + b"\0" for n in (0xAA, 0xBB, 0xCC, 0xDD))
X, Y = b"\x01\x02\x03\x04", b"\xff" * 37
LARGEST = 2**256 - 1
OP_6 = "(address,uint256,bytes,bytes,uint256,uint256,uint256,uint256,uint256,bytes,bytes)"
OP_7 = "(address,uint256,bytes,bytes,bytes32,uint256,bytes32,bytes,bytes)"
EXEC = "execTransaction(address,uint256,bytes,uint8,uint256,uint256,uint256,address,address,bytes)"
MARKED = f"executeUserOp({OP_7},bytes32)"
MARK = keccak(MARKED.encode())[:4]


def call(signature, *args):
    types = grammar.parse(signature[signature.index("(") :]).components
    return keccak(signature.encode())[:4] + encode([ty.to_type_str() for ty in types], args)


def packed(operation, to, value, data):
    return bytes([operation]) + to + encode(["uint256"] * 2, [value, len(data)]) + data


def op_6(sender, data):
    return (sender, 1, b"init", data, 1, 2, 3, 4, 5, b"paymaster", b"signature")


def op_7(sender, data):
    return (sender, 1, b"init", data, bytes(32), 2, bytes(32), b"paymaster", b"signature")


def mode(kind, extension=""):
    return bytes.fromhex(f"{kind}{'00' * 5}{extension}".ljust(64, "0"))


def inner_calls(ch, to, calldata):
    return ch.rows(f"""
        SELECT c.path, c.to, c.value, c.input
        FROM (SELECT arrayJoin(evm_inner_calls({to}, {literal(calldata)})) AS c)""")


def listed(*calls):
    return [[path, f"0x{to.hex()}", value, f"0x{data.hex()}"] for path, to, value, data in calls]


OWN = [(OUTER, 0, X), (OUTER, 0, Y)]
FREE = [(A, 0, X), (B, 0, Y)]
PAID = [(A, LARGEST, X), (B, 2, Y)]
PAIRS = [(A, X), (B, Y)]
BATCH = encode(["(address,uint256,bytes)[]"], [PAID])
WRAPPERS = [
    (OWN, "multicall(bytes[])", [X, Y]),
    (OWN, "multicall(uint256,bytes[])", 9, [X, Y]),
    (OWN, "multicall(bytes32,bytes[])", bytes(32), [X, Y]),
    (OWN, "batch(bytes[],bool)", [X, Y], True),
    (FREE, "multicall((address,bytes)[])", PAIRS),
    (FREE, "aggregate((address,bytes)[])", PAIRS),
    (FREE, "blockAndAggregate((address,bytes)[])", PAIRS),
    (FREE, "tryAggregate(bool,(address,bytes)[])", True, PAIRS),
    (FREE, "tryBlockAndAggregate(bool,(address,bytes)[])", True, PAIRS),
    (FREE, "aggregate3((address,bool,bytes)[])", [(A, True, X), (B, False, Y)]),
    (
        PAID,
        "aggregate3Value((address,bool,uint256,bytes)[])",
        [(to, True, value, data) for to, value, data in PAID],
    ),
    (
        PAID,
        "multicall((address,bytes,uint256,bool,bytes32)[])",
        [(to, data, value, True, bytes(32)) for to, value, data in PAID],
    ),
    (PAID[:1], EXEC, *PAID[0], 0, 1, 2, 3, B, B, b"signatures"),
    (PAID[:1], "execTransactionFromModule(address,uint256,bytes,uint8)", *PAID[0], 0),
    (PAID[:1], "execTransactionFromModuleReturnData(address,uint256,bytes,uint8)", *PAID[0], 0),
    (PAID[:1], "executeUserOp(address,uint256,bytes,uint8)", *PAID[0], 0),
    (PAID[:1], "executeUserOpWithErrorString(address,uint256,bytes,uint8)", *PAID[0], 0),
    (PAID, "multiSend(bytes)", b"".join(packed(0, *each) for each in PAID)),
    ([], "multiSend(bytes)", b"".join(packed(0, *each) for each in PAID)[:-1]),
    ([], "multiSend(bytes)", packed(2, *PAID[0])),
    (FREE, f"handleOps({OP_6}[],address)", [op_6(A, X), op_6(B, Y)], LIBRARY),
    (FREE, f"handleOps({OP_7}[],address)", [op_7(A, X), op_7(B, Y)], LIBRARY),
    *(
        (FREE, f"handleAggregatedOps(({op}[],address,bytes)[],address)", groups, LIBRARY)
        for op, make in [(OP_6, op_6), (OP_7, op_7)]
        for groups in [[([make(A, X)], B, b"s"), ([], B, b""), ([make(B, Y)], A, b"s")]]
    ),
    (OWN[1:], MARKED, op_7(A, MARK + Y), bytes(32)),
    (FREE[:1], MARKED, op_7(B, MARK + encode(["address", "bytes"], PAIRS[0])), bytes(32)),
    ([], MARKED, op_7(A, Y), bytes(32)),
    ([(A, 5, b"")], "execute(address,uint256,bytes)", A, 5, b""),
    (PAID[:1], "execute_ncC(address,uint256,bytes)", *PAID[0]),
    (PAID[:1], "execute(address,uint256,bytes,uint8)", *PAID[0], 0),
    (FREE, "executeBatch(address[],bytes[])", [A, B], [X, Y]),
    ([], "executeBatch(address[],bytes[])", [A], [X, Y]),
    (PAID, "executeBatch(address[],uint256[],bytes[])", *zip(*PAID, strict=True)),
    (FREE, "executeBatch(address[],uint256[],bytes[])", [A, B], [], [X, Y]),
    ([], "executeBatch(address[],uint256[],bytes[])", [A, B], [1], [X, Y]),
    (PAID, "executeBatch_y6U(address[],uint256[],bytes[])", *zip(*PAID, strict=True)),
    (PAID, "executeBatch((address,uint256,bytes)[])", PAID),
    (PAID[:1], "execute(bytes32,bytes)", mode("00"), A + LARGEST.to_bytes(32) + X),
    ([(OUTER, 3, X)], "execute(bytes32,bytes)", mode("00"), bytes(20) + (3).to_bytes(32) + X),
    (FREE[:1], "execute(bytes32,bytes)", mode("ff"), A + X),
    (PAID, "execute(bytes32,bytes)", mode("01"), BATCH),
    (PAID, "execute(bytes32,bytes)", mode("01", "78210001"), BATCH),
    (
        PAID * 2,
        "execute(bytes32,bytes)",
        mode("01", "78210002"),
        encode(["bytes[]"], [[BATCH] * 2]),
    ),
    ([], "execute(bytes32,bytes)", mode("01", "78210003"), BATCH),
    ([], "transfer(address,uint256)", A, 1),
]


@pytest.mark.parametrize("case", WRAPPERS, ids=lambda case: case[1][:40])
def test_wrappers(ch, case):
    calls, *wrapper = case
    expected = listed(*(([at], *each) for at, each in enumerate(calls)))
    assert inner_calls(ch, literal(OUTER), call(*wrapper)) == expected


def test_wrappers_are_listed_before_what_they_hold(ch):
    multicall = call("multicall(bytes[])", [X, Y])
    batch = call("multiSend(bytes)", packed(0, B, 3, multicall) + packed(0, OUTER, 4, b""))
    safe = call(EXEC, LIBRARY, 9, batch, 1, 0, 0, 0, B, B, b"")
    calldata = call(f"handleOps({OP_7}[],address)", [op_7(B, b""), op_7(A, safe)], B)
    expected = listed(
        ([1], A, 0, safe),
        ([1, 0], LIBRARY, 0, batch),
        ([1, 0, 0], B, 3, multicall),
        ([1, 0, 0, 0], B, 0, X),
        ([1, 0, 0, 1], B, 0, Y),
        ([1, 0, 1], OUTER, 4, b""),
    )
    for form in [calldata, calldata.hex(), f"0x{calldata.hex().upper()}"]:
        assert inner_calls(ch, "NULL", form) == expected


def test_an_operation_whose_orders_follow_a_mark(ch):
    execute = call("execute(address,uint256,bytes)", B, 3, X)
    calldata = call(f"handleOps({OP_7}[],address)", [op_7(A, MARK + execute)], B)
    expected = listed(([0], A, 0, MARK + execute), ([0, 0], A, 0, execute), ([0, 0, 0], B, 3, X))
    assert inner_calls(ch, "NULL", calldata) == expected


def test_a_row_over_a_limit_says_so_and_its_neighbours_are_listed(ch):
    small = deep = call("multicall(bytes[])", [X])
    for _ in range(32):
        deep = call("multicall(bytes[])", [deep])
    shared = small[:36] + encode(["uint256"] * 202, [200, *[6400] * 200, 6400]) + bytes(6400)
    inputs = [literal(small), literal(deep), literal(shared)]
    inputs.append(f"concat({literal(small)}, repeat(repeat(char(0), 1000), 17000))")
    rows = ch.rows(f"""
        SELECT length(calls), tupleElement(calls[-1], 'path'), tupleElement(calls[-1], 'input')
        FROM (SELECT evm_inner_calls('', arrayJoin([{", ".join(inputs)}])) AS calls)""")
    assert [row[:2] for row in rows] == [[1, [0]], [33, []], [1, []], [1, []]]
    for (*_, error), cause in zip(rows[1:], ["deeper", "32 times", "16 MiB"], strict=True):
        assert error.startswith("limit_exceeded: ") and cause in error


def test_forms_of_the_address_and_input_that_holds_no_calls(ch):
    calldata = call("multicall(bytes[])", [X])
    fixed = f"toFixedString({literal(OUTER)}, 20)"
    for to in [fixed, literal(OUTER.hex()), literal(f"0x{OUTER.hex().upper()}")]:
        assert inner_calls(ch, to, calldata) == listed(([0], OUTER, 0, X))
    assert inner_calls(ch, "NULL", calldata) == [[[0], "", 0, f"0x{X.hex()}"]]
    for other in [None, "", "0x", calldata.hex() + "z", calldata[:-32]]:
        assert inner_calls(ch, literal(OUTER), other) == []


def test_every_listed_call_is_in_the_real_trace(ch, corpus):
    traces = ch.rows(f"""
        SELECT hex(transaction_hash), toString(extractAll(assumeNotNull(trace_address), '[0-9]+')),
            ('0x' || lower(hex(action_to)), '0x' || lower(hex(action_input))),
            arrayMap(c -> (c.to, c.input), evm_inner_calls(action_to, action_input))
        FROM file({literal(corpus / "mainnet_traces.parquet")})
        ORDER BY 1, arrayMap(n -> toUInt32(n), extractAll(assumeNotNull(trace_address), '[0-9]+'))
        SETTINGS output_format_json_named_tuples_as_objects = 0""")
    wrappers = [trace for trace in traces if trace[3]]
    assert len(wrappers) == 7
    for transaction, place, _, calls in wrappers:
        below = (t[2] for t in traces if t[0] == transaction and t[1].startswith(place[:-1]))
        # Each search goes on where the last one stopped, so the order is checked too.
        assert all(call in below for call in calls), (transaction, place)
