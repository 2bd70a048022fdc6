"""Users with few grants, profiles that cut queries short, and shards in processes of their own."""

import copy
import re

import pytest
from raw import CHILD, COLUMNS, ENGINES, KEY, TOKENS, Raw

from chain import column, create
from tests.support.clickhouse import ROOT, cluster_xml, free_port, user_xml
from tests.support.node import Node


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
