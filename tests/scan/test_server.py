"""`tests.support.server` speaks ClickHouse's HTTP protocol."""

import gzip
import http.client
from urllib.parse import urlencode, urlsplit

import clickhouse_connect
import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

from tests.support.server import Server


def ask(url, body=None, headers=None, path="/", **parameters):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    target = f"{path}?{urlencode(parameters)}" if parameters else path
    connection.request("GET" if body is None else "POST", target, body, headers or {})
    response = connection.getresponse()
    return response.status, response.read(), response.headers["X-ClickHouse-Exception-Code"]


def test_a_query_comes_in_the_url_or_the_body_or_both(ch, url):
    assert ask(url) == ask(url, path="/ping") == (200, b"Ok.\n", None)
    assert ask(url, query="SELECT 1, 'a'")[1] == b"1\ta\n"
    assert ask(url, "SELECT 1, 'a' FORMAT CSV;")[1] == b'1,"a"\n'
    assert ask(url, "{x:UInt8}", query="SELECT", param_x=7, default_format="CSV")[1] == b"7\n"
    assert ask(url, "SELECT currentDatabase()", database="system")[1] == b"system\n"
    assert ask(url, "SELECT currentDatabase()")[1].decode() == ch.text("SELECT currentDatabase()")


def test_rows_are_inserted_in_any_format(ch, url):
    ch.run("CREATE TABLE t (format UInt8, b String) ENGINE = MergeTree ORDER BY format")
    insert = "INSERT INTO t (format, b) FORMAT RowBinary"
    ask(url, b"\n\x02\xff\x00", query=insert)
    ask(url, iter([insert.encode(), b"\n\x20\x01;"]))
    ask(url, gzip.compress(b"33,x"), {"Content-Encoding": "gzip"}, query="INSERT INTO t FORMAT CSV")
    ask(url, "INSERT INTO t VALUES (34, ' FORMAT x')")
    rows = ch.rows("SELECT format, hex(b) FROM t ORDER BY format")
    assert rows == [[10, "FF00"], [32, "3B"], [33, "78"], [34, b" FORMAT x".hex().upper()]]


@pytest.mark.parametrize(
    ("body", "parameters", "status", "code"),
    [
        ("SELECT * FROM missing", {}, 404, "60"),
        ("SELECT 1; SELECT 2", {}, 400, "62"),
        ("", {}, 400, "62"),
        pytest.param(f"SELECT '{'x' * 300_000}'", {}, 400, "62", id="too long"),
        ("SELECT 1", {"database": "missing"}, 404, "81"),
        ("SELECT 1", {"no_such_setting": 1}, 404, "115"),
        ("SELECT 1", {"password": "wrong"}, 403, "516"),
        (None, {"query": "CREATE TABLE t (a UInt8) ENGINE = Memory"}, 500, "164"),
    ],
)
def test_errors_have_a_status_and_a_code(ch, url, body, parameters, status, code):
    found = ask(url, body, **parameters)
    assert (found[0], found[2]) == (status, code)
    assert found[1].startswith(f"Code: {code}. DB::Exception: ".encode())
    assert ask(url, "SELECT 1")[1] == b"1\n"


def test_settings_last_for_a_request_or_a_session(ch, url):
    query = "SELECT getSetting('max_block_size') = 77"
    assert ask(url, query, max_block_size=77)[1] == b"1\n"
    ask(url, "SET max_block_size = 77", session_id="one")
    assert (ask(url, query)[1], ch.value(query)) == (b"0\n", 0)
    assert ask(url, query, session_id="one")[1] == b"1\n"


@pytest.mark.parametrize("compress", [True, "zstd", "gzip", False])
def test_the_official_client_queries_and_inserts(ch, compress):
    with Server(ch, user="me", password="pä:ss").in_thread() as url:
        login = {"host": "127.0.0.1", "port": urlsplit(url).port, "username": "me"}
        client = clickhouse_connect.get_client(**login, password="pä:ss", compress=compress)
        client.command("CREATE TABLE t (a UInt256, b Array(String)) ENGINE = Memory")
        rows = [(2**200, ["é", ""]), (1, [])]
        client.insert("t", rows)
        assert client.query("SELECT * FROM t WHERE a > {n:UInt8}", {"n": 0}).result_rows == rows
        with pytest.raises(DatabaseError, match="516"):
            clickhouse_connect.get_client(**login, password="wrong")
