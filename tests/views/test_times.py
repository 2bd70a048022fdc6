"""Time columns in every form, and the twins that take a range of them."""

import pytest

from chain import (
    address,
    column,
    create,
    insert,
    reads_at_most,
    reshape,
    transfer,
)

TOKEN = address(0)
NOON = 1735732800


@pytest.mark.parametrize(
    "time",
    [
        "toUInt64({}) * 1000",
        "toInt64({}) * 1000000",
        "toDecimal128(toUInt32({}), 0)",
        "toString({})",
        "'0x' || lower(hex(toUInt32({})))",
    ],
)
def test_our_own_time_column_in_any_unit_even_before_it_has_rows(db, url, time):
    reshape(db, "logs", f"* REPLACE ({time.format('block_timestamp')} AS block_timestamp)")
    db.run("RENAME TABLE theirs TO later; CREATE TABLE theirs AS later")
    create(db, "views", "--logs", "theirs", "--url", url, only="decoded_logs_by_time")
    create(db, "events", "t", "erc20", "--logs", "theirs", "--url", url, only="t__transfer")
    db.run("INSERT INTO theirs SELECT * FROM later")
    twin = f"decoded_logs_by_time(from_time = {NOON}, to_time = {NOON + 1})"
    assert db.rows(f"SELECT block_timestamp FROM {twin}") == db.rows(
        "SELECT block_timestamp FROM theirs"
    )
    assert db.value("SELECT block_timestamp FROM t__transfer") == NOON


def test_a_twin_prunes_on_a_number_whose_unit_is_not_known_yet(db, url):
    insert(db, "logs", *(transfer(301, index, TOKEN, 1) for index in range(500)))
    select = "SELECT * REPLACE (toUInt64(block_timestamp) AS block_timestamp) FROM logs"
    db.run(f"""CREATE TABLE theirs ENGINE = MergeTree ORDER BY tuple()
        PARTITION BY toYYYYMM(toDateTime(block_timestamp)) AS {select} WHERE 0""")
    create(db, "events", "t", "erc20", "--logs", "theirs", "--url", url, only="t__transfer_by_time")
    db.run(f"INSERT INTO theirs {select}")
    query = f"SELECT value FROM t__transfer_by_time(from_time = {NOON}, to_time = {NOON + 1})"
    assert column(db, query) == [7]
    assert reads_at_most(db, query, 100)


def test_a_table_without_times_has_null_for_them(db):
    reshape(db, "logs", "* EXCEPT block_timestamp")
    create(db, "views", "--logs", "theirs", "--all-contracts", only="decoded_logs|.*_by_time")
    options = ["--logs", "theirs", "--extra-columns", "block_time"]
    create(db, "events", "t", "erc20", *options, only="t__transfer")
    assert db.rows("SELECT block_timestamp FROM decoded_logs") == [[None]]
    assert db.rows("SELECT block_timestamp, block_time FROM t__transfer") == [[None, None]]
    for view in ("decoded_logs", "decode_coverage", "unregistered_contracts"):
        with pytest.raises(RuntimeError, match="(?s)The table has no time column.*THROW_IF"):
            db.rows(f"SELECT * FROM {view}_by_time(from_time = {NOON}, to_time = {NOON + 1})")


def test_a_time_parameter_keeps_its_zone(db):
    create(db, "views", "--logs", "logs", only="decoded_logs_by_time")
    query = f"SELECT count() FROM decoded_logs_by_time(from_time = {{}}, to_time = {NOON + 1})"
    in_tokyo = db.with_settings(session_timezone="Asia/Tokyo")
    for first, rows in [
        ("'2025-01-01T21:00:00+09:00'", 1),
        ("'2025-01-01 07:00:01-05:00'", 0),
        ("'2025-01-01T12:00:00Z'", 1),
        ("'2025-01-01'", 1),
        (NOON + 1, 0),
    ]:
        assert db.value(query.format(first)) == in_tokyo.value(query.format(first)) == rows
    assert db.value(query.format("'2025-01-01 12:00:00'")) == 1
    with pytest.raises(RuntimeError, match="from_time has no time zone"):
        in_tokyo.value(query.format("'2025-01-01 21:00:00'"))
