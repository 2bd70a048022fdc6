"""What analysts join to: each log's sender, and each token's symbol and decimals."""

import re
from random import Random

from eth_abi import encode
from eth_hash.auto import keccak
from nodes import TOKENS, TRANSFER, Provider, Refuse, word
from scanner import shown

from tests.support.clickhouse import ROOT


def senders(scanner):
    return sorted(scanner.ch.rows("SELECT transaction_hash, tx_from, tx_to FROM decoded_logs"))


def true_senders(node):
    sent = [node.call("eth_getTransactionByHash", log["transactionHash"]) for log in node.logs()]
    return sorted([one["hash"], one["from"], one["to"]] for one in sent)


def test_senders_are_added_to_history_and_stay_right_through_a_reorg(scanner, anvil):
    random = Random(1)
    anvil.grow(random, 15)
    anvil.mine(*map(anvil.transfer, TOKENS))
    crowded = hex(anvil.head)
    scanner.to_head(anvil)
    with Provider(anvil) as provider:
        scanner.to_head(provider, "--extra-columns", "tx_from,tx_to")
        assert provider.asked("eth_getLogs") == []
        assert ("eth_getBlockByNumber", [crowded, True]) in provider.calls
        assert provider.asked("eth_getTransactionByHash")
        assert senders(scanner) == true_senders(anvil)

        anvil.reorg(random, 6)
        anvil.grow(random, 6)
        # Many nodes find only recent transactions by their hashes.
        provider.play = lambda method, _, got: None if "Transaction" in method else got
        scanner.to_head(provider)
    assert senders(scanner) == true_senders(anvil)
    assert scanner.rows() == shown(anvil.logs())


def answering(returns):
    """The code of a contract that returns these bytes for these functions, and else reverts."""
    calls = [(keccak(name.encode())[:4].hex(), data) for name, data in returns.items()]
    start = 5 + 11 * len(calls) + 4
    code, bodies, at = "5f3560e01c", "", start + 16 * len(calls)
    for place, (selector, data) in enumerate(calls):
        code += f"8063{selector}1461{start + 16 * place:04x}57"
        bodies += f"5b61{len(data):04x}61{at:04x}5f3961{len(data):04x}5ff30000"
        at += len(data)
    return f"0x{code}5f5ffd00{bodies}" + "".join(data.hex() for _, data in calls)


def test_tokens_of_every_kind_are_asked_once(scanner, anvil):
    usual = {"symbol()": encode(["string"], ["U'\\\n€"]), "name()": encode(["string"], ["Usual"])}
    early = {"symbol()": b"MKR".ljust(32, b"\0"), "decimals()": encode(["uint256"], [256])}
    anvil.call(
        "anvil_setCode", TOKENS[0], answering(usual | {"decimals()": encode(["uint8"], [6])})
    )
    anvil.call("anvil_setCode", TOKENS[1], answering(early))
    anvil.call("anvil_setCode", TOKENS[2], "0x00")
    undeployed = "0x" + "e" * 40
    scanner.list([*TOKENS, undeployed])

    def broken(method, params, result):
        if method == "eth_call":
            raise Refuse("method not found", -32601)
        return result

    query = "SELECT * FROM tokens ORDER BY address"
    with Provider(anvil, broken) as provider:
        assert "tokens is not complete" in scanner.to_head(provider).stderr
        assert scanner.ch.rows(query) == []
        provider.play = None
        scanner.to_head(provider)
        provider.calls.clear()
        scanner.to_head(provider)
    assert {call["to"] for call in provider.asked("eth_call")} == {undeployed}
    assert scanner.ch.rows(query) == [
        [31337, TOKENS[0], "U'\\\n€", "Usual", 6],
        [31337, TOKENS[1], "MKR", None, None],
        [31337, TOKENS[2], None, None, None],
    ]


def test_the_manuals_amounts_are_exact(scanner, anvil):
    rows = f"address,abi_source_address\n{TOKENS[0]},weth\n{TOKENS[1]},erc20\n"
    (scanner.folder / "contracts_registry.csv").write_text(rows)
    amounts = [(TOKENS[0], 10**40 + 1), (TOKENS[1], 1_500_000), (TOKENS[1], 2**256 - 1)]
    anvil.mine(*(anvil.log(token, TRANSFER, word(amount)) for token, amount in amounts))
    for token, symbol, decimals in [(TOKENS[0], "WETH", 18), (TOKENS[1], "USDC", 6)]:
        returns = {"symbol()": encode(["string"], [symbol]), "decimals()": word(decimals)}
        anvil.call("anvil_setCode", token, answering(returns))
    scanner.to_head(anvil, "--extra-columns", "tx_from")
    [query] = re.findall(r"```sql scanned\n(.*?)```", (ROOT / "docs/scan.md").read_text(), re.S)
    assert scanner.ch.text(f"{query} ORDER BY log_index", "TSVRaw").splitlines() == [
        f"{anvil.sender}\tWETH\t{10**22}.{1:018}",
        f"{anvil.sender}\tUSDC\t1.5",
        f"{anvil.sender}\tUSDC\t\\N",
    ]
