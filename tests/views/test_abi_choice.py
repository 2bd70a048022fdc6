"""Which ABI a row gets: versions, implementations, factories' children, and those of strangers."""

import pytest

from chain import (
    ALICE,
    BOB,
    PAY,
    TRANSFER,
    add_abis,
    address,
    calldata,
    code,
    column,
    create,
    encode,
    insert,
    log,
    payment,
    register,
    topic,
    trace,
    transaction,
    transfer,
    word,
)
from tests.support.clickhouse import evm_decode
from tests.support.tables import load_seeds

PROXY, FIRST, SECOND, STRANGER, FACTORY = map(address, range(5))
MOVES = {
    FIRST: "event Move(address indexed from, address to); event Old()",
    SECOND: "event Move(address from, address indexed to)",
}
SENDERS = "SELECT decoded_params['from'], warnings FROM decoded_logs ORDER BY log_index"


def move(block, index, **columns):
    topics = [topic("Move(address,address)"), word(ALICE)]
    return log(block, index, PROXY, topics, word(BOB), **columns)


def add_versions(ch, *rows):
    names = ["abi_source_address", "chain_id", "from_block", "to_block"]
    insert(
        ch, "abi_versions", *({"address": PROXY} | dict(zip(names, r, strict=True)) for r in rows)
    )


def test_an_upgrade_that_no_version_settles_is_a_warning(warehouse, tmp_path):
    ch = warehouse
    for implementation, abi in MOVES.items():
        (tmp_path / "abi").write_text(abi)
        options = ["--implementation", implementation, "--csv", tmp_path / "c.csv", "--regen"]
        evm_decode("abi", "add", PROXY, tmp_path / "abi", *options)
    load_seeds(ch, tmp_path)
    create(ch, "views", "--logs", "logs", only="decoded_logs")
    insert(ch, "logs", move(109, 0), move(110, 1), log(110, 2, PROXY, [topic("Old()")]))
    assert [warnings for _, warnings in ch.rows(SENDERS)] == [["ambiguous_abi"]] * 2 + [[]]
    add_versions(ch, (FIRST, 0, 0, 109), (SECOND.upper(), 0, 110, 0))
    named = {"enable_named_columns_in_function_tuple": 1}
    for reader in [ch, ch.with_settings(**named, output_format_json_named_tuples_as_objects=0)]:
        assert reader.rows(SENDERS) == [[ALICE, []], [BOB, []], ["", []]]
    assert ch.value("SELECT countIf(error != '') FROM decoded_logs") == 0


@pytest.mark.parametrize("more", ["", ", string[] notes"], ids=["sql", "decoder"])
def test_typed_views_follow_the_versions(warehouse, url, tmp_path, more):
    ch = warehouse
    abis = {source: abi.replace("to)", f"to{more})") for source, abi in MOVES.items()}
    add_abis(ch, abis)
    topics = [topic(f"Move(address,address{more and ',string[]'})"), word(ALICE)]
    data = encode("address,string[]", BOB, []) if more else word(BOB)
    places = [(109, PROXY), (110, PROXY), (111, STRANGER)]
    insert(ch, "logs", *(log(block, 0, emitter, topics, data) for block, emitter in places))
    for alias, abi in {"old": abis[FIRST], "both": ";".join(abis.values())}.items():
        (tmp_path / alias).write_text(abi)
        create(ch, "events", alias, tmp_path / alias, "--logs", "logs", "--url", url)
    first, second = (f"both__move_{topics[0][:4]}{suffix}" for suffix in ("", "_2"))

    def senders(view):
        return dict(ch.rows(f"SELECT block_number, `from` FROM {view}"))

    assert senders("old__move") == senders(first) == {109: ALICE, 110: ALICE, 111: ALICE}
    add_versions(ch, (FIRST, 0, 0, 109), (SECOND, 0, 110, 0))
    assert senders("old__move") == senders(first) == {109: ALICE, 111: ALICE}
    assert senders(second) == senders(f"{second}_by_block(from_block=0, to_block=110)")
    assert senders(second) == {110: BOB}


