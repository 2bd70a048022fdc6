"""`--verify`, a follower's audit, restarts, and the health that they report."""

import json
import re

from raw import KEY, Raw, eventually

from chain import word
from tests.support.clickhouse import ROOT


def test_verify_names_what_differs_and_the_next_sync_mends_it(raw):
    raw.add(1, 300, logs=1)
    raw.start()
    raw.alter("kept", "UPDATE error = 'x' WHERE block_number IN (5, 7, 250)")
    failed = raw.attempt("--verify")
    assert failed.returncode == 1
    assert failed.stdout == "kept differs in blocks 5 to 7\nkept differs in blocks 250 to 250\n"
    assert "Mended blocks 5 to 7 of kept" in raw.sync()
    assert raw.same() == 300 and "kept equals its view" in raw.sync("--verify")
    raw.ch.run("DELETE FROM kept WHERE block_number < 4")
    assert "Stored 3 rows" in raw.sync()
    raw.ch.run("DROP TABLE kept")
    raw.sync()
    assert raw.same() == 300


def test_verify_finds_a_projection_that_counts_deleted_rows(raw):
    raw.add(1, 20)
    raw.start()
    raw.ch.run("""ALTER TABLE kept MODIFY SETTING min_bytes_for_wide_part = 0;
        INSERT INTO kept SELECT * REPLACE (99 AS block_number) FROM kept;
        OPTIMIZE TABLE kept FINAL; DELETE FROM kept WHERE block_number = 99;
        ALTER TABLE kept ADD PROJECTION mine (SELECT event_name, count() GROUP BY event_name)""")
    raw.alter("kept", "MATERIALIZE PROJECTION mine")
    query = "SELECT event_name, count() FROM kept GROUP BY event_name"
    is_wrong = raw.ch.rows(query) != [["Transfer", 20]]
    assert ("the projection mine of kept differs" in raw.attempt("--verify").stdout) == is_wrong
    raw.sync()
    assert raw.ch.rows(query) == [["Transfer", 20]]
    assert "kept equals its view" in raw.sync("--verify")


def hide_a_change_from_the_parts(raw):
    """Makes the amounts a column that is computed from another table, and gives its setter."""
    raw.ch.run(f"""CREATE TABLE amount (key UInt8, data String) ENGINE = Join(ANY, LEFT, key)
            SETTINGS join_any_take_last_row = 1;
        ALTER TABLE raw DROP COLUMN data;
        ALTER TABLE raw ADD COLUMN data String
            ALIAS joinGet('{raw.ch.database}.amount', 'data', toUInt8(block_number = 7))""")
    return lambda key, amount: raw.ch.run(f"INSERT INTO amount VALUES ({key}, '{word(amount)}')")


def test_a_follower_mends_what_no_part_shows(ch, url, tmp_path):
    raw = Raw(ch, url, tmp_path, f"MergeTree {KEY}")
    raw.add(1, 5000, logs=1)
    set_amount = hide_a_change_from_the_parts(raw)
    set_amount(0, 1)
    set_amount(1, 1)
    raw.start()
    set_amount(1, 2)
    with raw.following() as says:
        says("Nothing to change.")
        assert says("Mended") == "Mended blocks 7 to 7 of kept, which an audit found wrong\n"
    assert raw.same() == 5000
    assert raw.ch.value("SELECT last_audit_at IS NOT NULL FROM decode_status")


def test_a_restart_doubles_no_row(own_server, tmp_path):
    raw = Raw(own_server, own_server.url, tmp_path, f"MergeTree {KEY}")
    raw.add(1, 1000, logs=1)
    raw.start()
    raw.add(500, logs=1, fork=1)
    raw.sync()
    own_server.restart()
    assert raw.same() == 1000
    with raw.following() as says:
        says("Nothing to change.")
        raw.add(600, logs=1, fork=1)
        says("Stored 1 row in place of 1 row")
        own_server.restart()
        raw.add(1001, logs=1)
        eventually(lambda: raw.rows("kept") == raw.rows("decoded_logs"))


def test_the_status_of_a_stored_table(raw, proxy):
    def status(*flags):
        done = raw.attempt("--status", "--json", *flags)
        [row] = map(json.loads, done.stdout.splitlines())
        assert row["is_healthy"] == (done.returncode == 0)
        if not flags:
            assert len(raw.ch.rows(alert)) == done.returncode
        return row

    def cut_off(request):
        if " MOVE " in request.sql:
            raise ConnectionError

    page = (ROOT / "docs" / "operations.md").read_text()
    [alert] = re.findall(r"```sql\n(SELECT[^`]*NOT is_healthy[^`]*)```", page)
    raw.add(1, 9)
    raw.start()
    row = status()
    assert (row["kind"], row["name"], row["block_number"]) == ("stored table", "kept", 9)
    assert row["is_healthy"] and row["last_failure_at"] is None and row["last_audit_at"] is None
    assert "stored table kept: healthy\n  reached:       block 9" in raw.sync("--status")
    eventually(lambda: not status("--max-age", 0)["is_healthy"])

    raw.add(10)
    proxy.before = cut_off
    raw.attempt()
    row = status()
    assert not row["is_healthy"] and "cannot store blocks 10 to 10" in row["last_failure"]
    proxy.before = lambda _: None
    raw.sync()
    assert status()["is_healthy"] and status()["block_number"] == 10

    raw.alter("kept", "UPDATE error = 'x' WHERE block_number = 5")
    raw.attempt("--verify")
    row = status()
    assert not row["is_healthy"] and row["gaps"] == 1 and row["last_audit_at"]
    raw.sync()
    assert status()["is_healthy"]
