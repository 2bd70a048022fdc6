"""Users with few grants, profiles that cut queries short, and shards in processes of their own."""

import copy
import os
import re
import signal

import pytest
from raw import CHILD, COLUMNS, ENGINES, KEY, TOKENS, Raw

from chain import column, create
from tests.support.clickhouse import ROOT, cluster_xml, free_port, udf_processes, user_xml
from tests.support.node import Node
from tests.support.proxy import Proxy


def grants_of(who):
    """From the manual's table."""
    page = (ROOT / "docs" / "sync.md").read_text()
    [cell] = re.findall(rf"^\| {re.escape(who)} \| (.*) \|$", page, re.MULTILINE)
    return [grant.replace("db.", "sandbox.") for grant in re.findall("`(.*?)`", cell)]


def test_the_manuals_grants_are_enough(start_server, tmp_path, cli):
    sync = grants_of("`sync`")
    storing = sync + grants_of("and with a stored table")
    users = {
        "syncer": sync,
        "storer": storing,
        "scanner": [
            g.replace("sandbox.", "scanned.") for g in storing + grants_of("`scan`, besides")
        ],
        "viewer": grants_of("A reader of the views"),
        "reader": grants_of("A reader of a stored table"),
        "indexer": ["INSERT ON sandbox.raw"],
    }
    ch = start_server(users="".join(user_xml(name, *grants) for name, grants in users.items()))
    raw = Raw(ch, ch.url, tmp_path)
    raw.list_factory()
    raw.add(1, 3)
    raw.create_child(4)
    ch.run("DROP FUNCTION evm_decode_call")
    raw.sync("--logs", "raw", "--user", "syncer")
    raw.sync("--into", "events", "--typed", "--user", "storer")
    raw.ch = ch.with_settings(user="indexer")
    raw.add(3, logs=2, fork=1, emitter=CHILD)
    raw.list({TOKENS[0]: "amount"})
    raw.sync("--user", "storer", "--extra-columns", "signature")
    raw.add(3, logs=1, fork=2, emitter=CHILD)
    raw.sync("--user", "storer")
    assert ch.with_settings(user="reader").value("SELECT count() FROM events") == 4
    assert ch.with_settings(user="viewer").value("SELECT count() FROM decoded_logs") == 4
    assert ch.with_settings(user="viewer").value("SELECT count() FROM pool__transfer") == 1

    ch.run("CREATE DATABASE scanned")
    log = {"block": 5, "address": TOKENS[0], "topics": [f"0x{1:064x}"], "data": "0x"}
    with Node({"head": 9, "logs": [log]}) as node:
        login = ["--url", ch.origin, "--database", "scanned", "--user", "scanner"]
        done = cli("scan", "--rpc", node.url, "--into", "events", *login)
    assert done.returncode == 0, done.stderr
    assert ch.value("SELECT count() FROM scanned.events") == 1


def test_no_profile_loses_a_write(start_server, tmp_path):
    window = """<merge_tree>
        <non_replicated_deduplication_window>100</non_replicated_deduplication_window>
    </merge_tree>"""
    profiles = """<careless>
        <async_insert>1</async_insert><wait_for_async_insert>0</wait_for_async_insert>
        <join_use_nulls>1</join_use_nulls><limit>1</limit><use_query_cache>1</use_query_cache></careless>
        <short><max_rows_to_read>30000</max_rows_to_read><read_overflow_mode>break</read_overflow_mode></short>"""
    users = "".join(user_xml(name, "ALL ON *.*", profile=name) for name in ("careless", "short"))
    ch = start_server(config=window, profiles=profiles, users=users)
    raw = Raw(ch, ch.url, tmp_path)
    raw.add(1, 2)
    for name in ("first", "second", "first"):
        raw.list({TOKENS[0]: name})
        raw.start("--user", "careless")
        assert column(ch, "SELECT mapKeys(decoded_params)[3] FROM kept") == [name] * 2
    raw.add(3, 9, logs=8000)
    assert "TOO_MANY_ROWS" in raw.attempt("--user", "short").stderr
    raw.sync()
    assert ch.value("SELECT count() FROM kept") == 14002


def test_a_row_policy_on_the_raw_table_and_patches(start_server, tmp_path):
    policy = "<sandbox><raw><filter>block_number != 2</filter></raw></sandbox>"
    user = user_xml("limited", "ALL ON *.*", profile="patching")
    ch = start_server(
        users=user.replace("<grants>", f"<databases>{policy}</databases><grants>"),
        profiles="<patching><lightweight_delete_mode>lightweight_update_force</lightweight_delete_mode></patching>",
    )
    patched = "enable_block_number_column = 1, enable_block_offset_column = 1"
    raw = Raw(ch, f"{ch.url}&user=limited", tmp_path, f"MergeTree {KEY} SETTINGS {patched}")
    raw.ch = ch.with_settings(user="limited")
    raw.add(1, 5)
    raw.start()
    for change in [
        lambda: raw.add(2, fork=1),
        lambda: raw.add(3, fork=1),
        lambda: raw.ch.run("DELETE FROM raw WHERE block_number = 4"),
        lambda: raw.ch.run("UPDATE raw SET data = leftPad('7', 64, '0') WHERE block_number = 5"),
    ]:
        change()
        raw.sync()
        raw.same()
    assert column(ch, "SELECT decoded_params['value'] FROM kept ORDER BY block_number") == [
        "1",
        "3",
        "7",
    ]


