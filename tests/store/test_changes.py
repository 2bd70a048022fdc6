"""After any change, a sync makes the stored table equal to its view, with no needless work."""

import itertools
import json
import subprocess
import threading

import pytest
from raw import CHILD, KEY, TOKENS, Raw, eventually

from chain import insert, payment, trace, transaction, word
from tests.support.tables import create_raw_tables


def test_a_reader_sees_each_block_whole_after_each_write(raw, on_write):
    raw.list(dict.fromkeys(TOKENS, "value"))
    raw.add(1, 20)
    raw.start()
    seen = set()
    query = """SELECT DISTINCT count(), uniqExact(decoded_params['value']), max(block_number) > 0
        FROM kept GROUP BY block_number >= 15 ORDER BY 1"""
    on_write(lambda: seen.add(str(raw.ch.rows(query))))
    raw.add(15, 22, logs=2, fork=1)
    raw.sync()
    assert seen == {"[[24, 1, 1], [56, 1, 1]]", "[[16, 1, 1], [56, 1, 1]]"}


def test_with_no_versions_it_follows_the_view_through_a_merge(ch, url, tmp_path):
    raw = Raw(ch, url, tmp_path, "MergeTree ORDER BY block_number")
    raw.ch.run("ALTER TABLE raw RENAME COLUMN insert_version TO other; SYSTEM STOP MERGES raw")
    raw.add(1)
    raw.add(1, fork=1)
    raw.ch.run("""INSERT INTO raw SELECT * REPLACE (block_timestamp - 1 AS block_timestamp,
        hex(SHA256('last')) AS block_hash) FROM raw ORDER BY other, log_index LIMIT 1""")
    raw.start()
    raw.ch.run("SYSTEM START MERGES raw; OPTIMIZE TABLE raw FINAL")
    raw.sync()
    assert raw.same() == 1


def test_work_follows_the_change(raw, proxy):
    def reads_raw_rows():
        queries = [r.sql for r in proxy.requests if not r.sql.startswith(("DESCRIBE", "CREATE"))]
        proxy.requests.clear()
        return any("FROM `raw`" in query for query in queries)

    raw.add(1, 25)
    assert "Would decode all raw rows" in raw.start("--dry-run")
    assert "Stored 25 rows in kept, up to block 25" in raw.start()
    raw.add(26)
    assert "Would decode 4 raw rows into kept, as raw rows have changed" in raw.sync("--dry-run")
    assert raw.sync() == "Stored 1 row in kept, up to block 26\n"
    assert reads_raw_rows()
    raw.ch.run("OPTIMIZE TABLE raw FINAL")
    assert raw.sync() == "Nothing to change.\n"
    assert reads_raw_rows()
    assert raw.sync() == "Nothing to change.\n"
    assert not reads_raw_rows()
    raw.list({TOKENS[0]: "value", TOKENS[1]: "amount"})
    assert "Would decode 26 raw rows into kept, as contracts" in raw.sync("--dry-run")
    assert "Stored 26 rows in kept" in raw.sync()
    raw.ch.run(
        f"ALTER TABLE raw UPDATE data = '{word(9)}' WHERE block_number = 3"
        " SETTINGS mutations_sync = 2"
    )
    assert "Stored 2 rows in place of 2 rows" in raw.sync()
    assert raw.same() == 52


def test_a_source_with_no_parts(raw):
    raw.ch.run("CREATE VIEW viewed AS SELECT * FROM raw")
    raw.add(1, 9)
    raw.sync("--logs", "viewed", "--into", "kept")
    raw.add(9, fork=1)
    raw.list({TOKENS[0]: "value", TOKENS[1]: "amount"})
    assert "Stored 18 rows in place of 9 rows" in raw.sync()
    assert raw.same() == 18 and raw.sync() == "Nothing to change.\n"


