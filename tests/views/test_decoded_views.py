import pytest

from chain import (
    ALICE,
    BOB,
    PAY,
    REORGS,
    TRANSFER,
    ZERO,
    add_abis,
    address,
    code,
    column,
    create,
    create_reorg_tables,
    insert,
    log,
    payment,
    reads_at_most,
    recoded,
    register,
    topic,
    trace,
    transaction,
    transfer,
    word,
)
from tests.support.clickhouse import evm_decode

TOKEN, OTHER, PROXY, FACTORY, CHILD = map(address, range(5))
VALUES = "SELECT decoded_params['value'] FROM decoded_logs ORDER BY block_number, log_index"


def create_views(ch, *options, suffix=""):
    tables = [
        text for name in ("logs", "transactions", "traces") for text in (f"--{name}", name + suffix)
    ]
    create(ch, "views", *tables, *options)


@pytest.fixture
def db(warehouse):
    add_abis(warehouse, {TOKEN: f"{TRANSFER}\n{PAY}"})
    create_views(warehouse)
    return warehouse


def test_columns_and_a_second_run(db):
    db.run(evm_decode("sql", "registry"))
    create_views(db)
    start = "block_number Nullable(UInt32), block_timestamp DateTime64(0, 'UTC'), "
    start += "transaction_hash String"
    call = "contract_address String, nonce Nullable(UInt64), "
    call += "gas_price Nullable(UInt64), value Nullable(String)"
    end = "Map(String, String), warnings Array(String), error String"
    for view, middle in {
        "logs": "transaction_index Nullable(UInt32), log_index Nullable(UInt32), "
        "contract_address String, event_name String, decoded_params",
        "calls": f"{call}, function_name String, decoded_input",
        "traces": f"{call}, trace_address Nullable(String), function_name String, decoded_input",
    }.items():
        found = ", ".join(" ".join(row[:2]) for row in db.rows(f"DESCRIBE decoded_{view}"))
        assert found == f"{start}, {middle} {end}"


def test_the_newest_version_wins(db):
    insert(
        db,
        "logs",
        *(transfer(101, 0, TOKEN, v, version=v) for v in (1, 3, 2, 3)),
        transfer(101, 1, TOKEN, 9),
    )
    insert(db, "transactions", *(transaction(101, 0, TOKEN, payment(v), version=v) for v in (2, 1)))
    insert(
        db,
        "traces",
        *(
            trace(101, 0, path, TOKEN, payment(v), version=v)
            for v in (1, 4)
            for path in (None, "0")
        ),
    )
    assert column(db, VALUES) == ["3", "9"]
    assert column(db, "SELECT decoded_input FROM decoded_calls") == [{"to": BOB, "value": "2"}]
    assert column(db, "SELECT decoded_input['value'] FROM decoded_traces") == ["4", "4"]


def test_transactions_without_an_index_stay_apart(db):
    rows = [transaction(101, n, TOKEN, payment(n), transaction_index=None) for n in (1, 2, 2)]
    insert(db, "transactions", *rows)
    assert column(db, "SELECT decoded_input['value'] AS v FROM decoded_calls ORDER BY v") == [
        "1",
        "2",
    ]


def test_which_calls_count(db):
    short = [
        transaction(101, n, TOKEN, text) for n, text in enumerate([None, "", "abcdef", "0xabcdef"])
    ]
    insert(
        db,
        "transactions",
        *short,
        transaction(102, 0, TOKEN, payment(1), success=0),
        transaction(103, 0, TOKEN, "deadbeef"),
    )
    insert(
        db,
        "traces",
        trace(101, 0, "0", TOKEN, payment(1), action_call_type="static_call"),
        trace(101, 0, "1", TOKEN, payment(2), action_call_type=None),
        trace(101, 0, "2", TOKEN, payment(3)),
        trace(101, 0, "2", TOKEN, payment(3), error="Reverted", version=2),
    )
    errors = column(db, "SELECT error FROM decoded_calls ORDER BY block_number")
    assert list(map(code, errors)) == ["unknown_selector"]
    assert column(db, "SELECT trace_address FROM decoded_traces") == ["0"]


def test_the_registry(db):
    add_abis(db, {PROXY: TRANSFER.replace("value", "own")})
    unlisted, bare, standard = map(address, range(10, 13))
    register(
        db,
        (PROXY.upper(), f" {TOKEN[2:].upper()} "),
        (PROXY, TOKEN),
        (PROXY[2:], ""),
        (bare, ""),
        (standard, "WETH"),
    )
    insert(
        db,
        "logs",
        *(transfer(101, n, a, n) for n, a in enumerate([PROXY, unlisted, bare, standard])),
    )
    rows = db.rows("SELECT mapKeys(decoded_params)[3], error FROM decoded_logs ORDER BY log_index")
    assert [(key, code(error)) for key, error in rows] == [
        ("value", ""),
        ("", "no_abi"),
        ("wad", ""),
    ]