def test_typed_views_follow_an_upgrade_that_swaps_two_names(warehouse, tmp_path):
    ch = warehouse
    abis = {FIRST: "event Dep(uint8 assets, uint8 shares)"}
    abis[SECOND] = "event Dep(uint8 shares, uint8 assets)"
    add_abis(ch, abis)
    add_versions(ch, (FIRST, 0, 0, 109), (SECOND, 0, 110, 0))
    topics, data = [topic("Dep(uint8,uint8)")], word(1) + word(2)
    insert(ch, "logs", *(log(block, 0, PROXY, topics, data) for block in (109, 110)))
    (tmp_path / "both").write_text(";".join(abis.values()))
    view = f"v__dep_{topics[0][:4]}"
    create(ch, "events", "v", tmp_path / "both", "--logs", "logs", only=f"{view}(_2)?")
    assert ch.rows(f"SELECT block_number, assets FROM {view}") == [[109, 1]]
    assert ch.rows(f"SELECT block_number, assets FROM {view}_2") == [[110, 2]]


def test_versions_by_chain(warehouse, url):
    ch = warehouse
    add_abis(ch, MOVES)
    add_versions(ch, (FIRST, 1, 0, 0), (SECOND, 5, 0, 105), ("erc20", 0, 0, 0))
    ch.run("ALTER TABLE logs ADD COLUMN chain_id UInt64")
    moves = [(101, 1), (101, 5), (106, 5), (101, 7)]
    insert(ch, "logs", *(move(b, n, chain_id=chain) for n, (b, chain) in enumerate(moves)))
    insert(ch, "logs", transfer(101, 9, PROXY, 1, chain_id=7))
    create(ch, "views", "--logs", "logs", "--url", url, only="decoded_logs")
    assert [sender for sender, _ in ch.rows(SENDERS)] == [ALICE, BOB, "", "", ALICE]


@pytest.mark.parametrize(
    ("path", "found"),
    [("legs.pool", [1, 2, 3]), ("legs[1].pool", [3]), ("pools", [4, 5]), ("legs", [])],
)
def test_children_in_structs_and_arrays(warehouse, path, found):
    ch = warehouse
    add_abis(ch, {FACTORY: "event Made((address[] pool, address token)[] legs, address[2] pools)"})
    types = "(address[],address)[],address[2]"
    a = [address(10 + n) for n in range(6)]
    data = encode(types, [(a[1:3], a[0]), ([a[3]], a[0])], a[4:])
    insert(ch, "logs", log(101, 0, FACTORY, [topic(f"Made({types})")], data))
    row = {"factory_address": FACTORY, "creation_event_name": "Made", "child_address_param": path}
    insert(ch, "contracts_factory_registry", row)
    create(ch, "views", "--logs", "logs", only="none")
    assert column(ch, "SELECT address FROM factory_children ORDER BY 1") == [a[n] for n in found]


def test_extra_columns_of_traces(warehouse, url):
    ch = warehouse
    add_abis(ch, {PROXY: f"{PAY}; error Poor(uint256 lacks)"})
    insert(
        ch,
        "traces",
        trace(101, 0, "0", PROXY, payment(1), result_output=word(1)),
        trace(
            101, 0, "1", PROXY, payment(2), result_output=calldata("Poor(uint256)", 5), error="x"
        ),
        trace(101, 0, "1_0", PROXY, payment(3), result_output=word(0)),
        trace(
            101,
            0,
            "10",
            PROXY,
            payment(4),
            result_output=calldata("Error(string)", "no"),
            error="x",
        ),
    )
    extra = "success,decoded_output,revert_name,decoded_revert,signature,chain_id,block_hash"
    options = ["--include-failed", "--chain", 100, "--extra-columns", extra, "--url", url]
    create(ch, "views", "--traces", "traces", *options, only="decoded_traces")
    rows = ch.rows(f"SELECT {extra} FROM decoded_traces ORDER BY decoded_input['value']")
    assert [[row[0], *row[2:4]] for row in rows] == [
        [True, "", {}],
        [False, "Poor", {"lacks": "5"}],
        [False, "", {}],
        [False, "Error", {"arg0": "no"}],
    ]
    assert [row[1] for row in rows] == [{"ok": "1"}, {}, {"ok": "0"}, {}]
    assert rows[0][4:] == ["transfer(address,uint256)", 100, f"0x{word(101)}"]