def test_a_contract_that_is_taken_away_during_a_run_and_put_back(raw, proxy):
    raw.add(1, 9)
    raw.start()
    raw.add(10)
    raw.ch.run(
        "CREATE TABLE saved AS event_signatures; INSERT INTO saved SELECT * FROM event_signatures"
    )

    def at_the_insert(statement):
        return lambda request: (
            "_inputs_digest" in request.sql and request.is_write and raw.ch.run(statement)
        )

    proxy.before = at_the_insert(
        "ALTER TABLE event_signatures DELETE WHERE 1 SETTINGS mutations_sync = 2"
    )
    proxy.after = at_the_insert("INSERT INTO event_signatures SELECT * FROM saved")
    raw.sync()
    proxy.before = proxy.after = lambda _: None
    raw.sync()
    assert raw.same() == 10


def test_a_second_writer_waits_and_a_silent_one_can_write_no_more(raw, proxy):
    raw.add(1, 9)
    raw.start()
    raw.add(10)
    held, released = threading.Event(), threading.Event()
    first_run = [f"{part}&log_comment=first" if part == raw.url else part for part in raw.command()]

    def hold(request):
        is_first = request.parameters.get("log_comment") == "first"
        if is_first and (" MOVE " in request.sql or held.is_set()):
            held.set()
            released.wait(200)

    proxy.before = hold
    with subprocess.Popen(first_run, env={}, stderr=subprocess.PIPE, text=True) as first:
        assert held.wait(200)
        second = raw.attempt()
        released.set()
        assert first.wait() == 1 and "cannot store blocks 10 to 10" in first.stderr.read()
    assert second.returncode == 0 and "Waiting" in second.stderr
    assert raw.same() == 10 and not raw.ch.rows("SHOW TABLES LIKE '_evm_staging_%'")


def test_a_part_that_lands_during_a_run_and_is_dropped_before_the_next(raw, proxy):
    """It lands before each query of raw rows in turn, and goes at once or after the run."""
    raw.ch.run("SYSTEM STOP MERGES raw")
    raw.start()
    parts = []

    def drop(_=None):
        while parts:
            raw.ch.run(f"ALTER TABLE raw DROP PART '{parts.pop()}'")

    def run_with_part(block, turn, after):
        reads = itertools.count()

        def land(request):
            if "`raw`" in request.sql and "BETWEEN" in request.sql and next(reads) == turn:
                raw.add(block, block + 1, logs=9, fork=1)
                parts.append(raw.newest_part())

        raw.add(block, block + 1)
        proxy.before, proxy.after = land, lambda request: request.is_lease or after()
        raw.sync()
        proxy.before = proxy.after = lambda _: None
        drop()
        raw.sync()
        raw.same()
        return next(reads) > turn + 1

    blocks = itertools.count(1, 2)
    for after in [drop, lambda: None]:
        turns = itertools.count()
        while run_with_part(next(blocks), next(turns), after):
            pass
        assert next(turns) > 1


def test_a_run_between_two_parts_of_a_mutation(ch, url, tmp_path):
    """The mutation fails on the second part until a gate is opened."""
    raw = Raw(
        ch, url, tmp_path, f"MergeTree {KEY} SETTINGS max_postpone_time_for_failed_mutations_ms = 0"
    )
    raw.ch.run("SYSTEM STOP MERGES raw")
    raw.add(1, 10)
    raw.add(11, 20)
    raw.start()
    ch.run(f"""CREATE TABLE gate (is_late UInt8, is_open UInt8) ENGINE = Join(ANY, LEFT, is_late);
        INSERT INTO gate VALUES (0, 1);
        ALTER TABLE raw DELETE WHERE block_number % 10 = 5
            AND NOT throwIf(NOT joinGet('{ch.database}.gate', 'is_open', block_number > 10))
        SETTINGS allow_nondeterministic_mutations = 1, mutations_sync = 0;
        SYSTEM START MERGES raw""")
    eventually(lambda: ch.value("SELECT count() FROM raw") == 76)
    raw.sync()
    assert raw.same() == 19
    ch.run("INSERT INTO gate VALUES (1, 1)")
    eventually(lambda: ch.value("SELECT count() FROM raw") == 72)
    ch.run("OPTIMIZE TABLE raw FINAL")
    raw.sync()
    assert raw.same() == 18