def test_anonymous_events_and_two_events_with_one_hash(db):
    nft = "event Transfer(address indexed from, address indexed to, uint256 indexed id)"
    anonymous = "event Note(uint8 indexed a) anonymous; event Tick(bool b) anonymous"
    add_abis(db, {OTHER: f"{nft}; {TRANSFER}; {anonymous}"})
    insert(
        db,
        "logs",
        transfer(101, 0, OTHER, 1),
        transfer(101, 1, OTHER, 0, topic3=word(2), data=None),
        log(101, 2, OTHER, [word(3)]),
        log(101, 3, OTHER, [], word(1)),
        log(101, 4, OTHER, [topic("Gone()")]),
    )
    rows = db.rows(
        "SELECT event_name, mapKeys(decoded_params)[-1], error FROM decoded_logs ORDER BY log_index"
    )
    assert [row[:2] for row in rows] == [
        ["Transfer", "value"],
        ["Transfer", "id"],
        ["Note", "a"],
        ["Tick", "b"],
        ["", ""],
    ]
    assert code(rows[4][2]) == "unknown_selector"


def test_a_damaged_seed_row_spoils_only_itself(db):
    insert(db, "event_signatures", {"contract_address": TOKEN, "event_name": 'X"', "params": "[{"})
    insert(db, "logs", transfer(101, 0, TOKEN, 1))
    assert column(db, VALUES) == ["1"]


@pytest.mark.parametrize("form", ["prefixed", "upper", "raw", "fixed"])
def test_forms_of_source(db, form):
    insert(db, "logs", transfer(101, 0, TOKEN, 1), transfer(101, 0, TOKEN, 2, version=2))
    insert(
        db,
        "transactions",
        transaction(101, 0, TOKEN, payment(3)),
        transaction(101, 1, TOKEN, "abcd"),
    )
    insert(db, "traces", trace(101, 0, None, TOKEN, payment(4)))
    for table in ("logs", "transactions", "traces"):
        db.run(f"CREATE TABLE {table}_x ENGINE = Log AS {recoded(table, form)}")
    create_views(db, suffix="_x")
    assert column(db, "SELECT decoded_params FROM decoded_logs") == [
        {"from": ALICE, "to": ZERO, "value": "2"}
    ]
    assert column(db, "SELECT decoded_input['value'] FROM decoded_calls") == ["3"]
    assert column(db, "SELECT decoded_input['value'] FROM decoded_traces") == ["4"]
    assert column(db, "SELECT DISTINCT contract_address FROM decode_coverage") == [TOKEN]


def test_a_source_without_versions_or_times(db):
    insert(db, "logs", transfer(101, 0, TOKEN, 1), transfer(101, 0, TOKEN, 1))
    db.run(
        "CREATE TABLE `my logs;` ENGINE = Log AS "
        "SELECT * EXCEPT (block_timestamp, block_hash) FROM logs"
    )
    create(db, "views", "--logs", f"{db.value('SELECT currentDatabase()')}.my logs;")
    assert column(db, VALUES) == ["1"]


def test_factory_children_need_no_further_step(db):
    add_abis(db, {FACTORY: "event Made(address child)"})
    factory = {
        "factory_address": FACTORY,
        "creation_event_name": "Made",
        "child_address_param": "child",
    }
    insert(db, "contracts_factory_registry", factory | {"child_abi_source_address": TOKEN})
    insert(
        db,
        "logs",
        transfer(201, 0, CHILD, 5),
        log(101, 0, TOKEN, [topic("Made(address)")], word(CHILD)),
    )
    children = "SELECT decoded_params['value'] FROM {} WHERE block_number = 201"
    assert db.rows(children.format("decoded_logs")) == []
    insert(db, "logs", log(102, 0, FACTORY, [topic("Made(address)")], word(CHILD)))
    assert db.rows(children.format("decoded_logs")) == [["5"]]
    assert db.rows(children.format("decoded_logs_by_block(from_block = 200, to_block = 300)")) == [
        ["5"]
    ]
    db.run("INSERT INTO contracts_registry SELECT * FROM factory_children")
    create_views(db, "--factories-from-block", 200)
    assert db.rows("SELECT * FROM factory_children") == []
    assert db.rows(children.format("decoded_logs")) == [["5"]]


def test_a_factory_that_is_a_child(db):
    add_abis(db, {FACTORY: "event Made(address child)", OTHER: "event Spawned(address child)"})
    for maker, event, child, template in [
        (FACTORY, "Made", PROXY, OTHER),
        (PROXY, "Spawned", CHILD, TOKEN),
    ]:
        row = {"factory_address": maker, "creation_event_name": event}
        row |= {"child_address_param": "child", "child_abi_source_address": template}
        insert(db, "contracts_factory_registry", row)
        insert(
            db, "logs", log(100 + len(event), 0, maker, [topic(f"{event}(address)")], word(child))
        )
    insert(db, "logs", transfer(201, 0, CHILD, 5))
    assert column(db, VALUES) == ["", "", "5"]


