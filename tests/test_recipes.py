"""The recipes that count tokens, on a table with a dollar, WETH and an NFT."""

from decimal import Decimal

import pytest

from chain import ALICE, BOB, address, insert, log, topic, transfer, word
from manual import BLOCK
from tests.support.clickhouse import ROOT, statements
from tests.support.tables import create_raw_tables

DOLLAR, WETH, NFT = map(address, range(3))


def recipe(table):
    """The statements of the block that creates a table."""
    blocks = BLOCK.findall((ROOT / "docs" / "recipes.md").read_text())
    [block] = [block for _, block, _ in blocks if f"CREATE TABLE {table} " in block]
    return list(statements(block))


@pytest.fixture
def logs(ch):
    create_raw_tables(ch)
    wallets = [word(ALICE), word(BOB)]
    return [
        transfer(2, 0, DOLLAR, 1_500_000),
        transfer(2, 1, DOLLAR, 1),
        transfer(2, 2, WETH, 2 * 10**18 + 1),
        log(2, 3, DOLLAR, [topic("Approval(address,address,uint256)"), *wallets], word(-1)),
        log(2, 4, NFT, [topic("Transfer(address,address,uint256)"), *wallets, word(77)]),
    ]


def test_each_token_is_summed_in_its_own_units(ch, cli, logs, tmp_path):
    insert(ch, "logs", *logs)
    (tmp_path / "contracts_registry.csv").write_text(
        f"address,abi_source_address\n{DOLLAR},erc20\n{WETH},weth\n{NFT},erc721\n"
    )
    assert cli("sync", "--url", ch.url, "--logs", "logs").returncode == 0
    creation, _, query = recipe("token_decimals")
    ch.run(f"{creation}; INSERT INTO token_decimals VALUES ('{DOLLAR}', 6), ('{WETH}', 18)")
    sums = dict(line.split() for line in ch.text(query).splitlines())
    assert {token: Decimal(total) for token, total in sums.items()} == {
        DOLLAR: Decimal("1.500001"),
        WETH: Decimal("2.000000000000000001"),
    }


def test_decoding_at_insert_keeps_each_tokens_transfers_once(ch, logs):
    insert(ch, "logs", *logs)
    *steps, query = recipe("transfers")
    ch.run(";".join(steps))
    assert ch.rows(query) == [[DOLLAR[2:], 2], [WETH[2:], 1]]
