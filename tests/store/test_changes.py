"""After any change, a sync makes the stored table equal to its view, with no needless work."""

import contextlib
import subprocess
import threading
from random import Random

import pytest
from raw import CHILD, ENGINES, TOKENS, Raw

from chain import insert, payment, trace, transaction, word
from tests.support.tables import create_raw_tables


@contextlib.contextmanager
def reading(ch, query):
    """Runs a query over and over, and collects what it gives."""
    seen, done = [], threading.Event()

    def read():
        while not done.wait(0.1):
            try:
                seen.append(ch.rows(query))
            except RuntimeError as error:
                seen.append(error)

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield seen
    finally:
        done.set()
        reader.join()


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(ENGINES)))
def test_a_long_run_of_changes_with_kills_and_a_reader(ch, url, tmp_path, killed, seed, kind):
    random, raw = Random(seed), Raw(ch, url, tmp_path, ENGINES[kind])
    raw.list_factory()
    raw.add(5, 30)
    raw.add(7, logs=1, emitter=CHILD, event="Approval(address,address,uint256)")
    raw.start()

    def block():
        return random.randrange(1, 40)

    def sql(statement):
        return lambda: ch.run(f"{statement.format(block())} SETTINGS mutations_sync = 2")

    partition = "1" if kind == "plain" else "tuple()"
    changes = [
        lambda: raw.add(block(), 45, logs=random.randrange(1, 6), fork=raw.version),
        lambda: raw.add(block(), logs=9),
        lambda: raw.add(999_999, 1_000_001),
        lambda: raw.create_child(46),
        lambda: raw.list({t: random.choice(["a", "b"]) for t in random.sample(TOKENS, 3)}),
        lambda: raw.list({TOKENS[0]: "value"}),
        lambda: raw.sync("--extra-columns", random.choice(["signature", "contract_type"])),
        lambda: ch.run("OPTIMIZE TABLE raw FINAL"),
        lambda: ch.run(f"ALTER TABLE raw DETACH PARTITION {partition}"),
        lambda: ch.run(f"ALTER TABLE raw ATTACH PARTITION {partition}"),
        sql(f"ALTER TABLE raw UPDATE data = '{word(999)}' WHERE block_number <= {{}}"),
        sql("ALTER TABLE raw DELETE WHERE block_number = {}"),
        sql("DELETE FROM raw WHERE block_number >= {} AND log_index = 0"),
        sql(
            "ALTER TABLE raw MODIFY TTL block_timestamp + toIntervalDay(1) WHERE block_number = {}"
        ),
    ]
    random.shuffle(changes)
    doubled = """SELECT
        count() - uniqExact(block_number, transaction_index, log_index, transaction_hash)
        FROM kept"""
    with reading(ch, doubled) as seen:
        for at in range(0, len(changes), 2):
            changes[at]()
            if at % 6 == 2:
                killed(raw.command(), random.randrange(2, 6))
            changes[at + 1]()
            raw.sync()
            raw.same()
    assert seen and all(rows == [[0]] for rows in seen), seen
    assert "kept equals its view" in raw.sync("--verify")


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


def test_with_no_versions_it_follows_the_view_through_a_merge(raw):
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
    assert "Stored 11 rows in place of 2 rows" in raw.sync()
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

    def hold(request):
        if "ATTACH" in request.sql and not held.is_set():
            held.set()
            released.wait(200)
        elif (
            "MODIFY COMMENT" in request.sql
            and held.is_set()
            and request.sql.split()[2] == first_lease
        ):
            raise ConnectionError

    first_lease, proxy.before = None, hold
    with subprocess.Popen(raw.command(), env={}, stderr=subprocess.PIPE, text=True) as first:
        assert held.wait(200)
        first_lease = raw.ch.value("SHOW TABLES LIKE '_evm_writer_%' LIMIT 1")
        second = raw.attempt("--extra-columns", "signature")
        released.set()
        assert first.wait() == 1 and "cannot store blocks 10 to 10" in first.stderr.read()
    assert second.returncode == 0 and "Waiting" in second.stderr
    assert raw.same() == 10 and not raw.ch.rows("SHOW TABLES LIKE '_evm_writer_%'")


def test_verify_names_what_differs_and_a_sync_mends_what_is_gone(raw):
    raw.add(1, 300, logs=1)
    raw.start()
    raw.ch.run("""ALTER TABLE kept UPDATE error = 'x' WHERE block_number IN (5, 7, 250)
        SETTINGS mutations_sync = 2""")
    failed = raw.attempt("--verify")
    assert failed.returncode == 1
    assert failed.stdout == "kept differs in blocks 5 to 7\nkept differs in blocks 250 to 250\n"
    raw.ch.run("DELETE FROM kept WHERE error = 'x'")
    assert "Stored 3 rows" in raw.sync()
    raw.ch.run("DROP TABLE kept")
    raw.sync()
    assert raw.same() == 300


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
    assert raw.same() == 1 and ch.value("SELECT tx_from FROM kept") == "a1" * 20