def test_a_revert_by_the_best_abi_there_is(warehouse, url):
    ch = warehouse
    poor = "error Poor(uint256 theirs)"
    own = f"{PAY}; error Poor(uint256 own)"
    add_abis(ch, {PROXY: own, FIRST: f"{poor}; error Late(uint256 by)", SECOND: poor})
    reverts = [
        (PROXY, calldata("Poor(uint256)", 1)),
        (PROXY, calldata("Late(uint256)", 2)),
        (STRANGER, calldata("Poor(uint256)", 3)),
        (STRANGER, calldata("OwnableUnauthorizedAccount(address)", ALICE)),
        (STRANGER, calldata("Error(string)", "no")),
        (PROXY, calldata("Unheard()")),
    ]
    for n, (to, data) in enumerate(reverts):
        insert(ch, "traces", trace(101, n, "", to, payment(n), result_output=data, error="x"))
    extra = "decoded_revert,revert_error,output_error"
    options = ["--all-contracts", "--include-failed", "--extra-columns", extra, "--url", url]
    create(ch, "views", "--traces", "traces", *options, only="decoded_traces")
    rows = ch.rows(f"SELECT {extra} FROM decoded_traces ORDER BY transaction_hash")
    assert [(params, code(error)) for params, error, _ in rows] == [
        ({"own": "1"}, ""),
        ({"by": "2"}, ""),
        ({"theirs": "3"}, ""),
        ({"account": ALICE}, ""),
        ({"arg0": "no"}, ""),
        ({}, "unknown_selector"),
    ]
    assert {row[2] for row in rows} == {"data_too_short: the call failed, and returned no values"}


def test_every_contract_by_the_best_abi_there_is(warehouse, url):
    ch = warehouse
    own = TRANSFER.replace("value", "own")
    add_abis(ch, {PROXY: own, FIRST: TRANSFER, SECOND: f"{TRANSFER}; event Any(uint8) anonymous"})
    register(ch, (FACTORY, ""))
    odd = topic("Odd(address,uint256)")
    dumped = [(f"0x{odd}", "Odd(address,uint256)"), (topic("odd(bool)")[:8], "odd(bool)")]
    ch.run(f"INSERT INTO public_signatures VALUES {', '.join(map(str, dumped))}")
    insert(
        ch,
        "logs",
        *(transfer(101, n, who, 1) for n, who in enumerate([PROXY, STRANGER, FACTORY])),
        transfer(101, 3, PROXY, 0, topic3=word(9), data=None),
        log(101, 4, STRANGER, [odd, word(ALICE)], word(2**200)),
        log(101, 5, STRANGER, [], word(1)),
    )
    calls = [payment(1), calldata("odd(bool)", True)]
    insert(ch, "transactions", *(transaction(101, n, STRANGER, c) for n, c in enumerate(calls)))
    options = ["--logs", "logs", "--transactions", "transactions", "--url", url]
    views = "decoded_(logs|calls)|unregistered_contracts"
    create(ch, "views", *options, "--all-contracts", "--public-signatures", only=views)
    rows = ch.rows("""SELECT abi_origin, mapKeys(decoded_params)[-1], warnings, error
        FROM decoded_logs ORDER BY log_index""")
    assert [[*row[:3], code(row[3])] for row in rows] == [
        ["contract", "own", [], ""],
        ["registry", "value", [], ""],
        ["registry", "value", [], ""],
        ["catalogue", "tokenId", [], ""],
        ["guess", "arg1", ["guessed_abi"], ""],
        ["", "", [], "no_abi"],
    ]
    assert ch.rows("SELECT function_name, abi_origin, warnings FROM decoded_calls ORDER BY 1") == [
        ["odd", "guess", ["guessed_abi"]],
        ["transfer", "catalogue", []],
    ]
    assert ch.rows("SELECT source, contract_address, raw_rows FROM unregistered_contracts") == [
        ["logs", STRANGER, 3],
        ["calls", STRANGER, 2],
    ]
