"""`scan --into` keeps a stored table through reorgs, and `--status` says when it lags."""

from random import Random

from nodes import TOKENS
from scanner import eventually, shown


def stored(ch):
    query = """SELECT chain_id, block_number, transaction_index, log_index, transaction_hash,
        contract_address, toUnixTimestamp(block_timestamp), decoded_params['value'] FROM kept"""
    return sorted(ch.rows(query))


def test_a_scan_keeps_its_stored_table(ch, cli, scanner, anvil):
    random = Random(2)
    anvil.grow(random, 30)
    assert "in kept, up to block" in scanner.to_head(anvil, "--into", "kept").stdout
    assert stored(ch) == shown(anvil.logs())
    assert scanner.status().returncode == 0
    with scanner.following(anvil):
        anvil.reorg(random, 25)
        anvil.mine(anvil.transfer(TOKENS[0]))
        eventually(lambda: stored(ch) == shown(anvil.logs()))
    ch.run("""INSERT INTO checkpoints
        SELECT * REPLACE (block_number + 1 AS block_number) FROM checkpoints FINAL""")
    assert "its stored table lags" in scanner.status().stderr
    assert cli("sync", "--url", scanner.url).returncode == 0
    assert "lags" not in scanner.status().stderr
