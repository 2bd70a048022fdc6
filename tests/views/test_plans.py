"""What a view reads, and what it holds in memory."""

import pytest

from chain import (
    address,
    create,
    reads_at_most,
)

TOKEN = address(0)


def fill(ch, engine, address_of="address"):
    ch.run(f"""CREATE TABLE theirs ENGINE = {engine}
        SETTINGS allow_nullable_key = 1, index_granularity = 1024 AS
        SELECT l.* REPLACE (toNullable(toUInt32(number)) AS block_number, {address_of} AS address),
            1 AS insert_version FROM logs AS l, numbers(200000) AS n""")


@pytest.mark.parametrize("kind", ["MergeTree", "ReplacingMergeTree(insert_version)"])
def test_a_where_on_blocks_reads_only_those(db, url, kind, real_server):
    fill(db, f"{kind} ORDER BY (block_number, transaction_index, log_index)")
    create(db, "views", "--logs", "theirs", "--url", url, only="decoded_logs")
    create(db, "events", "t", "erc20", "--logs", "theirs", "--url", url, only="t__transfer")
    for view in ["decoded_logs", "t__transfer"]:
        query = f"SELECT count() FROM {view} WHERE block_number BETWEEN 50000 AND 50009"
        assert db.value(query) == 10
        assert reads_at_most(db, query, 40000)


def test_a_where_on_the_time_settles_only_those_blocks(db, url, real_server):
    if not db.value("SELECT count() FROM system.settings WHERE name LIKE '%join_runtime_filters'"):
        pytest.skip("this ClickHouse does not filter the left of a join by the right")
    db.run("""CREATE TABLE twice ENGINE = MergeTree ORDER BY block_number
        SETTINGS allow_nullable_key = 1 AS SELECT l.* REPLACE (
            nullIf(intDiv(number, 200), 7) AS block_number, number % 100 AS log_index,
            toDateTime(1000 + intDiv(number, 200)) AS block_timestamp)
        FROM logs AS l, numbers(400000) AS n""")
    create(db, "views", "--logs", "twice", "--url", url, only="decoded_logs")
    assert db.rows("""SELECT block_number, countIf(error = '') FROM decoded_logs
        WHERE block_timestamp BETWEEN 1007 AND 1008 GROUP BY 1 ORDER BY 1
        SETTINGS max_memory_usage = 150000000, max_threads = 2""") == [[8, 100], [None, 100]]


def test_declared_lower_case_uses_an_index_on_the_address(db, url):
    other = "lower(hex(substring(SHA256(toString(number)), 1, 20)))"
    fill(db, "MergeTree ORDER BY address", f"if(number = 0, address, {other})")
    # With neither, another contract's row can replace none of ours, and need not be read.
    db.run("ALTER TABLE theirs DROP COLUMN insert_version, DROP COLUMN block_hash")
    for declared in [[], ["--lower-case"]]:
        create(db, "views", "--logs", "theirs", "--url", url, *declared, only="decoded_logs")
        assert db.value("SELECT count() FROM decoded_logs") == 1
        assert reads_at_most(db, "SELECT count() FROM decoded_logs", 50000) == bool(declared)


@pytest.mark.parametrize("block", ["toUInt32(number)", "toNullable(toUInt32(number))"])
def test_raw_rows_are_never_the_side_of_a_join_that_is_held_in_memory(db, url, block):
    for table in ("logs", "traces"):
        db.run(f"""CREATE TABLE many_{table} ENGINE = MergeTree ORDER BY block_number
            SETTINGS allow_nullable_key = 1 AS SELECT t.* REPLACE ({block} AS block_number),
                1 AS insert_version, 0 AS removed FROM {table} AS t, numbers(20000) AS n""")
    tables = ["--logs", "many_logs", "--traces", "many_traces"]
    create(db, "views", *tables, only="decoded_(logs|traces)")
    for view in ("decoded_logs", "decoded_traces"):
        plan = db.text(f"EXPLAIN actions = 1 SELECT * FROM {view}").lower()
        assert "type: left" in plan and "type: right" not in plan


@pytest.mark.parametrize("kind", ["MergeTree", "ReplacingMergeTree(insert_version)"])
def test_nor_are_they_once_the_server_has_statistics(db, url, kind):
    fill(db, f"{kind} ORDER BY (block_number, transaction_index, log_index)")
    create(db, "views", "--logs", "theirs", only="decoded_logs")
    create(db, "events", "t", "erc20", "--logs", "theirs", only="t__transfer")
    for view in ["decoded_logs", "t__transfer"]:
        for condition in ["1", "log_index = 0", "block_number < 50"]:
            query = f"SELECT * FROM {view} WHERE {condition}"
            db.run(f"{query} FORMAT Null")
            assert "type: right" not in db.text(f"EXPLAIN actions = 1 {query}").lower()
