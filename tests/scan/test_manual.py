"""The manual's examples that need a node, and the ether that they show."""

import re
import shlex

from calls import BOTH, deploy, list_router, trade
from eth_abi import encode
from nodes import FACTORY, TOKENS, word
from test_facts import POOL, log, token

from tests.support.clickhouse import ROOT
from tests.support.node import Node
from tests.support.router import FAILER, FORWARDER, LIBRARY, ROUTER, SINK, SWAP

PAIR_CREATED = "event PairCreated(address indexed token0, address indexed token1, address pair)"
PAIR_SWAP = """event Swap(address indexed sender, uint amount0In, uint amount1In, uint amount0Out, \
uint amount1Out, address indexed to)"""


def assert_results(ch, page, tag):
    examples = re.findall(rf"```sql {tag}\n(.*?)```\n```text\n(.*?)```", page, re.S)
    assert examples
    assert [ch.text(query, "TSVRaw") for query, _ in examples] == [shown for _, shown in examples]


def test_a_routers_calls_failures_and_ether(ch, cli, url, traded, tmp_path):
    page = (ROOT / "docs/new-protocol.md").read_text()
    (tmp_path / "router.abi").write_text(SWAP)
    [commands] = re.findall(r"```sh router\n(.*?)```", page, re.S)
    add, scan = (shlex.split(line)[1:] for line in commands.replace("\\\n", "").splitlines())
    scan[scan.index("--rpc") + 1], scan[scan.index("--url") + 1] = traded.url, url
    for command in (add, [*scan, "--confirmations", 0]):
        done = cli(*command)
        assert done.returncode == 0, done.stderr
    assert_results(ch, page, "router")


def test_ether_agrees_with_the_nodes_balances(ch, scanner, anvil):
    def balance(address):
        return int(anvil.call("eth_getBalance", address, "latest"), 16)

    def moved(address):
        sums = (f"sumIf(value, {side}_address = '{address}')" for side in ("to", "from"))
        [[received, sent]] = ch.rows(f"SELECT {', '.join(sums)} FROM native_transfers")
        return received - sent

    deploy(anvil)
    before = balance(anvil.sender)
    trade(anvil, 2)
    list_router(scanner, SINK, FORWARDER)
    scanner.to_head(anvil, *BOTH)
    contracts = [ROUTER, SINK, LIBRARY, FAILER, FORWARDER]
    assert [*map(moved, contracts)] == [*map(balance, contracts)]
    fees = ch.value("SELECT sum(fee) FROM transactions FINAL")
    assert before + moved(anvil.sender) - fees == balance(anvil.sender)


def test_the_table_of_trades(ch, scanner):
    def swap(block, *amounts):
        signature = "Swap(address,uint256,uint256,uint256,uint256,address)"
        return log(block, POOL, signature, 1, 2, data=encode(["uint256"] * 4, amounts))

    scanner.list([])
    abis = f'{FACTORY},"{PAIR_CREATED}",Factory\n{POOL},"{PAIR_SWAP}",Pair'
    (scanner.folder / "contracts_abi.csv").write_text(
        f"contract_address,abi_json,contract_name\n{abis}"
    )
    (scanner.folder / "contracts_factory_registry.csv").write_text(
        "factory_address,creation_event_name,child_address_param,child_contract_type,"
        f"child_abi_source_address\n{FACTORY},PairCreated,pair,Pair,{POOL}"
    )
    logs = [log(5, FACTORY, "PairCreated(address,address,address)", *TOKENS[:2], data=word(POOL))]
    logs += [swap(10, 3000 * 10**6, 0, 0, 15 * 10**17), swap(20, 0, 25 * 10**16, 499_500_000, 0)]
    contracts = {TOKENS[0]: [token("USDC")], TOKENS[1]: [token("WETH")]}
    for [state], decimals in zip(contracts.values(), [6, 18], strict=True):
        state["calls"]["0x313ce567"] = f"0x{word(decimals).hex()}"
    with Node({"head": 30, "logs": logs, "contracts": contracts}) as node:
        flags = ["--into", "events", "--typed", "--tokens-in", "token0,token1"]
        scanner.run(node, *flags, "--from-block", 8)
    assert_results(ch, (ROOT / "docs/dune.md").read_text(), "trades")