def test_processes_that_were_killed_while_idle(start_server, tmp_path):
    ch = start_server()
    raw = Raw(ch, ch.url, tmp_path)
    raw.add(1, 5)
    raw.start()
    for block in (5, 6):
        processes = list(udf_processes(ch.udfs))
        assert processes
        for pid, _ in processes:
            os.kill(pid, signal.SIGKILL)
        raw.add(block, fork=1)
        raw.sync()
    assert raw.same() == 6


def test_no_reply_from_a_replica_that_lags_is_believed(start_server, tmp_path):
    """Two servers play the replicas, and the proxy a load balancer that strays once."""
    ahead, behind = (Raw(ch, ch.url, tmp_path) for ch in (start_server(), start_server()))
    for raw in (ahead, behind):
        raw.add(1, 100, logs=1)
        raw.start()
    ahead.add(101, 120, logs=1)
    ahead.sync()
    ahead.add(110, 120, logs=1, fork=1)
    with Proxy(ahead.ch) as proxy:
        through = copy.copy(ahead)
        through.url = proxy.url
        for kind in ["system.parts", "_part IN", "_evm_memory", "HAVING stored", "MOVE", "REPLACE"]:

            def stray(request, kind=kind):
                if kind in request.sql and "session_id" in request.parameters:
                    request.server = behind.ch

            proxy.before = stray
            done = through.attempt()
            assert done.returncode == 1 and "came from another server" in done.stderr, kind
            assert ahead.ch.value("SELECT count() FROM kept") == 120
        proxy.before = lambda _: None
        through.sync()
    assert (ahead.same(), behind.same()) == (120, 100)


def test_a_stored_table_whose_merges_change_rows_is_refused(raw):
    raw.add(1)
    raw.start()
    raw.ch.run("""CREATE TABLE other AS kept ENGINE = ReplacingMergeTree ORDER BY log_index;
        EXCHANGE TABLES other AND kept""")
    assert "kept is a ReplacingMergeTree, whose merges" in raw.attempt().stderr


@pytest.fixture
def cluster(start_server):
    """Two shards that know each other, and a server that holds neither."""
    ports = [free_port(), free_port()]
    config = cluster_xml("two", ports)
    return [start_server(config=config, tcp_port=port) for port in [*ports, 0]]


def test_shards(cluster, tmp_path):
    *shards, front = cluster
    spread = "ENGINE = Distributed(two, sandbox, {})"
    raws = [Raw(shard, shard.url, tmp_path, ENGINES["replacing"]) for shard in shards]
    raws[0].list_factory()
    raws[0].add(1, 2)
    raws[0].add(2, logs=1, fork=1)
    raws[0].create_child(3)
    raws[1].add(4, logs=1, emitter=CHILD)
    for server in cluster:
        server.run(f"CREATE TABLE all_raw ({COLUMNS}) {spread.format('raw')}")
    for raw in raws:
        raw.start()
    front.run(f"CREATE TABLE all_kept {spread.format('kept')}")
    whole = copy.copy(raws[0])
    whole.ch, whole.url = front, front.url
    whole.sync("--logs", "all_raw", "--into", "kept")
    assert whole.same() == whole.same("all_kept") == 4

    # The engine under the table is known only to the shards.
    for name, engine, own in [
        ("versioned", "ReplacingMergeTree(ver)", "insert_version AS ver"),
        ("signed", "CollapsingMergeTree(sign)", "toInt8(1) AS sign"),
    ]:
        select = (
            f"SELECT * EXCEPT (insert_version, block_hash), {own} FROM raw WHERE block_number = 1"
        )
        for shard in shards:
            shard.run(
                f"CREATE TABLE {name} ENGINE = {engine} {KEY} AS {select};"
                f" SYSTEM STOP MERGES {name}"
            )
        again = (
            "ver + 1 AS ver, leftPad('9', 64, '0') AS data"
            if name == "versioned"
            else "-sign AS sign"
        )
        shards[0].run(f"INSERT INTO {name} SELECT * REPLACE ({again}) FROM {name}")
        front.run(f"CREATE TABLE all_{name} {spread.format(name)}")
        create(front, "views", "--logs", f"all_{name}", only="decoded_logs")
        values = column(front, "SELECT decoded_params['value'] FROM decoded_logs")
        assert values == (["9"] if name == "versioned" else [])