def test_reorgs(db):
    create_reorg_tables(db)
    create_views(db, *REORGS)
    create(db, "events", "token", "erc20", "--logs", "logs", *REORGS)
    orphan = transfer(102, 0, TOKEN, 666, block_hash=word(666), version=9)
    insert(db, "logs", *(transfer(block, 0, TOKEN, block) for block in (101, 102, 103)), orphan)
    blocks = [
        (1, 101, 101, 1),
        (1, 102, 666, 1),
        (1, 102, 102, 2),
        (1, 103, 103, 1),
        (5, 102, 666, 3),
    ]
    rows = ", ".join(str((chain, n, f"0x{word(h)}", version)) for chain, n, h, version in blocks)
    db.run(f"INSERT INTO canonical VALUES {rows}")
    db.run("INSERT INTO checkpoints VALUES (5, 999)")
    assert column(db, VALUES) == []
    db.run("INSERT INTO checkpoints VALUES (1, 101), (1, 102)")
    for twin in [
        "",
        "_by_block(from_block = 0, to_block = 999)",
        "_by_time(from_time = '2025-01-01', to_time = '2025-02-01')",
    ]:
        assert column(db, VALUES.replace("decoded_logs", f"decoded_logs{twin}")) == ["101", "102"]
        assert db.value(f"SELECT sum(value) FROM token__transfer{twin}") == 203


def test_chains_in_one_table_stay_apart(db):
    insert(db, "logs", transfer(101, 0, TOKEN, 1))
    db.run("CREATE TABLE chains ENGINE = Log AS SELECT *, arrayJoin([1, 5]) AS chain_id FROM logs")
    for options, count in [([], 2), (["--chain", 5], 1)]:
        create(db, "views", "--logs", "chains", *options)
        assert len(column(db, VALUES)) == count


def test_coverage(db):
    add_abis(db, {OTHER: "event Transfer(address from, address to, uint256 value)"})
    register(db, (PROXY, ""))
    rows = [transfer(101, n, a, 1) for n, a in enumerate([TOKEN, TOKEN, OTHER, PROXY])]
    insert(db, "logs", *rows, transfer(100, 9, TOKEN, 1, data="00"))
    insert(db, "transactions", transaction(101, 0, TOKEN, payment(1) + "ff"))
    found = db.rows("""SELECT source, contract_address, left(selector, 10), name, decoded_rows,
        warned_rows, errors, splitByChar(':', example_error)[1], example_block_number
        FROM decode_coverage ORDER BY source, contract_address""")
    assert found == [
        ["calls", TOKEN, "0xa9059cbb", "transfer", 1, 1, {}, "", 101],
        [
            "logs",
            TOKEN,
            "0xddf252ad",
            "Transfer",
            2,
            0,
            {"data_too_short": 1},
            "data_too_short",
            100,
        ],
        [
            "logs",
            OTHER,
            "0xddf252ad",
            "",
            0,
            0,
            {"topic_count_mismatch": 1},
            "topic_count_mismatch",
            101,
        ],
        ["logs", PROXY, "0xddf252ad", "", 0, 0, {"no_abi": 1}, "no_abi", 101],
    ]


@pytest.mark.parametrize(
    "view",
    ["decoded_logs", "decoded_calls", "decoded_traces", "decode_coverage", "token__transfer"],
)
def test_twins_read_only_their_range(db, view):
    create(db, "events", "token", "erc20", "--logs", "logs")
    for table, row in {
        "logs": transfer(101, 0, TOKEN, 1),
        "transactions": transaction(101, 0, TOKEN, payment(1)),
        "traces": trace(101, 0, None, TOKEN, payment(1)),
    }.items():
        insert(db, table, row)
        db.run(f"""INSERT INTO {table} SELECT t.* REPLACE (1000 + number AS block_number,
            toDateTime('2026-01-01', 'UTC') + number * 300 AS block_timestamp)
            FROM {table} AS t, numbers(100000) AS n""")
    count = "sum(decoded_rows)" if view == "decode_coverage" else "count()"
    tables = 3 if view == "decode_coverage" else 1
    assert not reads_at_most(db, f"SELECT {count} FROM {view}", 99000)
    # Two light queries read the range first, for the blocks with and without a row written again.
    # Traces are read that way twice, the second time for those that failed.
    most = 3 * 12000 * {"decoded_traces": 2, "decode_coverage": 4}.get(view, 1)
    for twin, rows in [
        ("_by_block(from_block = 50000, to_block = 50009)", 10),
        ("_by_time(from_time = '2026-03-01', to_time = '2026-03-02')", 288),
    ]:
        assert db.value(f"SELECT {count} FROM {view}{twin}") == rows * tables
        assert reads_at_most(db, f"SELECT {count} FROM {view}{twin}", most)


def test_views_serve_a_read_only_user(db):
    insert(db, "logs", transfer(101, 0, TOKEN, 1))
    assert column(db, f"{VALUES} SETTINGS readonly = 1") == ["1"]
