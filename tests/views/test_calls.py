"""Calls that failed, their gas, and the ether that moved."""

import pytest

from chain import ALICE, address, column, create, insert, payment, reshape, trace, transaction

TOKEN, HEIR, CREATED = map(address, range(3))
MOVED = "SELECT trace_address, from_address, to_address, value FROM native_transfers ORDER BY 1"


def test_a_reverted_transaction_shows_only_when_asked_for_and_says_so(db):
    insert(
        db,
        "transactions",
        transaction(102, 0, TOKEN, payment(8), success=0),
        transaction(102, 1, TOKEN, payment(9), success=None),
        transaction(102, 2, TOKEN, payment(10)),
        transaction(102, 2, TOKEN, payment(10), success=0, version=2),
    )
    flags = ["--transactions", "transactions"]
    for more, shown, expected in [
        ([], "", [[7], [9]]),
        (["--include-failed"], ", success", [[7, True], [8, False], [9, None], [10, False]]),
    ]:
        create(db, "views", *flags, *more, only="decoded_calls")
        create(db, "events", "t", "erc20", *flags, *more, only="t__transfer_call")
        decoded = f"SELECT toUInt8(decoded_input['value']){shown} FROM decoded_calls ORDER BY 1"
        assert db.rows(decoded) == expected
        assert db.rows(f"SELECT value{shown} FROM t__transfer_call ORDER BY 1") == expected


@pytest.mark.parametrize(
    ("kind", "view", "name"),
    [("transactions", "calls", "receipt_gas_used"), ("traces", "traces", "result_gas_used")],
)
def test_gas_used(db, kind, view, name):
    reshape(db, kind, f"*, 21000 AS {name}")
    flags = [f"--{kind}", "theirs", "--extra-columns", "gas_used"]
    create(db, "views", *flags, only=f"decoded_{view}")
    create(db, "events", "t", "erc20", *flags, only="t__transfer_(call|trace)")
    typed = "t__transfer_" + view.removesuffix("s")
    assert db.rows(f"SELECT a.gas_used, b.gas_used FROM decoded_{view} a, {typed} b") == [
        [21000, 21000]
    ]


# How tables tell a creation and a self-destruct, made from cryo's way.
FORMS = {
    "cryo": "*",
    "callTracer": """* EXCEPT (action_type, result_address) REPLACE (
        upper(multiIf(action_type = 'suicide', 'selfdestruct', action_type = 'call',
            action_call_type, action_type)) AS action_call_type,
        if(action_type = 'create', result_address, action_to) AS action_to,
        '0x' || hex(toUInt64(action_value)) AS action_value)""",
    "parity": f"""* REPLACE (
            if((action_type = 'suicide') AS gone, NULL, action_from) AS action_from,
            if(gone, NULL, action_to) AS action_to, if(gone, NULL, action_value) AS action_value),
        if(gone, '{ALICE}', NULL) AS action_address,
        if(gone, '{HEIR}', NULL) AS action_refund_address, if(gone, 8, NULL) AS action_balance""",
}


@pytest.mark.parametrize("form", FORMS)
def test_the_ether_that_moved(db, form):
    db.run("""TRUNCATE traces; ALTER TABLE traces
        ADD COLUMN action_type String DEFAULT 'call', ADD COLUMN result_address String""")

    def moves(path, wei, **columns):
        return trace(101, 0, path, TOKEN, None, **{"action_value": str(wei)} | columns)

    not_a_call = {"action_call_type": None}
    insert(
        db,
        "traces",
        moves("", 1),
        moves("", 1),
        moves("0", 1, action_call_type="delegate_call"),
        moves("0_0", 2),
        moves("1", 3, error="Reverted"),
        moves("1_0", 4),
        moves("10", 5),
        moves("2", 0),
        moves("3", 6, action_call_type="call_code"),
        moves("4", 7, action_type="create", action_to=None, result_address=CREATED, **not_a_call),
        moves("5", 8, action_type="suicide", action_to=HEIR, **not_a_call),
        moves("", 9, action_type="reward", transaction_hash=None, transaction_index=None),
    )
    reshape(db, "traces", FORMS[form])
    create(db, "views", "--traces", "theirs", only="native_transfers(_by_block)?")
    assert db.rows(MOVED) == [
        ["", ALICE, TOKEN, 1],
        ["0_0", ALICE, TOKEN, 2],
        ["10", ALICE, TOKEN, 5],
        ["4", ALICE, CREATED, 7],
        ["5", ALICE, HEIR, 8],
    ]
    in_range = "native_transfers_by_block(from_block = 101, to_block = 101)"
    assert db.rows(f"SELECT sum(value), any(toTypeName(value)) FROM {in_range}") == [
        [23, "UInt256"]
    ]


def test_ether_is_not_told_without_the_errors_or_over_a_users_table(db, cli):
    reshape(db, "traces", "* EXCEPT error")
    lacking = cli("sql", "views", "--traces", "theirs", "--url", db.url)
    db.run("CREATE VIEW native_transfers AS SELECT 1")
    taken = cli("sql", "views", "--traces", "traces", "--url", db.url)
    for done, cause in [(lacking, "--column traces.error=NAME"), (taken, "of your own")]:
        assert done.returncode == 0 and "native_transfers" not in done.stdout
        assert cause in done.stderr


def test_a_users_table_beside_a_scan_loses_only_replaced_rows(db):
    db.run("""
        CREATE TABLE scan_coverage (chain_id UInt64) ENGINE = Log;
        CREATE TABLE checkpoints (chain_id UInt64, block_number UInt64) ENGINE = Log;
        CREATE TABLE canonical_blocks (chain_id UInt64, block_number UInt64,
            block_hash FixedString(32), insert_version UInt64) ENGINE = Log;
        INSERT INTO checkpoints VALUES (1, 103);
        INSERT INTO canonical_blocks SELECT 1, block, unhex(leftPad(hex(hash), 64, '0')), 1
            FROM values('block UInt64, hash UInt64', (102, 102), (103, 9), (105, 0));
        CREATE VIEW viewed AS SELECT *, insert_version FROM transactions""")
    orphan = transaction(102, 1, TOKEN, payment(1), block_hash="aa" * 32, version=5)
    blocks = [transaction(block, 0, TOKEN, payment(block)) for block in (102, 103, 104, 105)]
    insert(db, "transactions", orphan, *blocks)
    beside = [
        "--chain",
        1,
        "--canonical-blocks",
        "canonical_blocks",
        "--checkpoints",
        "checkpoints",
    ]
    for source in ("transactions", "viewed"):
        create(db, "views", "--transactions", source, *beside, only="decoded_calls")
        values = "SELECT toUInt8(decoded_input['value']) FROM decoded_calls ORDER BY 1"
        assert column(db, values) == [7, 102, 104, 105], source
