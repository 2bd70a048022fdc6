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


def test_a_table_without_times_says_so(db, url, cli):
    reshape(db, "logs", "* EXCEPT block_timestamp")
    assert "no time column" in cli("sql", "views", "--logs", "theirs", "--url", url).stderr
    for look in [[], ["--url", url]]:
        create(db, "views", "--logs", "theirs", *look, only="decoded_logs(_by_time)?")
        assert db.value("SELECT count() FROM decoded_logs") == 1
        with pytest.raises(RuntimeError, match="no time column"):
            db.text(
                "SELECT * FROM decoded_logs_by_time(from_time = 1e9, to_time = 2e9)".replace(
                    "e9", "0" * 9
                )
            )


@pytest.mark.parametrize("looks", [False, True])
def test_every_twin_by_time_names_the_missing_column(db, url, looks):
    reshape(db, "logs", "* EXCEPT block_timestamp")
    options = ["--logs", "theirs", "--all-contracts", *["--url", url] * looks]
    create(db, "views", *options, only=".*_by_time")
    for view in ("decoded_logs", "decode_coverage", "unregistered_contracts"):
        with pytest.raises(RuntimeError, match="(?s)The table has no time column.*THROW_IF"):
            db.rows(f"SELECT * FROM {view}_by_time(from_time = {NOON}, to_time = {NOON + 1})")
