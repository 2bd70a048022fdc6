"""No setting of a reader changes the rows."""

import itertools
import threading

import pytest

from chain import address, column, create, insert, trace, transfer, word

TOKEN = address(0)
SETTINGS = {
    "compatibility": "25.8",
    "join_use_nulls": 1,
    "join_algorithm": "partial_merge",
    "final": 1,
    "prefer_column_name_to_alias": 1,
    "transform_null_in": 1,
    "aggregate_functions_null_for_empty": 1,
    "empty_result_for_aggregation_by_empty_set": 1,
    "any_join_distinct_right_table_keys": 1,
    "cast_keep_nullable": 1,
    "group_by_use_nulls": 1,
    "do_not_merge_across_partitions_select_final": 1,
    "bool_true_representation": "yes",
    "session_timezone": "Asia/Tokyo",
}


def test_each_setting_gives_the_same_rows(db, real_server):
    moved = {"block_timestamp": "2025-02-01 00:00:00", "version": 2}
    insert(
        db,
        "logs",
        transfer(102, 0, TOKEN, 1),
        transfer(102, 1, TOKEN, 2),
        transfer(103, 0, TOKEN, 3),
    )
    insert(db, "logs", transfer(102, 0, TOKEN, 4, block_hash=word(9), **moved))
    insert(db, "traces", trace(101, 1, "", TOKEN, "", error="Reverted"))
    db.run("""CREATE TABLE theirs ENGINE = ReplacingMergeTree(version)
        PARTITION BY toYYYYMM(block_timestamp) ORDER BY (block_number, log_index)
        SETTINGS allow_nullable_key = 1
        AS SELECT *, toBool(block_number = 103) AS removed FROM logs""")
    create(db, "views", "--logs", "theirs", "--traces", "traces", only="decoded_(logs|traces)")
    query = """SELECT decoded_params['value'] FROM decoded_logs
        UNION ALL SELECT decoded_input['value'] FROM decoded_traces"""
    for name, value in SETTINGS.items():
        assert sorted(column(db.with_settings(**{name: value}), query)) == ["4", "7", "7"], name


def test_no_row_is_doubled_while_the_table_is_written(db, real_server):
    create(db, "views", "--logs", "logs", only="decoded_logs")
    done = threading.Event()

    def write():
        block = 1000
        while not done.is_set():
            block += 1
            for _ in range(2):
                db.run(f"""INSERT INTO logs SETTINGS async_insert = 0
                    SELECT * REPLACE ({block} AS block_number)
                    FROM logs WHERE block_number = 101""")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for compatibility in ["", "25.8"] * 3:
            reader = db.with_settings(
                compatibility=compatibility, merge_tree_storage_snapshot_sleep_ms=20
            )
            assert reader.value("SELECT count() - uniqExact(block_number) FROM decoded_logs") == 0
    finally:
        done.set()
        writer.join()


def test_no_block_is_lost_while_it_is_rewritten(db, real_server):
    """Without a shared snapshot, each read of the table sees another state of it."""
    create(db, "views", "--logs", "logs", only="decoded_logs")
    done = threading.Event()

    def rewrite():
        for version in itertools.takewhile(lambda _: not done.is_set(), itertools.count(2)):
            insert(db, "logs", transfer(101, 0, TOKEN, 7, version=version))

    reader = db.with_settings(
        enable_shared_storage_snapshot_in_query=0, merge_tree_storage_snapshot_sleep_ms=50
    )
    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        for _ in range(5):
            try:
                assert reader.value("SELECT count() FROM decoded_logs") == 1
            except RuntimeError as refusal:
                assert "A block was rewritten while" in str(refusal)
    finally:
        done.set()
        writer.join()


def test_a_view_that_hides_the_version_fails_once_it_matters(db):
    db.run("CREATE VIEW hiding AS SELECT * FROM logs")
    create(db, "views", "--logs", "hiding", only="decoded_logs")
    insert(db, "logs", transfer(101, 0, TOKEN, 7, version=2))
    assert column(db, "SELECT decoded_params['value'] FROM decoded_logs") == ["7"]
    insert(db, "logs", transfer(101, 0, TOKEN, 8, version=3))
    with pytest.raises(RuntimeError, match="the source hides insert_version"):
        db.rows("SELECT * FROM decoded_logs")


def test_a_view_over_an_engine_that_replaces(db):
    db.run("""CREATE TABLE own ENGINE = ReplacingMergeTree(version) ORDER BY block_number
            SETTINGS allow_nullable_key = 1 AS SELECT * FROM logs;
        SYSTEM STOP MERGES own; CREATE VIEW hiding AS SELECT * EXCEPT version FROM own""")
    insert(db, "own", transfer(101, 0, TOKEN, 8, version=2))
    create(db, "views", "--logs", "hiding", only="decoded_logs")
    assert column(db, "SELECT decoded_params['value'] FROM decoded_logs") == ["8"]
