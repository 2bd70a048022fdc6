"""A follower's step costs the same whatever is stored, and earlier releases' tables are kept."""

from pathlib import Path

import pytest
from nodes import TOKENS, Provider, word
from scanner import eventually, shown, transfer

from tests.support.node import Node


@pytest.mark.usefixtures("real_server")
def test_a_step_grows_neither_with_history_nor_with_contracts(scanner, proxy):
    ch, head = scanner.ch, 1_000_000
    scanner.list([TOKENS[0], *(f"0x{n:040x}" for n in range(1, 3000))])
    with Node({"head": head, "logs": [transfer(head), transfer(head + 1)]}) as node:
        scanner.run(node, "--from-block", head - 10)
        ch.run(f"""
            INSERT INTO canonical_blocks SELECT 777, number, 'old', 1 FROM numbers({head - 10});
            OPTIMIZE TABLE canonical_blocks FINAL; SYSTEM STOP MERGES scan_coverage""")
        with (
            Provider(node) as provider,
            scanner.running([provider], "--follow", "--poll-interval", 0.5),
        ):
            eventually(lambda: len(provider.asked("eth_getBlockByNumber")) > 4)
            rows_before = ch.value("SELECT count() FROM scan_coverage")
            proxy.requests.clear()
            provider.calls.clear()
            node.state["head"] += 1
            eventually(lambda: scanner.checkpoint() == head + 1)
    assert len(scanner.rows()) == 2
    assert ch.value("SELECT count() FROM scan_coverage") == rows_before + 1
    assert len(provider.asked("eth_getLogs")) <= 2
    queries = {one.sql for one in proxy.requests if "FROM canonical_blocks" in one.sql}
    queries = [query for query in queries if "chain_id = 777" in query]
    assert queries and max(map(ch.read_rows, queries)) < 20_000


def test_tables_of_release_2_are_migrated_without_reading_history(scanner, history):
    ch, upgraded = scanner.ch, "bc7cd75a20ee27fd9adebab32041f755214dbc6bffa90cc0225b39da2e5c2d3b"
    ch.run(Path(__file__).with_name("tables_0_2.sql").read_text())
    held = "unhex('{}')".format(history.call("eth_getBlockByNumber", "latest", False)["hash"][2:])
    topics = f"unhex('{upgraded}'), unhex('{word(5).hex()}')"
    ch.run(f"""
        INSERT INTO logs (chain_id, block_number, block_hash, address, topic0, topic1)
        VALUES (31337, 81, {held}, unhex('{TOKENS[0][2:]}'), {topics}),
            (31337, 81, 'replaced', unhex('{TOKENS[1][2:]}'), {topics});
        INSERT INTO canonical_blocks VALUES (31337, 81, {held}, 1);
        INSERT INTO checkpoints VALUES (31337, 81, 0, 0, now());
        INSERT INTO scan_coverage
        SELECT 31337, unhex(substring(arrayJoin({TOKENS}), 3)), '', 0, 81, 0""")
    assert scanner.status().returncode == 0
    with Provider(history) as provider:
        assert f"implementation 0x{5:040x}" in scanner.to_head(provider).stderr
    assert provider.asked("eth_getLogs") == []
    assert ch.rows("SELECT DISTINCT proxy FROM proxy_upgrades") == [TOKENS[:1]]
    assert ch.rows("SELECT block_number, tx_from FROM logs") == [[81, None]] * 2
    ch.run("TRUNCATE logs")
    scanner.to_head(history)
    assert scanner.rows() == shown(history.logs())


def test_tables_of_release_3_are_migrated_without_reading_history(scanner, history):
    ch, token = scanner.ch, f"unhex('{TOKENS[0][2:]}')"
    for release in ("0_2", "0_3"):
        ch.run(Path(__file__).with_name(f"tables_{release}.sql").read_text())
    held = "unhex('{}')".format(history.call("eth_getBlockByNumber", "latest", False)["hash"][2:])
    ch.run(f"""
        INSERT INTO logs (chain_id, block_number, block_hash, address)
        VALUES (31337, 81, {held}, {token});
        INSERT INTO canonical_blocks VALUES (31337, 81, {held}, 1);
        INSERT INTO checkpoints VALUES (31337, 81, 0, 0, now());
        INSERT INTO scan_marks VALUES (31337, 81, 0);
        INSERT INTO scan_coverage
        SELECT 31337, unhex(substring(arrayJoin({TOKENS}), 3)), '', 0, 81, 0;
        INSERT INTO tokens VALUES (31337, '{TOKENS[0]}', 'OLD', NULL, 6)""")
    assert scanner.status().returncode == 0
    # That release took a pruned node's word that a contract had no code, even where it had logged.
    ch.run(f"INSERT INTO scan_upgrades VALUES (31337, {token}, 81, 0, 'had_no_code', '', 0)")
    with Provider(history) as provider:
        scanner.to_head(provider, "--read", "logs,transactions")
    assert provider.filters() == []
    assert ch.value("SELECT count() FROM decoded_logs") == 1
    assert ch.value("SELECT count() FROM transactions") == len(history.logs())
    assert ch.value("SELECT count() FROM proxy_upgrades") == 0
    assert ch.value(f"SELECT symbol FROM tokens WHERE address = '{TOKENS[0]}'") == "OLD"
    ch.run("TRUNCATE logs")
    scanner.to_head(history)
    assert scanner.rows() == shown(history.logs())
