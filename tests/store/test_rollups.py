"""The recipes of docs/rollups.md."""

import re
from random import Random

import pytest
from raw import TOKENS
from tokens import selector, token

from tests.scan.nodes import Anvil, word
from tests.support.clickhouse import ROOT, statements

HOLDERS = [f"0x{digit * 40}" for digit in "456"]
# The standard of each token's ABI, and its code.
KINDS = [
    ("weth", token(logs_mints=False, logs_deposits=True)),
    ("weth", token(logs_mints=True, logs_deposits=True)),
    ("erc20", token(logs_mints=True, logs_deposits=False)),
]


@pytest.fixture
def recipes(real_server):
    page = (ROOT / "docs" / "rollups.md").read_text().replace("events", "kept")
    blocks = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    return [one.strip() for block in blocks for one in statements(block)]


def calldata(signature, *arguments):
    return f"0x{(selector(signature) + b''.join(map(word, arguments))).hex()}"


def balance_of(node, address, holder):
    call = {"to": address, "data": calldata("balanceOf(address)", holder)}
    return int(node.call("eth_call", call, "latest"), 16)


def trade(node, random):
    """Returns each token's volume of transfers between holders."""
    volumes = {}
    for holder in HOLDERS:
        node.call("anvil_impersonateAccount", holder)
        node.call("anvil_setBalance", holder, hex(10**20))
    for address, (_, code) in zip(TOKENS, KINDS, strict=False):
        node.call("anvil_setCode", address, code)
        for holder in HOLDERS:
            amount = random.randrange(10**18)
            volumes[address] = volumes.get(address, 0) + amount
            calls = [
                calldata("deposit(uint256)", 10**30 + random.randrange(10**18)),
                calldata("transfer(address,uint256)", random.choice(HOLDERS), amount),
                calldata("withdraw(uint256)", random.randrange(10**18)),
            ]
            sent = {"from": holder, "to": address, "gas": "0x20000"}
            node.mine(*(sent | {"data": data} for data in calls))
    return volumes


def test_balances_equal_those_of_the_tokens_on_two_chains(ch, cli, tmp_path, recipes):
    rows = "".join(f"{one},{abi}\n" for one, (abi, _) in zip(TOKENS, KINDS, strict=False))
    (tmp_path / "contracts_registry.csv").write_text(f"address,abi_source_address\n{rows}")
    with Anvil.start(chain=1) as first, Anvil.start(chain=100) as second:
        volumes = [[node.chain, trade(node, Random(node.chain))] for node in (first, second)]
        nodes = ["--rpc", first.url, "--rpc", second.url, "--confirmations", 0]
        done = cli("scan", "--url", ch.url, *nodes, "--into", "kept")
        assert done.returncode == 0, done.stderr
        expected = [
            [node.chain, address, holder, balance_of(node, address, holder)]
            for node in (first, second)
            for address in TOKENS[: len(KINDS)]
            for holder in HOLDERS
        ]
    for statement in recipes:
        ch.text(statement)
    ch.run("SYSTEM REFRESH VIEW balances; SYSTEM WAIT VIEW balances")
    assert all(balance > 10**29 for *_, balance in expected)
    assert ch.rows("SELECT * FROM balances ORDER BY chain, token, holder") == expected

    hourly = next(one for one in recipes if "AS volume" in one).replace("LIMIT 2", "")
    of_weth = f"SELECT chain, sum(volume) FROM ({hourly}) WHERE token = '{TOKENS[0]}'"
    assert ch.rows(f"{of_weth} GROUP BY chain ORDER BY chain") == [
        [chain, volume[TOKENS[0]]] for chain, volume in volumes
    ]


def test_projections_hold_through_a_reorg_and_new_columns(raw, recipes):
    ch = raw.ch
    raw.write("contracts_registry", "address,abi_source_address", f"{TOKENS[1]},weth")
    raw.add(1, 12)
    raw.start()
    ch.run("""ALTER TABLE kept ADD INDEX mine log_index TYPE set(9),
        ADD COLUMN day Date MATERIALIZED toDate(block_timestamp)""")
    for statement in recipes:
        if statement.startswith("ALTER"):
            ch.text(statement)
    view = "(SELECT *, 0 AS _evm_chain, 3 AS _evm_topics FROM decoded_logs)"
    for flags in [[], ["--extra-columns", "signature"]]:
        raw.add(1, 2, logs=2, fork=raw.version)
        raw.sync(*flags)
        for query in (one for one in recipes if one.startswith(("SELECT", "WITH"))):
            live = ch.rows(query.replace("kept", view))
            assert live and ch.rows(f"{query}, force_optimize_projection = 1") == live
    assert "kept equals its view" in raw.sync("--verify")
    definition = ch.value("SHOW CREATE kept")
    assert all(word in definition for word in ["INDEX mine", "`day` Date", "`signature`"])