@pytest.mark.parametrize("key", ["transaction_hash, log_index", "address, transaction_hash"])
def test_a_key_without_the_block_hides_and_shows_rows_of_other_blocks(ch, url, tmp_path, key):
    raw = Raw(ch, url, tmp_path, f"ReplacingMergeTree(insert_version) ORDER BY ({key})")
    ch.run("SYSTEM STOP MERGES raw")
    raw.add(1, 5)
    raw.start()
    raw.add(2_000_003, moved=2_000_000)
    raw.sync()
    assert raw.same() == 5 and ch.value("SELECT countIf(block_number = 3) FROM kept") == 0
    ch.run(f"ALTER TABLE raw DROP PART '{raw.newest_part()}'")
    raw.sync()
    assert raw.same() == 5 and ch.value("SELECT max(block_number) FROM kept") == 5


def test_a_small_change_reads_the_table_once(ch, url, tmp_path, proxy, real_server):
    raw = Raw(ch, url, tmp_path, f"MergeTree {KEY} SETTINGS index_granularity = 256")
    raw.list(dict.fromkeys(TOKENS[:3], "value") | {TOKENS[3]: "wad"})
    raw.add(1, 10_000, logs=10)
    raw.start()
    for change in [
        lambda: raw.alter("raw", "DELETE WHERE block_number = 300"),
        lambda: raw.alter("raw", f"UPDATE data = '{word(9)}' WHERE block_number IN (5, 900)"),
        lambda: raw.write("contracts_registry", "address,abi_source_address", f"{CHILD},erc20"),
    ]:
        change()
        proxy.requests.clear()
        raw.sync()
        summaries = [json.loads(request.summary) for request in proxy.requests]
        assert sum(int(summary.get("read_rows", 0)) for summary in summaries) < 200_000
    assert "kept equals its view" in raw.sync("--verify")


@pytest.mark.parametrize("kind", ["UInt64", "Nullable(String)"])
def test_the_stored_table_has_each_chain_apart(raw, kind):
    raw.ch.run(f"ALTER TABLE raw ADD COLUMN chain_id {kind} DEFAULT '1'")
    raw.add(1, 5)
    raw.start()
    copy = "INSERT INTO raw SELECT * REPLACE ('100' AS chain_id) FROM raw WHERE block_number < 4"
    raw.ch.run(copy)
    raw.sync()
    raw.alter("raw", "DELETE WHERE chain_id = '1' AND block_number = 2")
    raw.sync()
    query = """SELECT toUInt64(chain_id), arraySort(groupArray(block_number)) FROM kept
        GROUP BY 1 ORDER BY 1"""
    assert raw.ch.rows(query) == [[1, [1, 3, 4, 5]], [100, [1, 2, 3]]]
    assert raw.same() == 7


def test_calls_traces_and_senders(raw):
    ch = raw.ch
    create_raw_tables(ch)
    raw.write("contracts_registry", "address,abi_source_address", f"{TOKENS[0]},erc20")
    raw.add(101, logs=1)
    hashed = {"transaction_hash": ch.value("SELECT transaction_hash FROM raw")}
    insert(ch, "traces", *(trace(101, 0, at, TOKENS[0], payment(1)) for at in ("", "0")))
    sources = ["--transactions", "transactions", "--traces", "traces", "--extra-columns", "tx_from"]
    raw.start(*sources, "--calls-into", "calls", "--traces-into", "inner_calls")
    assert ch.rows("SELECT tx_from FROM kept") == [[None]]
    assert raw.same("inner_calls", "decoded_traces") == 2
    insert(ch, "transactions", transaction(101, 0, TOKENS[0], payment(1), **hashed))
    insert(ch, "traces", trace(101, 0, "", TOKENS[0], payment(1), error="Reverted", version=2))
    raw.sync()
    assert (raw.same("calls", "decoded_calls"), raw.same("inner_calls", "decoded_traces")) == (1, 0)
    assert raw.same() == 1 and ch.value("SELECT tx_from FROM kept") == "0x" + "a1" * 20
