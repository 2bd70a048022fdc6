"""Rows that an engine, a correction or a reorg has replaced."""

import pytest

from chain import (
    REORGS,
    address,
    column,
    create,
    create_reorg_tables,
    insert,
    payment,
    placed,
    recoded,
    trace,
    transfer,
    word,
)

TOKEN = address(0)
REPLACING = "ReplacingMergeTree(insert_version) PARTITION BY toYYYYMM(block_timestamp)"


def settle_block_101(db):
    create_reorg_tables(db)
    db.run(f"INSERT INTO canonical VALUES (1, 101, '{word(101)}', 1)")
    db.run("INSERT INTO checkpoints VALUES (1, 101)")


def copy_unmerged(ch, select, engine, key):
    """Each version is a part of its own."""
    ch.run(f"""CREATE TABLE theirs ENGINE = {engine} ORDER BY ({key})
        SETTINGS allow_nullable_key = 1 AS SELECT * FROM ({select}) WHERE 0;
        SYSTEM STOP MERGES theirs""")
    for version in column(ch, f"SELECT DISTINCT insert_version FROM ({select})"):
        ch.run(f"INSERT INTO theirs SELECT * FROM ({select}) WHERE insert_version = {version}")


@pytest.mark.parametrize(
    ("kind", "rows"),
    [
        ("ReplacingMergeTree(ver, mark)", [(1, 1, 0), (1, 2, 0), (2, 1, 0), (2, 2, 1)]),
        ("VersionedCollapsingMergeTree(sign, ver)", [(1, 2, 0), (2, 1, 0), (2, 1, 1)]),
    ],
)
def test_a_merge_table_follows_the_engine_under_it(db, url, kind, rows):
    def select(block, version, is_gone):
        return f"""SELECT * REPLACE ({block} AS block_number, '{word(version)}' AS data),
            {version} AS ver, {is_gone} AS mark, toInt8(1 - 2 * mark) AS sign FROM logs"""

    db.run(rf"""
        CREATE TABLE part_1 ENGINE = {kind} ORDER BY block_number EMPTY AS {select(*rows[0])};
        CREATE TABLE theirs AS part_1 ENGINE = Merge(currentDatabase(), '^part_\\d');
        SYSTEM STOP MERGES part_1""")
    for row in rows:
        db.run(f"INSERT INTO part_1 {select(*row)}")
    create(db, "views", "--logs", "theirs", "--url", url, only="decoded_logs")
    assert db.rows("SELECT block_number, decoded_params['value'] FROM decoded_logs") == [[1, "2"]]


@pytest.mark.parametrize(
    ("family", "flags"), [("MergeTree", []), ("MergeTree", ["--lower-case"]), (REPLACING, [])]
)
def test_a_block_that_a_reorg_moved_to_the_next_month_is_in_that_one_alone(db, url, family, flags):
    stale = transfer(131, 0, TOKEN, 1, block_timestamp="2025-01-31 23:59:59")
    moved = {"block_timestamp": "2025-02-01 00:00:11", "block_hash": word(5), "version": 2}
    insert(db, "logs", stale, transfer(131, 0, TOKEN, 2, **moved))
    key = "block_number, transaction_index, log_index"
    copy_unmerged(db, "SELECT *, insert_version FROM logs", family, key)
    options = ["--logs", "theirs", "--url", url, *flags]
    create(db, "views", *options, only="decoded_logs_by_time")
    create(db, "events", "t", "erc20", *options, only="t__transfer_by_time")
    for first, end, expected in [("1970-01-01", "2025-02-01", 7), ("2025-02-01", "2106-02-07", 2)]:
        twin = f"by_time(from_time = '{first}', to_time = '{end}')"
        assert column(db, f"SELECT value FROM t__transfer_{twin}") == [expected]
        assert column(db, f"SELECT decoded_params['value'] FROM decoded_logs_{twin}") == [
            str(expected)
        ]


def test_a_row_that_is_deleted_by_its_key_alone(db, url):
    insert(db, "logs", transfer(102, 0, TOKEN, 8), placed(102, 0, log_index=0, version=2))
    select = """SELECT * REPLACE (if(is_deleted, '', transaction_hash) AS transaction_hash),
        insert_version, toUInt8(address IS NULL) AS is_deleted FROM logs"""
    engine = "ReplacingMergeTree(insert_version, is_deleted)"
    copy_unmerged(db, select, engine, "block_number, transaction_index, log_index")
    create(db, "views", "--logs", "theirs", "--url", url, only="decoded_logs")
    assert column(db, "SELECT decoded_params['value'] FROM decoded_logs") == ["7"]


def test_a_row_that_is_cancelled_twice(db, url):
    insert(db, "logs", *(transfer(102, 0, TOKEN, 8, version=n) for n in (1, 2, 3)))
    select = (
        "SELECT *, insert_version, if(insert_version = 1, 1, -1)::Int8 AS sign, 1 AS v FROM logs"
    )
    copy_unmerged(db, select, "VersionedCollapsingMergeTree(sign, v)", "block_number, log_index")
    create(db, "views", "--logs", "theirs", "--url", url, only="decoded_logs")
    assert column(db, "SELECT decoded_params['value'] FROM decoded_logs") == ["7"]


@pytest.mark.parametrize(
    ("key", "options"), [("action_to, block_number", []), ("block_number", REORGS)]
)
def test_a_failure_that_was_replaced_takes_no_call_with_it(db, url, key, options):
    settle_block_101(db)
    root = trace(101, 0, "", TOKEN, payment(6))
    insert(db, "traces", root | {"error": "Reverted"}, root | {"version": 2})
    copy_unmerged(db, recoded("traces", "fixed"), "MergeTree", key)
    create(db, "views", "--traces", "theirs", "--url", url, *options, only="decoded_traces")
    assert column(db, "SELECT decoded_input['value'] AS v FROM decoded_traces ORDER BY v") == [
        "6",
        "7",
    ]


def test_a_corrected_address_beside_canonical_blocks(db, url):
    settle_block_101(db)
    insert(db, "logs", transfer(101, 0, address(1), 7, version=2), transfer(101, 1, TOKEN, 8))
    copy_unmerged(db, "SELECT *, insert_version FROM logs", "MergeTree", "block_number")
    create(db, "views", "--logs", "theirs", *REORGS, only="decoded_logs")
    assert column(db, "SELECT decoded_params['value'] FROM decoded_logs") == ["8"]
