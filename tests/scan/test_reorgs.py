"""Through reorgs, kills and outages, the view ends up equal to the node's own logs."""

import json
import os
import threading
from random import Random

from nodes import FINALITY, TOKENS, Provider
from scanner import eventually, shown

from chain import create
from tests.support.dbt import Project


def matches(scanner, anvil):
    return lambda: scanner.rows() == shown(anvil.logs())


def test_a_reorg_of_any_depth_is_noticed_by_the_next_run(scanner, anvil):
    random = Random(6)
    anvil.grow(random, 70)
    scanner.to_head(anvil)
    for depth in (1, 5, 60):
        anvil.reorg(random, depth)
        assert "a reorg replaced" in scanner.to_head(anvil).stderr
        assert scanner.rows() == shown(anvil.logs())
    anvil.reorg(random, 30)
    scanner.run(anvil, "--repair", "--from-block", 60, "--to-block", 62)
    assert (scanner.rows(), scanner.checkpoint()) == (shown(anvil.logs()), anvil.head)


def test_a_reorg_voids_the_coverage_of_a_contract_that_is_not_listed_just_then(scanner, anvil):
    random = Random(7)
    anvil.grow(random, 20)
    scanner.to_head(anvil)
    anvil.reorg(random, 15)
    anvil.grow(random, 3)
    for listed in (TOKENS[:1], TOKENS):
        scanner.list(listed)
        scanner.to_head(anvil)
    assert scanner.rows() == shown(anvil.logs())


def test_a_reorg_between_two_requests_is_never_committed(scanner, anvil):
    random = Random(8)
    anvil.grow(random, 70)
    reorgs = [60]

    def play(method, params, result):
        if method == "eth_getLogs" and reorgs:
            anvil.reorg(random, reorgs.pop())
        return result

    with Provider(anvil, play) as provider:
        assert "changed while it was read" in scanner.to_head(provider, "--requests", 1).stderr
    assert scanner.rows() == shown(anvil.logs())


def test_a_follower_rereads_unfinalized_blocks_and_watches_the_folder(scanner, anvil):
    random, is_forgetful = Random(9), True

    def play(method, params, result):
        if method != "eth_getLogs" or not is_forgetful:
            return result
        return [log for log in result if log["logIndex"] != "0x1"]

    scanner.list(TOKENS[:2])
    for token in TOKENS:
        anvil.mine(anvil.transfer(token), anvil.transfer(token))
    assert anvil.head < FINALITY
    with Provider(anvil, play) as provider, scanner.following(provider):
        eventually(lambda: scanner.ch.value("EXISTS checkpoints") and scanner.checkpoint() > 0)
        is_forgetful = False
        eventually(lambda: scanner.rows() == shown(anvil.logs(TOKENS[:2])))
        scanner.list(TOKENS)
        anvil.grow(random, 12)
        eventually(matches(scanner, anvil))
        anvil.reorg(random, 11)
        eventually(matches(scanner, anvil))
    assert scanner.status().returncode == 0


def test_two_followers_and_a_repair_do_each_other_no_harm(scanner, anvil):
    random = Random(10)
    anvil.grow(random, 20)
    scanner.to_head(anvil)
    with scanner.following(anvil), scanner.following(anvil):
        for _ in range(3):
            with scanner.running([anvil], "--repair") as repair:
                anvil.grow(random, 4)
                anvil.reorg(random, random.randint(1, 12))
                assert repair.wait() == 0
        eventually(matches(scanner, anvil))
    scanner.to_head(anvil)
    assert scanner.rows() == shown(anvil.logs())


def test_kills_between_any_two_writes_lose_and_double_nothing(scanner, anvil, killed):
    random = Random(int(os.environ.get("SEED", 1)))
    anvil.grow(random, 30)
    scanner.run(anvil, "--to-block", 25)
    kills = 0
    for write in random.sample(range(1, 7), 6):
        anvil.grow(random, random.randint(1, 6))
        if random.random() < 0.7:
            anvil.reorg(random, random.randint(1, 25))
        kills += killed(scanner.command([anvil], ["--confirmations", 0]), write)
    assert kills >= 4
    scanner.to_head(anvil)
    assert scanner.rows() == shown(anvil.logs())
    assert scanner.status().returncode == 0


def test_a_follower_outlasts_clickhouse_stopping(scanner, anvil, proxy):
    random = Random(11)
    stopped, refused = threading.Event(), threading.Semaphore(0)
    writes_left = 0

    def drop_if_stopped(_):
        if stopped.is_set():
            refused.release()
            raise ConnectionError

    def stop_after_the_last_write(request):
        nonlocal writes_left
        if "query" in request.parameters:
            writes_left -= 1
            if writes_left == 0:
                # The write has been stored, and gets no reply.
                stopped.set()
                drop_if_stopped(request)

    anvil.grow(random, 20)
    scanner.to_head(anvil)
    proxy.before, proxy.after = drop_if_stopped, stop_after_the_last_write
    with scanner.following(anvil) as process:
        for writes_left in (1, 2, 3):  # noqa: B007
            anvil.mine(anvil.transfer(TOKENS[0]))
            assert refused.acquire(timeout=90) and refused.acquire(timeout=90)
            anvil.reorg(random, random.randint(2, 15))
            stopped.clear()
            eventually(matches(scanner, anvil))
        assert process.poll() is None


def test_typed_views_and_models_of_a_scans_logs_leave_out_replaced_blocks(scanner, anvil, tmp_path):
    ch, random = scanner.ch, Random(10)
    anvil.grow(random, 12)
    scanner.to_head(anvil)
    anvil.reorg(random, 8)
    # A model that appends takes only what is final.
    anvil.call("anvil_mine", FINALITY)
    scanner.to_head(anvil)
    expected = sorted([row[1], row[3]] for row in shown(anvil.logs()))
    assert ch.value("SELECT count() FROM logs FINAL") > len(expected)

    create(ch, "events", "t", "erc20", "--logs", "logs", "--url", scanner.url, only="t__transfer")
    project = Project(ch, tmp_path / "dbt")
    source = {"name": "raw", "schema": project.database, "tables": [{"name": "logs"}]}
    project.write("models/raw.yml", json.dumps({"sources": [source]}))
    project.write(
        "models/model.sql",
        "{{ config(materialized='incremental') }}"
        "{{ evm_decode.decode_logs(source('raw', 'logs'), abi='erc20', all_addresses=true) }}",
    )
    for command in ("deps", "run", "run"):
        project.dbt(command)
    for name in ("t__transfer", "model"):
        assert sorted(ch.rows(f"SELECT block_number, log_index FROM {name}")) == expected
