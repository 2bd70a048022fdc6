"""What `scan` reads, and what it says about it."""

from random import Random

import pytest
from nodes import APPROVAL, FINALITY, TOKENS, TRANSFER, Anvil, Provider, Raw, word
from scanner import shown


def test_a_contract_that_is_added_later_gets_its_history(scanner, history):
    scanner.list(TOKENS[:2])
    scanner.to_head(history)
    assert scanner.status().returncode == 0
    scanner.list(TOKENS)
    status = scanner.status()
    assert status.returncode == 1
    assert f"blocks 0 to {history.head} of 1 contract: {TOKENS[2]}" in status.stdout
    with Provider(history) as provider:
        scanner.to_head(provider)
        assert {tuple(asked["address"]) for asked in provider.filters()} == {(TOKENS[2],)}
        provider.calls.clear()
        assert scanner.to_head(provider).stdout == ""
        assert provider.filters() == []
    assert scanner.rows() == shown(history.logs())
    assert scanner.ch.value("SELECT count() FROM logs") == len(history.logs())
    assert scanner.status().returncode == 0
    assert "older than --max-age" in scanner.status("--max-age", 0).stderr


def test_ranges_leave_gaps_that_a_later_run_fills(scanner, history):
    # Older servers quote wide integers by default.
    scanner.url += "&output_format_json_quote_64bit_integers=1"
    scanner.run(history, "--from-block", 50, "--to-block", 60)
    scanner.run(history, "--from-block", 10, "--to-block", 20)
    assert scanner.checkpoint() == 60
    assert scanner.rows() == shown(
        history.logs(first=10, last=20) + history.logs(first=50, last=60)
    )
    assert "blocks 21 to 49 of 3 contracts" in scanner.status().stdout
    scanner.run(history, "--to-block", 70)
    assert scanner.rows() == shown(history.logs(first=10, last=70))
    scanner.run(history, "--from-block", 0, "--confirmations", 3)
    assert scanner.rows() == shown(history.logs(last=history.head - 3))


def test_topic_filters_go_to_the_node_and_cover_only_themselves(scanner, anvil):
    for topic, second in [(TRANSFER, 2), (APPROVAL, 2), (TRANSFER, TOKENS[1]), (APPROVAL, 9)]:
        anvil.mine(anvil.transfer(TOKENS[0], topic, second=second))
    topics = [[f"0x{TRANSFER.hex()}"], None, [f"0x{word(TOKENS[1]).hex()}"]]
    with Provider(anvil) as provider:
        scanner.to_head(provider, "--topic0", "Transfer", "--topic2", TOKENS[1])
    assert [asked["topics"] for asked in provider.filters()] == [topics]
    assert scanner.rows() == shown(anvil.logs(topics=topics)) != []
    assert "filtered:      3" in scanner.status().stdout
    scanner.to_head(anvil)
    assert scanner.rows() == shown(anvil.logs(topics=topics))
    scanner.to_head(anvil, "--topic0", "", "--topic2", "")
    assert "filtered" not in scanner.status().stdout
    assert scanner.rows() == shown(anvil.logs())
    assert "Transfr" in scanner.attempt([anvil], "--topic0", "Transfr").stderr


def test_one_chain_that_fails_does_not_stop_another(scanner, history):
    def broken(method, params, result):
        if method == "eth_getLogs":
            raise Raw(402)
        return result

    with Anvil.start(chain=5) as other, Provider(other, broken) as failing:
        other.grow(Random(5), 20)
        done = scanner.attempt([failing, history], "--confirmations", 0)
        assert done.returncode == 1 and "failed on 1 of 2 nodes" in done.stderr
        assert scanner.rows() == shown(history.logs())
        assert "unhealthy: chain 5" in scanner.status().stderr
        assert scanner.attempt([other, history], "--confirmations", 0).returncode == 0
        assert scanner.rows() == shown(other.logs(), chain=5) + shown(history.logs())
    assert scanner.status().returncode == 0


def test_repair_finds_what_a_node_left_out(scanner, history):
    def forgetful(method, params, result):
        if method != "eth_getLogs" or "address" not in params[0]:
            return result
        return [log for log in result if int(log["blockNumber"], 16) not in range(10, 20)]

    assert "nothing to repair" in scanner.attempt([history], "--repair").stderr
    with Provider(history, forgetful) as provider:
        scanner.run(provider, "--to-block", 60)
    checkpoints = scanner.ch.rows("SELECT * FROM checkpoints FINAL")
    assert len(scanner.rows()) < len(history.logs(last=60))
    scanner.run(history, "--repair", "--from-block", 0, "--to-block", 70)
    assert scanner.rows() == shown(history.logs(last=60))
    assert scanner.ch.rows("SELECT * FROM checkpoints FINAL") == checkpoints


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("logs (block_number UInt64) ENGINE = Memory", "it has no column chain_id"),
        ("checkpoints (chain_id String) ENGINE = Memory", "chain_id is String, not UInt64"),
        (
            "canonical_blocks (chain_id UInt64, block_number UInt64, block_hash FixedString(32),"
            " insert_version UInt64) ENGINE = ReplacingMergeTree(insert_version) ORDER BY chain_id",
            "not ordered by (chain_id, block_number)",
        ),
    ],
)
def test_a_table_of_another_shape_is_refused(scanner, history, table, cause):
    scanner.ch.run(f"CREATE TABLE {table}")
    failed = scanner.attempt([history])
    assert failed.returncode == 1 and cause in failed.stderr
    assert scanner.ch.rows("SHOW TABLES") == [table.split()[:1]]


def test_coverage_does_not_outlive_its_logs(scanner, history):
    scanner.to_head(history)
    scanner.ch.run("DROP TABLE logs")
    assert "drop scan_coverage" in scanner.attempt([history]).stderr
    scanner.ch.run("DROP TABLE scan_coverage")
    scanner.to_head(history, "--all-contracts")
    assert scanner.rows() == shown(history.logs())
    assert scanner.ch.rows("SELECT DISTINCT abi_origin FROM decoded_logs") == [["contract"]]


@pytest.mark.parametrize(
    "statement",
    [
        "TRUNCATE logs",
        "DELETE FROM logs WHERE chain_id = 31337",
        "TRUNCATE canonical_blocks",
    ],
)
def test_an_emptied_table_is_unhealthy_until_it_is_read_again(scanner, history, statement):
    scanner.to_head(history)
    scanner.ch.run(statement)
    assert "stored logs are gone" in scanner.status().stderr
    assert "reading again from block 0" in scanner.to_head(history).stderr
    assert scanner.rows() == shown(history.logs())
    assert scanner.status().returncode == 0


def test_what_is_final_is_recorded(scanner, history):
    scanner.to_head(history)
    final = scanner.ch.value("SELECT max(block_number) FROM finalized_blocks")
    assert final == history.head - FINALITY


def test_a_url_in_the_wrong_place_is_not_repeated(cli):
    url = f"http://127.0.0.1/v2/{Provider.KEY}"
    for arguments in [["scan", url], ["scan", "--from-block", url], [url]]:
        refusal = cli(*arguments).stderr
        assert "http://…" in refusal and Provider.KEY not in refusal
